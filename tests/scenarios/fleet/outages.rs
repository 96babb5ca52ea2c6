//! A database that goes away, and hosts that do.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{call, gated_pair, pair, promote, token, write};
use crate::support::{Client, Console, HttpServer, PATIENCE, assert_has, psql, text, wait_until};

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn while_the_database_is_down_nothing_runs_or_lands_and_service_resumes_by_itself() {
    let (mut postgres, a, b) = pair("ask");
    a.add_settings("limits.calls_per_minute = 3");
    let [landed, staged] =
        ["landed", "staged"].map(|path| text(&a.steps("probe_work", write(path), "staged")["id"]).to_owned());
    a.ok(&["approve", &landed]);
    let (token, server) = (token(&a), HttpServer::start(&a, &[]));
    let mut client = server.client(&token);
    postgres.stop();

    for _ in 0..4 {
        assert_has(
            text(&client.request("tools/call", call("probe_look", write("lie")))["error"]["message"]),
            "ledger cannot be used",
        );
    }
    for tool in ["probe_nothing", "no_such_tool"] {
        assert_has(text(&a.json(&["call", tool], 2)["error"]), "No call runs until it is back");
    }
    assert_has(text(&a.json(&["approve", &staged], 2)["error"]), "no file changed: the ledger");
    wait_until("it is unready", || server.get("/readyz", "").contains(" 503 "));
    assert_has(&server.get("/metrics", &format!("authorization: Bearer {token}\r\n")), "toolpen_ledger_up 0");
    // Taking back needs no database.
    assert_has(&a.run(&["undo", &landed]).stderr, "on this host alone");
    assert!(!a.has("staged") && !a.has("landed"));

    postgres.start(&[]);
    wait_until("it is ready", || server.get("/readyz", "").contains(" 200 "));
    assert_eq!(client.request("tools/call", call("probe_look", json!([])))["result"]["isError"], false);
    let refused = b.calls(&["--outcome", "refused"]);
    assert_eq!(Vec::from_iter(refused.iter().map(|call| text(&call["code"]))), ["ledger"; 6]);
    assert_eq!(b.ok(&["show", &landed])["fate"], "undone");

    postgres.stop();
    assert_has(text(&a.json(&["revoke", "acme"], 2)["error"]), "it is revoked on this host");
    postgres.start(&[]);
    wait_until("the other host has heard", || b.status("probe_act")["standing"] == "revoked");
    b.ok(&["verify", "--ledger"]);
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_call_that_ends_while_the_database_is_down_is_answered_only_once_it_is_on_record_there() {
    let (gate, (mut postgres, a, b)) = gated_pair();
    let mut client = Client::connect(&a, "agent");
    let sent = client.send_steps("probe_act", json!([gate.step(), ["write", "/workspace/a", "a"]]));
    gate.while_holding(1, || postgres.stop());
    let own = rusqlite::Connection::open(a.state.join("ledger.sqlite")).unwrap();
    wait_until("it has ended", || own.query_row("SELECT micros IS NOT NULL FROM calls", [], |row| row.get(0)).unwrap());
    let locks = || fs::read_dir(a.state.join("locks")).unwrap().map(|entry| entry.unwrap().file_name());
    wait_until("it has given up its tool's turn", || {
        !locks().any(|name| name.to_string_lossy().starts_with("probe_act"))
    });
    // The host waits only so long, and recovery would sync every file first.
    postgres.start(&["fsync=off"]);
    let outcome = client.reply(sent)["result"]["_meta"]["toolpen/call"]["outcome"].take();
    drop(client);
    assert_eq!((&b.calls(&[])[0]["outcome"], a.has("a")), (&outcome, outcome == "landed"));
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn three_hosts_lose_no_answered_call_while_one_is_killed_and_the_database_restarts() {
    let (mut postgres, a, _) = pair("auto");
    a.add_settings("limits.calls_per_minute = 1000000");
    promote(&a, "probe_look");
    let token = token(&a);
    let hosts = [a.sibling("b"), a.sibling("c"), a];
    let mut servers: Vec<_> = hosts.iter().map(|host| HttpServer::start(host, &[])).collect();
    // Each answered call's record, by the name of the file that it would write.
    let (answered, is_over, began) =
        (Mutex::new(BTreeMap::<String, Value>::new()), AtomicBool::new(false), std::time::Instant::now());
    let more_on = |host: usize| {
        let count = || answered.lock().unwrap().keys().filter(|name| name.starts_with(&format!("{host}-"))).count();
        let goal = count() + 25;
        wait_until("a host answers", || count() >= goal);
    };
    std::thread::scope(|scope| {
        for (host, tool) in (0..3).flat_map(|host| ["probe_act", "probe_work", "probe_look"].map(|tool| (host, tool))) {
            let (mut client, answered, is_over) = (servers[host].client(&token), &answered, &is_over);
            scope.spawn(move || {
                for number in (0..).take_while(|_| !is_over.load(Ordering::Relaxed) && began.elapsed() < PATIENCE) {
                    let name = format!("{host}-{tool}-{number}");
                    let steps = if tool == "probe_look" { json!([["eprint", name]]) } else { write(&name) };
                    match client
                        .try_request("tools/call", call(tool, steps))
                        .filter(|reply| reply.get("result").is_some())
                    {
                        Some(reply) => {
                            let call = &reply["result"]["_meta"]["toolpen/call"];
                            answered
                                .lock()
                                .unwrap()
                                .insert(name, json!({"id": call["id"], "outcome": call["outcome"]}));
                        }
                        None => std::thread::sleep(std::time::Duration::from_millis(50)),
                    }
                }
            });
        }
        (0..3).for_each(more_on);
        drop(servers.pop());
        postgres.stop();
        postgres.start(&[]);
        (0..2).for_each(more_on);
        is_over.store(true, Ordering::Relaxed);
    });

    // The killed host has sent nothing since.
    let (answered, records) = (answered.into_inner().unwrap(), hosts[0].calls(&[]));
    let of = |records: &[Value], name: &str| -> Vec<Value> {
        let own = records.iter().filter(|record| {
            record["arguments"]["steps"][0][1].as_str().is_some_and(|named| named.rsplit('/').next() == Some(name))
        });
        own.map(|record| json!({"id": record["id"], "outcome": record["outcome"]})).collect()
    };
    answered.iter().for_each(|(name, answer)| assert_eq!(of(&records, name), std::slice::from_ref(answer), "{name}"));
    assert_eq!(hosts[0].ok(&["verify", "--ledger"])["heads"].as_array().unwrap().len(), 3);

    hosts[2].steps("probe_look", write("lie"), "violation");
    for server in &servers {
        let reply = server.client(&token).request("tools/call", call("probe_look", json!([])));
        assert_has(text(&reply["result"]["content"][0]["text"]), "is quarantined");
    }
    let (records, landed) = (hosts[0].calls(&[]), hosts[0].calls(&["--outcome", "landed"]).len());
    let files: Vec<_> = hosts.iter().flat_map(|host| std::fs::read_dir(&host.workspace).unwrap()).collect();
    assert_eq!(files.len(), landed);
    files
        .into_iter()
        .for_each(|file| assert_eq!(of(&records, file.unwrap().file_name().to_str().unwrap())[0]["outcome"], "landed"));
    hosts.iter().for_each(|host| drop(host.ok(&["verify", "--ledger"])));
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_database_that_is_read_only_or_locked_lets_nothing_land_and_gathers_no_connections() {
    let (postgres, a, _) = pair("ask");
    let staged = text(&a.steps("probe_work", write("a"), "staged")["id"]).to_owned();
    postgres.sql("ALTER DATABASE postgres SET default_transaction_read_only = on");
    assert_has(text(&a.json(&["approve", &staged], 2)["error"]), "read-only");
    postgres.sql("SET transaction_read_only = off; ALTER DATABASE postgres RESET default_transaction_read_only");

    let (server, url) = (HttpServer::start(&a, &[]), postgres.url());
    std::thread::spawn(move || psql(&url, "BEGIN; LOCK TABLE links; SELECT pg_sleep(100)"));
    let waiting = || {
        postgres.sql("SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND application_name = 'toolpen'")
    };
    let mut first = None;
    wait_until("the host waits for the lock", || {
        first = waiting().lines().next().map(str::to_owned);
        first.is_some()
    });
    wait_until("it has given that connection up", || waiting().lines().all(|pid| Some(pid) != first.as_deref()));
    wait_until("it is unready", || server.get("/readyz", "").contains(" 503 "));
    assert!(!a.has("a"));
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_console_hears_of_a_database_that_can_be_read_and_not_written() {
    let (postgres, a, _) = pair("ask");
    let console = Console::of(&a);
    let before = console.get("/pulse").body;
    postgres.sql("ALTER SYSTEM SET default_transaction_read_only = on");
    postgres.sql("SELECT pg_reload_conf()");
    wait_until("its pages are out of date", || console.get("/pulse").body != before);
    console.get("/").says(200, "the database is read-only");
}
