//! The file in which an export notes what it wrote. It may have come with a clone, so it is checked as any input is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::contract::{Code, Digest, Error, Result, is_skill_name, is_skill_path, text, toml_file};

const FILE_NAME: &str = ".toolpen-skills.toml";
const VERSION: u32 = 1;
const HEADER: &str = "# The files that `toolpen skills export` wrote here. It replaces and removes no others.\n";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Receipt {
    version: u32,
    /// Each exported skill, by its folder.
    #[serde(default)]
    pub(super) skills: BTreeMap<String, Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    /// The way to the operator's folder that exported it, which holds in a clone too.
    pub(super) from: PathBuf,
    pub(super) pack: String,
    pub(super) skill: String,
    /// Its pack's digest and key, either of which may be revoked.
    pub(super) pins: BTreeSet<String>,
    /// While a file is being replaced, it has both digests.
    pub(super) files: BTreeMap<String, Vec<Digest>>,
}

impl Receipt {
    pub(super) fn read(target: &Target) -> Result<Self> {
        let Some(bytes) = target.read(FILE_NAME)? else {
            return Ok(Self { version: VERSION, skills: BTreeMap::new() });
        };
        let parse = || {
            let receipt: Self = toml_file::parse_versioned(&text::decode(bytes)?, VERSION)?;
            let is_plain = |(folder, entry): (&String, &Entry)| {
                is_skill_name(folder) && entry.files.keys().all(|path| is_skill_path(path))
            };
            match receipt.skills.iter().all(is_plain) {
                true => Ok(receipt),
                false => Err(Error::usage(Code::BadFile, "it names a path outside a skill's folder")),
            }
        };
        let next = "Restore it, or remove it with the skills that it lists";
        parse().map_err(|error: Error| error.about(target.path.join(FILE_NAME).display()).and(next))
    }

    pub(super) fn write(&self, target: &Target) -> Result<()> {
        let body = toml::to_string(self).map_err(|error| {
            Error::environment(Code::BadFile, format!("{FILE_NAME} cannot be written: {error}")).caused_by(error)
        })?;
        let (text, found) = (format!("{HEADER}{body}"), target.read(FILE_NAME)?);
        match found {
            _ if self.skills.is_empty() => found.map_or(Ok(()), |_| target.remove(FILE_NAME)),
            Some(found) if found == text.as_bytes() => Ok(()),
            _ => target.write(FILE_NAME, text.as_bytes(), true),
        }
    }
}

impl Entry {
    pub(super) fn holds(&self, path: &str, digest: Digest) -> bool {
        self.files.get(path).is_some_and(|digests| digests.contains(&digest))
    }

    /// This entry, with another's files too.
    pub(super) fn and(mut self, other: &Self) -> Self {
        self.pins.extend(other.pins.iter().cloned());
        for (path, digests) in &other.files {
            let own = self.files.entry(path.clone()).or_default();
            own.extend(digests.iter().filter(|digest| !own.contains(digest)).collect::<Vec<_>>());
        }
        self
    }
}
