//! `runs` and `show --run`.

use std::process::Command;

use serde_json::json;

use super::{Agent, LINES, RUN, each, project, shown};
use crate::network::networked;
use crate::support::{ALLOW_LOOPBACK, Client, Output, PROBE, Web, assert_has, snapshot, text};

#[test]
fn runs_are_listed_newest_first_with_their_calls_and_their_net_files() {
    let operator = project("auto");
    Agent::of(&operator).renovate();
    Agent::in_run(&operator, "later").read("a.txt");
    Agent::in_run(&operator, "idle").0.tools();
    let runs = operator.ok(&["runs"])["runs"].take();
    assert_eq!(each(&runs, "id"), ["later", RUN]);
    assert_eq!(
        json!([runs[1]["client"], runs[1]["calls"], runs[1]["files"], runs[0]["files"]]),
        json!(["agent", 10, 6, 0])
    );
    assert_eq!(each(&operator.ok(&["runs", "--before", "later"])["runs"], "id"), [RUN]);
    assert_has(&operator.refused(&["show", "--run", "tsak"], "unknown_run"), "`toolpen runs` lists them");
}

#[test]
fn a_runs_diff_has_each_file_once_and_nothing_that_cancels_out() {
    let operator = project("auto");
    Agent::of(&operator).renovate();
    let run = shown(&operator);
    let mut files = Vec::from_iter(each(&run["files"], "path").into_iter().zip(each(&run["files"], "change")));
    files.sort();
    let expected = [
        ("a.txt", "changed"),
        ("b.txt", "deleted"),
        ("lib/main.rs", "renamed"),
        ("lib/same.rs", "renamed"),
        ("new/deep/made.txt", "added"),
        ("new/util.rs", "renamed"),
    ];
    assert_eq!(files, expected);
    let diff = text(&run["diff"]);
    assert_has(diff, "-two\n+2\n");
    assert!(!diff.contains("TWO") && !diff.contains("scrap") && !diff.contains("+made"), "{diff}");
    assert!(run["reads"].as_array().unwrap().contains(&"/workspace/a.txt".into()));
}

#[test]
#[ignore = "needs git"]
fn git_apply_takes_the_diff_of_a_run_and_of_a_draft() {
    let (auto, draft, copy) = (project("auto"), project("draft"), project("ask"));
    Agent::of(&auto).renovate();
    Agent::of(&draft).renovate();
    let diff = shown(&auto)["diff"].take();
    assert_eq!(diff, shown(&draft)["diff"]);
    let applied = Output::of(Command::new("git").arg("apply").current_dir(&copy.workspace), text(&diff).as_bytes());
    assert_eq!(applied.status, 0, "{}", applied.stderr);
    assert_eq!(snapshot(&copy.workspace), snapshot(&auto.workspace));
}

#[test]
fn what_a_person_edits_between_two_calls_is_no_part_of_the_runs_diff() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    agent.edit("a.txt", "one", "1");
    operator.write("a.txt", LINES.replace("one", "1").replace("four", "mine"));
    agent.edit("a.txt", "seven", "7");
    let diff = shown(&operator)["diff"].take();
    let changed: Vec<_> = text(&diff).lines().skip(3).filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed, ["-one", "+1", "-seven", "+7"]);
}

#[test]
fn packs_on_one_folder_have_one_diff_whatever_they_call_their_mounts() {
    let operator = project("auto");
    operator.ok(&["keygen", "key"]);
    operator.ok(&["trust", "acme", "key.pub"]);
    let pack = operator.pack("inner", "1", &PROBE.replace("workspace", "code"));
    operator.ok(&["pin", &pack, "--mount", "code=project/src", "--effects", "auto", "--yes"]);
    let (before, mut agent) = (snapshot(&operator.workspace), Agent::of(&operator));
    agent.edit("src/main.rs", "main", "start");
    agent.0.succeeds("inner_work", json!({"steps": [["append", "/code/main.rs", "// more\n"]]}));
    let run = shown(&operator);
    assert_eq!(
        (each(&run["files"], "path"), run["files"][0]["calls"].as_array().unwrap().len()),
        (vec!["src/main.rs"], 2)
    );
    operator.ok(&["undo", "--run", RUN]);
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
fn a_run_says_what_it_sent_and_what_no_undo_takes_back() {
    let web = Web::echo();
    let operator = networked(&web.url("/"), "auto", "");
    operator.add_settings(ALLOW_LOOPBACK);
    let mut client = Client::in_run(&operator, RUN, "agent");
    client.succeeds("net_get", json!({"steps": [["http", "GET", web.url("/page")]]}));
    let steps = json!([["http", "POST", web.url("/order")], ["write", "/workspace/receipt", "paid"]]);
    let posted = client.succeeds("net_post", json!({"steps": steps}));
    let run = shown(&operator);
    assert_eq!(each(&run["requests"], "url"), [web.url("/page"), web.url("/order")]);
    assert_eq!(each(&run["irreversible"], "call"), [posted]);
    assert_eq!(each(&operator.ok(&["undo", "--run", RUN])["not_undone"], "url"), [web.url("/order")]);
}

#[test]
fn a_run_of_a_thousand_calls_is_shown_and_undone() {
    let operator = project("auto");
    let (before, mut agent) = (snapshot(&operator.workspace), Agent::of(&operator));
    for call in 0..1000 {
        agent.write(&format!("many/{}/{}.txt", call % 10, call % 250), &format!("{call}\n"));
    }
    let run = shown(&operator);
    assert_eq!((&run["calls"], run["files"].as_array().unwrap().len()), (&json!(1000), 250));
    assert_eq!(operator.ok(&["undo", "--run", RUN])["calls"].as_array().unwrap().len(), 1000);
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
fn a_runs_name_stays_text_in_the_commands_that_are_printed() {
    let operator = project("draft");
    let told =
        Agent::in_run(&operator, "a b; rm x").hears("files_write", json!({"path": "c\u{1b}[2J.txt", "content": "c"}));
    assert_has(&told, "`toolpen show --run 'a b; rm x'`");
    let screen = operator.run(&["show", "--run", "a b; rm x"]).stdout;
    assert_has(&screen, "toolpen reject --run 'a b; rm x'\n");
    assert!(!screen.contains('\u{1b}'));
}
