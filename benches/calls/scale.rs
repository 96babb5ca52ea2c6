//! Whether a call costs more with many tools, records or files.

use std::fs;

use crate::library::in_turn;
use crate::report;
use crate::setup::{Bench, PROBE, READS};

pub async fn run() {
    let [small, tools, records, files] = [(); 4].map(|()| Bench::with_packs(&["small"]));
    let many: String = (0..50).map(|number| format!("tools.read{number} = {{ {READS} }}\n")).collect();
    (0..20).for_each(|number| tools.pin(&format!("pack{number}"), PROBE, &many, "small"));
    // Copies of one real record and its link.
    let copies = "WITH RECURSIVE copies (k) AS (SELECT 1000 UNION ALL SELECT k + 1 FROM copies WHERE k < 1000999)";
    let same = "writer, host, nonce, started, client, purpose, tool, toolset, digest, publisher, identity, standing, \
                hashed, outcome, micros, denials, trace, arguments, result";
    let fill = format!(
        "{copies} INSERT INTO calls (seq, link, run, {same})
         SELECT k, k, k / 100, {same} FROM copies CROSS JOIN calls WHERE seq = 1;
         {copies} INSERT INTO links SELECT k, writer, kind, k, bytes, fixed, rest, hash FROM copies CROSS JOIN links WHERE n = 1;
         PRAGMA wal_checkpoint(TRUNCATE)"
    );
    rusqlite::Connection::open(records.path("state/ledger.sqlite")).unwrap().execute_batch(&fill).unwrap();
    (0..100_000).for_each(|number| fs::write(files.path(&format!("small/{number}.txt")), "").unwrap());
    rustix::fs::sync();

    let hosts = [small.host().await, tools.host().await, records.host().await, files.host().await];
    assert!(hosts[1].tools().await.unwrap().len() > 1000);
    let [few, many @ ..] = in_turn(hosts.each_ref().map(|host| (host, &["small_read"][..])), async || ()).await;
    let cases = [
        ("with 1,000 tools pinned", "with 4"),
        ("with a million records", "with none"),
        ("on a mount of 100,000 files", "of one"),
    ];
    for ((what, against), side) in cases.into_iter().zip(many) {
        report(&format!("a read {what}"), &side.waits, against, &few.waits);
    }
}
