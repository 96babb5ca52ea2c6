//! What landing costs, against plain writes, and the memory that an edit of a large file takes.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use serde_json::json;
use toolpen::Host;

use crate::server::Server;
use crate::setup::Bench;
use crate::{act, report, report_in, time};

pub async fn run() {
    let bench = Bench::with_packs(&["edited"]);
    fs::create_dir(bench.path("plain")).unwrap();
    let host = bench.host().await;
    one_edit(&bench, &host).await;
    many_files(&bench, &host).await;
    large_file(&bench);
}

async fn one_edit(bench: &Bench, host: &Host) {
    let [mut landed, mut synced, mut plain] = [const { Vec::new() }; 3];
    for round in 0..200 {
        let content = format!("{round:4096}");
        // A call waits for the clock's next tick before it reads a file that has only just changed, as no agent's would have.
        landed.push(act(host, json!(["write", format!("/workspace/edited-{}.txt", round % 10), content])).await);
        plain.push(time(|| fs::write(bench.path("plain/plain.txt"), &content).unwrap()));
        synced.push(time(|| replace_durably(&bench.path("plain"), &content)));
    }
    report("a call lands one edit of 4 KB", &landed, "a plain write", &plain);
    report("  the same", &landed, "write, sync, rename, sync", &synced);
}

fn replace_durably(folder: &Path, content: &str) {
    let mut file = File::create(folder.join("next.txt")).unwrap();
    file.write_all(content.as_bytes()).and_then(|()| file.sync_all()).unwrap();
    fs::rename(folder.join("next.txt"), folder.join("synced.txt")).unwrap();
    File::open(folder).unwrap().sync_all().unwrap();
}

async fn many_files(bench: &Bench, host: &Host) {
    let [mut landed, mut synced, mut plain] = [const { Vec::new() }; 3];
    for round in 0..5 {
        landed.push(act(host, json!(["many", format!("/workspace/many-{round}"), "10000"])).await);
        let folder = bench.path(&format!("plain/many-{round}"));
        fs::create_dir(&folder).unwrap();
        let writing =
            time(|| (0..10_000).for_each(|n| fs::write(folder.join(format!("{n}.txt")), n.to_string()).unwrap()));
        plain.push(writing);
        synced.push(writing + time(rustix::fs::sync));
    }
    report("a call lands 10,000 new files", &landed, "plain writes", &plain);
    report("  the same", &landed, "plain writes and one sync", &synced);
}

fn large_file(bench: &Bench) {
    let [large, small] = [1000, 1].map(|megabytes| {
        let (mut file, megabyte) = (File::create(bench.path("edited/large")).unwrap(), "a line.\n".repeat(125_000));
        (0..megabytes).for_each(|_| file.write_all(megabyte.as_bytes()).unwrap());
        file.sync_all().unwrap();
        let mut server = Server::start(bench);
        server.send("edited_act", json!({"steps": [["write-at", "/workspace/large", "500000", "edited"]]}));
        let reply = server.receive();
        assert_eq!(reply["result"]["_meta"]["toolpen/call"]["outcome"], "landed", "{reply}");
        server.status("VmHWM") / 1024.0
    });
    report_in("MiB", "peak memory, to edit 6 bytes of 1 GB", &[large], "of 1 MB", &[small]);
}
