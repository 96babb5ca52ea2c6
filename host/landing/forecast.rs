//! Whether a call's changes could land, or be undone, as the files are now. It takes no lock and writes nothing, so a
//! landing checks again.

use super::folders::Folders;
use super::plan::Direction;
use super::planner;
use crate::contract::change::{ChangeSet, Entry};
use crate::contract::limits::{MAX_FORECAST_BYTES, MAX_FORECAST_PATHS};
use crate::contract::{Error, Result};
use crate::ledger::CallId;

pub(crate) enum Forecast {
    Clear,
    /// A landing would stop with this error.
    Blocked(Error),
    /// The changes are too large for what is left of the allowance.
    Unchecked,
}

/// Makes forecasts until its allowance of work is spent.
pub(crate) struct Forecaster {
    paths: u64,
    bytes: u64,
}

impl Forecaster {
    pub(crate) fn new() -> Self {
        Self { paths: MAX_FORECAST_PATHS, bytes: MAX_FORECAST_BYTES }
    }

    /// Makes the checks with which a landing in this direction begins.
    pub(crate) fn forecast(&mut self, call: &CallId, set: &ChangeSet, direction: Direction) -> Forecast {
        let inverse = (direction == Direction::Undo).then(|| set.inverse());
        let set = inverse.as_ref().unwrap_or(set);
        let paths = (set.changes.len() + set.moves.len() + set.reads.len()) as u64;
        let sizes = set.changes.iter().map(|change| match &change.before {
            Some(Entry::File { content, .. }) => content.size,
            _ => 0,
        });
        let left = self.paths.checked_sub(paths).zip(self.bytes.checked_sub(sizes.fold(0, u64::saturating_add)));
        let Some(left) = left else { return Forecast::Unchecked };
        (self.paths, self.bytes) = left;
        check(call, set, direction).map_or_else(Forecast::Blocked, |()| Forecast::Clear)
    }
}

/// Whether the files are as the call found them, so that its changes could land.
pub(crate) fn is_as_found(call: &CallId, set: &ChangeSet) -> bool {
    check(call, set, Direction::Land).is_ok()
}

fn check(call: &CallId, set: &ChangeSet, direction: Direction) -> Result<()> {
    planner::plan(call, set, direction, &mut Folders::new(&set.roots)).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::change::{Change, Place};

    #[test]
    fn a_forecast_writes_nothing_and_stops_when_its_allowance_is_spent() {
        let folder = tempfile::tempdir().unwrap();
        let place = Place { mount: "workspace".parse().unwrap(), path: "link".into() };
        let set = ChangeSet {
            roots: [(place.mount.clone(), folder.path().canonicalize().unwrap())].into(),
            changes: vec![Change { place, before: None, after: Some(Entry::Link { target: "a".into() }) }],
            ..ChangeSet::default()
        };
        let (call, mut forecaster) = ("1-a".parse().unwrap(), Forecaster { paths: 2, bytes: 0 });
        assert!(matches!(forecaster.forecast(&call, &set, Direction::Land), Forecast::Clear));
        assert!(matches!(forecaster.forecast(&call, &set, Direction::Undo), Forecast::Blocked(_)));
        assert!(matches!(forecaster.forecast(&call, &set, Direction::Land), Forecast::Unchecked));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
