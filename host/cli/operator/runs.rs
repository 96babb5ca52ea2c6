//! A run as the unit: `runs`, and `show`, `approve` and `reject` with `--run`.

use clap::Args;
use serde_json::json;

use crate::api::Host;
use crate::cli::shell::{Reply, Shell};
use crate::cli::view::{self, section};
use crate::contract::limits::MAX_DIFF_BYTES;
use crate::contract::{Code, Digest, Error, Fate, Result, text};
use crate::records::Records;

#[derive(Args)]
pub(crate) struct Runs {
    /// Only runs that began before this one
    #[arg(long, value_name = "ID")]
    before: Option<String>,
    #[arg(long, default_value_t = 50)]
    limit: usize,
}

pub(crate) fn list(records: &Records, args: &Runs) -> Result<Reply> {
    let runs = records.runs(args.before.as_deref(), args.limit)?;
    let text = if runs.is_empty() { "No run has made a call.".to_owned() } else { view::run::list(&runs) };
    let last = runs.last().filter(|_| runs.len() == args.limit);
    let more = last.map(|last| format!("For older runs, add --before {}.", text::shell_word(&last.summary.id)));
    Ok(Reply::new(json!({"runs": runs}), text).remark(more.unwrap_or_default()))
}

/// Each diff is cut after about `room` bytes.
pub(crate) fn show(records: &Records, run: &str, room: usize) -> Result<Reply> {
    let report = records.run(run, room)?;
    let stacks = [&report.changes.landed, &report.changes.waiting];
    let is_cut = stacks.into_iter().flatten().filter_map(|stack| stack.diff.as_ref()).any(|diff| diff.len() >= room);
    let remark = if is_cut && room < MAX_DIFF_BYTES { "The diff is cut: add --full." } else { "" };
    Ok(Reply::new(view::run::json(&report), view::run::screen(&report)).remark(remark))
}

pub(crate) fn approve(shell: &Shell, host: &Host, run: &str, digest: Option<Digest>, only: &[String]) -> Result<Reply> {
    let shown = digest.map_or_else(|| ask(shell, &host.records, run, only), Ok)?;
    let approved = host.operator.approve_run(run, shown, only)?;
    let (files, calls) = (text::count(approved.files.len(), "change"), text::count(approved.calls.len(), "call"));
    let run = text::shell_word(run);
    let text = [
        format!("Landed {files} by {calls}. `toolpen undo --run {run}` takes the run's changes back.\n"),
        section("Merged with other changes", approved.merged.iter().cloned()),
        section("Left, since they hold other files by now", approved.kept.iter().cloned()),
        section("Not just as the diff says", approved.notes.iter().cloned()),
    ];
    let waiting = (approved.waiting > 0).then(|| {
        format!("Changes by {} still wait: see `toolpen show --run {run}`.", text::count(approved.waiting, "call"))
    });
    Ok(Reply::new(&approved, text.concat()).remark(waiting.unwrap_or_default()))
}

/// Shows a person what waits, and gives its digest if they agree.
fn ask(shell: &Shell, records: &Records, run: &str, only: &[String]) -> Result<Digest> {
    // If nothing waits, the host will say so.
    let Some(waiting) = records.run(run, MAX_DIFF_BYTES)?.changes.waiting else { return Ok(Digest::of("")) };
    if !shell.is_interactive {
        let message = format!(
            "it was not done, since nobody can be asked here: read `toolpen show --run {}`, and add the --digest that it gives",
            text::shell_word(run)
        );
        return Err(Error::refused(Code::Unconfirmed, message));
    }
    if waiting.stopped.is_none() {
        shell.show(&view::run::changes(&waiting, "Changes, not applied"), true);
        let which =
            if only.is_empty() { "these changes".to_owned() } else { format!("the changes to {}", only.join(", ")) };
        shell.confirm(&format!("Apply {which}?"), "--digest")?;
    }
    Ok(waiting.digest)
}

pub(crate) fn reject(host: &Host, run: &str) -> Result<Reply> {
    let calls = host.operator.reject_run(run, None)?;
    let text =
        format!("Rejected {}, and ended any allowance of the run. No file changed.", text::count(calls.len(), "call"));
    Ok(Reply::new(json!({"id": run, "fate": Fate::Rejected, "calls": calls}), text))
}
