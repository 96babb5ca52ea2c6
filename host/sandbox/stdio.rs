//! A guest's stdout and stderr. Both are counted, and neither reaches the host's own.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::contract::limits::{Exceeded, MAX_STDERR_BYTES};
use crate::contract::{Limit, Limits};

#[derive(Clone)]
pub(super) struct Output {
    shared: Arc<Mutex<Printed>>,
    is_stderr: bool,
}

struct Printed {
    limits: Limits,
    total: u64,
    keep: Keep,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

/// What is kept of a guest's output.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    /// The end of stderr, for a crash.
    Tail,
    /// All of stdout too, since it is a program's result.
    Stdout,
    /// All of both streams, since they are a script's result.
    Both,
}

/// All that a script printed.
#[derive(Default)]
pub(crate) struct Streams {
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
}

impl Output {
    pub(super) fn attach(wasi: &mut WasiCtxBuilder, limits: Limits, keep: Keep) -> Self {
        let printed = Printed { limits, total: 0, keep, stdout: Vec::new(), stderr: Vec::new() };
        let stderr = Self { shared: Arc::new(Mutex::new(printed)), is_stderr: true };
        wasi.stdout(Self { is_stderr: false, ..stderr.clone() }).stderr(stderr.clone());
        stderr
    }

    pub(super) fn count(&self, bytes: usize) -> Result<(), Exceeded> {
        let printed = &mut *self.shared.lock();
        printed.total += bytes as u64;
        printed.limits.check(Limit::OutputBytes, printed.total)
    }

    pub(super) fn take_stdout(&self) -> Vec<u8> {
        std::mem::take(&mut self.shared.lock().stdout)
    }

    pub(super) fn take_both(&self) -> Streams {
        Streams { stdout: self.take_stdout(), stderr: std::mem::take(&mut self.shared.lock().stderr) }
    }

    /// The last lines of stderr, where a dying guest says why.
    pub(super) fn stderr_tail(&self) -> String {
        String::from_utf8_lossy(tail(&self.shared.lock().stderr)).trim_start_matches('\u{fffd}').trim().to_owned()
    }
}

fn tail(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(MAX_STDERR_BYTES)..]
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::empty())
    }
}

#[async_trait::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let trap = |exceeded: Exceeded| StreamError::Trap(exceeded.into());
        self.count(bytes.len()).map_err(trap)?;
        let printed = &mut *self.shared.lock();
        match (self.is_stderr, printed.keep) {
            (true, Keep::Tail | Keep::Stdout) => {
                printed.stderr.extend_from_slice(tail(&bytes));
                printed.stderr.drain(..printed.stderr.len().saturating_sub(MAX_STDERR_BYTES));
            }
            (false, Keep::Tail) => {}
            (is_stderr, _) => {
                let stream = if is_stderr { &mut printed.stderr } else { &mut printed.stdout };
                printed.limits.check(Limit::ResultBytes, (stream.len() + bytes.len()) as u64).map_err(trap)?;
                stream.extend_from_slice(&bytes);
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}
