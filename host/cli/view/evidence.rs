//! The traces that a promotion rests on.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{call, indent, observed, section, table};
use crate::contract::limits::MAX_NAME_CHARS;
use crate::contract::{Event, Standing, text};
use crate::ledger::{Part, Record, Whose};
use crate::operator::{Candidacy, Evidence};

const CALLS_SHOWN: usize = 20;

pub(in crate::cli) fn json(evidence: &Evidence) -> Value {
    let trace = |record: &Record| {
        let all = call::record_json(record);
        ["id", "host", "own", "arguments", "reads", "denials", "totals", "gone"]
            .into_iter()
            .map(|key| (key, all[key].clone()))
            .collect::<Value>()
    };
    json!({
        "tool": evidence.tool,
        "standing": evidence.standing,
        "evidence": evidence.witnesses.total(),
        "vouched_by": evidence.witnesses,
        "needed": evidence.needed,
        "calls": evidence.calls.iter().map(trace).collect::<Vec<_>>(),
        "denied": evidence.denied.iter().map(trace).collect::<Vec<_>>(),
    })
}

pub(in crate::cli) fn screen(evidence: &Evidence) -> String {
    let Evidence { tool, version, grants, witnesses, needed, calls, denied, .. } = evidence;
    let mut screen = format!("{tool} ({version}) is declared read-only, and {}.\n", grants.join("; "));
    let (own, others): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call.whose != Whose::Elsewhere);
    let is_cut = own.len().max(others.len()) > CALLS_SHOWN;
    let latest = if is_cut { format!(" The latest {CALLS_SHOWN}:") } else { String::new() };
    let count = format!("{}{}", witnesses.total(), witnesses.aside());
    screen += &format!("It needs {needed} observations and has {count}. None had an effect or a denial.{latest}\n\n");
    let shown = own.iter().take(CALLS_SHOWN).chain(others.iter().take(CALLS_SHOWN));
    let rows = shown.map(|call| {
        let arguments = text::cut(&call.arguments_to_show(), 80).into_owned();
        let host = voucher(call.whose != Whose::Elsewhere, &call.host);
        [call.id.to_string(), host, call.client.clone(), call.trace.totals.reads.to_string(), arguments]
    });
    let calls_table = match calls.iter().all(|call| call.whose == Whose::Alone) {
        true => table(
            ["CALL", "CLIENT", "READS", "ARGUMENTS"],
            rows.map(|[call, _, client, reads, arguments]| [call, client, reads, arguments]),
        ),
        false => table(["CALL", "VOUCHED FOR BY", "CLIENT", "READS", "ARGUMENTS"], rows),
    };
    screen += &(indent(&calls_table, 2) + "\n");
    if witnesses.hosts.iter().any(|witness| !witness.own) {
        let each = witnesses.hosts.iter().map(|it| {
            format!(
                "{}: {}, the writer {:?}",
                text::count(it.evidence, "observation"),
                voucher(it.own, &it.host),
                it.writer
            )
        });
        screen += &section("Who vouches for them", each);
    }
    screen += &section("What they read", tally(calls.iter().flat_map(|call| call.trace.reads())));
    screen += &section(
        "Denials in other calls, which did not count",
        tally(denied.iter().flat_map(|call| call.trace.denials())),
    );
    let untraced = calls.iter().chain(denied).filter(|call| call.gone(Part::Trace).is_some()).count();
    if untraced > 0 {
        screen +=
            &format!("\nThat is not all: the ledger no longer has the traces of {}.\n", text::count(untraced, "call"));
    }
    screen + "\n"
}

/// Each tool as `promote TOOL` gives it, or with the reason for which it was not promoted.
pub(in crate::cli) fn pack_json(pack: &str, tools: &[Candidacy], promoted: &[String]) -> Value {
    let one = |Candidacy { observed, evidence }: &Candidacy| match evidence {
        Ok(evidence) => {
            let mut json = json(evidence);
            if promoted.contains(&evidence.tool) {
                json["standing"] = json!(Standing::Promoted);
            }
            json
        }
        Err(error) => json!({
            "tool": observed.tool,
            "evidence": observed.evidence.total(),
            "vouched_by": observed.evidence,
            "needed": observed.needed,
            "error": error.to_string(),
            "code": error.code(),
        }),
    };
    json!({"pack": pack, "promoted": promoted, "tools": tools.iter().map(one).collect::<Vec<_>>()})
}

/// The evidence of each tool that is ready, the calls that were just made, and the tools that are left out.
pub(in crate::cli) fn pack_screen(tools: &[Candidacy]) -> String {
    let mut review: String = tools.iter().filter_map(Candidacy::ready).map(screen).collect();
    let called = tools.iter().map(|tool| &tool.observed).filter(|observed| !observed.calls.is_empty());
    let called: Vec<_> = called.map(observed::screen).collect();
    if !called.is_empty() {
        review += &format!("Observed just now, on made-up cases:\n{}\n", indent(&called.join("\n"), 2));
    }
    let left = tools.iter().filter(|tool| tool.evidence.is_err()).map(|tool| tool.observed.tool.clone());
    review + &section("Cannot be promoted", left)
}

/// Another host's name is quoted after words of ours, so that no name can pass for this host.
fn voucher(is_own: bool, host: &str) -> String {
    if is_own { "this host".to_owned() } else { format!("the database, for {:?}", text::cut(host, MAX_NAME_CHARS)) }
}

/// The commonest first.
fn tally<'a>(events: impl Iterator<Item = &'a Event>) -> impl Iterator<Item = String> {
    let mut counts = BTreeMap::<String, usize>::new();
    events.for_each(|event| *counts.entry(call::event(event)).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.into_iter().map(|(line, count)| format!("{line}, in {}", text::count(count, "call")))
}
