//! The arguments of a held call, where the ledger keeps only hashes. The call runs from them, so they wait in a file of
//! their own until it is decided.

use std::path::PathBuf;

use serde_json::Value;

use crate::contract::limits::MAX_MESSAGE_BYTES;
use crate::contract::{Code, Digest, Error, Result};
use crate::ledger::Ledger;
use crate::ledger::record::{CallId, Record};
use crate::os::files::{self, Readers};

const HELD: &str = "held";

impl Ledger {
    pub(in crate::ledger) fn keep_held(&self, call: &CallId, arguments: &Value) -> Result<()> {
        files::write(&self.held_path(call), arguments.to_string().as_bytes(), Readers::Owner)
    }

    pub(in crate::ledger) fn held_arguments(&self, record: &Record) -> Result<Value> {
        let bytes = files::read(&self.held_path(&record.id), MAX_MESSAGE_BYTES as u64).ok();
        let whole = bytes.filter(|bytes| record.arguments["sha256"] == Digest::of(bytes).to_string());
        whole.and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or_else(|| {
            Error::refused(Code::Pruned, "its arguments are gone, since the ledger keeps only their hash")
                .shown_to_model()
        })
    }

    /// What cannot be removed now is swept by a later pruning.
    pub(in crate::ledger) fn drop_held(&self, call: &CallId) {
        let _ = std::fs::remove_file(self.held_path(call));
    }

    pub(in crate::ledger) fn sweep_held(&self, is_due: impl Fn(&CallId) -> bool) {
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
