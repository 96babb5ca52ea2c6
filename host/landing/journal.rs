//! The journal: the plan of the one landing that is under way. Its first line is the digest of the rest.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::plan::{Phase, Plan};
use super::step;
use crate::contract::{Code, Digest, Error, IoContext, Result, json};
use crate::os::files;
use crate::os::sync;

/// Version 1 needs no conversion: it only has fewer kinds of step.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<T> {
    version: u32,
    phase: Phase,
    plan: T,
}

pub(super) struct Journal(PathBuf);

impl Journal {
    pub(super) fn new(folder: &Path) -> Self {
        Self(folder.join("journal"))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn exists(&self) -> bool {
        self.0.symlink_metadata().is_ok()
    }

    /// Replaces the journal in one step. While staging it is not synced: losing it would only leave hidden files.
    /// It is then read-only, so that what a power cut leaves of it can be told from a synced one that was damaged.
    ///
    /// The files that it `rests_on` are synced with it, before it takes its place.
    pub(super) fn write(&self, phase: Phase, plan: &Plan, rests_on: &[(&File, &Path)]) -> Result<()> {
        let (next, is_synced) = (self.draft(), phase != Phase::Staging);
        let write = || {
            let body = serde_json::to_vec(&Stored { version: VERSION, phase, plan })?;
            step()?;
            let mode = if is_synced { 0o600 } else { 0o400 };
            let mut file = File::options().write(true).create_new(true).mode(mode).open(&next)?;
            file.write_all(&[format!("{}\n", Digest::of(&body)).as_bytes(), &body].concat()).map(|()| file)
        };
        let file = write().cannot("write", &self.0)?;
        if is_synced {
            sync::together(&[rests_on, &[(&file, &self.0)]].concat())?;
        }
        step().and_then(|()| fs::rename(&next, &self.0)).cannot("write", &self.0)?;
        if is_synced { files::sync_folder(files::parent(&self.0)).cannot("write", &self.0) } else { Ok(()) }
    }

    pub(super) fn read(&self) -> Result<Option<(Phase, Plan)>> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.cannot("read", &self.0)?,
        };
        // An unsynced journal that a power cut has emptied or zeroed. No visible file had changed yet.
        if bytes.iter().all(|byte| *byte == 0) && self.0.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return self.remove().map(|()| None);
        }
        let damaged = || {
            let message = format!(
                "the journal {} is damaged, so a landing may be half done. Check the mounts for files named {}*, \
                 which hold what it displaced, and then remove the journal",
                self.0.display(),
                files::TEMPORARY_PREFIX
            );
            Error::environment(Code::Damaged, message)
        };
        let (digest, body) = bytes.split_at_checked(65).ok_or_else(damaged)?;
        if digest != format!("{}\n", Digest::of(body)).as_bytes() {
            return Err(damaged());
        }
        let stored = json::parse_versioned(body, VERSION).map_err(|error| error.about(self.0.display()))?;
        let Stored { phase, plan, .. } = stored.ok_or_else(damaged)?;
        Ok(Some((phase, plan)))
    }

    /// Removes what a [`Self::write`] that was cut short has left.
    pub(super) fn discard_draft(&self) -> Result<()> {
        files::remove(&self.draft())
    }

    fn draft(&self) -> PathBuf {
        self.0.with_extension("next")
    }

    pub(super) fn remove(&self) -> Result<()> {
        step().cannot("remove", &self.0)?;
        files::remove(&self.0)
    }
}
