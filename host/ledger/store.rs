//! What SQLite and PostgreSQL have in common. Each query that reads records is written once, against this.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::types::{FromSql, ToSql, ToSqlOutput, Value};

use crate::contract::{Code, Digest, Error, Result};

/// How long a query may take on a server, unless it reads the whole ledger.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) trait Store {
    /// Parameters are written `?`, or `?1` and so on.
    fn rows(&self, sql: &str, params: Vec<Value>, patience: Duration) -> Result<Vec<Row>>;

    /// Whether it holds the records of many writers.
    fn is_shared(&self) -> bool;

    /// What to call it in a message.
    fn name(&self) -> String;
}

/// One row of a result. Values are converted by `rusqlite`'s traits, whichever store they come from.
pub(super) struct Row {
    pub(super) names: Arc<[String]>,
    pub(super) cells: Vec<Value>,
}

pub(super) type Params<'a> = &'a [&'a dyn ToSql];

impl dyn Store + '_ {
    /// The column by which calls and decisions are in order.
    pub(super) fn order(&self) -> &'static str {
        if self.is_shared() { "place" } else { "seq" }
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.table(sql, params)?.iter().map(read).collect::<Result<_, _>>().map_err(|error| self.damaged(&error))
    }

    pub(super) fn table(&self, sql: &str, params: Params) -> Result<Vec<Row>> {
        self.rows(sql, cells(params).map_err(|error| self.damaged(&error))?, PATIENCE)
    }

    pub(super) fn first<T>(
        &self,
        sql: &str,
        params: Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }

    /// The first column of each row.
    pub(super) fn column<T: FromSql>(&self, sql: &str, params: Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| row.at(0))
    }

    pub(super) fn damaged(&self, error: &rusqlite::Error) -> Error {
        let message = format!(
            "the ledger {} holds a record that cannot be read ({error}): run `toolpen verify --ledger`",
            self.name()
        );
        Error::environment(Code::Ledger, message)
    }
}

impl Row {
    pub(super) fn at<T: FromSql>(&self, index: usize) -> rusqlite::Result<T> {
        convert(&self.cells, index)
    }

    /// A column, if the row has it and it holds text.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        let cell = self.cells.get(self.names.iter().position(|own| own == name)?)?;
        if let Value::Text(text) = cell { Some(text) } else { None }
    }

    pub(super) fn get<T: FromSql>(&self, name: &str) -> rusqlite::Result<T> {
        self.at(self
            .names
            .iter()
            .position(|own| own == name)
            .ok_or_else(|| rusqlite::Error::InvalidColumnName(name.into()))?)
    }
}

/// Reads cells one after another.
pub(super) struct Cells<'a> {
    all: &'a [Value],
    taken: usize,
}

impl<'a> Cells<'a> {
    pub(super) fn new(all: &'a [Value]) -> Self {
        Self { all, taken: 0 }
    }

    pub(super) fn take<T: FromSql>(&mut self) -> rusqlite::Result<T> {
        self.taken += 1;
        convert(self.all, self.taken - 1)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.taken == self.all.len()
    }
}

fn convert<T: FromSql>(cells: &[Value], index: usize) -> rusqlite::Result<T> {
    let cell = cells.get(index).ok_or(rusqlite::Error::InvalidColumnIndex(index))?;
    T::column_result(cell.into())
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(index, cell.data_type(), error.into()))
}

/// Turns parameters into cells. PostgreSQL's text cannot hold a NUL, and a model can send one, so neither store gets
/// any.
pub(super) fn cells(params: Params) -> rusqlite::Result<Vec<Value>> {
    let cell = |param: &&dyn ToSql| {
        let value = match param.to_sql()? {
            ToSqlOutput::Owned(value) => value,
            ToSqlOutput::Borrowed(value) => value.try_into()?,
            _ => Value::Null,
        };
        Ok(match value {
            Value::Text(text) if text.contains('\0') => Value::Text(text.replace('\0', "\\u{0}")),
            value => value,
        })
    };
    params.iter().map(cell).collect()
}

/// How many denials a fleet's store has, and the latest arrival.
pub(super) type Tally = (i64, i64);

/// A fleet store's answer to an exchange.
pub(super) struct Answer {
    /// The number and hash of this writer's last link there, if it has any.
    pub(super) head: Option<(i64, Digest)>,
    pub(super) denials: Tally,
}
