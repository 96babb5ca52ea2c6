//! `pack.toml`: what an author says about a component.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::narrow::Narrowing;
use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Access, Class, Code, Command, Error, Grants, HttpRule, Label, PackName, Result, toml_file};
use crate::os::files;

pub(crate) const FILE_NAME: &str = "pack.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipe {
    pub(super) name: PackName,
    pub(super) version: String,
    /// None for a pack of skills alone.
    pub(crate) component: Option<PathBuf>,
    pub(crate) wit: Option<PathBuf>,
    #[serde(default)]
    pub(super) skills: Vec<PathBuf>,
    pub(super) scripts: Option<ScriptsRecipe>,
    pub(crate) build: Option<Build>,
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

/// The `[scripts]` table: the class and the grants of the tool that runs the skills' scripts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptsRecipe {
    pub(super) class: Class,
    /// Packages for every script, beside those that each one declares.
    #[serde(default)]
    pub(super) require: Vec<String>,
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
    pub(crate) fn read(path: &Path) -> Result<Self> {
        toml_file::parse(&files::read_text(path, MAX_TEXT_FILE_BYTES)?).map_err(|error| error.about(path.display()))
    }
}

impl ToolRecipe {
    pub(super) fn grants(&self) -> Grants {
        grants(&self.read, &self.write, &self.env, &self.http)
    }
}

impl ScriptsRecipe {
    pub(super) fn grants(&self) -> Grants {
        grants(&self.read, &self.write, &self.env, &self.http)
    }
}

fn grants(read: &[Label], write: &[Label], env: &BTreeSet<String>, http: &[HttpRule]) -> Grants {
    let read = read.iter().map(|mount| (mount.clone(), Access::Read));
    let write = write.iter().map(|mount| (mount.clone(), Access::Write));
    Grants { mounts: read.chain(write).collect(), env: env.clone(), http: http.to_vec(), ..Grants::default() }
}

/// The `[build]` table. It chooses a toolchain, and has no way to name a command.
#[derive(Deserialize)]
#[serde(tag = "lang", rename_all = "lowercase")]
pub(crate) enum Build {
    Rust(RustBuild),
    Python(PythonBuild),
    Js(JsBuild),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RustBuild {
    /// The crate's manifest.
    pub(crate) source: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PythonBuild {
    /// The module that implements the world's exports.
    pub(crate) source: Option<PathBuf>,
    pub(crate) world: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JsBuild {
    /// The module that implements the world's exports, in JavaScript or TypeScript.
    pub(crate) source: Option<PathBuf>,
    pub(crate) world: Option<String>,
    #[serde(default)]
    pub(crate) engine: Engine,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Engine {
    /// Small, and quick to compile.
    #[default]
    QuickJs,
    /// Has timers and the web's streams.
    StarlingMonkey,
}

/// Refuses a component that `[build]` could make, and has not yet.
pub(super) fn check_built(build: Option<&Build>, component: &Path) -> Result<()> {
    if build.is_some() && matches!(component.try_exists(), Ok(false)) {
        let message =
            format!("{} is not built yet: run `toolpen pack` or `toolpen test` with --build", component.display());
        return Err(Error::usage(Code::NotBuilt, message));
    }
    Ok(())
}
