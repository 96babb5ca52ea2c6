//! Operators whose packs run Python. Building and compiling the interpreter takes a minute, so all share one.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, fs};

use super::{Operator, Output, repository};

/// The folder of the wheels that `.ci/toolchains` downloads.
pub fn wheels() -> PathBuf {
    repository("target/toolchains/wheels")
}

/// `PATH`, with componentize-py on it.
pub fn path_with_toolchain() -> std::ffi::OsString {
    let installed = repository("target/toolchains/python/bin");
    env::join_paths([installed].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap()
}

impl Operator {
    /// A folder as [`Self::new`] makes it, on a machine that has the interpreter. Its pip has no index, and finds the
    /// downloaded wheels and any in the folder `wheels`.
    pub fn with_python() -> Self {
        static BUILT: Once = Once::new();
        BUILT.call_once(|| {
            let first = Self::sharing_the_interpreter();
            let mut init = first.command(&["init", "--with", "python=project", "--yes"]);
            let built = Output::of(init.env("PATH", path_with_toolchain()), b"");
            assert_eq!(built.status, 0, "{}", built.stderr);
        });
        let operator = Self::sharing_the_interpreter();
        let links = [wheels(), operator.path("wheels")].map(|folder| folder.display().to_string()).join(" ");
        for folder in ["home/.config/pip", "wheels"] {
            fs::create_dir_all(operator.path(folder)).unwrap();
        }
        let settings = format!("[global]\nno-index = true\nfind-links = {links}\n");
        fs::write(operator.path("home/.config/pip/pip.conf"), settings).unwrap();
        operator
    }

    fn sharing_the_interpreter() -> Self {
        let (operator, shared) = (Self::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("interpreters"));
        let data = operator.path("home/.local/share/toolpen");
        fs::create_dir_all(&shared).and_then(|()| fs::create_dir_all(&data)).unwrap();
        symlink(shared, data.join("python")).unwrap();
        operator
    }
}
