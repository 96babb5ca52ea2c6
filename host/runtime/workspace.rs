//! Whether a run has a workspace of its own, and which.
//!
//! A run has one if its client has bound mounts, or has named the run in a request. It then has its own folders, `state`
//! mounts, budget and confined processes. The workspace is fixed at the run's first call, in the ledger, so it holds in
//! every process. `toolset::mounts` turns it into a tool's folders.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::core::Core;
use super::run::Run;
use crate::contract::run::Subfolder;
use crate::contract::{Code, Digest, Failure, Result, text};
use crate::ledger::{BoundMounts, Tenancy, Workspace};
use crate::policy::Folder;

/// Who has given a run its id, which decides whose runs it may join.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    /// The id is random, so the run is new.
    Random,
    /// A command has named it with `--run`, or it is a token's own. It goes on in the workspace that the id has.
    Host,
    /// A request has named it. It joins only a run that the same client has named.
    Client,
}

/// The workspace that a run is to have, as far as that is said before its first call.
#[derive(Clone, Default)]
pub(crate) struct Wish {
    pub(crate) mounts: BoundMounts,
    pub(crate) within: Option<Subfolder>,
    /// It is to have a workspace even with neither of those.
    pub(crate) is_apart: bool,
}

impl Wish {
    pub(super) fn is_empty(&self) -> bool {
        self.mounts.is_empty() && self.within.is_none() && !self.is_apart
    }
}

impl Run {
    /// Fixes the run's workspace unless it is fixed, and checks that it has the subfolder that a request names.
    pub(super) fn enter(&self, core: &Core, within: Option<&Subfolder>) -> Result<()> {
        if self.workspace.get().is_none() {
            let mut found = self.find_workspace(core, within)?;
            if let Some(wanted) = &found {
                found = self.judge(&core.folder, core.ledger.occupy(wanted, &self.client())?, within)?;
            }
            if self.asks_fleet(core) {
                self.judge(&core.folder, core.ledger.tenancy_anywhere(&self.id)?, within)?;
            }
            let _ = self.workspace.set(found.map(Arc::new));
        }
        Ok(self.check_within(self.workspace().and_then(|own| own.within.as_ref()), within)?)
    }

    /// The workspace that the run would get by a call now. It fails if the id is taken, and fixes nothing.
    pub(crate) fn find_workspace(&self, core: &Core, within: Option<&Subfolder>) -> Result<Option<Workspace>> {
        let tenancy = match self.naming {
            Naming::Random => Tenancy::Vacant(Vec::new()),
            Naming::Host | Naming::Client => match core.ledger.tenancy(&self.id)? {
                Tenancy::Vacant(_) if self.asks_fleet(core) => core.ledger.tenancy_anywhere(&self.id)?,
                tenancy => tenancy,
            },
        };
        Ok(self.judge(&core.folder, tenancy, within)?)
    }

    fn asks_fleet(&self, core: &Core) -> bool {
        self.is_named_by_client() && core.ledger.is_shared()
    }

    /// The workspace that the run gets, given what its id has been used for.
    fn judge(&self, folder: &Folder, id: Tenancy, within: Option<&Subfolder>) -> Result<Option<Workspace>, Failure> {
        let (is_clients, owner) = (self.is_named_by_client(), self.spender_so_far());
        let (within, mounts) = (within.or(self.wish.within.as_ref()), &self.wish.mounts);
        let own = |mounts: &BoundMounts, within| Workspace {
            run: self.id.clone(),
            owner: owner.clone(),
            mounts: mounts.clone(),
            within,
        };
        let anothers = || self.taken("is another client's");
        match id {
            Tenancy::Vacant(_) | Tenancy::Shared if self.wish.is_empty() => Ok(None),
            Tenancy::Vacant(listed) if is_clients && listed.iter().any(|by| *by != self.client()) => Err(anothers()),
            Tenancy::Vacant(_) => Ok(Some(own(mounts, within.cloned()))),
            Tenancy::Shared if is_clients => Err(anothers()),
            Tenancy::Shared => Err(self.taken("has made calls on other folders")),
            Tenancy::Own(first) if !owner.may_join(&first.owner) || (is_clients && first.owner != owner) => {
                Err(anothers())
            }
            Tenancy::Own(first) if self.wish.is_empty() => Ok(Some(first)),
            Tenancy::Own(first) if real_paths(folder, &first.mounts) != real_paths(folder, mounts) => {
                Err(self.taken("was begun on other folders"))
            }
            // The mounts are the client's own, so a forged record can give it no other.
            Tenancy::Own(first) => {
                self.check_within(first.within.as_ref(), within).map(|()| Some(own(mounts, first.within)))
            }
        }
    }

    /// A request may leave the subfolder out, and cannot change it.
    pub(super) fn check_within(&self, fixed: Option<&Subfolder>, asked: Option<&Subfolder>) -> Result<(), Failure> {
        match fixed {
            _ if asked.is_none() || asked == fixed => Ok(()),
            Some(fixed) => Err(self.taken(&format!("is within `{fixed}`, as its first call said"))),
            None => Err(self.taken("has had no `within` since its first call")),
        }
    }

    fn taken(&self, why: &str) -> Failure {
        Failure::new(Code::RunTaken, format!("the run {} {why}: use another id", text::shell_word(&self.id)))
    }
}

fn real_paths(folder: &Folder, mounts: &BoundMounts) -> BoundMounts {
    mounts.iter().map(|(name, bound)| (name.clone(), folder.bound(bound))).collect()
}

/// The file that stands for a tool's turn. Runs on other folders cannot meet, so each set of folders has its own.
pub(super) fn turn_lock(folder: &Folder, tool: &str, workspace: Option<&Workspace>) -> PathBuf {
    match workspace.filter(|own| own.has_own_folders()) {
        Some(Workspace { mounts, within, .. }) => {
            let folders = Digest::of(json!([real_paths(folder, mounts), within]).to_string());
            folder.lock_named(&format!("{tool}.{}", folders.short()))
        }
        None => folder.lock_named(tool),
    }
}
