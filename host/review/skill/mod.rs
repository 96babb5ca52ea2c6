//! What an author or an operator should know of a skill. None of it refuses one: real skills are untidy.
//!
//! `front_matter` reads the head of a `SKILL.md`, and `advice` warns of faults. `outlook` predicts from a script's
//! `python` whether it will meet an `obstacle`. `search` ranks skills by a model's words.

#[cfg(feature = "cli")]
mod advice;
mod front_matter;
#[cfg(test)]
mod fuzz;
mod obstacle;
mod outlook;
pub(crate) mod python;
mod search;

#[cfg(feature = "cli")]
pub(crate) use self::advice::warnings;
pub(crate) use self::front_matter::FrontMatter;
pub(crate) use self::obstacle::Obstacle;
pub(crate) use self::outlook::{Outlook, Runner, needs_native, outlook};
pub(crate) use self::search::search;
use crate::contract::{Skill, SkillFile};

/// The files that an agent might run.
pub(crate) fn scripts(skill: &Skill) -> Vec<&str> {
    let is_script =
        |(path, file): &(&String, &SkillFile)| path.starts_with("scripts/") || language(path, file).is_some();
    skill.files.iter().filter(is_script).map(|(path, _)| path.as_str()).collect()
}

/// What kind of program a file is, if it is one.
pub(crate) fn language(path: &str, file: &SkillFile) -> Option<&'static str> {
    Some(match &*path.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase() {
        _ if python::is_python(path, file) => "Python",
        "sh" | "bash" | "zsh" | "fish" | "ps1" | "bat" | "cmd" => "a shell script",
        "js" | "mjs" | "cjs" | "ts" => "JavaScript",
        "rb" | "pl" | "php" | "lua" => "a script in another language",
        "exe" => "a native program",
        _ if file.0.starts_with(b"\x7fELF") => "a native program",
        _ if file.0.starts_with(b"#!") => "a script for a shell or another interpreter",
        _ => return None,
    })
}
