//! A reminder that a model was told to wait for a call, and has not heard yet what became of it.
//!
//! It is a file, named by a digest of the call, so that every process of a run finds it in one step. Its first line is
//! the call's id. Its last line may be the call's whole reply, where the ledger keeps only a hash or the start of that.
//! A reminder gives no authority: what became of the call is read from the call's record.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::contract::limits::{MAX_MESSAGE_BYTES, MAX_RECORDED_BYTES};
use crate::contract::{Code, Digest, Failure, IoContext, Result, json};
use crate::ledger::Ledger;
use crate::ledger::record::{CallId, Record, Subject};
use crate::ledger::values::Part;
use crate::os::lock::PAUSE;

const EXTENSION: &str = "reminder";
/// How long to wait for a reminder whose call is being run. Some clients give up on a call after 5 s.
const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_ID: u64 = 64;

/// Is equal for two calls of one run and client, with the same version of a tool and the same arguments.
#[derive(Clone, Copy)]
pub(crate) struct Likeness(Digest);

/// A reminder that this holder alone may read or change. One that is left empty is removed.
pub(crate) struct Reminder {
    file: File,
    path: PathBuf,
}

pub(crate) enum Lookup {
    Absent,
    Found(Reminder),
    /// Somebody else still has it, such as a person's approval that is running its call.
    InUse,
}

/// What a call returned, or why it failed.
#[derive(Serialize, Deserialize)]
struct Reply {
    /// One value or none, since a result may be null.
    result: Vec<Value>,
    failure: Option<(String, String)>,
}

impl Likeness {
    pub(crate) fn of(run: &str, client: &str, tool: &str, subject: &Subject, arguments: &Value) -> Self {
        let arguments = json::digest(arguments).unwrap_or_else(|_| Digest::of(arguments.to_string()));
        Self(Digest::of(json!([run, client, tool, subject.identity, arguments]).to_string()))
    }
}

impl Ledger {
    /// The reminder for calls of this likeness, if there is one.
    pub(crate) fn reminder(&self, likeness: Likeness) -> Result<Lookup> {
        self.open_reminder(likeness, false)
    }

    /// The reminder for calls of this likeness, or else an empty one.
    pub(crate) fn reminder_or_new(&self, likeness: Likeness) -> Result<Lookup> {
        self.open_reminder(likeness, true)
    }

    fn open_reminder(&self, Likeness(digest): Likeness, creates: bool) -> Result<Lookup> {
        let (path, since) = (self.changes.join(format!("{digest}.{EXTENSION}")), Instant::now());
        while since.elapsed() < PATIENCE {
            let file = match File::options().read(true).append(true).create(creates).mode(0o600).open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound && !creates => return Ok(Lookup::Absent),
                opened => opened.cannot("open", &path)?,
            };
            match file.try_lock() {
                // Its last holder may have removed it since it was opened.
                Ok(()) if file.metadata().cannot("read", &path)?.nlink() == 0 => {}
                Ok(()) => return Ok(Lookup::Found(Reminder { file, path })),
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
                Err(TryLockError::Error(error)) => return Err(error).cannot("lock", &path),
            }
        }
        Ok(Lookup::InUse)
    }

    /// Removes each reminder that nobody is using, and whose call is due or unknown.
    pub(in crate::ledger) fn sweep_reminders(&self, is_due: impl Fn(&CallId) -> bool) {
        let paths = self.changes.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)) {
            let Some(file) = File::options().read(true).append(true).open(&path).ok() else { continue };
            if file.try_lock().is_ok() && file.metadata().is_ok_and(|metadata| metadata.nlink() > 0) {
                let reminder = Reminder { file, path };
                if reminder.call().is_none_or(|call| is_due(&call)) {
                    let _ = reminder.clear();
                }
            }
        }
    }
}

impl Reminder {
    /// The call that it is about. None if it is empty.
    pub(crate) fn call(&self) -> Option<CallId> {
        str::from_utf8(self.read(LONGEST_ID)?.split(|byte| *byte == b'\n').next()?).ok()?.parse().ok()
    }

    /// Makes it a reminder of this call.
    pub(crate) fn set(&self, call: &CallId) -> Result<()> {
        self.clear().and_then(|()| self.append(call.to_string()))
    }

    /// Keeps a call's reply, unless the ledger has all of it.
    pub(crate) fn keep(&self, is_hashed: bool, result: Option<&Value>, failure: Option<&Failure>) -> Result<()> {
        let size = result.map_or(0, json::size) + failure.map_or(0, |failure| failure.message.len() as u64);
        if (!is_hashed && size <= MAX_RECORDED_BYTES as u64) || size > MAX_MESSAGE_BYTES as u64 {
            return Ok(());
        }
        let failure = failure.map(|failure| (failure.code.to_string(), failure.message.clone()));
        self.append(json!(Reply { result: Vec::from_iter(result.cloned()), failure }).to_string())
    }

    /// Gives a record its whole reply. False if neither the ledger nor this has all of its result.
    pub(crate) fn restore(&self, record: &mut Record) -> bool {
        let kept = self.read(2 * MAX_MESSAGE_BYTES as u64).and_then(|bytes| {
            serde_json::from_slice::<Reply>(bytes.trim_ascii_end().rsplit(|byte| *byte == b'\n').next()?).ok()
        });
        let is_cut = record.result.is_some() && (record.is_hashed || record.result_digest.is_some());
        let is_whole = !is_cut && record.gone(Part::Result).is_none();
        let Some(Reply { mut result, failure }) = kept else { return is_whole };
        (record.result, record.result_digest) = (result.pop(), None);
        if let Some((code, message)) = failure {
            record.failure = Some(Failure::new(Code::stored(&code), message));
        }
        true
    }

    /// Empties it, so that it is removed unless it is set again.
    pub(crate) fn clear(&self) -> Result<()> {
        self.file.set_len(0).cannot("write", &self.path)
    }

    fn append(&self, line: String) -> Result<()> {
        (&self.file).write_all((line + "\n").as_bytes()).cannot("write", &self.path)
    }

    fn read(&self, most: u64) -> Option<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        file.rewind().and_then(|()| file.take(most).read_to_end(&mut bytes)).ok().map(|_| bytes)
    }
}

impl Drop for Reminder {
    fn drop(&mut self) {
        if self.file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            // What cannot be removed now is swept by a later pruning.
            let _ = fs::remove_file(&self.path);
        }
    }
}
