//! Deciding on the filter's findings in the pinned packs: waiving one, or accepting a pack without a refused tool.

use super::Operator;
use crate::contract::{Code, Error, Result};
use crate::ledger::Action;
use crate::policy::{Disposition, Lock, Pin};
use crate::runtime::toolset::findings::{self, Judged, LeftOut, Omissions};

/// Findings in the pinned packs, and what the filter keeps from the model.
pub(crate) struct Screening {
    pub(crate) findings: Vec<Judged>,
    /// Those of the findings' tools and skills that are left out of a pack which serves.
    pub(crate) omissions: Omissions,
    /// Each pack that the filter leaves out whole, as a sentence.
    pub(crate) stopped: Vec<String>,
}

impl Operator {
    /// The findings in the pinned packs, those that are left out for them included.
    pub(crate) fn screening(&self) -> Result<Screening> {
        let toolset = self.core.toolset()?;
        let filtered = toolset.problems.iter().filter(|problem| problem.error.code == Code::Filtered);
        let stopped = filtered.map(|problem| toolset.complaint(problem)).collect();
        Ok(Screening { findings: toolset.findings.clone(), omissions: toolset.omissions(), stopped })
    }

    /// Waives findings in the pinned packs, each for as long as its paragraph, grants and publisher stay as they are.
    pub(crate) fn waive(&self, ids: &[String], reason: &str) -> Result<Screening> {
        let _alone = self.core.folder.lock_for_change()?;
        let (before, findings) = (Lock::read(self.folder())?, self.screening()?.findings);
        let (mut lock, mut waived) = (before.clone(), Vec::new());
        for id in ids {
            let mut judged = findings::named(&findings, id).ok_or_else(|| findings::unknown(&findings, id))?.clone();
            let waiver = judged.waiver(reason)?;
            judged.waived = waiver.reason.clone();
            waiver.add_to(&mut blamed_pin(&mut lock, &judged)?.waivers);
            waived.push(judged);
        }
        self.commit(&before, lock, waived)
    }

    /// Accepts pinned packs without these tools, which the filter refuses.
    pub(crate) fn accept_without(&self, tools: &[String]) -> Result<Screening> {
        let _alone = self.core.folder.lock_for_change()?;
        let (before, findings) = (Lock::read(self.folder())?, self.screening()?.findings);
        let (mut lock, mut accepted) = (before.clone(), Vec::new());
        for tool in tools {
            for (judged, acceptance) in findings::accept_without(&findings, tool)? {
                acceptance.add_to(&mut blamed_pin(&mut lock, judged)?.without);
                accepted.push(judged.clone());
            }
        }
        self.commit(&before, lock, accepted)
    }

    /// Writes the decisions on these findings, and gives what follows for their tools and skills.
    fn commit(&self, before: &Lock, lock: Lock, findings: Vec<Judged>) -> Result<Screening> {
        lock.pins.iter().try_for_each(|pin| self.record_dispositions(before, pin))?;
        self.write_lock(lock)?;
        self.core.reload()?;
        let is_named = |out: &LeftOut| findings.iter().any(|judged| judged.finding.names().contains(&&*out.owner()));
        let Screening { mut omissions, stopped, .. } = self.screening()?;
        omissions.skills.retain(is_named);
        omissions.tools.retain(is_named);
        Ok(Screening { findings, omissions, stopped })
    }

    /// Puts a pin's new decisions into the history. One that passes from an earlier version is there already.
    pub(super) fn record_dispositions(&self, before: &Lock, pin: &Pin) -> Result<()> {
        let is_new = |decided: &&Disposition| {
            before.all().all(|old| !old.waivers.contains(decided) && !old.without.contains(decided))
        };
        let owners = |decided: &Disposition| decided.owners.keys().cloned().collect();
        let waivers = pin.waivers.iter().filter(is_new).map(|waiver| Action::Waive {
            rule: waiver.rule.clone(),
            tool: owners(waiver),
            reason: waiver.reason.clone().unwrap_or_default(),
        });
        let without = pin.without.iter().filter(is_new);
        let without = without.map(|accepted| Action::Without { rule: accepted.rule.clone(), tool: owners(accepted) });
        waivers.chain(without).try_for_each(|action| self.decide(action, Some(&pin.name), pin.digest))
    }
}

/// The pin that keeps the decisions on a finding.
fn blamed_pin<'a>(lock: &'a mut Lock, judged: &Judged) -> Result<&'a mut Pin> {
    let pin = lock.pins.iter_mut().find(|pin| judged.blamed().is_some_and(|owner| owner.digest == pin.digest));
    pin.ok_or_else(|| Error::refused(Code::Changed, "the pins changed just now: run the command again"))
}
