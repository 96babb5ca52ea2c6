//! Runs, the latest to begin first.

use maud::html;

use crate::api::Host;
use crate::console::link::{self, Fields};
use crate::console::view::{Page, Tab, client, number, pager, run_link, table, when};
use crate::contract::Result;
use crate::records::ListedRun;

const PAGE: usize = 25;

pub(in crate::console) fn runs(host: &Host, query: &Fields) -> Result<Page> {
    let mut found = host.records.runs(query.get("before"), PAGE + 1)?;
    let from = |before: &str| query.with("before", before).on(&link::page("runs"));
    let older = (found.len() > PAGE).then(|| from(&found[PAGE - 1].summary.id));
    found.truncate(PAGE);
    let rows = html! {
        @for ListedRun { summary, files } in &found {
            tr {
                td.name { (run_link(&summary.id)) }
                td.wide { (when(summary.started)) }
                td.wide.client { (client(&summary.client)) }
                td.number { (number(summary.calls)) }
                td.number { (files.map_or("unknown".to_owned(), number)) }
                td.wide.rest.muted { (summary.fates_in_words()) }
            }
        }
    };
    let body = html! {
        header #head { h1 { "Runs" } p { "A run is the calls of one conversation. The latest to begin comes first." } }
        div #runs .card {
            @if found.is_empty() { p { "No run has made a call." } }
            @else { (table(&["Run", "+Started (UTC)", "+Client", "Calls", "Files", "+Its calls' changes"], rows)) }
            (pager([("Newest", query.get("before").map(|_| from(""))), ("Older", older)]))
        }
    };
    Ok(Page { title: "Runs".into(), tab: Some(Tab::Runs), body })
}
