//! This host's own ledger, which a running server and the commands share. Each operation is one transaction.

mod intake;
mod lease;
mod write;

use std::fmt::Display;
use std::io;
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

use self::intake::Intake;
use self::lease::Clerk;
use self::write::Deferred;
use super::leased::Known;
use super::store::{self, Store};
use crate::contract::limits::{LEDGER_TIMEOUT, MAX_NAME_CHARS};
use crate::contract::{Code, Error, IoContext, Result, text};
use crate::os::files;
use crate::os::lock::FileLock;

/// A released migration never changes. The intake's entries are in the version of the database beside it, so a
/// migration that changes a call's columns must take them in first.
const MIGRATIONS: &[M] = &[M::up(include_str!("1.sql"))];
/// How long work waits that can be left undone.
const MOMENT: Duration = Duration::from_millis(100);
const WAIT: &str = "Another process holds it: end that one, or try again";
const CHECK_DISK: &str = "Check the disk, and the file's owner and permissions";
const RESTORE: &str = "Restore it from a backup. Moving it aside, with its .intake file, starts an empty one, without its quarantines and undo history";

pub(super) struct Book {
    /// Locked before the connection, by whoever needs both.
    intake: Mutex<Intake<Known>>,
    connection: Mutex<Connection>,
    clerk: Clerk,
    /// Writes that found the database locked, and that the next transaction makes first.
    deferred: Mutex<Vec<Deferred>>,
    path: PathBuf,
    intake_path: PathBuf,
    /// Of those two files.
    inodes: [u64; 2],
    /// Random, and the same for as long as the file lasts.
    pub(super) writer: String,
    /// For people.
    pub(super) host: String,
}

/// A transaction that is under way.
pub(super) struct Open<'a> {
    connection: &'a Connection,
    pub(super) book: &'a Book,
}

/// What a transaction outlasts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Survives {
    /// The death of the process. A power cut may take the last moments' worth.
    Kill,
    PowerCut,
}

impl Book {
    pub(super) fn open(path: &Path) -> Result<Arc<Self>> {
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
        connection
            .execute_batch(
                "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432",
            )
            .map_err(fail)?;
        let writer: String = connection.query_row("SELECT writer FROM own", [], |row| row.get(0)).map_err(fail)?;
        // By its writer, so that a ledger which is moved aside leaves no entries to the next.
        let name: String = writer.chars().filter(char::is_ascii_alphanumeric).take(MAX_NAME_CHARS).collect();
        let intake_path = path.with_extension(format!("{name}.intake"));
        let intake = Intake::open(&intake_path).map_err(|error| unusable(&intake_path, error))?;
        let inode = |path: &Path| path.metadata().cannot("read", path).map(|metadata| metadata.ino());
        let inodes = [inode(path)?, inode(&intake_path)?];
        Ok(Arc::new_cyclic(|book| Self {
            intake: Mutex::new(intake),
            connection: Mutex::new(connection),
            clerk: Clerk::new(book.clone()),
            deferred: Mutex::default(),
            path: path.to_owned(),
            intake_path,
            inodes,
            writer,
            host: host_name(),
        }))
    }

    /// Takes the intake's entries in first. If that fails it reads the rest, and [`Self::arrears`] says so.
    pub(super) fn read<T>(&self, query: impl FnOnce(&Open) -> rusqlite::Result<T>) -> Result<T> {
        self.try_to_catch_up();
        self.read_as_is(query)
    }

    /// Without the intake's entries, which change evidence and calls, but no denial.
    pub(super) fn read_as_is<T>(&self, query: impl FnOnce(&Open) -> rusqlite::Result<T>) -> Result<T> {
        query(&Open { connection: &self.connection.lock(), book: self }).map_err(|error| failure(&self.path, error))
    }

    /// Reads without the intake's entries, or gives None while another thread has the connection.
    pub(super) fn read_if_free<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        query(&*self.connection.try_lock_for(Duration::from_millis(1))?).ok()
    }

    /// Several queries that all see the same moment.
    pub(super) fn snapshot<T>(&self, queries: impl FnOnce(&dyn Store) -> Result<T>) -> Result<T> {
        self.read(|ledger| ledger.unchecked_transaction().map(|_reading| queries(ledger)))?
    }

    /// SQLite would go on writing to a file that has been deleted, where nobody could read the records.
    pub(super) fn check_in_place(&self) -> Result<()> {
        let mut files = [&self.path, &self.intake_path].into_iter().zip(self.inodes);
        let Some((gone, _)) = files.find(|(path, inode)| !path.metadata().is_ok_and(|found| found.ino() == *inode))
        else {
            return Ok(());
        };
        let message =
            format!("the ledger {} was removed or replaced, so no call runs: start toolpen again", gone.display());
        Err(Error::environment(Code::Ledger, message))
    }

    /// Reads every page, and checks each index against its table.
    pub(super) fn check_pages(&self) -> Result<()> {
        let check = |ledger: &Open| ledger.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0));
        match self.read(check)? {
            verdict if verdict == "ok" => Ok(()),
            verdict => Err(damaged(&self.path, &format!("it is damaged ({})", text::one_line(&verdict)))),
        }
    }

    /// Moves all that is committed out of the log, a damaged end of which SQLite drops in silence. A long reader may
    /// prevent that, and is not waited for.
    pub(super) fn empty_log(&self) -> Result<()> {
        self.read_as_is(|ledger| {
            ledger.busy_timeout(MOMENT)?;
            let _ = ledger.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
            ledger.busy_timeout(LEDGER_TIMEOUT)
        })
    }

    /// Makes all that is committed outlast a power cut. SQLite holds no lock on this file, so closing it drops none.
    pub(super) fn sync(&self) -> Result<()> {
        let log = beside(&self.path, "wal");
        std::fs::File::open(&log).and_then(|log| log.sync_data()).map_err(|error| {
            Error::environment(
                Code::Ledger,
                format!("the ledger {} cannot be synced: {error}. Check the disk", log.display()),
            )
            .caused_by(error)
        })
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
    migrate(&mut connection, path)?;
    connection.pragma_update(None, "journal_mode", "WAL").map_err(|error| failure(path, error))?;
    drop(connection);
    // What a ledger that was moved aside has left behind.
    ["wal", "shm"].iter().try_for_each(|end| files::remove(&beside(path, end)))?;
    draft.persist(path).map_err(|error| error.error).cannot("create", path)
}

/// One of the files that SQLite keeps beside a database.
fn beside(path: &Path, end: &str) -> PathBuf {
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

/// A fault of the intake's file.
fn unusable(path: &Path, error: io::Error) -> Error {
    cannot_use(path, &error, CHECK_DISK).caused_by(error)
}

fn cannot_use(path: &Path, problem: impl Display, next: &str) -> Error {
    Error::environment(Code::Ledger, format!("the ledger {} cannot be used: {problem}. {next}", path.display()))
}

fn host_name() -> String {
    let named = std::env::var("TOOLPEN_HOST").ok().filter(|name| !name.trim().is_empty());
    let name = named.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
    text::one_line(&text::cut(name.trim(), MAX_NAME_CHARS)).into_owned()
}

impl Deref for Open<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

impl Open<'_> {
    fn table(&self, sql: &str, params: Vec<Value>) -> rusqlite::Result<Vec<store::Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let names: Arc<[String]> = statement.column_names().map(str::to_owned).collect();
        let cells = |row: &Row| (0..names.len()).map(|index| row.get(index)).collect::<Result<_, _>>();
        statement
            .query_map(params_from_iter(params), |row| Ok(store::Row { names: names.clone(), cells: cells(row)? }))?
            .collect()
    }
}

impl Store for Open<'_> {
    fn rows(&self, sql: &str, params: Vec<Value>, _: Duration) -> Result<Vec<store::Row>> {
        self.table(sql, params).map_err(|error| failure(&self.book.path, error))
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn name(&self) -> String {
        self.book.name()
    }
}

impl Store for Book {
    fn rows(&self, sql: &str, params: Vec<Value>, _: Duration) -> Result<Vec<store::Row>> {
        self.read(|ledger| ledger.table(sql, params))
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn name(&self) -> String {
        self.path.display().to_string()
    }
}

/// Ends a transaction with an error of our own.
pub(super) fn abort(error: Error) -> rusqlite::Error {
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
        Some(ErrorCode::DiskFull) => "Free some space and try again",
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => RESTORE,
        _ => CHECK_DISK,
    };
    cannot_use(path, &error, next).caused_by(error)
}

/// Statements that are prepared once.
pub(super) trait Statements {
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
        Book::open(&first).unwrap().read(|ledger| ledger.execute("VACUUM INTO ?", [copy.to_str()])).unwrap();
        let book = Book::open(&copy).unwrap();
        let settings = book.read(|ledger| {
            let mode: String = ledger.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
            Ok((mode, ledger.pragma_query_value(None, "fullfsync", |row| row.get(0))?))
        });
        assert_eq!(settings.unwrap(), ("wal".to_owned(), true));
        book.sync().unwrap();
    }
}
