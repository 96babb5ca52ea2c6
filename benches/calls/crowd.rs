//! Two hundred clients that read and write over HTTP, each in a workspace. The server's threads and memory must level off.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::runs::{in_run, reading, with_users};
use crate::server::status;

const CLIENTS: usize = 200;
const SAMPLES: usize = 10;
const PAUSE: Duration = Duration::from_secs(30);

pub fn run() {
    let bench = with_users(CLIENTS);
    let tokens: Vec<_> = (0..CLIENTS).map(|client| bench.run(&format!("token create client-{client}"))).collect();
    let mut server = bench.command("serve --http 0").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map_while(Result::ok);
    let url = &log.find_map(|line| Some(line.split_once("serving MCP at ")?.1.to_owned())).unwrap();
    let (is_over, calls, failures) = (&AtomicBool::new(false), &AtomicU64::new(0), &AtomicU64::new(0));

    println!("{:>9} {:>9} {:>11} {:>8}", "seconds", "calls", "memory MiB", "threads");
    let used: Vec<[f64; 2]> = thread::scope(|scope| {
        for (client, token) in tokens.iter().enumerate() {
            let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
            scope.spawn(move || {
                for number in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                    let has_succeeded = post(&agent, url, token.trim(), in_run(call(number), client));
                    if has_succeeded { calls } else { failures }.fetch_add(1, Ordering::Relaxed);
                }
            });
        }
        let sample = |number: u32| {
            thread::sleep(PAUSE);
            let [memory, threads] = ["VmRSS", "Threads"].map(|key| status(&server, key).unwrap_or(f64::NAN));
            let (seconds, calls) = ((PAUSE * number).as_secs(), calls.load(Ordering::Relaxed));
            println!("{seconds:>9} {calls:>9} {:>11.1} {threads:>8}", memory / 1024.0);
            [memory, threads]
        };
        let used = (1..=SAMPLES as u32).map(sample).collect();
        is_over.store(true, Ordering::Relaxed);
        used
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(failures.load(Ordering::Relaxed), 0, "every call succeeds");
    for (index, what) in ["memory", "threads"].into_iter().enumerate() {
        let most = |samples: &[[f64; 2]]| samples.iter().map(|used| used[index]).fold(0.0, f64::max);
        let (first, second) = used.split_at(SAMPLES / 2);
        assert!(most(second) <= 1.1 * most(first), "{what} grew from the first half to the second");
    }
}

/// One call in four is a write.
fn call(number: u64) -> Value {
    let write = json!([["write", "/workspace/out.txt", format!("{number:2000}")]]);
    if number % 4 == 3 { json!({"name": "users_act", "arguments": {"steps": write}}) } else { reading("page.txt") }
}

/// Makes a call in MCP's stateless revision. True if it succeeds.
fn post(agent: &ureq::Agent, url: &str, token: &str, mut params: Value) -> bool {
    const REVISION: &str = "2026-07-28";
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = REVISION.into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let request = agent
        .post(url)
        .header("authorization", format!("Bearer {token}"))
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", REVISION)
        .header("mcp-method", "tools/call")
        .header("mcp-name", params["name"].as_str().unwrap_or_default());
    let reply = request.send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string());
    reply.and_then(|mut reply| reply.body_mut().read_to_string()).is_ok_and(|body| body.contains(r#""isError":false"#))
}
