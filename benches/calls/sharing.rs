//! Several servers on one operator's folder, as when each of a person's agents has started its own.

use serde_json::json;

use crate::server::Server;
use crate::setup::Bench;
use crate::{report, time};

const ROUNDS: usize = 8;
const CALLS_IN_ROUND: usize = 2000;

pub fn run() {
    let benches = [(); 2].map(|()| Bench::with_packs(&["small"]));
    let mut sides = [(&benches[0], 4), (&benches[1], 1)]
        .map(|(bench, count)| (Vec::from_iter((0..count).map(|_| Server::start(bench))), Vec::new()));
    for _ in 0..ROUNDS {
        for (servers, waits) in &mut sides {
            for turn in (0..servers.len()).cycle().take(CALLS_IN_ROUND) {
                waits.push(time(|| drop(servers[turn].call("small_read", json!({"path": "page.txt"})))));
            }
        }
    }
    report("reads that take turns among four servers", &sides[0].1, "one server", &sides[1].1);
}
