//! What operators have decided.

use maud::html;

use crate::api::Host;
use crate::console::link::{self, Fields};
use crate::console::view::{Page, Tab, call_link, client, code, input, line, pager, run_link, table, tool_link, when};
use crate::contract::{Digest, Result, text};
use crate::ledger::{CallId, PastDecision};

const PAGE: usize = 50;
const DETAIL_BYTES: usize = 240;

pub(in crate::console) fn history(host: &Host, query: &Fields) -> Result<Page> {
    let mut found =
        host.records.history_before(query.get("pack"), query.parsed("before")?.unwrap_or(i64::MAX), PAGE as i64 + 1)?;
    let older = (found.len() > PAGE).then(|| query.with("before", found[PAGE - 1].number).on(&link::page("history")));
    found.truncate(PAGE);
    let rows = html! {
        @for PastDecision { at, who, action, pack, subject, detail, host: on, .. } in &found {
            tr {
                td.wide { (when(*at)) }
                td.client { (client(who)) @if host.records.fleet().is_some() { div.muted { "on " (client(on)) } } }
                td.word { strong { (line(action)) } }
                td.wide { (line(pack.as_deref().unwrap_or_default())) }
                td.name {
                    @if let Ok(digest) = subject.parse::<Digest>() { a href=(link::incident(&digest)) { code { (digest.short()) } } }
                    @else if matches!(&**action, "promote" | "pardon") { (tool_link(subject)) }
                    @else if let (Ok(call), "approve" | "reject" | "undo" | "note") = (subject.parse::<CallId>(), &**action) { (call_link(&call)) }
                    @else if action.ends_with("-run") { (run_link(subject)) }
                    @else { (code(&text::cut(subject, 24))) }
                }
                td.wide.rest.muted {
                    @let said = detail.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && **value != serde_json::json!([]));
                    @let said: Vec<_> = said.map(|(key, value)| format!("{key}: {}", value.as_str().map_or_else(|| value.to_string(), short))).collect();
                    (line(&text::cut(&said.join(" · "), DETAIL_BYTES)))
                }
            }
        }
    };
    let body = html! {
        header #head { h1 { "History" } p { "Every decision, from a command or from here, newest first." } }
        form #filters .filters action=(link::page("history")) role="search" {
            (input("pack", "Pack", query.get("pack")))
            button { "Filter" }
            @if !query.is_empty() { a href=(link::page("history")) { "Clear" } }
        }
        div #decisions .card {
            @if found.is_empty() { p { "No decision is on record." } }
            @else { (table(&["+When (UTC)", "Who", "Did", "+Pack", "To", "+Detail"], rows)) }
            (pager([("Newest", query.get("before").map(|_| query.with("before", "").on(&link::page("history")))), ("Older", older)]))
        }
    };
    Ok(Page { title: "History".into(), tab: Some(Tab::History), body })
}

fn short(value: &str) -> String {
    value.parse::<Digest>().map_or_else(|_| value.to_owned(), |digest| digest.short())
}
