//! The record of calls and decisions, and the changes that are kept beside it.
//!
//! Every write goes to this host's [`local`] store, as a link in its hash [`chain`]. In a [`fleet`] the links are then
//! sent on to PostgreSQL, and what people read comes from there. Whatever lets something run or land is read from the
//! local store alone, to which the fleet can add nothing but denials.
//!
//! Read [`stages`] and then [`calls`], for how a call is recorded. The other operations of [`Ledger`] are in
//! [`decisions`], [`batches`], [`standing`], [`evidence`], [`denials`], [`sharing`], [`workspaces`], [`kept`] and
//! [`query`]. A call's arguments and result are among its [`values`]. A ledger that may not be written is read
//! through a [`copy`].

mod action;
mod background;
mod batches;
mod calls;
mod chain;
mod columns;
mod copy;
mod decisions;
mod denials;
mod evidence;
mod fleet;
mod kept;
mod local;
mod query;
mod record;
mod sharing;
mod stages;
mod standing;
mod store;
#[cfg(test)]
mod tests;
mod values;
mod workspaces;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

pub(crate) use self::action::{Action, Allowed, Decision, Explored, PastDecision, Revocation};
pub(crate) use self::background::When;
pub(crate) use self::batches::{Batch, FateStep, Settlement};
pub(crate) use self::chain::hashed::Keep;
pub(crate) use self::decisions::{Decided, Followed};
pub(crate) use self::evidence::Witnesses;
use self::fleet::Fleet;
pub(crate) use self::fleet::{Address, Url};
pub(crate) use self::kept::bundle::Bundle;
pub(crate) use self::kept::reminder::{Likeness, Lookup, Reminder};
pub(crate) use self::kept::retention::{Pruned, Retention};
pub(crate) use self::kept::runs::{Changer, RunChanges};
pub(crate) use self::local::drafts::DraftState;
use self::local::{LocalStore, room};
pub(crate) use self::query::audit::{Audit, Head};
pub(crate) use self::query::exposure::Exposure;
pub(crate) use self::query::following::Bookmark;
pub(crate) use self::query::runs::RunSummary;
pub(crate) use self::query::search::{Filter, Page, Weight};
pub(crate) use self::query::traces::{TraceCursor, Traced};
pub(crate) use self::record::{CallId, Record, Request, Subject, UNSIGNED, Whose};
pub(crate) use self::sharing::Health;
pub(crate) use self::stages::{
    Admission, Asked, Budget, Conduct, Denied, End, Ending, Facts, Observation, Reach, Receipt, Rule, Spender, Terms,
    Ticket, Violation,
};
use self::store::Store;
#[cfg(feature = "cli")]
pub(crate) use self::values::Gone;
pub(crate) use self::values::Part;
pub(crate) use self::workspaces::{BoundMounts, Tenancy, Workspace};
use crate::contract::moved::{self, FolderMove};
use crate::contract::{Label, Result};
use crate::os::files;

#[derive(Clone)]
pub(crate) struct Ledger {
    local: Arc<LocalStore>,
    fleet: Option<Arc<Fleet>>,
    /// Holds one file for each call whose changes are kept.
    changes: PathBuf,
    /// The moves of the operator's folder that those changes must follow.
    moves: Vec<FolderMove>,
    /// The revocations that this process has copied from the lock, by subject. Their writes may still be waiting.
    copied: Arc<Mutex<BTreeMap<String, Revocation>>>,
    /// Violations that could not be written yet.
    violations: Arc<Mutex<Vec<Violation>>>,
    /// When this process last asked whether values are past their retention.
    values_looked_at: Arc<Mutex<Option<Instant>>>,
}

impl Ledger {
    pub(crate) fn open(path: &Path, changes: &Path) -> Result<Self> {
        Self::open_as_it_is(path, changes).inspect(|_| room::keep_reserve(path))
    }

    /// Opens it with the room that was held back, so that it can be pruned on a full disk.
    pub(crate) fn open_to_prune(path: &Path, changes: &Path) -> Result<Self> {
        room::spend_reserve(path).and_then(|()| Self::open_as_it_is(path, changes))
    }

    fn open_as_it_is(path: &Path, changes: &Path) -> Result<Self> {
        files::create_private_folder(changes)?;
        let ledger = Self::of(LocalStore::open(path)?, changes);
        ledger.restore_quarantines().map(|()| ledger)
    }

    fn of(local: LocalStore, changes: &Path) -> Self {
        let (local, changes) = (local.into(), changes.to_owned());
        Self {
            local,
            fleet: None,
            changes,
            moves: Vec::new(),
            copied: Arc::default(),
            violations: Arc::default(),
            values_looked_at: Arc::default(),
        }
    }

    /// Another handle on this ledger, for calls whose changes are kept in another folder.
    pub(crate) fn with_changes(&self, changes: &Path) -> Result<Self> {
        files::create_private_folder(changes)?;
        Ok(Self { changes: changes.to_owned(), moves: Vec::new(), ..self.clone() })
    }

    /// Tells it where the operator's folder has been, so that kept changes find the files that moved with it.
    pub(crate) fn following(self, moves: Vec<FolderMove>) -> Self {
        Self { moves, ..self }
    }

    /// Gives the mounts of a call's changes the paths that they have now.
    pub(crate) fn follow_moves(&self, call: &CallId, roots: &mut BTreeMap<Label, PathBuf>) {
        moved::follow(&self.moves, call.seq, roots);
    }

    /// Syncing this file makes all that is on record outlast a power cut.
    pub(crate) fn log(&self) -> Result<(std::fs::File, PathBuf)> {
        Ok((self.local.database.log()?, self.local.database.path.clone()))
    }

    /// Says that this process makes no more calls. Its threads may keep the ledger open until it exits.
    #[cfg(feature = "cli")]
    pub(crate) fn close(&self) {
        self.local.close();
        // Only a server has the intake, and makes enough calls to leave a long log.
        if self.local.has_used_intake() {
            let _ = self.local.database.empty_log();
        }
    }

    pub(crate) fn host(&self) -> &str {
        &self.local.database.host
    }

    /// What tells this host from the others of its fleet.
    pub(crate) fn writer(&self) -> &str {
        &self.local.database.writer
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.fleet.is_some()
    }

    /// Whose a call is that is made here.
    fn whose(&self) -> Whose {
        if self.is_shared() { Whose::Here } else { Whose::Alone }
    }

    /// This host's own store. Whatever gives authority is read from here.
    fn local(&self) -> &dyn Store {
        &*self.local
    }

    /// The fleet's store, if there is one. What is read from it may be shown, and must give no authority.
    fn fleet_or_local(&self) -> &dyn Store {
        self.fleet.as_ref().map_or(self.local(), |fleet| fleet.store())
    }
}
