//! A form that is sent twice is acted on once, and both answers say what was done.

use serde_json::json;

use super::{observe, offer, page_of, write};
use crate::support::{Console, Operator, PROBE, Page};

/// Sends a page's form twice at once, and then once more. Each answer must say the same.
#[track_caller]
fn click_thrice(console: &Console, path: &str, verb: &str, more: &str, said: &str) {
    let page = console.get(path);
    let click = || console.submit(&page, verb, more);
    let both: [Page; 2] =
        std::thread::scope(|scope| [scope.spawn(click), scope.spawn(click)].map(|sent| sent.join().unwrap()));
    both.iter().for_each(|answer| _ = answer.says(200, said));
    click().says(200, said).says(200, "The form was sent again, and was acted on only once");
}

fn actions(operator: &Operator) -> Vec<String> {
    let history = operator.ok(&["history"])["decisions"].take();
    let actions = history.as_array().unwrap().iter().map(|decision| decision["action"].as_str().unwrap().to_owned());
    actions.skip_while(|action| action != "pin").skip(1).collect()
}

#[test]
fn a_call_is_approved_undone_and_rejected_once() {
    let operator = Operator::with_probe("ask");
    let [first, second] = ["a", "b"].map(|path| page_of(&operator.steps("probe_act", write(path, ""), "staged")));
    let console = Console::of(&operator);
    click_thrice(&console, &first, "approve", "", "Approved. The changes have landed");
    click_thrice(&console, &first, "undo", "", "Undone: 1 path restored");
    click_thrice(&console, &second, "reject", "", "Rejected.");
    assert_eq!(actions(&operator), ["approve", "undo", "reject"]);
}

#[test]
fn a_call_is_replayed_once_for_each_showing_of_its_page() {
    let operator = Operator::with_probe("ask");
    let call = page_of(&operator.steps("probe_look", json!([["sleep", "200"]]), "ok"));
    let console = Console::of(&operator);
    for calls in [2, 3] {
        click_thrice(&console, &call, "replay", "", "This is the replay of");
        assert_eq!(operator.calls(&[]).len(), calls);
    }
}

#[test]
fn a_tool_is_promoted_pardoned_and_revoked_once() {
    let operator = Operator::with_probe("ask");
    operator.set_observations(2);
    observe(&operator, "probe_look");
    let console = Console::of(&operator);
    click_thrice(&console, "/tools/probe_look", "promote", "", "Promoted probe_look");
    operator.steps("probe_look", write("a", ""), "violation");
    click_thrice(&console, "/tools/probe_look", "pardon", "", "Pardoned probe_look");
    click_thrice(&console, "/tools/probe_look", "revoke", "confirm=on", "Revoked.");
    assert_eq!(actions(&operator), ["promote", "pardon", "revoke"]);
}

#[test]
fn an_update_is_left_and_accepted_once() {
    let operator = Operator::with_probe("ask");
    let console = Console::of(&operator);
    offer(&operator, "2.0.0");
    click_thrice(&console, "/updates/probe", "leave", "", "Left the update");
    offer(&operator, "3.0.0");
    click_thrice(&console, "/updates/probe", "accept", "accept=widening", "Pinned probe 3.0.0");
    assert_eq!(actions(&operator), ["leave", "pin"]);
}

#[test]
fn a_source_is_checked_once_for_each_showing_of_the_page() {
    let operator = Operator::with_probe("ask");
    let console = Console::of(&operator);
    let shown = console.get("/tools");
    console.submit(&shown, "updates", "").says(200, "Found no update");
    std::fs::copy(operator.path(&operator.pack("probe", "1.1.0", PROBE)), operator.path("probe-1.0.0.wasm")).unwrap();
    console.submit(&shown, "updates", "").says(200, "acted on only once").says(200, "Nothing needs you");
    click_thrice(&console, "/tools", "updates", "", "Found 1 update");
}

#[test]
fn each_answer_has_news_of_its_own_and_tells_it_once() {
    let operator = Operator::with_probe("ask");
    let call = page_of(&operator.steps("probe_act", write("a", ""), "staged"));
    let console = Console::of(&operator);
    let (action, fields) = console.get(&call).form("approve").unwrap();
    let answers = [(); 2].map(|()| console.send("POST", &action, &fields, &[("cookie", &console.cookie)]));
    super::assert_lacks(&console.get("/"), "Approved.");
    for answer in answers {
        assert_eq!(answer.status, 303);
        console.get(answer.header("location")).says(200, "Approved.");
        super::assert_lacks(&console.get(answer.header("location")), "Approved.");
    }
}
