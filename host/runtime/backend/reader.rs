//! `read_skill`: finding a pack's skills and reading their files. It gives pinned text alone, so no guest runs.

use async_trait::async_trait;
use serde_json::Value;

use super::interface::{Finished, Job, Prepared, Ties};
use crate::contract::limits::{MAX_FOUND_SKILLS, Unit};
use crate::contract::{Builtin, Code, Failure, Limit, SKILL_FILE, SKILLS_MOUNT, Skill, SkillFile, text};
use crate::pack::Manifest;
use crate::review::render::catalogue;
use crate::review::skill::{self, FrontMatter};
use crate::sandbox::Ran;

/// How many of a skill's other files are named.
const LISTED_FILES: usize = 300;

pub(super) struct Reading<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) job: Job<'a>,
}

#[async_trait]
impl Prepared for Reading<'_> {
    fn arguments(&self) -> &Value {
        &self.job.arguments
    }

    async fn run(&self, _: Ties<'_>) -> Finished {
        let given = |name: &str| self.job.arguments[name].as_str().filter(|text| !text.trim().is_empty());
        let answer = match (given("skill"), given("file")) {
            (Some(skill), file) => self.read(skill, file.unwrap_or(SKILL_FILE)),
            (None, Some(_)) => Err("give the `skill` that holds that file".to_owned()),
            (None, None) => Ok(self.search(given("query"))),
        };
        let result = answer.map_err(|problem| Failure::new(Code::ToolError, problem)).and_then(|text| {
            self.job.granted.limits.check(Limit::ResultBytes, text.len() as u64)?;
            Ok(text.into())
        });
        Finished::Sandboxed(Ran::without_guest(result))
    }
}

impl Reading<'_> {
    /// The skills that fit a query best. Without a query, the names of all.
    fn search(&self, query: Option<&str>) -> String {
        let skills = self.job.skills;
        let all = text::count(skills.len(), "skill");
        if query.is_none() && skills.len() > MAX_FOUND_SKILLS {
            let names = catalogue::names(skills.iter().map(|skill| &skill.name));
            return format!("{all}: {names}. `query` describes them.");
        }
        let found =
            query.map_or_else(|| skills.iter().collect(), |query| skill::search(skills, &text::cut(query, 1000)));
        let described: Vec<_> =
            found.iter().take(MAX_FOUND_SKILLS).map(|it| (&*it.name, catalogue::description(it))).collect();
        let best = described.iter().map(|(name, description)| (*name, description.as_str()));
        match best.len() {
            0 => format!("None of the {all} fits. Try other words, or give no argument for all of their names."),
            shown => format!("{shown} of {all}. {}", catalogue::entries(best, self.job.settings.descriptions)),
        }
    }

    fn read(&self, skill: &str, file: &str) -> Result<String, String> {
        let skill = find_skill(self.job.skills, skill)?;
        let (path, content) = find_file(skill, file)?;
        let size = || Unit::Bytes.show(content.0.len() as u64);
        let text = content.text().filter(|text| !text.contains('\0'));
        let text = match text {
            Some(text) => text,
            // A stray byte must not cost the model the whole guide.
            None if path == SKILL_FILE => String::from_utf8_lossy(&content.0),
            None => return Err(format!("`{path}` is not text, and has {}. Only a script can use it", size())),
        };
        Ok(format!("{text}{}", self.other_files(skill, path)))
    }

    /// What follows a file's text: the skill's other files, and after `SKILL.md` how to run its scripts.
    fn other_files(&self, skill: &Skill, read: &str) -> String {
        let mut others: Vec<&String> = skill.files.keys().filter(|path| *path != read).collect();
        if others.is_empty() {
            return String::new();
        }
        others.sort_by_key(|path| path.matches('/').count());
        let more = others.len().saturating_sub(LISTED_FILES);
        let listed = catalogue::names(others.into_iter().take(LISTED_FILES));
        let more = if more > 0 { format!(", and {more} more") } else { String::new() };
        let mut note = format!("\n\n---\nNote from toolpen: this skill's other files are {listed}{more}.");

        let outlook = if read == SKILL_FILE {
            skill::outlook(
                skill,
                self.manifest.script_runner(),
                self.job.settings.pack(&self.manifest.name).native_scripts,
            )
        } else {
            Vec::new()
        };
        match self.manifest.builtin(Builtin::RunScript) {
            _ if outlook.is_empty() => {}
            None => note += " No tool here runs its scripts.",
            Some(tool) => {
                note += &format!(" Run its Python scripts with `{}`.", tool.contract.name);
                for one in outlook.iter().filter(|one| !one.runs).take(LISTED_FILES) {
                    note += &format!("\n- {} may fail: {}.", catalogue::name(&one.script), one.reasons.join("; "));
                }
            }
        }
        note
    }
}

/// The skill that a model means: by its listed name, or else by the name that it gives itself.
pub(super) fn find_skill<'a>(skills: &'a [Skill], wanted: &str) -> Result<&'a Skill, String> {
    let is_wanted = |name: &str| name.to_lowercase() == wanted.trim().to_lowercase();
    if let Some(skill) = skills.iter().find(|skill| is_wanted(&skill.name)) {
        return Ok(skill);
    }
    let namesakes = skills.iter().filter(|skill| FrontMatter::of(skill).name().is_some_and(is_wanted));
    let (namesakes, wanted): (Vec<&Skill>, _) = (namesakes.collect(), text::cut(wanted, 100));
    match namesakes[..] {
        [skill] => Ok(skill),
        [] => {
            let names = || skills.iter().map(|skill| &*skill.name);
            let longer = names().find(|name| name.contains(&*wanted));
            let advice =
                longer.map_or_else(|| text::suggest(&wanted, names()), |name| format!("did you mean `{name}`?"));
            Err(format!("there is no skill `{wanted}`; {advice}"))
        }
        _ => {
            let names = catalogue::names(namesakes.iter().map(|skill| &skill.name));
            Err(format!("several skills call themselves `{wanted}`: choose one of {names}"))
        }
    }
}

/// The file that a model means. The path is only looked up among the signed ones, so it can lead nowhere else.
pub(super) fn find_file<'a>(skill: &'a Skill, wanted: &str) -> Result<(&'a str, &'a SkillFile), String> {
    let within = wanted.strip_prefix(&format!("/{SKILLS_MOUNT}/{}/", skill.name)).unwrap_or(wanted);
    let found = skill.files.get_key_value(within.trim_start_matches("./"));
    found.map(|(path, file)| (path.as_str(), file)).ok_or_else(|| {
        let paths = || skill.files.keys().map(String::as_str);
        let elsewhere = paths().find(|path| path.rsplit('/').next() == within.rsplit('/').next());
        let advice = elsewhere.map_or_else(|| text::suggest(within, paths()), |path| format!("did you mean `{path}`?"));
        format!("the skill `{}` has no file `{}`; {advice}", skill.name, text::cut(wanted, 200))
    })
}
