//! How much each call adds to the ledger's file, and what pruning gives back.

use std::fs;

use serde_json::{Value, json};

use crate::server::Server;
use crate::setup::Bench;
use crate::{report_in, sources};

pub fn run() {
    let bench = Bench::new();
    let paths = sources::copy_to(&bench.path("work/tree"), 1000);
    let pages = sources::pages(2000);
    (0..).zip(&pages).for_each(|(number, page)| fs::write(bench.path(&format!("work/{number}.rs")), page).unwrap());
    bench.pin_files("work");
    let empty = bytes(&bench);

    let each = |what: &str, target: Option<f64>, calls: usize, call: &dyn Fn(usize) -> (&'static str, Value)| {
        let (before, mut server) = (bytes(&bench), Server::start(&bench));
        for (tool, arguments) in (0..calls).map(call) {
            server.send(tool, arguments);
            server.receive();
        }
        server.close();
        let added = (bytes(&bench) - before) / calls as f64;
        match target {
            Some(target) => report_in(" B", what, &[added], "the target", &[target]),
            None => println!("{what:<46} {added:>8.1} B"),
        }
    };
    let read = |number: usize| ("files_read", json!({"path": format!("{number}.rs")}));
    each("the ledger's bytes for a repeated read of 4 KB", Some(1000.0), 2000, &|_| read(0));
    each("  for a read of a new 4 KB", None, pages.len(), &read);
    let search = |number: usize| ("files_search", json!({"path": "tree", "pattern": format!("no such text {number}")}));
    each("  for a search of 1,000 files, with no match", Some(3000.0), 100, &search);
    each("  for one after each edit of those files", Some(3000.0), 100, &|number| {
        fs::write(bench.path("work/tree").join(&paths[number * 7]), "edited").unwrap();
        search(number)
    });
    let content = pages[..25].concat();
    each("  for a failed write of 100 KB, repeated", None, 100, &|_| {
        ("files_write", json!({"path": "tree", "content": content}))
    });

    let full = bytes(&bench);
    bench.run("prune --records 0s");
    report_in(
        " KB",
        "  its growth, after `prune --records`",
        &[(bytes(&bench) - empty) / 1000.0],
        "before",
        &[(full - empty) / 1000.0],
    );
}

/// The size of the ledger, once it has taken in all calls and its log.
fn bytes(bench: &Bench) -> f64 {
    bench.run("calls --limit 1");
    let path = bench.path("state/ledger.sqlite");
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    fs::metadata(path).unwrap().len() as f64
}
