//! `undo --run`, `--since` and `--merge`, and taking an undo back.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Agent, LINES, RUN, approve, each, fate, project, shown, write_two_files};
use crate::support::{Operator, assert_has, snapshot, text};

#[test]
fn a_run_is_undone_whole_with_its_folders_and_the_undo_is_taken_back_in_its_turn() {
    let operator = project("auto");
    let before = snapshot(&operator.workspace);
    Agent::of(&operator).renovate();
    let (after, fates) =
        (snapshot(&operator.workspace), || Vec::from_iter(operator.calls(&[]).iter().map(|call| call["fate"].clone())));
    let mut undone = operator.ok(&["undo", "--run", RUN]);
    for (files, fate) in [(&before, "undone"), (&after, "landed"), (&before, "undone"), (&after, "landed")] {
        assert_eq!((&snapshot(&operator.workspace), fates()), (files, vec![json!(fate); 10]));
        assert_eq!(shown(&operator)["diff"] == "", fate == "undone");
        let id = text(&undone["undo"]).to_owned();
        undone = operator.ok(&["undo", &id]);
        operator.refused(&["undo", &id], "wrong_outcome");
    }
    assert_has(&operator.refused(&["undo", "--run", RUN], "wrong_outcome"), "it has no landed changes");
    operator.ok(&["verify", "--ledger"]);
}

#[test]
fn one_edited_file_stops_the_whole_undo_until_it_is_merged() {
    let operator = project("auto");
    let mut expected = snapshot(&operator.workspace);
    let mut agent = Agent::of(&operator);
    let first = agent.edit("a.txt", "one", "1");
    agent.renovate();
    operator.write("a.txt", operator.read("a.txt") + "mine\n");
    let edited = snapshot(&operator.workspace);

    assert_eq!(each(&shown(&operator)["landed"]["obstacles"], "path"), ["a.txt"]);
    let refusal = operator.json(&["undo", "--run", RUN], 1);
    assert_eq!((&refusal["code"], &refusal["obstacles"][0]["can_merge"]), (&json!("conflict"), &json!(true)));
    for said in ["a.txt has changed since", &first, "Add --merge"] {
        assert_has(text(&refusal["error"]), said);
    }
    assert_eq!(operator.ok(&["undo", "--run", RUN, "--merge", "--dry-run"])["merged"], json!(["a.txt"]));
    assert_eq!((snapshot(&operator.workspace), fate(&operator, &first)), (edited.clone(), "landed".into()));

    let undone = operator.ok(&["undo", "--run", RUN, "--merge"]);
    expected.get_mut(std::path::Path::new("a.txt")).unwrap().1 = format!("{LINES}mine\n").escape_default().to_string();
    assert_eq!(snapshot(&operator.workspace), expected);
    operator.ok(&["undo", text(&undone["undo"])]);
    assert_eq!(snapshot(&operator.workspace), edited);
}

#[test]
fn every_overlap_is_named_with_the_calls_on_both_sides_and_nothing_changes() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    let own = agent.edit("a.txt", "two", "2");
    agent.write("made.txt", "made\n");
    agent.delete("b.txt");
    agent.edit("src/main.rs", "main", "start");
    let other = Agent::in_run(&operator, "other").edit("a.txt", "2", "II");
    operator.write("made.txt", "made\nmine\n");
    operator.write("b.txt", "mine\n");
    let before = snapshot(&operator.workspace);
    let refusal = operator.json(&["undo", "--run", RUN, "--merge"], 1);
    let mut paths = each(&refusal["obstacles"], "path");
    paths.sort();
    assert_eq!(paths, ["a.txt", "b.txt", "made.txt"]);
    assert_has(text(&refusal["error"]), &format!("a.txt has changed since, by call {other} (call {own})"));
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
fn what_a_person_edited_between_two_calls_is_never_lost() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    agent.edit("a.txt", "one", "1");
    operator.write("a.txt", LINES.replace("one", "1").replace("four", "mine"));
    fs::set_permissions(operator.workspace.join("a.txt"), PermissionsExt::from_mode(0o600)).unwrap();
    agent.edit("a.txt", "seven", "7");
    assert_has(&operator.refused(&["undo", "--run", RUN], "conflict"), "by someone else between two of the calls");
    operator.ok(&["undo", "--run", RUN, "--merge"]);
    assert_eq!(operator.read("a.txt"), LINES.replace("four", "mine"));
    assert_eq!(operator.workspace.join("a.txt").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    agent.write("made.txt", "made\n");
    operator.write("made.txt", "made\nmine\n");
    let removal = agent.delete("made.txt");
    operator.refused(&["undo", "--run", RUN, "--merge"], "conflict");
    operator.ok(&["undo", "--since", &removal]);
    assert_eq!(operator.read("made.txt"), "made\nmine\n");
}

#[test]
fn a_folder_that_the_run_made_stays_if_a_person_has_put_a_file_in_it() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    agent.write("one/made.txt", "made\n");
    agent.write("two/made.txt", "made\n");
    operator.write("one/mine.txt", "mine\n");
    operator.write("two/mine.txt", "mine\n");
    agent.edit("two/mine.txt", "mine", "edited");
    assert_eq!(operator.ok(&["undo", "--run", RUN])["kept"], json!(["/workspace/one"]));
    assert_eq!([operator.read("one/mine.txt"), operator.read("two/mine.txt")], ["mine\n", "mine\n"]);
    assert!(!operator.has("one/made.txt") && !operator.has("two/made.txt"));
}

#[test]
fn a_run_is_undone_from_a_given_call_on() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    let first = agent.edit("a.txt", "one", "1");
    let (halfway, read) = (snapshot(&operator.workspace), agent.0.succeeds("files_read", json!({"path": "a.txt"})));
    agent.renovate();
    let other = Agent::in_run(&operator, "other").0.succeeds("files_list", json!({}));
    assert_has(text(&operator.json(&["undo", "--run", RUN, "--since", &other], 2)["error"]), "belongs to another run");
    operator.ok(&["undo", "--run", RUN, "--since", &read]);
    assert_eq!((snapshot(&operator.workspace), fate(&operator, &first)), (halfway, "landed".into()));
}

#[test]
fn one_call_is_undone_with_a_merge_and_the_rest_of_its_run_after_it() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    let calls = [("one", "1"), ("four", "4"), ("seven", "7")].map(|(old, new)| agent.edit("a.txt", old, new));
    assert_has(&operator.refused(&["undo", &calls[1]], "conflict"), "--merge");
    assert_eq!(operator.ok(&["undo", &calls[1], "--merge"])["id"], *calls[1]);
    assert_eq!(operator.read("a.txt"), LINES.replace("one", "1").replace("seven", "7"));
    operator.ok(&["undo", "--run", RUN, "--merge"]);
    assert_eq!(operator.read("a.txt"), LINES);
}

#[test]
fn a_folder_is_not_moved_back_from_under_another_runs_change_unless_that_is_asked_for() {
    let operator = project("auto");
    Agent::of(&operator).rename("src", "lib");
    let other = Agent::in_run(&operator, "other").edit("lib/main.rs", "main", "start");
    assert_has(&operator.refused(&["undo", "--run", RUN], "conflict"), &other);
    operator.ok(&["undo", "--run", RUN, "--merge"]);
    assert_eq!(operator.read("src/main.rs"), "fn start() {}\n");
}

#[test]
fn a_run_with_a_pruned_call_is_not_undone_in_part_unless_that_is_asked_for() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    let old = agent.edit("a.txt", "one", "1");
    operator.ok(&["prune", "--older-than", "0s"]);
    let new = agent.edit("b.txt", "one", "1");
    assert_eq!(
        (&shown(&operator)["pruned"], &operator.ok(&["runs"])["runs"][0]["files"]),
        (&json!([old]), &json!(null))
    );
    assert_has(&operator.refused(&["undo", "--run", RUN], "pruned"), &format!("`--since {new}`"));
    assert_ne!(operator.read("b.txt"), LINES);
}

#[test]
fn a_revoked_packs_run_is_undone_and_not_brought_back() {
    let operator = project("auto");
    Agent::of(&operator).edit("a.txt", "one", "1");
    operator.ok(&["revoke", text(&operator.status("files_edit")["digest"])]);
    let undone = operator.ok(&["undo", "--run", RUN]);
    operator.refused(&["undo", text(&undone["undo"])], "revoked");
    assert_eq!(operator.read("a.txt"), LINES);
}

#[test]
fn the_later_part_of_a_revoked_packs_call_is_not_brought_back_either() {
    let operator = Operator::with_probe("draft");
    let call = write_two_files(&operator);
    approve(&operator, &["--only", "a"], 0);
    approve(&operator, &[], 0);
    let refusal = operator.refused(&["undo", &call], "wrong_outcome");
    let later = refusal.split("toolpen undo ").nth(1).unwrap().trim_end_matches('`');
    let undone = operator.ok(&["undo", later]);
    operator.ok(&["revoke", text(&operator.status("probe_work")["digest"])]);
    operator.refused(&["undo", text(&undone["undo"])], "revoked");
    assert_eq!((operator.has("a"), operator.has("b")), (true, false));
}

#[test]
fn a_file_that_a_person_moved_away_between_two_writes_gets_its_first_content_back() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    agent.write("a.txt", "first\n");
    fs::rename(operator.workspace.join("a.txt"), operator.workspace.join("a.old")).unwrap();
    agent.write("a.txt", "second\n");
    assert_has(&operator.refused(&["undo", "--run", RUN], "conflict"), "a.txt was removed by someone else");
    operator.ok(&["undo", "--run", RUN, "--merge"]);
    assert_eq!([operator.read("a.txt"), operator.read("a.old")], [LINES, "first\n"]);
}

#[test]
fn a_folder_that_a_person_emptied_before_the_run_removed_it_is_named() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    agent.edit("src/main.rs", "main", "start");
    fs::remove_file(operator.workspace.join("src/main.rs")).unwrap();
    agent.delete("src");
    assert_has(&operator.refused(&["undo", "--run", RUN], "conflict"), "src was emptied by someone else");
    operator.ok(&["undo", "--run", RUN, "--merge"]);
    assert_eq!((operator.has("src/main.rs"), operator.has("src/util.rs")), (false, true));
}

#[test]
fn a_persons_file_goes_back_with_a_folder_that_the_run_made_and_moved() {
    let operator = project("auto");
    let mut agent = Agent::of(&operator);
    agent.write("one/made.txt", "made\n");
    operator.write("one/mine.txt", "mine\n");
    agent.rename("one", "two");
    operator.ok(&["undo", "--run", RUN]);
    assert_eq!(operator.read("one/mine.txt"), "mine\n");
    assert!(!operator.has("two") && !operator.has("one/made.txt"));
}

#[test]
fn what_a_person_put_back_after_the_run_removed_it_does_not_stop_a_merge() {
    let operator = project("auto");
    let (before, mut agent) = (snapshot(&operator.workspace), Agent::of(&operator));
    agent.delete("a.txt");
    agent.delete("src");
    operator.write("a.txt", LINES);
    operator.write("src/main.rs", "fn main() {}\n");
    agent.edit("a.txt", "two", "2");
    agent.write("src/new.rs", "fn new() {}\n");
    agent.edit("src/main.rs", "main", "start");
    assert_has(text(&shown(&operator)["diff"]), "-two\n+2\n");
    assert_has(&operator.refused(&["undo", "--run", RUN], "conflict"), "a.txt was put back by someone else");
    operator.ok(&["undo", "--run", RUN, "--merge"]);
    assert_eq!(snapshot(&operator.workspace), before);

    agent.delete("b.txt");
    operator.write("b.txt", "another\n");
    agent.edit("b.txt", "another", "edited");
    operator.refused(&["undo", "--run", RUN, "--merge"], "conflict");
}

#[test]
fn an_overlap_between_two_calls_is_out_of_the_way_once_its_file_is_as_before_the_run() {
    let operator = project("auto");
    let (before, mut agent) = (snapshot(&operator.workspace), Agent::of(&operator));
    agent.edit("b.txt", "two", "2");
    agent.write("made.txt", LINES);
    operator.write("made.txt", format!("{LINES}mine\n"));
    agent.edit("made.txt", "two", "2");
    assert_has(&operator.refused(&["undo", "--run", RUN, "--merge"], "conflict"), "as they were before the calls");
    fs::remove_file(operator.workspace.join("made.txt")).unwrap();
    operator.ok(&["undo", "--run", RUN, "--merge"]);
    assert_eq!(snapshot(&operator.workspace), before);
}
