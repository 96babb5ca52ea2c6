//! Streams over a file in the scratch layer. They are always ready, and buffer nothing.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::READ_BYTES;
use crate::scratch::{Handle, Scratch};

pub(super) struct Reader {
    pub(super) scratch: Arc<Mutex<Scratch>>,
    pub(super) handle: Handle,
    pub(super) position: u64,
}

pub(super) struct Writer {
    pub(super) scratch: Arc<Mutex<Scratch>>,
    pub(super) handle: Handle,
    /// Where the next write goes. None appends.
    pub(super) position: Option<u64>,
}

#[async_trait::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}

impl InputStream for Reader {
    fn read(&mut self, length: usize) -> StreamResult<Bytes> {
        let bytes = self.scratch.lock().read(self.handle, self.position, length.min(READ_BYTES))?;
        self.position += bytes.len() as u64;
        if bytes.is_empty() && length > 0 { Err(StreamError::Closed) } else { Ok(bytes.into()) }
    }
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.scratch.lock().write(self.handle, self.position, &bytes)?;
        self.position = self.position.map(|position| position.saturating_add(bytes.len() as u64));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(READ_BYTES)
    }
}
