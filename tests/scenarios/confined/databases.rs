//! SQLite databases, which a server holds open across its calls and shares with other programs.

use std::fs;

use super::Puppet;
use crate::support::{assert_has, snapshot, text};

/// A database with a write-ahead log, and a table of one row.
fn database(puppet: &Puppet) -> rusqlite::Connection {
    let database = rusqlite::Connection::open(puppet.operator.workspace.join("a.db")).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t(n); INSERT INTO t VALUES (1)").unwrap();
    database
}

const CONNECT: &str =
    "ON_START=db = sqlite3.connect(W/'a.db', isolation_level=None); db.execute('SELECT * FROM t').fetchall()";
const SUM: &str = "print(*db.execute('SELECT sum(n) FROM t').fetchone())";

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_database_that_a_server_holds_open_is_read_and_written_across_calls() {
    let puppet = Puppet::new();
    drop(database(&puppet));
    puppet.pin(&["--write", "project/a.db", "--effects", "auto", "--env", CONNECT]);
    let (first, mut talk) = (snapshot(&puppet.operator.workspace), puppet.talk("rows"));
    assert_eq!([talk.ask("look", &format!("mark = 1; {SUM}")), talk.ask("look", SUM)], ["1", "1"]);
    assert_eq!((snapshot(&puppet.operator.workspace), puppet.own_calls()), (first, Vec::new()));

    let [_, second] = [2, 4].map(|n| talk.act(&format!("db.execute('INSERT INTO t VALUES ({n})')"), "landed"));
    assert!(talk.ask("look", SUM) == "7" && talk.remembers() && !puppet.operator.has("a.db-shm"));
    puppet.operator.ok(&["undo", &second]);
    assert_eq!(talk.ask("look", SUM), "3");

    let own = rusqlite::Connection::open(puppet.operator.workspace.join("a.db")).unwrap();
    own.execute("INSERT INTO t VALUES (10)", []).unwrap();
    drop(own);
    assert_eq!(talk.ask("look", SUM), "13");
    assert_eq!(talk.ask("look", "print(sorted(os.listdir(W)))"), "['a.db', 'a.db-shm', 'a.db-wal']");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_database_that_another_program_has_open_can_be_read_and_not_changed() {
    let puppet = Puppet::pinned("auto", &[]);
    let theirs = database(&puppet);
    let with = |statement| format!("db = sqlite3.connect(W/'a.db', isolation_level=None); {statement}; db.close()");
    assert_eq!(puppet.run("look", &with(SUM), "ok")["result"]["content"][0]["text"], "1");
    let refused = puppet.run("act", &with("db.execute('INSERT INTO t VALUES (2)')"), "failed");
    assert_has(text(&refused["error"]), "another program has open");
    drop(theirs);
    puppet.run("act", &with("db.execute('INSERT INTO t VALUES (2)')"), "landed");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_database_that_may_only_be_read_is_read_without_a_trace_on_disk() {
    let puppet = Puppet::new();
    drop(database(&puppet));
    puppet.pin(&["--read", "project/a.db", "--effects", "auto", "--env", CONNECT]);
    let first = snapshot(&puppet.operator.workspace);
    assert_eq!(puppet.prints(SUM), "1");
    puppet.run("act", "db.execute('INSERT INTO t VALUES (2)')", "failed");
    assert_eq!(snapshot(&puppet.operator.workspace), first);
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_log_never_lands_on_a_database_that_has_changed_under_it() {
    for (effects, outcome) in [("ask", "staged"), ("draft", "drafted")] {
        let puppet = Puppet::new();
        drop(database(&puppet));
        puppet.pin(&["--write", "project", "--effects", effects, "--env", CONNECT]);
        let (operator, mut talk) = (&puppet.operator, puppet.talk("rows"));
        let id = talk.act("db.execute('INSERT INTO t VALUES (2)')", outcome);
        let own = rusqlite::Connection::open(operator.workspace.join("a.db")).unwrap();
        own.execute_batch("CREATE TABLE mine(n)").unwrap();
        drop(own);

        let first = snapshot(&operator.workspace);
        assert_eq!(puppet.approve_run("rows", 1)["code"], "conflict");
        if effects == "ask" {
            operator.refused(&["approve", &id], "conflict");
        }
        assert_eq!(snapshot(&operator.workspace), first);
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_drafts_rows_land_as_one() {
    let puppet = Puppet::new();
    drop(database(&puppet));
    puppet.pin(&["--write", "project", "--effects", "draft", "--env", CONNECT]);
    let mut talk = puppet.talk("rows");
    for statement in ["INSERT INTO t VALUES (2)", "PRAGMA wal_checkpoint", "INSERT INTO t VALUES (4)"] {
        talk.act(&format!("db.execute({statement:?})"), "drafted");
    }
    puppet.approve_run("rows", 0);
    assert_eq!(talk.ask("look", SUM), "7");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_database_never_lands_beside_a_log_that_its_call_did_not_see() {
    let puppet = Puppet::pinned("ask", &[]);
    drop(database(&puppet));
    let staged =
        puppet.run("act", "db = sqlite3.connect(W/'a.db'); db.execute('CREATE TABLE more(n)'); db.close()", "staged");
    puppet.operator.write("a.db-wal", "what a crashed program has left");
    assert_has(&puppet.operator.refused(&["approve", text(&staged["id"])], "conflict"), "a.db-wal");
    fs::remove_file(puppet.operator.workspace.join("a.db-wal")).unwrap();
    puppet.operator.ok(&["approve", text(&staged["id"])]);
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_name_that_only_looks_like_a_side_file_lands() {
    let puppet = Puppet::pinned("auto", &[]);
    drop(database(&puppet));
    puppet.operator.write("trip", "is no database, however long it is");
    puppet.run("act", "(W/'trip-shm').write_text('a'); (W/'a.db-journal').mkdir()", "landed");
    assert!(puppet.operator.has("trip-shm") && puppet.operator.has("a.db-journal"));
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_runs_undo_takes_back_its_rows_with_the_checkpoint_that_its_server_made_as_it_exited() {
    let puppet = Puppet::new();
    drop(database(&puppet));
    puppet.pin(&["--write", "project", "--effects", "auto", "--env", CONNECT, "--env", "ON_EXIT=db.close()"]);
    let (first, mut talk) = (snapshot(&puppet.operator.workspace), puppet.talk("rows"));
    talk.act("db.execute('INSERT INTO t VALUES (2)')", "landed");
    talk.0.close();
    assert!(!puppet.operator.has("a.db-wal"));
    puppet.operator.ok(&["undo", "--run", "rows"]);
    assert_eq!(snapshot(&puppet.operator.workspace), first);
}
