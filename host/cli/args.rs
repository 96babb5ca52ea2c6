//! The command line: every command's name and help. A command's own arguments stand beside its code.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::author::{distribution, lint, packing, scaffold, testing};
use super::developer::{calling, connect, serving, skills};
use super::man;
use super::operator::{console, folder, incident, ledger, login, observing, pinning, runs, undoing};
use crate::contract::{Label, PackName};

const WIDTH: usize = 110;
const AFTER_HELP: &str = "\
To begin:
  toolpen demo
  toolpen init --with files=DIR --effects auto
  toolpen connect claude-code

Exit status: 0 on success; 1 on a refusal, a finding or a tool's error; 2 on bad usage or a broken environment.";

/// The commands as `--help` lists them, by who uses them.
const GROUPS: [(&str, &str); 7] = [
    ("For everyone", "demo init list completions man"),
    ("For a framework's developer", "connect serve token call skills toolset explored"),
    ("For an author", "new test keygen pack inspect push lint diff"),
    ("For an operator: choosing what runs", "trust pin outdated waive rollback unpin secret login logout verify"),
    ("For an operator: believing a tool", "observe promote pardon revoke"),
    ("For an operator: deciding on runs and calls", "console runs calls show approve reject undo replay"),
    ("For an operator: keeping the records", "history ledger prune"),
];

/// Runs an agent's tools as signed, pinned WebAssembly components, each call in a sandbox and on record.
#[derive(Parser)]
#[command(name = "toolpen", version, after_help = AFTER_HELP, max_term_width = WIDTH)]
pub(super) struct Cli {
    /// The operator's folder [default: TOOLPEN_DIR, or the nearest adopted one at or above this]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub(super) dir: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "Global options")]
    pub(super) json: bool,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Watch the whole path on a throwaway folder: sign, pin, promote, draft, approve, undo, and catch a liar
    Demo {
        /// Then open the console on the demo's records, with something left to decide
        #[arg(long)]
        console: bool,
    },
    /// Create an operator's folder, or adopt one that was cloned
    Init(pinning::Init),
    /// Print or write the settings that connect an MCP client to this folder
    Connect(connect::Connect),
    /// Serve the pinned tools over MCP, on stdin and stdout or over HTTP
    Serve(serving::Serve),
    /// Make, list and withdraw the tokens of HTTP clients
    #[command(subcommand)]
    Token(serving::Token),
    /// Print the commands that pin the packs which `serve --explore` has called
    Explored {
        /// The run [default: the latest that explored]
        #[arg(long, value_name = "ID")]
        run: Option<String>,
    },
    /// Call one tool
    Call(calling::CallTool),
    /// List the pinned tools and their standing
    List,
    /// List the pinned skills, or write them out for an agent that reads skills from disk
    #[command(subcommand)]
    Skills(skills::Skills),

    /// Start a pack in Rust, Python or JavaScript: a working tool, with its WIT, pack.toml and test cases
    New(scaffold::New),
    /// Make a signing key: FILE and FILE.pub
    Keygen(packing::Keygen),
    /// Sign a component, with the manifest that its pack.toml describes
    Pack(packing::Pack),
    /// Publish a pack to an OCI registry
    Push(distribution::Push),
    /// Show who signed a pack and what its tools may do, without running it
    Inspect(packing::Inspect),
    /// Run an author's cases in the sandbox, and show what an operator will see. Exits 1 on a failure
    Test(testing::Test),
    /// Look for text that would steer a model, in packs, `tools/list` results or skills. Exits 1 on a finding
    Lint(lint::Lint),
    /// Compare two packs, or two `tools/list` results. Exits 1 on a change above `compatible`
    Diff(packing::Diff),

    /// Trust a publisher's key
    Trust(folder::Trust),
    /// Review a pack or an MCP server, and pin it
    Pin(Box<pinning::Pin>),
    /// Show newer versions of the pinned packs, each with its change class. It changes no pin
    Outdated(distribution::Outdated),
    /// Waive findings of the filter in the pinned packs
    Waive(lint::Waive),
    /// Remove a pack's pin. Its settings and secrets stay
    Unpin { pack: String },
    /// Return a pack to its previous pin
    Rollback(pinning::Rollback),
    /// Check every pack against the lock, or with --ledger the records. Exits 1 on any difference
    Verify(ledger::Verify),
    /// Store a secret that a pack's HTTP rules send, or that a server is given
    #[command(subcommand)]
    Secret(folder::Secret),
    /// Sign in to a pinned MCP server that uses OAuth
    Login(login::Login),
    /// Forget a server's sign-in, and have its tokens revoked
    Logout { server: PackName },

    /// Call a read-only tool, or a pack's, on many cases, to earn the evidence for promotion
    Observe(observing::Observe),
    /// Review the evidence of a read-only tool, or of a pack's, and believe the claim
    Promote(observing::Promote),
    /// Return a quarantined tool to probation, with no evidence
    Pardon { tool: String },

    /// Serve the operator's web console, and print a link that signs in to it
    Console(console::Open),
    /// List runs, newest first. A run is the calls of one conversation
    Runs(runs::Runs),
    /// List calls, newest first
    Calls(incident::Calls),
    /// Show one call or one run: what it read, what it tried, and its diff
    Show(incident::Show),
    /// Land a staged call's changes or a run's draft, or run a held call
    Approve(calling::Approve),
    /// Drop a staged call, or all that waits in a run
    Reject(calling::Reject),
    /// Take back the files that a call or a run changed
    Undo(undoing::Undo),
    /// Run a recorded call again in scratch, and compare. Exits 1 if it differs
    Replay(incident::Replay),
    /// Stop a pack or a key for good, and list all that it touched
    Revoke(incident::Revoke),
    /// List the decisions on a pack, or on all
    History { pack: Option<String> },
    /// Print exactly what the model reads, and its size, now or in the past
    Toolset {
        /// A call's id, or a toolset's digest
        which: Option<String>,
    },
    /// Move this host's records to PostgreSQL, or export all records
    #[command(subcommand)]
    Ledger(ledger::Ledger),
    /// Drop what is past its retention, and unused packs
    Prune(folder::Prune),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print a manual page, or write them all to a folder
    Man(man::Man),
}

/// clap lists subcommands under one heading, so each group is rendered as a command of its own.
pub(super) fn help_template() -> String {
    let all = Command::augment_subcommands(clap::Command::new(""));
    let list = |(heading, names): (&str, &str)| {
        let commands = names.split(' ').filter_map(|name| all.find_subcommand(name).cloned());
        let mut group =
            clap::Command::new("").disable_help_subcommand(true).max_term_width(WIDTH).help_template("{subcommands}");
        group = group.subcommands(commands.enumerate().map(|(place, command)| command.display_order(place)));
        format!("{heading}:\n{}\n", group.render_help())
    };
    format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}",
        GROUPS.map(list).concat()
    )
}

pub(crate) fn mount(text: &str) -> Result<(Label, PathBuf), String> {
    let (name, folder) = text
        .split_once('=')
        .filter(|(_, folder)| !folder.is_empty())
        .ok_or("write it as NAME=DIR, such as workspace=../project")?;
    Ok((name.parse().map_err(|error| format!("{error}"))?, folder.into()))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_help_lists_each_command_in_one_group() {
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        let root = Cli::command();
        let mut all: Vec<&str> = root.get_subcommands().map(clap::Command::get_name).collect();
        grouped.sort();
        all.sort();
        assert_eq!(grouped, all);
    }
}
