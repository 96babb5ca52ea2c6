//! The record of calls and decisions, and the changes that are kept beside it.
//!
//! Every write goes to this host's own SQLite file, as a link in its hash [`chain`]; a read-only call's may wait for
//! a moment in a file beside it, as [`leased`] says. In a [`fleet`] the links are then sent on to PostgreSQL,
//! and what people read comes from there. Whatever lets something run or land is read from this
//! host's file alone, to which the fleet can add nothing but [`denials`].

mod audit;
mod budget;
mod bundle;
mod calls;
mod chain;
mod columns;
mod decisions;
mod denials;
mod export;
mod exposure;
mod fleet;
mod following;
mod hashed;
mod leased;
mod query;
mod record;
mod retention;
mod search;
mod sqlite;
mod standing;
mod store;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::audit::{Audit, Head};
pub(crate) use self::bundle::Bundle;
pub(crate) use self::calls::{Admission, Terms, Verdict};
pub(crate) use self::decisions::{Decided, Decision, Made};
pub(crate) use self::denials::{Revocation, Violation};
pub(crate) use self::exposure::Run;
use self::fleet::Fleet;
pub(crate) use self::fleet::{Address, Health, Url};
pub(crate) use self::following::Bookmark;
pub(crate) use self::hashed::Keep;
pub(crate) use self::record::{CallId, Record, Request, Subject, UNSIGNED, Whose};
pub(crate) use self::retention::{Pruned, Retention};
pub(crate) use self::search::{Filter, Page, Weight};
use self::sqlite::{Book, Open, Statements, Survives};
pub(crate) use self::standing::{Conduct, Observation};
use self::store::Store;
use crate::contract::moved::{self, FolderMove};
use crate::contract::{Error, Label, Result};
use crate::os::files;

pub(crate) struct Ledger {
    book: Arc<Book>,
    fleet: Option<Arc<Fleet>>,
    /// Holds one file for each call whose changes are kept.
    changes: PathBuf,
    /// The moves of the operator's folder that those changes must follow.
    moves: Vec<FolderMove>,
    /// The revocations that this process has copied from the lock, by subject. Their writes may still be waiting.
    copied: Arc<Mutex<BTreeMap<String, Revocation>>>,
}

impl Ledger {
    pub(crate) fn open(path: &Path, changes: &Path) -> Result<Self> {
        files::create_private_folder(changes)?;
        let ledger = Self {
            book: Book::open(path)?,
            fleet: None,
            changes: changes.to_owned(),
            moves: Vec::new(),
            copied: Arc::default(),
        };
        ledger.restore_quarantines().map(|()| ledger)
    }

    /// The same ledger, for calls whose changes are kept elsewhere.
    pub(crate) fn with_changes(&self, changes: &Path) -> Result<Self> {
        files::create_private_folder(changes)?;
        Ok(Self {
            book: self.book.clone(),
            fleet: self.fleet.clone(),
            changes: changes.to_owned(),
            moves: Vec::new(),
            copied: self.copied.clone(),
        })
    }

    pub(crate) fn following(self, moves: Vec<FolderMove>) -> Self {
        Self { moves, ..self }
    }

    /// Gives the mounts of a call's changes the paths that they have now.
    pub(crate) fn follow_moves(&self, call: &CallId, roots: &mut BTreeMap<Label, PathBuf>) {
        moved::follow(&self.moves, call.seq, roots);
    }

    pub(crate) fn host(&self) -> &str {
        &self.book.host
    }

    pub(crate) fn writer(&self) -> &str {
        &self.book.writer
    }

    /// Why the latest read-only calls are missing from what has been read, if they are.
    pub(crate) fn arrears(&self) -> Option<Error> {
        self.book.arrears()
    }

    /// Whether records wait in this process's memory, since the ledger was locked when they were made.
    pub(crate) fn has_deferred(&self) -> bool {
        self.book.has_deferred()
    }

    /// Differs once any process or host has added a record, and when the fleet fails or is back.
    pub(crate) fn pulse(&self) -> Result<String> {
        let own = self.book.read(|ledger| {
            let others: i64 = ledger.pragma_query_value(None, "data_version", |row| row.get(0))?;
            Ok(format!("{others}.{}", ledger.total_changes()))
        })?;
        // Each write to a fleet adds a link. The server's own counters would move with all of its other databases.
        let shared = self.is_shared().then(|| (chain::ends(self.widest()).ok(), self.health().outcome.is_ok()));
        Ok(format!("{own} {shared:?}"))
    }

    fn own(&self) -> &dyn Store {
        &*self.book
    }

    /// The fleet's store, if there is one. What is read from it may be shown, and must give no authority.
    fn widest(&self) -> &dyn Store {
        self.fleet.as_ref().map_or(self.own(), |fleet| fleet.store())
    }
}
