//! One run, and a list of them.

use serde_json::{Value, json};

use super::{section, table};
use crate::contract::text;
use crate::ledger::RunSummary;
use crate::operator::run::{ChangedFile, Stack};
use crate::records::{ListedRun, RunReport, Sent};
use crate::review::patch;

pub(in crate::cli) fn list(runs: &[ListedRun]) -> String {
    let rows = runs.iter().map(|ListedRun { summary, files }| {
        let files = files.map_or("?".to_owned(), |files| files.to_string());
        [
            summary.id.clone(),
            summary.started.to_string(),
            clients(summary),
            summary.calls.to_string(),
            files,
            summary.fates_in_words(),
        ]
    });
    table(["RUN", "STARTED", "CLIENT", "CALLS", "FILES", "CHANGES"], rows)
}

fn clients(summary: &RunSummary) -> String {
    Vec::from_iter(summary.clients.iter().map(String::as_str)).join(", ")
}

pub(in crate::cli) fn json(report: &RunReport) -> Value {
    let (changes, mut json) = (&report.changes, json!(report.summary));
    let stacks = [("landed", &changes.landed), ("waiting", &changes.waiting)];
    let (mut files, mut diff) = (Vec::new(), String::new());
    for (state, stack) in stacks {
        json[state] = json!(stack.as_ref().map(stack_json));
        for file in stack.iter().flat_map(|stack| &stack.files) {
            let mut file = json!(file);
            file["state"] = state.into();
            files.push(file);
        }
        diff.extend(stack.as_ref().and_then(|stack| stack.diff.as_deref()));
    }
    for (key, value) in [
        ("files", json!(files)),
        ("diff", json!(diff)),
        ("digest", json!(changes.waiting.as_ref().or(changes.landed.as_ref()).map(|stack| stack.digest))),
        ("held", json!(changes.held)),
        ("pruned", json!(changes.pruned)),
        ("undo", json!(changes.undo)),
        ("reads", json!(report.reads)),
        ("has_all_reads", json!(report.has_all_reads)),
        ("requests", json!(report.sent)),
        ("has_all_requests", json!(report.has_all_sent)),
        ("irreversible", json!(report.sent.iter().filter(|sent| sent.is_irreversible()).collect::<Vec<_>>())),
        ("other_host", json!(report.other_host)),
        ("records_pruned_before", json!(report.pruned_before)),
    ] {
        json[key] = value;
    }
    json
}

fn stack_json(Stack { calls, digest, files, folders, diff, obstacles, stopped }: &Stack<String>) -> Value {
    let stopped = stopped.as_ref().map(ToString::to_string);
    json!({"calls": calls, "digest": digest, "folders": folders, "files": files, "diff": diff, "obstacles": obstacles, "stopped": stopped})
}

pub(in crate::cli) fn screen(report: &RunReport) -> String {
    let RunReport { summary, changes, .. } = report;
    let run = text::shell_word(&summary.id);
    let mut screen = format!("Run {}\n", text::one_line(&summary.id));
    let mut row = |name: &str, value: String| screen += &format!("  {name:<9} {}\n", text::one_line(&value));
    row("client", clients(summary));
    summary.folders_in_words().into_iter().for_each(|folders| row("folders", folders));
    row("when", format!("{} to {}", summary.started, summary.latest));
    row("calls", [summary.calls.to_string(), summary.fates_in_words()].join(": ").trim_end_matches(": ").to_owned());
    report
        .other_host
        .iter()
        .for_each(|host| row("host", format!("some of its changes are on {host}: run this there too")));
    report
        .pruned_before
        .iter()
        .for_each(|time| row("pruned", format!("records from before {time}, so this may lack calls")));

    let at_least = |is_all| if is_all { "" } else { "at least " };
    let request = |Sent { call, request, .. }: &Sent| format!("{} {} ({call})", request.method, request.url);
    screen += &section(
        &format!("Read ({}{})", at_least(report.has_all_reads), report.reads.len()),
        report.reads.iter().cloned().chain((!report.has_all_reads).then(|| "(and perhaps more)".to_owned())),
    );
    screen += &section(
        &format!("Sent ({}{})", at_least(report.has_all_sent), report.sent.len()),
        report.sent.iter().map(request),
    );
    screen += &section("Cannot be taken back", report.sent.iter().filter(|sent| sent.is_irreversible()).map(request));
    screen += &section("Held, each for its own approval", changes.held.iter().map(ToString::to_string));
    screen += &section("Landed, but too old to be shown or undone", changes.pruned.iter().map(ToString::to_string));
    if let Some(landed) = &changes.landed {
        screen += &self::changes(landed, "Changes, applied");
        if landed.stopped.is_none() && changes.pruned.is_empty() && landed.obstacles.iter().all(|it| it.can_merge) {
            let merge = if landed.obstacles.is_empty() { "" } else { " --merge" };
            screen += &format!("\nTo take them back: toolpen undo --run {run}{merge}\n");
        }
    }
    if let Some(waiting) = &changes.waiting {
        screen += &self::changes(waiting, "Changes, not applied");
        if waiting.stopped.is_none() && waiting.obstacles.iter().all(|obstacle| obstacle.can_merge) {
            screen += &format!("\nTo apply them: toolpen approve --run {run} --digest {}", waiting.digest);
        }
        screen += &format!("\nTo drop them: toolpen reject --run {run}\n");
    }
    if changes.landed.is_none() && changes.waiting.is_none() && changes.pruned.is_empty() {
        screen += "\nNone of its file changes is in force here, and none waits.\n";
    }
    changes
        .undo
        .iter()
        .fold(screen, |screen, undo| format!("{screen}\nTo take its latest undo back: toolpen undo {undo}\n"))
}

/// The files, the diff, and all that a person should know before they decide on it.
pub(in crate::cli) fn changes(stack: &Stack<String>, heading: &str) -> String {
    let file = |ChangedFile { path, change, from, calls, .. }: &ChangedFile| {
        let from = from.as_ref().map(|from| format!(" from {from}")).unwrap_or_default();
        format!("{change:<8} {path}{from} ({})", text::count(calls.len(), "call"))
    };
    let folders = Vec::from_iter(stack.folders.values().map(|folder| folder.display().to_string())).join(" and ");
    let mut screen = section(&format!("{heading}, in {}", text::one_line(&folders)), stack.files.iter().map(file));
    screen += &match stack.diff.as_deref() {
        Some("") => format!("\n{heading}: together, {} left every file as it was.\n", text::count(stack.calls, "call")),
        diff => diff.map(|diff| format!("\n{diff}")).unwrap_or_default(),
    };
    if let unseen @ 1.. = stack.diff.as_deref().map_or(0, patch::summaries) {
        screen +=
            &format!("\nThe content of {} is NOT shown, being binary or very large.\n", text::count(unseen, "file"));
    }
    let sensitive = stack.files.iter().filter(|file| file.sensitive).map(|file| file.path.clone());
    screen += &section("These steer an agent, or run by themselves", sensitive);
    for (can_merge, heading) in [(true, "Other changes, which a merge keeps"), (false, "Other changes, which overlap")]
    {
        let obstacles = stack.obstacles.iter().filter(|obstacle| obstacle.can_merge == can_merge);
        screen += &section(heading, obstacles.map(ToString::to_string));
    }
    stack
        .stopped
        .iter()
        .fold(screen, |screen, why| format!("{screen}\nStopped: {}\n", text::one_line(&why.to_string())))
}
