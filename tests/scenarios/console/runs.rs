//! A run's page.

use serde_json::json;

use crate::runs::{Agent, RUN, project, shown};
use crate::support::{Console, snapshot, text};

const PAGE: &str = "/runs/task";

#[test]
fn a_run_is_linked_from_home_from_the_list_and_from_each_of_its_calls() {
    let operator = project("draft");
    let mut agent = Agent::of(&operator);
    let calls = [agent.0.succeeds("files_read", json!({"path": "b.txt"})), agent.write("c.txt", "c\n")];
    let console = Console::of(&operator);
    for path in ["/".to_owned(), "/runs".to_owned(), format!("/calls/{}", calls[0]), format!("/calls/{}", calls[1])] {
        assert!(console.get(&path).body.contains(&format!("{PAGE}\"")), "{path}");
    }
    assert!(!console.get("/").says(200, "The run task has a draft.").text().contains("Nothing needs you"));
    console.get(PAGE).says(200, "agent").says(200, "/workspace/b.txt").says(200, "added c.txt");
    assert_eq!(console.get(&format!("{PAGE}/waiting/changes.patch")).body, text(&shown(&operator)["diff"]));
    console.get("/runs/none").says(404, "no run with a call has the id none");
}

#[test]
fn a_run_offers_only_what_would_work_and_says_what_is_in_the_way() {
    let operator = project("draft");
    Agent::of(&operator).renovate();
    let (console, first) = (Console::of(&operator), operator.read("a.txt"));
    let offered = || ["/approve", "/undo", "/undo-merging"].map(|verb| console.get(PAGE).form(verb).is_some());
    operator.write("a.txt", first.replace("two", "mine"));
    console.get(PAGE).says(200, "overlaps a.txt has changed since");
    assert_eq!(offered(), [false, false, false]);

    operator.write("a.txt", &first);
    console.submit(&console.get(PAGE), "/approve", "").says(200, "Approved. 6 changes landed.");
    assert_eq!(offered(), [false, true, false]);
    operator.write("a.txt", operator.read("a.txt") + "mine\n");
    assert_eq!(offered(), [false, false, true]);
    operator.write("a.txt", "mine\n");
    assert_eq!(offered(), [false, false, false]);
}

#[test]
fn a_run_is_neither_undone_nor_rejected_past_what_its_page_showed() {
    for (effects, verb) in [("auto", "/undo"), ("draft", "/reject")] {
        let operator = project(effects);
        let mut agent = Agent::of(&operator);
        agent.write("c.txt", "c\n");
        let console = Console::of(&operator);
        let page = console.get(PAGE);
        agent.write("d.txt", "d\n");
        console.submit(&page, verb, "").says(409, "has changed since it was shown");
        assert_eq!(shown(&operator)["files"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn an_undo_is_taken_back_from_its_own_page() {
    let operator = project("auto");
    Agent::of(&operator).renovate();
    let landed = snapshot(&operator.workspace);
    let undo = operator.ok(&["undo", "--run", RUN])["undo"].take();
    let console = Console::of(&operator);
    console.get(PAGE).says(200, &format!("Latest undo {}", text(&undo)));
    console.submit(&console.get(&format!("/calls/{}", text(&undo))), "/undo", "").says(200, "Undone");
    assert_eq!(snapshot(&operator.workspace), landed);
}

#[test]
fn a_long_diff_of_a_run_has_pages() {
    let operator = project("draft");
    let mut agent = Agent::of(&operator);
    (0..120).for_each(|number| drop(agent.write(&format!("many/{number:03}.txt"), "text\n")));
    let console = Console::of(&operator);
    let next = console.get(PAGE).says(200, "files 1 to 100 of 120").link("Next page").unwrap();
    console.get(&next).says(200, "files 101 to 120 of 120").says(200, "many/119.txt");
}
