//! What stands in for the cell where no process can be confined. It starts none.

use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use super::{Plan, Streams, Stretch, unavailable};
use crate::contract::limits::Exceeded;
use crate::contract::{Error, Result};

#[derive(Default)]
pub(crate) struct Cell {}

fn absent() -> Error {
    unavailable(match cfg!(target_os = "linux") {
        true => "this build lacks toolpen's `upstream` feature",
        false => "that needs Linux's namespaces and FUSE. Run toolpen in a Linux virtual machine",
    })
}

pub(crate) fn check_available(_: &Path) -> Result<()> {
    Err(absent())
}

impl Cell {
    pub(crate) fn start(&self, _: &Plan) -> Result<Streams> {
        Err(absent())
    }

    pub(crate) fn open(&self, _: Stretch) {}

    pub(crate) fn close(&self) -> Option<Stretch> {
        None
    }

    pub(crate) fn is_quiet_after_use(&self) -> bool {
        false
    }

    pub(crate) fn wait_until_saved(&self) -> bool {
        true
    }

    pub(crate) fn is_running(&self) -> bool {
        false
    }

    pub(crate) fn wait(&self, _: Duration) -> Option<ExitStatus> {
        None
    }

    pub(crate) fn overrun(&self) -> Option<Exceeded> {
        None
    }

    pub(crate) fn kill(&self) {}
}
