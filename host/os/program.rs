//! Recognising another program, and asking it a short question.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;

use rustix::process::{Pid, Signal, kill_process};

use crate::contract::limits::QUESTION_TIMEOUT;

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Runs it to its end, with no input and where no project's settings lie. It is killed if it takes too long.
pub(crate) fn output(command: &mut Command) -> io::Result<Output> {
    let child = command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (id, (sender, receiver)) = (Pid::from_child(&child), mpsc::channel());
    std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
    receiver.recv_timeout(QUESTION_TIMEOUT).unwrap_or_else(|_| {
        kill_process(id, Signal::KILL)?;
        Err(io::ErrorKind::TimedOut.into())
    })
}
