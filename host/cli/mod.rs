//! The commands. Each parses its arguments, calls the session, the operator or the records, and returns what to print.
//!
//! [`args`] names them all, in three groups that each have a folder here. [`shell`] is the edge of every command, and
//! [`view`] lays out what several of them print.

mod args;
mod author;
mod demo;
mod developer;
mod logging;
mod man;
mod operator;
mod progress;
#[cfg(test)]
mod promised;
mod shell;
mod view;

use std::process::ExitCode;
use std::time::Duration;

use clap::error::ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand};
use clap::{CommandFactory, Parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use self::args::{Cli, Command};
use self::author::{distribution, lint, packing, scaffold, testing};
use self::developer::{calling, connect, explore, serving, skills};
use self::operator::{console, folder, incident, ledger, login, observing, pinning, runs, undoing};
use self::shell::{Reply, Shell, lenient};
use crate::api::Host;
use crate::contract::{Code, Error, Result};

/// How long the process waits, at its end, for cancelled calls to write their records.
const LAST_RECORDS: Duration = Duration::from_secs(5);

/// Runs the `toolpen` binary. It is no part of the library's API.
pub fn main() -> ExitCode {
    // Rendering the grouped help takes a moment, so that is done only if it is to be printed.
    let grouped = || Cli::command().help_template(args::help_template()).try_get_matches();
    let shows_help =
        |error: &clap::Error| matches!(error.kind(), DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand);
    let cli = match Cli::try_parse()
        .map_err(|error| shows_help(&error).then(grouped).and_then(Result::err).unwrap_or(error))
    {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            let shell = Shell::new(std::env::args_os().any(|argument| argument == "--json"), None);
            return shell.finish(Err(Error::usage(
                Code::Usage,
                error.render().to_string().trim_start_matches("error: ").trim_end(),
            )));
        }
        Err(help) => help.exit(),
    };
    // The server's stdout belongs to the protocol, even for an error.
    let shell = Shell::new(cli.json && !matches!(cli.command, Command::Serve(_)), cli.dir);
    raise_descriptor_limit();
    let runtime =
        match tokio::runtime::Builder::new_multi_thread().worker_threads(workers(&cli.command)).enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => {
                return shell.finish(Err(Error::environment(Code::NoThread, format!("cannot start: {error}"))));
            }
        };
    let code = shell.finish(runtime.block_on(run(&shell, cli.command)));
    runtime.shutdown_timeout(LAST_RECORDS);
    code
}

async fn run(shell: &Shell, command: Command) -> Result<Reply> {
    match command {
        Command::Demo { console } => Box::pin(demo::run(shell, console)).await,
        Command::Console(args) => console::serve(shell, shell, &args).await,
        Command::Inspect(args) => packing::inspect(&args),
        Command::Diff(args) => packing::diff(&args),
        Command::Lint(args) => lint::lint(shell, &args).await,
        Command::Waive(args) => lint::waive(&shell.host().await?.operator, &args),
        Command::Completions { shell } => Ok(completions(shell)),
        Command::Man(args) => man::man(&args),
        Command::New(args) => scaffold::new(&args),
        Command::Keygen(args) => packing::keygen(&args),
        Command::Pack(args) => packing::pack(shell, &args),
        Command::Push(args) => distribution::push(&args),
        Command::Outdated(args) => distribution::outdated(&shell.host().await?.operator, &args),
        Command::Init(args) => pinning::init(shell, &args).await,
        Command::Trust(args) => folder::trust(&shell.host().await?.operator, args),
        Command::Pin(args) => pinning::pin(shell, &args).await,
        Command::Unpin { pack } => pinning::unpin(&shell.host().await?.operator, &pack),
        Command::Rollback(args) => pinning::rollback(shell, &shell.host().await?.operator, &args),
        Command::List => folder::list(shell, &shell.reader(Host::options()).await?.records),
        Command::Verify(args) => ledger::verify(shell, &args).await,
        Command::Ledger(command) => ledger::run(shell, command).await,
        Command::Skills(list @ skills::Skills::List) => skills::run(shell, &shell.reader(Host::options()).await?, list),
        Command::Skills(command) => skills::run(shell, &shell.host().await?, command),
        Command::Test(args) => testing::test(shell, &args).await,
        Command::Secret(args) => folder::secret(shell, &shell.host().await?.operator, args),
        Command::Login(args) => login::login(shell, &shell.host().await?.operator, &args),
        Command::Logout { server } => login::logout(&shell.host().await?.operator, &server),
        Command::Toolset { which } => folder::toolset(&shell.reader(Host::options()).await?, which.as_deref()),
        Command::History { pack } => folder::history(&shell.reader(lenient()).await?, pack.as_deref()),
        Command::Prune(args) => folder::prune(shell, &args).await,
        Command::Observe(args) => observing::observe(&shell.host().await?.operator, &args).await,
        Command::Promote(args) => observing::promote(shell, &shell.host().await?.operator, &args).await,
        Command::Pardon { tool } => observing::pardon(&shell.host().await?.operator, &tool),
        Command::Revoke(args) => incident::revoke(&shell.host_for_records().await?, args),
        Command::Runs(args) => runs::list(&shell.reader(lenient()).await?.records, &args),
        Command::Calls(args) => incident::calls(&shell.reader(lenient()).await?, args),
        Command::Show(args) => incident::show(shell, &shell.reader(lenient()).await?.records, &args),
        Command::Replay(args) => incident::replay(&shell.host().await?.records, &args).await,
        Command::Undo(args) => undoing::undo(&shell.host_for_records().await?.operator, &args),
        Command::Approve(args) => calling::approve(shell, &shell.host().await?, &args).await,
        Command::Reject(args) => calling::reject(&shell.host_for_records().await?, &args).await,
        Command::Call(args) => calling::call(shell, &args).await,
        Command::Serve(args) => serving::serve(shell, &args).await,
        Command::Token(list @ serving::Token::List) => serving::token(shell, &shell.reader(lenient()).await?, list),
        Command::Token(command) => serving::token(shell, &shell.host_for_records().await?, command),
        Command::Explored { run } => explore::explored(&shell.reader(Host::options()).await?.operator, run.as_deref()),
        Command::Connect(args) => connect::run(&shell.host().await?, &args),
    }
}

fn completions(shell: clap_complete::Shell) -> Reply {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "toolpen", &mut script);
    let script = String::from_utf8_lossy(&script);
    Reply::new(json!({"shell": shell.to_string(), "script": script}), script.trim_end())
}

/// A short call runs on a worker, so the server has one for each core, and a second in any case.
fn workers(command: &Command) -> usize {
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    if matches!(command, Command::Serve(_)) { cores.clamp(2, 16) } else { 1 }
}

/// Each call holds a few descriptors, and a shell's usual 256 or 1,024 may not cover all the calls at once.
fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(10_240);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
