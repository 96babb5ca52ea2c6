//! A cell on Linux, with no root and no daemon.
//!
//! `namespace` makes a user namespace with a FUSE mount and a network of its own, and starts `bubblewrap` in it. That
//! builds the sandbox which `layout` describes, under the filter from `seccomp`. `process` watches and ends what runs
//! there. The host serves the mount from `files` and the network from `network`, both by the stretch that is open.

mod bubblewrap;
mod files;
mod layout;
mod namespace;
mod network;
mod process;
mod seccomp;

use std::io::Read;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use self::files::Files;
use self::layout::Layout;
use self::process::Process;
use super::{Plan, Streams, Stretch, unavailable};
use crate::contract::limits::{CONNECT_TIMEOUT, Exceeded, LONGEST_STRETCH, MAX_STDERR_BYTES, QUIET_TIME};
use crate::contract::{Limits, Result, text};

/// A place for one confined process at a time. Dropping it kills that process.
#[derive(Default)]
pub(crate) struct Cell(Arc<Shared>);

#[derive(Default)]
struct Shared {
    stage: Mutex<Stage>,
    /// Notified when a stretch opens, or a process is cut off.
    changed: Condvar,
}

#[derive(Default)]
struct Stage {
    /// While there is none, the process waits in its next use of a file.
    stretch: Option<Stretch>,
    /// Count the stretches that have been opened, and the processes that have been cut off.
    stretches: u64,
    generation: u64,
    process: Option<Arc<Process>>,
    files: Option<Files>,
}

/// The way from one process to its cell's stretches.
#[derive(Clone)]
struct Door {
    shared: Arc<Shared>,
    generation: u64,
}

impl Door {
    /// The stage as it is. None once the process is cut off, since a dying one must not write into its successor's
    /// call.
    fn look(&self) -> Option<MutexGuard<'_, Stage>> {
        Some(self.shared.stage.lock()).filter(|stage| stage.generation == self.generation)
    }

    /// Waits until a stretch is open.
    fn enter(&self) -> Option<MutexGuard<'_, Stage>> {
        let mut stage = self.look()?;
        self.shared
            .changed
            .wait_while(&mut stage, |stage| stage.stretch.is_none() && stage.generation == self.generation);
        stage.stretch.as_mut().map(Stretch::note_use);
        Some(stage).filter(|stage| stage.generation == self.generation)
    }
}

/// Fails, with the feature that is missing, unless a process can be confined here.
pub(crate) fn check_available(mount_point: &Path) -> Result<()> {
    let cell = Cell::default();
    let Streams { stderr, .. } = cell.start(&Plan::bare(vec!["true".into()], Limits::default(), mount_point))?;
    if cell.wait(CONNECT_TIMEOUT).is_some_and(|status| status.success()) {
        return Ok(());
    }
    cell.kill();
    let mut said = String::new();
    let _ = stderr.take(MAX_STDERR_BYTES as u64).read_to_string(&mut said);
    Err(unavailable(format!(
        "bubblewrap fails ({}). It must be version 0.8 or later. {}",
        text::one_line(said.trim()),
        namespace::IN_A_CONTAINER
    )))
}

impl Cell {
    /// Starts a process, in place of any other.
    pub(crate) fn start(&self, plan: &Plan) -> Result<Streams> {
        self.kill();
        plan.check_toolchain()?;
        let door = Door { shared: self.0.clone(), generation: self.0.stage.lock().generation };
        let (layout, ports) = (Layout::of(plan), network::Ports::of(&plan.hosts));
        let (command, within) = (bubblewrap::prepare(plan, &layout, &ports)?, (plan.clone(), ports.clone()));
        let spawn = move || namespace::spawn(command, &within.0, &within.1);
        let (process, streams, inside) = Process::start(spawn, plan.limits)?;
        self.0.stage.lock().process = Some(process);
        let served = files::serve(inside.device, &layout, &door)
            .and_then(|()| network::serve(inside.sockets, ports, plan.limits, &door));
        // If bubblewrap has failed, its own words are the better error, and the caller reads those.
        if served.is_err() && self.wait(Duration::from_millis(100)).is_none() {
            self.kill();
        }
        Ok(streams)
    }

    /// From now on the process sees this stretch's files, and has its route.
    pub(crate) fn open(&self, stretch: Stretch) {
        let mut stage = self.0.stage.lock();
        (stage.stretch, stage.stretches) = (Some(stretch), stage.stretches + 1);
        files::note_held(&mut stage);
        let cached = stage.files.as_mut().map(Files::take_cached);
        drop(stage);
        self.0.changed.notify_all();
        // The kernel may have to finish requests first, so this holds no lock.
        cached.inspect(files::Cached::drop_from_kernel);
    }

    /// Ends the open stretch, with all that the process has written to memory that it has mapped.
    pub(crate) fn close(&self) -> Option<Stretch> {
        let mapped = self.0.stage.lock().files.as_ref().map(Files::open_to_write);
        mapped.inspect(files::Cached::drop_from_kernel);
        let mut stage = self.0.stage.lock();
        files::note_held(&mut stage);
        let mut stretch = stage.stretch.take()?;
        stretch.tunnels.cut();
        Some(stretch)
    }

    /// Whether the process has done something in the open stretch, which is now due to be closed.
    pub(crate) fn is_quiet_after_use(&self) -> bool {
        self.0.stage.lock().stretch.as_ref().is_some_and(Stretch::is_quiet_after_use)
    }

    /// Waits until the process has paused in what it is saving, or has ended. False if it keeps on for too long.
    pub(crate) fn wait_until_saved(&self) -> bool {
        let deadline = Instant::now() + LONGEST_STRETCH;
        while self.0.stage.lock().stretch.as_ref().is_some_and(Stretch::is_saving) && self.is_running() {
            if Instant::now() > deadline {
                return false;
            }
            self.wait(QUIET_TIME / 10);
        }
        true
    }

    pub(crate) fn is_running(&self) -> bool {
        let stage = self.0.stage.lock();
        stage.files.is_some() && stage.process.as_ref().is_some_and(|process| process.wait(Duration::ZERO).is_none())
    }

    /// How the last process ended, if it has within this time.
    pub(crate) fn wait(&self, patience: Duration) -> Option<ExitStatus> {
        let process = self.0.stage.lock().process.clone();
        process?.wait(patience)
    }

    /// The limit for which the last process was killed, if it was.
    pub(crate) fn overrun(&self) -> Option<Exceeded> {
        self.0.stage.lock().process.as_ref()?.overrun()
    }

    /// Cuts the process off from its files and its network at once, and kills it with all that it has started.
    pub(crate) fn kill(&self) {
        let mut stage = self.0.stage.lock();
        (stage.generation, stage.files) = (stage.generation + 1, None);
        stage.process.as_ref().inspect(|process| process.kill());
        stage.stretch.iter_mut().for_each(|stretch| stretch.tunnels.cut());
        self.0.changed.notify_all();
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        self.kill();
    }
}
