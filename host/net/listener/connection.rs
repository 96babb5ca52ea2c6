//! One connection: its TLS, and giving up on a client that is slow to send or to read.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use zeroize::Zeroizing;

use super::{Handler, Stop};
use crate::contract::limits::{MAX_HEADER_BYTES, MAX_KEY_FILE_BYTES};
use crate::contract::{Code, Error, Result};
use crate::net::tls;
use crate::os::files;

pub(super) fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let read = |path| files::read_text(path, MAX_KEY_FILE_BYTES).map(Zeroizing::new);
    let bad = |path: &Path, what: &str| {
        Error::usage(Code::Tls, format!("it holds no {what} in PEM form")).about(path.display())
    };
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(read(chain)?.as_bytes()).map_while(Result::ok).collect();
    let certificates = Some(certificates).filter(|all| !all.is_empty()).ok_or_else(|| bad(chain, "certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes()).map_err(|_| bad(key, "unencrypted private key"))?;
    let config = ServerConfig::builder_with_provider(tls::provider());
    let config = config.with_safe_default_protocol_versions();
    let config = config.and_then(|config| config.with_no_client_auth().with_single_cert(certificates, key));
    let unfit = |error| {
        Error::usage(Code::Tls, format!("the certificate and key cannot be used: {error}. Check that they are a pair"))
            .caused_by(error)
    };
    Ok(Arc::new(config.map_err(unfit)?).into())
}

pub(super) async fn serve(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    handler: Arc<impl Handler>,
    client_timeout: Duration,
    stop: Stop,
) {
    let _ = stream.set_nodelay(true);
    let stream = WriteTimeout { stream, client_timeout, stalled: None };
    let Some(tls) = tls else { return serve_http(stream, handler, client_timeout, stop).await };
    if let Some(Ok(Ok(stream))) = stop.closed.run_until_cancelled(timeout(client_timeout, tls.accept(stream))).await {
        serve_http(stream, handler, client_timeout, stop).await;
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handler: Arc<impl Handler>,
    client_timeout: Duration,
    stop: Stop,
) {
    let service = service_fn(|request| {
        let handler = handler.clone();
        async move { Ok::<_, Infallible>(handler.handle(request).await) }
    });
    let mut builder = http1::Builder::new();
    // The header timeout also ends a connection that is idle between requests.
    builder.timer(TokioTimer::new()).header_read_timeout(client_timeout).max_buf_size(MAX_HEADER_BYTES);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if stop.closed.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// A stream whose writes fail once the client has taken nothing for too long.
struct WriteTimeout {
    stream: TcpStream,
    client_timeout: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for WriteTimeout {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for WriteTimeout {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(context, bytes) {
            self.stalled = None;
            return Poll::Ready(written);
        }
        let client_timeout = self.client_timeout;
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(client_timeout))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
