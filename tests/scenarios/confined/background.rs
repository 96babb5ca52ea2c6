//! What a server writes at its start, between calls and as it exits.

use serde_json::json;

use super::{Puppet, is_any_running};
use crate::support::{Console, text, wait_until};

const AT_START: &str = "ON_START=(W/'started').exists() or (W/'started').write_text('yes')";
/// Begins a function that goes on once the test has made the file `go`.
const AFTER_GO: &str = "def later():\n while not (W/'go').exists(): time.sleep(0.7)";

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_write_at_the_start_is_a_call_of_its_own_and_never_a_read_only_tools() {
    let puppet = Puppet::pinned("auto", &["--env", AT_START]);
    assert!(!puppet.operator.has("started"), "a pin lands nothing");
    puppet.run("look", "assert (W/'started').exists()", "ok");
    let own = puppet.own_calls();
    assert_eq!(
        (own.len(), &own[0]["outcome"], &own[0]["arguments"]),
        (1, &json!("landed"), &json!({"when": "at its start"}))
    );
    puppet.operator.ok(&["undo", text(&own[0]["id"])]);
    assert!(!puppet.operator.has("started"));
    assert_eq!(puppet.operator.call("pup__background", json!({}))["code"], "unknown_tool");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_write_at_the_start_that_waits_is_seen_by_the_server_alone_and_does_not_pile_up() {
    let puppet = Puppet::pinned("ask", &["--env", AT_START]);
    let fates = || Vec::from_iter(puppet.own_calls().iter().map(|call| text(&call["fate"]).to_owned()));
    puppet.run("look", "pass", "ok");
    let mut talk = puppet.talk("waiting");
    assert_eq!(talk.ask("look", "mark = 1; print((W/'started').read_text())"), "yes");
    assert!(talk.remembers() && !puppet.operator.has("started"));
    assert_eq!(fates(), ["superseded", "pending"]);

    let change = talk.act("(W/'started').write_text((W/'started').read_text() + ', and more')", "staged");
    puppet.operator.ok(&["approve", &change]);
    assert_eq!((puppet.operator.read("started"), fates()), ("yes, and more".into(), vec!["superseded".to_owned(); 2]));
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn writes_at_the_start_do_not_pile_up_in_a_ledger_that_keeps_only_hashes() {
    let puppet = Puppet::pinned("ask", &["--env", AT_START]);
    puppet.operator.add_settings("[ledger]\nkeep = 'hashes'");
    puppet.run("look", "pass", "ok");
    puppet.run("look", "pass", "ok");
    assert_eq!(Vec::from_iter(puppet.own_calls().iter().map(|call| text(&call["fate"]))), ["superseded", "pending"]);
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_waiting_write_never_overwrites_what_a_person_has_put_there_since() {
    let puppet = Puppet::pinned("ask", &["--env", AT_START]);
    let mut talk = puppet.talk("waiting");
    talk.ask("look", "pass");
    puppet.operator.write("started", "mine");
    puppet.operator.ok(&["approve", &talk.act("(W/'other').touch()", "staged")]);
    assert_eq!(puppet.operator.read("started"), "mine");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_write_between_calls_is_recorded_under_the_pins_effects_without_another_call() {
    for (effects, outcome) in [("auto", "landed"), ("ask", "staged"), ("draft", "drafted"), ("dry-run", "dry-run")] {
        let puppet = Puppet::pinned(effects, &[]);
        let mut talk = puppet.talk("later");
        talk.ask("look", &format!("{AFTER_GO}\n (W/'late').touch()\nthreading.Thread(target=later).start()"));
        puppet.operator.write("go", "");
        wait_until("it is on record", || puppet.own_calls().first().is_some_and(|call| call["outcome"] == outcome));
        assert_eq!((&puppet.own_calls()[0]["run"], puppet.operator.has("late")), (&json!("later"), effects == "auto"));
        assert_eq!(talk.ask("look", "print((W/'late').exists())"), "True");
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn what_a_server_saves_as_it_exits_is_kept_unless_it_crashes() {
    for (last, is_kept) in [("pass", true), ("os._exit(3)", false)] {
        let save =
            format!("ON_EXIT=print('saving', file=sys.stderr, flush=True); (W/'saved').write_text('all'); {last}");
        let puppet = Puppet::pinned("auto", &["--env", &save]);
        puppet.run("look", "pass", "ok");
        assert_eq!((puppet.operator.has("saved"), puppet.own_calls().len()), (is_kept, 1));
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn the_private_home_lasts_and_nobody_is_asked_about_what_a_server_does_there_by_itself() {
    let count = "ON_START=open(Path.home()/'starts', 'a').write('.')";
    let puppet = Puppet::pinned("ask", &["--env", count]);
    let read = "print((Path.home()/'starts').read_text())";
    assert_eq!([puppet.prints(read), puppet.prints(read)], [".", ".."]);
    puppet.run("act", "(Path.home()/'starts').unlink()", "staged");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn what_a_server_saves_from_a_memory_that_is_out_of_step_waits_for_a_person() {
    let puppet = Puppet::pinned("auto", &["--env", "ON_EXIT=(W/'notes.txt').write_text(globals().get('kept', ''))"]);
    let mut talk = puppet.talk("stale");
    puppet.operator.ok(&["undo", &talk.act("kept = 'tea'; (W/'notes.txt').write_text(kept)", "landed")]);
    talk.0.close();
    assert_eq!((&*puppet.operator.read("notes.txt"), &puppet.own_calls()[0]["outcome"]), ("milk\n", &json!("staged")));
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_save_that_is_under_way_is_cut_neither_by_a_call_nor_by_the_end() {
    let save = "def save(lines):\n with open(W/'saved', 'wb', 0) as file:\n  for _ in range(lines): file.write(b'.'); time.sleep(0.02)";
    let puppet = Puppet::pinned("auto", &["--env", &format!("ON_START={save}"), "--env", "ON_EXIT=save(80)"]);
    let mut talk = puppet.talk("saving");
    let sign = puppet.operator.path("saving").display().to_string();
    let soon = format!(
        "{AFTER_GO}\n save(1); subprocess.Popen(['sh', '-c', 'sleep 9; :', {sign:?}]); save(50)\n\
         threading.Thread(target=later).start()"
    );
    talk.ask("look", &soon);
    puppet.operator.write("go", "");
    wait_until("it is saving", || is_any_running(&sign));
    talk.ask("look", "time.sleep(0.1)");
    assert_eq!(puppet.operator.read("saved").len(), 50);
    talk.0.close();
    assert_eq!(puppet.operator.read("saved").len(), 80);
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_replay_lands_nothing_that_its_server_does_by_itself() {
    let puppet = Puppet::pinned("auto", &["--env", "ON_START=open(W/'starts', 'a').write('.')"]);
    puppet.operator.ok(&["replay", text(&puppet.run("look", "pass", "ok")["id"])]);
    assert_eq!(puppet.operator.read("starts"), ".");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn nobody_is_asked_about_a_log_in_the_private_home_and_it_keeps_no_draft_from_landing() {
    let log = "open(Path.home()/'server.log', 'a').write(str(time.time()))";
    let puppet = Puppet::pinned("ask", &["--env", &format!("ON_START={log}")]);
    puppet.run("act", log, "landed");
    puppet.pin(&["--effects", "draft"]);
    let runs = ["first", "second"].map(|run| (run, puppet.talk(run).act(&format!("(W/'{run}').touch()"), "drafted")));
    for (run, _) in runs {
        puppet.approve_run(run, 0);
    }
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn the_second_of_two_processes_that_save_as_they_exit_waits_for_a_person() {
    let puppet = Puppet::pinned("auto", &["--env", "ON_EXIT=(W/'notes.txt').write_text(globals().get('kept', ''))"]);
    let mut talks = ["a", "b"].map(|run| puppet.talk(run));
    talks.iter_mut().zip(["'a'", "'b'"]).for_each(|(talk, kept)| drop(talk.ask("look", &format!("kept = {kept}"))));
    talks.iter_mut().for_each(|talk| assert!(talk.0.close().success()));
    assert_eq!((&*puppet.operator.read("notes.txt"), &puppet.own_calls()[1]["outcome"]), ("a", &json!("staged")));

    let console = Console::of(&puppet.operator);
    assert!(console.get("/").says(200, "pup__background has changes that wait").link("pup__background").is_none());
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn an_endless_save_refuses_calls_and_never_lands_while_endless_logging_holds_up_nothing() {
    for (file, mode, code) in [("W/'notes.txt'", "r+b", json!("busy")), ("Path.home()/'a.log'", "wb", json!(null))] {
        let puppet = Puppet::pinned("auto", &[]);
        let (mut talk, sign) = (puppet.talk("endless"), puppet.operator.path("writing").display().to_string());
        let write = format!(
            "file = open({file}, '{mode}', 0); file.write(b'.'); subprocess.Popen(['sh', '-c', 'sleep 99; :', {sign:?}])"
        );
        talk.ask("look", &format!("{AFTER_GO}\n {write}\n while True: file.write(b'.'); time.sleep(0.02)\nthreading.Thread(target=later).start()"));
        puppet.operator.write("go", "");
        wait_until("it writes", || is_any_running(&sign));
        talk.0.call("pup_look", json!({"code": ""}));
        assert_eq!(
            (&puppet.operator.calls(&["--tool", "pup_look"])[0]["code"], &*puppet.operator.read("notes.txt")),
            (&code, "milk\n")
        );
        talk.0.child.kill().unwrap();
    }
}
