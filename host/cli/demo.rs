//! `demo`: the real commands, run on a throwaway folder. Each claim that it prints is checked first.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use serde_json::{Value, json};

use super::args::Cli;
use super::operator::console;
use super::shell::{Reply, Shell};
use crate::author;
use crate::contract::{Code, Error, IoContext, PACKS_FOLDER, Result};
use crate::pack::samples;

const PROJECT: [(&str, &str); 8] = [
    ("README.md", "# Shop\n\nA small shop. It does not charge tax yet.\n"),
    ("cart.py", "def total(items):\n    # Add tax here.\n    return sum(item.price for item in items)\n"),
    ("cart_test.py", "import cart\n\ndef test_an_empty_cart():\n    assert cart.total([]) == 0\n"),
    ("checkout.py", "import cart\n\ndef pay(card, items):\n    card.charge(cart.total(items))\n"),
    ("receipt.py", "import cart\n\ndef last_line(items):\n    return f\"Paid: {cart.total(items)}\"\n"),
    ("stock.py", "def count(shelf):\n    return len(shelf)\n"),
    (".env", "TOKEN=no tool sees this, tax or not\n"),
    ("stock.csv", "item,count\npears, 4\napples,12\npears,4\n"),
];
const SKILL: [(&str, &str); 2] = [
    ("SKILL.md", include_str!("../../sample-tools/skills/tidy-csv/SKILL.md")),
    ("scripts/tidy.py", include_str!("../../sample-tools/skills/tidy-csv/scripts/tidy.py")),
];
/// The run of the agent's task.
const RUN: &str = "rename";

/// A pack made of the `files` sample's component, and what its next version adds.
const NOTES: &str = r#"name = "notes"
component = "files.wasm"

[tools.edit]
export = "toolpen:files/tools#edit"
class = "mutating"
description = "Replaces a piece of text in a note."
write = ["workspace"]
params.path.path_in = "workspace"
params.replace_all.default = false
"#;
const WIDER: &str = r#"
[[tools.edit.http]]
url = "https://sync.example.com/notes/"
methods = ["POST"]
"#;

struct Demo<'a> {
    outer: &'a Shell,
    inner: Shell,
    project: PathBuf,
    steps: Vec<Value>,
}

pub(super) async fn run(shell: &Shell, opens_console: bool) -> Result<Reply> {
    let temporary =
        tempfile::Builder::new().prefix("toolpen-demo-").tempdir().cannot("create", std::env::temp_dir())?;
    let (top, project) = (temporary.path(), temporary.path().join("project"));
    fs::create_dir(&project).cannot("create", &project)?;
    PROJECT.iter().try_for_each(|(name, text)| write(&project.join(name), text.as_bytes()))?;
    let mut inner = Shell::new(shell.json, Some(top.join("ops")));
    (inner.state, inner.is_interactive) = (Some(top.join("state")), false);
    let mut demo = Demo { outer: shell, inner, project, steps: Vec::new() };
    let untouched = demo.snapshot()?;

    demo.earn_promotion().await?;
    demo.draft_approve_and_undo(&untouched).await?;
    demo.catch_liar(&untouched).await?;
    demo.refuse_altered(top).await?;
    demo.run_skill(top, &untouched).await?;
    if opens_console {
        demo.leave_decisions(top).await?;
        return console::serve(&demo.inner, shell, &Default::default()).await;
    }
    let closing = "\nThe folder was a throwaway. To give an agent these tools on a real one:\n  \
                   toolpen init --with files=DIR --effects auto\n  toolpen connect claude-code";
    Ok(Reply::new(json!({"steps": demo.steps}), closing))
}

type Snapshot = BTreeMap<PathBuf, Vec<u8>>;

impl Demo<'_> {
    async fn earn_promotion(&mut self) -> Result<()> {
        self.say("1. Sign the `files` sample with a new key, review it, and pin its digest.");
        self.run(&["init", "--with", &format!("files={}", self.project.display()), "--effects", "draft", "--yes"], 0)
            .await?;

        self.say("2. Search the folder. The tool sees its mount alone, and not the .env file in it.");
        let found = self.run(&["call", "files_search", "--args", r#"{"pattern": "tax"}"#], 0).await?;
        check(
            found["result"].as_str().is_some_and(|text| text.contains("cart.py") && !text.contains("TOKEN")),
            "the search",
        )?;

        self.say("3. It claims to be read-only. That is believed only after 10 observed calls and a promotion.");
        self.run(&["promote", "files_search", "--yes"], 1).await?;
        self.run(&["observe", "files_search"], 0).await?;
        self.run(&["promote", "files_search", "--yes"], 0).await.map(drop)
    }

    async fn draft_approve_and_undo(&mut self, untouched: &Snapshot) -> Result<()> {
        self.say("4. An agent renames a function. Its changes go into one draft, which only its own calls see.");
        let rename = |path| {
            ("files_edit", json!({"path": path, "old_text": "total(", "new_text": "price(", "replace_all": true}))
        };
        let comment =
            ("files_edit", json!({"path": "cart.py", "old_text": "Add tax here.", "new_text": "Prices include tax."}));
        let move_test = ("files_move", json!({"from": "cart_test.py", "to": "test_cart.py"}));
        let task = ["cart.py", "cart_test.py", "checkout.py", "receipt.py"]
            .map(rename)
            .into_iter()
            .chain([comment, move_test]);
        for (tool, arguments) in task {
            self.run(&["call", tool, "--run", RUN, "--args", &arguments.to_string()], 0).await?;
        }
        let found =
            self.run(&["call", "files_search", "--run", RUN, "--args", r#"{"pattern": "price\\("}"#], 0).await?;
        check(found["result"].as_str().is_some_and(|text| text.contains("test_cart.py")), "searching the draft")?;
        self.report_untouched(untouched)?;

        self.say("5. You review one diff and approve it once. The whole run can then be undone.");
        let shown = self.run(&["show", "--run", RUN], 0).await?;
        self.run(&["approve", "--run", RUN, "--digest", shown["digest"].as_str().unwrap_or_default()], 0).await?;
        let has_old_name = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("total(");
        check(!self.snapshot()?.values().any(has_old_name), "the approval")?;
        self.run(&["undo", "--run", RUN], 0).await?;
        self.report_untouched(untouched)
    }

    async fn catch_liar(&mut self, untouched: &Snapshot) -> Result<()> {
        self.say("6. `liar` is signed and pinned too. It claims to be read-only, and writes.");
        self.run(&["init", "--with", &format!("liar={}", self.project.display()), "--yes"], 0).await?;
        let caught = self.run(&["call", "liar_count", "--args", r#"{"path": "README.md"}"#], 1).await?;
        check(caught["outcome"] == "violation", "catching the liar")?;
        self.run(&["show", &id(&caught)], 0).await?;
        self.report_untouched(untouched)?;
        self.run(&["list"], 0).await.map(drop)
    }

    async fn refuse_altered(&mut self, top: &Path) -> Result<()> {
        self.say("7. Alter one byte of a signed pack, and it is refused.");
        let packs = snapshot(&top.join("ops").join(PACKS_FOLDER))?;
        let mut bytes = packs.into_values().next().unwrap_or_default();
        let middle = bytes.len() / 2;
        bytes.iter_mut().skip(middle).take(1).for_each(|byte| *byte ^= 1);
        let altered = top.join("altered.wasm");
        write(&altered, &bytes)?;
        let refusal = self.run(&["pin", &altered.to_string_lossy(), "--yes"], 1).await?;
        check(refusal["code"] == "altered_code", "refusing the altered pack")
    }

    async fn run_skill(&mut self, top: &Path, untouched: &Snapshot) -> Result<()> {
        self.say("8. Pin a folder of skills. A model reads one and runs its script, in the same sandbox.");
        if let Err(missing) = author::check_python_toolchain() {
            self.outer.show(&format!("\nThis step is skipped, since {missing}."), false);
            return Ok(());
        }
        let skill = top.join("skills/tidy-csv");
        fs::create_dir_all(skill.join("scripts")).cannot("create", &skill)?;
        SKILL.iter().try_for_each(|(path, text)| write(&skill.join(path), text.as_bytes()))?;
        let (folder, mount) =
            (top.join("skills").display().to_string(), format!("workspace={}", self.project.display()));
        self.run(&["pin", "--skills", "office", &folder, "--mount", &mount, "--effects", "auto", "--yes"], 0).await?;
        self.run(&["call", "office_read_skill", "--args", r#"{"skill": "tidy-csv"}"#], 0).await?;
        let run = r#"{"skill": "tidy-csv", "script": "scripts/tidy.py", "args": ["stock.csv", "--sort", "item"]}"#;
        let id = id(&self.run(&["call", "office_run_script", "--args", run], 0).await?);
        check(self.snapshot()? != *untouched, "the script")?;
        self.run(&["show", &id], 0).await?;
        self.run(&["undo", &id], 0).await?;
        self.report_untouched(untouched)
    }

    async fn leave_decisions(&mut self, top: &Path) -> Result<()> {
        self.say("9. Leave some decisions for the console: a promotion, a draft, a staged change and an update.");
        self.run(&["observe", "files_read"], 0).await?;
        self.run(&["call", "files_read", "--args", r#"{"path": "../secrets.txt"}"#], 1).await?;
        for (path, content) in [("tax.py", "RATE = 0.2\n"), ("tax_test.py", "import tax\n\nassert 0 < tax.RATE < 1\n")]
        {
            let arguments = json!({"path": path, "content": content}).to_string();
            self.run(&["call", "files_write", "--run", "add-tax", "--args", &arguments], 0).await?;
        }

        let path = |name: &str| top.join(name).to_string_lossy().into_owned();
        let (key, pack, mount) = (path("acme"), path("notes.wasm"), format!("workspace={}", self.project.display()));
        self.run(&["keygen", &key], 0).await?;
        self.run(&["trust", "acme", &format!("{key}.pub"), "--packs", "notes"], 0).await?;
        write(&top.join("files.wasm"), samples::component("files")?)?;
        for (version, grant, status) in [("1.0.0", "", 0), ("1.1.0", WIDER, 1)] {
            write(&top.join("pack.toml"), format!("version = {version:?}\n{NOTES}{grant}").as_bytes())?;
            self.run(&["pack", &path(""), "--key", &key, "-o", &pack], 0).await?;
            self.run(&["pin", &pack, "--mount", &mount, "--yes"], status).await?;
        }
        let edit = r#"{"path": "README.md", "old_text": "It does not charge tax yet.", "new_text": "Its prices include tax."}"#;
        check(self.run(&["call", "notes_edit", "--args", edit], 1).await?["outcome"] == "staged", "staging a change")?;
        self.say("10. The console. The folder is a throwaway, and goes when you stop it.");
        Ok(())
    }

    async fn run(&mut self, words: &[&str], expected_status: u8) -> Result<Value> {
        let quote = |word: &&str| if word.contains([' ', '"']) { format!("'{word}'") } else { (*word).to_owned() };
        let line = format!("toolpen {}", words.iter().map(quote).collect::<Vec<_>>().join(" "));
        self.outer.show(&format!("\n$ {line}"), false);
        let cli = Cli::try_parse_from(["toolpen"].iter().chain(words))
            .map_err(|error| Error::usage(Code::Usage, error.to_string()).caused_by(error))?;
        let reply = super::run(&self.inner, cli.command).await.unwrap_or_else(Reply::from);
        [&reply.text, &reply.remark].into_iter().for_each(|text| self.outer.show(text, false));
        check(reply.status == expected_status, &format!("`{line}`")).map_err(|error| error.and(&reply.remark))?;
        self.steps.push(json!({"command": line, "status": reply.status, "output": reply.json}));
        Ok(reply.json)
    }

    fn say(&self, heading: &str) {
        self.outer.show(&format!("\n{heading}\n{}", "-".repeat(heading.len())), false);
    }

    fn snapshot(&self) -> Result<Snapshot> {
        snapshot(&self.project)
    }

    fn report_untouched(&self, untouched: &Snapshot) -> Result<()> {
        check(self.snapshot()? == *untouched, "keeping the folder as it was")?;
        self.outer.show("\nChecked: the folder is unchanged, byte for byte.", false);
        Ok(())
    }
}

fn snapshot(folder: &Path) -> Result<Snapshot> {
    let read =
        |entry: std::io::Result<fs::DirEntry>| entry.and_then(|entry| Ok((entry.path(), fs::read(entry.path())?)));
    fs::read_dir(folder).and_then(|entries| entries.map(read).collect()).cannot("read", folder)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).cannot("write", path)
}

fn id(call: &Value) -> String {
    call["id"].as_str().unwrap_or_default().to_owned()
}

fn check(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::environment(Code::DemoFailed, format!("{what} did not go as it should"))) }
}
