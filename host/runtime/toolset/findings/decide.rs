//! An operator's new decisions on findings: to waive one, or to accept a pack without a refused tool.

use super::{Cost, Judged};
use crate::contract::limits::MAX_REASON_BYTES;
use crate::contract::{Code, Error, Result, text};
use crate::policy::{Disposition, names_tool};

impl Judged {
    /// The lock's entry that waives it.
    pub(crate) fn waiver(&self, reason: &str) -> Result<Disposition> {
        let reason = reason.trim();
        if reason.is_empty() || reason.len() > MAX_REASON_BYTES {
            let message =
                format!("a waiver needs a reason of at most {MAX_REASON_BYTES} bytes: give one with --reason");
            return Err(Error::usage(Code::NoReason, message));
        }
        Ok(self.disposition(Some(reason.to_owned())))
    }
}

/// The finding that a person means by an id.
pub(crate) fn named<'a>(findings: &'a [Judged], id: &str) -> Option<&'a Judged> {
    findings.iter().find(|judged| judged.finding.id() == id.trim())
}

/// The error for an id that names none of these findings.
pub(crate) fn unknown(findings: &[Judged], id: &str) -> Error {
    let ids: Vec<String> = findings.iter().map(|judged| judged.finding.id()).collect();
    let advice = text::suggest(id, ids.iter().map(String::as_str));
    Error::usage(Code::UnknownFinding, format!("no finding has the id `{}`; {advice}", text::cut(id, 100)))
}

/// Each refusal of the tool that a person means by `name`, with the lock's entry that accepts its pack without it.
///
/// A refusal that stops the whole pack gets no entry, and is no error here, since it goes on stopping the pack.
pub(crate) fn accept_without<'a>(findings: &'a [Judged], name: &str) -> Result<Vec<(&'a Judged, Disposition)>> {
    let refusals = findings.iter().filter(|judged| matches!(judged.cost(), Cost::Tool | Cost::Pack));
    let owners = refusals.clone().flat_map(|judged| &judged.finding.owners).filter(|owner| owner.skill.is_none());
    let mut meant: Vec<&str> = owners.map(|owner| &*owner.name).filter(|tool| names_tool(name, tool)).collect();
    meant.sort_unstable();
    meant.dedup();
    let shown = text::cut(name, 100);
    let tool = match meant[..] {
        [tool] => tool,
        _ if meant.contains(&name) => name,
        [] => {
            let message = format!(
                "--without is for a tool that the filter refuses, and it refuses none named `{shown}`. To turn off any \
                 other tool, list it under `disabled` in toolpen.toml"
            );
            return Err(Error::usage(Code::Usage, message));
        }
        _ => return Err(Error::usage(Code::Usage, format!("`{shown}` may mean {}: name one", meant.join(" or ")))),
    };
    let own = refusals.filter(|judged| judged.leaves_out().is_some_and(|owner| owner.name == tool));
    Ok(own.map(|judged| (judged, judged.disposition(None))).collect())
}
