//! An incident's page, its exports and the report of `revoke` agree, and claim only what was observed.

use serde_json::{Value, json};

use super::{assert_lacks, tone, with_server, with_web, write};
use crate::support::{Console, Operator, PROBE, assert_has, text};

fn incident_of(operator: &Operator, tool: &str) -> (String, String) {
    let digest = text(&operator.status(tool)["digest"]).to_owned();
    (format!("/incidents/{digest}"), digest)
}

fn export(console: &Console, path: &str) -> Value {
    console.get(&format!("{path}/export.json")).body.parse().unwrap()
}

#[test]
fn a_servers_incident_counts_no_files_and_no_hosts() {
    let operator = with_server();
    operator.call("up_echo", json!({}));
    let (console, (path, digest)) = (Console::of(&operator), incident_of(&operator, "up_echo"));
    let page = console.get(&path);
    page.says(200, "1 call Unknown files changed Unknown hosts contacted").says(200, "Calls that cannot be undone");
    assert_lacks(&page, "None");
    assert_eq!(export(&console, &path)["report"]["observed"], false);
    let unseen = "toolpen cannot see which files it changed or which hosts it contacted";
    assert_has(&console.get(&format!("{path}/export.csv")).body, unseen);
    assert_has(&operator.run(&["revoke", &digest]).stdout, unseen);
}

#[test]
fn a_pack_whose_key_is_revoked_is_shown_and_exported_as_revoked() {
    let operator = Operator::with_probe("auto");
    let (earlier, _) = incident_of(&operator, "probe_act");
    operator.pin(&operator.pack("probe", "1.0.1", PROBE), "auto");
    let (console, (pinned, _)) = (Console::of(&operator), incident_of(&operator, "probe_act"));
    assert_eq!(export(&console, &pinned)["is_revoked"], false);
    operator.ok(&["revoke", "acme", "--reason", "stolen"]);
    for path in [earlier, pinned] {
        assert_eq!(export(&console, &path)["is_revoked"], true);
        let page = console.get(&path);
        assert!(page.says(200, "Its publisher's key was revoked by ops").form("revoke").is_none());
    }
    console.get("/incidents").says(200, "probe 1.0.1 revoked");
}

#[test]
fn a_digest_that_nothing_has_is_said_to_be_unknown() {
    let operator = Operator::with_probe("auto");
    let (console, mistyped) = (Console::of(&operator), "0123456789abcdef".repeat(4));
    let (path, unknown) = (format!("/incidents/{mistyped}"), "No pin, held update, trust root or record here has");
    let page = console.get(&path);
    assert_lacks(page.says(200, unknown), "0 calls");
    assert_eq!(export(&console, &path)["report"]["known"], false);
    let answer = console.submit(&page, "revoke", "confirm=on");
    assert_eq!(tone(answer.says(200, "The revocation is on record, but it stopped nothing")), "wait");
    let report = operator.run(&["revoke", &mistyped]).stdout;
    assert!(report.contains(unknown) && !report.contains("It ran 0 times"), "{report}");
    assert_eq!(operator.ok(&["revoke", "acme"])["known"], true);
}

#[test]
fn a_held_updates_digest_is_known() {
    let operator = Operator::with_probe("auto");
    let pack = super::offer(&operator, "2.0.0");
    assert_eq!(operator.ok(&["revoke", &pack])["known"], true);
}

#[test]
fn an_incidents_page_and_exports_agree_on_the_calls_that_ran_and_those_undone() {
    let (operator, origin) = with_web();
    let undone = operator.steps("probe_act", write("a", ""), "landed");
    operator.ok(&["undo", text(&undone["id"])]);
    operator.steps("probe_act", json!([["mkdir", "/workspace/d"], ["write", "/workspace/d/b", ""]]), "landed");
    let sent = operator.steps("probe_send", json!([["http", "POST", format!("{origin}/")]]), "landed");
    operator.call("probe_act", json!({"no": "such"}));
    operator.edit("toolpen.toml", |settings| settings.replace(r#"effects = "auto""#, r#"effects = "ask""#));
    operator.steps("probe_send", json!([]), "staged");

    let (console, (path, digest)) = (Console::of(&operator), incident_of(&operator, "probe_act"));
    console
        .get(&path)
        .says(200, " 3 calls 1 file changed, and not undone")
        .says(200, "The count leaves out 2 calls that did not run")
        .says(200, &format!("Calls that cannot be undone {}", text(&sent["id"])))
        .says(200, &format!("Calls that were undone {}", text(&undone["id"])));
    let report = export(&console, &path)["report"].take();
    let fates: Vec<&Value> = report["calls"].as_array().unwrap().iter().map(|call| &call["fate"]).collect();
    assert_eq!(json!(fates), json!([null, "landed", "undone"]));
    assert_eq!((&report["undone"], &report["cannot_undo"]), (&json!([undone["id"]]), &json!([sent["id"]])));
    let csv = console.get(&format!("{path}/export.csv")).body;
    assert!(csv.lines().any(|row| row.contains(text(&undone["id"])) && row.ends_with(r#","undone""#)), "{csv}");
    assert_has(&operator.run(&["revoke", &digest]).stdout, "landed, undone");
}
