//! Revoking a pack or a key, and finding all that it touched.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::Serialize;

use super::Host;
use super::core::changed_since_shown;
use crate::contract::limits::{MAX_COUNTED_CALLS, MAX_INCIDENT_ROWS, MAX_REASON_BYTES};
use crate::contract::{Code, Digest, Error, EventKind, Fate, Outcome, Purpose, Result, Time, Trace, text};
use crate::ledger::{CallId, Decided, Filter, Record, Revocation, Run, Weight, Whose};
use crate::pack::{self, PublicKey};
use crate::policy::{self, Lock};

/// How many calls an incident lists.
const LATEST: usize = 15;

#[derive(Default, Serialize)]
pub(crate) struct BlastRadius {
    /// A digest, or a key's fingerprint.
    pub(crate) revoked: String,
    /// The pinned packs that it stops.
    pub(crate) packs: Vec<String>,
    /// The calls that ran it, newest first.
    pub(crate) calls: Vec<RanCall>,
    /// The runs that had it in their toolset, and never ran it.
    pub(crate) only_shown: Vec<Run>,
    /// Real paths, of the calls that have not been undone.
    pub(crate) files: BTreeSet<String>,
    pub(crate) hosts: BTreeSet<String>,
    /// Staged calls, which can no longer land.
    pub(crate) staged: Vec<CallId>,
    /// In the order in which to run them.
    pub(crate) undo: Vec<String>,
    /// The landed calls that only another host can undo, by that host, newest first.
    pub(crate) undo_elsewhere: BTreeMap<String, Vec<CallId>>,
    /// Landed calls whose pre-images have been pruned, and calls that only sent what cannot be taken back.
    pub(crate) cannot_undo: Vec<CallId>,
    /// The stopped packs that have an earlier pin to return to.
    pub(crate) can_roll_back: Vec<String>,
    /// The folders that its skills were exported to. Each holds them until it is exported to again.
    pub(crate) exports: BTreeSet<String>,
    /// Calls before this time may be missing from the report.
    pub(crate) records_pruned_before: Option<String>,
    /// The revocation holds on this machine, and this is why the lock or the fleet does not have it yet.
    #[serde(skip)]
    pub(crate) unfinished: Option<Error>,
}

pub(crate) struct Incident {
    /// Its packs, hosts and exports are whole. The rest is of the latest calls that landed.
    pub(crate) radius: BlastRadius,
    pub(crate) has_all_files: bool,
    pub(crate) revocation: Option<Revocation>,
    /// How many calls and refusals name it, up to a limit.
    pub(crate) count: u64,
    /// These two are newest first.
    pub(crate) calls: Vec<Record>,
    pub(crate) runs: Vec<Run>,
    pub(crate) has_all_runs: bool,
    /// In the order in which to undo them.
    pub(crate) undoable: Vec<CallId>,
}

#[derive(Serialize)]
pub(crate) struct RanCall {
    pub(crate) id: CallId,
    pub(crate) tool: String,
    pub(crate) outcome: Outcome,
    pub(crate) started: Time,
    pub(crate) client: String,
    pub(crate) run: String,
    pub(crate) host: String,
}

impl Host {
    /// The digest or fingerprint meant by a digest or its start, a pack's or a key's file, a key, its fingerprint, or a
    /// trust root's name.
    pub(crate) fn subject(&self, given: &str) -> Result<String> {
        let file = Path::new(given.trim());
        match self.subject_named(given) {
            Err(_) if file.is_file() && self.core.toolset()?.lock.pin(given.trim()).is_none() => {
                match pack::read(file)? {
                    bytes if bytes.starts_with(b"\0asm") => self.subject_named(&Digest::of(bytes).to_string()),
                    _ => Ok(PublicKey::read(file)?.fingerprint()),
                }
            }
            named => named,
        }
    }

    /// The same, but that it reads no file.
    pub(crate) fn subject_named(&self, given: &str) -> Result<String> {
        let (toolset, given) = (self.core.toolset()?, given.trim());
        let unknown = |problem: String| Error::usage(Code::UnknownSubject, problem);
        if let Ok(digest) = given.parse::<Digest>() {
            let is_identity =
                toolset.lock.all().flat_map(|pin| pin.tools.values()).any(|identity| identity.0 == digest);
            if is_identity || digest == toolset.digest || self.core.ledger.is_own_toolset(digest)? {
                let what = if is_identity { "a tool's identity" } else { "a toolset's digest" };
                return Err(unknown(format!("that is {what}. Give the pack's own digest, as `toolpen list` shows it")));
            }
            return Ok(digest.to_string());
        }
        if PublicKey::is_fingerprint(given) {
            return Ok(given.to_owned());
        }
        if let Some(pin) = toolset.lock.pin(given) {
            let [digest, key] = pin.subjects();
            if pin.is_server() {
                return Err(unknown(format!("`{given}` is a server's name. Give its digest, {digest}")));
            }
            return Err(unknown(format!(
                "`{given}` is a pack's name. Give its digest, {digest}, or its publisher's key, {key}"
            )));
        }
        if let Some(root) = toolset.roots.iter().find(|root| &*root.name == given) {
            return Ok(root.key.fingerprint());
        }
        if given.starts_with("ssh-") {
            return Ok(given.parse::<PublicKey>()?.fingerprint());
        }
        let named = |known: Vec<Digest>| {
            known.into_iter().filter(|digest| digest.is_named_by(given)).map(String::from).collect()
        };
        // The lock first, so that no row in a fleet's ledger can stand in the way of a revocation.
        let mut matching: BTreeSet<String> = named(toolset.lock.all().map(|pin| pin.digest).collect());
        if matching.is_empty() {
            matching = named(self.core.ledger.known_digests()?);
        }
        matching.pop_first().filter(|_| matching.is_empty()).ok_or_else(|| {
            unknown(format!(
                "`{}` names no pack or key: give a digest, or a key as its .pub file, its fingerprint or its trust \
                 root's name",
                text::cut(given, 100)
            ))
        })
    }

    /// Stops a pack, or all that a key signed, in every process and for good. Revoking again only reports again.
    pub(crate) fn revoke(&self, subject: String, reason: Option<String>) -> Result<BlastRadius> {
        let unfinished = self.revoke_unreported(&subject, reason)?;
        match (self.blast_radius(subject), unfinished) {
            (Err(_), Some(unfinished)) => Err(unfinished),
            (radius, unfinished) => Ok(BlastRadius { unfinished, ..radius? }),
        }
    }

    /// The same without the report. It gives the reason, if the revocation holds here and has not gone further.
    pub(crate) fn revoke_unreported(&self, subject: &str, reason: Option<String>) -> Result<Option<Error>> {
        let (core, toolset) = (&self.core, self.core.toolset()?);
        if reason.as_ref().is_some_and(|reason| reason.len() > MAX_REASON_BYTES) {
            return Err(Error::usage(Code::TooLarge, format!("a reason may be {MAX_REASON_BYTES} bytes: shorten it")));
        }
        let revocation = Revocation { subject: subject.to_owned(), by: policy::operator(), at: Time::now(), reason };
        // The ledger first, which every server here obeys: a slip in the lock must not keep a bad pack running.
        core.ledger.revoke(&revocation, toolset.lock.packs_of(subject))?;
        let shared = core.ledger.share();
        let written = core.folder.lock_for_change().and_then(|_alone| core.write_lock(Lock::read(&core.folder)?));
        // A landing that had passed its checks ends first, so that the report holds it.
        let unsettled = core.landing_turn().map(drop).map_err(|error| {
            error.about("it is revoked, but a landing that had passed its checks may still go on, and is not reported")
        });

        let unshared = shared
            .map_err(|error| error.about("it is revoked on this host, and the fleet will hear of it once it can"));
        let unwritten = written.map_err(|error| {
            error.about("it is revoked on this machine, but not in the lock: mend this, and revoke it again")
        });
        core.reload_if(|_| true).map(|_| unwritten.and(unshared).and(unsettled).err())
    }

    /// Fails unless this version of a tool is the pinned one.
    pub(crate) fn check_pinned(&self, tool: &str, shown: Digest) -> Result<()> {
        match self.core.toolset()?.tool(tool) {
            Some(tool) if tool.subject.digest == shown => Ok(()),
            _ => Err(changed_since_shown(&format!("the pin of `{}`", text::cut(tool, 100)))),
        }
    }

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

    /// The latest of the same, which takes no longer on a large ledger.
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
        let (runs, has_all_runs) = ledger.runs_exposed_to(subject, MAX_INCIDENT_ROWS)?;
        Ok(Incident {
            revocation: ledger.revocations()?.remove(subject),
            count: ledger.count_calls(subject, MAX_COUNTED_CALLS)?,
            calls: ledger.page(&Filter { limit: LATEST, weight: Weight::Brief, ..filter })?.records,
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
        Ok(BlastRadius {
            revoked: subject.to_owned(),
            can_roll_back: packs.iter().filter(|pack| toolset.earlier_pin(pack).is_some()).cloned().collect(),
            packs,
            hosts: ledger.contacts(subject)?,
            exports: self.exports_of(&toolset.lock.packs_of(subject))?,
            records_pruned_before: ledger
                .history(Decided::By("prune"), i64::MAX, 10_000)?
                .into_iter()
                .map(|prune| prune.decision.subject)
                .max(),
            ..BlastRadius::default()
        })
    }

    fn add_to(&self, radius: &mut BlastRadius, call: Record) {
        let Record { id, tool, outcome, started, client, run, fate, trace, purpose, host, whose, .. } = call;
        match fate {
            _ if purpose == Purpose::Explore => {}
            Some(Fate::Pending | Fate::Held) => radius.staged.push(id.clone()),
            None | Some(Fate::Approved) if outcome == Outcome::Landed || trace.has_sent_unsafe() => {
                radius.cannot_undo.push(id.clone())
            }
            Some(Fate::Landed) if whose == Whose::Elsewhere => {
                radius.files.extend(changed(&trace).map(|path| format!("{host}:{path}")));
                radius.undo_elsewhere.entry(host.clone()).or_default().push(id.clone());
            }
            Some(Fate::Landed) => match self.core.ledger.bundle(&id).ok().flatten() {
                Some(bundle) if bundle.set.is_empty() => radius.cannot_undo.push(id.clone()),
                Some(bundle) => {
                    let real = bundle.set.places().filter_map(|place| bundle.set.real_path(place));
                    radius.files.extend(real.map(|path| path.display().to_string()));
                }
                None => {
                    radius.files.extend(changed(&trace).map(str::to_owned));
                    radius.cannot_undo.push(id.clone());
                }
            },
            _ => {}
        }
        let was_only_held = outcome == Outcome::Staged && trace.totals.effects == 0;
        if outcome != Outcome::Refused && !was_only_held {
            radius.calls.push(RanCall { id, tool, outcome, started, client, run, host });
        }
    }
}

fn changed(trace: &Trace) -> impl Iterator<Item = &str> {
    trace.effects().filter(|effect| effect.kind != EventKind::Request).map(|effect| effect.path.as_str())
}
