//! The runs that one client names in its requests, so that one connection serves many conversations.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Session;
use crate::contract::run::NamedRun;
use crate::contract::{Limit, Result};
use crate::runtime::run::Run;

/// A run that has had no request for this long may be dropped from memory.
const IDLE: Duration = Duration::from_secs(3600);

/// One client's named runs that are in memory, each with the time of its last request. The ledger has all that a run
/// needs, so one that is dropped goes on at its next request.
#[derive(Default)]
pub(crate) struct NamedRuns(Mutex<HashMap<String, (Arc<Run>, Instant)>>);

/// What a request does in its run.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    /// It fixes the run's workspace only if it names a subfolder.
    Lists,
    /// The first call fixes the run's workspace.
    Calls,
}

impl Session {
    /// The session of a run that this one's client has named. It fails if that run is another client's, or has another
    /// subfolder.
    pub(crate) async fn named(&self, runs: &NamedRuns, named: NamedRun, used: Use) -> Result<Self> {
        let (NamedRun { id, within }, parent) = (named, &self.0.run);
        let new = || parent.named_by_client(&id).in_fleet_if(self.is_in_fleet());
        let run = runs.get_or_add(id.as_str(), self.host_limits().size(Limit::Runs), new);
        let session = Self(self.0.for_named_run(run));
        match session.0.run.workspace.get() {
            Some(fixed) => {
                let fixed = fixed.as_ref().and_then(|own| own.within.as_ref());
                session.0.run.check_within(fixed, within.as_ref())?;
            }
            None => {
                let check = move |Self(runner): &Self| match used {
                    Use::Lists if within.is_none() => runner.run.find_workspace(&runner.core, None).map(drop),
                    Use::Lists | Use::Calls => runner.run.enter(&runner.core, within.as_ref()),
                };
                session.blocking(check).await?;
            }
        }
        Ok(session)
    }
}

impl NamedRuns {
    fn get_or_add(&self, id: &str, limit: usize, new: impl FnOnce() -> Run) -> Arc<Run> {
        let (mut all, now) = (self.0.lock(), Instant::now());
        if let Some((run, used)) = all.get_mut(id) {
            *used = now;
            return run.clone();
        }
        // Just before the table would grow, so that a new run seldom pays for a look at all the others.
        if all.len() == all.capacity() {
            all.retain(|_, (_, used)| now - *used < IDLE);
        }
        if all.len() >= limit {
            let oldest = all.iter().min_by_key(|(_, (_, used))| *used).map(|(id, _)| id.clone());
            oldest.inspect(|id| drop(all.remove(id)));
        }
        all.entry(id.to_owned()).or_insert((new().into(), now)).0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_the_limit_the_run_that_was_used_longest_ago_leaves_memory() {
        let runs = NamedRuns::default();
        for id in ["a", "b", "a", "c"] {
            runs.get_or_add(id, 2, || Run::new("client", Some(id), Default::default()).unwrap());
        }
        assert_eq!(["a", "b", "c"].map(|id| runs.0.lock().contains_key(id)), [true, false, true]);
    }
}
