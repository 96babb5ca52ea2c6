//! What each form does. Each names what its page showed, and the operator refuses it if that has changed.

use percent_encoding::percent_decode_str;
use tokio_util::sync::CancellationToken;

use super::link::{self, Fields};
use super::news::News;
use super::routes;
use super::view::Tone;
use crate::api::Host;
use crate::contract::{Code, Digest, Error, ErrorKind, Identity, Outcome, Result, Time, text};
use crate::landing;
use crate::ledger::CallId;
use crate::operator::Undone;
use crate::operator::run::{HowToUndo, Span};
use crate::review::diff::Risk;

/// What to tell the person, and on which page.
#[derive(Clone)]
pub(super) struct Done {
    pub(super) next: String,
    pub(super) news: News,
}

/// An action that went just as it was meant to.
fn done(next: String, headline: impl Into<String>, more: impl IntoIterator<Item = String>) -> Result<Done> {
    ended(Tone::Good, next, headline, more)
}

fn ended(
    tone: Tone,
    next: String,
    headline: impl Into<String>,
    more: impl IntoIterator<Item = String>,
) -> Result<Done> {
    Ok(Done { next, news: News { tone, headline: headline.into(), more: more.into_iter().collect(), at: Time::now() } })
}

fn good_if(is_clean: bool) -> Tone {
    if is_clean { Tone::Good } else { Tone::Wait }
}

/// Whether an action that failed so was refused. A fault of the machine or the fleet may come after the work is done.
pub(super) fn has_done_nothing(error: &Error) -> bool {
    error.kind() != ErrorKind::Environment && !landing::leaves_changes(error)
}

pub(super) async fn post(host: &Host, path: Vec<String>, form: Fields, cancel: CancellationToken) -> Result<Done> {
    match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["calls", id, "approve"] => approve(host, id.parse()?, form.required("seal")?, cancel).await,
        ["calls", id, "replay"] => replay(host, &id.parse()?).await,
        _ => host.blocking(move |host| decide(host, &path, &form)).await,
    }
}

fn decide(host: &Host, path: &[String], form: &Fields) -> Result<Done> {
    match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["calls", id, "reject"] => {
            host.operator.reject(&id.parse()?, Some(form.required("seal")?))?;
            done(link::call(&id), "Rejected. No file changed.", [])
        }
        ["calls", id, "undo"] => {
            let undone = host.operator.undo(&id.parse()?, Some(form.required("seal")?))?;
            // Counted as in the call's diff, which has a moved folder's files and no folder that they imply.
            let headline = match host.records.changed_paths(&id.parse()?).filter(|_| undone.kept.is_empty()) {
                Some(paths) => format!("Undone: {} restored.", text::count(paths, "path")),
                None => "Undone.".to_owned(),
            };
            tell_undone(undone, link::call(&id), headline)
        }
        ["runs", run, "approve"] => approve_run(host, run, form, &[]),
        ["runs", run, "approve-chosen"] => {
            let chosen: Vec<_> =
                form.all("only").map(|path| percent_decode_str(path).decode_utf8_lossy().into()).collect();
            if chosen.is_empty() {
                return Err(Error::usage(Code::Usage, "no file is chosen: tick those that are to land"));
            }
            approve_run(host, run, form, &chosen)
        }
        ["runs", run, "reject"] => {
            let calls = host.operator.reject_run(run, Some(form.required("seal")?))?;
            done(link::run(run), format!("Rejected {}. No file changed.", text::count(calls.len(), "call")), [])
        }
        ["runs", run, verb @ ("undo" | "undo-merging")] => {
            let how = HowToUndo { merges: verb != "undo", is_dry: false, shown: Some(form.required("seal")?) };
            let undone = host.operator.undo_run(run, Span::All, how)?.done()?;
            let headline = format!("Undone: the changes of {}.", text::count(undone.calls.len(), "call"));
            tell_undone(undone, link::run(run), headline)
        }
        ["tools", name, "promote"] => {
            host.operator.promote_shown(name, Identity(form.required("seal")?), &form.required("evidence")?)?;
            let more = "Clients are now told that it is read-only, and its rate limit is lifted. Commit `toolpen.lock` to keep that.";
            done(link::tool(name), format!("Promoted `{name}`."), [more.into()])
        }
        ["tools", name, "pardon"] => {
            host.operator.pardon(name, Some(&form.required("seal")?))?;
            done(link::tool(name), format!("Pardoned `{name}`: it is on probation, with no evidence."), [])
        }
        ["tools", name, "revoke"] => {
            let digest: Digest = form.required("seal")?;
            host.operator.check_pinned(name, digest)?;
            revoke(host, digest.to_string(), form)
        }
        ["incidents", given, "revoke"] => revoke(host, host.operator.subject_named(given)?, form),
        ["updates", pack, "accept"] => {
            let accepted = form.all("accept").map(str::parse).collect::<Result<Vec<Risk>>>()?;
            let pin = host.operator.accept_update(pack, form.required("seal")?, &accepted)?;
            let next = Fields::default().with("pack", pack).on(&link::page("tools"));
            done(next, format!("Pinned {} {}. Commit `toolpen.lock` to keep that.", pin.name, pin.version), [])
        }
        ["updates", pack, "leave"] => {
            host.operator.leave_update(pack, form.required("seal")?)?;
            done(link::home(), format!("Left the update of `{pack}`. Its pin is as it was."), [])
        }
        ["updates", pack, "check"] => check(host, &[pack.to_owned()], link::update(pack)),
        ["updates"] => check(host, &[], link::home()),
        _ => Err(routes::unknown()),
    }
}

fn tell_undone(undone: Undone, next: String, headline: String) -> Result<Done> {
    let tone = good_if(undone.kept.is_empty() && undone.not_undone.is_empty() && undone.notes.is_empty());
    let moved = undone.moved_back.iter().map(|path| format!("`{path}` is moved back, with whatever it holds by now."));
    let merged = undone.merged.iter().map(|path| format!("`{path}` keeps its later changes."));
    let sent = undone.not_undone.iter().map(|sent| format!("`{} {}` cannot be taken back.", sent.method, sent.url));
    ended(tone, next, headline, moved.chain(merged).chain(left(&undone.kept)).chain(sent).chain(undone.notes))
}

fn left(folders: &[String]) -> impl Iterator<Item = String> {
    folders.iter().map(|folder| format!("`{folder}` is left, since it holds other files by now."))
}

fn approve_run(host: &Host, run: &str, form: &Fields, only: &[String]) -> Result<Done> {
    let approved = host.operator.approve_run(run, form.required("seal")?, only)?;
    let headline = format!("Approved. {} landed.", text::count(approved.files.len(), "change"));
    let merged = approved.merged.iter().map(|path| format!("`{path}` is merged with other changes."));
    let waiting =
        (approved.waiting > 0).then(|| format!("Changes by {} still wait.", text::count(approved.waiting, "call")));
    let tone = good_if(approved.kept.is_empty() && approved.notes.is_empty());
    ended(
        tone,
        link::run(run),
        headline,
        merged.chain(left(&approved.kept)).chain(approved.notes.clone()).chain(waiting),
    )
}

async fn approve(host: &Host, id: CallId, seal: Digest, cancel: CancellationToken) -> Result<Done> {
    let call = host.operator.approve(id, Some(seal), cancel).await?;
    let headline = match call.outcome() {
        Outcome::Landed if !call.has_landed_files() => "Approved and sent. It cannot be taken back.".to_owned(),
        Outcome::Landed => "Approved. The changes have landed.".to_owned(),
        Outcome::Staged => {
            "Approved, and it has run. Its file changes now wait for an approval of their own.".to_owned()
        }
        Outcome::Drafted => "Approved, and it has run. Its file changes are in its run's draft.".to_owned(),
        Outcome::Refused => "Approved, but it was then refused, and did not run.".to_owned(),
        outcome => format!("Approved, and it has run. It ended `{outcome}`."),
    };
    let tone = match call.outcome() {
        Outcome::Failed | Outcome::Refused | Outcome::Violation => Tone::Bad,
        outcome => good_if(matches!(outcome, Outcome::Ok | Outcome::Landed) && call.notes.is_empty()),
    };
    ended(tone, link::call(&call.id()), headline, call.notes.clone())
}

async fn replay(host: &Host, id: &CallId) -> Result<Done> {
    let replay = host.records.replay(id, None).await?;
    let (found, verdict) = (replay.comparison, |same| if same { "the same" } else { "different" });
    let headline = format!(
        "This is the replay of {id}. Its result is {}, and its effects are {}. Nothing landed, and nothing was sent.",
        verdict(found.same_result),
        verdict(found.same_effects)
    );
    let changed = found.changed_files.iter().map(|path| format!("`{path}` has changed since the first call read it."));
    let unsent = (found.requests_not_sent > 0).then(|| {
        format!("The first call sent {}, and a replay is denied any.", text::count(found.requests_not_sent, "request"))
    });
    let tone = good_if(found.same_result && found.same_effects && found.caveats.is_empty());
    let more = found.caveats.iter().cloned().chain(unsent).chain(changed);
    ended(tone, link::call(&replay.again.id()), headline, more)
}

fn revoke(host: &Host, subject: String, form: &Fields) -> Result<Done> {
    if form.get("confirm").is_none() {
        return Err(Error::usage(Code::Unconfirmed, "a revocation is for good: tick the box that says so"));
    }
    let unfinished = host.operator.revoke(&subject, form.get("reason").map(str::to_owned))?;
    let is_unknown = host.records.recognise(&subject).is_ok_and(|found| !found.is_known);
    let headline = if is_unknown {
        "The revocation is on record, but it stopped nothing here."
    } else {
        "Revoked. It will not run again."
    };
    let last = match &unfinished {
        Some(error) => format!("But {error}"),
        None => "Commit `toolpen.lock`, so that other machines stop it too.".to_owned(),
    };
    ended(good_if(unfinished.is_none() && !is_unknown), link::incident(&subject), headline, [last])
}

/// Asks each pack's source for a newer version, as `outdated` does.
fn check(host: &Host, packs: &[String], next: String) -> Result<Done> {
    let (mut asked, mut found, mut failures, mut more) = (0, 0, Vec::new(), Vec::new());
    let pins = host.operator.pins(packs)?;
    for pin in &pins {
        match host.operator.check_source(pin, &|_, _| ()) {
            Ok(checked) if !checked.has_source() => {
                more.push(format!("`{}` has no source to check.", pin.name));
            }
            Ok(checked) => {
                asked += 1;
                match checked.candidate {
                    Some(new) if new.is_revoked => {
                        more.push(format!("`{}`: its source has a revoked version.", pin.name))
                    }
                    new => found += usize::from(new.is_some()),
                }
                more.extend(checked.warnings.iter().map(|warning| format!("`{}`: {warning}", pin.name)));
            }
            Err(error) => failures.push(format!("`{}`: {error}", pin.name)),
        }
    }
    let updates = if found == 0 { "no update".to_owned() } else { text::count(found, "update") };
    let result = match asked {
        0 => None,
        all if all == pins.len() => Some(format!("Found {updates}.")),
        some => Some(format!("Found {updates} for the {} that could be checked.", text::count(some, "pin"))),
    };
    if !failures.is_empty() {
        let headline = format!("{} could not be checked.", text::count(failures.len(), "pin"));
        return ended(Tone::Bad, next, headline, failures.into_iter().chain(result).chain(more));
    }
    ended(good_if(asked > 0 && more.is_empty()), next, result.unwrap_or("Nothing was checked.".to_owned()), more)
}
