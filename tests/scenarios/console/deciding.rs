//! Each action does what its command does, and only to what its page showed.

use serde_json::{Value, json};

use super::{observe, offer, page_of, write};
use crate::monitor::with_held_write;
use crate::support::{ALLOW_LOOPBACK, Console, Operator, PROBE, Web, text};

const CHANGED: &str = "has changed since it was shown";

fn last_decision(operator: &Operator) -> Value {
    operator.ok(&["history"])["decisions"].as_array().unwrap().last().unwrap().clone()
}

#[test]
fn a_staged_call_is_approved_once_undone_and_replayed_on_the_record() {
    let operator = Operator::with_probe("ask");
    let call = operator.steps("probe_act", write("a", "new"), "staged");
    let console = Console::of(&operator);
    let [shown, in_another_tab] = [(); 2].map(|()| console.get(&page_of(&call)));
    let landed = console.submit(&shown, "approve", "");
    landed.says(200, "The changes have landed");
    let decision = last_decision(&operator);
    assert_eq!(
        (text(&decision["action"]), text(&decision["who"]), &decision["subject"]),
        ("approve", "ops", &call["id"])
    );
    assert_eq!((operator.read("a").as_str(), text(&decision["detail"]["client"])), ("new", "console"));
    console.submit(&in_another_tab, "approve", "").says(409, "an approval works once");

    operator.write("a", "a person's");
    console.submit(&landed, "undo", "").says(409, "cannot be undone");
    operator.write("a", "new");
    console.submit(&landed, "undo", "").says(200, "landed, and were undone");
    console.submit(&landed, "replay", "").says(200, "Its result is the same, and its effects are the same");
    assert!(!operator.has("a"));
}

#[test]
fn a_staged_call_is_rejected_on_the_record() {
    let operator = Operator::with_probe("ask");
    let call = operator.steps("probe_act", write("b", ""), "staged");
    let console = Console::of(&operator);
    console.submit(&console.get(&page_of(&call)), "reject", "").says(200, "It was rejected");
    assert!(!operator.has("b"));
    assert_eq!(last_decision(&operator)["action"], "reject");
}

#[test]
fn approving_a_held_call_twice_does_not_land_the_changes_that_nobody_saw() {
    let (operator, held) = with_held_write();
    let console = Console::of(&operator);
    let [shown, in_another_tab] = [(); 2].map(|()| console.get(&page_of(&held)));
    let staged = console.submit(shown.says(200, "Marked by the monitor"), "approve", "");
    for verb in ["approve", "reject"] {
        console.submit(&in_another_tab, verb, "").says(409, CHANGED);
    }
    console.submit(&shown, "approve", "").says(200, "acted on only once");
    assert!(!operator.has("far/away/target.txt"));
    console.submit(staged.says(200, "wait for an approval of their own"), "approve", "").says(200, "have landed");
}

#[test]
fn nothing_runs_while_the_settings_that_would_narrow_it_cannot_be_read() {
    let web = Web::echo();
    let operator = Operator::new();
    let tool = format!(
        "[tools.post]\nexport = 'act'\nclass = 'mutating'\nhttp = [{{ url = '{}', methods = ['POST'] }}]",
        web.url("/")
    );
    operator.ok(&["pin", &operator.pack("net", "1", &tool), "--effects", "ask", "--yes"]);
    operator.add_settings(ALLOW_LOOPBACK);
    let held = operator.steps("net_post", json!([["http", "POST", web.url("/")]]), "staged");
    let done = operator.steps("net_post", json!([]), "staged");
    operator.ok(&["approve", text(&done["id"])]);
    operator.add_settings("disabled = ['post'");
    let console = Console::of(&operator);
    console.submit(&console.get(&page_of(&done)), "replay", "").says(409, "toolpen.toml cannot be read");
    let waiting = console.get(&page_of(&held));
    assert!(waiting.says(200, "It cannot be approved yet: toolpen.toml cannot be read").form("approve").is_none());

    operator.edit("toolpen.toml", |settings| settings.replace("disabled = ['post'", ""));
    assert_eq!((console.submit(&console.get(&page_of(&held)), "approve", "").status, web.requests().len()), (200, 1));
}

#[test]
fn an_update_is_not_offered_while_the_settings_cannot_be_read() {
    let operator = Operator::with_probe("ask");
    offer(&operator, "2.0.0");
    operator.add_settings("disabled = [");
    let console = Console::of(&operator);
    assert!(console.get("/updates/probe").says(200, "It cannot be pinned. toolpen.toml").form("accept").is_none());

    operator.edit("toolpen.toml", |settings| settings.replace("disabled = [", ""));
    console.submit(&console.get("/updates/probe"), "accept", "accept=widening").says(200, "Pinned probe 2.0.0");
}

#[test]
fn a_call_that_only_a_setting_holds_back_is_not_shown_as_lost() {
    let operator = Operator::with_probe("ask");
    let page = page_of(&operator.steps("probe_act", write("a", ""), "staged"));
    let console = Console::of(&operator);
    operator.edit("toolpen.toml", |settings| settings.replace(r#"effects = "ask""#, r#"effects = "dry-run""#));
    assert!(console.get(&page).says(200, "It cannot be approved yet: the settings").form("approve").is_none());

    operator.edit("toolpen.toml", |settings| settings.replace(r#"effects = "dry-run""#, r#"effects = "ask""#));
    console.submit(&console.get(&page), "approve", "").says(200, "have landed");
}

#[test]
fn a_promotion_is_of_the_version_and_the_evidence_that_were_shown() {
    let operator = Operator::with_probe("ask");
    operator.set_observations(2);
    let console = Console::of(&operator);
    let tool = || console.get("/tools/probe_look");
    assert!(tool().says(200, "It has 0 of the 2 observations").form("promote").is_none());
    observe(&operator, "probe_look");
    let before_violation = tool();
    operator.steps("probe_look", write("a", ""), "violation");
    console.submit(&tool(), "pardon", "").says(200, "on probation, with no evidence");
    observe(&operator, "probe_look");
    console.submit(&before_violation, "promote", "").says(409, CHANGED);

    let before_upgrade = tool();
    operator.pin(&operator.pack("probe", "1.0.1", PROBE), "ask");
    observe(&operator, "probe_look");
    console.submit(&before_upgrade, "promote", "").says(409, CHANGED);
    assert_eq!(operator.status("probe_look")["standing"], "probation");
    console.submit(&tool(), "promote", "").says(200, "ops promoted it");
    assert_eq!(operator.status("probe_look")["standing"], "promoted");
    assert_eq!(last_decision(&operator)["action"], "promote");
}

#[test]
fn a_pardon_and_a_revocation_are_of_the_violation_and_the_version_that_were_shown() {
    let operator = Operator::with_probe("ask");
    let console = Console::of(&operator);
    operator.steps("probe_look", write("a", ""), "violation");
    let shown = console.get("/tools/probe_look");
    operator.ok(&["pardon", "probe_look"]);
    operator.steps("probe_look", write("worse", ""), "violation");
    console.submit(&shown, "pardon", "").says(409, CHANGED);
    assert_eq!(operator.status("probe_look")["standing"], "quarantined");

    let digest = operator.pin(&operator.pack("probe", "1.0.1", PROBE), "ask");
    console.submit(&shown, "revoke", "confirm=on").says(409, CHANGED);
    let (shown, staged) = (console.get("/tools/probe_look"), operator.steps("probe_act", write("a", ""), "staged"));
    console.submit(&shown, "revoke", "").says(400, "tick the box");
    assert_eq!(operator.status("probe_look")["standing"], "probation");
    console.submit(&shown, "revoke", "confirm=on&reason=it+lied").says(200, "The reason given: it lied");
    assert_eq!(operator.status("probe_act")["standing"], "revoked");
    assert_eq!(last_decision(&operator)["subject"], digest);
    assert!(
        console
            .get(&page_of(&staged))
            .says(200, "can no longer be approved: probe_act is revoked")
            .form("approve")
            .is_none()
    );
    console.get("/").says(200, "a version that is revoked");

    let key = console.get(console.get("/incidents?of=acme").header("location"));
    console.submit(&key, "revoke", "confirm=on").says(200, "Revoked by ops");
    operator.refused(&["rollback", "probe"], "no_earlier_pin");
}

#[test]
fn a_held_update_is_accepted_by_class_as_it_was_shown_or_left() {
    let operator = Operator::with_probe("ask");
    operator.steps("probe_act", json!([]), "ok");
    let console = Console::of(&operator);
    let update = || console.get("/updates/probe");
    update().says(200, "No update waits");
    offer(&operator, "2.0.0");
    console.get("/").says(200, "probe 2.0.0 would replace 1.0.0. It changes probe_act");
    let first = update();
    first.says(200, "+grant: sees the variable TZ").says(200, "Skills that mention it probe_act cli");
    console.submit(&first, "accept", "").says(409, "it has widening changes");

    offer(&operator, "3.0.0");
    for verb in ["accept", "leave"] {
        console.submit(&first, verb, "accept=widening").says(409, CHANGED);
    }
    console.submit(&update(), "leave", "").says(200, "Nothing needs you");
    assert_eq!(
        (text(&last_decision(&operator)["action"]), text(&operator.status("probe_act")["version"])),
        ("leave", "1.0.0")
    );

    offer(&operator, "4.0.0");
    let under_ask = update();
    operator.edit("toolpen.toml", |settings| settings.replace(r#"effects = "ask""#, r#"effects = "auto""#));
    console.submit(&under_ask, "accept", "accept=widening").says(409, CHANGED);
    let without_zone = update();
    operator.add_settings("env.TZ = 'UTC'");
    console.submit(&without_zone, "accept", "accept=widening").says(409, CHANGED);
    let pulse = console.get("/pulse").body;
    update().says(200, "Given TZ=UTC");
    assert_eq!(console.get("/pulse").body, pulse);
    console.submit(&update(), "accept", "accept=widening").says(200, "Pinned probe 4.0.0");
    assert_eq!(last_decision(&operator)["detail"]["accepted"], json!(["widening"]));
    operator.steps("probe_act", write("a", ""), "landed");
    operator.ok(&["verify"]);
    assert_eq!(std::fs::read_dir(operator.state.join("updates")).unwrap().count(), 0);
}

#[test]
fn a_held_update_is_verified_again_before_it_is_pinned() {
    let operator = Operator::with_probe("ask");
    let console = Console::of(&operator);
    offer(&operator, "2.0.0");
    let shown = console.get("/updates/probe");
    let swapped = operator.pack("probe", "2.0.1", PROBE);
    std::fs::copy(operator.path(&swapped), operator.state.join("updates/probe.bytes")).unwrap();
    console.submit(&shown, "accept", "accept=widening").says(409, "digest");

    let pack = offer(&operator, "2.0.0");
    operator.ok(&["revoke", &pack]);
    console.submit(&shown, "accept", "accept=widening").says(409, "revoked for good");
    console
        .submit(console.get("/updates/probe").says(200, "It cannot be pinned"), "leave", "")
        .says(200, "Left the update");
    assert_eq!(operator.status("probe_act")["version"], "1.0.0");
}

#[test]
fn a_check_for_updates_holds_what_a_source_has_now() {
    let operator = Operator::with_probe("ask");
    let console = Console::of(&operator);
    let check = || console.submit(&console.get("/tools"), "updates", "");
    check().says(200, "Found no update");
    let publish = |pack: &str| std::fs::copy(operator.path(pack), operator.path("probe-1.0.0.wasm")).unwrap();
    std::fs::copy(operator.path("probe-1.0.0.wasm"), operator.path("first.wasm")).unwrap();
    publish(&operator.pack("probe", "1.1.0", PROBE));
    check().says(200, "Found 1 update");
    publish("first.wasm");
    check().says(200, "Nothing needs you");
    publish("probe-1.1.0.wasm");
    check().says(200, "Found 1 update").says(200, "probe 1.1.0 would replace 1.0.0");
    console.submit(&console.get("/updates/probe"), "accept", "").says(200, "Pinned probe 1.1.0");
    assert_eq!(operator.ok(&["outdated"])["packs"][0]["status"], "current");
}

#[test]
fn an_update_shows_a_change_at_the_end_of_a_long_text_or_says_that_it_does_not() {
    let operator = Operator::with_probe("ask");
    let version = |number: &str, steps: &str| {
        let folder = operator.path(&format!("probe-{number}/guide"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("SKILL.md"), format!("---\nname: guide\ndescription: Guides.\n---\n{steps}"))
            .unwrap();
        operator.pack("probe", number, &format!("skills = ['guide']\n{PROBE}"))
    };
    let steps = |word: &str| (0..4000).map(|n| format!("{word} number {n} is here.\n")).collect::<String>();
    operator.ok(&["pin", &version("2", &steps("Step")), "--yes", "--accept", "widening"]);
    let console = Console::of(&operator);
    operator.refused(&["pin", &version("3", &(steps("Step") + "The marker.\n")), "--yes"], "held");
    assert!(console.get("/updates/probe").says(200, "+The marker.").link("Download all of it").is_none());
    operator.refused(&["pin", &version("4", &(steps("Stage") + "The marker.\n")), "--yes"], "held");
    let whole =
        console.get("/updates/probe").says(200, "Only the start of the changed text").link("Download all of it");
    console.get(&whole.unwrap()).says(200, "+The marker.");
}
