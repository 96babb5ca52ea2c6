//! A native process in a sandbox: what `sandbox` is to a component. Nothing here writes to a mount, or decides what a
//! process may do.
//!
//! A [`Plan`] says what the process is given for its life, and `toolchain` finds the programs that it needs. It runs in
//! a [`Cell`]. Its life is cut into [`Stretch`]es, one for each call and one for each pause between them, and each has
//! a scratch layer, a trace and a [`Route`] of its own. `once` runs a program that has a single stretch.
//!
//! `linux` has the cell. `absent` replaces it on other systems, and in a build without the `upstream` feature.

#[cfg(not(all(target_os = "linux", feature = "upstream")))]
#[path = "absent.rs"]
mod system;
#[cfg(all(target_os = "linux", feature = "upstream"))]
#[path = "linux/mod.rs"]
mod system;

mod once;
mod plan;
mod route;
mod stretch;
mod toolchain;

use std::process::{ChildStderr, ChildStdin, ChildStdout};

pub(crate) use self::once::{Output, run_once};
pub(crate) use self::plan::{HOME, Plan, View};
pub(crate) use self::route::{Offline, Recorder, Route};
pub(crate) use self::stretch::Stretch;
pub(crate) use self::system::{Cell, check_available};
pub(crate) use self::toolchain::{Toolchain, interpreter_in, system_program, which};
use crate::contract::{Code, Error};

/// The standard streams of a process that has been started.
pub(crate) struct Streams {
    pub(crate) stdin: ChildStdin,
    pub(crate) stdout: ChildStdout,
    pub(crate) stderr: ChildStderr,
}

/// The error for a feature that the machine lacks. It names no path, so a model may read it.
fn unavailable(lack: impl std::fmt::Display) -> Error {
    Error::environment(Code::CannotConfine, format!("this machine cannot confine a process: {lack}")).shown_to_model()
}
