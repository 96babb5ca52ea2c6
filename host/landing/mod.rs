//! The only code that writes to a mount: landing a call's changes, undoing them, and recovering from a crash.
//!
//! Under a lock across processes, a landing
//! 1. checks that every file is as the call saw it, and plans its steps ([`planner`], [`check`], [`databases`]);
//! 2. writes each new file under a hidden name near its place ([`stage`], [`permissions`]);
//! 3. makes those files and the journal durable, and renames everything into place, keeping what it displaces ([`apply`]);
//! 4. commits in the ledger, and removes the hidden files ([`clean`]).
//!
//! The ledger alone says whether it landed. After any failure or crash, [`Landing::recover`] asks it, and then either
//! finishes step 4 or undoes step 3 ([`reverse`]). A move renames the file or folder itself. An edit replaces the file,
//! so that no hard link is written through; [`overwrite`] has the two exceptions. [`forecast`] takes step 1 alone.
//!
//! Many calls land as one in the same way, once [`rebase`] has fitted their net changes to the real files.

mod apply;
mod check;
mod clean;
mod databases;
mod folders;
mod forecast;
mod journal;
mod overwrite;
mod permissions;
mod plan;
mod planner;
mod rebase;
mod reverse;
mod stage;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use self::folders::Folders;
pub(crate) use self::forecast::{Forecast, Forecaster, is_as_found};
use self::journal::Journal;
pub(crate) use self::plan::Direction;
use self::plan::{Phase, Plan};
pub(crate) use self::rebase::{Rebased, rebase, unlisted_cargo};
use self::stage::Staged;
use crate::contract::change::Place;
use crate::contract::{Code, Error, ErrorKind, Fate, Purpose, Result};
use crate::ledger::{Bundle, CallId, Ledger, Record};
use crate::os::lock::FileLock;

pub(crate) struct Landing {
    journal: Journal,
    lock: PathBuf,
    has_told_of_journal: AtomicBool,
}

/// The right to write to mounts. Whatever a dead process left half done has been settled.
pub(crate) struct Turn<'a> {
    landing: &'a Landing,
    ledger: &'a Ledger,
    _lock: FileLock,
}

/// What a person should know of a landing or an undo that has succeeded.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Landed {
    /// The folders that an undo left in place, since they hold other files by now.
    pub(crate) kept: Vec<Place>,
    /// A sentence on each file that did not land exactly as the changes describe it.
    pub(crate) notes: Vec<String>,
}

impl Landing {
    /// The journal lies in the bundles' folder, so that one sync of it makes both durable.
    pub(crate) fn new(bundles: &Path, lock: PathBuf) -> Self {
        Self { journal: Journal::new(bundles), lock, has_told_of_journal: false.into() }
    }

    /// Whether a landing is under way, or was when its process died.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.journal.exists()
    }

    /// Takes the landing lock, and recovers from any landing that was cut short. The notes say what recovery did.
    pub(crate) fn turn<'a>(&'a self, ledger: &'a Ledger) -> Result<(Turn<'a>, Vec<String>)> {
        let turn = Turn { landing: self, ledger, _lock: FileLock::wait(&self.lock, "the right to change files")? };
        let notes = self.recover(ledger)?;
        Ok((turn, notes))
    }

    /// Recovers from a landing whose process died, and says what it did. A live one is not waited for. Whoever reads a
    /// copy of the ledger is only told of it, once.
    pub(crate) fn settle_abandoned(&self, ledger: &Ledger) -> Result<Vec<String>> {
        if ledger.is_copy() {
            let is_news = self.is_unsettled() && !self.has_told_of_journal.swap(true, Ordering::Relaxed);
            let note =
                "this state has a landing that is not finished, which is left as it is: its files may be half changed";
            return Ok(Vec::from_iter(is_news.then(|| note.to_owned())));
        }
        let lock = if self.is_unsettled() { FileLock::try_take(&self.lock)? } else { None };
        lock.map_or(Ok(Vec::new()), |_lock| self.recover(ledger))
    }

    /// Finishes or reverses the work in the journal, and says what it did. Any step can be repeated.
    fn recover(&self, ledger: &Ledger) -> Result<Vec<String>> {
        self.journal.discard_draft()?;
        let Some((phase, mut plan)) = self.journal.read()? else { return Ok(Vec::new()) };
        ledger.follow_moves(&plan.call, &mut plan.roots);
        let mut folders = Folders::new(&plan.roots);
        let mut notes = Vec::new();
        if phase != Phase::Staging {
            let record = ledger.own_call(&plan.call).map_err(|error| self.stuck(&plan, &error))?;
            let work = match (record.purpose, plan.direction) {
                (Purpose::Batch, _) => format!("decision `{}` on the run {}", record.tool, record.run),
                (_, Direction::Land) => format!("landing of the call {}", plan.call),
                (_, Direction::Undo) => format!("undo of the call {}", plan.call),
            };
            if is_committed(&plan, &record) {
                notes.push(format!("finished the interrupted {work}"));
            } else {
                notes.push(format!("reversed the interrupted {work}"));
                let reversed = reverse::reverse(&plan, phase, &self.journal, &mut folders);
                notes.extend(reversed.map_err(|error| self.stuck(&plan, &error))?);
            }
        }
        notes.extend(clean::clean(&plan, phase, &mut folders).map_err(|error| self.stuck(&plan, &error))?);
        self.journal.remove()?;
        Ok(notes)
    }

    fn stuck(&self, plan: &Plan, cause: &Error) -> Error {
        let message = format!(
            "the interrupted work on the call {} cannot be settled: {cause}. Nothing runs until it is: mend that and \
             run any command, or check the call's files by hand and remove {}",
            plan.call,
            self.journal.path().display()
        );
        Error::environment(Code::Unsettled, message).caused_by(cause.clone())
    }
}

impl Turn<'_> {
    /// Applies a call's changes, or their inverse, whole or not at all. They hold once `commit` has succeeded.
    ///
    /// After an error no file has changed, unless [`leaves_changes`] says otherwise.
    pub(crate) fn land(
        &self,
        call: &CallId,
        bundle: &Bundle,
        direction: Direction,
        commit: impl FnOnce() -> Result<()>,
    ) -> Result<Landed> {
        let inverse = (direction == Direction::Undo).then(|| bundle.set.inverse());
        let set = inverse.as_ref().unwrap_or(&bundle.set);
        let mut folders = Folders::new(&set.roots);
        let mut plan = planner::plan(call, set, direction, &mut folders)?;

        let journal = &self.landing.journal;
        let attempt = || {
            journal.write(Phase::Staging, &plan, &[])?;
            let Staged { unsynced, notes } = stage::stage(&mut plan, bundle, &mut folders)?;
            // Recovery asks the ledger about the call, so its record must outlast a power cut too.
            let (log, log_path) = self.ledger.log()?;
            let staged = unsynced.iter().map(|(file, shown)| (file, shown.as_ref()));
            journal.write(
                Phase::Applying,
                &plan,
                &Vec::from_iter(staged.chain([bundle.file(), (&log, &*log_path)])),
            )?;
            drop(unsynced);
            let kept = apply::apply(&mut plan, journal, &mut folders)?;
            commit().map(|()| Landed { kept, notes })
        };
        match attempt() {
            Ok(mut landed) => {
                // The changes have landed whatever happens here: the next command would finish the cleaning.
                if let Ok(notes) = clean::clean(&plan, Phase::Applying, &mut folders) {
                    landed.notes.extend(notes);
                    let _ = journal.remove();
                }
                Ok(landed)
            }
            Err(error) => {
                let recovery = self.landing.recover(self.ledger)?;
                let Some((_, notes)) = recovery.split_first() else { return Err(error) };
                // A commit can reach the disk and still report a failure.
                if is_committed(&plan, &self.ledger.own_call(call)?) && error.kind() == ErrorKind::Environment {
                    return Ok(Landed { kept: Vec::new(), notes: notes.to_vec() });
                }
                Err(if notes.is_empty() { error } else { partly_reversed(&error, notes) })
            }
        }
    }
}

/// Whether files may differ, after a landing that failed with this error, from what they were before it.
pub(crate) fn leaves_changes(error: &Error) -> bool {
    matches!(error.code, Code::PartlyReversed | Code::Unsettled)
}

/// The error for a landing that was not wholly reversed. The model reads it, so it names no path of the host's.
fn partly_reversed(cause: &Error, notes: &[String]) -> Error {
    let cause = if cause.code == Code::Conflict { cause.for_model().message } else { "a step failed".to_owned() };
    let message = format!(
        "{cause}, so the changes were taken back, but not all could be: {}. Nothing is lost: compare these files and \
         merge them by hand",
        notes.join(". ")
    );
    Error::refused(Code::PartlyReversed, message).shown_to_model()
}

fn is_committed(plan: &Plan, record: &Record) -> bool {
    record.fate == Some(if plan.direction == Direction::Land { Fate::Landed } else { Fate::Undone })
}

/// Marks a point at which a test makes a landing die, or its disk fail.
fn step() -> std::io::Result<()> {
    #[cfg(test)]
    tests::inject()?;
    Ok(())
}
