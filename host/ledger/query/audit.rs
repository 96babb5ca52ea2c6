//! Checking every chain against its records.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::contract::limits::MAX_AUDIT_FINDINGS;
use crate::contract::{Digest, Result, Time, text};
use crate::ledger::Ledger;
use crate::ledger::chain::{self, Entry, Kind, Tip, each_entry, last_link};
use crate::ledger::store::Store;
use crate::ledger::values::checking::Dropped;

/// How long one query may take that reads a whole table.
const PATIENCE: Duration = Duration::from_secs(3600);

/// How many calls one warning names.
const NAMED: usize = 100;

#[derive(Default, Serialize)]
pub(crate) struct Audit {
    pub(crate) records: u64,
    /// How many links `prune` has removed.
    pub(crate) pruned: i64,
    pub(crate) heads: Vec<Head>,
    pub(crate) findings: Vec<Finding>,
    /// How many more findings there are than are listed.
    pub(crate) unlisted: u64,
    pub(crate) warnings: Vec<String>,
}

/// The end of one writer's chain, which stands for all before it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) writer: String,
    #[serde(default)]
    pub(crate) host: String,
    pub(crate) link: i64,
    pub(crate) hash: Digest,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    /// `edited`, `removed`, `reordered`, `added`, `unlinked`, `cut`, `rewritten` or `waiting`.
    pub(crate) code: &'static str,
    pub(crate) writer: String,
    pub(crate) record: String,
    pub(crate) text: String,
}

/// One writer's chain in one store, as it is checked.
struct Walk<'a> {
    store: &'a dyn Store,
    writer: &'a str,
    audit: &'a mut Audit,
}

impl Ledger {
    /// `saved` are heads from an earlier audit. In a fleet, this host's own file is checked too, and against the fleet.
    pub(crate) fn audit(&self, saved: &[Head]) -> Result<Audit> {
        self.local.read(|_| Ok(()))?;
        self.local.database.check_pages()?;
        let (mut audit, store) = (Audit::default(), self.fleet_or_local());
        audit.warnings.extend(self.fleet_left_out().into_iter().chain(self.unchained_links()));
        if let Some(error) = self.local.flush_error() {
            let (mut walk, what) = (
                Walk { store, writer: self.writer(), audit: &mut audit },
                format!("holds calls that cannot be taken in: {error}"),
            );
            walk.find("waiting", self.local.intake_name(), &what);
        }
        if self.is_shared() {
            check(self.local(), &[], &mut audit)?;
            (audit.records, audit.pruned, audit.heads) = Default::default();
            let end = |store| last_link(store, self.writer()).map(|last| last.unwrap_or(0));
            let (shared, own) = (end(store)?, end(self.local())?);
            let hash = parsed(&chain::hash_at(store, self.writer(), shared)?.unwrap_or_default());
            let head = Head { writer: self.writer().into(), host: self.host().into(), link: shared, hash };
            compare(self.local(), &head, "the fleet's copy", &mut audit)?;
            if own > shared {
                audit.warnings.push(format!(
                    "the fleet lacks the last {} of this host. They were not sent yet, or it has lost them: `toolpen ledger \
                     move` sends them",
                    text::count(own.saturating_sub(shared), "link")
                ));
            }
        }
        check(store, saved, &mut audit)?;
        saved.iter().try_for_each(|head| compare(store, head, "the saved head", &mut audit)).map(|()| audit)
    }
}

fn check(store: &dyn Store, saved: &[Head], audit: &mut Audit) -> Result<()> {
    for (writer, _) in chain::ends(store)? {
        Walk { store, writer: &writer, audit }
            .follow(saved.iter().filter(|head| head.writer == writer).map(|head| head.link).min())?;
    }
    for kind in Kind::ALL {
        let id = if *kind == Kind::Call { "nonce" } else { "''" };
        let unlinked = "NOT EXISTS (SELECT 1 FROM links WHERE links.writer = own.writer AND n = link AND kind = ?1 AND links.seq = own.seq)";
        let is_ahead = "link > (SELECT coalesce(max(n), 0) FROM links WHERE links.writer = own.writer)
                        AND EXISTS (SELECT 1 FROM links WHERE links.writer = own.writer AND kind = ?1 AND links.seq = own.seq)";
        let mut tests = vec![
            (
                "added",
                format!("{unlinked} AND NOT ({is_ahead})"),
                "has no link: it was added or moved, or its link was removed",
            ),
            (
                "unlinked",
                format!("{unlinked} AND {is_ahead}"),
                "lacks its latest link: its host has more to send, or the chain's end was cut off",
            ),
        ];
        if let (true, Kind::Call | Kind::Decision) = (store.is_shared(), kind) {
            let time = if *kind == Kind::Call { "started" } else { "at" };
            tests.push(("reordered", format!("? != '' AND place >> 20 != {time}"), "is out of its place in time"));
        }
        for (code, test, what) in tests {
            let sql = format!("SELECT writer, seq, {id} FROM {kind}s AS own WHERE {test} LIMIT {MAX_AUDIT_FINDINGS}");
            for row in store.rows(&sql, vec![kind.to_string().into()], PATIENCE)? {
                let read = || Ok((row.at::<String>(0)?, row.at(1)?, row.at::<String>(2)?));
                let (writer, seq, nonce) = read().map_err(|error| store.damaged(&error))?;
                Walk { store, writer: &writer, audit }.find(code, name(kind.word(), seq, Some(&nonce)), what);
            }
        }
    }
    Ok(())
}

/// Checks that a chain still passes through a head.
fn compare(store: &dyn Store, head: &Head, source: &str, audit: &mut Audit) -> Result<()> {
    let (Head { writer, link, hash, .. }, last) = (head, last_link(store, &head.writer)?.unwrap_or(0));
    let mut walk = Walk { store, writer, audit };
    match chain::hash_at(store, writer, *link)? {
        Some(found) if found == hash.to_string() => {}
        Some(_) => walk.find(
            "rewritten",
            format!("link {link}"),
            &format!("differs from {source}: the chain was written again at or before it"),
        ),
        None if last < *link => {
            walk.find("cut", links(last + 1, *link), &format!("are gone from the end, and {source} has them"))
        }
        None => audit
            .warnings
            .push(format!("link {link} of the writer {writer} is gone or pruned, so {source} proves nothing")),
    }
    Ok(())
}

/// What is no digest stands as one that no link has, so that the audit goes on and names its link.
fn parsed(hash: &str) -> Digest {
    hash.parse().unwrap_or(Digest::of(""))
}

impl Walk<'_> {
    /// `saved` is the link of a head from before. A chain can grow in ways that take something back, and those are
    /// told.
    fn follow(&mut self, saved: Option<i64>) -> Result<()> {
        let (store, writer) = (self.store, self.writer);
        let sql = "SELECT first, last, opening, closing FROM gaps WHERE writer = ?";
        let gaps = store.all(sql, &[&writer], |row| Ok((row.at(0)?, (row.at(1)?, row.at(2)?, row.at(3)?))))?;
        let mut gaps: HashMap<i64, (i64, String, String)> = gaps.into_iter().collect();
        let (mut tip, mut host, mut faulted) = (Tip::start(writer), String::new(), HashSet::new());
        let mut later = BTreeSet::new();
        let sql = "SELECT at, first, last FROM gaps WHERE writer = ?1 AND link > ?2 AND first <= ?2";
        let pruned = store.all(sql, &[&writer, &saved.unwrap_or(0)], |row| {
            Ok((row.at::<Time>(0)?, row.at::<i64>(1)?, row.at::<i64>(2)?))
        })?;
        if let Some(at) = pruned.iter().map(|(at, ..)| *at).max() {
            let count = pruned.iter().fold(0_i64, |count, (_, first, last)| {
                count.saturating_add(last.saturating_sub(*first)).saturating_add(1)
            });
            self.audit.warnings.push(format!(
                "since its saved head, the writer {writer} has pruned {} from before it, last at {at}. Check that somebody meant to",
                text::count(count, "link")
            ));
        }
        let mut dropped = Dropped::new(store, writer);
        each_entry(store, writer, |entry @ Entry { link, record }, values| {
            while let Some((last, opening, closing)) =
                gaps.remove(&tip.n.saturating_add(1)).filter(|gap| gap.0 < link.n)
            {
                if parsed(&opening) != tip.hash {
                    self.find(
                        "rewritten",
                        format!("link {}", tip.n),
                        "is not the one that stood before the pruned links",
                    );
                }
                self.audit.pruned = self.audit.pruned.saturating_add(last.saturating_sub(tip.n));
                tip = Tip { n: last, hash: parsed(&closing) };
            }
            let named = || name(&link.kind, link.seq, record.as_ref().and_then(|record| record.text("nonce")));
            if link.n.saturating_sub(1) > tip.n {
                self.find(
                    "removed",
                    links(tip.n + 1, link.n - 1),
                    &format!("are gone with their records, just before {}", named()),
                );
            } else if tip.next(link.n, &link.kind, link.seq, &link.digests).to_string() != link.hash {
                self.find(
                    "reordered",
                    named(),
                    &format!("does not follow from link {}: one of the two was moved or rewritten", tip.n),
                );
            }
            let fault = match record.as_ref().map(|record| (record.link, record.kind.digests(&record.cells))) {
                None => Some(("removed", "has been removed")),
                Some((latest, _)) if latest < link.n => Some(("edited", "is not as it was last written")),
                Some((latest, found))
                    if found.fixed != link.digests.fixed || (latest == link.n && found != link.digests) =>
                {
                    Some(("edited", "has been edited"))
                }
                Some((latest, _)) => {
                    if saved.is_some_and(|saved| link.n <= saved && saved < latest) {
                        later.insert(named());
                    }
                    None
                }
            };
            let fault = fault.or(entry.current().map_or(Ok(None), |record| dropped.fault(link.seq, record, values))?);
            // A call has several links.
            if let Some((code, what)) = fault.filter(|_| faulted.insert((link.kind.clone(), link.seq))) {
                self.find(code, named(), what);
            }
            self.audit.records += u64::from(entry.current().is_some());
            if let Some(latest) = entry.current().and_then(|record| record.text("host")) {
                latest.clone_into(&mut host);
            }
            tip = Tip { n: link.n, hash: parsed(&link.hash) };
            Ok(())
        })?;
        if !later.is_empty() {
            let named = later.iter().take(NAMED).cloned().collect::<Vec<_>>().join(", ");
            self.audit.warnings.push(format!(
                "since its saved head, the writer {writer} has written the outcome of {} again, as it does when one ends or \
                 is decided: {named}",
                text::count(later.len(), "call")
            ));
        }
        self.audit.heads.push(Head { writer: writer.to_owned(), host, link: tip.n, hash: tip.hash });
        Ok(())
    }

    fn find(&mut self, code: &'static str, record: String, what: &str) {
        if self.audit.findings.len() == MAX_AUDIT_FINDINGS {
            self.audit.unlisted += 1;
            return;
        }
        let text = format!("{record} of the writer {}, in {}, {what}", self.writer, self.store.name());
        self.audit.findings.push(Finding { code, writer: self.writer.to_owned(), record, text });
    }
}

fn name(kind: &str, seq: i64, nonce: Option<&str>) -> String {
    nonce
        .filter(|nonce| !nonce.is_empty())
        .map_or_else(|| format!("{kind} {seq}"), |nonce| format!("{kind} {seq}-{nonce}"))
}

fn links(first: i64, last: i64) -> String {
    format!("links {first} to {last}")
}
