//! `pack.toml`: what an author says about a component.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::narrow::Narrowing;
use super::toolchain::Build;
use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Access, Class, Command, Grants, HttpRule, Label, PackName, Result, toml_file};
use crate::os::files;

pub(crate) const FILE_NAME: &str = "pack.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recipe {
    pub(super) name: PackName,
    pub(super) version: String,
    /// None for a pack of skills alone.
    pub(super) component: Option<PathBuf>,
    pub(super) wit: Option<PathBuf>,
    #[serde(default)]
    pub(super) skills: Vec<PathBuf>,
    pub(super) build: Option<Build>,
    #[serde(default)]
    pub(super) tools: BTreeMap<Label, ToolRecipe>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolRecipe {
    pub(super) export: Option<String>,
    pub(super) command: Option<Command>,
    pub(super) class: Class,
    pub(super) title: Option<String>,
    pub(super) description: Option<String>,
    pub(super) destructive: Option<bool>,
    pub(super) idempotent: Option<bool>,
    #[serde(default)]
    pub(super) params: BTreeMap<String, Narrowing>,
    #[serde(default)]
    read: Vec<Label>,
    #[serde(default)]
    write: Vec<Label>,
    #[serde(default)]
    env: BTreeSet<String>,
    #[serde(default)]
    http: Vec<HttpRule>,
}

/// The recipe's path. `given` is an author's folder, or the recipe itself under any name.
pub(crate) fn path(given: &Path) -> PathBuf {
    if given.is_file() { given.to_owned() } else { given.join(FILE_NAME) }
}

impl Recipe {
    pub(super) fn read(path: &Path) -> Result<Self> {
        toml_file::parse(&files::read_text(path, MAX_TEXT_FILE_BYTES)?).map_err(|error| error.about(path.display()))
    }
}

impl ToolRecipe {
    pub(super) fn grants(&self) -> Grants {
        let read = self.read.iter().map(|mount| (mount.clone(), Access::Read));
        let write = self.write.iter().map(|mount| (mount.clone(), Access::Write));
        Grants {
            mounts: read.chain(write).collect(),
            env: self.env.clone(),
            http: self.http.clone(),
            is_unconfined: false,
        }
    }
}
