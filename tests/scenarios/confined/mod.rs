//! Confined servers. `puppet.py` is a server that tries whatever a test tells it to, and `real` has public ones.
//!
//! CI runs these as a user who is not root, by `.ci/unprivileged`.

mod background;
mod databases;
mod escapes;
mod files;
mod installing;
mod lies;
mod network;
mod offers;
mod pinning;
mod processes;
mod real;
mod roots;
mod workspaces;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Operator, Output, id_of, repository, text};

/// An operator who pins the puppet as `pup`. Its code finds their workspace as `W`.
struct Puppet {
    operator: Operator,
}

/// A running toolpen, which keeps the puppet's process between calls.
struct Talk(Client);

impl Puppet {
    fn new() -> Self {
        let operator = Operator::bare();
        operator.ok(&["init"]);
        fs::create_dir(operator.path("code")).unwrap();
        fs::write(operator.path("code/puppet.py"), include_str!("puppet.py")).unwrap();
        operator.write("notes.txt", "milk\n");
        Self { operator }
    }

    /// Pinned with a grant to write the workspace, and these flags.
    #[track_caller]
    fn pinned(effects: &str, flags: &[&str]) -> Self {
        let puppet = Self::new();
        puppet.pin(&[&["--write", "project", "--effects", effects], flags].concat());
        puppet
    }

    fn run_pin(&self, flags: &[&str], arguments: &[&str]) -> Output {
        // The system's Python starts sooner than a version manager's.
        let mut pin = self.pin_command(flags);
        Output::of(pin.arg("/usr/bin/python3").arg(self.operator.path("code/puppet.py")).args(arguments), b"")
    }

    /// The command that pins `pup`, up to where the server's own begins.
    fn pin_command(&self, flags: &[&str]) -> Command {
        let workspace = format!("W={}", self.operator.workspace.display());
        self.operator.command(&[&["pin", "--server", "pup", "--yes", "--env", &workspace], flags, &["--"]].concat())
    }

    /// Approves all that waits in a run, and expects this exit status.
    #[track_caller]
    fn approve_run(&self, run: &str, status: i32) -> Value {
        let shown = self.operator.ok(&["show", "--run", run]);
        self.operator.json(&["approve", "--run", run, "--digest", text(&shown["digest"])], status)
    }

    #[track_caller]
    fn pin(&self, flags: &[&str]) -> Value {
        let output = self.run_pin(&[flags, &["--json"]].concat(), &[]);
        assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
        output.json()
    }

    /// Runs code in a process of its own, and expects this outcome.
    #[track_caller]
    fn run(&self, tool: &str, code: &str, outcome: &str) -> Value {
        let call = self.operator.call(&format!("pup_{tool}"), json!({"code": code}));
        assert_eq!(call["outcome"], outcome, "{call}");
        call
    }

    /// What code prints that changes nothing.
    #[track_caller]
    fn prints(&self, code: &str) -> String {
        text(&self.run("act", code, "ok")["result"]["content"][0]["text"]).to_owned()
    }

    fn talk(&self, run: &str) -> Talk {
        Talk(Client::in_run(&self.operator, run, "test"))
    }

    /// The server's own calls, oldest first.
    fn own_calls(&self) -> Vec<Value> {
        self.operator.calls(&["--tool", "pup__background"]).into_iter().rev().collect()
    }
}

impl Talk {
    /// What code prints.
    #[track_caller]
    fn ask(&mut self, tool: &str, code: &str) -> String {
        let result = self.0.call(&format!("pup_{tool}"), json!({"code": code}));
        assert_eq!(result["isError"], false, "{result}");
        text(&result["content"][0]["text"]).to_owned()
    }

    /// Runs code that may change files, and gives the call's id.
    #[track_caller]
    fn act(&mut self, code: &str, outcome: &str) -> String {
        let result = self.0.call("pup_act", json!({"code": code}));
        assert_eq!(result["_meta"]["toolpen/call"]["outcome"], outcome, "{result}");
        id_of(&result).to_owned()
    }

    /// Whether the process is one in which some code has set `mark`.
    fn remembers(&mut self) -> bool {
        self.ask("look", "print('mark' in globals())") == "True"
    }
}

/// A command that may install, with `--json`, the machine's own certificates, and the uv of `.ci/servers`.
fn with_installers(operator: &Operator, words: &[&str]) -> Command {
    let mut command = operator.command(&[&words[..1], &["--json"], &words[1..]].concat());
    let path = std::env::var("PATH").unwrap();
    command.env("PATH", format!("{}:/usr/bin:{path}", repository("target/servers/uv/bin").display()));
    command.envs(std::env::vars().filter(|(name, _)| ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].contains(&&**name)));
    command
}

/// Whether any process of the machine has this word in its command.
fn is_any_running(word: &str) -> bool {
    let commands =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    commands.into_iter().any(|command| String::from_utf8_lossy(&command).contains(word))
}
