//! An update: the pinned version beside the one that waits, and who depends on what changes.

use maud::{Markup, html};

use crate::api::Host;
use crate::console::view::{self, Frame, Page, Tab, card, code, facts, line, list, prose, subject_link, table, when};
use crate::console::{link, routes};
use crate::contract::Result;
use crate::operator::{Drifted, Update};
use crate::policy::{Pin, PinKind};
use crate::review::diff::{Report, Risk, texts};
use crate::runtime::toolset::findings::Remedy;

const ALL_FINDINGS: &str =
    "`toolpen pin --json` on its source lists them all, and so does `toolpen lint` once it is pinned.";

pub(in crate::console) fn update(host: &Host, frame: &Frame, pack: &str) -> Result<Page> {
    let pin = host.operator.pins(&[pack.to_owned()])?.pop().ok_or_else(routes::unknown)?;
    let action = |verb: &str| format!("{}/{verb}", link::update(pack));
    let leave = host
        .operator
        .held_update(pack)?
        .map(|held| frame.form(&action("leave"), held.pin.digest, html! { button { "Leave it" } }));
    let check = |label: &str| frame.form(&action("check"), "", html! { button { (label) } });
    let body = match (host.operator.update(pack), host.operator.drift(&pin)?) {
        (Ok(Some(update)), drift) => held(frame, &update, &action("accept"), leave, drift.is_some()),
        (Err(error), _) if leave.is_some() => html! {
            (head(&pin, html! { "An update was held." }))
            section #decision .note.decision.bad { p { strong { "It cannot be pinned." } " " (prose(&error.to_string())) } @if let Some(leave) = leave { (leave) } }
        },
        (Err(error), _) => return Err(error),
        (Ok(None), Some(Drifted { at, report })) => html! {
            (head(&pin, html! { "The server was seen to differ at " (when(at)) " UTC." }))
            section #decision .note.decision.bad {
                p { strong { "Its changed tools do not run." } " To compare and pin what it offers now, toolpen must start it or connect to it: " (code(&pin.source)) }
                (check("List its tools"))
            }
            (card("changes", "What had changed", changes(&report)))
        },
        (Ok(None), None) => html! {
            (head(&pin, html! { (line(&pin.version)) " is pinned, from " (code(&pin.source)) "." }))
            section #decision .note.decision.plain { p { strong { "No update waits." } } (check("Check its source")) }
        },
    };
    Ok(Page { title: format!("Update of {pack}"), tab: Some(Tab::Home), body })
}

fn head(pin: &Pin, said: Markup) -> Markup {
    html! { header #head { h1 { "Update of " (code(&pin.name)) } p { (said) } } }
}

fn held(frame: &Frame, update: &Update, accept: &str, leave: Option<Markup>, is_drifted: bool) -> Markup {
    let Update { review, current, is_current_revoked, is_current_loaded, since, old, given, .. } = update;
    let (new, report, omissions) = (&review.pin, &review.report, review.omissions());
    let fields = html! {
        @for class in report.unaccepted(&[]) {
            label.check { input type="checkbox" name="accept" value=(class) required; span { "Accept the " (class) " changes" } }
        }
        button.primary { "Accept and pin" }
    };
    let decision = html! {
        @if let Some(obstacle) = update.obstacle() { p { strong { "It cannot be pinned here." } " " (prose(&obstacle.to_string())) } } @else {
            p {
                strong { "Its highest class of change is " (report.risk()) "." } " "
                @if *is_current_revoked { "The pinned version is revoked, so none of its tools runs." }
                @else if !is_current_loaded { "The pinned version does not load, so none of its tools runs." }
                @else if is_drifted { "The server's changed tools do not run until you accept." }
                @else if new.kind() == PinKind::Server { "The pinned listing holds until you accept." }
                @else { "The pinned version serves until you accept. Its read-only tools then start probation again, unless the new version was promoted before." }
            }
            (frame.form(accept, update.seal(), fields))
        }
        @if let Some(leave) = leave { (leave) }
    };
    let sides = |of: &dyn Fn(&Pin) -> Markup| html! { td { (of(current)) } td { (of(new)) } };
    let rows = html! {
        tr { th scope="row" { "Version" } (sides(&|pin| line(&pin.version))) }
        tr { th scope="row" { "Digest" } (sides(&|pin| subject_link(&pin.digest.to_string()))) }
        tr { th scope="row" { "Publisher" } (sides(&|pin| subject_link(&pin.signer()))) }
        tr { th scope="row" { "Source" } (sides(&|pin| code(&pin.source))) }
    };
    let mounts = review.mounts.iter().map(|(mount, root)| {
        html! { (code(&format!("/{mount}"))) " is " @if let Some(root) = root { (code(&root.display().to_string())) } @else { "bound to no folder" } }
    });
    let settings = facts([
        ("Effects", Some(html! { (review.effects) })),
        ("Mounts", (mounts.len() > 0).then(|| list(mounts))),
        ("Given", (!given.is_empty()).then(|| list(given.iter().map(|given| code(given))))),
    ]);
    html! {
        (head(current, html! { (line(&current.version)) " → " (line(&new.version)) ", held since " (when(*since)) " UTC" }))
        section #decision .note.decision.wait aria-label="Decision" { (decision) }
        @if !review.warnings.is_empty() { section #warnings .note.wait { p { strong { "Warnings" } } (list(review.warnings.iter().map(|warning| prose(warning)))) } }
        @if !review.findings.is_empty() {
            (card("findings", "Findings in its text", view::findings(&review.findings, ALL_FINDINGS)))
        }
        @if omissions.all().next().is_some() {
            (card("left-out", "What would be left out", view::left_out(&omissions, Remedy::PinAgain)))
        }
        (card("changes", "Changes, by class", changes(report)))
        (card("dependents", "Who depends on them", dependents(update)))
        (card("beside", "Old beside new", html! {
            div.versions { (table(&["Fact", "Pinned", "New"], rows)) }
            @if let Some(old) = old { (view::beside(&texts::changed(old, &review.pack.as_version()), &format!("{}/changes.patch", link::update(&new.name)))) } @else { p { "The pinned version's file is gone." } }
        }))
        (card("settings", "What it will be given", settings))
    }
}

fn changes(report: &Report) -> Markup {
    html! {
        @if report.risk() == Risk::None { p { "No change to the code, the contracts or the grants." } }
        ul.items {
            @for class in report.classes().into_iter().rev() {
                @for change in report.changes.iter().filter(|change| change.risk == class) {
                    li {
                        (view::risk(class))
                        div {
                            (prose(&change.summary))
                            @if !change.signals.is_empty() {
                                div.muted { "Signals: " (prose(&change.signals.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn dependents(Update { review, clients, .. }: &Update) -> Markup {
    let skills = |tool: &String| review.mentions.get(tool).map_or(&[][..], Vec::as_slice);
    let used: Vec<_> =
        clients.iter().filter(|(tool, clients)| !clients.is_empty() || !skills(tool).is_empty()).collect();
    let rows = html! {
        @for (tool, clients) in &used {
            tr {
                td.name { (view::tool_link(tool)) }
                td { (list(clients.iter().map(|client| html! { a href=(link::calls(&[("tool", tool), ("client", client)])) { (line(client)) } }))) }
                td { (list(skills(tool).iter().map(|skill| code(skill)))) @if skills(tool).is_empty() { span.muted { "none" } } }
            }
        }
    };
    html! {
        @if used.is_empty() { p.muted { "No call of a changed tool is on record, and no skill mentions one." } }
        @else { (table(&["Changed tool", "Clients that have called it", "Skills that mention it"], rows)) }
    }
}
