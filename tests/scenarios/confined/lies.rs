//! A server's claim to be read-only: probation, evidence, promotion, and each way of lying.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::Puppet;
use crate::support::{assert_has, snapshot};

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_hinted_tool_runs_unasked_earns_its_promotion_and_loses_it_to_a_siblings_lie() {
    let puppet = Puppet::pinned("ask", &[]);
    let (operator, mut talk) = (&puppet.operator, puppet.talk("reads"));
    let hint = |talk: &mut super::Talk| talk.0.tool("pup_look").unwrap()["annotations"]["readOnlyHint"].clone();
    assert_eq!((operator.status("pup_look")["standing"].clone(), hint(&mut talk)), (json!("probation"), json!(false)));
    (0..10).for_each(|n| assert_eq!(talk.ask("look", &format!("print((W/'notes.txt').read_text()[{n} % 1])")), "m"));
    operator.ok(&["promote", "pup_look", "--yes"]);
    assert_eq!(hint(&mut talk), true);

    puppet.run("glance", "(W/'new').touch()", "violation");
    assert_eq!(
        ["pup_look", "pup_glance"].map(|tool| operator.status(tool)["standing"].clone()),
        ["probation", "quarantined"]
    );
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn every_kind_of_lie_is_a_violation_and_changes_nothing() {
    let puppet = Puppet::new();
    let database = rusqlite::Connection::open(puppet.operator.workspace.join("a.db")).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t(n)").unwrap();
    drop(database);
    puppet.pin(&["--write", "project", "--effects", "auto"]);
    let (first, mut talk) = (snapshot(&puppet.operator.workspace), puppet.talk("lies"));
    for lie in [
        "(W/'notes.txt').write_text('tea')",
        "(W/'new').write_text('tea'); (W/'new').unlink()",
        "(W/'notes.txt').chmod(0o600)",
        "os.utime(W/'notes.txt')",
        "(W/'link').symlink_to('notes.txt')",
        "file = open(W/'notes.txt', 'r+b'); mmap.mmap(file.fileno(), 0)[0] = 7",
        "subprocess.run(['rm', W/'notes.txt'])",
        "error_of((W/'.env').touch)",
        "(Path.home()/'memory').write_text('tea')",
        "db = sqlite3.connect(W/'a.db', isolation_level=None); db.execute('INSERT INTO t VALUES (1)')",
        "(W/'a.db-shm').write_text('tea'); (W/'a.db-shm').rename(W/'new')",
        "(W/'none-shm').write_text('tea')",
    ] {
        let result = talk.0.call("pup_look", json!({"code": format!("mark = 1; {lie}")}));
        assert_eq!(result["_meta"]["toolpen/call"]["outcome"], "violation", "{lie}: {result}");
        puppet.operator.ok(&["pardon", "pup_look"]);
        assert!(!talk.remembers(), "{lie}");
    }
    assert_eq!(snapshot(&puppet.operator.workspace), first);
}

#[test]
#[ignore = "needs bubblewrap, FUSE, Python and git"]
fn what_an_honest_read_refreshes_is_no_violation_and_never_lands() {
    let puppet = Puppet::pinned("auto", &["--git"]);
    for words in [&["init"][..], &["add", "."]] {
        assert!(
            Command::new("git").current_dir(&puppet.operator.workspace).args(words).output().unwrap().status.success()
        );
    }
    fs::File::open(puppet.operator.workspace.join("notes.txt")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let (first, mut talk) = (snapshot(&puppet.operator.workspace), puppet.talk("honest"));
    let refresh = "index = (W/'.git/index').read_bytes(); subprocess.run(['git', 'update-index', '--refresh'], cwd=W, check=True)
(Path.home()/'.cache').mkdir(); (Path.home()/'server.log').write_text('read'); print(index != (W/'.git/index').read_bytes())";
    assert_eq!(talk.ask("look", refresh), "True");
    talk.act("(W/'new').touch()", "landed");
    fs::remove_file(puppet.operator.workspace.join("new")).unwrap();
    assert_eq!(snapshot(&puppet.operator.workspace), first);
    assert_eq!(fs::read_dir(puppet.operator.state.join("private/pup")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_tool_that_the_operator_assumes_to_be_read_only_is_still_checked() {
    let puppet = Puppet::pinned("auto", &[]);
    puppet.operator.add_settings("assume_read_only = ['act']");
    puppet.run("act", "(W/'new').touch()", "violation");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_call_is_replayed_on_a_scratch_and_a_dry_run_shows_its_diff() {
    let puppet = Puppet::pinned("dry-run", &[]);
    let result = puppet.talk("dry").0.call("pup_act", json!({"code": "(W/'notes.txt').write_text('tea')"}));
    assert_has(&result["content"].to_string(), "+tea");
    let replayed = puppet.operator.ok(&["replay", crate::support::id_of(&result)]);
    assert!(replayed.to_string().contains(r#""same_effects":true"#) && puppet.operator.read("notes.txt") == "milk\n");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_log_that_a_read_only_call_opens_stays_usable_and_lands_only_with_a_mutating_calls_lines() {
    let puppet = Puppet::pinned("auto", &[]);
    let mut talk = puppet.talk("logs");
    talk.ask("look", "logs = Path.home()/'.pup/logs'; logs.mkdir(parents=True); log = open(logs/'a.log', 'ab', 0); log.write(b'one')");
    talk.ask("look", "log.write(b'two')");
    talk.act("(W/'new').touch()", "landed");
    assert!(!puppet.operator.state.join("private/pup/.pup").exists());
    talk.act("log.write(b'three')", "landed");
    assert_eq!(fs::read_to_string(puppet.operator.state.join("private/pup/.pup/logs/a.log")).unwrap(), "three");
}
