//! What every clone of a [`Host`](super::Host) shares, and keeping it current.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use serde_json::{Value, json};

use super::load::{self, AtStart};
use super::slots::Slots;
use super::telemetry::Observer;
use super::toolset::{Component, Toolset};
use super::{Host, Options, detach};
use crate::contract::limits::MAX_UNREAD_NOTES;
use crate::contract::{Code, Digest, Error, Limits, Result, Time, text};
use crate::landing::{Landing, Turn};
use crate::ledger::{CallId, Decision, Ledger, Violation};
use crate::pack::{TrustRoot, VerifiedPack};
use crate::policy::{self, Folder, HeldRoot, Lock, Settings};
use crate::sandbox::{CompiledCache, Program, Sandbox};

pub(super) struct Core {
    pub(super) folder: Folder,
    root: HeldRoot,
    pub(super) ledger: Ledger,
    pub(super) slots: Slots,
    landing: Landing,
    /// Most commands run nothing, so it starts at first use.
    sandbox: OnceLock<Sandbox>,
    /// Its lock is also held for the length of a reload.
    pub(super) at_start: Mutex<AtStart>,
    toolset: RwLock<Arc<Toolset>>,
    /// What recovery did, and what befell a server, until somebody is told.
    notices: Mutex<Vec<String>>,
    pub(super) unwritten: Mutex<Vec<Violation>>,
    pub(super) observer: OnceLock<Observer>,
}

impl Core {
    pub(super) fn open(
        folder: Folder,
        ledger: Ledger,
        Options { is_lenient, follows_roots, .. }: &Options,
    ) -> Result<Self> {
        let landing = Landing::new(&folder.changes(), folder.lock_named("landing"));
        // Before the settings are read: a slip in them must not leave a landing half done.
        let notices = record_recovery(&ledger, landing.settle_abandoned(&ledger)?)?;
        let (roots, toolset) = match load::toolset(&folder, &ledger, None) {
            Err(error) if *is_lenient && error.code != Code::Ledger => {
                let rootless = AtStart { limits: Limits::default(), roots: (!follows_roots).then(Vec::new) };
                let blank = load::empty(Settings::blank()?.into(), Arc::default());
                (Vec::new(), load::toolset(&folder, &ledger, Some((&blank, &rootless)))?)
            }
            loaded => loaded.map(|toolset| (toolset.roots.clone(), toolset))?,
        };
        let at_start = AtStart { limits: toolset.settings.host_limits(), roots: (!follows_roots).then_some(roots) };
        Ok(Self {
            root: HeldRoot::open(&folder.root)?,
            folder,
            ledger,
            slots: Slots::new(at_start.limits),
            landing,
            sandbox: OnceLock::new(),
            at_start: Mutex::new(at_start),
            toolset: RwLock::new(Arc::new(toolset)),
            notices: Mutex::new(notices),
            unwritten: Mutex::default(),
            observer: OnceLock::new(),
        })
    }

    /// The toolset as the folder has it now. This may block, but waits for no landing that is under way.
    pub(super) fn toolset(&self) -> Result<Arc<Toolset>> {
        self.root.check_in_place()?;
        let notes = record_recovery(&self.ledger, self.landing.settle_abandoned(&self.ledger)?)?;
        self.notices.lock().extend(notes);
        self.reload_if(Toolset::is_stale)
    }

    /// The toolset for one call, which usually costs a few `stat`s, and whether a landing was found under way.
    pub(super) async fn toolset_for(&self, tool: &str) -> Result<(Arc<Toolset>, bool)> {
        let (mut toolset, is_landing) = (self.toolset.read().clone(), self.landing.is_unsettled());
        if is_landing || toolset.is_stale_for(tool) || toolset.is_on_record.get().is_none() {
            detach::before_blocking().await;
            toolset = self.toolset()?;
            self.record_toolset(&toolset)?;
        }
        Ok((toolset, is_landing))
    }

    pub(super) fn reload_if(&self, is_due: impl FnOnce(&Toolset) -> bool) -> Result<Arc<Toolset>> {
        let at_start = self.at_start.lock();
        let last = self.toolset.read().clone();
        if !is_due(&last) {
            return Ok(last);
        }
        self.root.check_in_place()?;
        let next = Arc::new(load::toolset(&self.folder, &self.ledger, Some((&last, &at_start)))?);
        *self.toolset.write() = next.clone();
        Ok(next)
    }

    /// Puts a toolset on record before anything refers to it.
    pub(super) fn record_toolset(&self, toolset: &Toolset) -> Result<()> {
        if toolset.is_on_record.get().is_none() {
            let offered = || toolset.tools.iter().filter(|tool| tool.is_offered());
            let listings: Vec<&Value> = offered().map(|tool| &tool.listing).collect();
            let with_tools: HashSet<Digest> = offered().map(|tool| tool.subject.digest).collect();
            let shown =
                toolset.packs_in_force().filter(|pack| pack.has_skills() || with_tools.contains(&pack.pin.digest));
            let packs: Vec<_> = shown.map(|pack| (pack.pin.digest, pack.pin.signer())).collect();
            self.ledger.keep_toolset(toolset.digest, &listings, &packs)?;
            toolset.is_on_record.get_or_init(|| ());
        }
        Ok(())
    }

    /// Writes the lock, with every revocation that the ledger knows, so that an older lock's next commit has them too.
    pub(super) fn write_lock(&self, mut lock: Lock) -> Result<()> {
        let mut known = self.ledger.revocations()?;
        known.retain(|subject, _| lock.revocations.iter().all(|revocation| revocation.subject != *subject));
        lock.revocations.extend(known.into_values());
        lock.write(&self.folder)?;
        // After a move to another filesystem, the folder is known by its lock.
        self.folder.check_in().map(drop)
    }

    /// Trust that this host was itself asked to give holds at once.
    pub(super) fn add_root(&self, root: &TrustRoot) -> Result<()> {
        policy::roots::write(&self.folder, root)?;
        self.at_start.lock().roots.iter_mut().for_each(|roots| roots.push(root.clone()));
        Ok(())
    }

    /// A pack's compiled code. The first use blocks.
    pub(super) fn program<'a>(&self, code: &'a Component, limits: &Limits) -> Result<&'a Program> {
        let _alone = code.program.get().is_none().then(|| code.compiling.lock());
        if let Some(program) = code.program.get() {
            return Ok(program);
        }
        let program = self.compile(&code.verified, limits)?;
        Ok(code.program.get_or_init(|| program))
    }

    pub(super) fn compile(&self, pack: &VerifiedPack, limits: &Limits) -> Result<Program> {
        let sandbox = match self.sandbox.get() {
            Some(sandbox) => sandbox,
            None => {
                let sandbox = Sandbox::new(&self.slots.limits)?;
                self.sandbox.get_or_init(|| sandbox)
            }
        };
        let shared = self.folder.explored_for.as_ref().and_then(|_| Folder::unpinned_cache());
        sandbox.load(pack, limits, Some(&CompiledCache(shared.unwrap_or_else(|| self.folder.compiled()))))
    }

    pub(super) fn notify(&self, note: String) {
        let mut notices = self.notices.lock();
        if notices.len() < MAX_UNREAD_NOTES {
            notices.push(note);
        }
    }

    pub(super) fn landing_turn(&self) -> Result<Turn<'_>> {
        self.root.check_in_place()?;
        let (turn, notes) = self.landing.turn(&self.ledger)?;
        let notes = record_recovery(&self.ledger, notes)?;
        self.notices.lock().extend(notes);
        Ok(turn)
    }

    /// Puts on record what a landing or an undo has left otherwise than its changes say. The caller tells of it too.
    pub(super) fn record_leftovers(&self, call: &CallId, notes: &[String]) {
        if !notes.is_empty()
            && let Err(error) = self.ledger.decide(&decision("note", None, call, json!({"notes": notes})))
        {
            tracing::warn!("{}", text::one_line(&error.about(notes.join(". ")).to_string()));
        }
    }
}

fn record_recovery(ledger: &Ledger, notes: Vec<String>) -> Result<Vec<String>> {
    if let Some((summary, files)) = notes.split_first() {
        ledger.note(decision("recover", None, summary, json!({"notes": files})))?;
    }
    Ok(notes)
}

/// A decision is on what a person was shown, and on nothing else.
pub(super) fn changed_since_shown(what: &str) -> Error {
    Error::refused(
        Code::Changed,
        format!("{what} has changed since it was shown, so nothing was done: look at it again"),
    )
}

/// A decision of the present user's, made now.
pub(super) fn decision(action: &str, pack: Option<&str>, subject: impl ToString, detail: Value) -> Decision {
    let (action, pack, subject) = (action.to_owned(), pack.map(str::to_owned), subject.to_string());
    Decision { at: Time::now(), who: policy::operator(), action, pack, subject, detail }
}

impl Host {
    pub(crate) fn folder(&self) -> &Folder {
        &self.core.folder
    }

    /// As they were when the host started.
    pub(crate) fn host_limits(&self) -> Limits {
        self.core.slots.limits
    }

    pub(crate) fn set_client(&self, client: &str) {
        self.session.set_client(client);
    }

    /// What recovery has done since this was last asked.
    pub(crate) fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.core.notices.lock())
    }

    /// Loads every pack's code, so that no call has to wait for it. A failure shows when the pack is called.
    pub(crate) fn warm(&self) {
        let Ok(toolset) = self.core.toolset() else { return };
        for pack in toolset.packs_in_force() {
            let _ = pack.code().map(|code| self.core.program(code, &toolset.settings.limits(&pack.pin.name)));
        }
    }
}
