//! The record of a run's own workspace: whose the run is, and which folders it has.
//!
//! It is a decision, written before the run's first call. It never changes, so any process that later approves or
//! replays one of the run's calls finds the folders that the call had.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::action::{Action, Decision};
use super::columns::Json;
use super::local::database::{Survives, abort};
use super::stages::Spender;
use super::store::Store;
use crate::contract::run::Subfolder;
use crate::contract::{Label, Result, Time};

/// Mounts that are bound for one client, in place of the settings' folders. Each path is absolute or starts from the
/// operator's folder, and held no symlink when it was bound.
pub(crate) type BoundMounts = BTreeMap<Label, PathBuf>;

/// What sets a run apart from those that share the operator's folders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Workspace {
    pub(crate) run: String,
    pub(crate) owner: Spender,
    pub(crate) mounts: BoundMounts,
    pub(crate) within: Option<Subfolder>,
}

impl Workspace {
    /// Whether any of its folders is not the operator's.
    pub(crate) fn has_own_folders(&self) -> bool {
        !self.mounts.is_empty() || self.within.is_some()
    }
}

/// What a run's id has been used for.
pub(crate) enum Tenancy {
    /// No call has been made under it. These clients have listed tools under it.
    Vacant(Vec<String>),
    /// It has calls on the operator's folders.
    Shared,
    Own(Workspace),
}

impl Ledger {
    /// A run's workspace, if it has one of its own on this host.
    pub(crate) fn workspace(&self, run: &str) -> Result<Option<Workspace>> {
        self.local.read_unflushed(|db| first_workspace(db, run).map_err(abort))
    }

    /// A run's workspace on any host. It is only to be shown.
    pub(crate) fn workspace_anywhere(&self, run: &str) -> Result<Option<Workspace>> {
        first_workspace(self.fleet_or_local(), run)
    }

    /// What this host has used an id for.
    pub(crate) fn tenancy(&self, run: &str) -> Result<Tenancy> {
        tenancy(self.local(), run)
    }

    /// What the fleet has used an id for, after it has been sent all that this host has. It must only refuse or narrow.
    pub(crate) fn tenancy_anywhere(&self, run: &str) -> Result<Tenancy> {
        self.share().and_then(|()| tenancy(self.fleet_or_local(), run))
    }

    /// Puts a workspace on record if its run's id is vacant on this host, and gives what the id then stands for.
    pub(crate) fn occupy(&self, workspace: &Workspace, client: &str) -> Result<Tenancy> {
        self.local.write(Survives::Kill, |db| match tenancy(db, &workspace.run).map_err(abort)? {
            Tenancy::Vacant(_) => {
                let (subject, action) = (workspace.run.clone(), Action::Workspace(workspace.clone()));
                db.add_decision(&Decision { at: Time::now(), who: client.to_owned(), pack: None, subject, action })?;
                Ok(Tenancy::Own(workspace.clone()))
            }
            taken => Ok(taken),
        })
    }

    /// The runs that got a workspace before a time, and of which no call is left on record.
    pub(crate) fn pruned_workspaces(&self, before: Time) -> Result<Vec<String>> {
        let sql = "SELECT subject FROM decisions WHERE action = 'workspace' AND at < ?
                   AND NOT EXISTS (SELECT 1 FROM calls WHERE run = subject)";
        self.local().column(sql, params![before])
    }
}

/// Two hosts may each record one at the same moment. The first that reached the fleet holds.
fn first_workspace(store: &dyn Store, run: &str) -> Result<Option<Workspace>> {
    // The `||` keeps either store to the index on `subject`.
    let order = store.order();
    let sql = format!("SELECT detail FROM decisions WHERE subject = ? AND action || '' = 'workspace' ORDER BY {order}");
    store.first(&sql, &[&run], |row| row.at(0).map(|Json(workspace)| workspace))
}

fn tenancy(store: &dyn Store, run: &str) -> Result<Tenancy> {
    // Calls come after their workspace, so they are looked for first.
    let has_calls = !store.column::<i64>("SELECT seq FROM calls WHERE run = ? LIMIT 1", &[&run])?.is_empty();
    Ok(match first_workspace(store, run)? {
        Some(workspace) => Tenancy::Own(workspace),
        None if has_calls => Tenancy::Shared,
        None => Tenancy::Vacant(store.column("SELECT client FROM runs WHERE run = ?", &[&run])?),
    })
}
