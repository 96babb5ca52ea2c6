//! What would stop a call's approval or its undo now. The decision itself checks again.

use super::Records;
use crate::contract::{Code, Error, Fate, Result, Time};
use crate::landing::{Direction, Forecast, Forecaster};
use crate::ledger::{Record, Whose};
use crate::operator::check_undo_order;
use crate::runtime::call::recheck;
use crate::runtime::toolset::Toolset;

impl Records {
    /// For each waiting call, what its approval would find in the way: its pin, its age or its files.
    pub(crate) fn obstacles(&self, waiting: &[Record]) -> Result<Vec<Option<Error>>> {
        let (toolset, mut forecaster) = (self.core.toolset()?, Forecaster::new());
        Ok(waiting.iter().map(|call| self.check(&toolset, call, &mut forecaster).err()).collect())
    }

    /// What stands in the way of approving one call, or of undoing it if it has landed. This also judges each path
    /// against the mounts and protected names of now, which in a fleet costs an exchange.
    pub(super) fn obstacle(&self, toolset: &Toolset, call: &Record) -> Option<Error> {
        let checked = self.check(toolset, call, &mut Forecaster::new()).and_then(|()| {
            let staged = call.subject.as_ref().filter(|_| call.fate == Some(Fate::Pending));
            match (staged, staged.map(|_| self.core.ledger.bundle(&call.id)).transpose()?.flatten()) {
                (Some(subject), Some(bundle)) => {
                    let workspace = self.core.ledger.workspace(&call.run)?;
                    recheck::may_land(&self.core, workspace.as_ref(), &call.tool, subject, &bundle.set).map(drop)
                }
                _ => Ok(()),
            }
        });
        checked.err()
    }

    fn check(&self, toolset: &Toolset, call: &Record, forecaster: &mut Forecaster) -> Result<()> {
        let ledger = &self.core.ledger;
        let may_go_on = || recheck::may_go_on(toolset, call, |subject| ledger.facts(subject)).map(drop);
        let direction = match call.fate {
            _ if call.whose == Whose::Elsewhere => return Ok(()),
            Some(Fate::Held) if call.started < Time::now().before(toolset.settings.retention.age) => {
                let message = "it was held for longer than `age` under [retention] in toolpen.toml";
                return Err(Error::refused(Code::Pruned, message));
            }
            Some(Fate::Held) => return may_go_on(),
            Some(Fate::Pending) => may_go_on().map(|()| Direction::Land)?,
            Some(Fate::Landed) if ledger.run_changes(&call.run)?.merge_of(&call.id).is_some() => {
                let message =
                    "its approval merged its changes or chose among them, and is undone only whole, with its run";
                return Err(Error::refused(Code::WrongOutcome, message));
            }
            Some(Fate::Landed) => Direction::Undo,
            _ => return Ok(()),
        };
        let gone = || Error::refused(Code::Pruned, "its changes are no longer kept");
        let set = ledger.bundle(&call.id)?.ok_or_else(gone)?.set;
        if direction == Direction::Undo {
            check_undo_order(ledger, &call.id, &set)?;
        }
        match forecaster.forecast(&call.id, &set, direction) {
            Forecast::Blocked(error) => Err(error),
            Forecast::Clear | Forecast::Unchecked => Ok(()),
        }
    }
}
