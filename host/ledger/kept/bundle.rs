//! A call's changes on disk: each file's bytes before and after, then an index as JSON, then the index's length.
//!
//! The ledger holds the index's digest and the index holds each file's, so damage anywhere is found before it lands.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::contract::change::{Blob, ChangeSet};
use crate::contract::{Digest, IoContext, Result, Time, json};
use crate::ledger::Ledger;
use crate::ledger::record::CallId;
use crate::ledger::stages::Kept;
use crate::os::blob::{self, damaged};
use crate::os::sync;
use crate::os::{files, lock};
use crate::review::patch;
use crate::scratch::layer::Piece;

/// Version 1 reads as it is: it has no moves and no extended attributes.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Index<T> {
    version: u32,
    set: T,
}

pub(crate) struct Bundle {
    file: File,
    path: PathBuf,
    pub(crate) set: ChangeSet,
    pub(crate) kept: Kept,
}

/// A bundle that is being written. Its file is locked for as long as it is open, so pruning leaves it alone.
pub(crate) struct BundleWriter {
    pub(crate) out: BufWriter<File>,
    path: PathBuf,
}

impl Ledger {
    pub(crate) fn start_bundle(&self, call: &CallId) -> Result<BundleWriter> {
        let path = self.bundle_path(call);
        let file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&path).cannot("write", &path)?;
        lock::acquire(&file, &path, "the file for the call's changes")?;
        Ok(BundleWriter { out: BufWriter::with_capacity(64 << 10, file), path })
    }

    /// Removes a bundle that no record refers to.
    pub(crate) fn discard_bundle(&self, call: &CallId) {
        if self.bundle_digest(call).is_ok_and(|digest| digest.is_none()) {
            // What cannot be removed now is swept by a later pruning.
            let _ = std::fs::remove_file(self.bundle_path(call));
        }
    }

    /// A call's kept changes. None if it had none, or if they have been pruned.
    pub(crate) fn bundle(&self, call: &CallId) -> Result<Option<Bundle>> {
        self.bundle_digest(call)?.map_or(Ok(None), |digest| self.open_bundle(call, digest))
    }

    /// A call's kept changes, which have this digest on record. None if their file has gone.
    pub(super) fn open_bundle(&self, call: &CallId, digest: Digest) -> Result<Option<Bundle>> {
        let path = self.bundle_path(call);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.cannot("read", &path)?,
        };
        let bytes = file.metadata().cannot("read", &path)?.len();
        let index =
            read_index(&file, bytes).filter(|index| Digest::of(index) == digest).ok_or_else(|| damaged(&path))?;
        let index = json::parse_versioned(&index, VERSION).map_err(|error| error.about(path.display()))?;
        let Index::<ChangeSet> { mut set, .. } = index.ok_or_else(|| damaged(&path))?;
        self.follow_moves(call, &mut set.roots);
        Ok(Some(Bundle { file, path, set, kept: Kept { digest, bytes } }))
    }

    /// A call's kept changes as a patch, cut after about `room` bytes. None if it has none that can be read.
    pub(crate) fn patch(&self, call: &CallId, room: usize) -> Option<String> {
        self.bundle(call).ok()??.patch(room).ok()
    }

    pub(crate) fn bundle_digest(&self, call: &CallId) -> Result<Option<Digest>> {
        let sql = "SELECT bundles.digest FROM bundles JOIN calls ON seq = call WHERE call = ? AND nonce = ?";
        Ok(self.local().column(sql, &[&call.seq, &call.nonce])?.pop())
    }

    pub(super) fn bundle_path(&self, call: &CallId) -> PathBuf {
        self.changes.join(call.to_string())
    }
}

fn read_index(file: &File, bytes: u64) -> Option<Vec<u8>> {
    let mut length = [0; 8];
    let end = bytes.checked_sub(8)?;
    file.read_exact_at(&mut length, end).ok()?;
    let start = end.checked_sub(u64::from_le_bytes(length))?;
    let mut index = vec![0; (end - start) as usize];
    file.read_exact_at(&mut index, start).ok().map(|()| index)
}

impl BundleWriter {
    pub(crate) fn finish(mut self, set: ChangeSet) -> Result<Bundle> {
        let path = self.path;
        let index = serde_json::to_vec(&Index { version: VERSION, set: &set })
            .map_err(io::Error::from)
            .cannot("write", &path)?;
        let written = self.out.write_all(&index).and_then(|()| self.out.write_all(&(index.len() as u64).to_le_bytes()));
        let file = written.and_then(|()| self.out.into_inner().map_err(io::Error::from)).cannot("write", &path)?;
        let bytes = file.metadata().cannot("write", &path)?.len();
        Ok(Bundle { file, path, set, kept: Kept { digest: Digest::of(index), bytes } })
    }
}

impl Bundle {
    pub(crate) fn size(&self) -> u64 {
        self.kept.bytes
    }

    /// Its file, to be synced together with others.
    pub(crate) fn file(&self) -> (&File, &Path) {
        (&self.file, &self.path)
    }

    /// Makes the pre-images outlast a power cut, but for the file's name in its folder.
    pub(crate) fn sync(&self) -> Result<()> {
        sync::data(&self.file).cannot("write", &self.path)
    }

    /// Makes the whole file outlast a power cut, where no journal will be synced beside it.
    pub(crate) fn sync_with_name(&self) -> Result<()> {
        self.sync().and_then(|()| files::sync_folder(files::parent(&self.path)).cannot("write", &self.path))
    }

    /// The changes of a call that ended `at` that time, for a layer.
    pub(crate) fn as_piece(&self, call: &CallId, at: Time) -> Piece<'_> {
        Piece { call: call.to_string().into(), set: &self.set, kept_in: self.path.as_path().into(), at }
    }

    /// Hands over a file's bytes a chunk at a time. They are sound only if it then succeeds.
    pub(crate) fn copy(&self, blob: &Blob, take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        blob::copy(&self.file, &self.path, blob, take)
    }

    /// The changes as `git diff` writes them, cut after about `room` bytes.
    pub(crate) fn patch(&self, room: usize) -> Result<String> {
        patch::patch(&self.set, &|blob| self.read(blob), room)
    }

    pub(crate) fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(blob, |chunk| bytes.write_all(chunk).cannot("read", &self.path))?;
        Ok(bytes)
    }
}
