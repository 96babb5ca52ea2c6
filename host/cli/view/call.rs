//! One call, and a list of them.

use serde_json::{Value, json};

use super::{indent, section, table};
use crate::cli::shell::pretty;
use crate::contract::{Event, EventKind, Fate, Outcome, Purpose, text};
use crate::ledger::{Gone, Part, Record, Whose};
use crate::records::Details;
use crate::runtime::session::Call;

/// How much of a call's arguments or result a screen shows.
const SHOWN_BYTES: usize = 4000;

pub(in crate::cli) fn json(call: &Call) -> Value {
    let mut json = record_json(&call.record);
    if let Some(diff) = call.diff() {
        json["diff"] = diff.into();
    }
    if !call.notes.is_empty() {
        json["notes"] = json!(call.notes);
    }
    json
}

pub(super) fn record_json(record: &Record) -> Value {
    let mut json = json!({"id": record.id, "tool": record.tool, "outcome": record.outcome});
    match &record.failure {
        Some(failure) => (json["error"], json["code"]) = (json!(failure.message), json!(failure.code)),
        None => json["result"] = json!(record.result),
    }
    let (trace, subject) = (&record.trace, record.subject.as_ref());
    for (key, value) in [
        ("effects", json!(trace.effects().collect::<Vec<_>>())),
        ("digest", json!(subject.map(|subject| subject.digest))),
        ("toolset", json!(record.toolset)),
        ("publisher", json!(subject.map(|subject| &subject.publisher))),
        ("arguments", record.arguments.clone()),
        ("reads", json!(trace.reads().collect::<Vec<_>>())),
        ("denials", json!(trace.denials().collect::<Vec<_>>())),
        ("totals", json!(trace.totals)),
        ("monitor", json!(record.marks)),
        ("fate", json!(record.fate)),
        ("standing", json!(record.standing)),
        ("evidence", json!(record.is_evidence)),
        ("client", json!(record.client)),
        ("run", json!(record.run)),
        ("host", json!(record.host)),
        ("own", json!(record.whose != Whose::Elsewhere)),
        ("traceparent", json!(record.traceparent)),
        ("hashed", json!(record.is_hashed)),
        ("purpose", json!(record.purpose)),
        ("cause", json!(record.cause)),
        ("started", json!(record.started)),
        ("micros", json!(record.micros)),
        ("result_cut", json!(record.result_digest.is_some())),
        ("gone", json!(record.gone)),
    ] {
        json[key] = value;
    }
    json
}

pub(in crate::cli) fn list(calls: &[Call]) -> String {
    let rows = calls.iter().map(|Call { record, .. }| {
        let arguments = text::cut(&record.arguments_to_show(), 60).into_owned();
        // The arguments may be cut before the path that the call changes.
        let others = |last: &Event| record.trace.effects().any(|effect| effect.path != last.path);
        let arguments = match record.trace.effects().last() {
            Some(last) => format!("{arguments}  ({}{})", event(last), if others(last) { ", and more" } else { "" }),
            None => arguments,
        };
        [
            record.id.to_string(),
            record.started.to_string(),
            record.tool.clone(),
            outcome(record),
            if record.whose == Whose::Alone {
                record.client.clone()
            } else {
                format!("{} on {}", record.client, record.host)
            },
            arguments,
        ]
    });
    table(["CALL", "WHEN", "TOOL", "OUTCOME", "CLIENT", "ARGUMENTS"], rows)
}

fn outcome(record: &Record) -> String {
    let outcome = match (record.fate, &record.failure) {
        (
            Some(
                fate @ (Fate::Approved
                | Fate::Expired
                | Fate::PartlyLanded
                | Fate::Rejected
                | Fate::Superseded
                | Fate::Undone),
            ),
            _,
        ) => {
            format!("{}, {fate}", record.outcome)
        }
        (None, Some(failure)) => format!("{}: {}", record.outcome, failure.code),
        _ => record.outcome.to_string(),
    };
    let explored = if record.purpose == Purpose::Explore { " (explored)" } else { "" };
    format!("{outcome}{explored}{}", if record.marks.is_empty() { "" } else { " (marked)" })
}

pub(in crate::cli) fn marks(record: &Record) -> String {
    section("Marked by the monitor", record.marks.iter().map(ToString::to_string))
}

pub(in crate::cli) fn event(event: &Event) -> String {
    let Event { kind, path, detail } = event;
    match kind {
        EventKind::Denial => format!("{path} ({detail})"),
        EventKind::Rename if !detail.is_empty() => format!("rename {path} to {detail}"),
        EventKind::Fetch | EventKind::Request => format!("{detail} {path}"),
        kind => format!("{kind} {path}"),
    }
}

pub(in crate::cli) fn screen(details: &Details) -> String {
    let Details { call, requests, diff, diff_missing } = details;
    let record = &call.record;
    let mut screen = format!("{}  {}  {}\n", record.id, text::one_line(&record.tool), outcome(record));
    let mut row = |name: &str, value: String| screen += &format!("  {name:<9} {}\n", text::one_line(&value));
    let took =
        record.micros.filter(|micros| *micros > 0).map(|micros| format!(", for {:.1} ms", micros as f64 / 1000.0));
    row("when", format!("{}{}", record.started, took.unwrap_or_default()));
    row("client", format!("{}, run {}", record.client, record.run));
    // The name comes after the words that say whose it is, since a fleet's database chooses another host's.
    match record.whose {
        Whose::Alone => {}
        Whose::Here => row("host", format!("this one, {}", record.host)),
        Whose::Elsewhere => row("host", format!("another, {}: approve, reject or undo it there", record.host)),
    }
    record.traceparent.iter().for_each(|traceparent| row("trace", traceparent.clone()));
    if record.is_hashed {
        row("kept", "only the hashes of its arguments and result, so it cannot be replayed".to_owned());
    }
    record.gone_in_words().into_iter().for_each(|gone| row("gone", gone));
    if let Some(cause) = &record.cause {
        row(&record.relation_to_cause().to_lowercase(), cause.to_string());
    }
    if let Some(standing) = record.standing {
        row("standing", format!("{standing}{}", if record.is_evidence { ", and it counted as evidence" } else { "" }));
    }
    record.subject.iter().for_each(|subject| row("digest", subject.digest.to_string()));
    row("toolset", record.toolset.to_string());

    screen += &marks(record);

    let block = |heading: &str, text: &str| format!("\n{heading}:\n{}\n", indent(&text::cut(text, SHOWN_BYTES), 4));
    // An operator approves a held call by its arguments, so none of those is cut.
    let arguments = record.gone(Part::Arguments).map_or_else(|| pretty(&record.arguments), Gone::to_string);
    screen += &if record.fate == Some(Fate::Held) {
        format!("\nArguments:\n{}\n", indent(&arguments, 4))
    } else {
        block("Arguments", &arguments)
    };
    screen += &match (call.error(), call.result()) {
        (Some(_), _) if let Some(gone) = record.gone(Part::Error) => block("Error", &gone.to_string()),
        (Some(error), _) => block("Error", error),
        _ if let Some(gone) = record.gone(Part::Result) => block("Result", &gone.to_string()),
        (_, Some(Value::String(text))) => block("Result", text),
        (_, result) => block("Result", &pretty(result.unwrap_or(&Value::Null))),
    };
    let (trace, totals) = (&record.trace, record.trace.totals);
    if let Some(gone) = record.gone(Part::Trace) {
        let sums = [(totals.reads, "read"), (totals.denials, "denial"), (totals.effects, "effect")];
        screen +=
            &block(&format!("Trace ({})", sums.map(|(n, noun)| text::count(n, noun)).join(", ")), &gone.to_string());
    }
    let files_read = trace.reads().filter(|read| read.kind != EventKind::Fetch);
    screen += &section(&format!("Reads ({})", totals.reads), files_read.map(event));
    screen += &section(&format!("Denials ({})", totals.denials), trace.denials().map(event));
    screen += &section(&format!("Effects ({})", totals.effects), trace.effects().map(event));
    let sent = if record.micros.is_some() { "Requests sent" } else { "Requests sent, or about to be" };
    screen += &section(sent, requests.iter().map(|request| format!("{} {}", request.method, request.url)));

    let heading = match (record.outcome, record.fate) {
        (Outcome::Violation, _) => "What it tried to change, which never reached the folder",
        (_, Some(Fate::Landed)) => "Changes, applied",
        (_, Some(Fate::Drafted)) => "Changes, in the run's draft and not applied",
        (_, Some(Fate::PartlyLanded)) => "Changes, of which only some were applied",
        (_, Some(Fate::Undone)) => "Changes, applied and then undone",
        _ => "Changes, not applied",
    };
    match (diff.as_deref(), diff_missing) {
        (Some(""), _) => screen + "\nIt left every file as it found it.\n",
        (Some(diff), _) => format!("{screen}\n{heading}:\n{diff}"),
        (None, Some(why)) => format!("{screen}\nThere is no diff: {why}.\n"),
        (None, None) => screen,
    }
}
