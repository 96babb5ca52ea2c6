//! Calls through the library, against bare Wasmtime and against each other.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use serde_json::json;
use toolpen::Host;

use crate::bare::Bare;
use crate::setup::{Bench, PROBE};
use crate::{read, read_page, report, sources, time};

const ROUNDS: usize = 8;
const CALLS_IN_ROUND: u32 = 2000;

/// One side of a ratio.
#[derive(Default)]
pub struct Side {
    pub waits: Vec<Duration>,
    /// For each round, the CPU time of all threads, by the call.
    work: Vec<Duration>,
}

impl Side {
    /// It ends once the ledger has taken its records in, so that no other side pays for that.
    async fn round(&mut self, mut call: impl AsyncFnMut(u32) -> Duration) {
        let used = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
        let before = used();
        for number in 0..CALLS_IN_ROUND {
            self.waits.push(call(number).await);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
        self.work.push((used() - before) / CALLS_IN_ROUND);
    }
}

/// Each side reads with its tools in turn.
pub async fn in_turn<const N: usize>(sides: [(&Host, &[&str]); N], mut between: impl AsyncFnMut()) -> [Side; N] {
    let mut measured = [(); N].map(|()| Side::default());
    for _ in 0..ROUNDS {
        between().await;
        for (side, (host, tools)) in measured.iter_mut().zip(sides) {
            side.round(async |number| read(host, tools[number as usize % tools.len()]).await).await;
        }
    }
    measured
}

pub async fn run() {
    let bench = Bench::with_packs(&["small", "other"]);
    let (host, bare) = (bench.host().await, Bare::new(Path::new(PROBE), &bench.path("small")));
    let (monitored, mut floor) = (host.new_run("bench").unwrap(), Side::default());
    let read_bare = async |_| tokio::task::block_in_place(|| time(|| bare.read("/workspace/page.txt")));
    let [promoted, probation, two] = in_turn(
        [(&host, &["small_read"]), (&host, &["small_unproven"]), (&monitored, &["small_read", "other_read"])],
        async || floor.round(read_bare).await,
    )
    .await;
    report("a promoted tool reads 4 KB", &promoted.waits, "bare Wasmtime, a fresh instance", &floor.waits);
    report("  its CPU time, with the ledger's thread", &promoted.work, "the same", &floor.work);
    report("  on probation", &probation.waits, "promoted", &promoted.waits);
    report("  two packs in turn, monitored", &two.waits, "one pack", &promoted.waits);
    on_new_pages(&bench, &host).await;
    beside_runaways(&host).await;
}

/// Each call names a file that its run has not met, and returns a text that the ledger does not have.
async fn on_new_pages(bench: &Bench, host: &Host) {
    let (pages, mut sides) = (sources::pages(CALLS_IN_ROUND as usize), [(); 2].map(|()| Side::default()));
    for round in 0..ROUNDS {
        for (side, packs) in sides.iter_mut().zip([["small", "small"], ["small", "other"]]) {
            let path = |number: u32| format!("{}/{number}.rs", packs[number as usize % 2]);
            for (number, page) in (0..).zip(&pages) {
                fs::write(bench.path(&path(number)), format!("{round}{}{}", packs[1], &page[6..])).unwrap();
            }
            rustix::fs::sync();
            let (run, tools) = (host.new_run("bench").unwrap(), packs.map(|pack| format!("{pack}_read")));
            let read = async |number: u32| read_page(&run, &tools[number as usize % 2], &format!("{number}.rs")).await;
            side.round(read).await;
        }
    }
    report("  the same, each on a new page", &sides[1].waits, "one pack", &sides[0].waits);
}

async fn beside_runaways(host: &Host) {
    // Spaced out as an agent's are, so that each call has to win a core back.
    let spaced = async || {
        let mut times = Vec::new();
        for _ in 0..200 {
            let started = Instant::now();
            let host = host.clone();
            tokio::spawn(async move { read(&host, "small_read").await }).await.unwrap();
            times.push(started.elapsed());
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        times
    };
    let idle = spaced().await;
    let count = (4 * std::thread::available_parallelism().unwrap().get()).min(24);
    let spin = |host: Host| tokio::spawn(async move { host.call("small_look", json!({"steps": [["spin"]]})).await });
    let spinners: Vec<_> = (0..count).map(|_| spin(host.clone())).collect();
    let busy = spaced().await;
    assert!(spinners.iter().all(|spinner| !spinner.is_finished()));
    spinners.iter().for_each(|spinner| spinner.abort());
    report(&format!("a read beside {count} spinning guests"), &busy, "with none", &idle);
    let slowest = |times: &[Duration]| [times.iter().copied().max().unwrap()];
    report("  the slowest of 200", &slowest(&busy), "the same", &slowest(&idle));
}
