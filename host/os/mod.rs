//! What toolpen asks of the operating system for itself.
//!
//! - [`blob`] reads one file's bytes out of a call's kept changes.
//! - [`files`] reads and writes the host's own files, with caps and atomically.
//! - [`lock`] takes locks across processes, each with a deadline.
//! - [`mounts`] tells a network filesystem from a local one.
//! - [`names`] gives every file name a form that is text.
//! - [`program`] recognises another program, and asks it a short question.
//! - [`real`] opens what lies in a mount's real folder, one name at a time and never through a symlink.
//! - [`spelling`] knows which spellings a filesystem takes for one name.
//! - [`sync`] makes what is written survive a power cut.
//! - [`watched`] notices that a file has changed since it was read.

pub(crate) mod blob;
pub(crate) mod files;
pub(crate) mod lock;
pub(crate) mod mounts;
pub(crate) mod names;
pub(crate) mod program;
pub(crate) mod real;
pub(crate) mod spelling;
pub(crate) mod sync;
pub(crate) mod watched;

use crate::contract::{Code, Error, Result};

pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::environment(Code::NoRandomness, format!("the system gives no random bytes: {error}")).caused_by(error)
    })?;
    Ok(bytes)
}

/// Runs work that blocks on a thread that no async task needs.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let stopped =
        |error| Error::environment(Code::Internal, format!("toolpen stopped short: {error}")).caused_by(error);
    tokio::task::spawn_blocking(work).await.map_err(stopped)?
}
