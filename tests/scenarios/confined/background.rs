//! What a server writes at its start, between calls and as it exits.

use serde_json::json;

use super::Puppet;
use crate::support::{text, wait_until};

const AT_START: &str = "ON_START=(W/'started').exists() or (W/'started').write_text('yes')";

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
        let later = "def later():\n while not (W/'go').exists(): time.sleep(0.7)\n (W/'late').touch()\nthreading.Thread(target=later).start()";
        talk.ask("look", later);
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
