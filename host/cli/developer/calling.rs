//! `call`, and `approve` and `reject` for what a call stages.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};

use crate::api::Host;
use crate::cli::operator::runs;
use crate::cli::shell::{Reply, Shell, pretty, read_input};
use crate::cli::view;
use crate::contract::limits::MAX_MESSAGE_BYTES;
use crate::contract::{Code, Digest, Error, Fate, Label, Outcome, Result, json};
use crate::runtime::allowance::{Allowance, AllowanceKind};
use crate::runtime::session::{Answer, Approval, Call, Caller, Step};
use crate::runtime::workspace::Wish;

#[derive(Args)]
pub(crate) struct Run {
    /// The run to record calls under, for a client that starts a process for each [default: a new one]
    #[arg(long, env = "TOOLPEN_RUN", value_name = "ID")]
    run: Option<String>,
}

impl Run {
    pub(crate) async fn host(&self, shell: &Shell, client: &str, mounts: &[(Label, PathBuf)]) -> Result<Host> {
        let host = shell.host().await?;
        let mounts = host.operator.bind_for_client(mounts)?;
        host.operator.still_shared(&mounts, |_| true)?.inspect(|warning| tracing::warn!("{warning}"));
        host.with_run(client, self.name(), Wish { mounts, ..Wish::default() })
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.run.as_deref().filter(|run| !run.is_empty())
    }
}

#[derive(Args)]
pub(crate) struct CallTool {
    tool: String,
    /// The arguments as a JSON object; or @FILE, or `-` for stdin
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// A W3C trace context, for the call's record
    #[arg(long, env = "TRACEPARENT", value_name = "VALUE")]
    traceparent: Option<String>,
    #[command(flatten)]
    run: Run,
}

pub(crate) async fn call(shell: &Shell, args: &CallTool) -> Result<Reply> {
    let source = match args.args.strip_prefix('@').or((args.args == "-").then_some("-")) {
        Some(file) => read_input(Path::new(file), MAX_MESSAGE_BYTES as u64)?,
        None => args.args.clone(),
    };
    let arguments = json::parse(source.as_bytes()).map_err(|error| {
        Error::usage(
            Code::BadJson,
            format!("--args is not JSON ({error}): give an object such as '{{\"path\": \"a.txt\"}}'"),
        )
        .caused_by(error)
    })?;
    let host =
        args.run.host(shell, "cli", &[]).await?.with_traceparent(args.traceparent.as_deref().unwrap_or_default());
    let caller = Caller { listener: Some(shell.listener()), can_ask: shell.is_interactive, ..Caller::default() };
    host.session.expect_one_call();
    let question = match host.session.call(&args.tool, arguments, &caller).await? {
        Step::Asks(question) => question,
        Step::Ended(call) => {
            if call.record.subject.is_none() {
                host.records.status()?.problems.iter().for_each(|problem| shell.note(&format!("warning: {problem}")));
            }
            return Ok(reply(&call));
        }
    };
    let offer = if args.run.name().is_some() { Offer::Open } else { Offer::Pointless };
    let answer = match (ask(shell, question.shown(), offer), &question.shown().offer) {
        (Ok(true), Some(allowance)) => Answer::allowing(allowance.kind()),
        (Ok(_), _) => Answer::Approve,
        (Err(_), _) => return Ok(Reply { text: String::new(), ..reply(&question.unanswered()) }),
    };
    Ok(reply(&host.session.answer(question, answer, &caller).await?.unanswered()))
}

#[derive(Args)]
pub(crate) struct Approve {
    #[arg(required_unless_present = "run", conflicts_with = "run")]
    call: Option<String>,
    /// Land this run's draft, or its staged calls, as one
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// The digest that `show --run` gave. Exactly that diff lands, and nothing is asked
    #[arg(long, requires = "run", conflicts_with = "call")]
    digest: Option<Digest>,
    /// Land only this file or folder of the run's. The rest goes on waiting
    #[arg(long, requires = "run", conflicts_with = "call", value_name = "PATH")]
    only: Vec<String>,
    /// On a terminal, do not show the diff and ask first
    #[arg(long, short)]
    yes: bool,
    /// Also allow, for the rest of the call's run, its file `changes` or this call's `destination`
    #[arg(long, value_name = "WHAT", conflicts_with = "run")]
    allow: Option<AllowanceKind>,
}

pub(crate) async fn approve(shell: &Shell, host: &Host, args: &Approve) -> Result<Reply> {
    if let Some(run) = &args.run {
        return runs::approve(shell, host, run, args.digest, &args.only);
    }
    let (id, asks) = (args.call.as_deref().unwrap_or_default().parse()?, shell.is_interactive && !args.yes);
    let shown = match args.allow {
        Some(kind) => Some(host.operator.approval_offering(&id, Some(kind))?),
        // If there is nothing to approve, the host will say why.
        None if asks => host.operator.approval(&host.records.details(&id, 0)?.call)?,
        None => None,
    };
    let allows = match &shown {
        Some(shown) if asks => ask(shell, shown, if args.allow.is_some() { Offer::Taken } else { Offer::Open })?,
        _ => args.allow.is_some(),
    };
    Ok(reply(&match shown {
        Some(shown) if allows => host.operator.approve_and_allow(shown, Default::default()).await?,
        shown => host.operator.approve(id, shown.map(|shown| shown.seal), Default::default()).await?,
    }))
}

/// What the terminal's prompt does with the allowance that a call offers.
enum Offer {
    /// It leaves it out, because the run ends with this call.
    Pointless,
    Open,
    /// A flag has asked for it, so a yes gives it.
    Taken,
}

/// Asks the person at the terminal, and fails unless they approve. True if they also give the call's allowance.
fn ask(shell: &Shell, approval: &Approval, offer: Offer) -> Result<bool> {
    shell.show(approval.text(), true);
    let question = if approval.diff().is_some() { "Apply these changes?" } else { "Run it?" };
    match (approval.offer.as_ref().map(Allowance::describe), offer) {
        (Some(allowance), Offer::Open) => {
            shell.note(&format!("Answer `a` to approve, and also allow {allowance}."));
            shell.choose(question, Some("a"))
        }
        (Some(allowance), Offer::Taken) => {
            shell.note(&format!("A yes also allows {allowance}."));
            shell.choose(question, None).map(|_| true)
        }
        _ => shell.choose(question, None),
    }
}

#[derive(Args)]
pub(crate) struct Reject {
    #[arg(required_unless_present = "run", conflicts_with = "run")]
    call: Option<String>,
    /// Drop this run's draft, its staged and held calls, and what was allowed for it
    #[arg(long, value_name = "ID")]
    run: Option<String>,
}

pub(crate) async fn reject(host: &Host, args: &Reject) -> Result<Reply> {
    if let Some(run) = &args.run {
        return runs::reject(host, run);
    }
    let id = args.call.as_deref().unwrap_or_default();
    host.reject(id).await?;
    Ok(Reply::new(json!({"id": id, "fate": Fate::Rejected}), format!("Rejected {id}. No file changed.")))
}

/// The result goes to stdout alone, so that it can be piped.
fn reply(call: &Call) -> Reply {
    let id = call.id();
    let result = match call.result() {
        _ if let Some(text) = call.blocks_as_text() => Some(text),
        None | Some(Value::Null) => None,
        Some(Value::String(text)) => Some(text.clone()),
        Some(other) => Some(pretty(other)),
    };
    let text = result.into_iter().chain(call.diff().map(str::to_owned)).collect::<Vec<_>>().join("\n");
    let remark = match (call.outcome(), call.error()) {
        (Outcome::Staged, Some(error)) => error.to_owned(),
        (outcome, Some(error)) => format!("{outcome} ({id}): {error}"),
        (Outcome::Landed, _) if !call.has_landed_files() => format!("Sent as {id}. It cannot be taken back."),
        (Outcome::Landed, _) if call.record.trace.has_sent_unsafe() => format!(
            "Landed. `toolpen show {id}` has the diff, and `toolpen undo {id}` takes back its file changes, but not what it sent."
        ),
        (Outcome::Landed, _) => {
            format!("Landed. `toolpen show {id}` has the diff, and `toolpen undo {id}` takes it back.")
        }
        (Outcome::DryRun, _) => "Dry run, not applied: no file changed.".to_owned(),
        _ => String::new(),
    };
    let remark = call.notes().fold(remark, |remark, note| format!("{remark}\n{note}"));
    let remark = format!("{remark}{}", view::call::marks(&call.record));
    Reply::new(view::call::json(call), text).remark(remark.trim_start()).failed_if(call.error().is_some())
}
