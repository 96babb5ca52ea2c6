//! What an author or an operator should know of a skill. None of it refuses one: real skills are untidy.
//!
//! `front_matter` reads the head of a `SKILL.md`.

#[cfg(feature = "cli")]
mod advice;
mod front_matter;
#[cfg(test)]
mod fuzz;

#[cfg(feature = "cli")]
pub(crate) use self::advice::warnings;
pub(crate) use self::front_matter::FrontMatter;
use crate::contract::{Skill, SkillFile};

const SCRIPTS: [&str; 17] =
    ["sh", "bash", "zsh", "fish", "ps1", "bat", "cmd", "exe", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "lua"];

/// The files that an agent might run.
pub(crate) fn scripts(skill: &Skill) -> Vec<&str> {
    let is_script = |(path, SkillFile(bytes)): &(&String, &SkillFile)| {
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase();
        path.starts_with("scripts/")
            || SCRIPTS.contains(&&*extension)
            || bytes.starts_with(b"#!")
            || bytes.starts_with(b"\x7fELF")
    };
    skill.files.iter().filter(is_script).map(|(path, _)| path.as_str()).collect()
}
