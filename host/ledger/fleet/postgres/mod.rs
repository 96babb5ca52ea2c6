//! PostgreSQL as a store: a pool on a thread of its own, behind calls that block.

mod connect;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError};
use rusqlite::types::Value;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Address;
use crate::contract::limits::{FLEET_TIMEOUT, MAX_FLEET_CONNECTIONS};
use crate::contract::{Code, Error, Result, text};
use crate::ledger::store::{Answer, Row, Store};

/// A released migration never changes.
const MIGRATIONS: &[&str] = &[include_str!("1.sql")];
/// An exchange gets a second more for each so many bytes.
const BYTES_A_SECOND: usize = 256 << 10;

pub(super) struct Postgres {
    pool: Pool,
    tls: MakeRustlsConnect,
    name: String,
    /// None once it is being dropped. The caller's runtime would not do: the caller blocks it.
    runtime: Option<Runtime>,
}

enum Fault {
    Driver(tokio_postgres::Error),
    Other(String),
}

impl Postgres {
    pub(super) fn new(address: &Address) -> Result<Self> {
        let (config, tls, name) = connect::configure(address)?;
        let unstarted = |error: &dyn std::fmt::Display| {
            Error::environment(Code::NoThread, format!("cannot start the ledger's pool: {error}"))
        };
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("toolpen-ledger").enable_all().build();
        // Whatever follows a wait for a lock must see what its holder committed. A stricter default would hide that.
        let isolate = Hook::async_fn(|client, _| {
            Box::pin(async move {
                client
                    .batch_execute("SET default_transaction_isolation = 'read committed'")
                    .await
                    .map_err(HookError::Backend)
            })
        });
        let pool = Pool::builder(Manager::new(config, tls.clone()))
            .max_size(MAX_FLEET_CONNECTIONS)
            .post_create(isolate)
            .build();
        Ok(Self {
            pool: pool.map_err(|error| unstarted(&error))?,
            runtime: Some(runtime.map_err(|error| unstarted(&error))?),
            tls,
            name,
        })
    }

    /// Sets the database up first, if it is new or older.
    pub(super) fn append(&self, writer: &str, after: String, entries: String) -> Result<Answer> {
        let patience = FLEET_TIMEOUT + Duration::from_secs((entries.len() / BYTES_A_SECOND) as u64);
        let params: Arc<[Value]> = [writer.to_owned(), after, entries].map(Value::from).into();
        let append = || self.query("SELECT * FROM toolpen_append(?, ?, ?)", params.clone(), patience);
        let is_current = |rows: &[Row]| {
            rows.first().is_some_and(|row| row.at(0).is_ok_and(|version: i64| version == MIGRATIONS.len() as i64))
        };
        let rows = match append() {
            Ok(rows) if is_current(&rows) => rows,
            Err(fault) if fault.state() != Some(&SqlState::UNDEFINED_FUNCTION) => return Err(self.failure(&fault)),
            _ => self.migrate().and_then(|()| append().map_err(|fault| self.failure(&fault)))?,
        };
        let read =
            |row: &Row| Ok(Answer { head: row.at::<Option<_>>(1)?.zip(row.at(2)?), denials: (row.at(3)?, row.at(4)?) });
        let answer = rows.first().map_or(Err(rusqlite::Error::QueryReturnedNoRows), read);
        answer.map_err(|error| (self as &dyn Store).damaged(&error))
    }

    /// In one transaction and under a lock, so that hosts which start together do it once.
    fn migrate(&self) -> Result<()> {
        let migrated = self.with_client(Duration::from_secs(600), move |client| {
            Box::pin(async move {
                let work = client.transaction().await?;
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
        match migrated.map_err(|fault| self.failure(&fault))? {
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

    /// Each statement is a read or can be repeated, so one is tried again whose connection turns out to be dead, or
    /// that collides with another host's.
    fn query(&self, sql: &str, params: Arc<[Value]>, patience: Duration) -> Result<Vec<Row>, Fault> {
        let attempt = || {
            let (sql, params) = (numbered(sql), params.clone());
            self.with_client(patience, move |client| {
                Box::pin(async move {
                    let rows = client.query_typed(&sql, &params.iter().map(typed).collect::<Vec<_>>()).await?;
                    let names: Arc<[String]> = rows
                        .first()
                        .into_iter()
                        .flat_map(|row| row.columns())
                        .map(|column| column.name().to_owned())
                        .collect();
                    rows.iter().map(|row| Ok(Row { names: names.clone(), cells: cells(row)? })).collect()
                })
            })
        };
        let passing = [SqlState::ADMIN_SHUTDOWN, SqlState::T_R_DEADLOCK_DETECTED, SqlState::UNIQUE_VIOLATION];
        match attempt() {
            Err(Fault::Driver(error))
                if error.is_closed() || error.code().is_some_and(|code| passing.contains(code)) =>
            {
                attempt()
            }
            outcome => outcome,
        }
    }

    fn with_client<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl for<'a> FnOnce(&'a mut Object) -> Work<'a, T> + Send + 'static,
    ) -> Result<T, Fault> {
        let (pool, tls, (send, receive)) = (self.pool.clone(), self.tls.clone(), mpsc::channel());
        let silent = |time: Duration| Fault::Other(format!("it did not answer within {} s", time.as_secs()));
        let task = async move {
            let mut client =
                match tokio::time::timeout(FLEET_TIMEOUT, pool.get()).await.map_err(|_| silent(FLEET_TIMEOUT))? {
                    Err(PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error))) => {
                        return Err(Fault::Driver(error));
                    }
                    taken => taken.map_err(|error| Fault::Other(error.to_string()))?,
                };
            if let Ok(outcome) = tokio::time::timeout(patience, work(&mut client)).await {
                return outcome.map_err(Fault::Driver);
            }
            // Its answer may still come, so it serves nobody else. Left to wait for a lock, it would keep its place.
            let cancel = Object::take(client).cancel_token();
            tokio::spawn(tokio::time::timeout(FLEET_TIMEOUT, async move { cancel.cancel_query(tls).await }));
            Err(silent(patience))
        };
        drop(self.runtime.as_ref().map(|runtime| runtime.spawn(async move { send.send(task.await).is_ok() })));
        receive.recv().unwrap_or_else(|_| Err(Fault::Other("its pool has stopped".into())))
    }

    fn failure(&self, fault: &Fault) -> Error {
        let cause = match fault {
            Fault::Other(cause) => cause.clone(),
            // A server's detail may quote a record.
            Fault::Driver(error) if let Some(said) = error.as_db_error() => said.message().to_owned(),
            Fault::Driver(error) => {
                std::error::Error::source(error).map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
            }
        };
        let next = match fault.state().map(SqlState::code) {
            Some("28P01" | "28000") => "Check the user, the password and the server's pg_hba.conf",
            Some("3D000") => "Create that database",
            Some("42501" | "3F000") => {
                "Run `toolpen ledger move` once as the database's owner, and give this role the grants that the manual lists"
            }
            Some("42P01") => "Run `toolpen ledger move` to set it up",
            Some("42P07") => "Give toolpen a database or a schema of its own",
            _ if cause.contains("TLS") => {
                "Name the server's certificate or its authority with sslrootcert=FILE in the URL, or turn TLS off with sslmode=disable"
            }
            _ if cause.contains("password") => "Put it in the URL, in PGPASSWORD, or under [ledger] in toolpen.toml",
            _ => "No call runs until it is back, and calls then resume by themselves",
        };
        Error::environment(
            Code::Ledger,
            format!("the ledger {} cannot be used: {}. {next}", self.name, text::one_line(&text::cut(&cause, 400))),
        )
    }
}

type Work<'a, T> = std::pin::Pin<Box<dyn Future<Output = Result<T, tokio_postgres::Error>> + Send + 'a>>;

impl Fault {
    fn state(&self) -> Option<&SqlState> {
        if let Self::Driver(error) = self { error.code() } else { None }
    }
}

impl Store for Postgres {
    fn rows(&self, sql: &str, params: Vec<Value>, patience: Duration) -> Result<Vec<Row>> {
        self.query(sql, params.into(), patience).map_err(|fault| self.failure(&fault))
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
        _ => row.try_get::<_, Option<String>>(index).map(Value::from),
    };
    row.columns().iter().enumerate().map(cell).collect()
}
