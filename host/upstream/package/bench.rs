//! Where a package manager works: a new folder, which is all that it can write, in a sandbox.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::command::unpinnable;
use crate::confine::{self, Output, Plan, Route, Stretch, Toolchain, which};
use crate::contract::limits::{INSTALL_TIMEOUT, MAX_INSTALL_BYTES, MAX_LISTING_BYTES, MAX_STDERR_BYTES};
use crate::contract::{Code, Error, IoContext, Limit, Limits, Result, text};
use crate::os::{files, program};
use crate::policy::Folder;
use crate::scratch::Scratch;

/// Where the manager finds that folder.
pub(super) const INSIDE: &str = "/package";
/// What the manager leaves in it that is no part of the package.
pub(super) const CACHE: &str = "/package/.cache";
/// The variables that name the certificates which the operator trusts.
const CERTIFICATES: [&str; 2] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];

pub(super) struct Bench<'a> {
    folder: &'a Folder,
    work: TempDir,
}

/// A package manager, as the operator has it set up.
pub(super) struct Tool {
    pub(super) program: PathBuf,
    pub(super) toolchain: Toolchain,
    pub(super) env: Vec<(String, String)>,
}

impl Tool {
    pub(super) fn find(name: &str) -> Result<Self> {
        let path = std::env::var("PATH").unwrap_or_default();
        let program = which(name, &path).ok_or_else(|| {
            Error::environment(
                Code::NotInstalled,
                format!("`{name}` is needed to install the server, and is not on PATH"),
            )
        })?;
        let mut tool = Self { program, toolchain: Toolchain::default(), env: Vec::new() };
        tool.toolchain.add_program(&tool.program, &path);
        tool.env.push(("PATH".into(), path));
        for (name, file) in CERTIFICATES.iter().filter_map(|name| Some((*name, std::env::var(name).ok()?))) {
            tool.name_file(name, &file);
        }
        Ok(tool)
    }

    /// Lets it read a file, which a variable names.
    pub(super) fn name_file(&mut self, variable: &str, file: &str) {
        self.toolchain.add_file(Path::new(file));
        self.env.push((variable.to_owned(), file.to_owned()));
    }

    /// This tool without the operator's settings, for a step in which a package's own code may run.
    pub(super) fn offline(self) -> Self {
        Self { env: self.env.into_iter().filter(|(name, _)| name == "PATH").collect(), ..self }
    }

    /// Asks it about the operator's own setup. That runs unconfined, where no project's settings lie.
    pub(super) fn ask(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.program);
        let output = program::output(command.args(arguments)).cannot("run", &self.program)?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
            false => Err(failed(&self.program, &String::from_utf8_lossy(&output.stderr))),
        }
    }
}

impl<'a> Bench<'a> {
    pub(super) fn new(folder: &'a Folder) -> Result<Self> {
        let installs = folder.installs();
        files::create_private_folder(&installs)?;
        let work = tempfile::Builder::new().prefix(files::TEMPORARY_PREFIX).tempdir_in(&installs);
        Ok(Self { folder, work: work.cannot("write", &installs)? })
    }

    pub(super) fn path(&self) -> &Path {
        self.work.path()
    }

    pub(super) fn write(&self, name: &str, content: &str) -> Result<()> {
        std::fs::write(self.path().join(name), content).cannot("write", self.path())
    }

    pub(super) fn read(&self, name: &str) -> Result<String> {
        files::read_text(&self.path().join(name), MAX_LISTING_BYTES)
    }

    /// Runs a manager in the folder, and fails unless it succeeds.
    pub(super) fn run(&self, tool: &Tool, arguments: &[&str], route: Route) -> Result<()> {
        let limits = Limits::default()
            .raised(Limit::Timeout, INSTALL_TIMEOUT.as_millis() as u64)
            .raised(Limit::HttpRequests, u64::MAX)
            .raised(Limit::HttpBytes, MAX_INSTALL_BYTES);
        let words = [tool.program.display().to_string()].into_iter().chain(arguments.iter().map(|it| it.to_string()));
        let plan = Plan {
            env: tool.env.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect(),
            start_in: INSIDE.into(),
            toolchain: tool.toolchain.clone(),
            output: Some((self.path().to_owned(), INSIDE.into())),
            sealed: vec![self.folder.state.clone()],
            ..Plan::bare(words.collect(), limits, &self.folder.scratch())
        };
        let scratch =
            Scratch::new(&[], None, &[], Default::default(), limits, self.folder.scratch().into(), Default::default())?;
        let (output, stretch) = confine::run_once(&plan, Stretch::new(scratch, route), &[], &Default::default());
        let Output { status, stderr, .. } = output.map_err(|failure| unpinnable(failure.message))?;
        let denials = stretch.iter().flat_map(Stretch::denials).map(|denial| format!("\n{denial}"));
        match status {
            0 => Ok(()),
            _ => Err(failed(
                &tool.program,
                &(String::from_utf8_lossy(&stderr).trim().to_owned() + &String::from_iter(denials)),
            )),
        }
    }

    /// Checks that a program has been installed, and drops the manager's cache.
    pub(super) fn check_has(&self, program: &Path) -> Result<()> {
        let _ = std::fs::remove_dir_all(self.path().join(".cache"));
        let [top, real] = [self.path(), &self.path().join(program)].map(files::resolve_existing_part);
        match real.is_file() && real.starts_with(top) {
            true => Ok(()),
            false => Err(unpinnable(format!(
                "the package has no program `{}`",
                program.file_name().unwrap_or_default().display()
            ))),
        }
    }
}

fn failed(program: &Path, said: &str) -> Error {
    let end = text::end(said, MAX_STDERR_BYTES);
    let lines: String = text::printable(end.trim()).lines().map(|line| format!("\n    {line}")).collect();
    let message = format!(
        "`{}` could not install the server. It gets no credential, so for a private registry, install the server \
         yourself and pin that program{lines}",
        program.file_name().unwrap_or_default().display()
    );
    Error::environment(Code::NotInstalled, message)
}
