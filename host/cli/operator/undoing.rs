//! `undo`, of one call or of a run.

use clap::Args;
use serde_json::json;

use crate::cli::shell::Reply;
use crate::cli::view::section;
use crate::contract::{Result, text};
use crate::ledger::CallId;
use crate::operator::run::{Attempt, HowToUndo, Span};
use crate::operator::{Operator, Undone};

#[derive(Args)]
pub(crate) struct Undo {
    /// A call, or an undo that is to be taken back
    #[arg(required_unless_present_any = ["run", "since"], conflicts_with_all = ["run", "since"])]
    call: Option<String>,
    /// Take back all that this run has changed, or nothing
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Take back only this call and the later ones of its run
    #[arg(long, value_name = "CALL")]
    since: Option<String>,
    /// Keep edits that were made since, where they do not overlap
    #[arg(long)]
    merge: bool,
    /// Say what it would do, or what stands in the way, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn undo(operator: &Operator, args: &Undo) -> Result<Reply> {
    let how = HowToUndo { merges: args.merge, is_dry: args.dry_run, shown: None };
    let since: Option<CallId> = args.since.as_deref().map(str::parse).transpose()?;
    let attempt = match (&args.run, &since) {
        (Some(run), since) => operator.undo_run(run, since.as_ref().map_or(Span::All, Span::Since), how)?,
        (None, Some(first)) => operator.undo_run(&operator.run_of(first)?, Span::Since(first), how)?,
        (None, None) => operator.undo_call(&args.call.as_deref().unwrap_or_default().parse()?, how)?,
    };
    Ok(match attempt {
        Attempt::Done(undone) => Reply::new(&undone, screen(&undone, args)),
        Attempt::Blocked(obstacles, error) => Reply::new(json!({"obstacles": obstacles}), "").with_error(&error),
    })
}

fn screen(undone: &Undone, args: &Undo) -> String {
    let what = match args.call {
        Some(_) => undone.id.clone(),
        None => format!("{} of the run {}", text::count(undone.calls.len(), "call"), undone.id),
    };
    let headline = match &undone.undo {
        _ if args.dry_run => format!("Nothing stands in the way of undoing {what}. No file has changed yet.\n"),
        Some(undo) => format!("Undid {what}. `toolpen undo {undo}` takes this undo back.\n"),
        None => format!("Undid {what}.\n"),
    };
    let [restored, moved_back] = if args.dry_run { ["To restore", "To move back"] } else { ["Restored", "Moved back"] };
    let requests = undone.not_undone.iter().map(|request| format!("{} {}", request.method, request.url));
    [
        headline,
        section(restored, undone.restored.iter().cloned()),
        section(&format!("{moved_back}, with whatever they hold by now"), undone.moved_back.iter().cloned()),
        section("With later changes kept", undone.merged.iter().cloned()),
        section("Left, since they hold other files by now", undone.kept.iter().cloned()),
        section("Not undone, since a request cannot be taken back", requests),
        section("Not just as it was", undone.notes.iter().cloned()),
    ]
    .concat()
}
