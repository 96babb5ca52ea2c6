//! Setting a call's values apart as its record is written, and letting go of them with the record.
//!
//! The table `contents` has each value once, and `uses` says which calls have it. A trigger removes a value with its last use.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rusqlite::types::Value as Cell;
use rusqlite::{Row, params};
use zstd::bulk::{Compressor, Decompressor};

use super::{Part, Reference, key};
use crate::contract::limits::{LARGE_VALUE_BYTES, MAX_INLINE_VALUE_BYTES, OUTLINED_BYTES, OUTLINED_DENIALS};
use crate::contract::{Event, Purpose, Trace, text};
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
        let compressed = || compress(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()));
        let read = |row: &Row| Ok((row.get(0)?, row.get_ref(1)?.as_blob().is_ok_and(|stored| holds(stored, value))));
        let content: i64 = match self.first("SELECT id, data FROM contents WHERE key = ?", [key], read)? {
            Some((known, true)) => known,
            // A copy that was damaged must not spoil each later call that has the value.
            Some((known, false)) => {
                self.run("UPDATE contents SET data = ? WHERE id = ?", params![compressed()?, known]).map(|_| known)?
            }
            None => {
                self.run("INSERT INTO contents (key, data) VALUES (?, ?)", params![key, compressed()?])?;
                self.last_insert_rowid()
            }
        };
        self.run("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", params![content, may_go, seq]).map(drop)
    }
}

/// A tool could otherwise make its denials go, by reading much.
fn outline(trace: &str) -> Option<String> {
    let mut trace: Trace = serde_json::from_str(trace).ok()?;
    trace.events = trace.denials().take(OUTLINED_DENIALS).cloned().collect();
    for Event { path, detail, .. } in &mut trace.events {
        [*path, *detail] = [&*path, &*detail].map(|text| text::cut(text, OUTLINED_BYTES).into_owned());
    }
    Some(to_json(&trace))
}

// Setting a codec up costs more than a small value does, so each is made once.

fn compress(value: &str) -> std::io::Result<Vec<u8>> {
    static COMPRESSOR: LazyLock<Mutex<Compressor>> = LazyLock::new(Mutex::default);
    COMPRESSOR.lock().compress(value.as_bytes())
}

fn holds(stored: &[u8], value: &str) -> bool {
    static DECOMPRESSOR: LazyLock<Mutex<Decompressor>> = LazyLock::new(Mutex::default);
    DECOMPRESSOR.lock().decompress(stored, value.len()).is_ok_and(|found| found == value.as_bytes())
}
