//! A server's process: when it is started again, its limits, and its end.

use serde_json::json;

use super::{Puppet, is_any_running};
use crate::support::{assert_has, snapshot, text, wait_until};

const WRITE: &str = "mark = 1; (W/'notes.txt').write_text('tea')";

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_server_keeps_its_memory_only_while_that_fits_the_disk() {
    let puppet = Puppet::pinned("auto", &[]);
    let mut talk = puppet.talk("memory");
    let landed = talk.act(WRITE, "landed");
    talk.act("raise ValueError()", "failed");
    assert!(talk.remembers());
    puppet.operator.ok(&["undo", &landed]);
    assert!(!talk.remembers());

    talk.act(&format!("{WRITE}; raise ValueError()"), "failed");
    assert!(!talk.remembers());
    talk.act(WRITE, "landed");
    puppet.operator.ok(&["undo", "--run", "memory"]);
    assert!(!talk.remembers() && puppet.operator.read("notes.txt") == "milk\n");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_server_is_started_again_when_its_change_is_staged_and_when_that_is_approved() {
    let puppet = Puppet::pinned("ask", &[]);
    let mut talk = puppet.talk("staged");
    let staged = talk.act(WRITE, "staged");
    assert!(!talk.remembers());
    talk.ask("look", "mark = 1");
    puppet.operator.ok(&["approve", &staged]);
    assert!(!talk.remembers());
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn each_draft_has_a_process_of_its_own() {
    let puppet = Puppet::pinned("draft", &[]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let options = toolpen::Host::options().state(&puppet.operator.state);
    let host = runtime.block_on(options.open(&puppet.operator.dir)).unwrap();
    let [first, second] = ["first", "second"].map(|client| host.new_run(client).unwrap());
    let ask = |run: &toolpen::Host, tool, code| runtime.block_on(run.call(tool, json!({"code": code}))).unwrap().text();
    let look = "print('mark' in globals(), (W/'notes.txt').read_text())";
    assert_has(&ask(&first, "pup_act", WRITE), "Drafted");
    assert_eq!([ask(&first, "pup_look", look), ask(&second, "pup_look", look)], ["True tea", "False milk"]);
    runtime.block_on(host.reject_run(first.run_id())).unwrap();
    assert_eq!(ask(&first, "pup_look", look), "False milk");

    let script = puppet.operator.path("code/puppet.py").display().to_string();
    assert!(is_any_running(&script));
    drop((host, first, second));
    wait_until("they end with the host", || !is_any_running(&script));
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn calls_that_arrive_together_run_one_at_a_time_each_with_its_own_changes() {
    let puppet = Puppet::pinned("auto", &[]);
    let mut talk = puppet.talk("together");
    let mut send =
        |tool: &str, code: &str| talk.0.send("tools/call", json!({"name": tool, "arguments": {"code": code}}));
    // The server answers no second call before its first, so it is the host that must keep their files apart.
    let slow = |name| format!("time.sleep(0.05); (W/'{name}').touch()");
    let sent = [
        send("pup_act", &slow("a")),
        send("pup_look", "time.sleep(0.1)"),
        send("pup_act", &slow("b")),
        send("pup_glance", "pass"),
    ];
    let outcomes = sent.map(|id| talk.0.reply(id)["result"]["_meta"]["toolpen/call"]["outcome"].clone());
    assert_eq!(outcomes, ["landed", "ok", "landed", "ok"]);
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_call_that_times_out_ends_its_process_so_that_it_writes_nothing_later() {
    let puppet = Puppet::pinned("auto", &[]);
    puppet.operator.add_settings("limits.timeout = \"500ms\"");
    let mut talk = puppet.talk("slow");
    let failure = talk.0.fails("pup_look", json!({"code": "mark = 1; time.sleep(0.7); (W/'late').touch()"}));
    assert!(failure.contains("`timeout`") && !failure.contains("may have acted"), "{failure}");
    assert!(!talk.remembers() && !puppet.operator.has("late"));
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn memory_and_processes_are_capped_over_all_that_a_server_starts() {
    let puppet = Puppet::pinned("auto", &[]);
    puppet.operator.add_settings("limits = { process_memory = \"100MiB\", processes = 16, tmp_bytes = \"1MiB\" }");
    let hog = "subprocess.Popen([sys.executable, '-c', 'import time; held = b\"x\" * 40_000_000; time.sleep(20)'])";
    for (code, limit) in [
        (format!("[{hog} for _ in range(4)]; time.sleep(20)"), "limit_process_memory"),
        (
            "[error_of(lambda: subprocess.Popen(['sleep', '20'])) for _ in range(20)]; time.sleep(20)".to_owned(),
            "limit_processes",
        ),
    ] {
        assert_eq!(puppet.run("act", &code, "failed")["code"], limit);
    }
    let fill =
        "print(*[error_of(lambda: Path(top, 'big').write_bytes(bytes(2 << 20))) for top in ['/tmp', '/dev/shm']])";
    assert_eq!(puppet.prints(fill), "ENOSPC ENOSPC");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_kill_in_mid_call_leaves_no_change_no_process_and_no_mount() {
    let puppet = Puppet::pinned("auto", &[]);
    let (first, mut talk) = (snapshot(&puppet.operator.workspace), puppet.talk("killed"));
    let daemon = puppet.operator.path("daemon").display().to_string();
    let code = format!(
        "{WRITE}\nsubprocess.run(['setsid', '--fork', 'sh', '-c', 'trap \"\" TERM HUP; sleep 100; :', {daemon:?}])\ntime.sleep(100)"
    );
    talk.0.send("tools/call", json!({"name": "pup_act", "arguments": {"code": code}}));
    wait_until("its daemon runs", || is_any_running(&daemon));
    let top = puppet.operator.path("").display().to_string();
    assert!(!std::fs::read_to_string("/proc/self/mountinfo").unwrap().contains(&top));

    talk.0.child.kill().unwrap();
    let killed = std::time::Instant::now();
    wait_until("all its processes are gone", || !is_any_running(&top));
    assert!(killed.elapsed().as_secs() < 90, "they only ended by themselves");
    assert_eq!(snapshot(&puppet.operator.workspace), first);
    assert_eq!(text(&puppet.operator.calls(&[])[0]["code"]), "unfinished");
    puppet.run("act", WRITE, "landed");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_server_that_crashes_fails_its_call_and_is_started_again_and_one_that_is_unpinned_ends() {
    let puppet = Puppet::pinned("auto", &[]);
    let mut talk = puppet.talk("crash");
    assert_has(&talk.0.fails("pup_act", json!({"code": format!("{WRITE}; os._exit(1)")})), "has exited");
    assert!(!talk.remembers() && puppet.operator.read("notes.txt") == "milk\n");
    puppet.operator.ok(&["unpin", "pup"]);
    wait_until("it is gone", || !is_any_running(&puppet.operator.path("code").display().to_string()));
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn a_server_is_started_again_when_another_process_has_landed_one_of_its_calls() {
    let puppet = Puppet::pinned("auto", &["--env", "ON_START=kept = (W/'notes.txt').read_text()"]);
    let mut talks = ["a", "b"].map(|run| puppet.talk(run));
    talks.iter_mut().for_each(|talk| drop(talk.ask("look", "pass")));
    talks.iter_mut().for_each(|talk| drop(talk.act("kept += '+'; (W/'notes.txt').write_text(kept)", "landed")));
    assert_eq!(puppet.operator.read("notes.txt"), "milk\n++");
}

#[test]
#[ignore = "needs bubblewrap, FUSE and Python"]
fn the_start_or_the_log_of_another_process_starts_no_server_again() {
    for keep in ["whole", "hashes"] {
        let puppet = Puppet::pinned("auto", &["--env", "ON_START=open(W/'starts', 'a').write('.')"]);
        puppet.operator.add_settings(&format!("[ledger]\nkeep = '{keep}'"));
        let [mut first, mut second] = ["a", "b"].map(|run| puppet.talk(run));
        first.ask("look", "mark = 1");
        second.act("open(Path.home()/'a.log', 'a').write('.')", "landed");
        assert!(first.remembers(), "{keep}");
    }
}
