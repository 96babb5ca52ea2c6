//! A tool's standing, from the lock and the ledger, and the terms on which it may run. Wherever they disagree, the
//! denial wins.

use crate::contract::{Class, Code, Failure, Limits, Purpose, Result, Standing, Trace};
use crate::ledger::{Budget, CallId, Conduct, Denied, Facts, Terms};

/// What the operator's files say of a tool.
#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub(crate) class: Class,
    /// The lock promotes this identity or `assume_read_only` names it, and the settings let any tool be honoured as
    /// read-only.
    pub(crate) is_promoted: bool,
    /// The violations that its promotion knew of.
    pub(crate) despite: Vec<CallId>,
    pub(crate) is_revoked: bool,
}

pub(crate) fn of(declared: &Declared, conduct: &Conduct, is_revoked_in_ledger: bool) -> Standing {
    match declared.class {
        _ if declared.is_revoked || is_revoked_in_ledger => Standing::Revoked,
        _ if !conduct.quarantined_by.is_empty() || conduct.is_drifted => Standing::Quarantined,
        Class::Mutating => Standing::Active,
        Class::ReadOnly if declared.is_promoted && !conduct.is_demoted(&declared.despite) => Standing::Promoted,
        Class::ReadOnly => Standing::Probation,
    }
}

/// Whether a call has shown a read-only tool's claim to be false.
pub(crate) fn is_violation(class: Class, trace: &Trace) -> bool {
    class == Class::ReadOnly && trace.has_changes()
}

/// A tool that asks to run, as the operator's files have it.
pub(crate) struct Claim<'a> {
    pub(crate) pack: &'a str,
    pub(crate) tool: &'a str,
    pub(crate) declared: &'a Declared,
    pub(crate) is_disabled: bool,
}

impl Claim<'_> {
    /// The standing in which the tool may run now, or why it may not.
    pub(crate) fn standing(
        &self,
        Facts { conduct, is_revoked }: &Facts,
        purpose: Purpose,
    ) -> Result<Standing, Failure> {
        let name = self.tool;
        match (of(self.declared, conduct, *is_revoked), conduct.quarantined_by.last()) {
            (Standing::Revoked, _) => Err(Failure::revoked(name)),
            _ if conduct.is_drifted => Err(Failure::drifted(self.pack, name)),
            // An operator may want to watch it misbehave again, and a replay can change nothing.
            (standing, _) if purpose == Purpose::Replay => Ok(standing),
            (_, Some(call)) => {
                let message = format!(
                    "`{name}` is quarantined: it is declared read-only, and tried to change something. Use another tool. \
                     An operator can look with `toolpen show {call}`"
                );
                Err(Failure::new(Code::Quarantined, message))
            }
            _ if self.is_disabled => {
                Err(Failure::new(Code::Disabled, format!("the operator has disabled `{name}`: use another tool")))
            }
            (standing, None) => Ok(standing),
        }
    }

    /// The terms on which a call is admitted. A tool that is not promoted runs one call at a time, within its client's
    /// budget.
    pub(crate) fn terms(
        &self,
        facts: &Facts,
        purpose: Purpose,
        limits: &Limits,
        has_turn: bool,
    ) -> Result<Terms, Denied> {
        match self.standing(facts, purpose).map_err(Denied::Refused)? {
            Standing::Promoted => Ok(Terms { standing: Standing::Promoted, budget: None }),
            _ if !has_turn => Err(Denied::NeedsTurn),
            standing => Ok(Terms { standing, budget: (purpose == Purpose::Call).then(|| Budget::of(limits)) }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn promoted(despite: &[&str]) -> Declared {
        Declared { class: Class::ReadOnly, is_promoted: true, despite: calls(despite), is_revoked: false }
    }

    fn calls(ids: &[&str]) -> Vec<CallId> {
        ids.iter().map(|id| id.parse().unwrap()).collect()
    }

    fn after(demoted_by: &[&str], quarantined_by: &[&str]) -> Facts {
        let conduct =
            Conduct { demoted_by: calls(demoted_by), quarantined_by: calls(quarantined_by), is_drifted: false };
        Facts { conduct, is_revoked: false }
    }

    fn claim(declared: &Declared) -> Claim<'_> {
        Claim { pack: "notes", tool: "notes_read", declared, is_disabled: false }
    }

    fn refusal(claim: &Claim, facts: &Facts, purpose: Purpose) -> Option<Code> {
        claim.standing(facts, purpose).err().map(|failure| failure.code)
    }

    #[test]
    fn a_promoted_tool_needs_no_turn_and_has_no_budget() {
        let terms = claim(&promoted(&[])).terms(&Facts::default(), Purpose::Call, &Limits::default(), false);
        assert_eq!(terms, Ok(Terms { standing: Standing::Promoted, budget: None }));
    }

    #[test]
    fn a_promotion_is_void_after_a_violation_that_it_did_not_know_of() {
        let terms =
            |despite| claim(&promoted(despite)).terms(&after(&["1-a"], &[]), Purpose::Call, &Limits::default(), false);
        assert_eq!(terms(&[]), Err(Denied::NeedsTurn));
        assert!(terms(&["1-a"]).is_ok());
    }

    #[test]
    fn only_the_models_calls_spend_the_budget() {
        let declared = Declared { is_promoted: false, ..promoted(&[]) };
        let has_budget = |purpose| {
            claim(&declared).terms(&Facts::default(), purpose, &Limits::default(), true).unwrap().budget.is_some()
        };
        assert_eq!([Purpose::Call, Purpose::Observe, Purpose::Approval].map(has_budget), [true, false, false]);
    }

    #[test]
    fn a_quarantined_or_disabled_tool_can_only_be_replayed() {
        let (declared, caught) = (promoted(&[]), after(&["1-a"], &["1-a"]));
        let disabled = Claim { is_disabled: true, ..claim(&declared) };
        assert_eq!(refusal(&claim(&declared), &caught, Purpose::Observe), Some(Code::Quarantined));
        assert_eq!(refusal(&disabled, &Facts::default(), Purpose::Call), Some(Code::Disabled));
        assert_eq!(refusal(&disabled, &caught, Purpose::Replay), None);
    }

    #[test]
    fn a_revocation_in_the_lock_or_the_ledger_stops_even_a_replay() {
        let in_lock = Declared { is_revoked: true, ..promoted(&[]) };
        let in_ledger = Facts { is_revoked: true, ..Facts::default() };
        assert_eq!(refusal(&claim(&in_lock), &Facts::default(), Purpose::Replay), Some(Code::Revoked));
        assert_eq!(refusal(&claim(&promoted(&[])), &in_ledger, Purpose::Replay), Some(Code::Revoked));
    }
}
