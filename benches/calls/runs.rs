//! What a run with a workspace costs, on one server over stdio.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::server::Server;
use crate::setup::Bench;
use crate::{report, report_in};

const RUNS: usize = 1000;
const ROUNDS: usize = 10;

pub fn run() {
    let benches = [(); 2].map(|()| with_users(RUNS + 1));
    let [mut one, mut many] = benches.each_ref().map(Server::start);
    for server in [&mut one, &mut many] {
        (0..2 * RUNS).for_each(|_| _ = read(server, RUNS));
    }
    let before = many.status("VmRSS");
    let started: Vec<Duration> = (0..RUNS).map(|run| list(&mut many, run) + read(&mut many, run)).collect();
    let (mut among_many, mut in_one) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        among_many.extend((0..RUNS).map(|run| read(&mut many, run)));
        in_one.extend((0..RUNS).map(|_| read(&mut one, RUNS)));
    }
    report("a new run: its listing and its first read", &started, "the target", &[Duration::from_millis(5)]);
    let each = (many.status("VmRSS") - before) / RUNS as f64;
    report_in(" KiB", "  its memory, after 11 reads", &[each], "the target", &[100.0]);
    report("a read among 1,000 live runs", &among_many, "in one", &in_one);
    let shared: Vec<_> = (0..RUNS).map(|_| timed(&mut one, "tools/call", reading("0/page.txt"))).collect();
    report("a read in a named run", &in_one, "in a run with no name", &shared);
}

/// The pack `users`, on a folder with a subfolder for each of so many users.
pub fn with_users(count: usize) -> Bench {
    let bench = Bench::with_packs(&["users"]);
    (0..count).for_each(|user| bench.mount(&format!("users/{user}")));
    rustix::fs::sync();
    bench
}

pub fn reading(path: &str) -> Value {
    json!({"name": "users_read", "arguments": {"path": path}})
}

fn list(server: &mut Server, run: usize) -> Duration {
    timed(server, "tools/list", in_run(json!({}), run))
}

fn read(server: &mut Server, run: usize) -> Duration {
    timed(server, "tools/call", in_run(reading("page.txt"), run))
}

pub fn in_run(mut params: Value, run: usize) -> Value {
    params["_meta"]["toolpen/run"] = json!({"id": run.to_string(), "within": run.to_string()});
    params
}

fn timed(server: &mut Server, method: &str, params: Value) -> Duration {
    let started = Instant::now();
    server.request(method, params);
    let reply = server.receive();
    let elapsed = started.elapsed();
    assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
    elapsed
}
