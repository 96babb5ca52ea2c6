//! Looking back, and stopping a pack: `calls`, `show`, `replay`, `revoke`.

use clap::Args;
use serde_json::json;

use super::runs;
use crate::api::Host;
use crate::cli::shell::{Reply, Shell};
use crate::cli::view::{self, section, table};
use crate::contract::limits::{MAX_DIFF_BYTES, MAX_SCREEN_DIFF_BYTES};
use crate::contract::{Fate, Outcome, Result, json, text};
use crate::ledger::{Filter, Part};
use crate::records::{BlastRadius, Records};

#[derive(Args)]
pub(crate) struct Calls {
    #[arg(long)]
    tool: Option<String>,
    /// ok, violation, landed, staged, drafted, dry-run, failed or refused
    #[arg(long)]
    outcome: Option<Outcome>,
    /// What became of a call's changes: pending, held, approved, drafted, expired, landed, partly-landed,
    /// rejected, undone or shown
    #[arg(long)]
    fate: Option<Fate>,
    /// The calls of the pack with this digest
    #[arg(long)]
    digest: Option<String>,
    /// The calls of any tool by runs that had this pack, or a pack of this key, in their toolset
    #[arg(long, value_name = "DIGEST-OR-KEY")]
    exposed_to: Option<String>,
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// The calls of one host of a fleet
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Only calls that the monitor marked
    #[arg(long)]
    marked: bool,
    /// Only calls older than this one
    #[arg(long, value_name = "CALL")]
    before: Option<String>,
    #[arg(long, default_value_t = 50)]
    limit: usize,
}

pub(crate) fn calls(host: &Host, args: Calls) -> Result<Reply> {
    let Calls { tool, outcome, fate, digest, exposed_to, run, host: on, marked, before, limit } = args;
    let [subject, exposed_to] =
        [digest, exposed_to].map(|given| given.map(|given| host.operator.subject(&given)).transpose());
    let before = before.map(|id| id.parse()).transpose()?;
    let calls = host.records.calls(&Filter {
        tool,
        outcome,
        fate,
        run,
        host: on,
        is_marked: marked,
        subject: subject?,
        exposed_to: exposed_to?,
        before,
        limit,
        ..Filter::default()
    })?;
    let text = if calls.is_empty() { "No calls match.".to_owned() } else { view::call::list(&calls) };
    let more = calls
        .last()
        .filter(|_| calls.len() == limit)
        .map(|last| format!("For older calls, add --before {}.", last.id()));
    Ok(Reply::new(json!({"calls": calls.iter().map(view::call::json).collect::<Vec<_>>()}), text)
        .remark(more.unwrap_or_default()))
}

#[derive(Args)]
pub(crate) struct Show {
    #[arg(required_unless_present = "run", conflicts_with = "run")]
    call: Option<String>,
    /// Show a whole run: its net change, what it read and what it sent
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Print a long diff whole, as --json does
    #[arg(long)]
    full: bool,
}

pub(crate) fn show(shell: &Shell, records: &Records, args: &Show) -> Result<Reply> {
    let room = if args.full || shell.json { MAX_DIFF_BYTES } else { MAX_SCREEN_DIFF_BYTES };
    if let Some(run) = &args.run {
        return runs::show(records, run, room);
    }
    let details = records.details(&args.call.as_deref().unwrap_or_default().parse()?, room)?;
    let is_cut = room < MAX_DIFF_BYTES && details.diff.as_ref().is_some_and(|diff| diff.len() >= room);
    let mut json = view::call::json(&details.call);
    (json["requests"], json["diff"]) = (json!(details.requests), json!(details.diff));
    Ok(Reply::new(json, view::call::screen(&details)).remark(if is_cut { "The diff is cut: add --full." } else { "" }))
}

#[derive(Args)]
pub(crate) struct Replay {
    call: String,
    /// Run it on another pinned pack, or an earlier pin: a name, a digest or a file [default: the recorded digest]
    #[arg(long, value_name = "PACK")]
    with: Option<String>,
}

pub(crate) async fn replay(records: &Records, args: &Replay) -> Result<Reply> {
    let replay = records.replay(&args.call.parse()?, args.with.as_deref()).await?;
    let (found, sides) = (&replay.comparison, [("recorded", &replay.original), ("replayed", &replay.again)]);
    let verdict = |same| if same { "the same" } else { "different" };
    let on = replay.again.record.subject.as_ref().map(|subject| subject.digest.short()).unwrap_or_default();
    let mut text =
        format!("Replayed {} as {}, on {on}. Nothing landed, and nothing was sent.\n", args.call, replay.again.id());
    text +=
        &format!("The result is {}. The effects are {}.\n", verdict(found.same_result), verdict(found.same_effects));
    text.extend(found.caveats.iter().map(|caveat| format!("{caveat}\n")));
    if replay.again.outcome() == Outcome::Violation {
        text += "It is declared read-only and tried to change something, so it is quarantined, as after any call.\n";
    }
    for (side, call) in sides.iter().filter(|_| !found.same_result) {
        let answer = call.record.result.as_ref().map_or(call.text(), json::as_text);
        let answer = call.record.gone(Part::Result).map_or(answer, ToString::to_string);
        text += &format!("\nResult {side} ({}):\n{}\n", call.outcome(), view::indent(&text::cut(&answer, 2000), 4));
    }
    let effects = sides.map(|(_, call)| Vec::from_iter(call.record.trace.effects().map(view::call::event)));
    if !found.same_effects && effects[0] == effects[1] {
        let [first, second] = sides.map(|(_, call)| call.id());
        text += &format!(
            "They wrote other bytes to the same paths: compare `toolpen show {first}` and `toolpen show {second}`.\n"
        );
    } else if !found.same_effects {
        for ((side, _), effects) in sides.iter().zip(effects) {
            text += &section(&format!("Effects {side}"), effects.into_iter());
        }
    }
    text += &section("Read by the recorded call, and changed since", found.changed_files.iter().cloned());
    if found.requests_not_sent > 0 {
        text += &format!(
            "\nThe recorded call sent {}, and a replay is denied any.\n",
            text::count(found.requests_not_sent, "request")
        );
    }
    let mut json = json!(found);
    (json["recorded"], json["replayed"]) = (view::call::json(&replay.original), view::call::json(&replay.again));
    Ok(Reply::new(json, text).failed_if(!(found.same_result && found.same_effects)))
}

#[derive(Args)]
pub(crate) struct Revoke {
    /// A pack's digest or file; or a key, as its .pub file, its fingerprint or its trust root's name
    #[arg(value_name = "DIGEST-OR-KEY")]
    subject: String,
    /// Why, for the lock and the history
    #[arg(long)]
    reason: Option<String>,
}

pub(crate) fn revoke(host: &Host, args: Revoke) -> Result<Reply> {
    let subject = host.operator.subject(&args.subject)?;
    let unfinished = host.operator.revoke(&subject, args.reason)?;
    // That the revocation has not gone everywhere matters more than that its report cannot be made.
    let radius = host.records.blast_radius(subject).map_err(|error| unfinished.clone().unwrap_or(error))?;
    Ok(unfinished.iter().fold(Reply::new(&radius, blast_radius(&radius)), Reply::with_error))
}

fn blast_radius(radius: &BlastRadius) -> String {
    let BlastRadius { revoked, packs, calls, only_shown, files, hosts, staged, undo, cannot_undo, .. } = radius;
    let stops = if packs.is_empty() {
        "It matches no pack that is pinned now".to_owned()
    } else {
        format!("It stops {}", packs.join(", "))
    };
    let done = if radius.known {
        format!("Revoked {revoked}. {stops}")
    } else {
        format!("The revocation of {revoked} is on record, but it stopped nothing here")
    };
    let mut text = format!("{done}. Commit toolpen.lock, so that other machines stop it too.\n");
    text.extend(radius.caveats().iter().map(|caveat| format!("\n{caveat}\n")));
    if radius.known {
        text += &format!("\nIt ran {}.\n", text::count(calls.len(), "time"));
    }
    if !calls.is_empty() {
        let rows = calls.iter().take(view::LISTED).map(|call| {
            [
                call.id.to_string(),
                call.started.to_string(),
                call.tool.clone(),
                match call.fate {
                    Some(fate @ (Fate::Rejected | Fate::Superseded | Fate::Undone)) => {
                        format!("{}, {fate}", call.outcome)
                    }
                    _ => call.outcome.to_string(),
                },
                call.client.clone(),
                call.run.clone(),
            ]
        });
        text += &(view::indent(&table(["CALL", "WHEN", "TOOL", "OUTCOME", "CLIENT", "RUN"], rows), 2)
            + &view::more(calls.len())
            + "\n");
    }
    let runs = only_shown.iter().map(|run| format!("{}  {}  since {}", run.run, run.client, run.since));
    text += &section("Runs that were only shown it", runs);
    text += &section("Files that it changed", files.iter().cloned());
    text +=
        &section("Calls that were undone, whose files are not listed", radius.undone.iter().map(ToString::to_string));
    let contacted = if radius.observed { "Hosts that it contacted" } else { "Where toolpen reached it" };
    text += &section(contacted, hosts.iter().cloned());
    text += &section("Staged calls, which can no longer land", staged.iter().map(ToString::to_string));
    text += &section("Calls that cannot be undone", cannot_undo.iter().map(ToString::to_string));
    let export = |folder: &String| format!("toolpen skills export {}", shlex::try_quote(folder).unwrap_or_default());
    text += &section("To remove its skills from where they were exported", radius.exports.iter().map(export));
    if !undo.is_empty() {
        text +=
            &format!("\nTo take its changes back, run these in this order:\n{}\n", view::indent(&undo.join("\n"), 2));
    }
    for (host, calls) in &radius.undo_elsewhere {
        text += &section(
            &format!("And on the host {}", text::one_line(host)),
            calls.iter().map(|call| format!("toolpen undo {call}")),
        );
    }
    radius
        .can_roll_back
        .iter()
        .fold(text, |text, pack| format!("{text}\nTo return to the version before: toolpen rollback {pack}"))
}
