//! The processes of a confined server, and a call on one.
//!
//! A [`Resident`] is one long-lived process. It takes one call at a time, since whatever it writes or sends must be
//! that call's own. Before a call is admitted, the resident is woken: what it has written since the last call goes on
//! record, and it is started if need be. The call then has a [`Hold`] on it, until the call's changes are settled.
//!
//! What a process has seen stays in its memory, so each run with a draft or a workspace has a resident of its own. So do
//! replays.

mod hold;
mod resident;

use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::hold::Hold;
pub(crate) use self::resident::{Keeper, OwnCall, Resident, Settled, Waking};
use crate::upstream::Snapshot;

/// By the run that has each one to itself, if any does. The one that was used last comes last.
#[derive(Default)]
pub(super) struct Residents(Mutex<Vec<(Option<String>, Arc<Resident>)>>);

impl Residents {
    /// A run's own resident, or the one that all other calls share. This may block, to end those past the `most`.
    pub(super) fn of(&self, snapshot: &Arc<Snapshot>, own: Option<&str>, most: usize) -> Arc<Resident> {
        let mut all = self.0.lock();
        let known = all.iter().position(|(run, _)| run.as_deref() == own).map(|place| all.remove(place).1);
        let resident = known.unwrap_or_else(|| Resident::new(snapshot.clone()));
        all.push((own.map(str::to_owned), resident.clone()));
        let is_spare = |(run, resident): &(Option<String>, Arc<Resident>)| run.is_some() && resident.is_free();
        let (mut excess, mut spare) =
            (all.iter().filter(|(run, _)| run.is_some()).count().saturating_sub(most), Vec::new());
        while excess > 0
            && let Some(place) = all[..all.len() - 1].iter().position(is_spare)
        {
            spare.push(all.remove(place).1);
            excess -= 1;
        }
        drop(all);
        spare.iter().for_each(|spare| spare.stop());
        resident
    }

    pub(super) fn stop(&self) {
        let all = std::mem::take(&mut *self.0.lock());
        std::thread::scope(|scope| all.iter().for_each(|(_, resident)| drop(scope.spawn(|| resident.stop()))));
    }
}
