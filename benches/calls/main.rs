//! What a call costs, as ratios from one run: `cargo bench`, or `cargo bench -- PART...`. docs/performance.md says what
//! each part needs. Every check and all recording stay on.
//!
//! The two sides of a ratio take turns, so that a change in the machine's load falls on both.

mod bare;
mod confined;
mod console;
mod crowd;
mod drafts;
mod fleet;
mod growth;
mod landing;
mod library;
mod peer;
#[path = "../../tests/scenarios/support/postgres.rs"]
mod postgres;
mod runs;
mod scale;
mod scripts;
mod search;
mod server;
mod setup;
mod sharing;
mod size;
mod soak;
mod sources;
mod task;

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolpen::{Host, Outcome};

const PARTS: [&str; 17] = [
    "task", "search", "peer", "sharing", "library", "landing", "size", "scripts", "confined", "scale", "growth",
    "drafts", "runs", "crowd", "fleet", "console", "soak",
];

#[tokio::main]
async fn main() {
    let asked: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    assert!(asked.iter().all(|word| PARTS.contains(&word.as_str())), "the parts are {PARTS:?}");
    println!("{:<46} {:>10}  {:<36} {:>10} {:>8}", "median of", "toolpen", "against", "", "ratio");
    for part in PARTS.into_iter().filter(|part| asked.is_empty() || asked.iter().any(|word| word == part)) {
        match part {
            "peer" => peer::run(),
            "library" => library::run().await,
            "scripts" => scripts::run().await,
            "confined" => confined::run(),
            "task" => task::run(),
            "search" => search::run(),
            "sharing" => sharing::run(),
            "size" => size::run(),
            "scale" => scale::run().await,
            "growth" => growth::run().await,
            "landing" => landing::run().await,
            "drafts" => drafts::run().await,
            "runs" => runs::run(),
            "crowd" => crowd::run(),
            "fleet" => fleet::run().await,
            "console" => console::run(),
            _ => soak::run(),
        }
    }
}

async fn read(host: &Host, tool: &str) -> Duration {
    read_page(host, tool, "page.txt").await
}

async fn read_page(host: &Host, tool: &str, path: &str) -> Duration {
    let started = Instant::now();
    let call = host.call(tool, json!({"path": path})).await.unwrap();
    let elapsed = started.elapsed();
    assert_eq!(call.result().and_then(Value::as_str).map(str::len), Some(4096), "{:?}", call.error());
    elapsed
}

async fn act(host: &Host, step: Value) -> Duration {
    let started = Instant::now();
    let call = host.call("edited_act", json!({"steps": [step]})).await.unwrap();
    assert_eq!(call.outcome(), Outcome::Landed, "{:?}", call.error());
    started.elapsed()
}

/// What a command prints. It must succeed.
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn median<T: Copy + PartialOrd>(values: &[T]) -> T {
    let mut values = values.to_vec();
    values.sort_by(|a, b| a.partial_cmp(b).unwrap());
    values[values.len() / 2]
}

fn report(what: &str, ours: &[Duration], against: &str, theirs: &[Duration]) {
    let [ours, theirs] = [ours, theirs].map(median);
    row(what, format!("{ours:.1?}"), against, format!("{theirs:.1?}"), ours.div_duration_f64(theirs));
}

fn report_in(unit: &str, what: &str, ours: &[f64], against: &str, theirs: &[f64]) {
    let [ours, theirs] = [ours, theirs].map(median);
    row(what, format!("{ours:.1}{unit}"), against, format!("{theirs:.1}{unit}"), ours / theirs);
}

fn row(what: &str, ours: String, against: &str, theirs: String, ratio: f64) {
    println!("{what:<46} {ours:>10}  {against:<36} {theirs:>10} {ratio:>7.2}x");
}
