//! What is around every page, and the pages that only say why there is none.

use std::cell::OnceCell;

use maud::{DOCTYPE, Markup, html};

use super::{line, list, prose, when};
use crate::api::Host;
use crate::console::access::Visitor;
use crate::console::news::News;
use crate::console::{gate, link};
use crate::contract::{Digest, Error, Result, Time, text};
use crate::records::Attention;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::console) enum Tab {
    Home,
    Tools,
    Runs,
    Calls,
    Incidents,
    History,
}

const TABS: [(Tab, &str, &str); 6] = [
    (Tab::Home, "", "Needs you"),
    (Tab::Tools, "tools", "Tools"),
    (Tab::Runs, "runs", "Runs"),
    (Tab::Calls, "calls", "Calls"),
    (Tab::Incidents, "incidents", "Incidents"),
    (Tab::History, "history", "History"),
];

/// Each element at the top of its body has an id, by which the script replaces those that have changed.
pub(in crate::console) struct Page {
    pub(in crate::console) title: String,
    pub(in crate::console) tab: Option<Tab>,
    pub(in crate::console) body: Markup,
}

pub(in crate::console) struct Frame<'a> {
    host: &'a Host,
    visitor: &'a Visitor,
    /// Whether a person reads it, and not the script. It then tells what the host has to say.
    is_read: bool,
    news: Option<News>,
    /// Tells this page's forms from those of any other showing.
    showing: u64,
    /// From before the page was read, so that whatever happens meanwhile brings a refresh.
    pulse: Result<Digest>,
    attention: OnceCell<Result<Attention>>,
}

impl<'a> Frame<'a> {
    pub(in crate::console) fn new(host: &'a Host, visitor: &'a Visitor) -> Self {
        let (showing, pulse) = (visitor.forms.next_showing(), host.records.pulse());
        Self { host, visitor, is_read: false, news: None, showing, pulse, attention: OnceCell::new() }
    }

    /// The frame of a page that a person has asked for, with the news of this number.
    pub(in crate::console) fn telling(self, news: Option<&str>) -> Self {
        Self { is_read: true, news: news.and_then(|number| self.visitor.news.take(number)), ..self }
    }

    pub(in crate::console) fn pulse(&self) -> Result<String> {
        self.pulse.clone().map(String::from)
    }

    pub(in crate::console) fn attention(&self) -> Result<&Attention> {
        self.attention.get_or_init(|| self.host.records.attention()).as_ref().map_err(Error::clone)
    }

    /// `seal` stands for what the page shows. The script never replaces a form by one with another.
    pub(in crate::console) fn form(&self, action: &str, seal: impl ToString, fields: Markup) -> Markup {
        html! {
            form method="post" action=(action) {
                input type="hidden" name="csrf" value=(self.visitor.csrf);
                input type="hidden" name="seal" value=(seal.to_string());
                input type="hidden" name="showing" value=(self.showing);
                (fields)
            }
        }
    }

    pub(in crate::console) fn around(&self, Page { title, tab, body }: Page) -> String {
        let count = match self.attention() {
            Ok(attention) if attention.has_more_staged => Some(format!("{}+", attention.count())),
            Ok(attention) => (attention.count() > 0).then(|| attention.count().to_string()),
            Err(_) => Some("?".to_owned()),
        };
        let notices = if self.is_read { self.host.session.take_notices() } else { Vec::new() };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    (head(&format!("{}{} · toolpen", count.as_ref().map(|count| format!("({count}) ")).unwrap_or_default(), text::one_line(&title))))
                    link rel="icon" href=(link::page("icon.svg"));
                    link rel="stylesheet" href=(link::page("console.css"));
                    script type="module" src=(link::page("console.js")) {}
                }
                body data-pulse=(self.pulse().unwrap_or_default()) {
                    header.top {
                        a.skip href="#main" { "Skip to the page" }
                        a.brand href=(link::home()) { img src=(link::page("icon.svg")) alt="" width="20" height="20"; "toolpen" }
                        nav #tabs aria-label="Console" {
                            @for (own, page, name) in TABS {
                                a href=(link::page(page)) aria-current=[(Some(own) == tab).then_some("page")] {
                                    (name)
                                    @if let (Tab::Home, Some(count)) = (own, &count) { " " span.count { (count) } }
                                }
                            }
                        }
                        span.folder { (line(&self.host.operator.folder().root.display().to_string())) }
                        (self.form(&link::page(gate::SIGN_OUT), "", html! { button.quiet { "Sign out" } }))
                    }
                    main #main tabindex="-1" {
                        div #alert role="alert" {}
                        noscript { p #still .muted { "This page is as of " (when(Time::now())) " UTC. Without JavaScript it does not update by itself." } }
                        @if let Some(News { tone, headline, more, at }) = &self.news {
                            div #news .note.(tone.class()) role="status" {
                                p { strong { (prose(headline)) } " " span.muted { (when(*at)) " UTC" } }
                                (list(more.iter().map(|line| prose(line))))
                            }
                        }
                        @if !notices.is_empty() {
                            div #notices .note.wait role="status" { (list(notices.iter().map(|notice| prose(notice)))) }
                        }
                        div #page { (body) }
                    }
                }
            }
        };
        page.into_string()
    }
}

fn head(title: &str) -> Markup {
    html! {
        meta charset="utf-8";
        meta name="viewport" content="width=device-width, initial-scale=1";
        meta name="color-scheme" content="light dark";
        title { (title) }
    }
}

pub(in crate::console) fn failure(title: &str, error: &Error, back: &str) -> Page {
    let body = html! {
        header #head { h1 { (title) } }
        section #failure .note.bad {
            @for said in error.to_string().lines() { p { (prose(said)) } }
            p { a.button href=(back) { "Go back" } }
        }
    };
    Page { title: title.to_owned(), tab: None, body }
}

/// For a stranger, who gets no asset and no data. A link from another site comes without the cookie, so `may_retry`
/// offers the same address again from this one.
pub(in crate::console) fn bare(why: &str, may_retry: bool) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head { (head("toolpen console")) }
            body {
                main {
                    h1 { "toolpen console" }
                    p { (prose(why)) }
                    @if may_retry { p { "Signed in already, and came from another site? " a href="" { "Continue" } "." } }
                }
            }
        }
    };
    page.into_string()
}
