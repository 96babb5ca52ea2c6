//! A throwaway operator's folder for the benchmark, made with the real commands.

use std::env;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use toolpen::Host;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const PROBE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guests/prebuilt/probe.wasm");
/// `.ci/servers` installs it.
pub const FILESYSTEM_SERVER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/target/servers/2026.8.31/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
);

pub const READS: &str =
    "export = 'read-file', class = 'read_only', read = ['workspace'], params.path.path_in = 'workspace'";
pub const TOOLS: &str = r#"
tools.look = { export = "act", class = "read_only", read = ["workspace"] }
tools.act = { class = "mutating", write = ["workspace"] }
"#;

pub struct Bench(TempDir);

impl Bench {
    /// It lies under `target`, since the system's temporary folder may be in memory, where a sync costs nothing.
    pub fn new() -> Self {
        let bench = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let settings = "version = 1\nobservations = 1\n[limits]\ncalls_per_minute = 1000000000\n";
        fs::write(bench.path("toolpen.toml"), settings).unwrap();
        ["init", "keygen key", "trust bench key.pub"].into_iter().for_each(|line| drop(bench.run(line)));
        bench
    }

    /// Each is the probe, on a folder of the same name. Its `read` and `look` are promoted, and `unproven` is not.
    pub fn with_packs(names: &[&str]) -> Self {
        let bench = Self::new();
        for name in names {
            bench.mount(name);
            bench.pin(name, PROBE, &format!("tools.read = {{ {READS} }}\ntools.unproven = {{ {READS} }}{TOOLS}"), name);
            bench.promote(&format!("{name}_read"), r#"{"path":"page.txt"}"#);
            bench.promote(&format!("{name}_look"), r#"{"steps":[]}"#);
        }
        rustix::fs::sync();
        bench
    }

    pub fn mount(&self, name: &str) {
        fs::create_dir(self.path(name)).unwrap();
        fs::write(
            self.path(name).join("page.txt"),
            &include_str!("../../sample-tools/files/guest/src/search.rs")[..4096],
        )
        .unwrap();
    }

    pub fn pin(&self, name: &str, component: &str, tools: &str, mount: &str) {
        self.pin_version(name, 1, component, tools, mount);
    }

    /// Pins the `files` sample, whose edits then land at once.
    pub fn pin_files(&self, mount: &str) {
        self.run(&format!("init --with files={mount} --effects auto --yes"));
    }

    pub fn pin_version(&self, name: &str, version: u64, component: &str, tools: &str, mount: &str) {
        let recipe = format!("name = {name:?}\nversion = '{version}'\ncomponent = {component:?}\n{tools}\n");
        fs::write(self.path("pack.toml"), recipe).unwrap();
        self.run(&format!("pack . --key key -o {name}.wasm"));
        self.run(&format!("pin {name}.wasm --mount workspace={mount} --effects auto --yes"));
    }

    pub fn promote(&self, tool: &str, arguments: &str) {
        self.run(&format!("call {tool} --args {arguments}"));
        self.run(&format!("promote {tool} --yes"));
    }

    pub fn add_settings(&self, lines: &str) {
        let mut settings = fs::File::options().append(true).open(self.path("toolpen.toml")).unwrap();
        settings.write_all(format!("\n{lines}\n").as_bytes()).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub async fn host(&self) -> Host {
        Host::options().state(self.path("state")).open(self.0.path()).await.unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command =
            Command::new(env::var_os("TOOLPEN_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_toolpen").into()));
        self.within(command.args(line.split(' ')));
        command
    }

    pub fn within<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(self.0.path()).env("TOOLPEN_DIR", ".").env("TOOLPEN_STATE", "state")
    }

    pub fn run(&self, line: &str) -> String {
        crate::output(&mut self.command(line))
    }
}
