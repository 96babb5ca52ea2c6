//! `call`, and `approve` and `reject` for what a call stages.

use std::path::Path;

use clap::Args;
use serde_json::{Value, json};

use crate::api::Host;
use crate::cli::operator::runs;
use crate::cli::shell::{Reply, Shell, pretty, read_input};
use crate::cli::view;
use crate::contract::limits::MAX_MESSAGE_BYTES;
use crate::contract::{Code, Digest, Error, Fate, Outcome, Result, json};
use crate::runtime::session::{Call, Caller};

#[derive(Args)]
pub(crate) struct Run {
    /// The run to record calls under, for a client that starts a process for each [default: a new one]
    #[arg(long, env = "TOOLPEN_RUN", value_name = "ID")]
    run: Option<String>,
}

impl Run {
    pub(crate) async fn host(&self, shell: &Shell, client: &str) -> Result<Host> {
        shell.host().await?.with_run(client, self.name())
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
    let host = args.run.host(shell, "cli").await?.with_traceparent(args.traceparent.as_deref().unwrap_or_default());
    let caller = Caller { listener: Some(shell.listener()), ..Caller::default() };
    let call = host.session.call(&args.tool, arguments, &caller).await?.unanswered();
    if call.record.subject.is_none() {
        host.records.status()?.problems.iter().for_each(|problem| shell.note(&format!("warning: {problem}")));
    }
    if call.outcome() != Outcome::Staged || !shell.is_interactive {
        return Ok(reply(&call));
    }
    match ask(shell, &host, &call) {
        Ok(shown) => Ok(reply(&host.operator.approve(call.record.id, shown, Default::default()).await?)),
        Err(_) => Ok(Reply { text: String::new(), ..reply(&call) }),
    }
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
}

pub(crate) async fn approve(shell: &Shell, host: &Host, args: &Approve) -> Result<Reply> {
    if let Some(run) = &args.run {
        return runs::approve(shell, host, run, args.digest, &args.only);
    }
    let id = args.call.as_deref().unwrap_or_default().parse()?;
    let shown = match shell.is_interactive && !args.yes {
        true => ask(shell, host, &host.records.details(&id, 0)?.call)?,
        false => None,
    };
    Ok(reply(&host.operator.approve(id, shown, Default::default()).await?))
}

/// Gives the seal of what the person agreed to. If there is nothing to approve, the host will say why.
fn ask(shell: &Shell, host: &Host, call: &Call) -> Result<Option<Digest>> {
    let Some(approval) = host.operator.approval(call)? else { return Ok(None) };
    shell.show(approval.text(), true);
    shell.confirm(if approval.diff().is_some() { "Apply these changes?" } else { "Run it?" }, "--yes")?;
    Ok(Some(approval.seal))
}

#[derive(Args)]
pub(crate) struct Reject {
    #[arg(required_unless_present = "run", conflicts_with = "run")]
    call: Option<String>,
    /// Drop this run's draft, and its staged and held calls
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
