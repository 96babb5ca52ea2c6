//! A call's changes on disk: each file's bytes before and after, then an index as JSON, then the index's length.
//!
//! The ledger holds the index's digest and the index holds each file's, so damage anywhere is found before it lands.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::contract::change::{Blob, ChangeSet};
use crate::contract::{Code, Digest, Error, Hasher, IoContext, Result, json};
use crate::ledger::Ledger;
use crate::ledger::record::CallId;
use crate::ledger::stages::Kept;
use crate::os::lock;
use crate::review::patch;

/// Version 1 reads as it is: it has no moves and no extended attributes.
const VERSION: u32 = 2;
const CHUNK: u64 = 256 << 10;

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
        let Some(digest) = self.bundle_digest(call)? else { return Ok(None) };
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

fn damaged(path: &Path) -> Error {
    Error::refused(
        Code::Damaged,
        format!("the call's kept changes in {} are damaged, so they cannot be used", path.display()),
    )
    .telling_model("the call's kept changes are damaged")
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
    /// Makes the pre-images outlast a power cut, but for the file's name in its folder.
    pub(crate) fn sync(&self) -> Result<()> {
        self.file.sync_data().cannot("write", &self.path)
    }

    /// Hands over a file's bytes a chunk at a time. They are sound only if it then succeeds.
    pub(crate) fn copy(&self, blob: &Blob, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut hasher = Hasher::default();
        let mut buffer = vec![0; blob.size.min(CHUNK) as usize];
        for start in (0..blob.size).step_by(CHUNK as usize) {
            let chunk = &mut buffer[..(blob.size - start).min(CHUNK) as usize];
            self.file.read_exact_at(chunk, blob.offset + start).map_err(|_| damaged(&self.path))?;
            hasher.update(&chunk);
            take(chunk)?;
        }
        if hasher.finish() == blob.digest { Ok(()) } else { Err(damaged(&self.path)) }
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
