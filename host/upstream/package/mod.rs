//! A server's code, where its command would fetch that at each start: resolved once, installed from the lock, and then
//! run offline.
//!
//! `command` reads what `npx` or `uvx` is asked for. `npm` and `uv` each resolve that to a lock file and install from
//! one. They run on a `bench`, which is confined and has no grant or secret. Only a package manager has the network
//! there: a package's own code never does.

mod bench;
mod command;
mod npm;
mod uv;

use std::collections::HashSet;
use std::path::PathBuf;

use self::bench::Bench;
pub(crate) use self::command::Request;
use crate::contract::confinement::{Archives, Manager, Package};
use crate::contract::{Digest, IoContext, Result};
use crate::os::files;
use crate::policy::Folder;

/// Asks the registry what a command would fetch now.
pub(crate) fn resolve(folder: &Folder, request: &Request) -> Result<Package> {
    let bench = Bench::new(folder)?;
    let (program, lock) = match request.manager {
        Manager::Npm => npm::resolve(&bench, request)?,
        Manager::Uv => uv::resolve(&bench, request)?,
    };
    let package = Package { manager: request.manager, program, lock };
    archives(&package).map(|_| package)
}

/// All that a package installs. It fails unless each part comes from a registry, with a digest.
pub(crate) fn archives(package: &Package) -> Result<Archives> {
    match package.manager {
        Manager::Npm => npm::archives(&package.lock),
        Manager::Uv => uv::archives(&package.lock),
    }
}

/// Installs exactly what is locked, unless that has been done. Gives what the operator should know of it.
pub(crate) fn install(folder: &Folder, package: &Package, request: &Request) -> Result<Option<String>> {
    if is_installed(folder, package) {
        return Ok(None);
    }
    let (bench, place) = (Bench::new(folder)?, place(folder, package));
    let warning = match package.manager {
        Manager::Npm => npm::install(&bench, &package.lock)?,
        Manager::Uv => uv::install(&bench, package, request).map(|()| None)?,
    };
    bench.check_has(&program_within(package))?;
    // Another process may have been quicker, and what is there otherwise is broken.
    if !is_installed(folder, package) {
        let _ = std::fs::remove_dir_all(&place);
        std::fs::rename(bench.path(), &place).cannot("create", &place)?;
    }
    Ok(warning)
}

pub(crate) fn is_installed(folder: &Folder, package: &Package) -> bool {
    // An environment's `python` is a link, which breaks when that version is removed.
    let has_interpreter = package.manager != Manager::Uv || place(folder, package).join(uv::PYTHON).is_file();
    program(folder, package).is_file() && has_interpreter
}

pub(crate) fn program(folder: &Folder, package: &Package) -> PathBuf {
    place(folder, package).join(program_within(package))
}

/// Removes every installed package but these.
pub(crate) fn remove_others<'a>(folder: &Folder, kept: impl Iterator<Item = &'a Package>) {
    let kept: HashSet<PathBuf> = kept.map(|package| place(folder, package)).collect();
    for entry in folder.installs().read_dir().into_iter().flatten().flatten() {
        let is_bench = entry.file_name().as_encoded_bytes().starts_with(files::TEMPORARY_PREFIX.as_bytes());
        if !is_bench && !kept.contains(&entry.path()) {
            // It only wastes space if it stays.
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

fn place(folder: &Folder, package: &Package) -> PathBuf {
    folder.installs().join(Digest::of(&package.lock).to_string())
}

fn program_within(package: &Package) -> PathBuf {
    let programs = if package.manager == Manager::Npm { npm::PROGRAMS } else { uv::PROGRAMS };
    [programs, &package.program].iter().collect()
}
