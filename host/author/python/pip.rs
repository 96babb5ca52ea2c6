//! Downloading one wheel with the machine's pip, which knows the operator's index, proxy and certificates.
//!
//! pip runs a package's code to build it from source, and it would do so for a dependency that a wheel names by URL.
//! So it is only ever asked for one wheel, by a checked name, without its dependencies.

use std::fs;
use std::path::Path;
use std::time::Instant;

use pep440_rs::VersionSpecifiers;
use pep508_rs::PackageName;

use crate::author::toolchain::program::{Program, missing};
use crate::contract::Result;
use crate::contract::limits::{MAX_TEXT_FILE_BYTES, MAX_WHEEL_BYTES, WHEEL_TIMEOUT};
use crate::os::files;

/// The interpreter's version, and then older ones. A wheel's native code is dropped, so one for any of them will do.
pub(super) const PYTHONS: [&str; 3] = ["3.14", "3.12", "3.10"];
const PLATFORMS: [&str; 3] = ["manylinux2014_x86_64", "manylinux_2_28_x86_64", "manylinux_2_34_x86_64"];
const INSTALL: &str = "install Python with pip, since `python3 -m pip` gets the scripts' packages";

pub(super) enum Download {
    Wheel(Vec<u8>),
    /// With pip's last words, which are for the operator alone.
    NotFound(String),
    TooLarge,
    TooSlow,
}

pub(super) fn download(name: &PackageName, versions: &VersionSpecifiers) -> Result<Download> {
    let requirement = format!("{name}{versions}");
    let first = download_for(&requirement, PYTHONS[0])?;
    if let Download::NotFound(_) = first {
        for python in &PYTHONS[1..] {
            if let found @ Download::Wheel(_) = download_for(&requirement, python)? {
                return Ok(found);
            }
        }
    }
    Ok(first)
}

fn download_for(requirement: &str, python: &str) -> Result<Download> {
    // It starts in an empty folder, so that nothing of a skill's can pass for pip, or for the package.
    let temp = files::private_temporary_folder("toolpen-pip-")?;
    let (wheels, log) = (temp.path().join("wheels"), temp.path().join("log"));
    let mut pip = Program::find_installed("python3", INSTALL)?;
    let command = &mut pip.command;
    command.args(["-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--no-input", "--quiet", "--retries=2"]);
    command.args(["--disable-pip-version-check", "--implementation=cp", "--python-version", python]);
    command.args(PLATFORMS.map(|platform| format!("--platform={platform}")));
    command.arg("--dest").arg(&wheels).args(["--", requirement]);
    command.current_dir(temp.path()).env("TMPDIR", temp.path());

    // pip has the wheel twice: where it arrives, and where it is to go.
    let is_large = || size_of_folder(temp.path()) > 2 * MAX_WHEEL_BYTES;
    let started = Instant::now();
    if pip.run_until(&log, || is_large() || started.elapsed() > WHEEL_TIMEOUT)?.is_none() {
        return Ok(if is_large() { Download::TooLarge } else { Download::TooSlow });
    }

    let mut found = fs::read_dir(&wheels).into_iter().flatten().flatten().map(|entry| entry.path());
    match found.find(|path| path.extension().is_some_and(|extension| extension == "whl")) {
        Some(_) if size_of_folder(&wheels) > MAX_WHEEL_BYTES => Ok(Download::TooLarge),
        Some(wheel) => files::read(&wheel, MAX_WHEEL_BYTES).map(Download::Wheel),
        None => match String::from_utf8_lossy(&files::read(&log, MAX_TEXT_FILE_BYTES)?).lines().collect::<Vec<_>>()[..]
        {
            [only] if only.ends_with("No module named pip") => Err(missing("pip", INSTALL)),
            // A retry's warning has the network's fault, which the last line leaves out.
            [first, .., last] if first.contains("Retrying") => Ok(Download::NotFound(format!("{last} ({first})"))),
            ref lines => Ok(Download::NotFound(lines.last().copied().unwrap_or_default().to_owned())),
        },
    }
}

fn size_of_folder(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => size_of_folder(&entry.path()),
        found => found.map_or(0, |found| found.len()),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(size).sum()
}
