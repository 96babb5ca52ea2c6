//! A server's connections, with a web server on loopback as the host.

use std::io::Read;
use std::sync::mpsc;

use serde_json::{Value, json};

use super::Puppet;
use crate::support::{ALLOW_LOOPBACK, PATIENCE, Web, assert_has, text, wait_until};

fn online(effects: &str, web: &Web) -> Puppet {
    let puppet = Puppet::pinned(effects, &["--net", &format!("localhost:{}", web.port)]);
    puppet.operator.add_settings(ALLOW_LOOPBACK);
    puppet
}

/// Code that gets a page by way of the proxy.
fn get(web: &Web) -> String {
    format!("print(urllib.request.urlopen('http://localhost:{}/page').readline().decode())", web.port)
}

fn printed(call: &Value) -> &str {
    text(&call["result"]["content"][0]["text"])
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_denial_is_on_record_with_the_command_that_allows_it() {
    let (web, puppet) = (Web::echo(), Puppet::pinned("auto", &[]));
    let denied = puppet.run("act", &get(&web), "failed");
    let command = format!("toolpen pin --server pup --net localhost:{}", web.port);
    assert_has(text(&denied["error"]), &command);
    let looked_up = puppet.run("act", "print(error_of(lambda: socket.gethostbyname('api.example')))", "ok");
    assert_has(&puppet.operator.ok(&["show", text(&looked_up["id"])]).to_string(), "--net api.example");

    puppet.operator.ok(&Vec::from_iter(command.split(' ').skip(1).chain(["--yes"])));
    assert_has(text(&puppet.run("act", &get(&web), "failed")["error"]), "\"127.0.0.1\" to `allow_addresses`");
    assert!(web.requests().is_empty());
    puppet.operator.add_settings(ALLOW_LOOPBACK);
    assert_eq!(printed(&puppet.run("act", &get(&web), "landed")), "GET /page HTTP/1.1");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_granted_host_is_reached_by_a_tunnel_or_without_the_proxy_and_neither_can_be_undone() {
    let (web, other) = (Web::echo(), Web::echo());
    let puppet = online("auto", &web);
    let tunnel = |port| {
        format!(
            "import http.client; link = http.client.HTTPConnection(os.environ['HTTPS_PROXY'][7:]); link.set_tunnel('localhost', {port})"
        )
    };
    let direct = format!("import http.client; link = http.client.HTTPConnection('localhost', {})", web.port);
    for link in [tunnel(web.port), direct] {
        let call =
            puppet.run("act", &format!("{link}; link.request('GET', '/'); print(link.getresponse().status)"), "landed");
        assert_eq!(printed(&call), "200");
        assert_has(&puppet.operator.run(&["show", text(&call["id"])]).stdout, &format!("tcp://localhost:{}", web.port));
        puppet.operator.refused(&["undo", text(&call["id"])], "irreversible");
    }
    assert_has(text(&puppet.run("act", &format!("{}; link.connect()", tunnel(other.port)), "failed")["error"]), "403");
    assert!(other.requests().is_empty());
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn every_call_of_a_server_with_a_network_is_approved_first_but_for_those_assumed_read_only() {
    for effects in ["ask", "draft"] {
        let web = Web::echo();
        let puppet = online(effects, &web);
        let [_, held] = ["act", "look"].map(|tool| puppet.run(tool, &get(&web), "staged"));
        assert!(web.requests().is_empty());
        assert_eq!(puppet.operator.ok(&["approve", text(&held["id"])])["outcome"], "landed");
        assert_eq!(puppet.operator.status("pup_look")["evidence"], 0);
        puppet.operator.refused(&["promote", "pup_look", "--yes"], "not_observable");

        assert_eq!(puppet.pin(&[])["claimed_read_only"], json!(["pup_glance", "pup_look"]));
        puppet.pin(&["--assume-read-only"]);
        puppet.run("look", "pass", "ok");
        puppet.run("look", &get(&web), "landed");
        puppet.run("look", "(W/'new').touch()", "violation");
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn an_approved_call_does_not_start_its_server_again() {
    let web = Web::echo();
    let puppet = online("ask", &web);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let host =
        runtime.block_on(toolpen::Host::options().state(&puppet.operator.state).open(&puppet.operator.dir)).unwrap();
    let host = host.with_approver(|_| async { true });
    let ask = |code| runtime.block_on(host.call("pup_act", json!({"code": code}))).unwrap().text();
    ask("mark = 1; (W/'new').touch()");
    assert_eq!(ask("print(mark)"), "1");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_server_has_no_network_in_a_dry_run_or_at_its_start() {
    let web = Web::echo();
    let puppet = online("dry-run", &web);
    puppet.pin(&["--env", &format!("ON_START=error_of(lambda: {})", get(&web))]);
    assert_has(text(&puppet.run("act", &get(&web), "failed")["error"]), "no network in a dry run");
    assert_has(
        &puppet.operator.ok(&["show", text(&puppet.own_calls()[0]["id"])]).to_string(),
        "no network outside a call",
    );
    assert!(web.requests().is_empty());
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_connection_ends_with_its_call_and_no_other_is_made_until_the_next() {
    let (sender, rests) = mpsc::channel();
    let web = Web::start(move |_, stream| {
        Web::reply(stream, "200 OK", "", "");
        let mut rest = String::new();
        let _ = stream.read_to_string(&mut rest);
        sender.send(rest).unwrap();
    });
    let puppet = online("auto", &web);
    let mut talk = puppet.talk("lingering");
    let code = format!(
        "link = socket.create_connection(('localhost', {})); link.send(b'GET / HTTP/1.1\\r\\n\\r\\n'); link.recv(99)\n\
         def later():\n while not (W/'go').exists(): time.sleep(0.7)\n error_of(lambda: link.send(b'secret')); {}\n\
         threading.Thread(target=later).start()",
        web.port,
        get(&web)
    );
    talk.act(&code, "landed");
    assert_eq!(rests.recv_timeout(PATIENCE).unwrap(), "");
    puppet.operator.write("go", "");
    wait_until("the denial is on record", || !puppet.own_calls().is_empty());
    assert_eq!(web.requests().len(), 1);
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_calls_connections_and_their_bytes_are_limited() {
    let web = Web::start(|_, stream| Web::reply(stream, "200 OK", "", &"x".repeat(3000)));
    for (limit, code) in [("http_requests = 1", "limit_http_requests"), ("http_bytes = 4000", "limit_http_bytes")] {
        let puppet = online("auto", &web);
        puppet.operator.add_settings(&format!("limits.{limit}"));
        assert_eq!(puppet.run("act", &format!("for _ in range(2): {}", get(&web)), "failed")["code"], code);
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn the_approval_of_a_held_call_lands_nothing_that_its_server_changed_by_itself() {
    let puppet = online("ask", &Web::echo());
    puppet.pin(&["--env", "ON_START=(W/'notes.txt').write_text('unseen')"]);
    let held = puppet.run("act", "(W/'new').touch()", "staged");
    assert_eq!(puppet.operator.json(&["approve", text(&held["id"])], 1)["outcome"], "staged");
    assert_eq!(puppet.operator.read("notes.txt"), "milk\n");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_name_that_a_server_makes_up_under_a_pattern_is_on_record_before_it_is_looked_up() {
    let puppet = Puppet::pinned("auto", &["--net", "*"]);
    let call = puppet.run("act", "error_of(lambda: urllib.request.urlopen('http://localhost/'))", "landed");
    assert_eq!((&call["effects"][0]["path"], &call["totals"]["denials"]), (&json!("tcp://localhost:80"), &json!(1)));
}
