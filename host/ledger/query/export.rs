//! Writing the records out as JSON.

use serde_json::{Value, json};

use crate::contract::{Result, Time};
use crate::ledger::Ledger;
use crate::ledger::chain::{self, Entry, Stored, each_entry};

impl Ledger {
    /// Visits each record as JSON, a writer at a time, in the order in which they were last written.
    pub(crate) fn export(&self, mut visit: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let store = self.fleet_or_local();
        for (writer, _) in chain::ends(store)? {
            each_entry(store, &writer, |entry| {
                entry.current().map_or(Ok(()), |record| visit(exported(&writer, entry, record)))
            })?;
        }
        Ok(())
    }
}

/// Times are written out, and what is stored as JSON is JSON.
fn exported(writer: &str, Entry { link, .. }: &Entry, record: &Stored) -> Value {
    let mut json = json!({"kind": link.kind, "writer": writer, "seq": link.seq, "link": link.n, "hash": link.hash});
    if let Some(nonce) = record.text("nonce") {
        json["id"] = format!("{}-{nonce}", link.seq).into();
    }
    for (column, value) in record.to_json() {
        json[&column] = match (column.as_str(), &value) {
            ("nonce", _) => continue,
            ("at" | "started", Value::Number(time)) => json!(time.as_i64().map(Time)),
            ("hashed", _) => (value != 0).into(),
            (
                "arguments" | "result" | "trace" | "marks" | "detail" | "packs" | "listing" | "shown" | "denial",
                Value::String(text),
            ) => serde_json::from_str(text).unwrap_or(value),
            _ => value,
        };
    }
    json
}
