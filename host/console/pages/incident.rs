//! An incident: all that one pack or key has touched. And the page that leads to one.

use maud::{Markup, html};

use crate::api::Host;
use crate::console::link;
use crate::console::view::{
    self, Frame, Page, Tab, Tone, badge, call_link, card, code, count, line, list, number, subject_link, table, when,
};
use crate::contract::Result;
use crate::ledger::{Exposure, Revocation};
use crate::policy::Pin;
use crate::records::{BlastRadius, Incident};

/// How many runs are shown before the rest, which start closed.
const OPEN_ROWS: usize = 15;

pub(in crate::console) fn incidents(host: &Host) -> Result<Page> {
    let (pins, revocations) = (host.operator.pins(&[])?, host.records.revocations()?);
    let short = |subject: String| {
        html! { a href=(link::incident(&subject)) { (code(&subject.chars().take(19).collect::<String>())) } }
    };
    let is_revoked = |pin: &Pin| revocations.iter().any(|revocation| pin.subjects().contains(&revocation.subject));
    let pinned = html! {
        @for pin in &pins {
            tr {
                td { (code(&pin.name)) " " (line(&pin.version)) @if is_revoked(pin) { " " (badge(Tone::Bad, "revoked")) } }
                td { (short(pin.digest.to_string())) }
                td { @if pin.publisher.is_none() { span.muted { "unsigned" } } @else { (short(pin.signer())) } }
            }
        }
    };
    let revoked = html! {
        @for Revocation { subject, by, at, reason } in &revocations {
            tr { td { (short(subject.clone())) } td.wide { (when(*at)) } td { (line(by)) } td.rest { (line(reason.as_deref().unwrap_or_default())) } }
        }
    };
    let body = html! {
        header #head { h1 { "Incidents" } p { "Name a pack or a key, to see all that it has touched and to revoke it." } }
        form #filters .filters.single action=(link::page("incidents")) role="search" {
            (view::input("of", "A digest or its start, a key's fingerprint, or a trust root's name", None))
            button { "Look up" }
        }
        @if !revocations.is_empty() { (card("revoked", "Revoked", table(&["Digest or key", "+When (UTC)", "By", "Reason"], revoked))) }
        @if !pins.is_empty() { (card("pinned", "Pinned", table(&["Pack", "Digest", "Publisher's key"], pinned))) }
    };
    Ok(Page { title: "Incidents".into(), tab: Some(Tab::Incidents), body })
}

pub(in crate::console) fn incident(host: &Host, frame: &Frame, subject: &str) -> Result<Page> {
    let incident = host.records.incident(subject)?;
    let Incident { radius, has_all_files, calls, undoable, runs, has_all_runs, .. } = &incident;
    let (revocation, caveats) = (&radius.revocation, radius.caveats());
    let (path, what) = (link::incident(&subject), if subject.contains(':') { "key" } else { "digest" });
    let figure = |found: usize, is_all: bool, noun: &str, rest: &str| {
        html! { li { strong { (number(found)) @if !is_all { "+" } } " " (noun) @if found != 1 { "s" } (rest) } }
    };
    let none = |is_empty: bool| html! { @if is_empty { p.muted { "None on record." } } };
    let unseen = html! { p.muted { "Not observed." } };
    let partial = html! { p.muted { "These are the latest. The export has them all." } };
    let run_rows = |runs: &[Exposure]| {
        let rows = html! {
            @for run in runs {
                tr { td { a href=(link::calls(&[("run", &run.run)])) { (code(&run.run)) } } td { (line(&run.client)) } td.wide { (when(run.since)) } }
            }
        };
        table(&["Run", "Client", "+Since (UTC)"], rows)
    };
    let (first, rest) = runs.split_at(runs.len().min(OPEN_ROWS));
    let exposed = html! {
        p.muted { "Each listed or called tools while it was pinned, so its text may have steered them." }
        @if runs.is_empty() { (none(true)) } @else { (run_rows(first)) }
        @if !rest.is_empty() { details { summary { (count(rest.len(), "earlier run")) } (run_rows(rest)) } }
        @if !has_all_runs { (partial) }
        p { a href=(link::calls(&[("exposed_to", subject)])) { "Every call of those runs" } }
    };
    let files = html! {
        @if radius.observed { (none(radius.files.is_empty())) } @else { (unseen) }
        (list(radius.files.iter().map(|file| code(file))))
        @if !has_all_files { (partial) }
        @if !undoable.is_empty() { h3 { "Calls to undo, in this order" } (list(undoable.iter().map(call_link))) }
        @for (host, calls) in &radius.undo_elsewhere { h3 { "Calls to undo on " (line(host)) } (list(calls.iter().map(call_link))) }
        @if !radius.cannot_undo.is_empty() { h3 { "Calls that cannot be undone" } (list(radius.cannot_undo.iter().map(call_link))) }
        @if !radius.undone.is_empty() { h3 { "Calls that were undone" } (list(radius.undone.iter().map(call_link))) }
        @if *has_all_files && !incident.has_all_calls { p.muted { "Only the latest calls were looked at. The export has them all." } }
    };
    let hosts = html! {
        @if radius.observed { (none(radius.hosts.is_empty())) } @else { (unseen) }
        @if !radius.observed && !radius.hosts.is_empty() { h3 { "Where toolpen reached it" } }
        (list(radius.hosts.iter().map(|host| code(host))))
    };
    let ran = html! {
        @if incident.unrun > 0 { p.muted { "The count leaves out " (count(incident.unrun, "call")) " that did not run, and so do the exports." } }
        @if calls.is_empty() { (none(true)) } @else { (view::call_table(calls)) p { a href=(link::calls(&[("digest", subject)])) { "All of its calls" } } }
    };
    let body = html! {
        header #head {
            h1 { "Incident" @if revocation.is_some() { " " (badge(Tone::Bad, "revoked")) } }
            p {
                "The " (what) " " (subject_link(subject)) " · "
                @if radius.packs.is_empty() { "no pack that is pinned now" }
                @for (place, pack) in radius.packs.iter().enumerate() {
                    @if place > 0 { ", " } a href=(link::Fields::default().with("pack", pack).on(&link::page("tools"))) { (pack) }
                }
            }
            div.buttons { a.button href={ (path) "/export.json" } { "Export JSON" } a.button href={ (path) "/export.csv" } { "Export CSV" } }
        }
        @if let Some(revocation) = revocation { (revoked(revocation, radius)) }
        @if !caveats.is_empty() { section #caveats .note.wait { @for caveat in &caveats { p { (line(caveat)) } } } }
        @if radius.known {
            ul #figures .figures {
                (figure(runs.len(), *has_all_runs, "run", " exposed"))
                (figure(incident.ran as usize, incident.has_counted_all, "call", ""))
                @if radius.observed {
                    (figure(radius.files.len(), *has_all_files, "file", if radius.undone.is_empty() { " changed" } else { " changed, and not undone" }))
                    (figure(radius.hosts.len(), true, "host", " contacted"))
                } @else {
                    li { strong { "Unknown" } " files changed" }
                    li { strong { "Unknown" } " hosts contacted" }
                }
            }
            div #touched .columns { (card("files", "Files changed", files)) (card("hosts", "Hosts contacted", hosts)) }
            (card("calls", "Latest calls", ran))
            (card("runs", "Runs exposed", exposed))
        }
        @if revocation.is_none() {
            @let stopped = match (what, radius.known) {
                ("key", _) => "all that this key has signed",
                (_, true) => "this version",
                (_, false) => "whatever has this digest",
            };
            (card("revoke", "Revoke", html! { div.revoke { (frame.form(&format!("{path}/revoke"), subject, view::revoke_fields(stopped))) } }))
        }
    };
    Ok(Page { title: format!("Incident {subject}"), tab: Some(Tab::Incidents), body })
}

fn revoked(Revocation { subject, by, at, reason }: &Revocation, radius: &BlastRadius) -> Markup {
    let back = radius
        .can_roll_back
        .iter()
        .map(|pack| html! { "To return to the version before: " (code(&format!("toolpen rollback {pack}"))) });
    let exports = radius.exports.iter().map(|folder| {
        let command = format!("toolpen skills export {}", shlex::try_quote(folder).unwrap_or_default());
        html! { "To remove its skills from where they were exported: " (code(&command)) }
    });
    html! {
        section #revocation .note.bad {
            p {
                strong { @if *subject == radius.revoked { "Revoked" } @else { "Its publisher's key was revoked" } " by " (line(by)) " at " (when(*at)) " UTC." }
                @if let Some(reason) = reason { " The reason given: " (line(reason)) }
            }
            @if *subject != radius.revoked { p { "See all that the key has touched: " (subject_link(subject)) } }
            (list(back.chain(exports).collect::<Vec<_>>().into_iter()))
        }
    }
}
