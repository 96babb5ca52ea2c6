//! A run's changes as this host keeps them: which calls wait, which have landed, and in what order they stack.

use std::collections::{HashMap, HashSet};

use rusqlite::params;
use serde_json::json;

use crate::contract::{Code, Digest, Error, Fate, Purpose, Result, Time};
use crate::ledger::batches::{Batch, FateStep};
use crate::ledger::columns::Json;
use crate::ledger::local::database::{Statements, Transaction};
use crate::ledger::local::drafts::DraftState;
use crate::ledger::record::{CallId, Subject};
use crate::ledger::{Bundle, Ledger};
use crate::scratch::layer::{Layer, Stacking};

/// Each of a run's records that has a fate, in the order in which they last changed.
pub(crate) struct RunChanges {
    pub(crate) run: String,
    pub(crate) records: Vec<Changer>,
    pub(crate) draft: Option<DraftState>,
    positions: HashMap<CallId, usize>,
}

/// A call or a batch that has, or had, changes.
#[derive(Clone)]
pub(crate) struct Changer {
    pub(crate) id: CallId,
    pub(crate) tool: String,
    /// None for a batch.
    pub(crate) subject: Option<Subject>,
    pub(crate) batch: Option<Batch>,
    pub(crate) fate: Fate,
    /// The digest of its kept changes, and since when they are kept. None once they are pruned.
    kept: Option<(Digest, Time)>,
    /// Its place in the order of landings.
    landed: Option<i64>,
}

impl Ledger {
    pub(crate) fn run_changes(&self, run: &str) -> Result<RunChanges> {
        self.run_changes_since(run, None)
    }

    /// If the run's draft has only grown since it was in the state `known`, this gives just the records since then.
    pub(crate) fn run_changes_since(&self, run: &str, known: Option<DraftState>) -> Result<RunChanges> {
        self.local.read_unflushed(|db| {
            let _same_moment = db.unchecked_transaction()?;
            let draft = db.draft(run)?;
            let since = known.filter(|known| draft.is_some_and(|draft| draft.base == known.base));
            let records = changers(db, run, since.map_or(0, |known| known.version))?;
            let positions = records.iter().map(|record| record.id.clone()).zip(0..).collect();
            Ok(RunChanges { run: run.to_owned(), records, draft, positions })
        })
    }

    pub(crate) fn draft(&self, run: &str) -> Result<Option<DraftState>> {
        self.local.read_unflushed(|db| db.draft(run))
    }

    /// Whether a run's draft is still as it was `known`. False too if that cannot be told without waiting.
    pub(crate) fn is_draft_seen_as(&self, run: &str, known: Option<DraftState>) -> bool {
        self.local.database.read_if_free(|db| db.draft(run)) == Some(known)
    }

    /// The size of all runs' drafts together.
    pub(crate) fn drafted_bytes(&self) -> Result<u64> {
        Ok(self.local().column::<i64>("SELECT coalesce(sum(bytes), 0) FROM drafts", &[])?.into_iter().sum::<i64>()
            as u64)
    }

    /// Another host of the fleet on which a run has calls with this fate.
    pub(crate) fn other_host_with(&self, run: &str, fate: Fate) -> Result<Option<String>> {
        let sql = "SELECT host FROM calls WHERE run = ? AND fate = ? AND writer != ? AND purpose != 'batch' LIMIT 1";
        let ask = || self.fleet_or_local().column(sql, params![run, fate, self.writer()]);
        Ok(self.is_shared().then(ask).transpose()?.and_then(|mut hosts| hosts.pop()))
    }

    /// Stacks some records' changes, in this order.
    pub(crate) fn stack(&self, stacking: Stacking, records: &[&Changer]) -> Result<Layer> {
        let mut layer = Layer::new(stacking);
        records.iter().try_for_each(|record| self.add_to(&mut layer, record))?;
        Ok(layer)
    }

    pub(crate) fn add_to(&self, layer: &mut Layer, record: &Changer) -> Result<()> {
        layer.add(&self.changes_of(record)?.as_piece(&record.id, record.kept.map_or(Time(0), |(_, at)| at)))
    }

    pub(crate) fn changes_of(&self, Changer { id, kept, .. }: &Changer) -> Result<Bundle> {
        kept.map(|(digest, _)| self.open_bundle(id, digest)).transpose()?.flatten().ok_or_else(|| {
            let message = format!("the changes of the call {id} are gone, pruned under [retention] in toolpen.toml");
            Error::refused(Code::Pruned, message).shown_to_model()
        })
    }
}

impl RunChanges {
    pub(crate) fn record(&self, id: &CallId) -> Option<&Changer> {
        self.positions.get(id).map(|position| &self.records[*position])
    }

    /// The calls whose changes a record has, each with its tool and its pack. Unless all are known, nobody can tell
    /// whether those changes may land.
    pub(crate) fn authors<'a>(&'a self, record: &'a Changer) -> Result<Vec<(&'a CallId, &'a str, &'a Subject)>> {
        let author = |id| {
            let known = self.record(id).and_then(|call| Some((id, &*call.tool, call.subject.as_ref()?)));
            known.ok_or_else(|| Error::refused(Code::Pruned, format!("the record of the call {id} is gone")))
        };
        record.calls().iter().map(author).collect()
    }

    /// The draft, in the order in which it stacks.
    pub(crate) fn drafted(&self) -> Vec<&Changer> {
        self.waiting().into_iter().filter(|record| record.fate == Fate::Drafted).collect()
    }

    /// The draft and the staged calls, in the order in which they stack. A later call only ever adds to the end.
    pub(crate) fn waiting(&self) -> Vec<&Changer> {
        let mut waiting = self.not_stood_for(&[Fate::Drafted, Fate::Pending]);
        // A staged call whose changes are pruned can never land.
        waiting.retain(|record| record.fate == Fate::Drafted || record.is_kept());
        waiting.sort_by_key(|record| record.batch.is_none());
        waiting
    }

    /// The changes that are in the real files, in the order in which they landed. Pruned ones come first.
    pub(crate) fn landed(&self) -> Vec<&Changer> {
        let mut landed = self.not_stood_for(&[Fate::Landed]);
        landed.retain(|record| matches!(record.batch, None | Some(Batch::Merge { .. })));
        landed.sort_by_key(|record| record.landed);
        landed
    }

    /// The batch in which a call's changes have landed, if it cannot be undone alone.
    pub(crate) fn merge_of(&self, call: &CallId) -> Option<&Changer> {
        self.records.iter().rfind(|record| record.fate == Fate::Landed && record.stands_for().contains(call))
    }

    /// The records with one of these fates, but for the calls that a batch among them stands for.
    fn not_stood_for(&self, fates: &[Fate]) -> Vec<&Changer> {
        let all = self.records.iter().filter(|record| fates.contains(&record.fate));
        let stood_for: HashSet<&CallId> = all.clone().flat_map(Changer::stands_for).collect();
        all.filter(|record| !stood_for.contains(&record.id)).collect()
    }
}

impl Changer {
    pub(crate) fn is_kept(&self) -> bool {
        self.kept.is_some()
    }

    pub(crate) fn step_to(&self, fate: Fate) -> FateStep {
        FateStep { call: self.id.clone(), from: self.fate, to: fate }
    }

    pub(crate) fn stands_for(&self) -> &[CallId] {
        self.batch.as_ref().map_or(&[], Batch::stands_for)
    }

    /// The calls whose changes it has: itself, or those that it stands for.
    pub(crate) fn calls(&self) -> &[CallId] {
        if self.batch.is_some() { self.stands_for() } else { std::slice::from_ref(&self.id) }
    }

    /// The digest of the first of these records' changes, that of the first two, and so on.
    pub(crate) fn digests<'a>(records: &'a [&Self]) -> impl Iterator<Item = Digest> + 'a {
        records.iter().scan(Digest::of(""), |so_far, Self { id, fate, kept, .. }| {
            *so_far = Digest::of(json!([so_far, id, fate, kept.map(|(digest, _)| digest)]).to_string());
            Some(*so_far)
        })
    }
}

fn changers(db: &Transaction, run: &str, after_link: i64) -> rusqlite::Result<Vec<Changer>> {
    let sql =
        "SELECT seq, nonce, tool, fate, calls.digest AS pack, publisher, identity, bundles.digest AS kept, at, landed,
                      CASE purpose WHEN 'batch' THEN arguments END AS batch
               FROM calls LEFT JOIN bundles ON call = seq
               WHERE run = ? AND +fate IS NOT NULL AND link > ? AND purpose != ? ORDER BY link";
    db.all(sql, params![run, after_link, Purpose::Explore], |row| {
        let subject = |digest| {
            Ok::<_, rusqlite::Error>(Subject {
                digest,
                publisher: row.get("publisher")?,
                identity: row.get("identity")?,
            })
        };
        Ok(Changer {
            id: CallId { seq: row.get("seq")?, nonce: row.get("nonce")? },
            tool: row.get("tool")?,
            subject: row.get::<_, Option<Digest>>("pack")?.map(subject).transpose()?,
            batch: row.get::<_, Option<Json<Batch>>>("batch")?.map(|json| json.0),
            fate: row.get("fate")?,
            kept: row.get::<_, Option<Digest>>("kept")?.zip(row.get("at")?),
            landed: row.get("landed")?,
        })
    })
}
