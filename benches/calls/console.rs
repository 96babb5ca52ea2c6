//! Each page of the console on a ledger of a million calls, against the same page before those were added.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::postgres::Postgres;
use crate::setup::Bench;
use crate::{report, time};

const CALLS: u32 = 1_000_000;

struct Console {
    child: Child,
    agent: ureq::Agent,
    origin: String,
    cookie: String,
}

pub fn run() {
    let bench = &Bench::with_packs(&["small", "large", "edited"]);
    let postgres = Postgres::new();
    let status = |line: &str| drop(bench.command(line).output().unwrap());
    bench.run("pin edited.wasm --effects ask --yes");
    status(r#"call edited_act --args {"steps":[["many","/workspace/staged","10000"]]}"#);
    status(r#"call large_look --args {"steps":[["write","/workspace/lie",""]]}"#);
    status(r#"call small_act --args {"steps":[["write","/workspace/landed",""]]}"#);
    status(r#"call small_act --args {"steps":[["fail",""]]}"#);
    bench.run(r#"call small_read --args {"path":"page.txt"}"#);
    let recipe = std::fs::read_to_string(bench.path("pack.toml")).unwrap().replace("edited", "small");
    std::fs::write(bench.path("pack.toml"), recipe + "tools.more = { export = 'act', class = 'mutating' }").unwrap();
    bench.run("pack . --key key -o next.wasm");
    status("pin next.wasm --yes");

    let latest = |filter: &str| {
        serde_json::from_str::<Value>(&bench.run(&format!("calls --json {filter}"))).unwrap()["calls"][0].take()
    };
    let [read, landed, failed, staged] =
        ["ok", "landed", "failed", "staged"].map(|outcome| latest(&format!("--outcome {outcome}")));
    let field = |call: &Value, key: &str| call[key].as_str().unwrap().to_owned();
    let pages = [
        ("needs you", "/".to_owned()),
        ("tools", "/tools".to_owned()),
        ("a tool with 980,000 calls", "/tools/small_read".to_owned()),
        ("a tool with one, the oldest", "/tools/large_look".to_owned()),
        ("calls", "/calls".to_owned()),
        ("calls, of a rare outcome", "/calls?outcome=violation".to_owned()),
        ("calls, of two common filters that never meet", "/calls?tool=small_read&outcome=failed".to_owned()),
        ("calls, exposed to a key", "/calls?exposed_to=bench&client=nobody".to_owned()),
        ("a call with a diff of 10,000 files", format!("/calls/{}?from=5000", field(&staged, "id"))),
        ("an update", "/updates/small".to_owned()),
        ("an incident, of a digest", format!("/incidents/{}", field(&read, "digest"))),
        ("an incident, of a key", "/incidents/bench".to_owned()),
        ("history", "/history".to_owned()),
    ];

    // Copies of three real records, 100 to a run. They have no links, which no page reads.
    let same = "writer, link, host, nonce, client, purpose, tool, toolset, digest, publisher, identity, standing, hashed, \
                outcome, fate, micros, denials, code, error, trace, arguments, result";
    let [read, landed, failed] =
        [read, landed, failed].map(|call| field(&call, "id").split('-').next().unwrap().to_owned());
    let fill = |more: &str, value: &str| {
        format!(
            "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {CALLS})
             INSERT INTO calls (seq, started, run, {same}{more})
             SELECT {CALLS} + n, latest + n, 'run-' || (n / 100), {same}{value}
             FROM (SELECT max(started) AS latest FROM calls) AS so_far CROSS JOIN copies CROSS JOIN calls
             WHERE seq = CASE n % 100 WHEN 0 THEN {landed} WHEN 1 THEN {failed} ELSE {read} END"
        )
    };
    let measure = |store: &str, url: &str, fill: &dyn Fn()| {
        let console = Console::open(bench, url);
        let all = || pages.each_ref().map(|(_, path)| [(); 9].map(|()| console.time(path)));
        let few = all();
        fill();
        rustix::fs::sync();
        for (((name, _), many), few) in pages.iter().zip(all()).zip(few) {
            report(&format!("{store}: {name}"), &many, "on a few calls", &few);
        }
    };
    let own = rusqlite::Connection::open(bench.path("state/ledger.sqlite")).unwrap();
    measure("PostgreSQL", &postgres.url(), &|| {
        postgres.sql(&fill(", place", ", (latest + n) << 20"));
        postgres.sql("VACUUM ANALYZE");
    });
    measure("SQLite", "", &|| own.execute_batch(&(fill("", "") + "; PRAGMA wal_checkpoint(TRUNCATE)")).unwrap());
}

impl Console {
    fn open(bench: &Bench, ledger: &str) -> Self {
        let mut command = bench.command("console --addr 0 --json");
        let mut child = command.env("TOOLPEN_LEDGER", ledger).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let url: url::Url = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().parse().unwrap();
        let agent =
            ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false).build().new_agent();
        let signed_in = agent.get(url.as_str()).call().unwrap();
        let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        Self { child, agent, origin: url.origin().ascii_serialization(), cookie }
    }

    fn time(&self, path: &str) -> Duration {
        time(|| {
            let mut page =
                self.agent.get(format!("{}{path}", self.origin)).header("cookie", &self.cookie).call().unwrap();
            let html = page.body_mut().read_to_string().unwrap();
            assert!(page.status().is_success() && html.ends_with("</html>"), "{path}: {html}");
        })
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
