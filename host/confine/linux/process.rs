//! The life of one sandbox: a thread starts it, holds it to its limits, and sees it end.
//!
//! Nothing in it outlives toolpen. Bubblewrap is killed when that thread ends, however it does. The sandbox's first
//! process is killed when bubblewrap ends, and the kernel then kills all the others.

use std::fs;
use std::io::{self, PipeReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use serde_json::{Deserializer, Value};

use super::namespace::Inside;
use crate::confine::{Streams, unavailable};
use crate::contract::limits::Exceeded;
use crate::contract::{Limit, Limits, Result};

/// How often its memory and its processes are counted.
const WATCH: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub(super) struct Process {
    /// Bubblewrap's id, which is also that of the group with the sandbox's first process.
    group: Pid,
    /// Set once bubblewrap has been waited for. Its id may then be another's.
    status: Mutex<Option<ExitStatus>>,
    ended: Condvar,
    overrun: OnceLock<Exceeded>,
}

type Started = (Arc<Process>, Streams, Inside);

impl Process {
    pub(super) fn start(
        spawn: impl FnOnce() -> Result<(Child, Inside)> + Send + 'static,
        limits: Limits,
    ) -> Result<Started> {
        let (sender, receiver) = mpsc::channel();
        let attend = move || match spawn().and_then(|(child, inside)| Self::of(child, inside).map_err(unavailable)) {
            Ok((child, info, started)) => {
                let process = started.0.clone();
                let _ = sender.send(Ok(started));
                process.watch(child, info, &limits);
            }
            Err(error) => drop(sender.send(Err(error))),
        };
        std::thread::Builder::new().name("confined".into()).spawn(attend).map_err(unavailable)?;
        receiver.recv().map_err(unavailable)?
    }

    fn of(mut child: Child, inside: Inside) -> io::Result<(Child, PipeReader, Started)> {
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (group, status, ended) = (Pid::from_child(&child), Mutex::new(None), Condvar::new());
        let process = Self { group, status, ended, overrun: OnceLock::new() };
        Ok((child, inside.info.try_clone()?, (process.into(), Streams { stdin, stdout, stderr }, inside)))
    }

    fn watch(&self, mut child: Child, info: PipeReader, limits: &Limits) {
        let first = Deserializer::from_reader(info).into_iter::<Value>().next().and_then(Result::ok);
        let table =
            first.and_then(|info| info["child-pid"].as_u64()).map(|id| PathBuf::from(format!("/proc/{id}/root/proc")));
        // A sandbox that cannot be watched does not run.
        if let (Some(table), Ok(exit)) = (table, pidfd_open(self.group, PidfdFlags::empty())) {
            while !matches!(poll(&mut [PollFd::new(&exit, PollFlags::IN)], Some(&WATCH)), Ok(1..)) {
                if let Err(overrun) = check_usage(&table, limits) {
                    self.overrun.get_or_init(|| overrun);
                    break;
                }
            }
        }
        self.kill();
        let mut status = self.status.lock();
        *status = Some(child.wait().unwrap_or_default());
        self.ended.notify_all();
    }

    pub(super) fn kill(&self) {
        if self.status.lock().is_none() {
            let _ = kill_process_group(self.group, Signal::KILL);
        }
    }

    pub(super) fn wait(&self, patience: Duration) -> Option<ExitStatus> {
        let mut status = self.status.lock();
        self.ended.wait_while_for(&mut status, |status| status.is_none(), patience);
        *status
    }

    pub(super) fn overrun(&self) -> Option<Exceeded> {
        self.overrun.get().copied()
    }
}

/// Sums the threads and the memory in the sandbox's `/proc`. A user without root has no cgroup that would.
fn check_usage(table: &Path, limits: &Limits) -> Result<(), Exceeded> {
    // Until the sandbox is built, this is the host's table, in which toolpen finds itself.
    if table.join("self").read_link().is_ok() {
        return Ok(());
    }
    let entries = table.read_dir().into_iter().flatten().flatten();
    let (mut tasks, mut bytes) = (0, 0);
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit()) {
        // A process whose first thread has ended shows its memory only under the others.
        let threads = entry.path().join("task").read_dir().into_iter().flatten().flatten().map(|thread| thread.path());
        let threads: Vec<PathBuf> = threads.collect();
        tasks += threads.len() as u64;
        bytes += threads.iter().find_map(|thread| memory(thread)).unwrap_or(0);
        limits.check(Limit::Processes, tasks).and(limits.check(Limit::ProcessMemory, bytes))?;
    }
    Ok(())
}

fn memory(thread: &Path) -> Option<u64> {
    let status = fs::read(thread.join("status")).ok()?;
    let kibibytes = |line: &str| {
        let (_, value) =
            line.split_once(':').filter(|(key, _)| ["RssAnon", "RssShmem", "VmSwap", "VmPTE"].contains(key))?;
        value.split_whitespace().next()?.parse::<u64>().ok()
    };
    String::from_utf8_lossy(&status).lines().filter_map(kibibytes).reduce(|all, more| all + more).map(|all| all << 10)
}
