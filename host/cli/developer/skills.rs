//! `skills list` and `skills export`.

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;

use crate::api::Host;
use crate::cli::shell::{Reply, Shell};
use crate::cli::view::{self, section, table};
use crate::contract::{Code, Error, Result};
use crate::operator::Export;
use crate::records::SkillStatus;
use crate::runtime::toolset::findings::Remedy;

const PREDICTED: &str = "Scripts, as predicted from their text (each is still attempted)";
const NONE: &str = "No skill is in force.";

#[derive(Subcommand)]
pub(crate) enum Skills {
    /// List the skills in force, and whether each of their scripts can run here
    List,
    /// Write the skills in force to a folder, one folder each, and remove those that no longer are
    Export {
        /// Where your agent reads skills from, such as .claude/skills
        #[arg(value_name = "DIR")]
        to: PathBuf,
    },
}

pub(crate) fn run(shell: &Shell, host: &Host, command: Skills) -> Result<Reply> {
    let warn = |problems: &[String]| problems.iter().for_each(|problem| shell.note(&format!("warning: {problem}")));
    let Skills::Export { to } = command else {
        let (skills, omissions, problems) = host.records.skill_outlooks()?;
        warn(&problems);
        let scripts = skills.iter().flat_map(|one| {
            let SkillStatus { pack, name, .. } = &one.skill;
            one.outlook.iter().map(move |script| format!("{pack}/{name}/{}", view::skills::prediction(script)))
        });
        let table = list(skills.iter().map(|one| &one.skill));
        let text =
            if skills.is_empty() { format!("{NONE}\n") } else { format!("{table}\n{}", section(PREDICTED, scripts)) };
        let text = text + &view::finding::left_out(&omissions, None, Remedy::Commands);
        return Ok(Reply::new(json!({"skills": skills, "left_out": omissions.skills}), text));
    };
    let (exported, problems) = host.operator.export_skills(&to)?;
    warn(&problems);
    let rows = exported.iter().map(|one| [one.folder.clone(), one.pack.clone(), one.change.to_string()]);
    let text = if exported.is_empty() { NONE.to_owned() } else { table(["FOLDER", "PACK", ""], rows) };
    let kept = section("Left alone", exported.iter().flat_map(|one| one.kept.clone()));
    let reply = Reply::new(json!({"folder": to.display().to_string(), "skills": exported}), format!("{text}\n{kept}"));
    if exported.iter().all(|one| one.change != Export::Blocked) {
        return Ok(reply);
    }
    let message = "some skills are blocked by files that toolpen did not write, or that have been edited since: move \
                   those away, and export again";
    Ok(reply.with_error(&Error::refused(Code::Exists, message)))
}

pub(crate) fn list<'a>(skills: impl Iterator<Item = &'a SkillStatus>) -> String {
    let rows = skills.map(|SkillStatus { name, pack, version, digest, uri, files, scripts }| {
        let uri = uri.clone().unwrap_or_else(|| "not served, since descriptions = \"summary\"".to_owned());
        [format!("{pack}/{name}"), files.to_string(), scripts.to_string(), version.clone(), digest.short(), uri]
    });
    table(["SKILL", "FILES", "SCRIPTS", "VERSION", "DIGEST", ""], rows)
}
