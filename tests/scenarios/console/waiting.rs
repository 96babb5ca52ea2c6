//! Calls that wait: which are listed, how they are counted, and what can still be done about each.

use serde_json::{Value, json};

use super::{assert_lacks, listed, page_of, with_web, write};
use crate::support::{Client, Console, Operator, text};

fn id(call: &Value) -> &str {
    text(&call["id"])
}

#[test]
fn the_filters_staged_and_landed_list_only_calls_that_still_are() {
    let operator = Operator::with_probe("ask");
    let [waits, rejected, landed, undone] =
        ["a", "b", "c", "d"].map(|path| operator.steps("probe_act", write(path, ""), "staged"));
    for (verb, call) in [("reject", &rejected), ("approve", &landed), ("approve", &undone), ("undo", &undone)] {
        operator.ok(&[verb, id(call)]);
    }
    let console = Console::of(&operator);
    for (outcome, call) in [("staged", &waits), ("landed", &landed)] {
        assert_eq!(listed(&console.get(&format!("/calls?outcome={outcome}"))), [id(call)]);
    }
    assert_eq!(listed(&console.get("/calls?outcome=staged&fate=rejected")), [id(&rejected)]);
}

#[test]
fn a_stale_change_offers_no_approval() {
    let operator = Operator::with_probe("ask");
    operator.write("a", "old");
    let page = page_of(&operator.steps("probe_act", write("a", "new"), "staged"));
    let console = Console::of(&operator);
    assert!(console.get(&page).form("approve").is_some());
    operator.write("a", "a person's");
    let stale = console.get(&page);
    assert!(stale.form("approve").is_none() && stale.form("reject").is_some());
    stale.says(200, "It cannot be approved now: /workspace/a has changed since the call");
    assert_lacks(console.get("/").says(200, "cannot be approved now: /workspace/a has changed"), "wait to land");
    assert_eq!(operator.read("a"), "a person's");
}

#[test]
fn a_change_to_a_path_that_is_protected_since_offers_no_approval() {
    let operator = Operator::with_probe("ask");
    let page = page_of(&operator.steps("probe_act", write("a", "new"), "staged"));
    operator.add_settings("[protect]\nalso_read_only = ['a']");
    assert!(Console::of(&operator).get(&page).says(200, "has been protected since").form("approve").is_none());
}

#[test]
fn a_call_past_its_retention_offers_no_approval_and_is_not_listed_as_waiting() {
    let (operator, _) = with_web();
    operator.edit("toolpen.toml", |settings| settings.replace(r#"effects = "auto""#, r#"effects = "ask""#));
    operator.steps("probe_act", write("a", ""), "staged");
    operator.ok(&["prune", "--older-than", "0s"]);
    let console = Console::of(&operator);
    assert_lacks(console.get("/").says(200, "are no longer kept"), "wait to land");

    let held = operator.steps("probe_send", json!([]), "staged");
    operator.add_settings("[retention]\nage = '1ms'");
    assert!(console.get(&page_of(&held)).says(200, "It can no longer be approved").form("approve").is_none());
    console.get("/").says(200, "Nothing needs you");
    console.get("/calls?outcome=staged").says(200, "No call matches");
}

#[test]
fn a_landed_change_offers_no_undo_while_its_file_differs() {
    let operator = Operator::with_probe("auto");
    let page = page_of(&operator.steps("probe_act", write("a", "new"), "landed"));
    let console = Console::of(&operator);
    operator.write("a", "a person's");
    assert!(console.get(&page).says(200, "cannot be undone now: /workspace/a has changed").form("undo").is_none());
    operator.write("a", "new");
    console.submit(&console.get(&page), "undo", "").says(200, "Undone");
}

#[test]
fn a_diff_its_approval_and_its_undo_count_the_same_paths() {
    let operator = Operator::with_probe("ask");
    operator.write("old", "");
    let steps = json!([
        ["mkdir-all", "/workspace/a/b/c"],
        ["write", "/workspace/a/b/c/d", ""],
        ["rename", "/workspace/old", "/workspace/new"]
    ]);
    let console = Console::of(&operator);
    let staged = console.get(&page_of(&operator.steps("probe_act", steps, "staged")));
    let landed = console.submit(staged.says(200, "Approval changes 2 paths"), "approve", "");
    console.submit(landed.says(200, "Undo restores 2 paths"), "undo", "").says(200, "Undone: 2 paths restored");
}

#[test]
fn the_tab_and_the_heading_count_the_same_staged_changes_and_say_that_there_are_more() {
    let operator = Operator::with_probe("ask");
    let mut client = Client::connect(&operator, "agent");
    for (number, tool) in ["probe_act", "probe_work"].iter().cycle().take(103).enumerate() {
        client.call(tool, json!({"steps": write(&number.to_string(), "")}));
    }
    Console::of(&operator).get("/").says(200, "Staged changes 100+").says(200, "Needs you 100+");
}

#[test]
fn a_row_shows_the_path_that_its_call_writes_however_long_its_arguments_are() {
    let (operator, origin) = with_web();
    operator.edit("toolpen.toml", |settings| settings.replace(r#"effects = "auto""#, r#"effects = "ask""#));
    let padding = json!(["eprint", "word ".repeat(1000)]);
    let mut steps = vec![padding.clone(); 20];
    steps.extend([
        json!(["write", "/workspace/new", "x"]),
        json!(["rename", "/workspace/new", "/workspace/target.txt"]),
    ]);
    let staged = operator.steps("probe_act", json!(steps), "staged");
    operator.steps("probe_send", json!([padding, ["http", "POST", format!("{origin}/drop")]]), "staged");
    let console = Console::of(&operator);
    for path in ["/", "/calls", &format!("/incidents/{}", text(&staged["digest"]))] {
        console.get(path).says(200, "/workspace/target.txt").says(200, &format!("{origin}/drop"));
    }
    console.get("/tools/probe_act").says(200, "rename /workspace/new to /workspace/target.txt");
    crate::support::assert_has(&operator.run(&["calls"]).stdout, "to /workspace/target.txt");
}
