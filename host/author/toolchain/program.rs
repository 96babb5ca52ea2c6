//! Finding a toolchain's program, and running it with its output as plain text on stderr.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use super::Site;
use crate::contract::{Code, Error, IoContext, Result, text};
use crate::os::program::is_executable;
use crate::pack::KEY_VARIABLE;

/// Where Python's and Node's installers put a project's own programs.
const LOCAL_FOLDERS: [&str; 2] = [".venv/bin", "node_modules/.bin"];
/// How often a quiet run is looked at, and how many of its last lines a failure quotes.
const POLL: Duration = Duration::from_millis(50);
const QUOTED_LINES: usize = 20;

pub(in crate::author) struct Program {
    name: &'static str,
    pub(super) path: PathBuf,
    pub(in crate::author) command: Command,
}

impl Program {
    /// Looks in the author's folder, then where programs are installed. `install` is the advice for when it is nowhere.
    pub(super) fn find(name: &'static str, site: &Site, install: &str) -> Result<Self> {
        let local = LOCAL_FOLDERS.iter().map(|local| site.folder.join(local));
        let mut program = Self::find_among(name, local, install)?;
        program.command.current_dir(&site.folder);
        Ok(program)
    }

    /// Looks beside toolpen and on PATH. The current folder may have come with the skills, and nothing in it may run.
    pub(in crate::author) fn find_installed(name: &'static str, install: &str) -> Result<Self> {
        Self::find_among(name, std::iter::empty(), install)
    }

    fn find_among(name: &'static str, first: impl Iterator<Item = PathBuf>, install: &str) -> Result<Self> {
        let search = env::var_os("PATH").unwrap_or_default();
        // A wheel's extra puts its programs there, in an environment that may not be activated.
        let beside = env::current_exe().and_then(fs::canonicalize).ok().and_then(|own| Some(own.parent()?.to_owned()));
        let folders = first.chain(beside).chain(env::split_paths(&search));
        let mut paths = folders.filter_map(|folder| std::path::absolute(folder).ok()).map(|folder| folder.join(name));
        let path = paths.find(|path| is_executable(path)).ok_or_else(|| missing(name, install))?;

        let mut command = Command::new(&path);
        command.stdin(Stdio::null());
        // A build script that logs its environment, or bakes it into the component, must not find the key there.
        for (variable, _) in env::vars_os().filter(|(variable, _)| is_about_the_key(variable)) {
            command.env_remove(variable);
        }
        Ok(Self { name, path, command })
    }

    /// Runs it to its end. Its stdout goes to the file if one is given, and otherwise joins its stderr.
    pub(super) fn run(self, stdout: Option<&Path>) -> Result<()> {
        let Self { name, path, mut command } = self;
        let (output, writer) = io::pipe().cannot("run", &path)?;
        match stdout {
            Some(file) => command.stdout(fs::File::create(file).cannot("write", file)?),
            None => command.stdout(writer.try_clone().cannot("run", &path)?),
        };
        let _ = writeln!(io::stderr(), "Building the component with {name}…");
        let mut child = start(command.stderr(writer), &path)?;
        // The command holds the pipe's write end, so without this drop the output would never end.
        drop(command);
        for line in BufReader::new(output).split(b'\n').map_while(io::Result::ok) {
            let _ = writeln!(io::stderr(), "{}", plain(&String::from_utf8_lossy(&line)));
        }
        match child.wait().cannot("run", &path)? {
            status if status.success() => Ok(()),
            status => {
                let message = format!("{name} failed ({status}), so the component is as it was");
                Err(Error::refused(Code::BuildFailed, message).and("Mend what its output names, and build again"))
            }
        }
    }

    /// Runs it with its output in the file `log`, and gives its status. None if it was ended, once `must_stop` held.
    pub(in crate::author) fn run_until(
        mut self,
        log: &Path,
        mut must_stop: impl FnMut() -> bool,
    ) -> Result<Option<ExitStatus>> {
        let output = fs::File::create(log).cannot("write", log)?;
        let mut child =
            start(self.command.stdout(output.try_clone().cannot("write", log)?).stderr(output), &self.path)?;
        loop {
            if let Some(status) = child.try_wait().cannot("run", &self.path)? {
                return Ok(Some(status));
            }
            if must_stop() {
                return child.kill().and_then(|()| child.wait()).cannot("stop", &self.path).map(|_| None);
            }
            thread::sleep(POLL);
        }
    }

    /// Runs it with its output in the file `log`, which only a failure quotes. It is ended at the time limit.
    pub(super) fn run_quietly(self, log: &Path, limit: Duration) -> Result<()> {
        let (name, path, started) = (self.name, self.path.clone(), Instant::now());
        let Some(status) = self.run_until(log, || started.elapsed() > limit)? else {
            let message = format!("{name} did not finish within {}", humantime::format_duration(limit));
            return Err(Error::environment(Code::BuildFailed, message).and("Try again when the machine is less busy"));
        };
        if status.success() {
            return Ok(());
        }
        let output = fs::read(log).cannot("read", log)?;
        let lines: Vec<_> = String::from_utf8_lossy(&output).lines().map(plain).collect();
        let last = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
        Err(Error::environment(Code::BuildFailed, format!("{} failed ({status}):\n{last}", path.display())))
    }
}

fn start(command: &mut Command, path: &Path) -> Result<Child> {
    command.spawn().map_err(|error| {
        let message = format!("cannot start {}: {error}. Install it again", path.display());
        Error::environment(Code::NoToolchain, message)
    })
}

pub(in crate::author) fn missing(what: &str, install: &str) -> Error {
    Error::environment(Code::NoToolchain, format!("{what} is not installed: {install}"))
}

fn is_about_the_key(variable: &OsStr) -> bool {
    variable.as_encoded_bytes().starts_with(KEY_VARIABLE.as_bytes())
}

/// The line without its colours, which jco writes even to a pipe, and with any other escape spelt out.
fn plain(line: &str) -> String {
    let mut pieces = line.trim_end_matches('\r').split("\x1b[");
    let mut uncoloured = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m') {
            Some(rest) => uncoloured += rest,
            None => uncoloured.extend(["\x1b[", piece]),
        }
    }
    text::printable(&uncoloured).into_owned()
}
