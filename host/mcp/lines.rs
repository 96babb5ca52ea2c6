//! Messages as lines on stdin and stdout. One that is malformed gets the protocol's error, and the next is read.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage, ServerResult,
};
use rmcp::transport::Transport;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;

use super::batches::Batches;
use super::message::{self, LAST_WITH_BATCHES};
use crate::contract::limits::{LAST_WORDS_TIMEOUT, MAX_MESSAGE_BYTES, Unit};
use crate::net::listener::{FULL, Reservation, Room};

pub(super) struct Lines<R, W> {
    input: BufReader<R>,
    /// Kept here, since `receive` may be dropped in the middle of a line.
    line: Vec<u8>,
    /// A whole line that waits for room. No more is read meanwhile.
    waiting: Option<Vec<u8>>,
    room: Room,
    /// The rest of a line that is too long is being dropped.
    is_skipping: bool,
    /// Until the server has sent a request, no response is awaited.
    has_asked: bool,
    allows_batches: bool,
    batches: Batches,
    /// What is left of the last batch.
    unserved: VecDeque<ClientJsonRpcMessage>,
    /// Stdout, and the unwritten rest of a line whose sender gave up. That goes out before the next line.
    output: Arc<Mutex<(W, Bytes)>>,
}

impl<R: AsyncRead + Unpin + Send, W: AsyncWrite + Unpin + Send + 'static> Lines<R, W> {
    pub(super) fn new(input: R, output: W, room: Room) -> Self {
        Self {
            input: BufReader::new(input),
            line: Vec::new(),
            waiting: None,
            room,
            is_skipping: false,
            has_asked: false,
            allows_batches: false,
            batches: Batches::default(),
            unserved: VecDeque::new(),
            output: Arc::new(Mutex::new((output, Bytes::new()))),
        }
    }

    async fn next_line(&mut self) -> Option<Vec<u8>> {
        loop {
            let room = (MAX_MESSAGE_BYTES + 1).saturating_sub(self.line.len()) as u64;
            (&mut self.input).take(room).read_until(b'\n', &mut self.line).await.ok()?;
            let line = std::mem::take(&mut self.line);
            let was_skipping =
                std::mem::replace(&mut self.is_skipping, line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n"));
            match line.len() {
                0 => return None,
                _ if was_skipping => {}
                length if length <= MAX_MESSAGE_BYTES => return Some(line),
                _ => {
                    let problem = format!("a message may be {}", Unit::Bytes.show(MAX_MESSAGE_BYTES as u64));
                    self.answer(as_line(&message::invalid(&problem, None))).await;
                }
            }
        }
    }

    /// The next line, and its room unless none came in time.
    async fn next_line_with_room(&mut self) -> Option<(Vec<u8>, Option<Reservation>)> {
        if self.waiting.is_none() {
            self.waiting = Some(self.next_line().await?);
        }
        let (line, room) = (self.waiting.as_ref()?, &self.room);
        let held = async { room.for_values(line, room.for_bytes(line.len()).await?).await }.await;
        Some((self.waiting.take()?, held))
    }

    async fn next_message(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(message) = self.unserved.pop_front() {
                return Some(message);
            }
            let (line, held) = self.next_line_with_room().await?;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            let answer = match held {
                _ if line.is_empty() => continue,
                None => match message::refuse(line, FULL) {
                    Some(error) => as_line(&error),
                    None => continue,
                },
                Some(held) if message::is_batch(line) => match message::batch(line, self.allows_batches) {
                    Ok(members) => {
                        self.unserved =
                            self.batches.open(members).into_iter().map(|member| holding(member, &held)).collect();
                        self.complete_batch()
                    }
                    Err(error) => as_line(&error),
                },
                Some(held) => match message::one(line) {
                    Some(Ok(message)) => return Some(holding(message, &held)),
                    Some(Err(error)) => as_line(&error),
                    None => continue,
                },
            };
            self.answer(answer).await;
        }
    }

    /// Empty if no batch is complete.
    fn complete_batch(&mut self) -> io::Result<Bytes> {
        self.batches.take_complete().map_or(Ok(Bytes::new()), |answers| as_line(&answers))
    }

    /// A task writes it, since `receive` may be dropped. Waiting for that keeps a flood from piling up.
    async fn answer(&mut self, line: io::Result<Bytes>) {
        let _ = tokio::spawn(write(self.output.clone(), line)).await;
    }
}

/// A request keeps its room until its handler has returned.
fn holding(mut message: ClientJsonRpcMessage, held: &Reservation) -> ClientJsonRpcMessage {
    if let (JsonRpcMessage::Request(sent), false) = (&mut message, held.is_empty()) {
        sent.request.extensions_mut().insert(held.clone());
    }
    message
}

fn as_line(message: &impl Serialize) -> io::Result<Bytes> {
    let mut line = Vec::with_capacity(8 << 10);
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    Ok(line.into())
}

async fn write<W: AsyncWrite + Unpin>(output: Arc<Mutex<(W, Bytes)>>, line: io::Result<Bytes>) -> io::Result<()> {
    let mut output = output.lock().await;
    let (writer, unsent) = &mut *output;
    for next in [line?, Bytes::new()] {
        writer.write_all_buf(unsent).await?;
        *unsent = next;
    }
    writer.flush().await
}

impl<R: AsyncRead + Unpin + Send, W: AsyncWrite + Unpin + Send + 'static> Transport<RoleServer> for Lines<R, W> {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        let answered = match &message {
            JsonRpcMessage::Response(response) => {
                if let ServerResult::InitializeResult(agreed) = &response.result {
                    self.allows_batches = agreed.protocol_version <= LAST_WITH_BATCHES;
                }
                Some(&response.id)
            }
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let line = match answered.filter(|id| self.batches.awaits(id)).cloned() {
            Some(id) => {
                self.batches.settle(&id, Some(message));
                self.complete_batch()
            }
            None => as_line(&message),
        };
        write(self.output.clone(), line)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let message = self.next_message().await?;
            match &message {
                // Before a handshake, the SDK would take it for a failed one, and stop.
                JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) if !self.has_asked => continue,
                JsonRpcMessage::Notification(sent) => {
                    if let ClientNotification::CancelledNotification(cancelled) = &sent.notification
                        && let Some(id) = cancelled.params.request_id.as_ref().filter(|id| self.batches.awaits(id))
                    {
                        self.batches.settle(id, None);
                        tokio::spawn(write(self.output.clone(), self.complete_batch()));
                    }
                }
                _ => {}
            }
            return Some(message);
        }
    }

    /// A client that has stopped reading does not hold this up.
    async fn close(&mut self) -> io::Result<()> {
        let _ = tokio::time::timeout(LAST_WORDS_TIMEOUT, write(self.output.clone(), Ok(Bytes::new()))).await;
        Ok(())
    }
}
