//! PostgreSQL as a store: a [`pool`] on a thread of its own, behind calls that block.
//!
//! [`url`] reads where the database is, with [`options`] and [`tls`]. [`connect`] finds a server that will do, and
//! [`fault`] words what went wrong.
//!
//! Nothing is ever set for a session. Each statement has a transaction of its own, which carries its settings, so a
//! pooler may give that to any session, and the session to any other client afterwards.

mod connect;
mod fault;
mod options;
mod pool;
mod tls;
mod url;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::future::{OptionFuture, join4};
use rusqlite::types::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use self::connect::{Connection, Connector};
use self::fault::{Fault, is_broken_link};
use self::pool::{Pool, Work};
use self::tls::Tls;
use self::url::Parsed;
use super::{Address, Commit};
use crate::contract::limits::FLEET_TIMEOUT;
use crate::contract::{Code, Error, Result, text};
use crate::ledger::store::{Answer, Row, Store};

/// A released migration never changes.
const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];
/// A host that is stopped or cut off just before its `COMMIT` must not keep its writer's lock.
const IDLE_LIMIT: &str = "SET LOCAL idle_in_transaction_session_timeout = '2s'";
/// An exchange gets a second more for each so many bytes.
const BYTES_A_SECOND: usize = 256 << 10;

pub(super) struct Postgres {
    pool: Arc<Pool>,
    name: String,
    has_several_servers: bool,
    /// None once it is being dropped. The caller's runtime would not do: the caller blocks it.
    runtime: Option<Runtime>,
}

impl Postgres {
    pub(super) fn new(address: &Address) -> Result<Self> {
        let url = Parsed::of(address)?;
        let (tls, name) = (Tls::of(&url, &address.folder)?, url.name());
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("toolpen-ledger").enable_all().build();
        let runtime = runtime
            .map_err(|error| Error::environment(Code::NoThread, format!("cannot start the ledger's pool: {error}")))?;
        let has_several_servers = url.servers.len() > 1;
        Ok(Self { pool: Pool::new(Connector { url, tls }).into(), name, has_several_servers, runtime: Some(runtime) })
    }

    /// Sets the database up first, if it is new or older.
    pub(super) fn append(&self, writer: &str, after: String, entries: String, commit: Commit) -> Result<Answer> {
        let patience = FLEET_TIMEOUT + Duration::from_secs((entries.len() / BYTES_A_SECOND) as u64);
        let params: Arc<[Value]> = [writer.to_owned(), after, entries].map(Value::from).into();
        let append = || self.query("SELECT * FROM toolpen_append(?, ?, ?)", params.clone(), patience, commit);
        let is_current = |rows: &[Row]| {
            rows.first().is_some_and(|row| row.at(0).is_ok_and(|version: i64| version == MIGRATIONS.len() as i64))
        };
        let rows = match append() {
            Ok(rows) if is_current(&rows) => rows,
            Err(fault) if fault.state() != Some(&SqlState::UNDEFINED_FUNCTION) => {
                return Err(fault.into_error(&self.name));
            }
            _ => self.migrate().and_then(|()| append().map_err(|fault| fault.into_error(&self.name)))?,
        };
        let read =
            |row: &Row| Ok(Answer { head: row.at::<Option<_>>(1)?.zip(row.at(2)?), denials: (row.at(3)?, row.at(4)?) });
        let answer = rows.first().map_or(Err(rusqlite::Error::QueryReturnedNoRows), read);
        answer.map_err(|error| (self as &dyn Store).damaged(&error))
    }

    /// In one transaction and under a lock, so that hosts which start together do it once.
    fn migrate(&self) -> Result<()> {
        let migrated = self.with_connection(Duration::from_secs(600), move |Connection { client, prelude, .. }| {
            Box::pin(async move {
                let work = client.transaction().await?;
                work.batch_execute(prelude).await?;
                // The function that hosts call keeps this path, so nothing in another schema can pose as one of its
                // tables.
                work.batch_execute(
                    "SELECT pg_advisory_xact_lock(hashtext('toolpen_schema'), 0);
                 SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true)",
                )
                .await?;
                let exists =
                    "SELECT count(*), current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII') FROM pg_tables
                          WHERE schemaname = current_schema() AND tablename = 'toolpen_schema'";
                let found = work.query_typed_one(exists, &[]).await?;
                let version: i64 = match found.try_get::<_, i64>(0)? {
                    _ if !found.try_get::<_, bool>(1)? => return Ok(None),
                    0 => 0,
                    _ => work.query_typed_one("SELECT max(version) FROM toolpen_schema", &[]).await?.try_get(0)?,
                };
                for (done, migration) in (1..).zip(MIGRATIONS).filter(|(done, _)| *done > version) {
                    work.batch_execute(&format!("{migration}; UPDATE toolpen_schema SET version = {done}")).await?;
                }
                work.commit().await.map(|()| Some(version))
            })
        });
        match migrated().map_err(|fault| fault.into_error(&self.name))? {
            Some(version) if version > MIGRATIONS.len() as i64 => {
                Err(text::newer_format(version as u64, MIGRATIONS.len() as u32).about(&self.name))
            }
            Some(_) => Ok(()),
            None => Err(Error::environment(
                Code::Ledger,
                format!("the database {} cannot hold all text: create it with ENCODING 'UTF8'", self.name),
            )),
        }
    }

    /// Each statement is a read or can be repeated, so one is tried again whose connection turns out to be dead or to
    /// lead to a standby, or that collides with another host's.
    fn query(&self, sql: &str, params: Arc<[Value]>, patience: Duration, commit: Commit) -> Result<Vec<Row>, Fault> {
        let attempt = || {
            let (sql, params) = (numbered(sql), params.clone());
            let (Commit { may_commit, waits_for_disk }, (allow, allowed)) = (commit, oneshot::channel());
            let answer = self.with_connection(patience, move |Connection { client, prelude, .. }| {
                Box::pin(async move {
                    let begin = format!("BEGIN; {prelude} {IDLE_LIMIT}; {}", time_limit(patience));
                    let params: Vec<_> = params.iter().map(typed).collect();
                    let unhurried =
                        (!waits_for_disk).then(|| client.batch_execute("SET LOCAL synchronous_commit = off"));
                    let end = async {
                        client.batch_execute(if allowed.await == Ok(true) { "COMMIT" } else { "ROLLBACK" }).await
                    };
                    // Each is sent without waiting for the one before, and in this order. After an error, `COMMIT` rolls back.
                    let (begun, rows, _, committed) = join4(
                        client.batch_execute(&begin),
                        client.query_typed(&sql, &params),
                        OptionFuture::from(unhurried),
                        end,
                    )
                    .await;
                    let rows = begun.and(rows)?;
                    committed?;
                    let names: Arc<[String]> = rows
                        .first()
                        .into_iter()
                        .flat_map(|row| row.columns())
                        .map(|column| column.name().to_owned())
                        .collect();
                    rows.iter().map(|row| Ok(Row { names: names.clone(), cells: cells(row)? })).collect()
                })
            });
            let _ = allow.send(may_commit());
            answer()
        };
        let passing = [
            SqlState::ADMIN_SHUTDOWN,
            SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
            SqlState::READ_ONLY_SQL_TRANSACTION,
            SqlState::T_R_DEADLOCK_DETECTED,
            SqlState::UNIQUE_VIOLATION,
        ];
        match attempt() {
            Err(Fault::Driver(error))
                if error.is_closed()
                    || error.code().is_some_and(|code| passing.contains(code) || is_broken_link(code)) =>
            {
                attempt()
            }
            // A new connection passes over a server that has gone silent.
            Err(Fault::Silent(_)) if self.has_several_servers => attempt(),
            outcome => outcome,
        }
    }

    /// Starts some work, and gives the means to wait for it.
    fn with_connection<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl for<'a> FnOnce(&'a mut Connection) -> Work<'a, T> + Send + 'static,
    ) -> impl FnOnce() -> Result<T, Fault> {
        let (pool, (send, receive)) = (self.pool.clone(), mpsc::channel());
        let task = async move { send.send(pool.run(patience, work).await).is_ok() };
        drop(self.runtime.as_ref().map(|runtime| runtime.spawn(task)));
        move || receive.recv().unwrap_or_else(|_| Err(Fault::Other("its pool has stopped".into())))
    }
}

impl Store for Postgres {
    fn rows(&self, sql: &str, params: Vec<Value>, patience: Duration) -> Result<Vec<Row>> {
        self.query(sql, params.into(), patience, Commit { may_commit: &|| true, waits_for_disk: true })
            .map_err(|fault| fault.into_error(&self.name))
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn name(&self) -> String {
        self.name.clone()
    }
}

impl Drop for Postgres {
    /// Waiting for the thread would panic within the caller's runtime.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// The statement that limits a transaction for which the caller waits so long. PgBouncer drops the driver's
/// cancellations, so the server must end by itself what nobody waits for any more.
fn time_limit(patience: Duration) -> String {
    format!(
        "SELECT pg_catalog.set_config('statement_timeout', '{}s', true)
         WHERE pg_catalog.current_setting('statement_timeout') = '0'",
        patience.as_secs() + 1
    )
}

/// `?` and `?2` become `$1` and `$2`. No statement has a question mark in a string.
fn numbered(sql: &str) -> String {
    let mut pieces = sql.split('?');
    let start = pieces.next().unwrap_or_default().to_owned();
    (1..).zip(pieces).fold(start, |sql, (number, piece)| match piece.starts_with(|c: char| c.is_ascii_digit()) {
        true => format!("{sql}${piece}"),
        false => format!("{sql}${number}{piece}"),
    })
}

fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Integer(number) => (number, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
        _ => (&None::<&str>, Type::TEXT),
    }
}

fn cells(row: &tokio_postgres::Row) -> Result<Vec<Value>, tokio_postgres::Error> {
    let cell = |(index, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(index).map(Value::from),
        Type::INT4 => row.try_get::<_, Option<i32>>(index).map(Value::from),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index).map(Value::from),
        _ => row.try_get::<_, Option<String>>(index).map(Value::from),
    };
    row.columns().iter().enumerate().map(cell).collect()
}
