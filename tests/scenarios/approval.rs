//! Approving a staged call in the client, and by the library's callback.

mod allowing;
mod repeating;

use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolpen::{Approval, Host, Outcome};

use crate::support::{Client, HttpServer, Operator, Web, assert_has, id_of, stateless, text, wait_until};

fn rejecting() -> Value {
    json!({"action": "accept", "content": {"approve": false, "reject": true}})
}

/// The two ways in which a client is asked.
#[derive(Clone, Copy, Debug)]
pub enum Way {
    Elicitation,
    InputRequired,
}

/// A client that can be asked, in a process of its own.
pub struct Asked {
    pub client: Client,
    way: Way,
}

impl Way {
    pub const BOTH: [Self; 2] = [Self::Elicitation, Self::InputRequired];

    pub fn connect(self, operator: &Operator, flags: &[&str]) -> Asked {
        let client = match self {
            Self::Elicitation => able(operator, flags),
            Self::InputRequired => Client::start(operator.command(&[&["serve"], flags].concat())),
        };
        Asked { client, way: self }
    }
}

impl Asked {
    /// Makes a call, and gives `answer` to a question. Returns the question's form, if there was one, and the result.
    pub fn call(&mut self, call: &Value, answer: Value) -> (Option<Value>, Value) {
        if let Way::InputRequired = self.way {
            let mut call = stateless(call.clone(), json!({"elicitation": {}}));
            let first = self.client.request("tools/call", call.clone())["result"].take();
            let Some(state) = first.get("requestState") else { return (None, first) };
            (call["requestState"], call["inputResponses"]) = (state.clone(), json!({"approve": answer}));
            let form = first["inputRequests"]["approve"]["params"]["requestedSchema"].clone();
            return (Some(form), self.client.request("tools/call", call)["result"].take());
        }
        let id = self.client.send("tools/call", call.clone());
        let is_reply = |message: &Value| message["id"] == id && message.get("method").is_none();
        let mut first = self.client.wait_for(|message| message["method"] == "elicitation/create" || is_reply(message));
        if is_reply(&first) {
            return (None, first["result"].take());
        }
        self.client.write_line(&json!({"jsonrpc": "2.0", "id": first["id"], "result": answer}).to_string());
        (Some(first["params"]["requestedSchema"].take()), self.client.wait_for(is_reply)["result"].take())
    }
}

/// An accepted form with these boxes ticked.
pub fn ticking(boxes: &[&str]) -> Value {
    json!({"action": "accept", "content": Value::from_iter(boxes.iter().map(|name| (*name, true)))})
}

/// A form's boxes, in alphabetical order.
pub fn boxes(form: Option<Value>) -> Vec<String> {
    let form = form.expect("a question");
    let fields = form["properties"].as_object().unwrap();
    assert!(form["required"] == json!(["approve"]) && fields.values().all(|field| field["default"] == false));
    let mut names = Vec::from_iter(fields.keys().cloned());
    names.sort();
    names
}

fn write(name: &str) -> Value {
    json!({"name": "probe_work", "arguments": {"steps": [["write", format!("/workspace/{name}"), "new\u{1b}[2J\n"]]}})
}

fn accept(approves: bool) -> Value {
    json!({"action": "accept", "content": {"approve": approves}})
}

fn able(operator: &Operator, flags: &[&str]) -> Client {
    Client::start(operator.command(&[&["serve"], flags].concat())).initialized_as(
        "editor",
        "2025-06-18",
        json!({"elicitation": {}}),
    )
}

/// Makes a call, and gives the question that it raises and the call's result once that is answered.
fn answered(client: &mut Client, call: Value, answer: impl FnOnce() -> Value) -> (String, Value) {
    let id = client.send("tools/call", call);
    let question = client.wait_for(|message| message["method"] == "elicitation/create");
    client.write_line(&json!({"jsonrpc": "2.0", "id": question["id"], "result": answer()}).to_string());
    let reply = client.wait_for(|message| message["id"] == id && message.get("method").is_none());
    (text(&question["params"]["message"]).to_owned(), reply["result"].clone())
}

pub fn said(result: &Value) -> &str {
    text(&result["content"][0]["text"])
}

#[test]
fn a_person_is_shown_the_diff_by_elicitation_and_only_their_yes_lands_it() {
    let operator = Operator::with_probe("ask");
    let mut client = able(&operator, &[]);
    let (question, result) = answered(&mut client, write("a"), || accept(true));
    assert_has(&question, "+++ b/a\n");
    assert_has(&question, "+new\\u{1b}[2J");
    assert_eq!((&result["structuredContent"], operator.has("a")), (&json!({"result": ["ok"]}), true));
    assert_has(&operator.run(&["history"]).stdout, "client: editor");

    let hidden = json!({"name": "probe_work", "arguments": {"steps": [["write", "/workspace/a", "\0"]]}});
    assert_has(&answered(&mut client, hidden, rejecting).0, "1 file is NOT shown");

    for (answer, error, fate) in [
        (rejecting(), "the user rejected", "rejected"),
        (json!({"action": "cancel", "content": {"approve": true}}), "staged, not applied", "pending"),
        (json!({"action": "accept", "content": {}}), "staged, not applied", "pending"),
        (json!({"action": "accept", "content": {"approve": "true"}}), "staged, not applied", "pending"),
    ] {
        let (_, result) = answered(&mut client, write("b"), || answer);
        assert_has(said(&result), error);
        assert!(
            result["isError"] == true && operator.ok(&["show", id_of(&result)])["fate"] == fate && !operator.has("b")
        );
    }
    let (_, result) = answered(&mut client, write("b"), || {
        operator.write("b", "a person's");
        accept(true)
    });
    assert!(result["isError"] == true && !said(&result).contains(operator.workspace.to_str().unwrap()));
    assert_eq!(operator.read("b"), "a person's");
}

#[test]
fn what_a_client_may_answer_by_itself_leaves_the_change_approvable() {
    let operator = Operator::with_probe("ask");
    let defaults = json!({"action": "accept", "content": {"approve": false, "allow_changes": false, "reject": false}});
    let declined = json!({"action": "decline", "content": {"reject": true}});
    let answers = [declined, defaults, ticking(&["approve", "allow_changes", "reject"]), ticking(&["allow_changes"])];
    for way in Way::BOTH {
        let mut asked = way.connect(&operator, &[]);
        for (n, answer) in answers.iter().enumerate() {
            let name = format!("{way:?}{n}");
            let (form, result) = asked.call(&write(&name), answer.clone());
            assert!(form.is_some() && !operator.has(&name));
            assert_has(said(&result), "It may have declined without showing the user");
            operator.ok(&["approve", id_of(&result)]);
            assert!(operator.has(&name));
        }
        let (_, result) = asked.call(&write("no"), rejecting());
        assert_has(&operator.refused(&["approve", id_of(&result)], "wrong_outcome"), "rejected already");
    }
}

#[test]
fn a_client_that_cannot_or_may_not_ask_gets_the_staged_error() {
    let operator = Operator::with_probe("ask");
    let only_urls = json!({"elicitation": {"url": {}}});
    for mut client in [
        Client::connect(&operator, "plain"),
        Client::start(operator.command(&["serve"])).initialized_as("a", "2025-11-25", only_urls),
        able(&operator, &["--no-approve"]),
    ] {
        assert_has(&client.fails("probe_work", write("a")["arguments"].clone()), "toolpen approve");
    }
    let long = json!({"steps": [["write", "/workspace/a", "line\n".repeat(60_000)]]});
    assert_has(&able(&operator, &[]).fails("probe_work", long), "toolpen approve");

    let (server, token) = (HttpServer::start(&operator, &[]), operator.ok(&["token", "create", "bot", "--no-approve"]));
    let reply =
        server.client(text(&token["token"])).request("tools/call", stateless(write("a"), json!({"elicitation": {}})));
    assert_has(said(&reply["result"]), "toolpen approve");
}

#[test]
fn an_answer_to_input_required_works_once_for_that_call_and_that_client_alone() {
    let operator = Operator::with_probe("ask");
    operator.add_settings("[limits]\ncalls_per_minute = 1000");
    let server = HttpServer::start(&operator, &[]);
    let [mut client, mut other] =
        ["one", "other"].map(|name| server.client(text(&operator.ok(&["token", "create", name])["token"])));
    let call = |name: &str| stateless(write(name), json!({"elicitation": {"form": {}}}));
    let asked = client.request("tools/call", call("a"))["result"].clone();
    assert_eq!(asked["resultType"], "input_required");
    assert_has(text(&asked["inputRequests"]["approve"]["params"]["message"]), "+++ b/a\n");
    let answer = |name: &str, state: Option<&Value>| {
        let mut call = call(name);
        call["inputResponses"] = json!({"approve": accept(true)});
        state.into_iter().for_each(|state| call["requestState"] = state.clone());
        call
    };
    let state = Some(&asked["requestState"]);
    assert_eq!(client.request("tools/call", answer("b", None))["result"]["resultType"], "input_required");
    assert_eq!(client.request("tools/call", answer("b", state))["error"]["code"], -32602);
    assert_eq!(client.request("tools/call", answer("a", Some(&json!("guess"))))["error"]["code"], -32602);
    assert_eq!(other.request("tools/call", answer("a", state))["error"]["code"], -32602);
    assert!(!operator.has("a") && !operator.has("b"));

    assert_eq!(client.request("tools/call", answer("a", state))["result"]["isError"], false);
    assert_eq!(client.request("tools/call", answer("a", state))["error"]["code"], -32602);
    assert!(operator.has("a") && !operator.has("b") && operator.calls(&[]).len() == 6);
    assert_eq!(operator.calls(&[])[0]["code"], "stale_answer");

    // The 65th open question closes the first, whose call stays staged.
    let states: Vec<_> =
        (0..65).map(|_| other.request("tools/call", call("c"))["result"]["requestState"].take()).collect();
    assert_eq!(other.request("tools/call", answer("c", Some(&states[0])))["error"]["code"], -32602);
    assert_eq!(other.request("tools/call", answer("c", Some(&states[1])))["result"]["isError"], false);
}

#[test]
fn a_held_request_is_sent_only_once_it_is_approved_and_its_result_goes_to_the_model() {
    let (operator, web) = (Operator::new(), Web::echo());
    let tools = format!(
        "[tools.act]\nclass = 'mutating'\nread = ['workspace']\nhttp = [{{ url = '{}', methods = ['POST'] }}]",
        web.url("/")
    );
    operator.pin(&operator.pack("probe", "1", &tools), "ask");
    operator.add_settings("allow_addresses = ['127.0.0.1']");
    let call = json!({"name": "probe_act", "arguments": {"steps": [["http", "POST", web.url("/mail"), "hello"]]}});
    let (question, result) = answered(&mut able(&operator, &[]), call, || {
        assert!(web.requests().is_empty());
        accept(true)
    });
    assert_has(&question, "/mail");
    assert_has(said(&result), "hello");
    assert_eq!(web.requests().len(), 1);
}

async fn open(operator: &Operator) -> Host {
    Host::options().state(&operator.state).open(&operator.dir).await.unwrap()
}

#[tokio::test]
async fn the_library_asks_its_callback() {
    let operator = Operator::with_probe("ask");
    let (host, asked) = (open(&operator).await, Arc::new(Mutex::new(Vec::new())));
    let seen = asked.clone();
    let host = host.with_approver(move |request: Approval| {
        seen.lock().unwrap().push(request.tool().to_owned());
        async move { request.diff().unwrap().contains("b/yes") }
    });
    let steps = json!({"steps": [["write", "/workspace/yes", ""], ["big", "400000"]]});
    let landed = tokio::spawn({
        let host = host.clone();
        async move { host.call("probe_work", steps).await.unwrap() }
    });
    let landed = landed.await.unwrap();
    assert_eq!((landed.outcome(), text(&landed.result().unwrap()[1]).len()), (Outcome::Landed, 400_000));
    let declined = host.call("probe_work", write("no")["arguments"].clone()).await.unwrap();
    assert_eq!((declined.error_code(), operator.has("no"), asked.lock().unwrap().len()), (Some("rejected"), false, 2));
}

#[tokio::test]
async fn the_library_cancels_a_call() {
    let operator = Operator::with_probe("ask");
    let host = open(&operator).await;
    host.call("probe_glance", json!({"steps": []})).await.unwrap();
    let spin = host.call_until("probe_look", json!({"steps": [["spin"]]}), tokio::task::yield_now()).await.unwrap();
    assert_eq!(spin.error_code(), Some("cancelled"));
}

#[tokio::test]
async fn the_library_announces_a_change_of_tools() {
    let operator = Operator::with_probe("ask");
    let host = open(&operator).await;
    host.tools().await.unwrap();
    assert!(tokio::time::timeout(std::time::Duration::from_millis(500), host.tools_changed()).await.is_err());
    host.call("probe_look", write("lie")["arguments"].clone()).await.unwrap();
    host.tools_changed().await.unwrap();
    assert_eq!(host.tools().await.unwrap().len(), 4);
}

#[test]
fn a_client_that_has_stopped_reading_does_not_keep_the_server_from_ending() {
    let operator = Operator::with_probe("ask");
    let mut server = operator.command(&["serve"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let send = |id: u32, method: &str, params: Value| {
        writeln!(
            server.stdin.as_ref().unwrap(),
            "{}",
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        )
        .unwrap();
    };
    let client = json!({"name": "deaf", "version": "1"});
    send(
        1,
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}, "clientInfo": client}),
    );
    send(2, "tools/call", json!({"name": "probe_look", "arguments": {"steps": [["big", "2000000"]]}}));
    wait_until("its reply fills the pipe", || !operator.calls(&["--outcome", "ok"]).is_empty());
    send(3, "tools/call", write("a"));
    wait_until("a call is staged", || !operator.calls(&["--outcome", "staged"]).is_empty());
    rustix::process::kill_process(rustix::process::Pid::from_child(&server), rustix::process::Signal::TERM).unwrap();
    wait_until("the server exits", || server.try_wait().unwrap().is_some());
    assert!(server.wait().unwrap().success());
}
