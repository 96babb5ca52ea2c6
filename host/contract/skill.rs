//! A skill: a folder of instructions that travels inside a pack.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Deserialize;

use super::limits::{MAX_FILE_NAME_BYTES, MAX_FILES_IN_SKILL, MAX_PATH_BYTES, MAX_SKILL_BYTES};
use super::text;

/// The file that makes a folder a skill.
pub(crate) const SKILL_FILE: &str = "SKILL.md";
/// The scheme of the URIs under which skills are served.
pub(crate) const SKILL_SCHEME: &str = "skill";

/// Files by their paths within a folder, with `/` between names.
pub(crate) type Files = BTreeMap<String, Bytes>;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Skill {
    /// The folder's name, after as many of its parents' names as tell it from its pack's other skills.
    pub(crate) name: String,
    /// By path within the folder, with `/` between names.
    pub(crate) files: BTreeMap<String, SkillFile>,
}

/// A file's exact bytes. A pack of format 1 stores them as base64.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SkillFile(pub(crate) Bytes);

impl Skill {
    /// Whether any file holds this text as a whole word.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        let is_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        self.files.values().any(|SkillFile(bytes)| {
            memchr::memmem::find_iter(bytes, word)
                .any(|at| !is_word(bytes[..at].last()) && !is_word(bytes.get(at + word.len())))
        })
    }

    /// The bytes in all of its files.
    pub(crate) fn size(&self) -> u64 {
        self.files.values().map(|SkillFile(bytes)| bytes.len() as u64).sum()
    }

    /// Says what is wrong with a skill that could not safely be written out as a folder.
    pub(crate) fn check(&self) -> Result<(), String> {
        if !is_skill_name(&self.name) {
            return Err("its folder needs a plain name, with no dot at its start".into());
        }
        let is_under_file = |path: &str| path.match_indices('/').any(|(at, _)| self.files.contains_key(&path[..at]));
        if let Some(path) = self.files.keys().find(|path| !is_skill_path(path) || is_under_file(path)) {
            return Err(format!("`{}` is not a plain path within its folder: rename it", text::cut(path, 200)));
        }
        if self.files.len() > MAX_FILES_IN_SKILL || self.size() > MAX_SKILL_BYTES {
            return Err("it has too many files, or too large ones".into());
        }
        if !self.files.contains_key(SKILL_FILE) {
            return Err(format!("it has no {SKILL_FILE}: name the folder that holds one"));
        }
        Ok(())
    }
}

/// Whether `name` is safe as a skill's folder. A leading dot could replace an agent's or git's hidden folder.
pub(crate) fn is_skill_name(name: &str) -> bool {
    is_skill_path(name) && !name.contains('/') && !name.starts_with('.')
}

/// Whether `path` is a plain relative path. `.git` is refused, since git would obey a repository within a skill.
pub(crate) fn is_skill_path(path: &str) -> bool {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..") && !name.eq_ignore_ascii_case(".git") && name.len() <= MAX_FILE_NAME_BYTES
    };
    path.len() <= MAX_PATH_BYTES
        && !path.contains('\\')
        && !path.contains(text::is_unprintable)
        && path.split('/').all(is_name)
}

impl SkillFile {
    /// The file as text. None unless it is UTF-8 or UTF-16.
    pub(crate) fn text(&self) -> Option<Cow<'_, str>> {
        str::from_utf8(&self.0).map(Cow::from).or_else(|_| text::decode(self.0.to_vec()).map(Cow::from)).ok()
    }
}

impl TryFrom<String> for SkillFile {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(|bytes| Self(bytes.into()))
    }
}
