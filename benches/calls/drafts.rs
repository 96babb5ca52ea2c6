//! Whether a call costs more on a large draft.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;
use toolpen::{Host, Outcome};

use crate::library::in_turn;
use crate::setup::Bench;
use crate::{report, time};

const FILES: usize = 1000;

pub async fn run() {
    let bench = Bench::with_packs(&["edited"]);
    let settings = fs::read_to_string(bench.path("toolpen.toml")).unwrap();
    fs::write(bench.path("toolpen.toml"), settings.replace("\"auto\"", "\"draft\"")).unwrap();
    let host = bench.host().await;
    let [large, empty] = [(); 2].map(|()| host.new_run("bench").unwrap());
    for file in 0..FILES {
        write(&large, &format!("{file}.txt"), file).await;
    }

    let command = |run: &Host| {
        let line = format!(r#"call edited_read --run {} --args {{"path":"page.txt"}}"#, run.run_id());
        time(|| drop(bench.run(&line)))
    };
    let (on_large, on_empty): (Vec<_>, Vec<_>) = (0..20).map(|_| (command(&large), command(&empty))).unzip();
    report("a new process's read, on 1,000 files", &on_large, "on an empty draft", &on_empty);

    let [on_large, on_empty] = in_turn([&large, &empty].map(|run| (run, &["edited_read"][..])), async || ()).await;
    report("a read, on a draft of 1,000 files", &on_large.waits, "on an empty one", &on_empty.waits);

    let [mut on_large, mut on_empty, mut on_small, mut drafted, mut real] = [const { Vec::new() }; 5];
    for round in 0..200 {
        on_large.push(write(&large, &format!("{round}.txt"), FILES + round).await);
        // A run's first call does more than a later one, so the second is the harder measure.
        let new = host.new_run("bench").unwrap();
        on_empty.push(write(&new, "new.txt", round).await);
        on_small.push(write(&new, "new.txt", round + 1).await);
    }
    report("a write, on a draft of 1,000 files", &on_large, "on an empty one", &on_empty);
    report("a write, on a draft of 1,000 files", &on_large, "on one of a single file", &on_small);
    write(&large, "page.txt", 0).await;
    for _ in 0..2000 {
        drafted.push(crate::read(&large, "edited_read").await);
        real.push(crate::read(&empty, "edited_read").await);
    }
    report("a read of a file in that draft", &drafted, "of a real one, on an empty draft", &real);
}

async fn write(run: &Host, path: &str, number: usize) -> Duration {
    let steps = json!({"steps": [["write", format!("/workspace/{path}"), format!("{number:4096}")]]});
    let started = Instant::now();
    let call = run.call("edited_act", steps).await.unwrap();
    assert_eq!(call.outcome(), Outcome::Drafted, "{:?}", call.error());
    started.elapsed()
}
