//! Setting the database up, moving into it, reaching it safely, and restoring it.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use super::{alone, observe, pair, standing, write};
use crate::support::{Client, Operator, Output, Postgres, assert_has, psql, repository, snapshot, text, wait_until};

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn hosts_that_start_together_migrate_once_and_a_newer_schema_is_refused_by_name() {
    let (postgres, a, _) = pair("auto");
    let hosts: Vec<Operator> = (0..6).map(|number| a.sibling(&number.to_string())).collect();
    let started: Vec<_> =
        hosts.iter().map(|host| host.command(&["ledger", "move"]).stdout(Stdio::null()).spawn().unwrap()).collect();
    assert!(started.into_iter().all(|mut call| call.wait().unwrap().success()));
    hosts.iter().for_each(|host| drop(host.call("probe_nothing", json!({}))));
    assert_eq!(a.calls(&[]).len(), 6);
    postgres.sql("UPDATE toolpen_schema SET version = 99");
    assert_has(text(&a.json(&["call", "probe_nothing"], 2)["error"]), "format version 99");
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_commit_is_synced_and_sees_other_hosts_whatever_the_servers_defaults_are() {
    let (postgres, a, _) = pair("auto");
    postgres.sql(
        "ALTER DATABASE postgres SET synchronous_commit = off;
         ALTER DATABASE postgres SET default_transaction_isolation = serializable",
    );
    a.ok(&["ledger", "move"]);
    // A deferred trigger runs at the commit, after the function that a host calls has returned.
    postgres.sql(
        "CREATE TABLE seen (settings text, n serial);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO seen SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')
                 || ', ' || current_setting('idle_in_transaction_session_timeout')
             WHERE NEW.kind = 'call';
             RETURN NULL;
         END $$;
         CREATE CONSTRAINT TRIGGER note AFTER INSERT ON links INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()",
    );
    let commits = || postgres.sql("WITH gone AS (DELETE FROM seen RETURNING *) SELECT settings FROM gone ORDER BY n");
    a.steps("probe_act", write("a"), "landed");
    assert!(commits().lines().all(|commit| commit == "on, read committed, 2s"));
    // Only the start of a read does not wait for the disk.
    a.steps("probe_look", json!([]), "ok");
    assert_eq!(commits(), "off, read committed, 2s\non, read committed, 2s");
}

#[test]
#[ignore = "needs PostgreSQL's server programs, and strace"]
fn the_fleet_gets_no_link_that_the_hosts_disk_may_lack() {
    let (postgres, a, _) = pair("auto");
    a.ok(&["ledger", "move"]);
    let strace = ["strace", "-f", "-o", "strace.log", "--trace=fdatasync", "--inject=fdatasync:error=EIO"];
    assert_has(&Output::of(&mut a.wrapped(&strace, &["call", "probe_nothing"]), b"").stderr, "cannot be synced");
    assert_eq!(postgres.sql("SELECT count(*) FROM calls"), "0");
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_ledger_moves_whole_and_an_interrupted_move_is_finished_by_the_next() {
    let (postgres, mut host) = (Postgres::new(), alone("auto"));
    host.call("pruned", json!({}));
    let early = host.steps("probe_act", write("early"), "landed");
    let landed = host.steps("probe_act", write("a"), "landed");
    host.ok(&["prune", "--records", "0s"]);
    observe(&host, "probe_look", 1);
    host.steps("probe_look", write("lie"), "violation");
    observe(&host, "probe_glance", 1);
    let mut client = Client::connect(&host, "agent");
    client.tools();
    for number in 0..1500 {
        client.request("tools/call", json!({"name": format!("\0{number}")}));
    }
    drop(client);
    host.ok(&["undo", text(&early["id"])]);
    // Each host says for itself which calls and which evidence are its own.
    let all = |host: &Operator| {
        let mut calls = host.calls(&[]);
        calls.iter_mut().for_each(|call| drop(call["own"].take()));
        (host.run(&["ledger", "export"]).stdout, host.ok(&["verify", "--ledger"])["heads"].take(), calls)
    };
    let tools = |host: &Operator| {
        let mut list = host.ok(&["list"]);
        list["tools"].as_array_mut().unwrap().iter_mut().for_each(|tool| drop(tool["vouched_by"].take()));
        list
    };
    let (before, list) = (all(&host), tools(&host));
    assert_eq!(host.json(&["ledger", "move"], 2)["code"], "no_fleet");

    host.fleet = Some((postgres.url(), "a".into()));
    alone("auto").command(&["list"]).env("TOOLPEN_LEDGER", postgres.url()).output().unwrap();
    postgres.sql("TRUNCATE links, decisions, toolsets; ALTER TABLE links ADD CONSTRAINT full_disk CHECK (n <= 1000)");
    assert_has(text(&host.json(&["ledger", "move"], 2)["error"]), "Run this again");
    assert_eq!(postgres.sql("SELECT count(*) BETWEEN 500 AND 1000 FROM links"), "t");
    let part = host.sibling("part").run(&["verify", "--ledger", "--json"]).json();
    assert!(part["findings"].as_array().unwrap().iter().all(|found| found["code"] == "unlinked"), "{part}");
    postgres.sql("ALTER TABLE links DROP CONSTRAINT full_disk");
    host.ok(&["ledger", "move"]);
    assert_eq!(host.ok(&["ledger", "move"])["sent"], 0);
    let other = host.sibling("b");
    assert!(all(&other) == before && tools(&other) == list);
    host.ok(&["undo", text(&landed["id"])]);

    host.fleet = None;
    assert_has(&host.run(&["list"]).stderr, "has no URL for it now");
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn hosts_fill_in_a_restored_backup_and_a_copied_state_is_refused() {
    let (postgres, a, b) = pair("auto");
    a.call("probe_nothing", json!({}));
    postgres.run("pg_dump", &["--format=custom", "--file=backup", &postgres.url()]);
    let mut client = Client::connect(&a, "agent");
    client.fails("probe_look", json!({"steps": write("lie")}));
    wait_until("the restore has not lost a deadlock with the host", || {
        let args = ["--clean", "--single-transaction", "--dbname", &postgres.url(), "backup"];
        let restored = Output::of(postgres.command("pg_restore").args(args), b"");
        assert!(restored.status == 0 || restored.stderr.contains("deadlock detected"), "{}", restored.stderr);
        restored.status == 0
    });
    wait_until("the running host has sent it again", || standing(&b, "probe_look") == "quarantined");
    assert_eq!(b.calls(&[]).len(), 2);
    drop(client);

    let twin = a.sibling("twin");
    assert!(std::process::Command::new("cp").arg("-R").args([&a.state, &twin.state]).status().unwrap().success());
    a.call("probe_nothing", json!({}));
    assert_eq!(
        twin.json(&["call", "probe_act", "--args", &json!({"steps": write("a")}).to_string()], 2)["code"],
        "ledger_forked"
    );
    assert!(!twin.has("a"));
    ["", "-wal", "-shm"]
        .into_iter()
        .for_each(|end| drop(fs::remove_file(twin.state.join(format!("ledger.sqlite{end}")))));
    assert_eq!(twin.steps("probe_look", json!([]), "refused")["code"], "quarantined");
    b.ok(&["verify", "--ledger"]);
}

#[test]
#[ignore = "needs PostgreSQL's server programs, and openssl"]
fn the_manuals_roles_work_over_tls_and_no_password_is_ever_shown_or_stored() {
    let (mut postgres, mut host) = (Postgres::new(), alone("auto"));
    let manual = fs::read_to_string(repository("docs/deployment.md")).unwrap();
    let [roles, grants] = [1, 2].map(|number| {
        manual.split("```sql\n").nth(number).unwrap().split("```").next().unwrap().replace("'...'", "'hunter2'")
    });
    roles.split_terminator(";\n").for_each(|statement| drop(postgres.sql(statement)));
    for name in ["data/server", "other"] {
        let make = format!("req -x509 -newkey rsa:2048 -nodes -subj /CN=db -keyout {name}.key -out {name}.crt");
        let folder = postgres.run("openssl", &make.split(' ').collect::<Vec<_>>());
        fs::copy(folder.join(format!("{name}.crt")), host.dir.join(name.replace("data/", ""))).unwrap();
        fs::write(folder.join("data/pg_hba.conf"), "hostssl toolpen all 127.0.0.1/32 scram-sha-256\n").unwrap();
    }
    postgres.stop();
    postgres.start(&["ssl=on"]);
    let url = |user: &str, options: &str| format!("postgres://{user}@127.0.0.1:{}/toolpen?{options}", postgres.port);

    let mut said = String::new();
    for (user, options, expected) in [
        ("toolpen_host:hunter2", "sslrootcert=server", "once as the database's owner"),
        ("toolpen_owner:hunter2", "sslmode=disable", "pg_hba.conf"),
        ("toolpen_owner:hunter2", "sslrootcert=other", "invalid peer certificate"),
        ("toolpen_owner:hunter2", "sslmode=require", "sslrootcert=FILE"),
        ("toolpen_owner:hunter2x", "sslrootcert=server", "password authentication failed"),
        ("toolpen_owner:hunter2", "sslrootcert=server", "whole chain"),
    ] {
        host.fleet = Some((url(user, options), "a".into()));
        let output = host.run(&["ledger", "move"]);
        assert_has(&(output.stdout.clone() + &output.stderr), expected);
        said += &(output.stdout + &output.stderr);
    }
    psql(&url("toolpen_owner:hunter2", "sslmode=require"), &grants).unwrap();

    host.fleet = None;
    host.write("password", "hunter2\r\n");
    let settings = format!(
        "[ledger]\nurl = '{}'\npassword = {{ file = '../project/password' }}",
        url("toolpen_host", "sslrootcert=server")
    );
    host.add_settings(&settings);
    assert!(!host.steps("probe_look", json!([["read", "/workspace/password"]]), "ok").to_string().contains("hunter2"));
    host.steps("probe_act", write("a"), "landed");
    host.ok(&["prune", "--records", "0s"]);
    for sql in [
        "DELETE FROM calls",
        "UPDATE calls SET tool = ''",
        "INSERT INTO wipes VALUES ('', 0)",
        "SELECT toolpen_keep('', '{}')",
    ] {
        assert_has(&psql(&url("toolpen_host:hunter2", "sslmode=require"), sql).unwrap_err(), "permission denied");
    }
    let auditor = host.sibling("auditor");
    auditor.edit("toolpen.toml", |settings| settings.replace("password =", "#"));
    let mut audit = auditor.command(&["verify", "--ledger"]);
    let audit = Output::of(
        audit.env("TOOLPEN_LEDGER", url("toolpen_auditor", "sslrootcert=server")).env("PGPASSWORD", "hunter2"),
        b"",
    );
    assert_has(&audit.stdout, "2 links pruned; all are whole");
    assert_has(&host.sibling("clone").run(&["init"]).stderr, "the ledger at 127.0.0.1");
    assert!(
        snapshot(&host.state)
            .into_values()
            .map(|(_, content)| content)
            .chain([said])
            .all(|text| !text.contains("hunter2"))
    );
}
