//! A listening socket and its connections, for the MCP server and the console alike.
//!
//! [`Listen`] binds the socket, and [`Listener`] serves a [`Handler`] on it. `connection` runs one connection, `guard`
//! checks Host and Origin, `room` bounds the memory that large messages take, and `stop` shuts down.

mod connection;
pub(crate) mod guard;
mod room;
mod stop;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use hyper::body::{Body, Incoming};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

pub(crate) use self::guard::Guard;
pub(crate) use self::room::{FULL, Reservation, Room};
pub(crate) use self::stop::Stop;
use crate::contract::limits::{SMALL_MESSAGE_BYTES, Unit};
use crate::contract::{Code, Error, Limit, Limits, Result};

pub(crate) type Reply = Response<BoxBody<Bytes, Infallible>>;

pub(crate) trait Handler: Send + Sync + 'static {
    fn handle(self: Arc<Self>, request: Request<Incoming>) -> impl Future<Output = Reply> + Send;
}

#[derive(Clone)]
pub(crate) struct Listen {
    pub(crate) address: SocketAddr,
    /// The files of the certificate chain and its key.
    pub(crate) tls: Option<(PathBuf, PathBuf)>,
    pub(crate) is_behind_proxy: bool,
}

pub(crate) struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    pub(crate) address: SocketAddr,
}

impl Listen {
    pub(crate) async fn bind(&self) -> Result<Listener> {
        let Self { address, tls, is_behind_proxy } = self;
        if !address.ip().is_loopback() && tls.is_none() && !is_behind_proxy {
            let message = format!(
                "{address} is not loopback, so tokens and files would cross the network in the clear: add --tls-cert \
                 and --tls-key, or --behind-proxy if a proxy provides TLS"
            );
            return Err(Error::usage(Code::Insecure, message));
        }
        let tls = tls.as_ref().map(|(chain, key)| connection::acceptor(chain, key)).transpose()?;
        let unbound = |error| {
            Error::environment(Code::NoAddress, format!("cannot listen on {address}: {error}. Choose another port"))
                .caused_by(error)
        };
        let socket = TcpListener::bind(address).await.map_err(unbound)?;
        Ok(Listener { address: socket.local_addr().map_err(unbound)?, socket, tls })
    }
}

impl Listener {
    pub(crate) fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Serves until it is stopped, and then waits for the connections and calls that are open.
    pub(crate) async fn serve(self, handler: Arc<impl Handler>, limits: &Limits, stop: &Stop) {
        // Past the limit, a connection waits in the kernel's queue.
        let (places, connections) = (Arc::new(Semaphore::new(limits.size(Limit::Connections))), TaskTracker::new());
        let accept = || async { (places.clone().acquire_owned().await, self.socket.accept().await) };
        while let Some((place, accepted)) = stop.closed.run_until_cancelled(accept()).await {
            // `accept` most likely failed for lack of descriptors, which lasts until a connection ends.
            let Ok((stream, _)) = accepted else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let served =
                connection::serve(stream, self.tls.clone(), handler.clone(), client_timeout(limits), stop.clone());
            connections.spawn(async move {
                served.await;
                drop(place);
            });
        }
        drop(self);
        connections.close();
        stop.aborted.run_until_cancelled(connections.wait()).await;
        stop.calls_ended().await;
    }
}

fn client_timeout(limits: &Limits) -> Duration {
    Duration::from_millis(limits.get(Limit::ClientTimeout))
}

/// Reads a request's whole body, and reserves room for it. An error is the status and the reason to reply with.
pub(crate) async fn read_body(
    mut body: Incoming,
    cap: usize,
    limits: &Limits,
    room: &Room,
) -> Result<(Bytes, Reservation), (StatusCode, String)> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("a message may be {}", Unit::Bytes.show(cap as u64)));
    let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    if declared > Some(cap) {
        return Err(too_large());
    }
    let (mut bytes, mut reservation, mut deadline) =
        (Vec::new(), Reservation::default(), Instant::now() + client_timeout(limits));
    loop {
        let late = |_| (StatusCode::REQUEST_TIMEOUT, "the request's body took longer than `client_timeout`".into());
        let Some(frame) = tokio::time::timeout_at(deadline, body.frame()).await.map_err(late)? else { break };
        let frame = frame.map_err(|_| (StatusCode::BAD_REQUEST, "the request's body is cut short".into()))?;
        let data = frame.data_ref().map_or(&[][..], |data| data);
        if bytes.len() + data.len() > cap {
            return Err(too_large());
        }
        if reservation.is_empty() && bytes.len() + data.len() > SMALL_MESSAGE_BYTES {
            let since = Instant::now();
            reservation =
                room.for_bytes(declared.unwrap_or(cap)).await.ok_or((StatusCode::SERVICE_UNAVAILABLE, FULL.into()))?;
            // Waiting for room does not count against the client.
            deadline += since.elapsed();
            bytes.reserve_exact(declared.unwrap_or(0).saturating_sub(bytes.len()));
        }
        bytes.extend_from_slice(data);
    }
    reservation.shrink_to(bytes.len());
    Ok((bytes.into(), reservation))
}
