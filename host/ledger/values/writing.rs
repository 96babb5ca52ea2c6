//! Setting a call's values apart as its record is written, and letting go of them with the record.
//!
//! The table `contents` has each value once, and `uses` says which calls have it. A trigger removes a value with its last use.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rusqlite::params;
use rusqlite::types::Value as Cell;
use zstd::bulk::Compressor;

use super::{Part, Reference, key};
use crate::contract::limits::{LARGE_VALUE_BYTES, MAX_INLINE_VALUE_BYTES};
use crate::contract::{Purpose, Trace};
use crate::ledger::chain::Kind;
use crate::ledger::chain::rows::to_json;
use crate::ledger::local::database::{Statements, Transaction};

impl Transaction<'_> {
    /// Puts references in place of the values among a call's `cells`. Those that it had `before` stay as they are.
    pub(in crate::ledger) fn set_apart(&self, seq: i64, cells: &mut [Cell], before: &[Cell]) -> rusqlite::Result<()> {
        let table = Kind::Call.table();
        // Queries look into a batch's arguments, and what a call has changed is the heart of its record.
        let is_batch = table.text(cells, "purpose") == Some(Purpose::Batch.word());
        let has_changes = table.text(cells, "fate").is_some();
        for part in Part::ALL.iter().filter(|part| !(is_batch && **part == Part::Arguments)) {
            let (was, now) = (table.text(before, part.word()), table.text(cells, part.word()));
            if was == now {
                continue;
            }
            was.map(|column| self.release(seq, column)).transpose()?;
            // A tool words its own errors, and must not make one pass for a reference.
            let Some(value) = now.filter(|it| it.len() > MAX_INLINE_VALUE_BYTES || Reference::parse(it).is_some())
            else {
                continue;
            };
            let may_go = value.len() > LARGE_VALUE_BYTES && !(has_changes && *part == Part::Trace);
            let outline = (may_go && *part == Part::Trace).then(|| outline(value)).flatten();
            let reference =
                Reference { may_go, key: &key(value), bytes: value.len() as u64, outline: outline.as_deref() };
            self.keep_value(seq, &reference, value)?;
            cells[table.place(part.word())] = reference.to_string().into();
        }
        Ok(())
    }

    /// Ends a call's use of the value that one of its columns refers to, if it refers to any.
    pub(in crate::ledger) fn release(&self, seq: i64, column: &str) -> rusqlite::Result<()> {
        let sql = "DELETE FROM uses WHERE content = (SELECT id FROM contents WHERE key = ?) AND may_go IN (0, 1) AND call = ?";
        Reference::parse(column).map(|reference| self.run(sql, params![reference.key, seq])).transpose().map(drop)
    }

    fn keep_value(&self, seq: i64, Reference { may_go, key, .. }: &Reference, value: &str) -> rusqlite::Result<()> {
        let content = match self.first("SELECT id FROM contents WHERE key = ?", [key], |row| row.get::<_, i64>(0))? {
            Some(known) => known,
            None => {
                let data = compress(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
                self.run("INSERT INTO contents (key, data) VALUES (?, ?)", params![key, data])?;
                self.last_insert_rowid()
            }
        };
        self.run("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", params![content, may_go, seq]).map(drop)
    }
}

fn outline(trace: &str) -> Option<String> {
    let mut trace: Trace = serde_json::from_str(trace).ok()?;
    trace.events.clear();
    Some(to_json(&trace))
}

fn compress(value: &str) -> std::io::Result<Vec<u8>> {
    // Setting one up costs more than a small value does.
    static COMPRESSOR: LazyLock<Mutex<Compressor>> = LazyLock::new(Mutex::default);
    COMPRESSOR.lock().compress(value.as_bytes())
}
