//! Writing the records out as JSON.

use serde_json::{Value, json};

use crate::contract::{Result, Time};
use crate::ledger::Ledger;
use crate::ledger::chain::{self, Entry, Kind, Stored, each_entry};
use crate::ledger::values::reading::{Found, Values};

impl Ledger {
    /// Visits each record as JSON, a writer at a time, in the order in which they were last written.
    pub(crate) fn export(&self, mut visit: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let store = self.fleet_or_local();
        for (writer, _) in chain::ends(store)? {
            each_entry(store, &writer, |entry, values| {
                entry.current().map_or(Ok(()), |record| visit(exported(&writer, entry, record, values)))
            })?;
        }
        Ok(())
    }
}

/// Times are written out, what is stored as JSON is JSON, and each value stands in its column.
fn exported(writer: &str, Entry { link, .. }: &Entry, record: &Stored, values: &Values) -> Value {
    let mut json = json!({"kind": link.kind, "writer": writer, "seq": link.seq, "link": link.n, "hash": link.hash});
    if let Some(nonce) = record.text("nonce") {
        json["id"] = format!("{}-{nonce}", link.seq).into();
    }
    let (mut columns, mut gone) = (record.to_json(), Vec::new());
    for (part, column) in record.values() {
        columns[part.word()] = match values.find(writer, part, column) {
            Found::Whole(value) => value.into(),
            Found::Gone(value, outline) => {
                gone.push(value);
                outline.into()
            }
            // An audit names it.
            Found::Altered => column.into(),
        };
    }
    columns.extend((record.kind == Kind::Call).then(|| ("gone".to_owned(), json!(gone))));
    for (column, value) in columns {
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
