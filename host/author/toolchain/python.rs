//! Building with componentize-py: an author's component, and the interpreter that runs skills' scripts.
//!
//! Both hold the package `python/toolpen_guest`, which mends the standard library for WASI. `sources` embeds it, and
//! `world` gives an author's world the imports that it needs.

mod sources;
mod world;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use self::sources::{AUTHOR_ENTRY, HTTP_WIT, INTERPRETER_ENTRY, INTERPRETER_WIT, IO_WIT, PACKAGE, Source};
use super::Site;
use super::program::Program;
use crate::contract::{Code, Digest, Error, IoContext, Result};
use crate::os::files;
use crate::pack::recipe::PythonBuild;
use crate::pack::{self};

const PROGRAM: &str = "componentize-py";
const INSTALL_LOCALLY: &str =
    "in the pack's folder, run `python3 -m venv .venv && .venv/bin/pip install 'componentize-py==0.25.*'`";
const INSTALL: &str = "run `pip install 'componentize-py==0.25.*'`, or the same with pipx, so that it is on PATH. toolpen's wheel brings it with the extra `scripts`";

/// The interpreter's WIT, each package after those that it uses.
const INTERPRETER_PACKAGES: [Source; 3] = [IO_WIT, HTTP_WIT, INTERPRETER_WIT];
/// The interpreter takes about half a minute of processor time to build.
const INTERPRETER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub(super) fn build(options: &PythonBuild, site: &Site) -> Result<PathBuf> {
    let source = site.source(options.source.as_deref(), "app.py")?;
    let module = source.file_name().and_then(|name| name.to_str()?.strip_suffix(".py")).ok_or_else(|| {
        Error::usage(Code::NoSource, format!("{} is no Python module: `source` must end in .py", source.display()))
    })?;
    let mut componentize = quiet(Program::find(PROGRAM, site, INSTALL_LOCALLY)?);
    let guest = sources::lay_out(AUTHOR_ENTRY, site)?;
    site.write_temp(&format!("{}/toolpen_entry.txt", sources::FOLDER), module)?;
    let output = site.temp_path("component.wasm");

    let command = &mut componentize.command;
    command.args(world::arguments(options.world.as_deref(), site)?);
    command.args(["componentize", "toolpen_entry", "--output"]).arg(&output);
    command.arg("--python-path").arg(guest).arg("--python-path").arg(files::parent(&source));
    // The author's dependencies come from `.venv`, whether or not it is activated.
    let environment = site.folder.join(".venv");
    if environment.is_dir() {
        command.env("VIRTUAL_ENV", environment);
    }
    componentize.run(None)?;
    Ok(output)
}

/// Builds the component of `python/wit/interpreter.wit`: CPython with its standard library and no other package.
///
/// No two builds give the same bytes.
pub(crate) fn build_interpreter() -> Result<Vec<u8>> {
    let temp = files::private_temporary_folder("toolpen-build-")?;
    let site = Site { folder: temp.path().to_owned(), wit: temp.path().to_owned(), temp };
    let mut componentize = quiet(Program::find_installed(PROGRAM, INSTALL)?);
    let guest = sources::lay_out(INTERPRETER_ENTRY, &site)?;
    // Without an environment of its own, componentize-py would search the user's packages for code and settings.
    let (environment, packages) = (site.temp_path("empty"), site.temp_path("empty/lib/site-packages"));
    fs::create_dir_all(&packages).cannot("create", &packages)?;
    let output = site.temp_path("component.wasm");

    let command = &mut componentize.command;
    for package in INTERPRETER_PACKAGES {
        command.arg("--wit-path").arg(package.write(&site)?);
    }
    command.args(["--world=toolpen:python/interpreter", "componentize", "toolpen_interpreter", "--output"]);
    command.arg(&output).arg("--python-path").arg(guest);
    command.current_dir(site.temp.path()).env("VIRTUAL_ENV", environment).env("TMPDIR", site.temp.path());
    componentize.run_quietly(&site.temp_path("log"), INTERPRETER_TIMEOUT)?;
    pack::read(&output)
}

/// A digest of the embedded sources that go into the interpreter. A build from other sources is out of date.
pub(crate) fn interpreter_source() -> Digest {
    let all = PACKAGE.iter().chain(&INTERPRETER_PACKAGES).chain([&INTERPRETER_ENTRY]);
    Digest::of(all.flat_map(|source| [source.path, "\0", source.text, "\0"]).collect::<String>())
}

/// Fails if the interpreter could not be built here.
pub(crate) fn check_python_toolchain() -> Result<()> {
    Program::find_installed(PROGRAM, INSTALL).map(drop)
}

fn quiet(mut componentize: Program) -> Program {
    // componentize-py's own backtrace would bury the guest's traceback.
    componentize.command.arg("--quiet").env("RUST_BACKTRACE", "0");
    componentize
}
