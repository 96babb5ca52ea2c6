//! The Python and WIT that toolpen embeds, and the time zones that go with them, laid out for componentize-py.

use std::fs;
use std::path::{Path, PathBuf};

use super::Site;
use crate::contract::{IoContext, Result};
use crate::os::files;

/// A file of this folder, by its path within it.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) path: &'static str,
    pub(super) text: &'static str,
}

macro_rules! source {
    ($path:literal) => {
        Source { path: $path, text: include_str!($path) }
    };
}

pub(super) const AUTHOR_ENTRY: Source = source!("toolpen_entry.py");
pub(super) const INTERPRETER_ENTRY: Source = source!("toolpen_interpreter.py");
pub(super) const IO_WIT: Source = source!("wit/io.wit");
pub(super) const HTTP_WIT: Source = source!("wit/http.wit");
pub(super) const INTERPRETER_WIT: Source = source!("wit/interpreter.wit");

/// The package that both entries use.
pub(super) const PACKAGE: &[Source] = &[
    source!("toolpen_guest/__init__.py"),
    source!("toolpen_guest/bindings.py"),
    source!("toolpen_guest/clock.py"),
    source!("toolpen_guest/databases.py"),
    source!("toolpen_guest/ending.py"),
    source!("toolpen_guest/exchange.py"),
    source!("toolpen_guest/files.py"),
    source!("toolpen_guest/imports.py"),
    source!("toolpen_guest/loops.py"),
    source!("toolpen_guest/memory.py"),
    source!("toolpen_guest/messages.py"),
    source!("toolpen_guest/packages.py"),
    source!("toolpen_guest/patching.py"),
    source!("toolpen_guest/positions.py"),
    source!("toolpen_guest/processes.py"),
    source!("toolpen_guest/script.py"),
    source!("toolpen_guest/shelf.py"),
    source!("toolpen_guest/sockets.py"),
    source!("toolpen_guest/stand_ins/_multiprocessing.py"),
    source!("toolpen_guest/stand_ins/_posixsubprocess.py"),
    source!("toolpen_guest/stand_ins/fcntl.py"),
    source!("toolpen_guest/stand_ins/grp.py"),
    source!("toolpen_guest/stand_ins/pwd.py"),
    source!("toolpen_guest/stand_ins/resource.py"),
    source!("toolpen_guest/stand_ins/ssl.py"),
    source!("toolpen_guest/stand_ins/termios.py"),
    source!("toolpen_guest/standard.py"),
    source!("toolpen_guest/threads.py"),
];

/// The folder of the build that goes on Python's path.
pub(super) const FOLDER: &str = "guest";

const ZONE_DATABASE: &str = "/usr/share/zoneinfo";
/// Second copies of the database, and the build machine's own zone.
const NOT_ZONES: [&str; 4] = ["posix", "right", "posixrules", "localtime"];
/// As in `America/Argentina/Salta`.
const ZONE_DEPTH: usize = 3;

impl Source {
    pub(super) fn write(self, site: &Site) -> Result<PathBuf> {
        site.write_temp(&format!("{FOLDER}/{}", self.path), self.text)
    }
}

/// Writes an entry with all that it needs, and returns the folder that holds them.
pub(super) fn lay_out(entry: Source, site: &Site) -> Result<PathBuf> {
    for source in PACKAGE.iter().chain([&entry]) {
        source.write(site)?;
    }
    let folder = site.temp_path(FOLDER);
    copy_zones(Path::new(ZONE_DATABASE), &folder.join("toolpen_guest/zones"), ZONE_DEPTH)?;
    Ok(folder)
}

/// Copies the zone files of a folder, if the machine has it. In the guest, asking for a zone that is absent fails.
fn copy_zones(from: &Path, to: &Path, depth: usize) -> Result<()> {
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        let (path, copy) = (entry.path(), to.join(entry.file_name()));
        if NOT_ZONES.iter().any(|name| entry.file_name() == *name) {
            continue;
        }
        if path.is_dir() && depth > 1 {
            copy_zones(&path, &copy, depth - 1)?;
        } else if let Some(zone) = fs::read(&path).ok().filter(|bytes| bytes.starts_with(b"TZif")) {
            fs::create_dir_all(files::parent(&copy)).cannot("create", files::parent(&copy))?;
            fs::write(&copy, zone).cannot("write", &copy)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_module_of_the_package_is_embedded() {
        let here = Path::new(env!("CARGO_MANIFEST_DIR")).join(file!()).with_file_name("");
        for folder in ["toolpen_guest", "toolpen_guest/stand_ins"] {
            for entry in fs::read_dir(here.join(folder)).unwrap() {
                let path = format!("{folder}/{}", entry.unwrap().file_name().display());
                assert!(!path.ends_with(".py") || PACKAGE.iter().any(|source| source.path == path), "{path}");
            }
        }
    }
}
