//! Calls in a table, and how each ended.

use maud::{Markup, html};
use serde_json::Value;

use super::{Tone, badge, call_link, client, code, duration, line, table, tool_link, when};
use crate::contract::{Event, EventKind, Fate, Outcome, Purpose, text};
use crate::ledger::{Record, Whose};
use crate::records::ROW_EFFECTS;

const SUMMARY_BYTES: usize = 160;

pub(in crate::console) fn outcome(call: &Record) -> Markup {
    let (tone, word) = match (call.outcome, call.fate) {
        (Outcome::Violation, _) => (Tone::Bad, "violation"),
        _ if call.is_unfinished() => (Tone::Wait, "unfinished"),
        (_, Some(fate @ (Fate::Rejected | Fate::Superseded | Fate::Undone))) => (Tone::Plain, fate.word()),
        (_, Some(fate @ Fate::Expired)) => (Tone::Plain, fate.word()),
        (_, Some(fate @ Fate::PartlyLanded)) => (Tone::Info, fate.word()),
        (Outcome::Drafted, _) => (Tone::Wait, "drafted"),
        (Outcome::Ok, _) => (Tone::Good, "ok"),
        (Outcome::Staged, _) => (Tone::Wait, "staged"),
        (Outcome::Landed, _) => (Tone::Info, "landed"),
        (Outcome::DryRun, _) => (Tone::Plain, "dry-run"),
        (outcome @ (Outcome::Failed | Outcome::Refused), _) => (Tone::Bad, outcome.word()),
    };
    html! {
        (badge(tone, word))
        @if !call.marks.is_empty() { " " (badge(Tone::Wait, "marked")) }
        @if call.trace.totals.denials > 0 { " " (badge(Tone::Wait, "denials")) }
        @if call.purpose != Purpose::Call { " " span.muted { (call.purpose) } }
    }
}

/// What it changes, with each path whole, and then the start of its arguments. It takes a row of `Records::rows`.
pub(in crate::console) fn summary(call: &Record) -> Markup {
    let text = match &call.arguments {
        Value::String(cut) => cut.clone(),
        _ => call.arguments_to_show(),
    };
    let effects: Vec<&Event> = call.trace.effects().collect();
    html! {
        @if !effects.is_empty() {
            div {
                @for (place, Event { kind, path, detail }) in effects.iter().take(ROW_EFFECTS).enumerate() {
                    @if place > 0 { ", " }
                    @if *kind == EventKind::Request { (line(detail)) } @else { (kind.word()) } " " (code(path))
                    @if *kind == EventKind::Rename && !detail.is_empty() { " to " (code(detail)) }
                }
                @if effects.len() > ROW_EFFECTS { ", and more" }
            }
        }
        (code(&text::cut(&text, SUMMARY_BYTES)))
    }
}

pub(in crate::console) fn call_table(calls: &[Record]) -> Markup {
    let rows = html! {
        @for call in calls {
            tr {
                td { (call_link(&call.id)) }
                td.wide { (when(call.started)) }
                td.name { @if call.subject.is_some() { (tool_link(&call.tool)) } @else { (code(&call.tool)) } }
                td { (outcome(call)) }
                td.wide.client { (client(&call.client)) @if call.whose != Whose::Alone { div.muted { "on " (client(&call.host)) } } }
                td.wide.number { (call.micros.filter(|micros| *micros > 0).map(duration).unwrap_or_default()) }
                td.wide.rest {
                    (summary(call))
                    @if let Some(failure) = call.failure.as_ref().filter(|_| call.fate.is_none()) {
                        div.muted { (line(&text::cut(&failure.message, SUMMARY_BYTES))) }
                    }
                }
            }
        }
    };
    table(&["Call", "+When (UTC)", "Tool", "Outcome", "+Client", "+Took", "+Effects and arguments"], rows)
}
