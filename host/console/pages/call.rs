//! One call: what it was given, what it did, and what can still be decided about it.

use maud::{Markup, html};
use serde_json::Value;

use crate::api::Host;
use crate::console::link::{self, Fields};
use crate::console::view::{
    self, Frame, Page, Tab, Tone, badge, block, call_link, card, code, count, facts, line, list, subject_link, when,
};
use crate::contract::{Code, Event, EventKind, Fate, Outcome, Purpose, Result, text};
use crate::ledger::{CallId, Part, Record, Whose};
use crate::records::{Details, Dossier};

/// How much is shown of each argument, and of a result.
const SHOWN_BYTES: usize = 16 << 10;
/// A longer trace starts closed.
const OPEN_EVENTS: usize = 40;

pub(in crate::console) fn call(host: &Host, frame: &Frame, id: &CallId, query: &Fields) -> Result<Page> {
    let dossier = host.records.dossier(id, query.parsed("from")?.unwrap_or_default())?;
    let Details { call, requests, diff, diff_missing } = &dossier.details;
    let record = &call.record;
    let (tone, decision) = decision(frame, &dossier);
    let heading = match (record.outcome, record.fate) {
        (Outcome::Violation, _) => "What it tried to change",
        (_, Some(Fate::Landed)) => "Changes, applied",
        (_, Some(Fate::PartlyLanded)) => "Changes, of which only some were applied",
        (_, Some(Fate::Undone)) => "Changes, applied and undone",
        _ => "Changes, not applied",
    };
    let changes = match (diff, diff_missing) {
        (Some((page, _)), _) if page.total() == 0 => Some(html! { p { "It left every file as it found it." } }),
        (Some((page, _)), _) => Some(view::diff(page, &link::call(id))),
        (None, why) => why.as_ref().map(|why| html! { p { "There is no diff: " (view::prose(why)) "." } }),
    };
    let is_waiting = matches!(record.fate, Some(Fate::Pending | Fate::Held));
    let rests_on_files = matches!(record.fate, Some(Fate::Pending | Fate::Landed));
    let error = record.failure.as_ref().filter(|_| !is_waiting);
    let answer = html! {
        @if let Some(failure) = error { p { (badge(Tone::Bad, &text::one_line(failure.code.as_str()))) } (shown(&failure.message, id, SHOWN_BYTES)) }
        @if let Some(result) = &record.result { (value(result, id, SHOWN_BYTES)) }
        @else if let Some(gone) = record.gone(Part::Result) { p.muted { (gone) } }
        @else if error.is_none() { p.muted { @if record.fate == Some(Fate::Held) { "It has not run." } @else if record.is_unfinished() { "None yet." } @else { "None." } } }
        @if record.result_digest.is_some() { p.muted { "The ledger keeps only the start of a result this long." } }
    };
    let sent = list(
        requests
            .iter()
            .map(|request| html! { (when(request.at)) " " (code(&format!("{} {}", request.method, request.url))) }),
    );
    let decisions = dossier.decisions.iter().map(
        |made| html! { (line(&made.action)) " by " (line(&made.who)) " at " (when(made.at)) (notes(&made.detail)) },
    );
    let roots = diff.iter().flat_map(|(_, roots)| roots);
    let roots: Vec<_> = roots
        .map(|(mount, root)| html! { (code(&format!("/{mount}"))) " is " (code(&root.display().to_string())) })
        .collect();
    let subject = record.subject.as_ref();
    let on_record = facts([
        ("Client", Some(html! { (line(&record.client)) ", run " (view::run_link(&record.run)) })),
        (record.relation_to_cause(), record.cause.as_ref().map(call_link)),
        (
            "Standing then",
            record.standing.map(
                |standing| html! { (view::standing(standing)) @if record.is_evidence { " It counted as evidence." } },
            ),
        ),
        (
            "Host",
            (record.whose != Whose::Alone)
                .then(|| html! {
                    @if record.whose == Whose::Here { "This one, " } @else { "Another, by the word of the fleet's database: " }
                    a href=(link::calls(&[("host", &record.host)])) { (line(&record.host)) }
                }),
        ),
        ("Trace context", record.traceparent.as_deref().map(code)),
        (
            "Kept",
            record
                .is_hashed
                .then(|| html! { "Only the hashes of its arguments and result, so it cannot be replayed." }),
        ),
        ("Gone", record.gone_in_words().map(|gone| line(&gone))),
        ("Decisions", (decisions.len() > 0).then(|| list(decisions))),
        ("Mounts", (!roots.is_empty()).then(|| list(roots.into_iter()))),
        ("Digest", subject.map(|subject| subject_link(&subject.digest.to_string()))),
        ("Publisher", subject.map(|subject| subject_link(&subject.publisher))),
        ("Identity", subject.map(|subject| code(&subject.identity.0.to_string()))),
        ("Toolset", Some(code(&record.toolset.to_string()))),
    ]);

    let body = html! {
        header #head {
            h1 { @if record.purpose == Purpose::Batch { "Decision " } @else { "Call " } code { (id) } " " (view::outcome(record)) }
            p {
                @if subject.is_some() { (view::tool_link(&record.tool)) } @else { (code(&record.tool)) }
                " · " (line(&record.client)) " · run " (view::run_link(&record.run)) " · " (when(record.started)) " UTC"
                @if let Some(micros) = record.micros.filter(|micros| *micros > 0) { " · " (view::duration(micros)) }
            }
        }
        section #decision .note.decision.(tone.class()) aria-label="Decision" data-on-disk[rests_on_files] { (decision) }
        @if !record.marks.is_empty() {
            section #marks .note.wait { p { strong { "Marked by the monitor" } } (list(record.marks.iter().map(|mark| line(&mark.to_string())))) }
        }
        @if let Some(changes) = changes { (card("changes", heading, changes)) }
        div #exchange .columns {
            (card("arguments", "Arguments", arguments(record)))
            (card("result", if error.is_some() { "Error" } else { "Result" }, answer))
        }
        (card("trace", "Trace", html! { (trace(record)) @if !requests.is_empty() { h3 { "Requests sent" @if record.is_unfinished() { ", or about to be" } } (sent) } }))
        (card("record", "On record", on_record))
    };
    Ok(Page { title: format!("Call {id}"), tab: Some(Tab::Calls), body })
}

fn decision(frame: &Frame, Dossier { details, seal, grants, obstacle, .. }: &Dossier) -> (Tone, Markup) {
    let record = &details.call.record;
    let act = |verb: &str, button: Markup| frame.form(&format!("{}/{verb}", link::call(&record.id)), seal, button);
    let paths = details.diff.as_ref().map(|(page, _)| count(page.total(), "path"));
    let has_sent = record.trace.has_sent_unsafe();
    let sent = html! { @if has_sent { " What it sent cannot be taken back." } };
    let reject = act("reject", html! { button { "Reject" } });
    let to_run = html! { a.button href=(link::run(&record.run)) { "Review the run" } };
    let (tone, headline, more, actions) = match (record.outcome, record.fate) {
        _ if record.purpose == Purpose::Explore => {
            (Tone::Plain, "It was explored, on a throwaway folder.", html! {}, html! {})
        }
        (_, Some(Fate::Drafted)) => (Tone::Wait, "Its changes are in its run's draft, and not applied.", sent, to_run),
        (_, Some(Fate::PartlyLanded)) => (Tone::Info, "Only some of its files were approved.", sent, to_run),
        (_, Some(Fate::Expired)) => (Tone::Plain, "Its draft grew too old, and was dropped.", sent, html! {}),
        _ if record.purpose == Purpose::Batch && (record.fate != Some(Fate::Landed) || paths.is_none()) => {
            (Tone::Plain, "It is the record of a decision on many of its run's calls.", html! {}, to_run)
        }
        (_, Some(fate @ (Fate::Pending | Fate::Held | Fate::Landed))) if record.whose == Whose::Elsewhere => {
            let (headline, verb) = if fate == Fate::Landed {
                ("It has landed on another host.", "undo")
            } else {
                ("It waits on another host.", "approve")
            };
            let more = html! { "Use the console of " strong { (line(&record.host)) } ", or run " code { "toolpen " (verb) " " (record.id) } " there." };
            (Tone::Info, headline, more, html! {})
        }
        (_, Some(Fate::Pending | Fate::Held)) if let Err(why) = grants => {
            let is_mendable = matches!(why.code, Code::BadSettings | Code::DryRun);
            let headline = if is_mendable { "It cannot be approved yet:" } else { "It can no longer be approved:" };
            (Tone::Wait, headline, html! { (view::prose(&why.to_string())) "." }, reject)
        }
        (_, Some(Fate::Pending | Fate::Held)) if let Some(why) = obstacle => {
            let is_lost = matches!(why.code, Code::Pruned | Code::Damaged);
            let headline = if is_lost { "It can no longer be approved:" } else { "It cannot be approved now:" };
            (Tone::Wait, headline, html! { (view::prose(&why.to_string())) "." (sent) }, reject)
        }
        (_, Some(Fate::Pending)) => match paths {
            Some(paths) => {
                let more = html! { "Approval changes " (paths) ", all together or not at all." (sent) };
                (
                    Tone::Wait,
                    "Its changes wait for you.",
                    more,
                    html! { (act("approve", html! { button.primary { "Approve" } })) (reject) },
                )
            }
            None => (Tone::Wait, "It can no longer be approved.", html! { "Its changes cannot be read." }, reject),
        },
        (_, Some(Fate::Held)) => {
            let may = line(&grants.as_deref().unwrap_or_default().join("; "));
            let more =
                html! { "What it sends cannot be taken back, and its file changes may land at once. It " (may) "." };
            (
                Tone::Wait,
                "It has not run, and waits for you.",
                more,
                html! { (act("approve", html! { button.primary { "Approve and run" } })) (reject) },
            )
        }
        (_, Some(Fate::Landed)) if details.diff.as_ref().is_none_or(|(page, _)| page.total() > 0) => {
            let (more, undo) = match (obstacle, paths) {
                (Some(why), _) => {
                    (html! { "They cannot be undone now: " (view::prose(&why.to_string())) "." }, html! {})
                }
                (None, Some(paths)) => (
                    html! { "Undo restores " (paths) ", unless one has changed since." },
                    act("undo", html! { button { "Undo" } }),
                ),
                (None, None) => (html! {}, html! {}),
            };
            (Tone::Info, "Its changes have landed.", html! { (more) (sent) }, undo)
        }
        (Outcome::Violation, _) => {
            let tool = html! { a.button href=(link::tool(&record.tool)) { "Review the tool" } };
            (
                Tone::Bad,
                "A read-only tool tried to change something.",
                html! { "Nothing changed, and its result was withheld." },
                tool,
            )
        }
        (_, Some(Fate::Undone)) => (Tone::Plain, "Its changes landed, and were undone.", sent, html! {}),
        (_, Some(Fate::Rejected)) => (Tone::Plain, "It was rejected, and no file changed.", sent, html! {}),
        (_, Some(Fate::Superseded)) => (Tone::Plain, "A later call has taken its changes over.", html! {}, html! {}),
        _ if record.is_unfinished() => (Tone::Wait, "It is still running, or its process died.", html! {}, html! {}),
        (Outcome::Refused, _) => (Tone::Plain, "It was refused, and did not run.", html! {}, html! {}),
        _ if record.failure.as_ref().is_some_and(|failure| failure.code == Code::PartlyReversed) => (
            Tone::Bad,
            "Some of its changes could not be taken back.",
            html! { "Its error names the files." },
            html! {},
        ),
        _ if has_sent => (Tone::Info, "It was sent, and cannot be taken back.", html! {}, html! {}),
        _ if record.ran_unconfined() && !details.requests.is_empty() => {
            (Tone::Plain, "It was sent.", html! { "Nobody has seen what its server did." }, html! {})
        }
        _ => (Tone::Plain, "It changed no file.", html! {}, html! {}),
    };
    let was_unseen = record.ran_unconfined() || (record.is_of_server() && record.trace.has_sent_unsafe());
    let can_replay = record.outcome != Outcome::Refused
        && !was_unseen
        && !matches!(record.purpose, Purpose::Explore | Purpose::Batch | Purpose::Background)
        && !record.is_hashed
        && record.gone(Part::Arguments).is_none()
        && !grants.as_ref().is_err_and(|why| why.code == Code::Revoked);
    let replay =
        || frame.form(&format!("{}/replay", link::call(&record.id)), &record.id, html! { button { "Replay" } });
    (tone, html! { p { strong { (headline) } " " (more) } (actions) @if can_replay { (replay()) } })
}

fn notes(detail: &Value) -> Markup {
    html! { @for note in detail["notes"].as_array().into_iter().flatten().filter_map(Value::as_str) { ". " (line(note)) } }
}

/// A held call is approved by its arguments, so none of those is cut.
fn arguments(record: &Record) -> Markup {
    let room = if record.fate == Some(Fate::Held) { usize::MAX } else { SHOWN_BYTES };
    match record.arguments.as_object() {
        _ if let Some(gone) = record.gone(Part::Arguments) => html! { p.muted { (gone) } },
        Some(members) if members.is_empty() => html! { p.muted { "None." } },
        Some(members) if members.len() <= OPEN_EVENTS => html! {
            dl.members { @for (name, member) in members { dt { (code(name)) } dd { (value(member, &record.id, room)) } } }
        },
        _ => value(&record.arguments, &record.id, room),
    }
}

fn value(value: &Value, id: &CallId, room: usize) -> Markup {
    shown(&value.as_str().map_or_else(|| view::json(value), str::to_owned), id, room)
}

fn shown(whole: &str, id: &CallId, room: usize) -> Markup {
    html! {
        // A parser drops one line break after the tag.
        pre tabindex=[(whole.lines().count() > 20 || whole.len() > 600).then_some(0)] { "\n" (block(&text::cut(whole, room))) }
        @if whole.len() > room { p.muted { "That is the start. " code { "toolpen show " (id) " --json" } " has the rest." } }
    }
}

fn trace(record: &Record) -> Markup {
    if record.ran_unconfined() {
        return html! { p.muted { "There is no sandbox, so toolpen cannot see what the server did." } };
    }
    let (trace, totals) = (&record.trace, record.trace.totals);
    let sums =
        [count(totals.reads, "read"), count(totals.effects, "effect"), count(totals.denials, "denial")].join(", ");
    let unlisted = (totals.reads + totals.effects + totals.denials).saturating_sub(trace.events.len() as u64);
    let events = html! {
        ol.trace { @for Event { kind, path, detail } in &trace.events {
            @let tone = if *kind == EventKind::Denial { Tone::Bad } else if kind.is_effect() { Tone::Wait } else { Tone::Plain };
            li {
                (badge(tone, kind.word())) " " (code(path))
                @match kind {
                    _ if detail.is_empty() => {},
                    EventKind::Read | EventKind::List => {},
                    EventKind::Rename => { " to " (code(detail)) },
                    _ => { " " span.muted { (line(detail)) } },
                }
            }
        } }
        @if unlisted > 0 { p.muted { "The record counts " (view::number(unlisted)) " more, and does not list them." } }
    };
    html! {
        @if trace.events.is_empty() && record.is_unfinished() { p.muted { "A trace is recorded when its call ends." } }
        @else if let Some(gone) = record.gone(Part::Trace) { p.muted { (sums) ". " (gone) } }
        @else if trace.events.is_empty() { p.muted { "No read, change or request is on record." } }
        @else if trace.events.len() <= OPEN_EVENTS { p.muted { (sums) ", in the order in which the host saw them. A repeat is not counted." } (events) }
        @else { details { summary { (sums) } (events) } }
        @if let Some(mounts) = trace.looked_in.as_ref().filter(|mounts| !mounts.is_empty() && trace.events.is_empty()) {
            p.muted { "It looked up names or metadata in" @for mount in mounts { " " (code(&format!("/{mount}"))) } "." }
        }
    }
}
