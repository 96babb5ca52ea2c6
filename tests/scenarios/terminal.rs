//! The commands as a person meets them: the demo, prompts, exit codes, and text that stays text.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::monitor::with_held_write;
use crate::support::{Client, Operator, Output, PROBE, assert_has, text};

#[test]
fn the_demo_tells_the_whole_story_and_leaves_nothing_behind() {
    let operator = Operator::bare();
    let output = Output::of(operator.command(&["demo"]).env("TMPDIR", &operator.workspace), b"");
    assert_eq!(output.status, 0, "{}", output.stderr);
    for line in [
        "Pinned files",
        "Promoted `files_search`",
        "+    # Prices include tax.",
        "Landed 4 changes by 6 calls",
        "Undid 6 calls of the run rename",
        "+The liar was here.",
        "its code was altered",
    ] {
        assert_has(&output.stdout, line);
    }
    assert!(
        crate::support::snapshot(&operator.workspace).is_empty() && !operator.state.exists() && !operator.dir.exists()
    );
}

#[test]
fn bad_usage_exits_2_and_is_json_when_asked() {
    let operator = Operator::bare();
    for (args, code) in [
        (&["lsit"][..], "usage"),
        (&["list"], "no_folder"),
        (&["call", "a_b", "--args", "{"], "bad_json"),
        (&["init", "--with", "file=."], "unknown_sample"),
    ] {
        assert_eq!(operator.json(args, 2)["code"], code);
    }
    assert_has(&operator.run(&["completions", "bash"]).stdout, "promote");
}

#[test]
fn no_text_from_a_pack_a_tool_or_a_client_steers_the_terminal_or_forges_a_line() {
    const HOSTILE: &str = "\u{1b}[2J\u{9b}\u{202e}\r\nFORGED";
    let operator = Operator::new();
    let pack = operator.pack("probe", "1", &PROBE.replace("\"Looks.\"", &json!(HOSTILE).to_string()));
    let finding = operator.json(&["lint", &pack], 1)["findings"][0]["id"].take();
    let pin = ["pin", &pack, "--mount", "workspace=project", "--yes", "--waive", text(&finding), "--reason", HOSTILE];
    let mut screens = Vec::from(
        [&["inspect", &pack][..], &["lint", &pack], &pin[..5], &pin, &["lint"]].map(|args| operator.run(args)),
    );
    screens.push(operator.run(&["diff", &operator.pack("probe", "2", PROBE), &pack]));
    let mut client = Client::connect(&operator, HOSTILE);
    client.fails("probe_act", json!({"steps": [["write", format!("/workspace/{HOSTILE}"), HOSTILE], ["raw-read", "/workspace", format!("../{HOSTILE}")]]}));
    client.fails("probe_act", json!({"steps": [["fail", HOSTILE]]}));
    client.request("tools/call", json!({"name": HOSTILE}));
    for call in operator.calls(&[]) {
        screens
            .extend([operator.run(&["show", text(&call["id"])]), operator.run(&["show", text(&call["id"]), "--json"])]);
    }
    let digest = operator.status("probe_act")["digest"].clone();
    screens.extend(
        [&["calls"][..], &["toolset"], &["revoke", text(&digest), "--reason", HOSTILE], &["history"]]
            .map(|args| operator.run(args)),
    );
    for screen in screens.iter().map(|output| format!("{}{}", output.stdout, output.stderr)) {
        assert!(
            screen.contains("FORGED")
                && !screen.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r'])
                && !screen.contains("\nFORGED"),
            "{screen}"
        );
    }
    assert_eq!(operator.calls(&[])[1]["error"], HOSTILE);
}

#[test]
#[ignore = "needs `script` from util-linux, for a terminal"]
fn on_a_terminal_a_person_is_shown_the_review_or_the_diff_and_asked() {
    let operator = Operator::new();
    let answer = |line: &str, answers: &str| Output::of(&mut on_terminal(&operator, line), answers.as_bytes());
    let pin = format!("pin {} --mount workspace=project", operator.pack("probe", "1", PROBE));
    let declined = answer(&pin, "\n");
    assert!(
        declined.status == 1
            && declined.stdout.contains("Pin probe 1? [y/N]")
            && operator.ok(&["list"])["tools"] == json!([])
    );
    assert_eq!(answer(&pin, "y\n").status, 0);
    let wider = format!("pin {}", operator.pack("probe", "2", &PROBE.replace("Acts.", "Acts twice.")));
    assert_has(&answer(&wider, "n\n").stdout, "Accept the widening changes?");
    assert_eq!(answer(&wider, "y\ny\n").status, 0);

    let call = r#"call probe_act --args '{"steps": [["write", "/workspace/a", "hello"]]}'"#;
    let declined = answer(call, "n\n");
    assert!(declined.status == 1 && declined.stdout.contains("+hello") && !operator.has("a"));
    assert!(answer(call, "y\n").status == 0 && operator.has("a"));
}

#[test]
#[ignore = "needs `script` from util-linux, for a terminal"]
fn a_yes_to_running_a_call_does_not_land_what_it_has_staged_meanwhile() {
    let (operator, held) = with_held_write();
    let mut command = on_terminal(&operator, &format!("approve {}", text(&held["id"])));
    let mut asking = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut screen, mut shown) = (BufReader::new(asking.stdout.take().unwrap()), Vec::new());
    while !shown.ends_with(b"Run it?") {
        assert_ne!(screen.read_until(b'?', &mut shown).unwrap(), 0);
    }
    assert_eq!(operator.json(&["approve", text(&held["id"])], 1)["outcome"], "staged");
    asking.stdin.as_mut().unwrap().write_all(b"y\n").unwrap();
    assert_has(&std::io::read_to_string(screen).unwrap(), "has changed since it was shown");
    assert!(!asking.wait().unwrap().success() && !operator.has("far/away/target.txt"));
}

pub fn on_terminal(operator: &Operator, line: &str) -> Command {
    operator.wrapped(&["sh", "-c", "exec script -qec \"'$0' $1\" /dev/null"], &[line])
}
