//! What a Python script's text says that it needs. Nothing here runs any.
//!
//! [`imports`] reads its import statements, [`requirements`] the packages that it declares, and [`modules`] knows which
//! modules are standard and which need native code.

pub(super) mod imports;
pub(crate) mod modules;
pub(crate) mod requirements;

use crate::contract::SkillFile;

/// Whether a skill's file is a Python script, by its name or by its first line.
pub(crate) fn is_python(path: &str, SkillFile(bytes): &SkillFile) -> bool {
    let first_line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let names = |program: &str| memchr::memmem::find(first_line, program.as_bytes()).is_some();
    path.to_ascii_lowercase().ends_with(".py")
        || (first_line.starts_with(b"#!") && (names("python") || names("uv run")))
}

/// The folder of a skill's file, with its final slash. It is empty at the top of the skill.
pub(super) fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |at| at + 1)]
}
