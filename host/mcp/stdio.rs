//! Serving one client over stdin and stdout, until stdin closes or a signal comes.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, ReadBuf};

use super::lines::Lines;
use super::server::{Client, Server};
use super::watch;
use crate::contract::{Code, Error, Result};
use crate::net::listener::{Room, Stop};
use crate::runtime::session::Session;

/// How long calls in flight may go on after stdin closes. A script may close it as soon as it has written its requests.
/// The official SDKs send SIGTERM after 2 s, and by then a cancelled call must be on record.
const GRACE: Duration = Duration::from_millis(1500);

pub(crate) async fn serve(session: Session, may_approve: bool) -> Result<()> {
    let (stop, changes) = (Stop::on_signals()?, watch::start(session.clone())?);
    let client = Client {
        session: session.clone(),
        holder: None,
        may_approve,
        changes,
        stop: stop.clone(),
        questions: Default::default(),
        runs: Default::default(),
    };
    let (server, room) = (Server::new(Arc::new(client)), Room::new(&session.host_limits()));
    std::thread::spawn(move || session.warm());

    let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
    let transport = Lines::new(Input { stdin, stop: stop.clone() }, stdout, room);
    let running = tokio::select! {
        biased;
        running = server.serve(transport) => running,
        // Between a handshake and its last notice, nothing is in flight.
        () = async { stop.closed.cancelled().await; tokio::time::sleep(GRACE).await } => return Ok(()),
    };
    let running = match running {
        Ok(running) => running,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => {
            return Err(Error::environment(
                Code::Protocol,
                format!("the client did not begin as MCP requires: {error}"),
            ));
        }
    };
    // Calls are cancelled while the runtime still runs, since a call that meets a stopped timer cannot record its end.
    let service = running.cancellation_token();
    tokio::spawn(async move {
        stop.closed.cancelled().await;
        // A request that has been read may not have started its call yet.
        tokio::time::sleep(Duration::from_millis(100)).await;
        stop.calls_ended().await;
        service.cancel();
    });
    let _ = running.waiting().await;
    Ok(())
}

/// Stdin, which tells when it ends, and is read no further after a signal.
struct Input<R> {
    stdin: R,
    stop: Stop,
}

impl<R: AsyncRead + Unpin> AsyncRead for Input<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.stop.closed.is_cancelled() {
            return Poll::Pending;
        }
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.stdin).poll_read(context, buffer));
        if room > 0 && buffer.remaining() == room {
            let stop = self.stop.clone();
            tokio::spawn(async move {
                stop.closed.cancel();
                tokio::time::sleep(GRACE).await;
                stop.abort();
            });
        }
        Poll::Ready(read)
    }
}
