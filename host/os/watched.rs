//! Noticing that a file has changed since it was read, by one `stat`.

use std::path::{Path, PathBuf};

use cap_std::fs::Metadata;

use super::real;
use crate::contract::change::Stamp;

/// A file's path, and its version when it was read.
#[derive(Debug)]
pub(crate) struct Watched {
    path: PathBuf,
    stamp: Option<Stamp>,
}

impl Watched {
    /// Called before the file is read, so that any later write shows.
    pub(crate) fn new(path: PathBuf) -> Self {
        let stamp = stamp(&path).inspect(real::settle);
        Self { path, stamp }
    }

    pub(crate) fn has_changed(&self) -> bool {
        stamp(&self.path) != self.stamp
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|found| real::stamp(&Metadata::from_just_metadata(found)))
}
