//! What the pages say of whether a tool runs, and of whether it has an update.

use serde_json::json;

use super::{assert_lacks, offer, tone};
use crate::support::{Console, Operator, Output, PROBE, assert_has, text};

#[test]
fn a_check_for_updates_that_fails_is_headed_as_a_failure() {
    let operator = Operator::with_probe("ask");
    let console = Console::of(&operator);
    let check = || console.submit(&console.get("/tools"), "updates", "");
    assert_eq!(tone(check().says(200, "Found no update")), "good");
    std::fs::remove_file(operator.path("probe-1.0.0.wasm")).unwrap();
    let failed = check();
    assert_lacks(failed.says(200, "1 pin could not be checked."), "Found no update");
    assert_eq!(tone(&failed), "bad");
}

#[test]
fn a_pin_without_a_source_is_not_said_to_have_no_update() {
    let operator = Operator::with_sample("liar", "ask");
    let console = Console::of(&operator);
    let answer = console.submit(&console.get("/tools"), "updates", "");
    assert_lacks(answer.says(200, "Nothing was checked.").says(200, "liar has no source"), "Found no update");
}

#[test]
fn a_tool_without_its_mount_is_said_not_to_run() {
    let operator = Operator::with_probe("ask");
    let console = Console::of(&operator);
    console.get("/").says(200, "Nothing needs you");
    let pulse = console.get("/pulse").body;
    std::fs::remove_dir(&operator.workspace).unwrap();
    assert_lacks(
        console.get("/").says(200, "Missing mounts and secrets 1").says(200, "/workspace"),
        "Nothing needs you",
    );
    assert_ne!(console.get("/pulse").body, pulse);
    assert_lacks(console.get("/tools/probe_act").says(200, "probe_act cannot run"), "It may make changes");
    console.get("/tools?standing=active").says(200, "No tool matches");
    assert_has(&operator.run(&["list"]).stdout, "cannot run");
    assert_eq!(operator.status("probe_nothing")["lacks"], json!([]));
}

#[test]
fn a_tool_without_its_secret_is_said_not_to_run_until_that_is_set() {
    let operator = Operator::new();
    let tool = "[tools.get]\nexport = 'act'\nclass = 'mutating'\n\
                http = [{ url = 'https://localhost/', methods = ['GET'], secret = { name = 'token', header = 'x-key' } }]";
    operator.pin(&operator.pack("probe", "1", &format!("{PROBE}{tool}")), "auto");
    assert_eq!(operator.steps("probe_get", json!([]), "refused")["code"], "no_secret");
    let console = Console::of(&operator);
    console.get("/").says(200, "probe_get cannot run").says(200, "toolpen secret set probe token");
    assert_has(text(&operator.status("probe_get")["lacks"][0]), "the secret `token`");
    assert_eq!(operator.status("probe_act")["lacks"], json!([]));
    assert_eq!(Output::of(&mut operator.command(&["secret", "set", "probe", "token"]), b"a-long-secret").status, 0);
    console.get("/").says(200, "Nothing needs you");
}

#[test]
fn a_disabled_tool_is_not_said_to_make_changes() {
    let operator = Operator::with_probe("ask");
    operator.add_settings("disabled = ['act']");
    assert_lacks(Console::of(&operator).get("/tools/probe_act").says(200, "It is disabled"), "It may make changes");
}

#[test]
fn an_updates_page_does_not_say_that_a_revoked_version_serves() {
    let operator = Operator::with_probe("ask");
    offer(&operator, "2.0.0");
    let console = Console::of(&operator);
    console.get("/updates/probe").says(200, "The pinned version serves");
    operator.ok(&["revoke", "probe-1.0.0.wasm"]);
    assert_lacks(console.get("/updates/probe").says(200, "The pinned version is revoked"), "version serves");
}
