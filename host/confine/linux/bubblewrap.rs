//! The command that has bubblewrap build a sandbox.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{getegid, geteuid};
use zeroize::Zeroizing;

use super::layout::{Item, Layout};
use super::network::Ports;
use super::seccomp;
use crate::confine::{Plan, system_program, unavailable};
use crate::contract::{Limit, Result};

const OVERRIDE: &str = "TOOLPEN_BWRAP";

/// The network's namespace is not among these, since [`namespace`](super::namespace) has made it already.
const ISOLATION: [&str; 11] = [
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-uts",
    "--unshare-cgroup-try",
    "--disable-userns",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
    "--hostname",
    "toolpen",
];

pub(super) struct Bubblewrap {
    pub(super) command: Command,
    /// The descriptors that its arguments name. It must inherit these, and no other.
    pub(super) inherited: Vec<OwnedFd>,
    /// It writes the id of the sandbox's first process here, as JSON.
    pub(super) info: PipeReader,
}

/// Its options, which it reads from a file: a variable may be a secret, and must not bear on bubblewrap itself.
#[derive(Default)]
struct Options {
    text: Zeroizing<Vec<u8>>,
    inherited: Vec<OwnedFd>,
}

pub(super) fn prepare(plan: &Plan, layout: &Layout, ports: &Ports) -> Result<Bubblewrap> {
    let named = std::env::var_os(OVERRIDE).map(PathBuf::from);
    let program = named.or_else(|| system_program("bwrap")).filter(|program| program.is_file()).ok_or_else(|| {
        unavailable(format!(
            "bubblewrap is not installed. Install the package `bubblewrap`, or set {OVERRIDE} to its `bwrap`"
        ))
    })?;
    let filter = seccomp::filter().map_err(|error| unavailable(format!("its processor is not supported ({error})")))?;
    let prepare = || {
        let (mut options, (info, informed)) = (Options::default(), io::pipe()?);
        options.add(ISOLATION);
        let (informed, filter) = (options.pass(informed.into()), options.pass_file(&filter)?);
        options.add(["--info-fd", &informed, "--seccomp", &filter]);
        options.add_files(plan, layout, ports)?;
        for (name, value) in plan.variables().into_iter().chain(Ports::variables()) {
            options.add(["--setenv", name, value]);
        }
        // A NUL would end a value, and the rest of it would be an option.
        if plan.variables().values().any(|value| value.contains('\0')) {
            return Err(io::Error::other("a variable holds a NUL"));
        }
        let (text, mut command) = (std::mem::take(&mut options.text), Command::new(&program));
        command.args(["--args", &options.pass_file(&text)?, "--"]).args(&plan.words).env_clear().current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Bubblewrap { command, inherited: options.inherited, info })
    };
    prepare().map_err(unavailable)
}

impl Options {
    fn add<T: AsRef<OsStr>>(&mut self, words: impl IntoIterator<Item = T>) {
        words.into_iter().for_each(|word| self.text.extend(word.as_ref().as_bytes().iter().chain(&[0])));
    }

    fn add_at(&mut self, option: &str, paths: &[&Path]) {
        self.add([option]);
        self.add(paths);
    }

    fn add_files(&mut self, plan: &Plan, layout: &Layout, ports: &Ports) -> io::Result<()> {
        let size = plan.limits.get(Limit::TmpBytes).to_string();
        // For root, the kernel's settings in `/proc` need no capability.
        self.add(["--proc", "/proc", "--remount-ro", "/proc"]);
        self.add(["--dev", "/dev", "--size", &size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]);
        let (user, group, home) = (geteuid().as_raw(), getegid().as_raw(), plan.variables()["HOME"]);
        let accounts = [
            ("/etc/passwd", format!("toolpen:x:{user}:{group}::{home}:/bin/sh\n")),
            ("/etc/group", format!("toolpen:x:{group}:\n")),
        ];
        for (path, text) in accounts.into_iter().chain(ports.files()) {
            let file = self.pass_file(text.as_bytes())?;
            self.add(["--file", &file, path]);
        }
        for (path, item) in &layout.items {
            let served = || plan.mount_point.join(path.strip_prefix("/").unwrap_or(path));
            match item {
                Item::Folder | Item::File => self.add_at("--ro-bind", &[path, path]),
                Item::Link(target) => self.add_at("--symlink", &[target, path]),
                Item::Output(real) => self.add_at("--bind", &[real, path]),
                Item::Scratch => self.add_at("--bind", &[&served(), path]),
                Item::Library => self.add_at("--ro-bind", &[&served(), path]),
                Item::Memory => self.add(["--size".as_ref(), size.as_ref(), "--tmpfs".as_ref(), path.as_os_str()]),
                Item::Cover { is_folder: true } => self.add_at("--tmpfs", &[path]),
                Item::Cover { is_folder: false } => self.add_at("--ro-bind", &[Path::new("/dev/null"), path]),
            }
        }
        if !layout.provides(&plan.start_in) {
            self.add_at("--dir", &[&plan.start_in]);
        }
        // Otherwise a write to a path that is not granted would seem to work, and be lost.
        let covers = layout.items.iter().filter(|(_, item)| **item == Item::Cover { is_folder: true });
        covers.map(|(path, _)| &**path).chain([Path::new("/")]).for_each(|path| self.add_at("--remount-ro", &[path]));
        self.add_at("--chdir", &[&plan.start_in]);
        Ok(())
    }

    /// Lets bubblewrap inherit a descriptor, and gives its number.
    fn pass(&mut self, descriptor: OwnedFd) -> String {
        let number = descriptor.as_raw_fd().to_string();
        self.inherited.push(descriptor);
        number
    }

    fn pass_file(&mut self, content: &[u8]) -> io::Result<String> {
        let mut file = File::from(memfd_create("toolpen", MemfdFlags::CLOEXEC)?);
        file.write_all(content).and_then(|()| file.rewind())?;
        Ok(self.pass(file.into()))
    }
}
