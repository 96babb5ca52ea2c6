//! Keeping arguments and results out of the ledger, along with all else that could quote them.

use std::borrow::Cow;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{CallId, Ledger, Record};
use crate::contract::limits::MAX_MESSAGE_BYTES;
use crate::contract::{Code, Digest, Error, Mark, Result, Trace, words};
use crate::os::files::{self, Readers};

const HELD: &str = "held";

words! {
    /// What the ledger holds of a call's arguments and result.
    #[derive(Default)]
    pub(crate) enum Keep {
        #[default]
        Whole = "whole",
        Hashes = "hashes",
    }
}

pub(super) fn value(value: &Value, is_hashed: bool) -> Cow<'_, Value> {
    if is_hashed { Cow::Owned(json!({"sha256": Digest::of(value.to_string())})) } else { Cow::Borrowed(value) }
}

pub(super) fn message(message: &str, is_hashed: bool) -> Cow<'_, str> {
    if is_hashed {
        format!("the ledger keeps only the hash of this error, {}", Digest::of(message)).into()
    } else {
        message.into()
    }
}

pub(super) fn marks(marks: &[Mark], is_hashed: bool) -> Vec<Mark> {
    let hashed = |mark: &Mark| Mark { value: format!("sha256:{}", Digest::of(&mark.value)), ..mark.clone() };
    if is_hashed { marks.iter().map(hashed).collect() } else { marks.to_vec() }
}

/// Paths and hosts stay, since an incident is about those.
pub(super) fn url(url: &str, is_hashed: bool) -> Cow<'_, str> {
    let Some((scheme, rest)) = url.split_once("://").filter(|_| is_hashed && !url.starts_with('/')) else {
        return url.into();
    };
    let rest = rest.split('?').next().unwrap_or_default();
    let host = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..]).into()
}

pub(super) fn trace(trace: &Trace, is_hashed: bool) -> Cow<'_, Trace> {
    let mut trace = Cow::Borrowed(trace);
    if is_hashed {
        trace.to_mut().events.iter_mut().for_each(|event| event.path = url(&event.path, true).into_owned());
    }
    trace
}

/// A held call runs from its arguments, so those wait in a file of their own until it is decided.
impl Ledger {
    pub(super) fn keep_held(&self, record: &Record) -> Result<()> {
        files::write(&self.held_path(&record.id), record.arguments.to_string().as_bytes(), Readers::Owner)
    }

    pub(super) fn held_arguments(&self, record: &Record) -> Result<Value> {
        let bytes = files::read(&self.held_path(&record.id), MAX_MESSAGE_BYTES as u64).ok();
        let whole = bytes.filter(|bytes| record.arguments["sha256"] == Digest::of(bytes).to_string());
        whole.and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or_else(|| {
            Error::refused(Code::Pruned, "its arguments are gone, since the ledger keeps only their hash")
                .shown_to_model()
        })
    }

    /// What cannot be removed now is swept by a later pruning.
    pub(super) fn drop_held(&self, call: &CallId) {
        let _ = std::fs::remove_file(self.held_path(call));
    }

    pub(super) fn sweep_held(&self, is_due: impl Fn(&CallId) -> bool) {
        let paths = self.changes.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let held = paths.filter(|path| path.extension().is_some_and(|extension| extension == HELD));
        held.filter_map(|path| path.file_stem()?.to_str()?.parse().ok())
            .filter(is_due)
            .for_each(|call| self.drop_held(&call));
    }

    fn held_path(&self, call: &CallId) -> PathBuf {
        self.bundle_path(call).with_extension(HELD)
    }
}
