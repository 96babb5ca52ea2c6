//! What toolpen asks of the operating system for itself.
//!
//! - [`files`] reads and writes the host's own files, with caps and atomically.
//! - [`lock`] takes locks across processes, each with a deadline.
//! - [`real`] opens what lies in a mount's real folder, one name at a time and never through a symlink.
//! - [`spelling`] knows which spellings a filesystem takes for one name.

pub(crate) mod files;
pub(crate) mod lock;
pub(crate) mod real;
pub(crate) mod spelling;

use crate::contract::{Code, Error, Result};

pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::environment(Code::NoRandomness, format!("the system gives no random bytes: {error}")).caused_by(error)
    })?;
    Ok(bytes)
}
