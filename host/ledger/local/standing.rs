//! What each identity has earned and lost, in this host's own tables: evidence, and the [`Denial`]s that it obeys.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::database::{Statements, Transaction, abort};
use crate::contract::limits::{MAX_NAME_CHARS, MAX_REASON_BYTES};
use crate::contract::{Digest, Identity, Result, Time, text};
use crate::ledger::action::Revocation;
use crate::ledger::chain::Kind;
use crate::ledger::columns::Json;
use crate::ledger::record::{CallId, Subject};
use crate::ledger::stages::{Conduct, Facts, Observation};

/// What takes authority away. These alone pass from a fleet to a host, which copies each into its own tables. So
/// removing one from the fleet's store later brings nothing back.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::ledger) enum Denial {
    Quarantine {
        call: CallId,
        offender: Identity,
        /// No promotion of these holds, unless it was made in knowledge of this call.
        demoted: Vec<Identity>,
        /// These lose their evidence.
        wiped: Vec<Identity>,
    },
    Revocation(Revocation),
    /// By the token's hash.
    Withdrawal(Digest),
}

impl Denial {
    pub(in crate::ledger) fn digest(&self) -> Digest {
        Digest::of(serde_json::json!(self).to_string())
    }
}

impl Transaction<'_> {
    pub(in crate::ledger) fn facts(&self, subject: &Subject) -> rusqlite::Result<Facts> {
        let sql = "SELECT demoted_by, quarantined_by, drifted,
                      EXISTS (SELECT 1 FROM revocations WHERE subject = ?2)
                      OR EXISTS (SELECT 1 FROM revocations WHERE subject = ?3)
               FROM (SELECT 1) LEFT JOIN standing ON identity = ?1";
        self.prepare_cached(sql)?.query_row(params![subject.identity, subject.digest, subject.publisher], |row| {
            Ok(Facts { conduct: read_conduct(row)?, is_revoked: row.get(3)? })
        })
    }

    pub(in crate::ledger) fn conduct(&self, identity: Identity) -> rusqlite::Result<Conduct> {
        let sql = "SELECT demoted_by, quarantined_by, drifted FROM standing WHERE identity = ?";
        self.first(sql, [identity], read_conduct).map(Option::unwrap_or_default)
    }

    /// Counts a call as evidence, if its arguments or what it read are new.
    pub(in crate::ledger) fn observe(
        &self,
        identity: Identity,
        call: &CallId,
        seen: &Observation,
    ) -> rusqlite::Result<bool> {
        let is_repeat = !seen.may_repeat
            && self.any(
                "SELECT 1 FROM evidence WHERE identity = ? AND arguments = ? LIMIT 1",
                params![identity, seen.arguments],
            )?
            && self.any(
                "SELECT 1 FROM evidence WHERE identity = ? AND reads = ? LIMIT 1",
                params![identity, seen.reads],
            )?;
        let count = "INSERT INTO standing (identity, evidence) VALUES (?, 1)
                 ON CONFLICT DO UPDATE SET evidence = evidence + 1 WHERE quarantined_by = ''";
        if is_repeat || self.run(count, [identity])? == 0 {
            return Ok(false);
        }
        let sql = "INSERT OR REPLACE INTO evidence (identity, arguments, call, reads) VALUES (?, ?, ?, ?)";
        self.run(sql, params![identity, seen.arguments, call.seq, seen.reads]).map(|_| true)
    }

    /// Puts a denial of this host's in force, and on record if it is new.
    pub(in crate::ledger) fn deny(&self, denial: &Denial) -> rusqlite::Result<bool> {
        let is_new = self.obey(denial)?;
        if is_new {
            self.add(Kind::Denial, params![Time::now(), Json(denial)])?;
        }
        Ok(is_new)
    }

    /// Puts any denial in force, however often and in whatever order they come. False if it was known.
    pub(in crate::ledger) fn obey(&self, denial: &Denial) -> rusqlite::Result<bool> {
        match denial {
            Denial::Quarantine { call, offender, demoted, wiped } => {
                // By all of it: a forged one may name a call that is still running.
                if self.run("INSERT OR IGNORE INTO obeyed VALUES (?)", [denial.digest()])? == 0 {
                    return Ok(false);
                }
                let demote = "INSERT INTO standing (identity, demoted_by) VALUES (?1, ' ' || ?2)
                          ON CONFLICT DO UPDATE SET demoted_by = demoted_by || ' ' || ?2";
                for identity in demoted.iter().chain([offender]) {
                    if !self.conduct(*identity)?.demoted_by.contains(call) {
                        self.run(demote, params![identity, call])?;
                    }
                }
                for identity in wiped {
                    self.run("DELETE FROM evidence WHERE identity = ?", [identity])?;
                    self.run("UPDATE standing SET evidence = 0 WHERE identity = ?", [identity])?;
                }
                let quarantine = "UPDATE standing SET quarantined_by = quarantined_by || ' ' || ?2
                              WHERE identity = ?1 AND (?1, ?2) NOT IN pardons AND NOT instr(quarantined_by || ' ', ' ' || ?2 || ' ')";
                self.run(quarantine, params![offender, call]).map(|_| true)
            }
            // It will be copied into the lock, which a forged one must not spoil.
            Denial::Revocation(revocation) if !revocation.has_subject() => Ok(false),
            Denial::Revocation(Revocation { subject, by, at, reason }) => {
                let (by, reason) = (
                    text::cut(by, 4 * MAX_NAME_CHARS),
                    reason.as_deref().map(|reason| text::cut(reason, MAX_REASON_BYTES)),
                );
                let sql = "INSERT OR IGNORE INTO revocations (subject, who, at, reason) VALUES (?, ?, ?, ?)";
                Ok(self.run(sql, params![subject, by, at, reason])? == 1)
            }
            Denial::Withdrawal(hash) => Ok(self.run("INSERT OR IGNORE INTO withdrawn_tokens VALUES (?)", [hash])? == 1),
        }
    }
}

/// Reads `demoted_by`, `quarantined_by` and `drifted` from the start of a row.
pub(in crate::ledger) fn read_conduct(row: &rusqlite::Row) -> rusqlite::Result<Conduct> {
    let calls = |index| {
        let ids = row.get_ref(index)?.as_str_or_null()?.unwrap_or_default().split_whitespace();
        ids.map(str::parse).collect::<Result<_>>().map_err(abort)
    };
    Ok(Conduct {
        demoted_by: calls(0)?,
        quarantined_by: calls(1)?,
        is_drifted: row.get::<_, Option<bool>>(2)?.unwrap_or(false),
    })
}
