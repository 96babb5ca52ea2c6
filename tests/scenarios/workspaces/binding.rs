//! Mounts that are bound for one client: by its token, by `serve --mount`, or through the library.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use toolpen::{Folders, Host, Outcome};

use super::{Caller, READ, WRITE, answer, token, two_users};
use crate::support::{Client, HttpServer, Operator, PROBE, assert_has, id_of, stateless, text};

fn act(step: &[&str]) -> Value {
    json!({"name": "probe_act", "arguments": {"steps": [step]}})
}

fn serve_for(operator: &Operator, user: &str, flags: &[&str]) -> Client {
    let mount = format!("workspace=project/{user}");
    Client::start(operator.command(&[&["serve", "--mount", &mount], flags].concat())).initialized("agent")
}

#[test]
fn each_token_has_its_own_folder_and_state_in_a_session_and_without_one() {
    let operator = two_users("auto");
    let tokens = ["ann", "bob"].map(|user| token(&operator, user, &["--mount", &format!("workspace=project/{user}")]));
    let server = HttpServer::start(&operator, &[]);
    let mut in_session = tokens.each_ref().map(|token| server.client(token).initialized("2025-11-25", json!({})));
    assert_eq!(in_session.each_mut().map(|client| answer(&client.result_of(act(READ)))), ["ann", "bob"]);

    let ask = |server: &HttpServer, user: usize, step: &[&str]| {
        answer(&server.client(&tokens[user]).result_of(stateless(act(step), json!({}))))
    };
    ask(&server, 0, WRITE);
    ask(&server, 0, &["write", "/state/memory", "of ann"]);
    assert_eq!([operator.read("ann/notes"), ask(&server, 1, READ)], ["new", "bob"]);
    drop(server);
    let server = HttpServer::start(&operator, &[]);
    assert_eq!([0, 1].map(|user| ask(&server, user, &["list", "/state"])), ["memory", ""]);
}

#[test]
fn a_named_run_is_within_its_tokens_folder() {
    let operator = two_users("auto");
    operator.write("ann/chat/notes", "of a chat");
    let token = token(&operator, "ann", &["--mount", "workspace=project/ann"]);
    let server = HttpServer::start(&operator, &["--mount", "workspace=project/bob"]);
    let mut client = server.client(&token).initialized("2025-11-25", json!({}));
    assert_eq!(client.step(&json!({"id": "whole"}), READ), "ann");
    assert_eq!(client.step(&json!({"id": "part", "within": "chat"}), READ), "of a chat");
    let shown = operator.ok(&["show", "--run", "part"]);
    assert_eq!((&shown["mounts"], &shown["within"]), (&json!({"workspace": "../project/ann"}), &json!("chat")));
}

#[test]
fn another_process_approves_and_undoes_a_call_on_the_folder_that_it_had() {
    let operator = two_users("ask");
    let staged = serve_for(&operator, "ann", &[]).result_of(act(WRITE));
    operator.ok(&["approve", id_of(&staged)]);
    assert_eq!((operator.read("ann/notes"), operator.has("notes")), ("new".into(), false));
    operator.ok(&["undo", id_of(&staged)]);
    assert_eq!(operator.read("ann/notes"), "ann");
}

#[test]
fn a_mount_that_the_settings_leave_unbound_serves_only_the_client_that_it_is_bound_for() {
    let operator = Operator::new();
    operator.ok(&["pin", &operator.pack("probe", "1.0.0", PROBE), "--yes"]);
    operator.write("ann/notes", "ann");
    assert_eq!(answer(&serve_for(&operator, "ann", &[]).result_of(act(READ))), "ann");
    assert_eq!(operator.steps("probe_act", json!([READ]), "refused")["code"], "unbound_mount");
}

#[test]
fn a_command_goes_on_in_a_runs_workspace_and_cannot_move_the_run_to_other_folders() {
    let operator = two_users("auto");
    serve_for(&operator, "ann", &["--run", "task"]).result_of(act(READ));
    let arguments = json!({"steps": [READ]}).to_string();
    assert_eq!(operator.ok(&["call", "probe_act", "--run", "task", "--args", &arguments])["result"], json!(["ann"]));
    operator.ok(&["call", "probe_nothing", "--run", "plain"]);
    for run in ["task", "plain"] {
        let refused = operator.run(&["serve", "--run", run, "--mount", "workspace=project/bob"]);
        assert_has(&refused.stderr, "other folders");
    }
}

#[test]
fn a_link_in_place_of_a_clients_folder_is_not_followed() {
    let operator = two_users("auto");
    let mut ann = serve_for(&operator, "ann", &[]);
    fs::remove_dir_all(operator.workspace.join("ann")).unwrap();
    symlink("bob", operator.workspace.join("ann")).unwrap();
    assert_eq!(ann.result_of(act(READ))["_meta"]["toolpen/call"]["code"], "bad_mount");
}

#[test]
fn a_binding_that_would_not_part_the_clients_is_an_error_or_a_warning() {
    let operator = two_users("auto");
    for (mount, code) in [
        ("worksapce=project/ann", "unknown_mount"),
        ("state=project/ann", "unknown_mount"),
        ("workspace=project/nobody", "bad_mount"),
        ("workspace=state", "bad_mount"),
    ] {
        assert_eq!(operator.json(&["token", "create", "ann", "--mount", mount], 2)["code"], code, "{mount}");
    }
    let docs = operator.pack("docs", "1.0.0", "tools.act = { class = 'read_only', read = ['library'] }");
    operator.ok(&["pin", &docs, "--mount", "library=project", "--yes"]);
    let create = |flags: &[&str]| {
        operator.run(&[&["token", "create", "ann", "--mount", "workspace=project/ann"], flags].concat()).stderr
    };
    assert_has(&create(&[]), "still shares `library`");
    assert!(!create(&["--packs", "probe"]).contains("shares"));
    assert_eq!(text(&operator.ok(&["token", "list"])["tokens"][0]["mounts"]["workspace"]), "../project/ann");
}

#[tokio::test]
async fn the_library_starts_runs_on_their_own_folders_and_undoes_one() {
    let operator = two_users("auto");
    let host = Host::options().state(&operator.state).open(&operator.dir).await.unwrap();
    let ann = host.new_run_in("chat", &Folders::new().mount("workspace", operator.workspace.join("ann"))).unwrap();
    let bob = host.new_run_in("chat", &Folders::new().within("bob")).unwrap();
    for run in [&ann, &bob] {
        assert_eq!(run.call("probe_act", json!({"steps": [WRITE]})).await.unwrap().outcome(), Outcome::Landed);
    }
    host.undo_run(bob.run_id(), false).await.unwrap();
    assert_eq!([operator.read("ann/notes"), operator.read("bob/notes")], ["new", "bob"]);
    assert_eq!(host.new_run_in("chat", &Folders::new().within("../state")).unwrap_err().code(), "bad_run");
}
