//! One run: a conversation of one client, with what it has been shown and what the monitor knows of it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::call::relayed::Links;
use super::draft::Draft;
use super::slots::Share;
use super::workspace::{Naming, Wish};
use crate::contract::limits::MAX_NAME_CHARS;
#[cfg(feature = "cli")]
use crate::contract::run::RunId;
use crate::contract::{Digest, PackName, Result, Time, text};
use crate::ledger::{Bookmark, BoundMounts, Spender, TraceCursor, Workspace};
use crate::os::random_bytes;
use crate::policy::tokens::{Holder, Scope};
use crate::review::monitor::{Memory, flow};

pub(crate) struct Run {
    pub(crate) id: String,
    client: Mutex<String>,
    /// Set by the first name that the client gives itself, or else by its first call.
    spender: OnceLock<Spender>,
    /// Set for a token's holder.
    scope: Option<Scope>,
    /// Any host of the fleet may get its next request, so what it has seen is read from the ledger.
    pub(super) spans_hosts: bool,
    /// The tools that it has been shown. None until the first listing.
    pub(super) seen: Mutex<Option<Seen>>,
    /// The toolset whose skills, prompts or resources it was last shown.
    pub(super) noted_toolset: Mutex<Option<Digest>>,
    pub(super) links: Mutex<Links>,
    pub(super) monitor: Mutex<Monitor>,
    pub(super) draft: Arc<Draft>,
    pub(super) flow: Mutex<Flow>,
    has_one_call: AtomicBool,
    pub(super) naming: Naming,
    pub(super) wish: Wish,
    /// Set by its first call, to None if it shares the operator's folders.
    pub(super) workspace: OnceLock<Option<Arc<Workspace>>>,
    pub(super) share: OnceLock<Share>,
}

pub(super) struct Seen {
    /// Each tool's contract, as it was last listed.
    pub(super) contracts: HashMap<String, Digest>,
    pub(super) last: Outline,
}

/// A listing in brief: its toolset, and each tool with whether it is called read-only.
pub(crate) type Outline = (Digest, BTreeMap<String, bool>);

/// What the monitor has read of a run's calls.
#[derive(Default)]
pub(super) struct Monitor {
    /// A run with a name may have calls in other processes too.
    pub(super) is_shared: bool,
    /// Results are read only when a call could be marked for them: data, only before a call with a network grant.
    pub(super) resources: Backlog,
    pub(super) data: Backlog,
    pub(super) memory: Memory,
    /// When the ledger was last told that it may be asked for the run's calls.
    pub(super) on_record_since: Option<Time>,
    /// The run has called several packs, so each result is read for resources as it comes.
    pub(super) is_eager: bool,
    /// For a run with a name: counts the calls that end under that name in this process, whichever `Run` made them.
    pub(super) ended_here: Option<Arc<AtomicU64>>,
    /// How far the run had got when `resources` last lacked no call of anybody else's.
    pub(super) up_to_date_at: Option<Progress>,
}

/// Changes with each call that a named run has anywhere.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Progress {
    pub(super) others_news: u64,
    pub(super) ended_here: u64,
}

/// What a run's calls have shown it, as far as their traces have been read.
#[derive(Default)]
pub(super) struct Flow {
    pub(super) cursor: TraceCursor,
    pub(super) seen: flow::Seen,
}

#[derive(Default)]
pub(super) struct Backlog {
    pub(super) bookmark: Bookmark,
    /// The packs of the calls that have ended here since the bookmark.
    pub(super) packs: HashSet<PackName>,
    /// About how much of the monitor's next reading those calls would take up, if that is counted.
    pub(super) bytes: u64,
}

impl Run {
    /// A new run. Without a `name` it gets a random one.
    pub(crate) fn new(client: &str, name: Option<&str>, wish: Wish) -> Result<Self> {
        Ok(match name {
            Some(name) => Self::with_id(tidy(name), Naming::Host, client, wish),
            None => Self::with_id(hex::encode(random_bytes::<6>()?), Naming::Random, client, wish),
        })
    }

    fn with_id(id: String, naming: Naming, client: &str, wish: Wish) -> Self {
        let is_shared = naming != Naming::Random;
        Self {
            draft: Draft::of(&id, is_shared),
            id,
            client: Mutex::new(tidy(client)),
            spender: OnceLock::new(),
            scope: None,
            spans_hosts: false,
            seen: Mutex::new(None),
            noted_toolset: Mutex::new(None),
            links: Mutex::default(),
            monitor: Mutex::new(Monitor { is_shared, ..Monitor::default() }),
            flow: Mutex::default(),
            has_one_call: false.into(),
            workspace: if is_shared || !wish.is_empty() { OnceLock::new() } else { None.into() },
            naming,
            wish,
            share: OnceLock::new(),
        }
    }

    /// The mounts of a token's holder: those of its token, and any others that are bound for this server.
    pub(super) fn mounts_for(&self, holder: &Holder) -> BoundMounts {
        self.wish.mounts.clone().into_iter().chain(holder.mounts.clone()).collect()
    }

    /// A run of a token's holder, on this one's server.
    pub(super) fn of_holder(&self, holder: &Holder, name: Option<&str>) -> Result<Self> {
        let wish = Wish { mounts: self.mounts_for(holder), ..Wish::default() };
        Ok(Self { scope: Some(holder.scope()?), ..Self::new(&holder.client, name, wish)? })
    }

    /// The run that this one's client names in a request. It has no more than this one has.
    #[cfg(feature = "cli")]
    pub(super) fn named_by_client(&self, id: &RunId) -> Self {
        let wish = Wish { is_apart: true, ..self.wish.clone() };
        let named = Self::with_id(id.as_str().to_owned(), Naming::Client, &self.client(), wish);
        Self { scope: self.scope.clone(), spender: self.spender().into(), ..named }
    }

    /// A new run of this one's client, to record that this one's id is taken.
    pub(super) fn for_refusal(&self) -> Result<Self> {
        let new = Self::new(&self.client(), None, Wish::default())?;
        Ok(Self { scope: self.scope.clone(), spender: self.spender().into(), ..new })
    }

    /// This run, whose next request any host of a fleet may get.
    pub(super) fn in_fleet_if(self, spans_hosts: bool) -> Self {
        Self { spans_hosts, ..self }
    }

    /// Its workspace, once its first call has fixed that it has one.
    pub(super) fn workspace(&self) -> Option<&Arc<Workspace>> {
        self.workspace.get()?.as_ref()
    }

    /// Whether it has a workspace, or will have one.
    pub(super) fn is_apart(&self) -> bool {
        !self.wish.is_empty() || self.workspace().is_some()
    }

    pub(super) fn is_named_by_client(&self) -> bool {
        self.naming == Naming::Client
    }

    pub(crate) fn client(&self) -> String {
        self.client.lock().clone()
    }

    /// Whose budget its calls spend. That never changes, so a client gains nothing by renaming itself.
    pub(super) fn spender(&self) -> Spender {
        self.spender.get_or_init(|| self.spender_so_far()).clone()
    }

    /// Whose budget a call would spend now. A client on stdio may yet name itself.
    pub(super) fn spender_so_far(&self) -> Spender {
        let named = if self.scope.is_some() { Spender::holder } else { Spender::program };
        self.spender.get().cloned().unwrap_or_else(|| named(&self.client()))
    }

    /// A token's holder has the name on its token, whatever it calls itself.
    pub(super) fn set_client(&self, client: &str) {
        if self.scope.is_none() {
            self.spender.get_or_init(|| Spender::self_named(&tidy(client)));
            *self.client.lock() = tidy(client);
        }
    }

    /// Says that this process makes one call. Unless the run has a name, that is then its only one.
    pub(super) fn expect_one_call(&self) {
        self.has_one_call.store(!self.monitor.lock().is_shared, Ordering::Relaxed);
    }

    /// Whether it ends with its first call, so that nothing need be kept for a repeat.
    pub(super) fn has_one_call(&self) -> bool {
        self.has_one_call.load(Ordering::Relaxed)
    }

    /// Whether it may see only some of the tools.
    pub(super) fn is_narrowed(&self) -> bool {
        self.scope.as_ref().is_some_and(|scope| !scope.has_all())
    }

    pub(super) fn has_tool(&self, tool: &str) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.has_tool(tool))
    }

    pub(super) fn has_pack(&self, pack: &str) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.has_pack(pack))
    }
}

/// Makes a name that the client chose short, and safe to print.
fn tidy(name: &str) -> String {
    text::one_line(&text::cut(name, 2 * MAX_NAME_CHARS)).into_owned()
}
