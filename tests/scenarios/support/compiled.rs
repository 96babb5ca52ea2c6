//! Compiling the probe would take most of a scenario's time, so the real binary does it once for all of them.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::sync::LazyLock;

use super::{Operator, PROBE};

pub const UNPINNED: &str = "home/.local/share/toolpen/unpinned";

static COMPILED: LazyLock<(OsString, Vec<u8>)> = LazyLock::new(|| {
    let operator = Operator::new();
    operator.pack_cold("probe", "1.0.0", PROBE);
    let file = fs::read_dir(operator.path(UNPINNED)).unwrap().next().unwrap().unwrap();
    (file.file_name(), fs::read(file.path()).unwrap())
});

/// Puts the compiled probe where `pack` and `pin` would, if they have not.
pub(super) fn warm(operator: &Operator) {
    let (name, code) = &*COMPILED;
    DirBuilder::new().recursive(true).mode(0o700).create(operator.path(UNPINNED)).unwrap();
    for folder in [operator.path(UNPINNED), operator.state.join("compiled")] {
        if let Ok(mut file) = File::options().write(true).create_new(true).mode(0o600).open(folder.join(name)) {
            file.write_all(code).unwrap();
        }
    }
}
