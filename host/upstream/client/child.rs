//! A server as a child process: starting it, its pipes, and seeing that it never outlives us.

use std::io::{self, Write};
use std::process::Stdio;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Fault;
use super::gate::Signals;
use crate::confine::Streams;
use crate::contract::limits::{LAST_WORDS_TIMEOUT, UNASKED_MESSAGE_BYTES, Unit};
use crate::upstream::{Launch, WHERE_PROGRAMS_ARE};

/// A shell script that stops an unconfined server when we exit. It leads the server's process group, and waits on a
/// pipe that the kernel closes however we end, `kill -9` included. It then kills the whole group, since a server that
/// `npx` starts is a grandchild. The pipe's one line is the server's id, in case it makes a group of its own, as
/// `timeout` does. The first second lets the server notice that its stdin has closed, and save its work.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r server; read -r _; \
                      for signal in TERM KILL; do sleep 1; kill -s $signal -- ${server:+-$server} 0; done";

/// The transport to a child process. Dropping it closes the server's stdin, and stops one that is unconfined.
pub(super) struct Pipes {
    /// The server and its watchdog, unless it is confined. Its cell then sees to its end.
    _unconfined: Option<(Child, Child, io::PipeWriter)>,
    stdout: BufReader<ChildStdout>,
    /// The line being read. It is kept here, since `receive` may be dropped in the middle of one.
    line: Vec<u8>,
    /// What is left of a batch, which revision 2025-03-26 lets a server send.
    batch: std::vec::IntoIter<ServerJsonRpcMessage>,
    longest: usize,
    outbox: mpsc::Sender<Vec<u8>>,
    stderr: Option<JoinHandle<()>>,
    signals: Arc<Signals>,
}

pub(super) fn start(words: &[String], launch: &Launch, longest: usize, signals: Arc<Signals>) -> Result<Pipes, Fault> {
    let unstarted = Fault::new("cannot be started");
    let started = match &launch.sandbox {
        Some(sandbox) => {
            let streams = sandbox.start(words, launch).map_err(|error| unstarted.clone().with(error))?;
            Pipes::of_confined(streams, longest, signals)
        }
        None => spawn(words, launch, longest, signals),
    };
    started.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => unstarted.with(format!("{error}. {WHERE_PROGRAMS_ARE}")),
        _ => unstarted.with(error),
    })
}

fn spawn(words: &[String], launch: &Launch, longest: usize, signals: Arc<Signals>) -> io::Result<Pipes> {
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", WATCHDOG]).env_clear().current_dir("/").process_group(0);
    let (waited_on, mut lifeline) = io::pipe()?;
    let watchdog = watchdog.stdin(waited_on).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let group = watchdog.id().and_then(|id| i32::try_from(id).ok()).ok_or(io::ErrorKind::BrokenPipe)?;

    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut server = Command::new(if program.contains('/') { launch.folder.join(program) } else { program.into() });
    server.args(arguments).current_dir(&launch.folder).process_group(group);
    server.env_clear().envs(launch.given.iter().map(|(name, value)| (name, value.as_str())));
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    server.id().map_or(Ok(()), |id| writeln!(lifeline, "{id}"))?;
    let (Some(stdin), Some(stdout), Some(stderr)) = (server.stdin.take(), server.stdout.take(), server.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let pipes = Pipes::new((stdin, stdout, stderr), longest, signals);
    Ok(Pipes { _unconfined: Some((server, watchdog, lifeline)), ..pipes })
}

impl Pipes {
    fn of_confined(
        Streams { stdin, stdout, stderr }: Streams,
        longest: usize,
        signals: Arc<Signals>,
    ) -> io::Result<Self> {
        let streams = (ChildStdin::from_std(stdin)?, ChildStdout::from_std(stdout)?, ChildStderr::from_std(stderr)?);
        Ok(Self::new(streams, longest, signals))
    }

    fn new(
        (stdin, stdout, stderr): (ChildStdin, ChildStdout, ChildStderr),
        longest: usize,
        signals: Arc<Signals>,
    ) -> Self {
        let (outbox, lines) = mpsc::channel(1);
        tokio::spawn(feed(stdin, lines));
        let stderr = Some(tokio::spawn(drain(stderr, signals.clone())));
        Self {
            _unconfined: None,
            stdout: BufReader::new(stdout),
            line: Vec::new(),
            batch: Default::default(),
            longest,
            outbox,
            stderr,
            signals,
        }
    }
}

/// Writes lines to the server's stdin, in a task of its own so that a cancelled sender leaves none half written.
async fn feed(mut stdin: ChildStdin, mut lines: mpsc::Receiver<Vec<u8>>) {
    while let Some(line) = lines.recv().await {
        // A failed write is ignored: `receive` notices that the server has exited, and collects its stderr.
        let _ = stdin.write_all(&line).await;
    }
}

async fn drain(mut stderr: ChildStderr, signals: Arc<Signals>) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        signals.keep_stderr(&chunk[..length]);
        // A server that is being stopped may still log as it saves its work.
        if !signals.allows(length as u64) && signals.is_flooded() {
            return;
        }
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outbox = self.outbox.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            outbox.send(line).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            // Buffered lines are read without a wait, and timers must run during a flood too.
            tokio::task::coop::consume_budget().await;
            if let Some(message) = self.batch.next() {
                return Some(message);
            }
            let room = (self.longest + 1).saturating_sub(self.line.len()) as u64;
            let _ = (&mut self.stdout).take(room).read_until(b'\n', &mut self.line).await;
            if self.line.len() > self.longest {
                let longest = Unit::Bytes.show(self.longest as u64);
                self.signals
                    .end(Fault::new(format!("sent a message of over {longest}, which follows from `result_bytes`")));
                return None;
            }
            if !self.line.ends_with(b"\n") {
                if let Some(stderr) = &mut self.stderr {
                    let _ = tokio::time::timeout(LAST_WORDS_TIMEOUT, stderr).await;
                }
                self.stderr = None;
                self.signals.end(Fault::new("has exited"));
                return None;
            }
            // Many servers print a banner, or log, on stdout.
            let line = std::mem::take(&mut self.line);
            if let Some(batch) = serde_json::from_slice::<Vec<_>>(&line).ok().filter(|batch| !batch.is_empty()) {
                self.batch = batch.into_iter();
                continue;
            }
            match serde_json::from_slice(&line).ok().or_else(|| salvage(&line)) {
                Some(message) => return Some(message),
                // If a broken JSON-RPC message were skipped, its call would wait until the timeout.
                None if line.starts_with(b"{") && memchr::memmem::find(&line, b"\"jsonrpc\"").is_some() => {
                    self.signals.end(Fault::new("sent a malformed message"));
                    return None;
                }
                None if self.signals.allows(UNASKED_MESSAGE_BYTES + line.len() as u64) => {}
                None => return None,
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Recovers a reply that follows stray text on its line, or has a lone surrogate, as a cut JavaScript string does.
fn salvage(line: &[u8]) -> Option<ServerJsonRpcMessage> {
    let start = memchr::memmem::find(line, b"{\"")?;
    let (mut line, mut at) = (line[start..].to_vec(), 0);
    let unit = |line: &[u8], at: usize| {
        u16::from_str_radix(str::from_utf8(line.get(at..at + 6)?.strip_prefix(b"\\u")?).ok()?, 16).ok()
    };
    while let Some(found) = line.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        match (unit(&line, at), unit(&line, at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => at += 6,
            (Some(0xD800..0xE000), _) => line[at..at + 6].copy_from_slice(b"\\ufffd"),
            _ => {}
        }
        at += 2;
    }
    let message = serde_json::from_slice(&line).ok()?;
    // A request after other text is more likely the server's log of one of ours.
    (start == 0 || matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))).then_some(message)
}
