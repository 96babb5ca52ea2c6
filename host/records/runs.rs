//! Reading runs: a list of them, and all that one did.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Records;
use crate::contract::change::ChangeSet;
use crate::contract::limits::{MAX_RUN_CALLS_READ, MAX_RUN_READS_LISTED};
use crate::contract::{EventKind, Fate, Result, Time, is_safe_method};
use crate::ledger::{CallId, Exposure, Filter, Record, Request, RunSummary, Weight};
use crate::operator::run::{self, RunView};
use crate::review::patch::{self, Names};
use crate::scratch::layer::{Blobs, Stacking};

#[derive(Serialize)]
pub(crate) struct ListedRun {
    #[serde(flatten)]
    pub(crate) summary: RunSummary,
    /// How many paths its net change has on this host, landed or waiting. None if some of its changes are not kept here.
    pub(crate) files: Option<usize>,
}

/// All that is known of one run. `D` is the form of a diff.
pub(crate) struct RunReport<D = String> {
    pub(crate) summary: RunSummary,
    pub(crate) changes: RunView<D>,
    /// The files that it read and the folders that it listed, as its tools saw them.
    pub(crate) reads: BTreeSet<String>,
    /// False if it may have read more than is listed.
    pub(crate) has_all_reads: bool,
    pub(crate) sent: Vec<Sent>,
    /// False if it sent more than is listed.
    pub(crate) has_all_sent: bool,
    /// Another host of the fleet that has some of its changes.
    pub(crate) other_host: Option<String>,
    /// Set if records have been pruned from a time at which the run had begun.
    pub(crate) pruned_before: Option<Time>,
}

/// An HTTP request, or a call of a server.
#[derive(Serialize)]
pub(crate) struct Sent {
    pub(crate) call: CallId,
    pub(crate) tool: String,
    #[serde(flatten)]
    pub(crate) request: Request,
}

impl Sent {
    /// Whether it may have changed something, which no undo takes back.
    pub(crate) fn is_irreversible(&self) -> bool {
        !is_safe_method(&self.request.method)
    }
}

impl Records {
    /// The runs that have made a call, the latest to begin first.
    pub(crate) fn runs(&self, before: Option<&str>, limit: usize) -> Result<Vec<ListedRun>> {
        let with_files = |summary: RunSummary| Ok(ListedRun { files: self.count_files(&summary)?, summary });
        self.core
            .ledger
            .latest_runs(before, limit)?
            .iter()
            .map(|begun| with_files(self.core.ledger.run_summary(&begun.run)?))
            .collect()
    }

    /// The latest runs to begin, without counting their calls.
    pub(crate) fn latest_runs(&self, limit: usize) -> Result<Vec<Exposure>> {
        self.core.ledger.latest_runs(None, limit)
    }

    /// All that is known of a run. Each diff is cut after about `room` bytes.
    pub(crate) fn run(&self, run: &str, room: usize) -> Result<RunReport> {
        self.run_with(run, |_, set, blobs| patch::patch(set, &|blob| blobs.read(blob), room))
    }

    /// A run, with one page of the diff that has landed and one of that which waits.
    pub(crate) fn run_pages(
        &self,
        run: &str,
        from: impl Fn(Stacking) -> patch::Cursor,
    ) -> Result<RunReport<patch::Page>> {
        self.run_with(run, |stacking, set, blobs| patch::page(set, &|blob| blobs.read(blob), from(stacking)))
    }

    fn run_with<D>(&self, id: &str, show: impl Fn(Stacking, &ChangeSet, &Blobs) -> Result<D>) -> Result<RunReport<D>> {
        let ledger = &self.core.ledger;
        let (summary, changes) = (ledger.run_summary(id)?, run::view(&self.core, id, show)?);
        let (mut reads, mut has_all_reads) = (BTreeSet::new(), summary.calls <= MAX_RUN_CALLS_READ as u64);
        let mut filter = Filter { run: Some(id.to_owned()), limit: 500, weight: Weight::Traced, ..Filter::default() };
        for _ in 0..MAX_RUN_CALLS_READ / filter.limit {
            let page = ledger.page(&filter)?;
            for call @ Record { trace, .. } in &page.records {
                // Nobody sees what an unconfined server reads, and a call's trace is recorded when it ends.
                let is_untraced = call.is_unfinished() || call.ran_unconfined();
                has_all_reads &= !is_untraced && trace.totals.reads == trace.reads().count() as u64;
                for read in trace.reads().filter(|read| read.kind != EventKind::Fetch) {
                    let has_room = reads.len() < MAX_RUN_READS_LISTED || reads.contains(&read.path);
                    has_all_reads &= has_room;
                    reads.extend(has_room.then(|| read.path.clone()));
                }
            }
            let Some(older) = page.older else { break };
            filter.before = Some(older);
        }
        let (senders, has_all_sent) = ledger.senders(id, MAX_RUN_CALLS_READ)?;
        let mut sent = Vec::new();
        for call in senders {
            let requests = ledger.requests(&call)?.into_iter();
            sent.extend(requests.map(|request| Sent { call: call.id.clone(), tool: call.tool.clone(), request }));
        }
        let mut elsewhere =
            [Fate::Landed, Fate::Drafted, Fate::Pending].into_iter().map(|fate| ledger.other_host_with(id, fate));
        let other_host = elsewhere.find_map(Result::transpose).transpose()?;
        let pruned_before = ledger.pruned_since_start(id)?;
        Ok(RunReport { summary, changes, reads, has_all_reads, sent, has_all_sent, other_host, pruned_before })
    }

    fn count_files(&self, run: &RunSummary) -> Result<Option<usize>> {
        let with_files = [Fate::Landed, Fate::PartlyLanded, Fate::Drafted, Fate::Pending];
        let calls: u64 = with_files.iter().map(|fate| run.count(*fate)).sum();
        if calls == 0 {
            return Ok(Some(0));
        }
        let (changes, mut paths) = (self.core.ledger.run_changes(&run.id)?, BTreeSet::new());
        let own = changes.records.iter().filter(|record| record.batch.is_none() && with_files.contains(&record.fate));
        for (stacking, records) in [(Stacking::Landed, changes.landed()), (Stacking::Waiting, changes.waiting())] {
            let Ok(net) = self.core.ledger.stack(stacking, &records).and_then(|layer| layer.net()) else {
                return Ok(None);
            };
            paths.extend(patch::files(&net.set, Names::of(&net.set)).iter().map(|file| net.set.real_path(&file.place)));
        }
        Ok((own.count() as u64 >= calls).then_some(paths.len()))
    }
}
