//! Finding all that a pack or a key has touched.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::Records;
use super::subject::Recognised;
use crate::contract::change::Place;
use crate::contract::limits::{MAX_COUNTED_CALLS, MAX_INCIDENT_ROWS};
use crate::contract::{EventKind, Fate, Outcome, Purpose, Result, Time, Trace};
use crate::ledger::{
    Action, Bundle, CallId, Decided, Exposure, Filter, PastDecision, Record, Revocation, Weight, Whose,
};

/// How many calls an incident lists.
const LATEST: usize = 15;

#[derive(Default, Serialize)]
pub(crate) struct BlastRadius {
    /// A digest, or a key's fingerprint.
    pub(crate) revoked: String,
    /// Whether a pin, a held update, a trust root or a record here has that digest or key.
    pub(crate) known: bool,
    /// False for a server. What it did is not seen, so `files` is empty and `hosts` has only its own address.
    pub(crate) observed: bool,
    /// Its own revocation, or else that of its publisher's key.
    #[serde(skip)]
    pub(crate) revocation: Option<Revocation>,
    /// The pinned packs that it stops.
    pub(crate) packs: Vec<String>,
    /// The calls that ran it, newest first.
    pub(crate) calls: Vec<RanCall>,
    /// The runs that had it in their toolset, and never ran it.
    pub(crate) only_shown: Vec<Exposure>,
    /// Real paths, of the calls that have not been undone.
    pub(crate) files: BTreeSet<String>,
    pub(crate) hosts: BTreeSet<String>,
    /// Staged calls, which can no longer land.
    pub(crate) staged: Vec<CallId>,
    /// The commands that undo its landed calls, in the order in which to run them.
    pub(crate) undo: Vec<String>,
    /// The landed calls that only another host can undo, by that host, newest first.
    pub(crate) undo_elsewhere: BTreeMap<String, Vec<CallId>>,
    /// Landed calls whose pre-images have been pruned, and calls that only sent what cannot be taken back.
    pub(crate) cannot_undo: Vec<CallId>,
    /// The calls that landed, and have been undone.
    pub(crate) undone: Vec<CallId>,
    /// The stopped packs that have an earlier pin to return to.
    pub(crate) can_roll_back: Vec<String>,
    /// The folders that its skills were exported to. Each holds them until it is exported to again.
    pub(crate) exports: BTreeSet<String>,
    /// Calls before this time may be missing from the report.
    pub(crate) records_pruned_before: Option<String>,
}

pub(crate) struct Incident {
    /// Its packs, hosts and exports are whole. The rest is of the latest calls that had effects.
    pub(crate) radius: BlastRadius,
    pub(crate) has_all_files: bool,
    /// Whether its lists of calls that are undone, or cannot be, are whole.
    pub(crate) has_all_calls: bool,
    /// How many calls ran it, and how many were refused or never approved.
    pub(crate) ran: u64,
    pub(crate) unrun: u64,
    /// Whether those counts stopped short of their limit.
    pub(crate) has_counted_all: bool,
    /// The latest calls, as rows. These and the runs are newest first.
    pub(crate) calls: Vec<Record>,
    pub(crate) runs: Vec<Exposure>,
    pub(crate) has_all_runs: bool,
    /// The landed calls, in the order in which to undo them.
    pub(crate) undoable: Vec<CallId>,
}

#[derive(Serialize)]
pub(crate) struct RanCall {
    pub(crate) id: CallId,
    pub(crate) tool: String,
    pub(crate) outcome: Outcome,
    pub(crate) fate: Option<Fate>,
    pub(crate) started: Time,
    pub(crate) client: String,
    pub(crate) run: String,
    pub(crate) host: String,
}

impl BlastRadius {
    /// A sentence on each reason why its lists may not be the whole truth.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let unknown = "No pin, held update, trust root or record here has this digest or key. Check it for a slip.";
        let unseen = "It is a server with no sandbox, so toolpen cannot see which files it changed or which hosts it \
                      contacted.";
        let pruned = self.records_pruned_before.iter();
        let pruned =
            pruned.map(|time| format!("Records from before {time} have been pruned, so calls may be missing."));
        let fixed = [(!self.known).then_some(unknown), (!self.observed).then_some(unseen)];
        fixed.into_iter().flatten().map(str::to_owned).chain(pruned).collect()
    }
}

impl Records {
    pub(crate) fn revocations(&self) -> Result<Vec<Revocation>> {
        Ok(self.core.ledger.revocations()?.into_values().collect())
    }

    /// All that a pack or a key has touched, whether or not it is revoked.
    pub(crate) fn blast_radius(&self, subject: String) -> Result<BlastRadius> {
        let (ledger, mut radius) = (&self.core.ledger, self.outline_radius(&subject)?);
        let filter = Filter { subject: Some(subject.clone()), weight: Weight::Traced, ..Filter::default() };
        ledger.each_call(filter, |call| {
            self.add_to(&mut radius, call);
            Ok(())
        })?;
        let ran: HashSet<&String> = radius.calls.iter().map(|call| &call.run).collect();
        let shown = ledger.runs_exposed_to(&subject, usize::MAX)?.0.into_iter().rev();
        let only_shown = shown.filter(|run| !ran.contains(&run.run)).collect();
        let undo = self.undoable(&subject, &radius)?.iter().map(|call| format!("toolpen undo {call}")).collect();
        Ok(BlastRadius { only_shown, undo, ..radius })
    }

    /// The latest of what a pack or a key has touched. It is no slower on a large ledger.
    pub(crate) fn incident(&self, subject: &str) -> Result<Incident> {
        let (ledger, mut radius) = (&self.core.ledger, self.outline_radius(subject)?);
        let filter = Filter { subject: Some(subject.to_owned()), ..Filter::default() };
        let (landed, mut has_all_files) = self.latest_traces(Filter { fate: Some(Fate::Landed), ..filter.clone() })?;
        for call in landed {
            has_all_files &= radius.files.len() < MAX_INCIDENT_ROWS;
            if radius.files.len() < MAX_INCIDENT_ROWS {
                self.add_to(&mut radius, call);
            }
        }
        // The calls that were undone, and those that may have sent a request and landed no file.
        let (mut others, mut has_all_calls) = (Vec::new(), has_all_files);
        for (outcome, fate) in
            [(None, Some(Fate::Undone)), (Some(Outcome::Landed), None), (Some(Outcome::Failed), None)]
        {
            let (calls, is_all) =
                self.latest_traces(Filter { outcome, is_outcome_current: true, fate, ..filter.clone() })?;
            others.extend(calls.into_iter().filter(|call| call.fate != Some(Fate::Landed)));
            has_all_calls &= is_all;
        }
        others.sort_by_key(|call| std::cmp::Reverse(call.started));
        others.into_iter().for_each(|call| self.add_to(&mut radius, call));
        let (runs, has_all_runs) = ledger.runs_exposed_to(subject, MAX_INCIDENT_ROWS)?;
        let [ran, unrun] = ledger.count_calls(subject, MAX_COUNTED_CALLS)?;
        Ok(Incident {
            ran,
            unrun,
            has_counted_all: ran + unrun < MAX_COUNTED_CALLS,
            has_all_calls,
            calls: self.rows(&ledger.page(&Filter { limit: LATEST, weight: Weight::Brief, ..filter })?.records)?,
            undoable: self.undoable(subject, &radius)?,
            runs,
            has_all_runs,
            has_all_files,
            radius,
        })
    }

    fn undoable(&self, subject: &str, radius: &BlastRadius) -> Result<Vec<CallId>> {
        let cannot: HashSet<&CallId> = radius.cannot_undo.iter().collect();
        Ok(self.core.ledger.undoable(subject)?.into_iter().filter(|call| !cannot.contains(call)).collect())
    }

    /// The part that needs no call's record.
    fn outline_radius(&self, subject: &str) -> Result<BlastRadius> {
        let (ledger, toolset) = (&self.core.ledger, self.core.toolset()?);
        let stopped = toolset.lock.pins.iter().filter(|pin| pin.subjects().iter().any(|own| own == subject));
        let packs: Vec<String> = stopped.map(|pin| pin.name.to_string()).collect();
        let Recognised { is_known, is_unconfined, revocation } = self.recognise(subject)?;
        Ok(BlastRadius {
            revoked: subject.to_owned(),
            known: is_known,
            observed: !is_unconfined,
            revocation,
            can_roll_back: packs.iter().filter(|pack| toolset.earlier_pin(pack).is_some()).cloned().collect(),
            packs,
            hosts: ledger.contacts(subject)?,
            exports: self.exports_of(&toolset.lock.packs_of(subject))?,
            records_pruned_before: self.pruned_before()?,
            ..BlastRadius::default()
        })
    }

    /// The folders that skills of these packs were exported to.
    fn exports_of(&self, packs: &BTreeSet<&str>) -> Result<BTreeSet<String>> {
        let holds_one = |export: &PastDecision| match export.typed() {
            Some(Action::Export { packs: exported, .. }) => exported.iter().any(|pack| packs.contains(&**pack)),
            _ => false,
        };
        Ok(self
            .core
            .ledger
            .decisions(Decided::Exports)?
            .into_iter()
            .filter(holds_one)
            .map(|export| export.subject)
            .collect())
    }

    /// The real paths of those of a call's files that a person has chosen to land.
    fn chosen_files(&self, run: &str, call: &CallId) -> Vec<String> {
        let Ok(changes) = self.core.ledger.run_changes(run) else { return Vec::new() };
        let batches = changes.landed().into_iter().filter(|batch| batch.stands_for().contains(call));
        let own = |Bundle { set, .. }| {
            let places = set.places().filter(|place| set.authors_of(place).contains(&call.to_string()));
            Vec::from_iter(places.filter_map(|place| Some(set.real_path(place)?.display().to_string())))
        };
        batches.filter_map(|batch| self.core.ledger.changes_of(batch).ok()).flat_map(own).collect()
    }

    fn add_to(&self, radius: &mut BlastRadius, call: Record) {
        let has_run = call.has_run();
        let Record { id, tool, outcome, started, client, run, fate, trace, purpose, host, whose, .. } = call;
        match fate {
            _ if purpose == Purpose::Explore => {}
            Some(Fate::Pending | Fate::Held | Fate::Drafted) => radius.staged.push(id.clone()),
            Some(Fate::Undone) => radius.undone.push(id.clone()),
            None | Some(Fate::Approved) if outcome == Outcome::Landed || trace.has_sent_unsafe() => {
                radius.cannot_undo.push(id.clone())
            }
            Some(Fate::PartlyLanded) => radius.files.extend(self.chosen_files(&run, &id)),
            Some(Fate::Landed) if whose == Whose::Elsewhere => {
                radius.files.extend(changed(&trace).map(|path| format!("{host}:{path}")));
                radius.undo_elsewhere.entry(host.clone()).or_default().push(id.clone());
            }
            Some(Fate::Landed) => match self.core.ledger.bundle(&id).ok().flatten() {
                Some(bundle) if bundle.set.is_empty() => radius.cannot_undo.push(id.clone()),
                Some(bundle) => {
                    // As in a diff, a folder is not named beside the files that came or went with it.
                    let parents: HashSet<Place> = bundle.set.places().map(Place::parent).collect();
                    let places = bundle.set.places().filter(|place| !parents.contains(place));
                    let real = places.filter_map(|place| bundle.set.real_path(place));
                    radius.files.extend(real.map(|path| path.display().to_string()));
                }
                None => {
                    radius.files.extend(changed(&trace).map(str::to_owned));
                    radius.cannot_undo.push(id.clone());
                }
            },
            _ => {}
        }
        if has_run {
            radius.calls.push(RanCall { id, tool, outcome, fate, started, client, run, host });
        }
    }
}

fn changed(trace: &Trace) -> impl Iterator<Item = &str> {
    trace.effects().filter(|effect| effect.kind != EventKind::Request).map(|effect| effect.path.as_str())
}
