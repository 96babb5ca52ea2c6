//! Landing many calls' net changes as one, with every step of their fates in the same commit.

use crate::contract::change::ChangeSet;
use crate::contract::{Fate, Result};
use crate::landing::{Direction, Turn};
use crate::ledger::{Action, Batch, Bundle, CallId, FateStep, Settlement};
use crate::operator::Operator;
use crate::policy;
use crate::scratch::layer::Blobs;

/// A decision on a run that only waits to be carried out.
pub(super) struct Work<'a> {
    pub(super) run: &'a str,
    pub(super) batch: Batch,
    /// They start from the real files as they are.
    pub(super) changes: ChangeSet,
    /// What stays in the draft in place of some calls, and those calls.
    pub(super) rest: Option<(ChangeSet, Vec<CallId>)>,
    pub(super) blobs: &'a Blobs,
    pub(super) steps: &'a [FateStep],
}

impl Operator {
    /// Gives the batch's id, and a note on each file that did not land just as its changes say. `action` is given that
    /// id, and the client through which the person decided.
    pub(super) fn land_batch(
        &self,
        turn: &Turn,
        Work { run, batch, changes, rest, blobs, steps }: Work,
        action: impl FnOnce(CallId, String) -> Action,
    ) -> Result<(CallId, Vec<String>)> {
        let (ledger, client, mut started) = (&self.core.ledger, self.runner.run.client(), Vec::new());
        let mut keep = |batch: &Batch, changes| -> Result<(CallId, Bundle)> {
            let id = ledger.start_batch(run, &client, batch)?;
            started.push(id.clone());
            let mut writer = ledger.start_bundle(&id)?;
            let changes = blobs.write(changes, &mut writer.out)?;
            Ok((id, writer.finish(changes)?))
        };
        let land = || {
            let (id, bundle) = keep(&batch, changes)?;
            let rest = rest.map(|(changes, calls)| keep(&Batch::Rest { calls }, changes)).transpose()?;
            rest.iter().try_for_each(|(_, bundle)| bundle.sync_with_name())?;
            // Calls that land just as they were keep their own changes.
            let kept = (!matches!(batch, Batch::Approval { .. })).then_some(bundle.kept);
            let mut batches = vec![(&id, Fate::Landed, kept)];
            batches.extend(rest.iter().map(|(id, bundle)| (id, Fate::Drafted, Some(bundle.kept))));
            let decision = policy::decision(action(id.clone(), client.clone()), None, run);
            let commit = || ledger.settle_run(&Settlement { run, steps, batches, decision });
            let notes = turn.land(&id, &bundle, Direction::Land, commit)?.notes;
            self.core.record_leftovers(&id, &notes);
            Ok((id, notes))
        };
        let landed = land();
        for id in &started {
            // A record that cannot be completed stays unfinished, which is true too.
            let _ = landed.as_ref().err().map(|error| ledger.abandon_batch(id, error));
            ledger.discard_bundle(id);
        }
        landed
    }
}
