//! Calls, filtered and paged.

use maud::html;

use crate::api::Host;
use crate::console::link::{self, Fields};
use crate::console::view::{self, Page, Tab, input, pager, select};
use crate::contract::{Fate, Outcome, Result};
use crate::ledger::{Filter, Weight};

const PAGE: usize = 50;

pub(in crate::console) fn calls(host: &Host, query: &Fields) -> Result<Page> {
    let subject = |key| query.get(key).map(|given| host.operator.subject_named(given)).transpose();
    let found = host.records.search(&Filter {
        tool: query.parsed("tool")?,
        outcome: query.parsed("outcome")?,
        is_outcome_current: true,
        fate: query.parsed("fate")?,
        client: query.parsed("client")?,
        run: query.parsed("run")?,
        host: query.parsed("host")?,
        subject: subject("digest")?,
        exposed_to: subject("exposed_to")?,
        is_marked: query.get("marked").is_some(),
        before: query.parsed("before")?,
        limit: PAGE,
        weight: Weight::Brief,
        ..Filter::default()
    })?;
    let is_short = found.older.is_some() && found.records.len() < PAGE;
    let newest = query.get("before").map(|_| query.with("before", "").on(&link::page("calls")));
    let older = found.older.as_ref().map(|older| query.with("before", older).on(&link::page("calls")));

    let body = html! {
        header #head { h1 { "Calls" } p { "Every call and refusal, newest first." } }
        form #filters .filters action=(link::page("calls")) role="search" {
            (input("tool", "Tool", query.get("tool")))
            (select("outcome", "Outcome", Outcome::ALL.iter().map(|outcome| outcome.word()), query.get("outcome")))
            (select("fate", "Its changes", Fate::ALL.iter().map(|fate| fate.word()), query.get("fate")))
            (input("client", "Client", query.get("client")))
            (input("run", "Run", query.get("run")))
            @if host.records.fleet().is_some() { (input("host", "Host", query.get("host"))) }
            (input("digest", "Digest or key", query.get("digest")))
            @if let Some(subject) = query.get("exposed_to") { (input("exposed_to", "Exposed to", Some(subject))) }
            label.check { input type="checkbox" name="marked" checked[query.get("marked").is_some()]; span { "Marked" } }
            button { "Filter" }
            @if !query.is_empty() { a href=(link::page("calls")) { "Clear" } }
        }
        div #calls .card {
            @if !found.records.is_empty() { (view::call_table(&host.records.rows(&found.records)?)) }
            @else if !is_short { p { @if query.is_empty() { "No call is on record yet." } @else { "No call matches." } } }
            @if let Some(reached) = found.older.as_ref().filter(|_| is_short) {
                p { "The search has gone back as far as call " (view::call_link(reached)) ". Older calls may match too." }
            }
            (pager([("Newest", newest), (if is_short { "Search further" } else { "Older" }, older)]))
        }
    };
    Ok(Page { title: "Calls".into(), tab: Some(Tab::Calls), body })
}
