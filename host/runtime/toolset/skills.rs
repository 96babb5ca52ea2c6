//! A skill that a pinned pack holds.

use std::sync::Arc;

#[cfg(feature = "cli")]
use serde_json::Value;

use super::pinned::PinnedPack;
use crate::contract::{self, Descriptions};
use crate::policy::{Pin, Settings};
use crate::review::render::Served;
use crate::review::skill::{self, Outlook};

/// An Agent Skills folder that a pinned pack holds. A model reads it with the pack's tool `read_skill`, and runs its
/// scripts with `run_script`.
#[derive(Clone)]
pub struct Skill {
    pub(in crate::runtime) pack: Arc<PinnedPack>,
    index: usize,
    pub(crate) served: Arc<Served>,
}

impl Skill {
    pub(crate) fn all_of(pack: &Arc<PinnedPack>, mode: Descriptions) -> impl Iterator<Item = Self> {
        pack.skills.iter().enumerate().map(move |(index, skill)| Self {
            pack: pack.clone(),
            index,
            served: Served::new(&pack.pin.name, skill, mode).into(),
        })
    }

    /// Its name. Another pack may have a skill of that name.
    pub fn name(&self) -> &str {
        self.served.main()["name"].as_str().unwrap_or_default()
    }

    /// The name of its pack.
    pub fn pack(&self) -> &str {
        &self.pack.pin.name
    }

    /// The description that the model is to read.
    pub fn description(&self) -> &str {
        self.served.main()["description"].as_str().unwrap_or_default()
    }

    /// Each file's path within the folder, and its exact bytes. `SKILL.md` is one of them.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.folder().files.iter().map(|(path, file)| (path.as_str(), &*file.0))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn read(&self, uri: &str) -> Option<Value> {
        self.served.read(self.folder(), uri)
    }

    pub(crate) fn outlook(&self, settings: &Settings) -> Vec<Outlook> {
        skill::outlook(
            self.folder(),
            self.pack.backend.script_runner(),
            settings.pack(&self.pack.pin.name).native_scripts,
        )
    }

    pub(crate) fn pin(&self) -> &Pin {
        &self.pack.pin
    }

    pub(crate) fn subjects(&self) -> [String; 2] {
        self.pack.pin.subjects()
    }

    pub(crate) fn folder(&self) -> &contract::Skill {
        &self.pack.skills[self.index]
    }
}

impl std::fmt::Debug for Skill {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Skill").field("pack", &self.pack()).field("name", &self.name()).finish_non_exhaustive()
    }
}
