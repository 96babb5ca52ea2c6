//! The SQLite file: opening it, reading it, and one try at a transaction. It knows nothing of the intake.

use std::fmt::Display;
use std::fs::File;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, Params, Row, params_from_iter};
use rusqlite_migration::{M, Migrations};

use crate::contract::limits::{LEDGER_TIMEOUT, MAX_NAME_CHARS};
use crate::contract::{Code, Error, IoContext, Result, text};
use crate::ledger::store::{self, Store};
use crate::os::files;
use crate::os::lock::FileLock;
use crate::os::sync;

/// A released migration never changes. The intake's entries are in the version of the database beside it, so a
/// migration that changes a call's columns must take them in first.
const MIGRATIONS: &[M] = &[M::up(include_str!("1.sql")), M::up(include_str!("2.sql"))];
/// How long work waits that can be left undone.
pub(super) const MOMENT: Duration = Duration::from_millis(100);
const WAIT: &str = "Another process holds it: end that one, or try again";
pub(super) const CHECK_DISK: &str = "Check the disk, and the file's owner and permissions";
const RESTORE: &str = "Restore it from a backup. Moving it aside, with its .intake file, starts an empty one, without its quarantines and undo history";

pub(in crate::ledger) struct Database {
    connection: Mutex<Connection>,
    pub(in crate::ledger) path: PathBuf,
    /// The path that messages give. A copy goes by its original's.
    pub(in crate::ledger) name: PathBuf,
    inode: u64,
    /// Names this ledger in a fleet. It is random, and the same for as long as the file lasts.
    pub(in crate::ledger) writer: String,
    /// Names this machine to people.
    pub(in crate::ledger) host: String,
}

/// The connection, within a transaction or a read.
pub(in crate::ledger) struct Transaction<'a> {
    connection: &'a Connection,
    pub(in crate::ledger) database: &'a Database,
}

/// One try at some work. None if another process holds a lock that it needs.
pub(super) type Tried<T> = Result<Option<T>>;

/// What a transaction outlasts.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::ledger) enum Survives {
    /// The death of the process. A power cut may take the last moments' worth.
    Kill,
    PowerCut,
}

impl Database {
    pub(in crate::ledger) fn open(path: &Path) -> Result<Self> {
        if path.symlink_metadata().is_err() {
            create(path)?;
        }
        let fail = |error: rusqlite::Error| failure(path, error);
        let mut connection = Connection::open(path).map_err(fail)?;
        connection.busy_timeout(LEDGER_TIMEOUT).map_err(fail)?;
        // On macOS, a plain `fsync` leaves the data in the drive's cache.
        connection.pragma_update(None, "fullfsync", true).map_err(fail)?;
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise SQLite parses and plans some statements again each time that they are given new values.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(fail)?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(fail)?;
        if version as usize > MIGRATIONS.len() {
            return Err(text::newer_format(version.into(), MIGRATIONS.len() as u32).about(path.display()));
        }
        if version == 0 {
            return Err(damaged(path, "it has been emptied"));
        }
        // A backup by `VACUUM INTO` keeps the version, and loses the mode on which every sync here rests.
        let mode: String = connection.pragma_query_value(None, "journal_mode", |row| row.get(0)).map_err(fail)?;
        if (version as usize) < MIGRATIONS.len() || mode != "wal" {
            // SQLite does not wait for another process when it changes the journal mode.
            let _alone = FileLock::wait(&path.with_extension("setup"), "the right to set the ledger up")?;
            connection.pragma_update(None, "journal_mode", "WAL").map_err(fail)?;
            migrate(&mut connection, path)?;
        }
        // The log is kept short, since whoever opens the ledger after a kill has to read all of it.
        connection
            .execute_batch(
                "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 4194304",
            )
            .map_err(fail)?;
        let writer: String = connection.query_row("SELECT writer FROM own", [], |row| row.get(0)).map_err(fail)?;
        Ok(Self {
            connection: Mutex::new(connection),
            path: path.to_owned(),
            name: path.to_owned(),
            inode: inode(path)?,
            writer,
            host: host_name(),
        })
    }

    pub(in crate::ledger) fn read<T>(&self, query: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        query(&Transaction { connection: &self.connection.lock(), database: self })
            .map_err(|error| failure(&self.name, error))
    }

    /// Reads without waiting. None if another thread has the connection, or the query fails.
    pub(in crate::ledger) fn read_if_free<T>(
        &self,
        query: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Option<T> {
        query(&Transaction { connection: &*self.connection.try_lock_for(Duration::from_millis(1))?, database: self })
            .ok()
    }

    /// Commits a change, unless another process has the database locked.
    pub(in crate::ledger) fn try_commit<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Tried<T> {
        self.read(|connection| {
            if survives == Survives::PowerCut {
                connection.execute_batch("PRAGMA synchronous = FULL")?;
            }
            connection.busy_timeout(Duration::ZERO)?;
            let begun = connection.run("BEGIN IMMEDIATE", []);
            connection.busy_timeout(LEDGER_TIMEOUT)?;
            let outcome = match begun {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
                begun => begun.and_then(|_| {
                    let value = change(connection)?;
                    connection.run("COMMIT", []).map(|_| Some(value))
                }),
            };
            if !connection.is_autocommit() {
                connection.execute_batch("ROLLBACK")?;
            }
            if survives == Survives::PowerCut {
                connection.execute_batch("PRAGMA synchronous = NORMAL")?;
            }
            outcome
        })
    }

    pub(in crate::ledger) fn check_in_place(&self) -> Result<()> {
        check_in_place(&self.path, self.inode)
    }

    /// Reads every page, and checks each index against its table.
    pub(in crate::ledger) fn check_pages(&self) -> Result<()> {
        let check = |db: &Transaction| db.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0));
        match self.read(check)? {
            verdict if verdict == "ok" => Ok(()),
            verdict => Err(damaged(&self.name, &format!("it is damaged ({})", text::one_line(&verdict)))),
        }
    }

    /// Moves all that is committed out of the log, a damaged end of which SQLite drops in silence. A long reader may
    /// prevent that, and is not waited for.
    pub(in crate::ledger) fn empty_log(&self) -> Result<()> {
        self.read(|db| {
            db.busy_timeout(MOMENT)?;
            let _ = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
            db.busy_timeout(LEDGER_TIMEOUT)
        })
    }

    /// Makes all that is committed outlast a power cut.
    pub(in crate::ledger) fn sync(&self) -> Result<()> {
        sync::data(&self.log()?).map_err(|error| self.unsynced(error))
    }

    /// The file to sync for that. SQLite holds no lock on it, so closing it drops none.
    pub(in crate::ledger) fn log(&self) -> Result<File> {
        File::open(beside(&self.path, "wal")).map_err(|error| self.unsynced(error))
    }

    fn unsynced(&self, error: std::io::Error) -> Error {
        let message = format!("the ledger {} cannot be synced: {error}. Check the disk", self.path.display());
        Error::environment(Code::Ledger, message).caused_by(error)
    }
}

/// A new ledger appears whole, so one that is found empty has lost its quarantines, and is not taken for new.
fn create(path: &Path) -> Result<()> {
    let _alone = FileLock::wait(&path.with_extension("setup"), "the right to set the ledger up")?;
    if path.exists() {
        return Ok(());
    }
    // It holds what tools have read, so it is private. SQLite gives its other files this one's mode.
    let draft = tempfile::Builder::new().prefix(files::TEMPORARY_PREFIX).tempfile_in(files::parent(path));
    let draft = draft.cannot("create", path)?.into_temp_path();
    let mut connection = Connection::open(&draft).map_err(|error| failure(path, error))?;
    // So that pruning can give space back. It can be set only before the first table.
    connection.pragma_update(None, "auto_vacuum", "INCREMENTAL").map_err(|error| failure(path, error))?;
    migrate(&mut connection, path)?;
    connection.pragma_update(None, "journal_mode", "WAL").map_err(|error| failure(path, error))?;
    drop(connection);
    // What a ledger that was moved aside has left behind.
    ["wal", "shm"].iter().try_for_each(|end| files::remove(&beside(path, end)))?;
    draft.persist(path).map_err(|error| error.error).cannot("create", path)
}

/// One of the files that SQLite keeps beside a database.
pub(super) fn beside(path: &Path, end: &str) -> PathBuf {
    let mut path = path.to_owned();
    path.as_mut_os_string().push(format!("-{end}"));
    path
}

fn migrate(connection: &mut Connection, path: &Path) -> Result<()> {
    Migrations::from_slice(MIGRATIONS).to_latest(connection).map_err(|error| {
        Error::environment(Code::Ledger, format!("the ledger {} cannot be set up: {error}", path.display()))
            .caused_by(error)
    })
}

fn damaged(path: &Path, problem: &str) -> Error {
    cannot_use(path, problem, RESTORE)
}

pub(super) fn cannot_use(path: &Path, problem: impl Display, next: &str) -> Error {
    Error::environment(Code::Ledger, format!("the ledger {} cannot be used: {problem}. {next}", path.display()))
}

pub(super) fn inode(path: &Path) -> Result<u64> {
    path.metadata().cannot("read", path).map(|metadata| metadata.ino())
}

/// Fails unless a path still leads to the file that was opened. Records in a deleted file could be read by nobody.
pub(super) fn check_in_place(path: &Path, opened: u64) -> Result<()> {
    if path.metadata().is_ok_and(|found| found.ino() == opened) {
        return Ok(());
    }
    let message =
        format!("the ledger {} was removed or replaced, so no call runs: start toolpen again", path.display());
    Err(Error::environment(Code::Ledger, message))
}

fn host_name() -> String {
    let named = std::env::var("TOOLPEN_HOST").ok().filter(|name| !name.trim().is_empty());
    let name = named.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
    text::one_line(&text::cut(name.trim(), MAX_NAME_CHARS)).into_owned()
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

impl Transaction<'_> {
    pub(super) fn table(&self, sql: &str, params: Vec<Value>) -> rusqlite::Result<Vec<store::Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let names: Arc<[String]> = statement.column_names().map(str::to_owned).collect();
        let cells = |row: &Row| (0..names.len()).map(|index| row.get(index)).collect::<Result<_, _>>();
        statement
            .query_map(params_from_iter(params), |row| Ok(store::Row { names: names.clone(), cells: cells(row)? }))?
            .collect()
    }
}

impl Store for Transaction<'_> {
    fn rows(&self, sql: &str, params: Vec<Value>, _: Duration) -> Result<Vec<store::Row>> {
        self.table(sql, params).map_err(|error| failure(&self.database.name, error))
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn name(&self) -> String {
        self.database.name.display().to_string()
    }
}

/// Ends a transaction with an error of our own.
pub(in crate::ledger) fn abort(error: Error) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(error.into())
}

fn failure(path: &Path, error: rusqlite::Error) -> Error {
    if let rusqlite::Error::ToSqlConversionFailure(cause) = &error
        && let Some(own) = cause.downcast_ref::<Error>()
    {
        return own.clone();
    }
    let next = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => WAIT,
        Some(ErrorCode::DiskFull) => "Free some space, as `toolpen prune --records AGE` does, and try again",
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => RESTORE,
        _ => CHECK_DISK,
    };
    cannot_use(path, &error, next).caused_by(error)
}

/// Statements that are prepared once.
pub(in crate::ledger) trait Statements {
    fn run(&self, sql: &str, params: impl Params) -> rusqlite::Result<usize>;
    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>>;

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }

    fn any(&self, sql: &str, params: impl Params) -> rusqlite::Result<bool> {
        Ok(self.first(sql, params, |_| Ok(()))?.is_some())
    }
}

impl Statements for Connection {
    fn run(&self, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
        self.prepare_cached(sql)?.execute(params)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restored_backup_gets_its_log_back_and_syncs_reach_the_disk() {
        let folder = tempfile::tempdir().unwrap();
        let [first, copy] = ["first", "copy"].map(|name| folder.path().join(name));
        Database::open(&first).unwrap().read(|db| db.execute("VACUUM INTO ?", [copy.to_str()])).unwrap();
        let database = Database::open(&copy).unwrap();
        let settings = database.read(|db| {
            let mode: String = db.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
            Ok((mode, db.pragma_query_value(None, "fullfsync", |row| row.get(0))?))
        });
        assert_eq!(settings.unwrap(), ("wal".to_owned(), true));
        database.sync().unwrap();
    }
}
