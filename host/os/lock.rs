//! Locks across processes. Every wait for one has a deadline, and its error names the process that holds the lock.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::contract::limits::{LOCK_TIMEOUT, STOPPED_HOLDER_TIMEOUT};
use crate::contract::{Code, Error, IoContext, Result, text};

/// The pause between two tries for a lock.
pub(crate) const PAUSE: Duration = Duration::from_millis(1);

/// An exclusive lock across processes. The kernel releases it when its holder dies.
pub(crate) struct FileLock {
    _held: File,
}

impl FileLock {
    /// Waits for the lock, or fails with [`Code::Busy`]. The error calls the lock `what`, and names no path.
    pub(crate) fn wait(path: &Path, what: &str) -> Result<Self> {
        let file = Self::open(path)?;
        acquire(&file, path, what).map(|()| Self { _held: file })
    }

    /// Takes the lock without waiting. None if another holder has it.
    pub(crate) fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        Ok(try_acquire(&file, path)?.then_some(Self { _held: file }))
    }

    fn open(path: &Path) -> Result<File> {
        File::options().write(true).create(true).truncate(false).mode(0o600).open(path).cannot("lock", path)
    }
}

/// A lock whose file goes when it is released, for names of which there is no end.
pub(crate) struct PassingLock {
    path: PathBuf,
    _held: File,
}

impl PassingLock {
    /// Takes the lock without waiting. None if another holder has it, or has just had it.
    pub(crate) fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = FileLock::open(path)?;
        // Its last holder may have removed the file since it was opened.
        let is_taken = try_acquire(&file, path)? && file.metadata().cannot("lock", path)?.nlink() > 0;
        Ok(is_taken.then(|| Self { path: path.to_owned(), _held: file }))
    }
}

impl Drop for PassingLock {
    fn drop(&mut self) {
        // A file that stays is taken again like any other.
        let _ = fs::remove_file(&self.path);
    }
}

/// Locks an open file until it is closed, as [`FileLock::wait`] does.
pub(crate) fn acquire(file: &File, path: &Path, what: &str) -> Result<()> {
    let mut deadline = Deadline::after(LOCK_TIMEOUT);
    while !try_acquire(file, path)? {
        deadline
            .check(&[path])
            .map_err(|holder| Error::environment(Code::Busy, format!("{what} is {holder}")).shown_to_model())?;
        std::thread::sleep(PAUSE);
    }
    Ok(())
}

fn try_acquire(file: &File, path: &Path) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(fs::TryLockError::WouldBlock) => Ok(false),
        Err(fs::TryLockError::Error(error)) => Err(error).cannot("lock", path),
    }
}

/// When to give up on a lock: after so long, and sooner if its holder has been stopped, as by Ctrl-Z.
pub(crate) struct Deadline {
    since: Instant,
    timeout: Duration,
    next_check: Duration,
}

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Self {
        Self { since: Instant::now(), timeout, next_check: STOPPED_HOLDER_TIMEOUT.min(timeout) }
    }

    /// Fails once it is time to give up, with the process that has locked one of `files`.
    pub(crate) fn check(&mut self, files: &[&Path]) -> Result<(), Holder> {
        let waited = self.since.elapsed();
        if waited < self.next_check {
            return Ok(());
        }
        self.next_check = (waited + STOPPED_HOLDER_TIMEOUT).min(self.timeout);
        let holder = Holder::of(files);
        if waited >= self.timeout || holder.is_stopped { Err(holder) } else { Ok(()) }
    }
}

/// The process that holds a lock. It displays as "held by ...", with the next step.
#[derive(Default)]
pub(crate) struct Holder {
    /// The process's id and program name. Its arguments may hold a tool's input, so they are not read.
    process: Option<(u32, String)>,
    is_stopped: bool,
}

impl Holder {
    /// Finds the holder in `/proc/locks`, which lists SQLite's locks too. Outside Linux it stays unknown.
    fn of(files: &[&Path]) -> Self {
        let inodes: Vec<String> =
            files.iter().filter_map(|file| Some(format!(":{}", file.metadata().ok()?.ino()))).collect();
        let locks = fs::read_to_string("/proc/locks").unwrap_or_default();
        let holders = locks.lines().filter_map(|lock| match lock.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, "WRITE", id, file, ..] if inodes.iter().any(|inode| file.ends_with(inode)) => {
                Self::process(id.parse().ok()?)
            }
            _ => None,
        });
        holders.max_by_key(|holder| holder.is_stopped).unwrap_or_default()
    }

    fn process(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (name, state) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some(Self { process: Some((id, text::one_line(name).into_owned())), is_stopped: state.starts_with('T') })
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.process {
            Some((id, name)) if self.is_stopped => write!(
                f,
                "held by process {id} ({name}), which is stopped: resume it with `fg` or `kill -CONT {id}`, or end it"
            ),
            Some((id, name)) => {
                write!(f, "held by process {id} ({name}): try again, or end that process if it is stuck")
            }
            None => write!(f, "held by another process: try again, or end that process if it is stuck"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(not(target_os = "linux"), ignore = "only Linux lists the holders of locks")]
    fn a_wait_ends_at_its_deadline_and_names_the_holder() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let _held = FileLock::wait(&path, "it").unwrap();
        assert!(Deadline::after(LOCK_TIMEOUT).check(&[&path]).is_ok());
        let holder = Deadline::after(Duration::ZERO).check(&[&path]).err().unwrap().to_string();
        assert!(holder.starts_with(&format!("held by process {} (", std::process::id())), "{holder}");
    }
}
