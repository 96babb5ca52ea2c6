//! The real binary against Wassette, over stdio, with the same component and the same driver.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::server::{LOADING_TIMEOUT, Server};
use crate::setup::{Bench, PROBE, READS, ROOT};
use crate::{median, output, report_in, time};

const ROUNDS: usize = 7;
const IN_FLIGHT: usize = 8;

/// One component, in an operator's folder and in Wassette's.
struct Contest<'a> {
    bench: Bench,
    wassette: &'a Path,
    tool: &'a str,
    expected: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Host {
    Toolpen,
    Wassette,
}

/// What one round has measured of one host.
struct Round {
    /// From start to the first result, after the last server exited cleanly.
    start: Duration,
    /// Of calls that are made one at a time, sorted.
    waits: Vec<Duration>,
    calls_a_second: f64,
    peak_kibibytes: f64,
    /// From start to the first result, after the last server was killed with its calls in flight.
    restart: Duration,
}

/// A unit, and how to get a figure in it.
type Figure = (&'static str, fn(&Round) -> f64);

const P50: Figure = ("µs", |round| median(&round.waits).as_secs_f64() * 1e6);
const P99: Figure = ("µs", |round| round.waits[round.waits.len() * 99 / 100].as_secs_f64() * 1e6);
const RATE: Figure = ("/s", |round| round.calls_a_second);
const START: Figure = ("ms", |round| round.start.as_secs_f64() * 1e3);
const RESTART: Figure = ("ms", |round| round.restart.as_secs_f64() * 1e3);
const MEMORY: Figure = ("MiB", |round| round.peak_kibibytes / 1024.0);

pub fn run() {
    let Some(wassette) = env::var_os("TOOLPEN_BENCH_WASSETTE") else {
        return println!("NOT RUN: `peer` needs TOOLPEN_BENCH_WASSETTE, the path of Wassette's release binary");
    };
    let wassette: PathBuf = fs::canonicalize(wassette).unwrap();

    let rust = Contest::new(&wassette, "read_file", "fn ");
    rust.add("small", PROBE, &format!("tools.read_file = {{ {READS} }}"));
    rust.promote();
    rust.report(
        5000,
        &[
            (P50, "a promoted tool reads 4 KB, over stdio: p50"),
            (P99, "  p99"),
            (RATE, "  8 calls in flight"),
            (START, "  from start to the first result"),
            (RESTART, "  the same, after a kill under load"),
            (MEMORY, "  peak memory"),
        ],
    );
    let notes = fs::read(Path::new(ROOT).join("tests/guests/prebuilt/notes.wasm")).unwrap();
    for number in 1..50 {
        // An empty custom section with a name of its own, so that each is compiled and loaded apart.
        let other = rust.bench.path("other.wasm");
        fs::write(&other, [&notes[..], &[0, 3, 2], format!("{number:02}").as_bytes()].concat()).unwrap();
        rust.add(
            &format!("notes{number}"),
            other.to_str().unwrap(),
            "tools.save = { class = 'mutating', write = ['workspace'] }",
        );
    }
    rust.report(5000, &[(START, "  with 50 packs: to the first result"), (MEMORY, "  peak memory")]);

    for (lang, name, programs_at) in [("python", "Python", "python/bin"), ("js", "JavaScript", "js/node_modules/.bin")]
    {
        let contest = Contest::new(&wassette, "count", "words");
        let installed = Path::new(ROOT).join("target/toolchains").join(programs_at);
        let path = env::join_paths([installed].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
        contest.bench.run(&format!("new template --lang {lang}"));
        output(contest.bench.command("pack template --build --key key").env("PATH", path.unwrap()));
        let tool = "tools.count = { class = 'read_only', read = ['workspace'], params.path.path_in = 'workspace' }";
        contest.add("small", contest.bench.path("template/build/component.wasm").to_str().unwrap(), tool);
        contest.promote();
        contest.report(
            1000,
            &[
                (P50, &format!("a {name} tool counts the words of 4 KB: p50")),
                (RATE, "  8 calls in flight"),
                (START, "  from start to the first result"),
                (MEMORY, "  peak memory"),
            ],
        );
    }
}

impl<'a> Contest<'a> {
    fn new(wassette: &'a Path, tool: &'a str, expected: &'a str) -> Self {
        let bench = Bench::new();
        bench.mount("small");
        fs::create_dir(bench.path("theirs")).unwrap();
        Self { bench, wassette, tool, expected }
    }

    fn add(&self, name: &str, component: &str, tools: &str) {
        let Self { bench, .. } = self;
        bench.pin(name, component, tools, "small");
        fs::copy(component, bench.path(&format!("theirs/{name}.wasm"))).unwrap();
        let folder = json!({"uri": format!("fs://{}", bench.path("small").display()), "access": ["read"]});
        let policy = json!({"version": "1.0", "permissions": {"storage": {"allow": [folder]}}});
        fs::write(bench.path(&format!("theirs/{name}.policy.yaml")), policy.to_string()).unwrap();
    }

    fn promote(&self) {
        self.bench.promote(&format!("small_{}", self.tool), r#"{"path":"page.txt"}"#);
    }

    fn report(&self, calls: usize, figures: &[(Figure, &str)]) {
        let both = |calls| [Host::Toolpen, Host::Wassette].map(|host| self.round(host, calls));
        // This fills each one's cache of compiled code.
        both(IN_FLIGHT);
        let rounds = [(); ROUNDS].map(|()| both(calls));
        for ((unit, figure), what) in figures {
            let [ours, theirs] = [0, 1].map(|side| rounds.each_ref().map(|round| figure(&round[side])));
            report_in(unit, what, &ours, "Wassette", &theirs);
        }
    }

    fn round(&self, host: Host, calls: usize) -> Round {
        rustix::fs::sync();
        let (mut server, tool, start) = self.start(host);
        let mut waits = Vec::from_iter((0..calls).map(|_| {
            time(|| {
                self.send(&mut server, &tool);
                self.receive(&mut server);
            })
        }));
        waits.sort();
        (0..IN_FLIGHT).for_each(|_| self.send(&mut server, &tool));
        let under_load = time(|| {
            for _ in 0..calls {
                self.receive(&mut server);
                self.send(&mut server, &tool);
            }
        });
        let peak_kibibytes = server.status("VmHWM");
        drop(server);

        let (server, _, restart) = self.start(host);
        // Wassette outlives its stdin, and has nothing to put in order.
        if host == Host::Toolpen {
            server.close();
        }
        Round { start, waits, calls_a_second: calls as f64 / under_load.as_secs_f64(), peak_kibibytes, restart }
    }

    /// A new server, the name that it gives the tool, and the time to its first result.
    fn start(&self, host: Host) -> (Server, String, Duration) {
        let mut command = self.bench.command("serve");
        if host == Host::Wassette {
            command = Command::new(self.wassette);
            command.args(["run", "--component-dir"]).arg(self.bench.path("theirs"));
            self.bench.within(&mut command).env("XDG_CONFIG_HOME", self.bench.path("config"));
        }
        let (started, mut server) = (Instant::now(), Server::of(command));
        let tool = server.find_tool(self.tool);
        loop {
            self.send(&mut server, &tool);
            let text = server.receive_text();
            if text.contains(self.expected) {
                return (server, tool, started.elapsed());
            }
            // Wassette lists a tool before it has read the policy that gives the tool its folder.
            assert!(host == Host::Wassette && started.elapsed() < LOADING_TIMEOUT, "{text}");
        }
    }

    fn send(&self, server: &mut Server, tool: &str) {
        server.send(tool, json!({"path": self.bench.path("small/page.txt")}));
    }

    fn receive(&self, server: &mut Server) {
        let text = server.receive_text();
        assert!(text.contains(self.expected), "{text}");
    }
}
