//! What a Python script's text says that it needs. Nothing here runs any.
//!
//! [`imports`] reads its import statements, and [`graph`] follows them within its skill. [`requirements`] reads the
//! packages that it declares, and [`modules`] knows which modules are standard and which need native code.

pub(super) mod graph;
mod imports;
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

/// The text of a script or a list of requirements, with plain line ends. What matters in either is ASCII, so a byte of
/// another encoding costs nothing.
pub(super) fn source(SkillFile(bytes): &SkillFile) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// The folder of a skill's file, with its final slash. It is empty at the top of the skill.
pub(super) fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |at| at + 1)]
}
