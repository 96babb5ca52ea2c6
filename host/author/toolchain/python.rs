//! Building with componentize-py.

use std::path::PathBuf;

use super::Site;
use super::program::Program;
use crate::contract::{Code, Error, Result};
use crate::os::files;
use crate::pack::recipe::PythonBuild;

const INSTALL: &str =
    "in the pack's folder, run `python3 -m venv .venv && .venv/bin/pip install 'componentize-py==0.25.*'`";

/// The module that componentize-py is given. It loads the author's.
const ENTRY: &str = include_str!("toolpen_entry.py");

pub(super) fn build(options: &PythonBuild, site: &Site) -> Result<PathBuf> {
    let source = site.source(options.source.as_deref(), "app.py")?;
    let module = source.file_name().and_then(|name| name.to_str()?.strip_suffix(".py")).ok_or_else(|| {
        Error::usage(Code::NoSource, format!("{} is no Python module: `source` must end in .py", source.display()))
    })?;
    let mut componentize = Program::find("componentize-py", site, INSTALL)?;
    site.write_temp("toolpen_entry.py", ENTRY)?;
    site.write_temp("toolpen_entry.txt", module)?;
    let output = site.temp_path("component.wasm");

    let command = &mut componentize.command;
    command.arg("--quiet").arg("--wit-path").arg(&site.wit);
    command.args(options.world.iter().map(|world| format!("--world={world}")));
    command.args(["componentize", "toolpen_entry", "--output"]).arg(&output);
    command.arg("--python-path").arg(site.temp.path()).arg("--python-path").arg(files::parent(&source));
    // The author's dependencies come from `.venv`, whether or not it is activated.
    let environment = site.folder.join(".venv");
    if environment.is_dir() {
        command.env("VIRTUAL_ENV", environment);
    }
    // componentize-py's own backtrace would bury the author's traceback.
    command.env("RUST_BACKTRACE", "0");
    componentize.run(None)?;
    Ok(output)
}
