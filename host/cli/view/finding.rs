//! The filter's findings, and what they leave out.

use std::path::Path;

use serde_json::Value;

use crate::contract::text;
use crate::runtime::toolset::findings::{self, Judged, LeftOut, Name, Omissions, Remedy};

pub(in crate::cli) fn json(findings: &[Judged]) -> Value {
    let one = |Judged { finding, waived, .. }: &Judged| {
        let mut json = finding.to_json();
        json["waived"] = waived.as_deref().into();
        json
    };
    findings.iter().map(one).collect()
}

/// Every quote is shown, since a waiver covers them all.
pub(in crate::cli) fn list<'a>(findings: impl IntoIterator<Item = &'a Judged>) -> String {
    let one = |Judged { finding, waived, .. }: &Judged| {
        let (severity, last) = match waived {
            Some(reason) => ("waived".to_owned(), format!("The reason given: {reason}")),
            None => (finding.severity.to_string(), format!("{}.", finding.advice())),
        };
        let quotes = finding.quotes.iter().map(|quote| format!("{}: \"{}\"", quote.place, quote.text));
        let lines = quotes.chain([last]).map(|line| format!("\n        {}", text::one_line(&line)));
        let headline = text::one_line(&finding.headline()).into_owned();
        format!("{severity:<6}  {} ({}): {headline}{}", finding.rule, finding.id(), lines.collect::<String>())
    };
    findings.into_iter().map(one).collect::<Vec<_>>().join("\n")
}

/// The findings as a review shows them, or nothing if there are none. `how` says how to see the warnings that it omits.
pub(in crate::cli) fn section(findings: &[Judged], how: &str) -> String {
    let (shown, more) = findings::for_review(findings);
    if shown.is_empty() {
        return String::new();
    }
    let more = match more {
        0 => String::new(),
        more => format!("\n  and {}: {}", text::count(more, "more warning"), text::one_line(how)),
    };
    format!("\nFindings in the text that the model would read:\n{}{more}\n", super::indent(&list(shown), 2))
}

/// How to see all the findings in a pack's file or an author's folder.
pub(in crate::cli) fn by_lint(path: &Path) -> String {
    format!("`toolpen lint {}` shows them all", shlex::try_quote(&path.to_string_lossy()).unwrap_or_default())
}

/// Each skill and tool that is left out, with the reason and the way to take it. A name in `pack` has no prefix.
pub(in crate::cli) fn left_out(omissions: &Omissions, pack: Option<&str>, remedy: Remedy) -> String {
    let line = |out: &LeftOut| match &out.name {
        Name::Skill(skill) if pack == Some(&out.pack) => format!("{skill}: {}", out.explain(remedy)),
        _ => format!("{}: {}", out.owner(), out.explain(remedy)),
    };
    super::section("Skills that are left out", omissions.skills.iter().map(line))
        + &super::section("Tools that are left out", omissions.tools.iter().map(line))
}

/// What a first pin of one pack would come to, if any finding refuses.
pub(in crate::cli) fn forecast(findings: &[Judged], is_emptied: bool) -> Option<String> {
    let clauses = findings::forecast(findings, is_emptied);
    (!clauses.is_empty()).then(|| format!("unless an operator waives what the filter refuses, {}", clauses.join("; ")))
}
