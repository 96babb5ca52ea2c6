//! One run: its net change, what it read and sent, and what can still be decided about it.

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::Host;
use crate::console::link::{self, Fields};
use crate::console::view::{
    self, Frame, Page, Tab, Tone, call_link, card, code, count, facts, line, list, prose, when,
};
use crate::contract::Result;
use crate::operator::run::Stack;
use crate::records::{RunReport, Sent};
use crate::review::patch;
use crate::scratch::layer::Stacking;

/// How many files can be chosen one by one. The command takes any.
const CHOICES: usize = 200;

type Changes = Stack<patch::Page>;

/// `paged` is the diff that `query` gives a page of.
pub(in crate::console) fn run(
    host: &Host,
    frame: &Frame,
    id: &str,
    paged: Option<Stacking>,
    query: &Fields,
) -> Result<Page> {
    let from = query.parsed("from")?.unwrap_or_default();
    let report =
        host.records.run_pages(id, |stacking| if Some(stacking) == paged { from } else { Default::default() })?;
    let RunReport { summary, changes, .. } = &report;
    let diff = |stacking, heading, stack: &Changes| {
        let body = html! {
            (list(stack.folders.values().map(|folder| html! { "In " (code(&folder.display().to_string())) })))
            @match &stack.diff {
                Some(page) if page.total() == 0 => p { "Together, " (count(stack.calls, "call")) " left every file as it was." },
                Some(page) => (view::diff(page, &link::run_changes(id, stacking))),
                None => p { "There is no diff, since its changes cannot be read." },
            }
        };
        card(if Some(stacking) == paged { "changes" } else { stacking.word() }, heading, body)
    };
    let body = html! {
        header #head data-on-disk[changes.waiting.is_some() || changes.landed.is_some()] {
            h1 { "Run " (code(id)) }
            p {
                @for client in &summary.clients { (line(client)) " · " }
                (when(summary.started)) " to " (when(summary.latest)) " UTC · "
                a href=(link::calls(&[("run", id)])) { (count(summary.calls, "call")) }
            }
            @if let Some(folders) = summary.folders_in_words() { p { "Its own folders: " (line(&folders)) } }
        }
        @if let Some(waiting) = &changes.waiting {
            section #approval .note.decision.wait aria-label="Approval" { (approval(frame, id, waiting, changes.held.len())) }
            (diff(Stacking::Waiting, "Changes, not applied", waiting))
        }
        @if let Some(landed) = &changes.landed {
            section #undoing .note.decision.info aria-label="Undo" { (undoing(frame, id, landed, changes.pruned.len())) }
            (diff(Stacking::Landed, "Changes, applied", landed))
        }
        (remarks(&report))
        div #reach .columns { (card("sent", "What it sent", sent(&report))) (card("reads", "What it read", reads(&report))) }
    };
    Ok(Page { title: format!("Run {id}"), tab: Some(Tab::Runs), body })
}

fn approval(frame: &Frame, run: &str, waiting: &Changes, held: usize) -> Markup {
    let act = |verb: &str, fields| frame.form(&format!("{}/{verb}", link::run(run)), waiting.digest, fields);
    let overlaps = waiting.obstacles.iter().any(|obstacle| !obstacle.can_merge);
    let sensitive: Vec<_> = waiting.files.iter().filter(|file| file.sensitive).map(|file| code(&file.path)).collect();
    let choices = html! {
        @for file in waiting.files.iter().take(CHOICES) {
            label.check {
                input type="checkbox" name="only" value=(utf8_percent_encode(&file.path, NON_ALPHANUMERIC));
                span { (code(&file.path)) }
            }
        }
        @if waiting.files.len() > CHOICES { p.muted { "To choose among the others, use " code { "toolpen approve --only" } "." } }
        button { "Approve the chosen files" }
    };
    html! {
        p {
            @if let Some(why) = &waiting.stopped { strong { "Its changes cannot be approved:" } " " (prose(&why.to_string())) "." }
            @else if overlaps { strong { "Its changes cannot be approved now:" } " some overlap with other changes." }
            @else {
                strong { "The changes of " (count(waiting.calls, "call")) " wait for you." }
                " Approval changes " (count(waiting.files.len(), "path")) ", all together or not at all."
            }
            @if held > 0 { " Rejection also drops " (count(held, "held call")) "." }
        }
        (obstacles(waiting))
        @if !sensitive.is_empty() { div { p { "These steer an agent, or run by themselves:" } (list(sensitive.into_iter())) } }
        @if waiting.stopped.is_none() && !overlaps { (act("approve", html! { button.primary { "Approve" } })) }
        (act("reject", html! { button { "Reject" } }))
        @if waiting.stopped.is_none() && waiting.files.len() > 1 {
            details { summary { "Choose files" } (act("approve-chosen", choices)) }
        }
    }
}

fn undoing(frame: &Frame, run: &str, landed: &Changes, pruned: usize) -> Markup {
    let act = |verb: &str, label| {
        frame.form(&format!("{}/{verb}", link::run(run)), landed.digest, html! { button { (label) } })
    };
    let (more, form) = match &landed.stopped {
        Some(why) => (html! { "They cannot be undone: " (prose(&why.to_string())) "." }, html! {}),
        None if pruned > 0 => {
            (html! { "The run cannot be undone whole, since older changes are no longer kept." }, html! {})
        }
        None if landed.obstacles.is_empty() => (
            html! { "Undo restores " (count(landed.files.len(), "path")) ", all together or not at all." },
            act("undo", "Undo the run"),
        ),
        None if landed.obstacles.iter().all(|obstacle| obstacle.can_merge) => (
            html! { "Some files have other changes too, which the undo keeps." },
            act("undo-merging", "Undo the run, and merge"),
        ),
        None => (html! { "They cannot be undone now: some overlap with other changes." }, html! {}),
    };
    html! { p { strong { "The changes of " (count(landed.calls, "call")) " have landed." } " " (more) } (obstacles(landed)) (form) }
}

fn obstacles(stack: &Changes) -> Markup {
    let mut obstacles = Vec::from_iter(&stack.obstacles);
    obstacles.sort_by_key(|obstacle| obstacle.can_merge);
    list(obstacles.into_iter().map(|obstacle| {
        let (tone, word) = if obstacle.can_merge { (Tone::Info, "merges") } else { (Tone::Bad, "overlaps") };
        html! { (view::badge(tone, word)) " " (line(&obstacle.to_string())) }
    }))
}

/// All else that bears on the run's files.
fn remarks(RunReport { changes, other_host, pruned_before, .. }: &RunReport<patch::Page>) -> Markup {
    let calls = |calls: &[_]| (!calls.is_empty()).then(|| list(calls.iter().map(call_link)));
    let has_none = changes.landed.is_none() && changes.waiting.is_none() && changes.pruned.is_empty();
    let rows = [
        ("Changes", has_none.then(|| html! { "None of its file changes is in force here, and none waits." })),
        ("Latest undo", changes.undo.as_ref().map(|undo| html! { (call_link(undo)) ", which can be taken back" })),
        ("Held, each for its own approval", calls(&changes.held)),
        ("Landed, but too old to be shown", calls(&changes.pruned)),
        (
            "Another host",
            other_host
                .as_ref()
                .map(|host| html! { "Some of its changes are on " strong { (line(host)) } ". Decide on those there." }),
        ),
        (
            "Pruned",
            pruned_before
                .map(|time| html! { "Records from before " (when(time)) " UTC, so this page may lack calls." }),
        ),
    ];
    html! { @if rows.iter().any(|(_, value)| value.is_some()) { (card("record", "On record", facts(rows))) } }
}

fn sent(report: &RunReport<patch::Page>) -> Markup {
    let request = |Sent { call, request, .. }: &Sent| html! { (code(&format!("{} {}", request.method, request.url))) " in " (call_link(call)) };
    let (irreversible, safe): (Vec<_>, Vec<_>) = report.sent.iter().partition(|sent| sent.is_irreversible());
    html! {
        @if report.sent.is_empty() { p.muted { "No request is on record." } }
        @if !irreversible.is_empty() { h3 { "Cannot be taken back" } (list(irreversible.into_iter().map(request))) }
        @if !safe.is_empty() { h3 { "Fetched" } (list(safe.into_iter().map(request))) }
        @if !report.has_all_sent { p.muted { "Its earlier calls sent more." } }
    }
}

fn reads(report: &RunReport<patch::Page>) -> Markup {
    html! {
        @if report.reads.is_empty() { p.muted { "No read is on record." } }
        (list(report.reads.iter().map(|path| code(path))))
        @if !report.has_all_reads { p.muted { "It may have read more than is on record here." } }
    }
}
