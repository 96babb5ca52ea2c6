//! Real kills and a full disk, in the real binary. The next command of any kind finishes or reverses the work.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::landing::{furnish, renovation};
use crate::runs::{self, Agent, RUN};
use crate::support::{Operator, Output, assert_has, snapshot, text, wait_until};

#[test]
fn after_a_kill_in_mid_landing_or_mid_undo_the_next_command_leaves_all_or_nothing() {
    let operator = Operator::with_probe("auto");
    let files = || snapshot(&operator.workspace).len();
    let kill_when = |args: &[&str], is_due: &dyn Fn() -> bool| {
        let mut child = operator.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !is_due() && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        operator.ok(&["list"]);
        operator.calls(&[]).remove(0)
    };
    let many = json!({"steps": [["many", "/workspace/d", "1500"]]}).to_string();
    let is_staging = || operator.state.join("changes/journal").exists();
    for is_due in
        [&is_staging as &dyn Fn() -> bool, &|| operator.has("d/0.txt"), &|| operator.has("d/999.txt"), &|| false]
    {
        let call = kill_when(&["call", "probe_act", "--args", &many], is_due);
        if call["outcome"] == "landed" {
            assert_eq!(files(), 1501);
            let id = text(&call["id"]);
            if kill_when(&["undo", id], &|| !operator.has("d/999.txt"))["fate"] == "landed" {
                assert_eq!(files(), 1501);
                operator.ok(&["undo", id]);
            }
        }
        assert_eq!(files(), 0);
    }
}

/// Runs a command under `strace`, and gives whether it got as far as the fault.
fn inject(operator: &Operator, syscall: &str, fault: &str, args: &[&str]) -> (Output, bool) {
    let (log, inject) = (operator.path("strace.log"), format!("--inject=?{syscall}:{fault}"));
    let strace = ["strace", "-f", "-o", log.to_str().unwrap(), &format!("--trace=?{syscall}"), &inject];
    let output = Output::of(&mut operator.wrapped(&strace, args), b"");
    let trace = fs::read_to_string(&log).unwrap();
    (output, trace.contains("(INJECTED)") || trace.contains("killed by SIGKILL"))
}

/// As [`inject_at_every_step`], for the approval of a draft and the undo of its run.
fn inject_into_a_run(syscalls: &str, fault: &str) {
    let (operator, auto) = (runs::project("draft"), runs::project("auto"));
    operator.add_settings("[limits]\nrepeats_per_minute = 100000");
    Agent::of(&auto).renovate();
    let (old, new, mut injected) = (snapshot(&operator.workspace), snapshot(&auto.workspace), 0);
    let mut agent = Agent::of(&operator);
    for syscall in syscalls.split(' ') {
        for step in 1.. {
            agent.renovate();
            let (digest, before) = (runs::shown(&operator)["digest"].take(), injected);
            let approve = ["approve", "--run", RUN, "--digest", text(&digest)];
            for (args, fate, from, to) in
                [(&approve[..], "landed", &old, &new), (&["undo", "--run", RUN], "undone", &new, &old)]
            {
                let (output, was_injected) = inject(&operator, syscall, &format!("{fault}:when={step}"), args);
                injected += usize::from(was_injected);
                let calls = operator.ok(&["calls", "--limit", "10"])["calls"].take();
                // The agent's server may have found the journal first, and a reader does not wait for it.
                wait_until("the work is settled", || !operator.state.join("changes/journal").exists());
                let done = calls.as_array().unwrap().iter().filter(|call| call["fate"] == fate).count();
                let context = format!("{args:?}, {syscall} {step}: {}", output.stderr);
                assert!(done == 10 || (done == 0 && output.status != 0), "{done} calls are {fate}. {context}");
                assert_eq!(&snapshot(&operator.workspace), if done == 10 { to } else { from }, "{context}");
                if done == 0 {
                    operator.ok(args);
                }
            }
            if injected == before {
                break;
            }
        }
    }
    assert!(injected > 40, "only {injected} faults were injected");
    operator.ok(&["verify", "--ledger"]);
}

/// Runs a landing and its undo again and again under `strace`, which injects `fault` at each call of `syscall` in turn.
fn inject_at_every_step(syscalls: &str, fault: &str) {
    let operator = Operator::with_probe("ask");
    furnish(&operator);
    let old = snapshot(&operator.workspace);
    let stage = || text(&operator.steps("probe_act", renovation(), "staged")["id"]).to_owned();
    operator.add_settings("[limits]\ncalls_per_minute = 100000");
    let first = stage();
    operator.ok(&["approve", &first]);
    let new = snapshot(&operator.workspace);
    operator.ok(&["undo", &first]);

    let mut injected = 0;
    for syscall in syscalls.split(' ') {
        for step in 1.. {
            let (id, before) = (stage(), injected);
            for (command, fate, from, to) in [("approve", "landed", &old, &new), ("undo", "undone", &new, &old)] {
                let (output, was_injected) =
                    inject(&operator, syscall, &format!("{fault}:when={step}"), &[command, &id]);
                injected += usize::from(was_injected);

                let is_done = operator.ok(&["show", &id])["fate"] == fate;
                assert_eq!(
                    &snapshot(&operator.workspace),
                    if is_done { to } else { from },
                    "{command}, {syscall} {step}: {}",
                    output.stderr
                );
                assert!(is_done || output.status != 0, "{command} claimed success at {syscall} {step}");
                if !is_done {
                    operator.ok(&[command, &id]);
                }
            }
            if injected == before {
                break;
            }
        }
    }
    assert!(injected > 40, "only {injected} faults were injected");
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_every_system_call_of_landing_and_undo_leaves_all_or_nothing() {
    inject_at_every_step(
        "rename renameat renameat2 mkdirat unlink unlinkat write pwrite64 fchmod fsync fdatasync",
        "signal=KILL",
    );
}

#[test]
#[ignore = "needs strace"]
fn a_full_disk_at_every_system_call_of_landing_and_undo_leaves_all_or_nothing() {
    // Not `write`, which Tokio uses to wake its threads. The unit tests of landing fill the disk at those steps.
    inject_at_every_step("rename renameat renameat2 mkdirat pwrite64 fsync fdatasync", "error=ENOSPC");
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_every_system_call_of_a_runs_approval_and_undo_leaves_all_or_nothing() {
    inject_into_a_run(
        "rename renameat renameat2 mkdirat unlink unlinkat write pwrite64 fchmod fsync fdatasync",
        "signal=KILL",
    );
}

#[test]
#[ignore = "needs strace"]
fn a_full_disk_at_every_system_call_of_a_runs_approval_and_undo_leaves_all_or_nothing() {
    inject_into_a_run("rename renameat renameat2 mkdirat pwrite64 fsync fdatasync", "error=ENOSPC");
}

#[test]
#[ignore = "needs strace"]
fn recovery_names_the_run_whose_undo_was_cut_short() {
    let operator = runs::project("auto");
    Agent::of(&operator).renovate();
    let renovated = snapshot(&operator.workspace);
    assert!(inject(&operator, "renameat2", "signal=KILL:when=2", &["undo", "--run", RUN]).1);
    assert_ne!(snapshot(&operator.workspace), renovated);
    assert_has(&operator.run(&["calls"]).stderr, "reversed the interrupted decision `undo` on the run task");
    assert_eq!(snapshot(&operator.workspace), renovated);
}

#[test]
#[ignore = "needs strace"]
fn all_that_recovery_needs_is_on_the_disk_before_a_file_is_replaced() {
    let operator = Operator::with_probe("auto");
    operator.write("page", "old");
    let (log, steps) = (operator.path("strace.log"), r#"{"steps": [["write", "/workspace/page", "new"]]}"#);
    let strace = ["strace", "-fy", "-o", log.to_str().unwrap(), "--trace=fsync,fdatasync,?rename,renameat,renameat2"];
    assert_eq!(Output::of(&mut operator.wrapped(&strace, &["call", "probe_act", "--args", steps]), b"").status, 0);
    let trace = fs::read_to_string(log).unwrap();
    // The journal is renamed into place as staging begins, and again once it is durable.
    let [_, staging, rest] = trace.splitn(3, "/changes/journal\"").collect::<Vec<_>>()[..] else { panic!("{trace}") };
    let (before_swap, after_swap) = rest.split_once("RENAME_EXCHANGE").unwrap();
    let syncs = |part: &str, file: &str| part.lines().any(|line| line.contains("sync(") && line.contains(file));
    for file in ["/project/.toolpen-", "/changes/1-", "/changes/journal.", "/ledger.sqlite-wal>"] {
        assert!(syncs(staging, file), "{file} in {trace}");
    }
    assert!(syncs(before_swap, "/changes>"), "{trace}");
    assert!(syncs(after_swap, "/project>") && syncs(after_swap, "/ledger.sqlite-wal>"), "{trace}");
}
