//! `lint` and `waive`: what the filter finds in the text that a model would read.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};

use super::packing::{self, Input};
use crate::cli::shell::{Reply, Shell};
use crate::cli::view;
use crate::contract::limits::MAX_SKILL_BYTES;
use crate::contract::{Code, Descriptions, Digest, Error, Result, SKILL_FILE, Skill, SkillFile, text};
use crate::operator::Operator;
use crate::os::files;
use crate::pack::{self, Signed, SigningKey};
use crate::review::diff;
use crate::review::filter::{self, Severity, Source};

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
    let findings: Vec<view::finding::Shown> = if args.files.is_empty() {
        let host = shell.host().await?;
        host.operator.findings()?.into_iter().map(|judged| (judged.finding, judged.waived)).collect()
    } else {
        let inputs = args.files.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
        filter::check(&inputs.iter().map(Linted::as_source).collect::<Vec<_>>())
            .into_iter()
            .map(|finding| (finding, None))
            .collect()
    };
    let open =
        |severity| findings.iter().filter(|(finding, waived)| waived.is_none() && finding.severity == severity).count();
    let (refusals, warnings) = (open(Severity::Refuse), open(Severity::Warn));
    let summary = match findings.len() {
        0 => "No findings. The filter catches some hostile wording, never all.".to_owned(),
        _ => format!("\n\n{refusals} would block a pin, and {warnings} would be shown at its review."),
    };
    let reply =
        Reply::new(json!({"findings": view::finding::json(&findings)}), view::finding::list(&findings) + &summary);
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
    /// The finding's id, as `toolpen lint` prints it
    finding: String,
    /// Why it is harmless, for the lock and the history
    #[arg(long)]
    reason: String,
}

pub(crate) fn waive(operator: &Operator, args: &Waive) -> Result<Reply> {
    let judged = operator.waive(&args.finding, &args.reason)?;
    let text = format!(
        "Waived `{}` for {}, until a new version is pinned. Commit toolpen.lock.",
        judged.finding.rule,
        text::one_line(&judged.finding.names().join(" and "))
    );
    Ok(Reply::new(json!({"findings": view::finding::json(&[(judged.finding, judged.waived)])}), text))
}
