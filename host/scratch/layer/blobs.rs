//! The bytes that a layer's files refer to, by their digests. They stay in the calls' own files, unless they are merged.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use crate::contract::change::{Blob, ChangeSet, Entry};
use crate::contract::limits::MAX_MERGED_FILE_BYTES;
use crate::contract::{Code, Digest, Error, IoContext, Result};
use crate::os::blob;
use crate::review::merge::merge;

#[derive(Default)]
pub(crate) struct Blobs(HashMap<Digest, Source>);

enum Source {
    Kept { file: Arc<Path>, offset: u64 },
    Memory(Vec<u8>),
}

impl Blobs {
    /// Notes that the bytes of a set's files lie in `file`.
    pub(super) fn note(&mut self, set: &ChangeSet, file: &Arc<Path>) {
        let kept = |blob: &Blob| (blob.digest, Source::Kept { file: file.clone(), offset: blob.offset });
        self.0.extend(set.entries().filter_map(Entry::content).map(kept));
    }

    pub(crate) fn insert(&mut self, bytes: Vec<u8>) -> Blob {
        let blob = Blob { offset: 0, size: bytes.len() as u64, digest: Digest::of(&bytes) };
        self.0.entry(blob.digest).or_insert(Source::Memory(bytes));
        blob
    }

    pub(crate) fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(blob, &mut bytes).map(|()| bytes)
    }

    /// The file `ours`, with the edits that `theirs` has made to `base`. None if they overlap, or cannot be merged.
    pub(crate) fn merge(&mut self, base: &Entry, ours: &Entry, theirs: &Entry) -> Result<Option<Entry>> {
        let (Some(base), Some(own), Some(theirs)) = (base.content(), ours.content(), theirs.content()) else {
            return Ok(None);
        };
        let content = match () {
            () if theirs.digest == base.digest || theirs.digest == own.digest => Some(*own),
            () if own.digest == base.digest => Some(*theirs),
            () if [base, own, theirs].iter().any(|blob| blob.size > MAX_MERGED_FILE_BYTES) => None,
            () => merge(&self.read(base)?, &self.read(own)?, &self.read(theirs)?).map(|bytes| self.insert(bytes)),
        };
        Ok(content.map(|content| Entry::File { content, permissions: ours.permissions().cloned() }))
    }

    /// Writes the bytes of a set's files to `out`, and gives the set that refers to them there.
    pub(crate) fn write(&self, mut set: ChangeSet, out: &mut dyn Write) -> Result<ChangeSet> {
        let mut written = 0;
        for entry in set.changes.iter_mut().flat_map(|change| change.before.iter_mut().chain(&mut change.after)) {
            if let Entry::File { content, .. } = entry {
                self.copy(content, out)?;
                (content.offset, written) = (written, written + content.size);
            }
        }
        Ok(set)
    }

    fn copy(&self, blob: &Blob, out: &mut dyn Write) -> Result<()> {
        let mut take = |chunk: &[u8]| out.write_all(chunk).cannot("write", "the run's changes");
        match self.0.get(&blob.digest) {
            Some(Source::Memory(bytes)) => take(bytes),
            Some(Source::Kept { file, offset }) => {
                blob::copy(&File::open(file).cannot("read", file)?, file, &Blob { offset: *offset, ..*blob }, take)
            }
            None => Err(Error::environment(Code::Internal, format!("no call has kept the content {}", blob.digest))),
        }
    }
}
