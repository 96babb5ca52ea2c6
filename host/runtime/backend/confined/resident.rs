//! One process of a confined server, outside its calls: starting it, recording what it does, and keeping its memory in
//! step with the disk.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::Hold;
use crate::confine::{Cell, Offline, Recorder, Route, Stretch};
use crate::contract::limits::LAST_WORDS_TIMEOUT;
use crate::contract::{Code, Event, Failure};
use crate::ledger::{CallId, Followed, When};
use crate::net::address::AllowedAddresses;
use crate::sandbox::{Granted, Ran};
use crate::scratch::layer::Overlay;
use crate::scratch::{Leftovers, OutOfStep, Scratch};
use crate::upstream::{Launch, Link, Snapshot, Witness};

/// How often an idle process is looked at.
const WATCH: Duration = Duration::from_millis(200);

/// What has become of the changes of one stretch.
pub(crate) enum Settled {
    /// There were none.
    Unchanged,
    /// They are in the real folders, or in the draft, as this call's.
    Stored(CallId),
    /// They are no call's, and wait for approval or are only shown. The process goes on seeing them.
    Waiting(CallId),
    /// They are not where the process would look for them.
    Lost,
}

/// The host, as a resident needs it outside calls. It is the last call's, and so stands for that call's run. Its
/// methods block.
pub(crate) trait Keeper: Send + Sync {
    /// Makes a scratch layer, for these grants or else for the server's own, on the run's draft as it is now.
    fn scratch(&self, granted: Option<&Granted>) -> Result<(Scratch, Option<Overlay>), Failure>;
    /// Records what the server did as a call of its own.
    fn record(&self, own: OwnCall) -> Settled;
    /// Whether changes of the server's have landed or gone behind this process's back, since this was last asked.
    fn has_moved_on(&self, followed: &mut Followed, waiting: Option<&CallId>) -> Result<bool, Failure>;
}

/// What a server did outside any call.
pub(crate) struct OwnCall<'a> {
    pub(crate) when: When,
    pub(crate) ran: Ran,
    pub(crate) overlay: Option<Overlay>,
    /// An earlier one, whose changes it includes.
    pub(crate) waiting: Option<&'a CallId>,
    /// It may have written from a memory that was out of step with the disk.
    pub(crate) is_stale: bool,
}

/// The call for which a resident is woken.
pub(crate) struct Waking<'a> {
    pub(crate) tool: &'a str,
    pub(crate) granted: &'a Granted,
    pub(crate) launch: Launch,
    pub(crate) keeper: Arc<dyn Keeper>,
    pub(crate) witness: Arc<dyn Witness>,
    pub(crate) cancel: &'a CancellationToken,
}

pub(crate) struct Resident {
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) link: Link,
    pub(crate) cell: Arc<Cell>,
    pub(crate) turn: Arc<Semaphore>,
    /// Only whoever has the turn uses it.
    pub(super) memory: Mutex<Memory>,
}

/// What the host knows of the process that is running.
#[derive(Default)]
pub(super) struct Memory {
    keeper: Option<Arc<dyn Keeper>>,
    /// The draft as the open stretch sees it.
    overlay: Option<Overlay>,
    leftovers: Leftovers,
    /// The call of its own whose changes are among the leftovers.
    pub(super) waiting: Option<CallId>,
    followed: Followed,
    /// Those outside calls that are on record. A server that keeps trying must not flood the ledger.
    denials: HashSet<Event>,
}

impl Resident {
    pub(super) fn new(snapshot: Arc<Snapshot>) -> Arc<Self> {
        let (link, turn) = (Link::new(snapshot.clone()), Semaphore::new(1).into());
        let resident = Arc::new(Self { snapshot, link, cell: Arc::default(), turn, memory: Mutex::default() });
        let watched = Arc::downgrade(&resident);
        // Without the thread, what it writes between calls goes on record at the next one.
        let _ = std::thread::Builder::new().name("resident".into()).spawn(move || Self::watch(&watched));
        resident
    }

    pub(super) fn is_free(&self) -> bool {
        self.turn.available_permits() > 0
    }

    /// Gets the process ready for a call. `may_start` is asked before one is started. This blocks.
    pub(crate) async fn wake(
        self: Arc<Self>,
        turn: OwnedSemaphorePermit,
        Waking { tool, granted, launch, keeper, witness, cancel }: Waking<'_>,
        may_start: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<Hold, Failure> {
        // Otherwise half of what it is saving would land, and the rest would be this call's.
        if !self.cell.wait_until_saved() {
            let message =
                format!("the server `{}` is still writing files by itself. Call again later", self.snapshot.name());
            return Err(Failure::new(Code::Busy, message));
        }
        let hold = Hold::new(self.clone(), turn, launch.clone());
        self.settle_stretch(When::Between, Ok(()));
        let is_in_step = {
            let Memory { keeper: last, followed, waiting, .. } = &mut *self.memory.lock();
            !last.insert(keeper).has_moved_on(followed, waiting.as_ref())?
        };
        if is_in_step
            && self.cell.is_running()
            && self.link.is_ready_for(&launch, tool)
            && let Ok(ready) = self.next_scratch(Some(granted))?
        {
            return Ok(hold.with(ready));
        }

        may_start()?;
        self.end();
        self.open_idle_stretch()?;
        let connected = self.link.connect(launch, witness, cancel).await;
        let connected = connected.map_err(|failure| self.cell.overrun().map_or(failure, Failure::from));
        let denials = self.settle_stretch(When::Start, connected.clone());
        connected.map_err(|failure| Failure::new(failure.code, failure.message + &denials))?;
        let ready = self.next_scratch(Some(granted))?.ok().filter(|_| self.cell.is_running());
        ready.map(|ready| hold.with(ready)).ok_or_else(|| {
            let name = self.snapshot.name();
            let message = format!(
                "the server `{name}` changes files as it starts, and those changes could neither land nor be kept for \
                 it. An operator can look with `toolpen calls --tool {}`",
                self.snapshot.background_tool().contract.name
            );
            Failure::new(Code::ServerFailed, message)
        })
    }

    /// Lets the process save its work and exit, and records what it writes meanwhile.
    pub(super) fn stop(&self) {
        if let Ok(_turn) = self.turn.try_acquire() {
            self.link.disconnect();
            self.cell.wait(LAST_WORDS_TIMEOUT);
            let cut =
                Failure::new(Code::ServerFailed, "the server was still writing when it had to end. No file changed");
            self.settle_stretch(When::Between, if self.cell.wait_until_saved() { Ok(()) } else { Err(cut) });
        }
        self.end();
    }

    /// Notes what has become of a stretch's changes. If the process could not see that from the disk, it is ended.
    pub(super) fn follow(&self, scratch: &mut Scratch, settled: Settled) {
        let mut memory = self.memory.lock();
        let leftovers = match settled {
            Settled::Unchanged => scratch.leftovers(false),
            Settled::Stored(call) => {
                memory.followed.own.push(call);
                scratch.leftovers(true).inspect(|_| memory.waiting = None)
            }
            Settled::Waiting(call) => scratch.leftovers(false).inspect(|_| memory.waiting = Some(call)),
            Settled::Lost => Err(OutOfStep),
        };
        let is_in_step = leftovers.map(|leftovers| memory.leftovers = leftovers).is_ok();
        drop(memory);
        if !is_in_step {
            self.end();
        }
    }

    /// Kills the process, and forgets it. The next call starts another.
    pub(super) fn end(&self) {
        // First, so that the server's exit is taken for no failure.
        self.link.disconnect();
        self.cell.kill();
        self.cell.close();
        let mut memory = self.memory.lock();
        (memory.leftovers, memory.waiting) = (Leftovers::default(), None);
    }

    /// Lets a running process go on outside any call.
    pub(super) fn rest(&self) {
        if self.cell.is_running() && self.open_idle_stretch().is_err() {
            self.end();
        }
    }

    fn open_idle_stretch(&self) -> Result<(), Failure> {
        let (scratch, overlay) = self.next_scratch(None)?.map_err(|OutOfStep| Failure::cancelled())?;
        self.memory.lock().overlay = overlay;
        self.cell.open(Stretch::new(scratch, self.route(Default::default(), Err(Offline::OutsideCalls))));
        Ok(())
    }

    pub(super) fn route(&self, addresses: AllowedAddresses, record: Result<Recorder, Offline>) -> Route {
        let hosts = self.snapshot.confinement().map(|confinement| confinement.hosts.clone()).unwrap_or_default();
        Route::Server { name: self.snapshot.name().clone(), hosts, addresses, record }
    }

    /// A scratch layer with the process's leftovers in it, and the draft that it lies on.
    fn next_scratch(
        &self,
        granted: Option<&Granted>,
    ) -> Result<Result<(Scratch, Option<Overlay>), OutOfStep>, Failure> {
        let memory = self.memory.lock();
        let (mut scratch, overlay) = memory.keeper.as_ref().ok_or_else(Failure::cancelled)?.scratch(granted)?;
        Ok(scratch.restore(&memory.leftovers).map(|()| (scratch, overlay)))
    }

    /// Closes the idle stretch, if one is open, and records it if the process did anything in it. Gives a line for each
    /// of its denials.
    fn settle_stretch(&self, when: When, result: Result<(), Failure>) -> String {
        let Some(stretch) = self.cell.close() else { return String::new() };
        let denials = stretch.denials().map(|denial| format!("\n{denial}")).collect();
        // A process that has crashed may have left a file half written.
        let crash = self.cell.wait(Duration::ZERO).filter(|status| !status.success()).map(|_| {
            self.cell
                .overrun()
                .map_or(Failure::new(Code::ServerFailed, "the server has exited. No file changed"), Failure::from)
        });
        let ran = stretch.into_ran(result.and(crash.map_or(Ok(Value::Null), Err)));
        let (scratch, has_failed) = (ran.changes.clone(), ran.result.is_err());
        let mut memory = self.memory.lock();
        let is_news = ran
            .trace
            .denials()
            .fold(ran.trace.has_changes(), |is_news, it| memory.denials.insert(it.clone()) | is_news);
        let Memory { keeper, followed, waiting, overlay, .. } = &mut *memory;
        let (waiting, mut settled, mut is_stale) = (waiting.as_ref(), Settled::Unchanged, false);
        if let Some(keeper) = keeper.as_ref().filter(|_| is_news) {
            is_stale = when == When::Between && keeper.has_moved_on(followed, waiting).unwrap_or(true);
            settled = keeper.record(OwnCall { when, ran, overlay: overlay.clone(), waiting, is_stale });
        }
        drop(memory);
        scratch.with(|scratch| self.follow(scratch, if has_failed || is_stale { Settled::Lost } else { settled }));
        denials
    }

    /// Records what an idle process has done once it pauses, which also shows it the files as they are by then. Kills
    /// one whose connection has failed.
    fn watch(this: &Weak<Self>) {
        while let Some(resident) = this.upgrade() {
            if let Ok(_turn) = resident.turn.try_acquire() {
                let is_lost = resident.cell.is_running() && resident.link.has_failed();
                if is_lost {
                    let lost = Failure::new(Code::ServerFailed, "the server's connection has failed. No file changed");
                    resident.settle_stretch(When::Between, Err(lost));
                } else if resident.cell.is_quiet_after_use() {
                    resident.settle_stretch(When::Between, Ok(()));
                    resident.rest();
                }
            }
            drop(resident);
            std::thread::sleep(WATCH);
        }
    }
}
