//! What stands in for the driver in a build without the `postgres` feature.

use std::time::Duration;

use rusqlite::types::Value;

use super::{Address, Commit};
use crate::contract::{Code, Error, Result};
use crate::ledger::store::{Answer, Row, Store};

pub(super) enum Postgres {}

impl Postgres {
    pub(super) fn new(_: &Address) -> Result<Self> {
        Err(Error::environment(
            Code::NoPostgres,
            "this build cannot use a PostgreSQL ledger: enable toolpen's `postgres` feature",
        ))
    }

    pub(super) fn append(&self, _: &str, _: String, _: String, _: Commit) -> Result<Answer> {
        match *self {}
    }
}

impl Store for Postgres {
    fn rows(&self, _: &str, _: Vec<Value>, _: Duration) -> Result<Vec<Row>> {
        match *self {}
    }

    fn is_shared(&self) -> bool {
        match *self {}
    }

    fn name(&self) -> String {
        match *self {}
    }
}
