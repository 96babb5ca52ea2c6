//! Building an author's component with its language's stock toolchain, as `[build]` in `pack.toml` says.
//!
//! `rust`, `python` and `js` each drive one toolchain, through `program`. `python` also builds the interpreter that
//! runs skills' scripts.

mod js;
pub(super) mod program;
mod python;
mod rust;

use std::fs;
use std::path::{Path, PathBuf};

#[cfg(feature = "cli")]
pub(crate) use self::python::check_python_toolchain;
pub(crate) use self::python::{build_interpreter, interpreter_source};
use crate::contract::{Code, Error, IoContext, Result};
use crate::os::files::{self, Readers};
use crate::pack::recipe::{self, Build, Recipe};
use crate::pack::{self};

/// Where a build happens. Every path is absolute, since a toolchain runs in the author's folder.
struct Site {
    folder: PathBuf,
    wit: PathBuf,
    /// A temporary folder for what the build generates.
    temp: tempfile::TempDir,
}

impl Site {
    /// The file that `source` names, or else the language's usual one.
    fn source(&self, named: Option<&Path>, usual: &str) -> Result<PathBuf> {
        let path = self.folder.join(named.unwrap_or(Path::new(usual)));
        if !path.is_file() {
            let message =
                format!("there is no file {}: name the right one with `source` under [build]", path.display());
            return Err(Error::usage(Code::NoSource, message));
        }
        Ok(path)
    }

    fn temp_path(&self, name: &str) -> PathBuf {
        self.temp.path().join(name)
    }

    fn write_temp(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.temp_path(name);
        fs::create_dir_all(files::parent(&path)).cannot("create", files::parent(&path))?;
        fs::write(&path, content).cannot("write", &path)?;
        Ok(path)
    }
}

/// Builds the component of an author's folder or `pack.toml`, and replaces the last one only if that succeeds.
///
/// This runs the author's build scripts outside any sandbox. The toolchain's output goes to stderr.
pub(crate) fn build_component(path: &Path) -> Result<()> {
    let path = recipe::path(path);
    let about = |error: Error| error.about(path.display());
    let recipe = Recipe::read(&path)?;
    let Some(build) = &recipe.build else {
        let message =
            "it has no [build] table: add one with `lang = \"rust\"`, `\"python\"` or `\"js\"`, or drop --build";
        return Err(about(Error::usage(Code::NoBuild, message)));
    };
    let Some(component) = &recipe.component else {
        let message = "it has [build], and no `component`: add `component = \"build/component.wasm\"`";
        return Err(about(Error::usage(Code::BadFile, message)));
    };
    let folder = files::parent(&path).canonicalize().cannot("open", files::parent(&path))?;
    let component = folder.join(component);
    if component.exists() && !pack::read(&component).is_ok_and(|old| old.is_empty() || old.starts_with(b"\0asm")) {
        let message = format!("{} is not WebAssembly, and a build would replace it", component.display());
        return Err(about(Error::usage(Code::Exists, message).and("Give `component` another path")));
    }

    let wit = folder.join(recipe.wit.as_deref().unwrap_or(Path::new("wit")));
    let site = Site { folder, wit, temp: files::private_temporary_folder("toolpen-build-")? };
    let built = match build {
        Build::Rust(options) => rust::build(options, &site),
        Build::Python(options) => python::build(options, &site),
        Build::Js(options) => js::build(options, &site),
    };
    let code = pack::read(&built?)?;
    fs::create_dir_all(files::parent(&component)).cannot("create", files::parent(&component))?;
    files::write(&component, &code, Readers::Anyone)
}
