//! A PostgreSQL server of one's own, on loopback. The benchmark uses it too.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, getuid, kill_process};
use tempfile::TempDir;

/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    top: TempDir,
    pub port: u16,
    server: Option<Child>,
}

/// Debian keeps the server's programs off the PATH.
fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}

/// Below the ports that the kernel hands out, so that no other test takes it while the server is down.
fn own_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || 20_000 + ((std::process::id() % 120 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 12_000) as u16;
    std::iter::repeat_with(next).take(12_000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// What a statement prints, or its error.
pub fn psql(url: &str, sql: &str) -> Result<String, String> {
    let output =
        Command::new(program("psql")).args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-c", sql, url]).output().unwrap();
    let said = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(said(&output.stdout)) } else { Err(said(&output.stderr)) }
}

impl Postgres {
    pub fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        let mut postgres = Self { top, port: own_port(), server: None };
        if getuid().is_root() {
            std::os::unix::fs::chown(postgres.top.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        postgres
            .run("initdb", &["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync", "-D", "data"]);
        postgres.start(&[]);
        postgres
    }

    /// The superuser's.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        psql(&self.url(), sql).unwrap()
    }

    /// Runs a program as the server's user, in the folder that holds `data`. Gives that folder.
    pub fn run(&self, name: &str, args: &[&str]) -> &std::path::Path {
        let output = self.command(name).args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        self.top.path()
    }

    pub fn start(&mut self, settings: &[&str]) {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        let server = command.args(settings.iter().flat_map(|setting| ["-c", setting])).stderr(Stdio::null()).spawn();
        let server = self.server.insert(server.unwrap());
        let ready =
            || Command::new(program("pg_isready")).args(["-qh", "127.0.0.1", "-p", &self.port.to_string()]).status();
        while !ready().unwrap().success() {
            assert!(server.try_wait().unwrap().is_none(), "PostgreSQL did not start");
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    /// As a crash would: it writes nothing more, and recovers at its next start.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = kill_process(Pid::from_child(&server), Signal::QUIT);
            let _ = server.wait();
        }
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        if getuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.top.path()).stdin(Stdio::null());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
