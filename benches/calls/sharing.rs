//! Several servers on one operator's folder, as when each of a person's agents has started its own.

use serde_json::json;

use crate::server::Server;
use crate::setup::Bench;
use crate::{report, time};

const ROUNDS: usize = 8;
const CALLS_IN_ROUND: usize = 2000;

pub fn run() {
    let benches = [(); 6].map(|()| Bench::with_packs(&["small"]));
    // The third side shares nothing, and so shows what it costs for processes to take turns on the cores.
    let mut sides = [&[0; 4][..], &[1], &[2, 3, 4, 5]]
        .map(|folders| (Vec::from_iter(folders.iter().map(|folder| Server::start(&benches[*folder]))), Vec::new()));
    for _ in 0..ROUNDS {
        for (servers, waits) in &mut sides {
            for turn in (0..servers.len()).cycle().take(CALLS_IN_ROUND) {
                waits.push(time(|| drop(servers[turn].call("small_read", json!({"path": "page.txt"})))));
            }
        }
    }
    report("reads that take turns among four servers", &sides[0].1, "one server", &sides[1].1);
    report("  the same", &sides[0].1, "four, each on a folder of its own", &sides[2].1);
}
