//! The only code that writes to a mount: landing a call's changes, undoing them, and recovering from a crash.
//!
//! Under a lock across processes, a landing
//! 1. checks that every file is as the call saw it ([`check`]);
//! 2. writes each new file under a hidden name near its place ([`stage`]);
//! 3. makes the journal durable, and renames everything into place, keeping what it displaces ([`apply`]);
//! 4. commits in the ledger, and removes the hidden files ([`clean`]).
//!
//! The ledger alone says whether it landed. After any failure or crash, [`Landing::recover`] asks it, and then either
//! finishes step 4 or undoes step 3 ([`reverse`]). No file is written in place, so no hard link is written through.

mod apply;
mod check;
mod clean;
mod folders;
mod journal;
mod plan;
mod reverse;
mod stage;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use self::folders::Folders;
use self::journal::{Journal, Phase};
pub(crate) use self::plan::Direction;
use self::plan::Plan;
use crate::contract::change::Place;
use crate::contract::files::FileLock;
use crate::contract::{Error, ErrorKind, Fate, Result, text};
use crate::ledger::{Bundle, CallId, Ledger};

pub(crate) struct Landing {
    journal: Journal,
    lock: PathBuf,
}

/// The right to write to mounts. Whatever a dead process left half done has been settled.
pub(crate) struct Turn<'a> {
    landing: &'a Landing,
    ledger: &'a Ledger,
    _lock: FileLock,
}

impl Landing {
    /// The journal lies in the bundles' folder, so that one sync of it makes both durable.
    pub(crate) fn new(bundles: &Path, lock: PathBuf) -> Self {
        Self { journal: Journal::new(bundles), lock }
    }

    /// Whether a landing is under way, or was when its process died.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.journal.exists()
    }

    pub(crate) fn turn<'a>(&'a self, ledger: &'a Ledger) -> Result<(Turn<'a>, Vec<String>)> {
        let turn = Turn { landing: self, ledger, _lock: FileLock::wait(&self.lock)? };
        let notes = self.recover(ledger)?;
        Ok((turn, notes))
    }

    /// Finishes or reverses the work in the journal, and says what it did. Any step can be repeated.
    fn recover(&self, ledger: &Ledger) -> Result<Vec<String>> {
        self.journal.discard_draft()?;
        let Some((phase, plan)) = self.journal.read()? else { return Ok(Vec::new()) };
        let mut folders = Folders::new(&plan.roots);
        let mut notes = Vec::new();
        if phase == Phase::Applying {
            let work = if plan.direction == Direction::Land { "landing" } else { "undo" };
            if is_committed(&plan, ledger).map_err(|error| self.stuck(&plan, &error))? {
                notes.push(format!("finished the interrupted {work} of the call {}", plan.call));
            } else {
                notes.push(format!("reversed the interrupted {work} of the call {}", plan.call));
                notes.extend(reverse::reverse(&plan, &mut folders).map_err(|error| self.stuck(&plan, &error))?);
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
        Error::environment("unsettled", message)
    }
}

impl Turn<'_> {
    /// Applies a call's changes, or their inverse, whole or not at all. They hold once `commit` has succeeded.
    /// Returns the folders that an undo left in place, since they hold other files by now.
    pub(crate) fn land(
        &self,
        call: &CallId,
        bundle: &Bundle,
        direction: Direction,
        commit: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Place>> {
        let inverse = (direction == Direction::Undo).then(|| bundle.set.inverse());
        let set = inverse.as_ref().unwrap_or(&bundle.set);
        let mut folders = Folders::new(&set.roots);
        let mut plan = check::plan(call, set, direction, &mut folders)?;

        let journal = &self.landing.journal;
        let attempt = || {
            journal.write(Phase::Staging, &plan)?;
            stage::stage(&mut plan, bundle, &mut folders)?;
            bundle.sync()?;
            journal.write(Phase::Applying, &plan)?;
            let kept = apply::apply(&plan, &mut folders)?;
            commit().map(|()| kept)
        };
        match attempt() {
            Ok(kept) => {
                // The changes have landed whatever happens here: the next command would finish the cleaning.
                if let Ok(notes) = clean::clean(&plan, Phase::Applying, &mut folders) {
                    notes.iter().for_each(|note| tracing::warn!("{}", text::one_line(note)));
                    let _ = journal.remove();
                }
                Ok(kept)
            }
            Err(error) => {
                let notes = self.landing.recover(self.ledger)?;
                // A commit can reach the disk and still report a failure.
                if !notes.is_empty() && is_committed(&plan, self.ledger)? && error.kind() == ErrorKind::Environment {
                    return Ok(Vec::new());
                }
                Err(notes.iter().skip(1).fold(error, |error, note| error.and(note)))
            }
        }
    }
}

fn is_committed(plan: &Plan, ledger: &Ledger) -> Result<bool> {
    let fate = if plan.direction == Direction::Land { Fate::Landed } else { Fate::Undone };
    Ok(ledger.own_call(&plan.call)?.fate == Some(fate))
}

/// Marks a point at which a test makes a landing die, or its disk fail.
fn step() -> std::io::Result<()> {
    #[cfg(test)]
    tests::inject()?;
    Ok(())
}
