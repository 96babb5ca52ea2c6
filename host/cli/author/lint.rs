//! `lint` and `waive`: what the filter finds in the text that a model would read.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};

use super::packing::{self, Input};
use crate::cli::shell::{Reply, Shell};
use crate::cli::view;
use crate::contract::limits::MAX_SKILL_BYTES;
use crate::contract::{Code, Descriptions, Digest, Error, Result, SKILL_FILE, Skill, SkillFile, text};
use crate::operator::{Operator, Screening};
use crate::os::files;
use crate::pack::{self, Signed, SigningKey};
use crate::review::diff;
use crate::review::filter::{Severity, Source};
use crate::runtime::toolset::findings::{self, Judged, LeftOut, Remainder, Remedy};

#[derive(Args)]
pub(crate) struct Lint {
    /// A pack, a folder with a pack.toml, a JSON file of the form {"tools": [...]}, or a skill's folder. Several are
    /// read as one block [default: the pinned packs]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Exit 0 unless a finding refuses
    #[arg(long)]
    allow_warnings: bool,
}

enum Linted {
    Pack(Box<Signed>),
    Listing(Vec<Value>),
    Skill(Skill),
}

pub(crate) async fn lint(shell: &Shell, args: &Lint) -> Result<Reply> {
    let mut json = json!({});
    let (findings, is_emptied, left_out) = if args.files.is_empty() {
        let Screening { findings, omissions, stopped } = shell.host().await?.operator.screening()?;
        json = json!(omissions);
        let packs = view::section("Packs and servers that are left out", stopped.into_iter());
        (findings, false, packs + &view::finding::left_out(&omissions, None, Remedy::Commands))
    } else {
        let inputs = args.files.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
        let findings = findings::judge_unpinned(|| inputs.iter().map(Linted::as_source).collect())?;
        let is_emptied = inputs.iter().enumerate().any(|(place, input)| input.is_emptied(place, &findings));
        (findings, is_emptied, String::new())
    };
    let open = |severity| findings.iter().filter(|it| it.waived.is_none() && it.finding.severity == severity).count();
    let (refusals, warnings) = (open(Severity::Refuse), open(Severity::Warn));
    let mut clauses = findings::forecast(&findings, is_emptied);
    clauses.extend(clauses.is_empty().then(|| "nothing would be left out".to_owned()));
    let summary = match findings.len() {
        0 => "No findings. The filter catches some hostile wording, never all.".to_owned(),
        _ => format!(
            "\n{left_out}\n{} and {}: {}.",
            text::count(refusals, "refusal"),
            text::count(warnings, "warning"),
            clauses.join("; ")
        ),
    };
    json["findings"] = view::finding::json(&findings);
    let reply = Reply::new(json, view::finding::list(&findings) + &summary);
    Ok(reply.failed_if(refusals > 0 || (warnings > 0 && !args.allow_warnings)))
}

fn read(path: &Path) -> Result<Linted> {
    if pack::is_recipe(path) {
        let (pack, _) = pack::read_recipe(path)?.sign(&SigningKey::generate()?, "author".parse()?)?;
        return Ok(Linted::Pack(Signed { manifest: pack.manifest().clone(), digest: pack.digest() }.into()));
    }
    if path.is_dir() && !path.join(SKILL_FILE).exists() {
        let message = format!("it holds neither {SKILL_FILE} nor {}: name a folder that does", pack::recipe::FILE_NAME);
        return Err(Error::usage(Code::BadFile, message).about(path.display()));
    }
    if path.is_dir() {
        return pack::skills::read(path).map(Linted::Skill);
    }
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let files = [(name(path), SkillFile(files::read(path, MAX_SKILL_BYTES)?.into()))].into();
        return Ok(Linted::Skill(Skill { name: name(&files::parent(path).canonicalize().unwrap_or_default()), files }));
    }
    Ok(match packing::read_input(path)? {
        Input::Pack(signed) => Linted::Pack(signed),
        // A tool that is malformed is still read by a model, so it is read here too.
        Input::Json(json) => {
            Linted::Listing(diff::listed(&json).map_err(|error| error.about(path.display()))?.1.clone())
        }
    })
}

impl Linted {
    /// Whether the findings leave nothing of the pack or server that has this place among the inputs.
    fn is_emptied(&self, place: usize, findings: &[Judged]) -> bool {
        let out = || findings.iter().filter_map(Judged::leaves_out).filter(|owner| owner.source == place);
        match self {
            Self::Pack(pack) => {
                Remainder::of(findings, pack.digest, &pack.manifest.tools, &pack.manifest.skills).is_emptied
            }
            Self::Listing(tools) => {
                !tools.is_empty() && tools.iter().all(|tool| out().any(|owner| tool["name"] == *owner.name))
            }
            Self::Skill(_) => false,
        }
    }

    fn as_source(&self) -> Source<'_> {
        let blank = Source { name: "", digest: Digest::of(""), tools: Vec::new(), skills: &[], lists_skills: false };
        match self {
            Self::Pack(signed) => signed.manifest.as_source(signed.digest, Descriptions::Raw),
            Self::Listing(tools) => Source { tools: tools.iter().map(|tool| (tool.clone(), None)).collect(), ..blank },
            Self::Skill(skill) => Source { skills: std::slice::from_ref(skill), ..blank },
        }
    }
}

#[derive(Args)]
pub(crate) struct Waive {
    /// The findings' ids, as `toolpen lint` prints them
    #[arg(value_name = "FINDING,...", value_delimiter = ',', required = true)]
    findings: Vec<String>,
    /// Why it is harmless, for the lock and the history
    #[arg(long)]
    reason: String,
}

pub(crate) fn waive(operator: &Operator, args: &Waive) -> Result<Reply> {
    let Screening { findings, omissions, stopped } = operator.waive(&args.findings, &args.reason)?;
    let waived = findings.iter().map(|Judged { finding, .. }| {
        let owners = finding.names().join(" and ");
        format!(
            "Waived `{}` for {owners}, while its paragraph, the grants and the publisher are unchanged.",
            finding.rule
        )
    });
    let remaining = omissions.all().map(LeftOut::notice).chain(stopped).map(|said| format!("Even so, {said}"));
    let lines = waived.chain(remaining).chain(["Commit toolpen.lock.".to_owned()]);
    let text = lines.map(|line| text::one_line(&line).into_owned()).collect::<Vec<_>>().join("\n");
    Ok(Reply::new(json!({"findings": view::finding::json(&findings)}), text))
}
