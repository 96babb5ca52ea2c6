//! Reading one file's bytes out of the file in which a call's changes are kept.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::contract::change::Blob;
use crate::contract::{Code, Error, Hasher, Result};

const CHUNK: u64 = 256 << 10;

/// Hands over a blob's bytes a chunk at a time. They are sound only if it then succeeds.
pub(crate) fn copy(file: &File, path: &Path, blob: &Blob, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut hasher = Hasher::default();
    let mut buffer = vec![0; blob.size.min(CHUNK) as usize];
    for start in (0..blob.size).step_by(CHUNK as usize) {
        let chunk = &mut buffer[..(blob.size - start).min(CHUNK) as usize];
        file.read_exact_at(chunk, blob.offset + start).map_err(|_| damaged(path))?;
        hasher.update(&chunk);
        take(chunk)?;
    }
    if hasher.finish() == blob.digest { Ok(()) } else { Err(damaged(path)) }
}

pub(crate) fn damaged(path: &Path) -> Error {
    Error::refused(
        Code::Damaged,
        format!("the call's kept changes in {} are damaged, so they cannot be used", path.display()),
    )
    .telling_model("the call's kept changes are damaged")
}
