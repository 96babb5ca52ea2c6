//! A server's command in the sandbox: the plan that it is started by.
//!
//! `paths` reads the paths that a command names, `known` has what a few common servers need, and `advice` tells the
//! operator of grants that a server seems to lack. `roots` has the folders that a server is told of.

mod advice;
mod known;
mod paths;
mod roots;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use zeroize::Zeroizing;

pub(crate) use self::advice::advice;
pub(crate) use self::paths::{Named, as_real, named_paths};
pub(crate) use self::roots::roots;
use super::Launch;
use super::package::{self, Request};
use crate::confine::{Cell, Plan, Streams, Toolchain, View, system_program, which};
use crate::contract::confinement::{Confinement, PathGrant};
use crate::contract::{Code, Error, Result};
use crate::os::{files, program};
use crate::policy::Folder;
use crate::sandbox::Granted;
use crate::scratch::{Mount, Protection};

/// Inherited variables that the sandbox has its own of, or that name what it cannot see.
const OUTSIDE: [&str; 7] =
    ["HOME", "SHELL", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];

/// The variables that a server is given in a sandbox, where toolpen is its proxy.
fn variables(launch: &Launch) -> impl Iterator<Item = &(String, Zeroizing<String>)> {
    let is_outside = |name: &str| OUTSIDE.contains(&name) || name.to_ascii_uppercase().ends_with("_PROXY");
    launch.given.iter().filter(move |(name, _)| !(launch.inherited.contains(name) && is_outside(name)))
}

/// Where a confined server is started, and with which grants.
#[derive(Clone)]
pub(crate) struct Sandbox {
    cell: Arc<Cell>,
    confinement: Arc<Confinement>,
    mounts: Vec<Arc<Mount>>,
    protection: Arc<Protection>,
    folder: Folder,
}

/// All else that a process depends on is fixed by its pin, or is given to it anew for each call.
impl PartialEq for Sandbox {
    fn eq(&self, other: &Self) -> bool {
        self.mounts.iter().map(|mount| &mount.root).eq(other.mounts.iter().map(|mount| &mount.root))
    }
}

impl Sandbox {
    pub(crate) fn new(cell: Arc<Cell>, confinement: Arc<Confinement>, granted: &Granted, folder: &Folder) -> Self {
        let (mounts, protection) = (granted.mounts.clone(), granted.protection.clone());
        Self { cell, confinement, mounts, protection, folder: folder.clone() }
    }

    pub(super) fn start(&self, words: &[String], launch: &Launch) -> Result<Streams> {
        let mut env: Vec<_> = known::variables(words).chain(self.git_identity()).collect();
        env.extend(variables(launch).map(|(name, value)| (name.clone(), paths::expand_home(value).into())));
        let mut plan = Plan {
            env,
            start_in: launch.folder.clone(),
            hosts: self.confinement.hosts.clone(),
            sealed: self.protection.sealed_paths().to_vec(),
            ..Plan::bare(Vec::new(), launch.limits, &self.folder.scratch())
        };
        (plan.words, plan.toolchain) = self.command(words, &launch.folder, plan.search_path())?;
        for mount in &self.mounts {
            let Some(grant) = self.confinement.paths.get(&mount.name) else {
                plan.views.push(View::of(mount));
                continue;
            };
            // The command may spell it by way of a link.
            let real = plan.toolchain.add_links(&self.folder.resolve(Path::new(&grant.path))).pop();
            let file = real.filter(|_| grant.is_file).and_then(|real| Some(real.file_name()?.to_str()?.to_owned()));
            let file = file.or(grant.is_file.then(String::new));
            let whole = View { at: self.place_of(grant), ..View::of(mount) };
            plan.views.push(if file.is_none() { whole } else { View { real: None, top: None, file, ..whole } });
        }
        self.cell.start(&plan)
    }

    /// Where the process finds a grant's folder. That is where its command expects it, even if a run has another behind it.
    fn place_of(&self, grant: &PathGrant) -> PathBuf {
        let real = self.folder.real(&grant.path);
        if grant.is_file { files::parent(&real).to_owned() } else { real }
    }

    /// The words to run, with the program by its path, and all that the program needs. It starts in `start`.
    fn command(&self, words: &[String], start: &Path, path: &str) -> Result<(Vec<String>, Toolchain)> {
        let (program, arguments) = match (&self.confinement.package, Request::of(words)?, words) {
            (Some(package), Some(request), _) => (Some(package::program(&self.folder, package)), request.arguments),
            (None, None, [program, arguments @ ..]) if program.contains('/') => {
                (Some(self.folder.resolve(Path::new(program))), arguments.to_vec())
            }
            (None, None, [program, arguments @ ..]) => (which(program, path), arguments.to_vec()),
            _ => {
                return Err(Error::refused(Code::BadListing, "its command and its package do not agree: pin it again"));
            }
        };
        let program = program.filter(|program| program.is_file()).ok_or_else(|| {
            Error::environment(Code::NotFound, format!("its program is not found. {}", super::WHERE_PROGRAMS_ARE))
        })?;
        let mut toolchain = Toolchain::default();
        toolchain.add_program(&program, path);
        paths::projects((&self.folder, start), &program, &arguments)
            .for_each(|project| toolchain.add_project(&project, path));
        // The command may name its script by way of a link.
        let named = paths::values(&arguments).map(|word| self.folder.resolve(&paths::from(start, word)));
        named.filter(|named| named.is_file()).for_each(|file| drop(toolchain.add_links(&file)));
        // A wrapper says nothing of what it will start.
        if toolchain.has_shell() {
            ["node", "python3"].iter().for_each(|name| toolchain.add_named(name, path));
        }
        let arguments = arguments.iter().map(|word| paths::expand_home(word));
        Ok(([program.display().to_string()].into_iter().chain(arguments).collect(), toolchain))
    }

    /// The name under which the operator commits. A server that may commit has another home, without their settings.
    fn git_identity(&self) -> impl Iterator<Item = (String, Zeroizing<String>)> {
        let read = |key: &str| {
            let output = program::output(Command::new(system_program("git")?).args(["config", "--get", key])).ok()?;
            output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        let keys = [("NAME", "user.name"), ("EMAIL", "user.email")].into_iter().filter(|_| self.confinement.git);
        keys.filter_map(move |(part, key)| Some((part, read(key)?))).flat_map(|(part, value)| {
            ["AUTHOR", "COMMITTER"].map(|role| (format!("GIT_{role}_{part}"), value.clone().into()))
        })
    }
}
