//! The filter's findings.

use serde_json::Value;

use crate::contract::text;
use crate::review::filter::Finding;

/// A finding, and the reason for its waiver.
pub(in crate::cli) type Shown = (Finding, Option<String>);

pub(in crate::cli) fn json(findings: &[Shown]) -> Value {
    let one = |(finding, waived): &Shown| {
        let mut json = finding.to_json();
        json["waived"] = waived.as_deref().into();
        json
    };
    findings.iter().map(one).collect()
}

/// Every quote is shown, since a waiver covers them all.
pub(in crate::cli) fn list(findings: &[Shown]) -> String {
    let one = |(finding, waived): &Shown| {
        let (severity, last) = match waived {
            Some(reason) => ("waived".to_owned(), format!("The reason given: {reason}")),
            None => (finding.severity.to_string(), format!("{}.", finding.advice())),
        };
        let quotes = finding.quotes.iter().map(|quote| format!("{}: \"{}\"", quote.place, quote.text));
        let lines = quotes.chain([last]).map(|line| format!("\n        {}", text::one_line(&line)));
        let headline = text::one_line(&finding.headline()).into_owned();
        format!("{severity:<6}  {} ({}): {headline}{}", finding.rule, finding.id(), lines.collect::<String>())
    };
    findings.iter().map(one).collect::<Vec<_>>().join("\n")
}

/// The findings under a heading, or nothing if there are none.
pub(in crate::cli) fn section(findings: &[Shown]) -> String {
    match findings {
        [] => String::new(),
        _ => format!("\nFindings in the text that the model would read:\n{}\n", super::indent(&list(findings), 2)),
    }
}
