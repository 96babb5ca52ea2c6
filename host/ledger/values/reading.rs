//! Finding the values that some records refer to, in either store.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::{Gone, Part, Reference};
use crate::contract::Result;
use crate::ledger::columns::Json;
use crate::ledger::store::{Params, Row, Store};

/// The values of this many rows are in memory at once.
const ROWS_AT_ONCE: usize = 64;

/// What a store has of the values that were asked for, still compressed.
#[derive(Default)]
pub(in crate::ledger) struct Values {
    is_shared: bool,
    stored: HashMap<String, Vec<u8>>,
}

/// What one column of a call comes to.
pub(in crate::ledger) enum Found<'a> {
    Whole(Cow<'a, str>),
    /// With its outline, if it has one.
    Gone(Gone, Option<&'a str>),
    /// What is stored does not have the digest that the record gives.
    Altered,
}

impl Values {
    /// Fetches what these columns refer to. Each comes with its record's writer.
    pub(in crate::ledger) fn fetch<'a>(
        store: &dyn Store,
        columns: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let mut values = Self { is_shared: store.is_shared(), stored: HashMap::new() };
        let keys = columns.filter_map(|(writer, column)| Some(values.key(writer, &Reference::parse(column)?)));
        let keys = BTreeSet::from_iter(keys);
        if !keys.is_empty() {
            let list = if store.is_shared() { "json_array_elements_text(?::json)" } else { "json_each(?)" };
            let sql = format!("SELECT key, data FROM contents WHERE key IN (SELECT value FROM {list})");
            values.stored.extend(store.all(&sql, &[&Json(keys)], |row| Ok((row.at(0)?, row.at(1)?)))?);
        }
        Ok(values)
    }

    /// The compressed bytes behind a reference, as they are stored.
    pub(in crate::ledger) fn stored(&self, writer: &str, reference: &Reference) -> Option<&[u8]> {
        self.stored.get(&self.key(writer, reference)).map(Vec::as_slice)
    }

    pub(in crate::ledger) fn find<'a>(&self, writer: &str, part: Part, column: &'a str) -> Found<'a> {
        let Some(reference) = Reference::parse(column) else { return Found::Whole(column.into()) };
        let found = match self.stored(writer, &reference) {
            Some(stored) => reference.open(stored).map(|value| Found::Whole(value.into())),
            None => reference.gone(part).map(|gone| Found::Gone(gone, reference.outline)),
        };
        found.unwrap_or(Found::Altered)
    }

    /// One of a row's values, or else its outline. A value that has gone is added to `gone`.
    pub(in crate::ledger) fn text<'a>(
        &self,
        row: &'a Row,
        part: Part,
        gone: &mut Vec<Gone>,
    ) -> rusqlite::Result<Option<Cow<'a, str>>> {
        match row.text(part.word()).map(|column| self.find(row.text("writer").unwrap_or_default(), part, column)) {
            None => Ok(None),
            Some(Found::Whole(value)) => Ok(Some(value)),
            Some(Found::Gone(value, outline)) => {
                gone.push(value);
                Ok(outline.map(Cow::from))
            }
            Some(Found::Altered) => {
                Err(rusqlite::Error::ToSqlConversionFailure(format!("the stored value of `{part}` is altered").into()))
            }
        }
    }

    /// In a fleet each writer has its own copy, so that no host waits for another or drops what another needs.
    fn key(&self, writer: &str, Reference { key, .. }: &Reference) -> String {
        if self.is_shared { format!("{key} {writer}") } else { (*key).to_owned() }
    }
}

impl dyn Store + '_ {
    /// Runs a query for calls, and reads each row with the values that it refers to. In a fleet it must have `writer`.
    pub(in crate::ledger) fn with_values<T>(
        &self,
        sql: &str,
        params: Params,
        mut read: impl FnMut(&Row, &Values) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for rows in self.table(sql, params)?.chunks(ROWS_AT_ONCE) {
            let columns = rows.iter().flat_map(|row| {
                let writer = row.text("writer").unwrap_or_default();
                Part::ALL.iter().filter_map(move |part| Some((writer, row.text(part.word())?)))
            });
            let values = Values::fetch(self, columns)?;
            for row in rows {
                found.push(read(row, &values).map_err(|error| self.damaged(&error))?);
            }
        }
        Ok(found)
    }
}
