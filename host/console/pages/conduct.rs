//! The part of a tool's page that sets what it did beside what it may do, and weighs its evidence.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use crate::console::view::{self, Tone, badge, call_link, card, code, count, line, list, number, table, when};
use crate::contract::{Access, Class, HttpRule, Trace};
use crate::ledger::{Gone, Part, Record, Whose};
use crate::records::Profile;
use crate::review::grants;
use crate::review::usage::{Touches, Usage};

const EVIDENCE_SHOWN: usize = 12;

pub(super) fn declared_and_observed(profile: &Profile) -> Markup {
    let Profile { status, grants, roots, usage, is_complete, is_pruned, effects, .. } = profile;
    let (has_gaps, effects) = (usage.is_partial || *is_pruned, *effects);
    let unrecorded = |noun: &str| html! { span.muted { "no " (noun) " on record" } };
    let unused = |verb: &str, noun: &str| match usage.calls {
        0 => unrecorded("call"),
        _ if has_gaps => unrecorded(noun),
        _ if *is_complete => badge(Tone::Wait, &format!("never {verb}")),
        _ => badge(Tone::Wait, &format!("not {verb} in these calls")),
    };
    let rows = html! {
        tr {
            td { @if status.class == Class::ReadOnly { "changes nothing" } @else { "may make changes" } }
            td {
                @if !status.sandboxed { span.muted { "cannot be observed" } }
                @else if usage.calls == 0 { (unrecorded("call")) }
                @else if effects == 0 && has_gaps { (unrecorded("effect")) }
                @else if effects == 0 { "no effect" }
                @else if status.class == Class::ReadOnly { (badge(Tone::Bad, &count(effects, "effect"))) }
                @else { (count(effects, "effect")) }
            }
        }
        @for (mount, access) in &grants.mounts {
            @let Touches { reads, effects } = usage.within(mount);
            tr {
                td {
                    @if *access == Access::Write { "reads and writes " } @else { "reads " } (code(&format!("/{mount}")))
                    div.muted { @if let Some(root) = roots.get(mount) { (line(&root.display().to_string())) } @else { "bound to no folder that can be used" } }
                }
                td {
                    @if reads + effects > 0 || profile.looked_in.contains(&**mount) {
                        @if reads + effects == 0 { "only names or metadata were looked up" } @else { (count(reads, "path")) " read" }
                        @if effects > 0 { ", and an effect on " (count(effects, "path")) }
                        @else if *access == Access::Write { " " (unused("written", "write")) }
                    }
                    @else if profile.has_all_lookups { (unused("used", "use")) }
                    @else { (unrecorded("use")) }
                }
            }
        }
        @for rule in &grants.http {
            @for method in &rule.methods {
                @let sent = usage.sent_under(rule, method);
                tr {
                    td { (line(&grants::rule(&HttpRule { methods: [method.clone()].into(), ..rule.clone() }).unwrap_or_default())) }
                    td { @if sent == 0 { (unused("used", "use")) } @else { (count(sent, "request")) } }
                }
            }
        }
        @for host in grants.confinement().iter().flat_map(|confinement| &confinement.hosts) {
            tr { td { "connects to " (code(&host.to_string())) } td.muted { "what it sends cannot be observed" } }
        }
        @if grants.confinement().is_some_and(|confinement| confinement.git) { tr { td { (grants::GIT) } td {} } }
        @for name in &grants.env { tr { td { "sees the variable " (code(name)) } td.muted { "cannot be observed" } } }
        @if !grants.reaches_network() { tr { td { "has no network" } td.muted { "none is possible" } } }
    };
    let body = html! {
        p.muted {
            @if usage.calls == 0 && *is_complete && !is_pruned { "No call of this version has run." }
            @else if usage.calls == 0 { "None of the latest calls on record ran." }
            @else if !status.sandboxed { "It has no sandbox, so toolpen sees only the calls that it sends and their answers." @if let Some(command) = &status.confine_with { " " code { (command) } " gives it one." } }
            @else { "Observed in " @if *is_complete { "this version's " } @else { "the latest " } (count(usage.calls, "call")) " that ran." }
            @if usage.is_partial { " Some have not ended, or did more than a record lists." }
            @if *is_pruned { " Older records have been pruned." }
        }
        div.halves { (table(&["Declared", "Observed"], rows)) }
        @if status.sandboxed { (touched(usage)) }
    };
    card("conduct", "Declared and observed", body)
}

fn touched(usage: &Usage) -> Markup {
    let none = html! { p.muted { "None on record." } };
    let hosts = usage.hosts();
    let mut denials: Vec<_> = usage.denials.iter().collect();
    denials.sort_by_key(|(_, calls)| std::cmp::Reverse(**calls));
    html! {
        div.columns {
            div { h3 { "Paths" } @if usage.paths.is_empty() { (none) } @else { (view::tree(&usage.paths)) } }
            div {
                h3 { "Hosts" }
                @if hosts.is_empty() { (none) }
                (list(hosts.iter().map(|(host, sent)| html! { (code(host)) " " span.muted { (count(*sent, "request")) } })))
                h3 { "Denials" }
                @if denials.is_empty() { (none) }
                (list(denials.into_iter().map(|((path, reason), calls)| {
                    html! { (code(path)) div.muted { (line(reason)) ", in " (count(*calls, "call")) } }
                })))
            }
        }
    }
}

/// Ten calls that differ in one letter show less than ten that read different files for different clients.
pub(super) fn evidence(Profile { status, evidence, observations, .. }: &Profile) -> Markup {
    if status.class == Class::Mutating || status.is_unobservable {
        return html! {};
    }
    let distinct = |of: &dyn Fn(&Record) -> String| evidence.iter().map(of).collect::<BTreeSet<_>>().len();
    let read = |trace: &'_ Trace| trace.reads().map(|read| read.path.clone()).collect::<BTreeSet<_>>();
    let figures = [
        (
            distinct(&|call| call.gone(Part::Arguments).map_or_else(|| call.arguments.to_string(), Gone::to_string)),
            "set",
            " of arguments",
        ),
        (distinct(&|call| format!("{:?}", (read(&call.trace), call.gone(Part::Trace)))), "set", " of things read"),
        (evidence.iter().flat_map(|call| read(&call.trace)).collect::<BTreeSet<_>>().len(), "path", " or URL"),
        (distinct(&|call| call.client.clone()), "client", ""),
        (distinct(&|call| call.run.clone()), "run", ""),
    ];
    let mut values = BTreeMap::<&str, BTreeSet<String>>::new();
    for (name, value) in evidence.iter().filter_map(|call| call.arguments.as_object()).flatten() {
        values.entry(name).or_default().insert(value.to_string());
    }
    let (own, others): (Vec<_>, Vec<_>) = evidence.iter().partition(|call| call.whose != Whose::Elsewhere);
    let is_shared = evidence.iter().any(|call| call.whose != Whose::Alone);
    let mut head = vec!["Call", "+When (UTC)", "+Client", "+Reads", "Arguments"];
    head.splice(1..1, is_shared.then_some("Vouched for by"));
    let rows = html! {
        @for call in own.iter().take(EVIDENCE_SHOWN).chain(others.iter().take(EVIDENCE_SHOWN)) {
            tr {
                td { (call_link(&call.id)) }
                @if is_shared { td { (view::voucher(call.whose != Whose::Elsewhere, &call.host)) } }
                td.wide { (when(call.started)) }
                td.wide.client { (view::client(&call.client)) }
                td.wide { (number(call.trace.totals.reads)) }
                td.rest { (view::summary(call)) }
            }
        }
    };
    let body = html! {
        p.muted {
            "A call counts if it was ok, was denied nothing, and had new arguments or read new files."
            @if (evidence.len() as u64) < status.evidence { " The figures are of " (count(evidence.len(), "call")) " among them." }
            @if evidence.iter().any(|call| !call.gone.is_empty()) { " The ledger no longer has all of their values, so they may have varied more." }
        }
        @if status.vouched_by.hosts.iter().any(|witness| !witness.own) {
            h3 { "Who vouches for them" }
            (list(status.vouched_by.hosts.iter().map(|witness| html! {
                (count(witness.evidence, "observation")) ": " (view::voucher(witness.own, &witness.host))
                span.muted { ", the writer " (code(&witness.writer)) }
            })))
        }
        @if !evidence.is_empty() {
            ul.figures {
                @for (figure, noun, rest) in figures {
                    @let s = if figure == 1 { "" } else { "s" };
                    li { strong { (number(figure)) } " " (noun) (s) (rest) @if rest.ends_with("URL") { (s) } }
                }
            }
            @if !values.is_empty() {
                p {
                    "Different values for each parameter: "
                    @for (place, (name, seen)) in values.iter().take(EVIDENCE_SHOWN).enumerate() { @if place > 0 { ", " } (code(name)) " " (number(seen.len())) }
                    "."
                }
            }
            (table(&head, rows))
        }
    };
    card("evidence", html! { "Evidence " (view::evidence(&status.vouched_by, *observations)) }, body)
}
