//! Taking authority away: quarantines, revocations and withdrawn tokens.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rusqlite::params;

use super::Ledger;
use super::action::{Action, Decision, Revocation};
use super::chain::rows::to_json;
use super::chain::{Kind, hashed};
use super::columns::Json;
use super::local::database::{Statements, Survives, Transaction};
use super::local::standing::Denial;
use super::record::Subject;
use super::stages::{Reach, Violation};
use crate::contract::{Digest, Outcome, Result, Time};

impl Ledger {
    /// Quarantines a tool. If that cannot be written it is remembered, and no call is admitted here until it is.
    pub(crate) fn quarantine(&self, violation: Violation) -> Result<()> {
        self.violations.lock().push(violation);
        self.write_violations()?;
        // It holds here. If the fleet cannot be reached now, it hears as soon as it can be.
        let _ = self.share();
        Ok(())
    }

    pub(super) fn write_violations(&self) -> Result<()> {
        let mut unwritten = self.violations.lock();
        while let Some(violation) = unwritten.last() {
            self.write_violation(violation)?;
            unwritten.pop();
        }
        Ok(())
    }

    /// The quarantine and the call's trace are one transaction, so a kill leaves no quarantine without its evidence.
    fn write_violation(&self, violation: &Violation) -> Result<()> {
        let (trace, mut had_the_lock) = (to_json(&hashed::trace(&violation.trace, violation.call.keep)), false);
        let written = self.local.write(Survives::PowerCut, |db| {
            had_the_lock = true;
            deny_offender(db, violation)?;
            db.amend(violation.call.id.seq, |closing| {
                (closing.outcome, closing.trace) = (Outcome::Violation, Some(trace))
            })
        });
        // A record that cannot be amended, or is too large for the disk, must let no tool off.
        if written.is_err() && had_the_lock {
            self.local.write(Survives::PowerCut, |db| deny_offender(db, violation))?;
        }
        self.local.database.empty_log().and(written)
    }

    /// Puts back each quarantine that is on record and not in force. SQLite has no checksums, so one changed byte of a
    /// standing would otherwise lift it. A record that cannot be read is left for an audit to name.
    pub(super) fn restore_quarantines(&self) -> Result<()> {
        let lost = self.local.read_unflushed(|db| {
            let sql = "SELECT denial FROM denials WHERE instr(denial, '\"quarantine\"')";
            let mut lost = Vec::new();
            for denial in db.all(sql, [], |row| Ok(row.get::<_, Json<Denial>>(0).ok()))?.into_iter().flatten() {
                lost.extend((!is_in_force(db, &denial.0)?).then_some(denial.0));
            }
            Ok(lost)
        })?;
        lost.iter().try_for_each(|denial| {
            self.local.write(Survives::PowerCut, |db| {
                db.run("DELETE FROM obeyed WHERE digest = ?", [denial.digest()])?;
                db.obey(denial).map(drop)
            })
        })
    }

    /// Revokes a pack or a key, for good. The revocation goes into the history of each of `packs`.
    pub(crate) fn revoke(&self, revocation: &Revocation, packs: BTreeSet<&str>) -> Result<Reach> {
        self.local.write(Survives::PowerCut, revoking(revocation, packs)).map(|()| Reach::of(self.share()))
    }

    /// Copies a revocation from the lock. It holds in this process at once, so this does not wait for a locked ledger.
    pub(crate) fn copy_revocation(&self, revocation: &Revocation, packs: BTreeSet<&str>) -> Result<()> {
        self.local.write_soon(Survives::PowerCut, revoking(revocation, packs))?;
        self.copied.lock().insert(revocation.subject.clone(), revocation.clone());
        Ok(())
    }

    pub(super) fn has_copied_revocation(&self, Subject { digest, publisher, .. }: &Subject) -> bool {
        let copied = self.copied.lock();
        copied.contains_key(publisher) || copied.contains_key(&digest.to_string())
    }

    /// Every revocation that this host knows, by its subject.
    pub(crate) fn revocations(&self) -> Result<BTreeMap<String, Revocation>> {
        let all = self.local.read_unflushed(|db| {
            db.all("SELECT subject, who, at, reason FROM revocations", [], |row| {
                let (subject, by, at, reason) = row.try_into()?;
                Ok(Revocation { subject, by, at, reason })
            })
        });
        let written = all?.into_iter().map(|revocation| (revocation.subject.clone(), revocation));
        Ok(self.copied.lock().clone().into_iter().chain(written).collect())
    }

    pub(crate) fn withdraw_token(&self, hash: Digest, decision: &Decision) -> Result<()> {
        self.local
            .write(Survives::PowerCut, |db| db.deny(&Denial::Withdrawal(hash)).and_then(|_| db.add_decision(decision)))
    }

    pub(crate) fn is_withdrawn(&self, token: Digest) -> Result<bool> {
        self.local.read_unflushed(|db| db.any("SELECT 1 FROM withdrawn_tokens WHERE sha256 = ?", [token]))
    }

    pub(crate) fn withdrawn_tokens(&self) -> Result<HashSet<Digest>> {
        let all = self.local.read_unflushed(|db| db.all("SELECT sha256 FROM withdrawn_tokens", [], |row| row.get(0)));
        Ok(all?.into_iter().collect())
    }
}

/// The offender's siblings share its code, so none keeps a promotion, or the evidence that earned one.
fn deny_offender(db: &Transaction, Violation { call, siblings, .. }: &Violation) -> rusqlite::Result<()> {
    let (call, offender) = (&call.id, &call.subject.identity);
    // A long call is caught while it runs, and again at its end.
    if db.any("SELECT 1 FROM denials WHERE denial ->> '$.quarantine.call' = ?", [call])? {
        return Ok(());
    }
    let mut wiped = vec![*offender];
    for (identity, despite) in siblings.iter().filter(|(identity, _)| identity != offender) {
        let conduct = db.conduct(*identity)?;
        wiped.extend(despite.as_ref().is_some_and(|despite| !conduct.is_demoted(despite)).then_some(*identity));
    }
    let demoted = siblings.iter().map(|(identity, _)| *identity).collect();
    let denial = Denial::Quarantine { call: call.clone(), offender: *offender, demoted, wiped };
    db.obey(&denial).and_then(|_| db.add(Kind::Denial, params![Time::now(), Json(denial)])).map(drop)
}

/// The transaction that puts a revocation in force. A new one goes into the history of each of `packs`.
fn revoking(revocation: &Revocation, packs: BTreeSet<&str>) -> impl Fn(&Transaction) -> rusqlite::Result<()> + use<> {
    let Revocation { subject, by, at, reason } = revocation;
    let decision = |pack: Option<&str>| Decision {
        at: *at,
        who: by.clone(),
        pack: pack.map(str::to_owned),
        subject: subject.clone(),
        action: Action::Revoke { reason: reason.clone() },
    };
    let packs: Vec<_> = if packs.is_empty() { vec![None] } else { packs.into_iter().map(Some).collect() };
    let (denial, history) = (Denial::Revocation(revocation.clone()), Vec::from_iter(packs.into_iter().map(decision)));
    move |db| match db.deny(&denial)? {
        true => history.iter().try_for_each(|decision| db.add_decision(decision)),
        false => Ok(()),
    }
}

fn is_in_force(db: &Transaction, denial: &Denial) -> rusqlite::Result<bool> {
    let Denial::Quarantine { call, offender, .. } = denial else { return Ok(true) };
    Ok(db.conduct(*offender)?.quarantined_by.contains(call)
        || db.any("SELECT 1 FROM pardons WHERE identity = ? AND call = ?", params![offender, call])?)
}
