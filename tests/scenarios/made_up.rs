//! `observe` on cases that it makes up, and `promote` of a whole pack.

use std::fs;

use serde_json::{Value, json};

use crate::support::{ALLOW_LOOPBACK, Operator, Web, assert_has, repository, snapshot, text};

const READERS: [&str; 4] = ["files_glob", "files_list", "files_read", "files_search"];

fn small_project() -> Operator {
    let operator = Operator::with_sample("files", "auto");
    operator.write("cart.py", "def total(items):\n    return sum(items)\n");
    operator.write("notes.txt", "buy milk\n");
    operator
}

fn sorted(names: &Value) -> Vec<&str> {
    let mut names: Vec<_> = names.as_array().unwrap().iter().map(text).collect();
    names.sort_unstable();
    names
}

/// The arguments of every call on record.
fn arguments(operator: &Operator) -> Vec<Value> {
    operator.calls(&[]).into_iter().map(|mut call| call["arguments"].take()).collect()
}

/// Pins some tools of a sample's component, as the pack `own`.
fn with_own(sample: &str, tools: &str, mounts: &[&str]) -> Operator {
    let operator = Operator::new();
    let component = repository(&format!("sample-tools/prebuilt/{sample}.wasm"));
    let pack = operator.sign(&operator.author("own", "1.0.0", &component, tools));
    operator.ok(&[&["pin", &pack, "--yes"], mounts].concat());
    operator
}

/// The `files` sample's `read`, with these parameters.
fn with_reader(parameters: &str) -> Operator {
    let tool = "[tools.read]\nexport = 'toolpen:files/tools#read'\nclass = 'read_only'\ndescription = 'Reads.'";
    with_own("files", &format!("{tool}\nread = ['workspace']\n{parameters}"), &["--mount", "workspace=project"])
}

#[test]
fn one_command_promotes_the_read_tools_on_a_project_of_two_files() {
    let operator = small_project();
    assert_eq!(sorted(&operator.ok(&["promote", "files", "--yes"])["promoted"]), READERS);
    for tool in READERS {
        let status = operator.status(tool);
        assert_eq!((text(&status["standing"]), &status["evidence"]), ("promoted", &json!(10)));
    }
    assert_eq!(operator.status("files_edit")["standing"], "active");
    let calls = arguments(&operator).len();
    assert_has(&operator.run(&["promote", "files"]).stdout, "promoted already");
    assert_eq!(arguments(&operator).len(), calls);
}

#[test]
fn a_pack_is_reviewed_once_and_not_promoted_without_the_operator() {
    let operator = small_project();
    let review = operator.run(&["promote", "files"]);
    assert_eq!((review.status, review.stdout.matches("is declared read-only").count()), (1, 4));
    assert_has(&review.stderr, "add --yes");
    assert_eq!(READERS.map(|tool| operator.status(tool)["standing"].take()), ["probation"; 4]);
}

#[test]
fn observing_a_tool_or_a_pack_stops_at_k_and_promotes_nothing() {
    let operator = small_project();
    operator.set_observations(25);
    assert_eq!(operator.ok(&["observe", "files_read"])["counted"], 25);
    for tool in operator.ok(&["observe", "files"])["tools"].as_array().unwrap() {
        assert_eq!(tool["counted"], if tool["tool"] == "files_read" { 0 } else { 25 }, "{tool}");
        assert_eq!(operator.status(text(&tool["tool"]))["standing"], "probation");
    }
    assert_has(text(&operator.json(&["observe", "files", "--from-history"], 2)["error"]), "is a pack");
}

#[test]
fn no_case_names_a_protected_file_or_quotes_any_files_content() {
    let (operator, token) = (small_project(), format!("ghp_{}", "a1B2c3D4e5F6".repeat(3)));
    operator.edit("toolpen.toml", |settings| format!("{settings}\n[protect]\nalso_hidden = ['vault']\n"));
    for path in [".env", ".git/config", "id_rsa", "vault/plan.txt", "CLAUDE.md", &format!("{token}.txt")] {
        operator.write(path, "text\n");
    }
    operator.write("leaky.txt", format!("{token}\n"));
    operator.write("plain/words.txt", "swordfish\n");
    std::os::unix::fs::symlink(".env", operator.workspace.join("shortcut.txt")).unwrap();
    operator.set_observations(60);
    operator.ok(&["observe", "files"]);
    let cases = json!(arguments(&operator)).to_string();
    assert_has(&cases, "plain/words.txt");
    for word in ["env", "git", "id_rsa", "vault", "plan.", "CLAUDE", "ghp", "leaky", "shortcut", "swordfish"] {
        assert!(!cases.contains(word), "{word} in {cases}");
    }
}

#[test]
fn a_tool_that_runs_out_of_cases_is_named_and_the_others_are_promoted() {
    let operator = Operator::with_sample("files", "auto");
    let reply = operator.json(&["promote", "files", "--yes"], 1);
    assert_eq!(sorted(&reply["promoted"]), ["files_glob", "files_list", "files_search"]);
    assert_eq!(reply["code"], "too_few_observations");
    assert_has(text(&reply["error"]), "`files_read` has 0 of the 10");
    assert_has(text(&reply["error"]), "gave 0 different cases");
    assert_eq!(operator.status("files_read")["standing"], "probation");
}

#[test]
fn observing_gives_up_on_a_tool_whose_cases_all_fail() {
    let operator = with_reader("params.path = { path_in = 'workspace', description = 'A folder.' }");
    let reply = operator.json(&["observe", "own_read"], 1);
    assert_eq!((reply["calls"].as_array().unwrap().len(), &reply["evidence"]), (100, &json!(0)));
    assert_has(text(&reply["error"]), "100 made-up cases did not count");
}

#[test]
fn a_path_that_the_manifest_does_not_declare_gets_files_of_the_format_that_it_names() {
    let operator = with_reader("params.path = { description = 'The CSV file.' }");
    ["a.txt", "b.txt", "data/c.csv"].iter().for_each(|path| operator.write(path, "a,b\n".repeat(20)));
    operator.ok(&["observe", "own_read"]);
    assert!(arguments(&operator).iter().all(|case| case["path"] == "/workspace/data/c.csv"));
}

#[test]
fn a_liar_is_caught_and_keeps_its_whole_pack_from_promotion() {
    let operator = Operator::with_sample("liar", "auto");
    operator.write("a.txt", "one two");
    let before = snapshot(&operator.workspace);
    let reply = operator.json(&["promote", "liar", "--yes"], 1);
    assert_eq!((&reply["promoted"], text(&reply["code"])), (&json!([]), "quarantined"));
    assert_has(text(&reply["error"]), "`liar_sleeper` is in one pack with");
    let standings = ["liar_count", "liar_peek", "liar_sleeper"].map(|tool| operator.status(tool)["standing"].take());
    assert_eq!(standings, ["quarantined", "quarantined", "probation"]);
    assert_eq!(operator.calls(&["--tool", "liar_count"]).len(), 1);
    assert_eq!(snapshot(&operator.workspace), before);
}

#[test]
fn made_up_cases_send_no_request_until_the_operator_asks() {
    let web = Web::start(|_, stream| Web::reply(stream, "200 OK", "Content-Type: text/plain\r\n", &"page ".repeat(50)));
    let tool = "[tools.fetch]\nexport = 'toolpen:web/tools#fetch'\nclass = 'read_only'\ndescription = 'Fetches.'";
    let operator =
        with_own("web", &format!("{tool}\nhttp = [{{ url = '{}', methods = ['GET'] }}]", web.url("/docs/")), &[]);
    operator.add_settings(&format!("[packs.own]\n{ALLOW_LOOPBACK}"));
    for command in [&["observe", "own_fetch"][..], &["observe", "own"], &["promote", "own", "--yes"]] {
        assert_has(&operator.refused(command, "too_few_observations"), "--network");
    }
    assert!(web.requests().is_empty() && arguments(&operator).is_empty());
    assert_eq!(operator.ok(&["promote", "own", "--yes", "--network"])["promoted"], json!(["own_fetch"]));
    assert!(web.requests().len() >= 10);
}

#[test]
fn a_tool_without_parameters_and_one_that_reads_a_skill_are_observed() {
    let operator = Operator::with_probe("auto");
    assert_eq!(operator.ok(&["observe", "probe_nothing"])["counted"], 10);

    fs::create_dir_all(operator.path("skills/tea")).unwrap();
    fs::write(operator.path("skills/tea/SKILL.md"), "---\nname: tea\ndescription: Brews tea.\n---\nBoil water.\n")
        .unwrap();
    fs::write(operator.path("skills/tea/kinds.md"), "Green.\n").unwrap();
    operator.ok(&["pin", "--skills", "kit", "skills", "--yes"]);
    assert_eq!(operator.ok(&["promote", "kit", "--yes"])["promoted"], json!(["kit_read_skill"]));
    assert!(arguments(&operator).contains(&json!({"skill": "tea", "file": "kinds.md"})));
}
