//! Waiving a finding of the filter in the pinned packs.

use super::Operator;
use crate::contract::{Code, Error, Result};
use crate::ledger::Action;
use crate::policy::{Lock, Pin, Waiver};
use crate::runtime::toolset::findings::{self, Judged};

impl Operator {
    /// The findings in the pinned packs, those that are left out for them included.
    pub(crate) fn findings(&self) -> Result<Vec<Judged>> {
        Ok(self.core.toolset()?.findings.clone())
    }

    /// Waives a finding in the pinned packs, for as long as each tool that it names keeps its identity.
    pub(crate) fn waive(&self, id: &str, reason: &str) -> Result<Judged> {
        let _alone = self.core.folder.lock_for_change()?;
        let mut lock = Lock::read(&self.core.folder)?;
        let mut findings = self.findings()?;
        let judged = findings::named(&mut findings, id)?;
        let waiver = judged.waive(reason)?;
        let pin = lock.pins.iter_mut().find(|pin| judged.blamed().is_some_and(|owner| owner.digest == pin.digest));
        let pin =
            pin.ok_or_else(|| Error::refused(Code::Changed, "the pins changed just now: run the command again"))?;
        self.record_waiver(pin, &waiver)?;
        pin.add_waiver(waiver);
        self.write_lock(lock).map(|()| judged.clone())
    }

    pub(super) fn record_waiver(&self, pin: &Pin, Waiver { rule, identities, reason, .. }: &Waiver) -> Result<()> {
        let action =
            Action::Waive { rule: rule.clone(), tool: identities.keys().cloned().collect(), reason: reason.clone() };
        self.decide(action, Some(&pin.name), pin.digest)
    }
}
