//! The filter, applied to the packs of a folder: at a reload, before a pin, and as an operator waives a finding.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::json;

use super::contents::Contents;
use super::core::decision;
use super::toolset::{PinnedPack, Problem, Toolset};
use super::{Host, verdicts};
use crate::contract::limits::MAX_REASON_BYTES;
use crate::contract::{Code, Descriptions, Digest, Error, Identity, Result, Time, text};
use crate::policy::{self, Folder, Lock, Pin, Waiver};
use crate::review::filter::{self, Finding, Owner, Severity};

/// A finding, and what an operator has said of it.
#[derive(Clone)]
pub(crate) struct Judged {
    pub(crate) finding: Finding,
    /// The reason for its waiver.
    pub(crate) waived: Option<String>,
    /// What a waiver must name.
    identities: BTreeMap<String, Identity>,
    is_of_summary: bool,
}

/// The findings for each block that a load has read. Most reloads change no text.
pub(super) type Screened = HashMap<Digest, Arc<Vec<Finding>>>;

type Candidate<'a> = (&'a Pin, &'a dyn Contents);

impl Judged {
    fn blocks(&self) -> bool {
        self.finding.severity == Severity::Refuse && self.waived.is_none()
    }

    /// The pack that was admitted last of those that contribute.
    fn blamed(&self) -> Option<&Owner> {
        self.finding.owners.iter().max_by_key(|owner| owner.source)
    }

    /// A waiver covers no more than its operator was shown.
    fn is_covered_by(&self, waiver: &Waiver) -> bool {
        waiver.rule == self.finding.rule.word()
            && waiver.identities == self.identities
            && waiver.severity >= self.finding.severity
            && waiver.about.is_superset(&self.finding.about)
            && (self.is_of_summary || !waiver.summary_only)
    }

    /// Marks it as waived, and gives the lock's entry for that.
    pub(super) fn waive(&mut self, reason: &str) -> Result<Waiver> {
        let reason = reason.trim();
        if reason.is_empty() || reason.len() > MAX_REASON_BYTES {
            let message =
                format!("a waiver needs a reason of at most {MAX_REASON_BYTES} bytes: give one with --reason");
            return Err(Error::usage(Code::NoReason, message));
        }
        self.waived = Some(reason.to_owned());
        Ok(Waiver {
            rule: self.finding.rule.to_string(),
            severity: self.finding.severity,
            summary_only: self.is_of_summary,
            about: self.finding.about.clone(),
            reason: reason.to_owned(),
            by: policy::operator(),
            at: Time::now(),
            identities: self.identities.clone(),
        })
    }

    /// `waive` is the command that would waive it, up to its id.
    fn refusal(&self, waive: Option<&str>) -> Error {
        let Finding { rule, quotes, .. } = &self.finding;
        let quote = quotes.first().map(|quote| format!(": \"{}\"", quote.text)).unwrap_or_default();
        let or_else = waive.map(|waive| format!(". If it is harmless, {waive} {} --reason WHY", self.finding.id()));
        let (headline, advice) = (self.finding.headline(), self.finding.advice());
        let message = format!(
            "the filter's rule `{rule}` refuses it, since {headline}{quote}. {advice}{}",
            or_else.unwrap_or_default()
        );
        Error::refused(Code::Filtered, message)
    }
}

/// Fails on the first finding that refuses and is not waived. `waive` is the way to waive it, if there is one.
pub(super) fn check(findings: &[Judged], waive: Option<&str>) -> Result<()> {
    findings.iter().find(|judged| judged.blocks()).map_or(Ok(()), |judged| Err(judged.refusal(waive)))
}

/// The finding that a person means by an id.
pub(super) fn named<'a>(findings: &'a mut [Judged], id: &str) -> Result<&'a mut Judged> {
    let ids: Vec<String> = findings.iter().map(|judged| judged.finding.id()).collect();
    let advice = || text::suggest(id, ids.iter().map(String::as_str));
    let unknown =
        || Error::usage(Code::UnknownFinding, format!("no finding has the id `{}`; {}", text::cut(id, 100), advice()));
    ids.iter().position(|known| known == id.trim()).map(|index| &mut findings[index]).ok_or_else(unknown)
}

/// Leaves out each pack with a finding that refuses. Of packs that only refuse together, the later one goes.
pub(super) fn leave_out_refused(folder: &Folder, toolset: &mut Toolset, before: &Screened) {
    let mut screened = Screened::new();
    loop {
        let packs: Vec<Arc<PinnedPack>> = toolset.packs_in_force().cloned().collect();
        let block: Vec<Candidate> = packs.iter().map(|pack| (&pack.pin, pack.contents())).collect();
        let findings = judge(toolset, &block, Some(folder), before, &mut screened);
        let refusing = findings.iter().filter(|judged| judged.blocks());
        let refusing = refusing.filter_map(|judged| Some((judged.blamed()?.source, judged)));
        let (mut leaving, shared): (Vec<_>, Vec<_>) =
            refusing.partition(|(blamed, judged)| judged.finding.owners.iter().all(|owner| owner.source == *blamed));
        // A pack that goes takes its shared findings along, and gives its neighbours new ones. So those go one at a time.
        leaving.extend(shared.into_iter().filter(|_| leaving.is_empty()).min_by_key(|(blamed, _)| *blamed));
        leaving.sort_by_key(|(blamed, _)| *blamed);
        leaving.dedup_by_key(|(blamed, _)| *blamed);
        let is_last = leaving.is_empty();
        let is_settled =
            |judged: &&Judged| is_last || leaving.iter().any(|(blamed, _)| judged.finding.involves(*blamed));
        toolset.findings.extend(findings.iter().filter(is_settled).cloned());
        for (blamed, judged) in leaving {
            let name = &packs[blamed].pin.name;
            toolset
                .problems
                .push(Problem { pack: Some(name.clone()), error: judged.refusal(Some("run: toolpen waive")) });
            toolset.packs.retain(|pack| pack.pin.name != *name);
            toolset.tools.retain(|tool| tool.pack.pin.name != *name);
        }
        if is_last {
            toolset.screened = screened;
            return;
        }
    }
}

/// What pinning this pack would bring: its own findings, and those that it gives the packs in force.
pub(super) fn preview(toolset: &Toolset, pin: &Pin, pack: &dyn Contents) -> Vec<Judged> {
    let mut lock = Lock::clone(&toolset.lock);
    lock.admit(pin.clone());
    let block = lock.pins.iter().filter_map(|other| {
        let loaded = toolset.pack(&other.name).filter(|loaded| !loaded.is_revoked);
        Some((other, if other.name == pin.name { pack } else { loaded?.contents() }))
    });
    let block: Vec<Candidate> = block.collect();
    let known: HashSet<String> = toolset.findings.iter().map(|old| old.finding.id()).collect();
    let is_new = |Judged { finding, .. }: &Judged| {
        finding.owners.iter().any(|owner| owner.digest == pin.digest) || !known.contains(&finding.id())
    };
    judge(toolset, &block, None, &toolset.screened, &mut Screened::new()).into_iter().filter(is_new).collect()
}

/// With a `folder`, the findings are kept in its state.
fn judge(
    toolset: &Toolset,
    block: &[Candidate],
    folder: Option<&Folder>,
    before: &Screened,
    screened: &mut Screened,
) -> Vec<Judged> {
    let settings = &toolset.settings;
    let inputs: Vec<_> = block.iter().map(|(pin, _)| (pin.digest, &settings.pack(&pin.name).disabled)).collect();
    let key = Digest::of(json!([settings.descriptions, inputs]).to_string());
    let findings = before.get(&key).cloned().unwrap_or_else(|| {
        let sources = block.iter().map(|(pin, pack)| {
            let mut source = pack.as_source(pin.digest, settings.descriptions);
            source
                .tools
                .retain(|(tool, _)| !settings.pack(&pin.name).disables(tool["name"].as_str().unwrap_or_default()));
            source
        });
        let find = || filter::check(&sources.collect::<Vec<_>>());
        match folder.filter(|_| !block.is_empty()) {
            Some(folder) => verdicts::remembered(folder, key, find).into(),
            None => find().into(),
        }
    });
    screened.insert(key, findings.clone());
    let judged = |finding: &Finding| {
        // A skill's identity is its pack's digest.
        let identity =
            |owner: &Owner| block[owner.source].0.tools.get(&owner.name).copied().unwrap_or(Identity(owner.digest));
        let identities = finding.owners.iter().map(|owner| (owner.name.clone(), identity(owner))).collect();
        let is_of_summary = settings.descriptions == Descriptions::Summary;
        let judged = Judged { finding: finding.clone(), waived: None, identities, is_of_summary };
        let waiver = block.iter().flat_map(|(pin, _)| &pin.waivers).find(|waiver| judged.is_covered_by(waiver));
        Judged { waived: waiver.map(|waiver| waiver.reason.clone()), ..judged }
    };
    findings.iter().map(judged).collect()
}

impl Host {
    /// The findings in the pinned packs, those that are left out for them included.
    pub(crate) fn findings(&self) -> Result<Vec<Judged>> {
        Ok(self.core.toolset()?.findings.clone())
    }

    /// Waives a finding in the pinned packs, for as long as each tool that it names keeps its identity.
    pub(crate) fn waive(&self, id: &str, reason: &str) -> Result<Judged> {
        let _alone = self.core.folder.lock_for_change()?;
        let mut lock = Lock::read(&self.core.folder)?;
        let mut findings = self.findings()?;
        let judged = named(&mut findings, id)?;
        let waiver = judged.waive(reason)?;
        let pin = lock.pins.iter_mut().find(|pin| judged.blamed().is_some_and(|owner| owner.digest == pin.digest));
        let pin =
            pin.ok_or_else(|| Error::refused(Code::Changed, "the pins changed just now: run the command again"))?;
        self.record_waiver(pin, &waiver)?;
        pin.add_waiver(waiver);
        self.core.write_lock(lock).map(|()| judged.clone())
    }

    pub(super) fn record_waiver(&self, pin: &Pin, waiver: &Waiver) -> Result<()> {
        let tools: Vec<&String> = waiver.identities.keys().collect();
        let detail = json!({"rule": waiver.rule, "tool": tools, "reason": waiver.reason});
        self.core.ledger.decide(&decision("waive", Some(&pin.name), pin.digest, detail))
    }
}
