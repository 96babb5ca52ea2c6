//! One admitted request, sent on a connection of its own: no proxy, no redirect, and both bodies read whole.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use url::{Host, Position, Url};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

use super::{Admitted, Gate};
use crate::contract::limits::{CONNECT_TIMEOUT, MAX_HEADER_BYTES};
use crate::contract::{Limit, Scrubber};
use crate::net::tls;

static TLS: LazyLock<Option<TlsConnector>> =
    LazyLock::new(|| Some(Arc::new(tls::client(tls::system_certificates()).ok()?).into()));

/// The guest's time-outs, none longer than the call's.
struct Timeouts {
    connect: Duration,
    first_byte: Duration,
    between_bytes: Duration,
}

pub(super) async fn run(
    gate: &Gate,
    admitted: Admitted,
    request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<Response<WasiBody>, Error> {
    let longest = gate.limits.timeout();
    let clamp = |wanted: Option<Duration>| wanted.map_or(longest, |wanted| wanted.min(longest));
    let timeouts = Timeouts {
        connect: clamp(options.connect_timeout).min(CONNECT_TIMEOUT),
        first_byte: clamp(options.first_byte_timeout),
        between_bytes: clamp(options.between_bytes_timeout),
    };
    let (parts, body) = request.into_parts();
    let body = collect(gate, body, longest).await?;
    let _connection = gate.connections.acquire().await.map_err(|_| Error::ConnectionLimitReached)?;

    let Admitted { network, url, .. } = &admitted;
    let method = parts.method.clone();
    let mut addresses = resolve(url).await?;
    addresses.retain(|address| network.addresses.allows(address.ip()));
    if addresses.is_empty() {
        let reason = "its address is not public, and `allow_addresses` in toolpen.toml does not list it for this pack";
        return Err(gate.deny(method.as_str(), url.as_str(), reason, Error::DestinationIpProhibited));
    }
    let request = prepare(&admitted, parts, body)?;

    let (recorder, recorded) = (network.clone(), (method.clone(), url.clone()));
    let recorded =
        tokio::task::spawn_blocking(move || (recorder.record)(recorded.0.as_str(), recorded.1.as_str())).await;
    recorded.map_err(|_| Error::ConnectionTerminated)?.map_err(|failure| gate.fail(failure))?;

    // A request counts as sent only once it is on record and connected.
    let depart = || gate.depart(method.as_str(), url.as_str());
    let stream = connect(&addresses, timeouts.connect).await?;
    let response = match url.scheme() {
        "https" => {
            let stream =
                timeout(timeouts.connect, start_tls(url, stream)).await.map_err(|_| Error::ConnectionTimeout)??;
            depart()?;
            round_trip(gate, stream, request, &timeouts).await?
        }
        _ => {
            depart()?;
            round_trip(gate, stream, request, &timeouts).await?
        }
    };
    let response = match network.secrets.is_empty() {
        true => response,
        false => tokio::task::spawn_blocking(move || scrub(&admitted, response))
            .await
            .map_err(|_| Error::ConnectionTerminated)??,
    };
    Ok(response.map(for_guest))
}

pub(super) fn for_guest(body: Bytes) -> WasiBody {
    Full::new(body).map_err(Error::from).boxed_unsync()
}

async fn resolve(url: &Url) -> Result<Vec<SocketAddr>, Error> {
    let port = url.port_or_known_default().ok_or(Error::HttpRequestUriInvalid)?;
    Ok(match url.host().ok_or(Error::HttpRequestUriInvalid)? {
        Host::Ipv4(address) => vec![(address, port).into()],
        Host::Ipv6(address) => vec![(address, port).into()],
        Host::Domain(name) => tokio::net::lookup_host((name, port))
            .await
            .map_err(|_| Error::DnsError { rcode: None, info_code: None })?
            .collect(),
    })
}

fn prepare(admitted: &Admitted, parts: http::request::Parts, body: Bytes) -> Result<Request<Full<Bytes>>, Error> {
    let Admitted { network, rule, url } = admitted;
    let mut headers = parts.headers;
    let host = url[Position::BeforeHost..Position::AfterPort].parse().map_err(|_| Error::HttpRequestUriInvalid)?;
    headers.insert(header::HOST, host);
    headers.remove(header::TE);
    if headers.remove(header::CONTENT_LENGTH).is_some() || !body.is_empty() || !parts.method.is_safe() {
        headers.insert(header::CONTENT_LENGTH, body.len().into());
    }
    if !network.secrets.is_empty() {
        // A secret that is echoed compressed, or a range at a time, could not be recognised and scrubbed.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        for name in ["range", "request-range", "accept-charset"] {
            headers.remove(name);
        }
    }
    if let Some(wanted) = &rule.secret {
        let secret = network.secrets.get(&wanted.name).ok_or(Error::ConfigurationError)?;
        let mut value = HeaderValue::try_from(format!("{}{}", wanted.prefix, secret.expose()))
            .map_err(|_| Error::ConfigurationError)?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(&wanted.header).map_err(|_| Error::ConfigurationError)?, value);
    }
    let mut request = Request::new(Full::new(body));
    *request.uri_mut() = url[Position::BeforePath..].parse().map_err(|_| Error::HttpRequestUriInvalid)?;
    (*request.method_mut(), *request.headers_mut()) = (parts.method, headers);
    Ok(request)
}

/// Connects to the very addresses that were checked, so a second answer from DNS has no say.
async fn connect(addresses: &[SocketAddr], time_limit: Duration) -> Result<TcpStream, Error> {
    let mut last = Error::DestinationNotFound;
    for address in addresses {
        last = match timeout(time_limit, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::ConnectionRefused => Error::ConnectionRefused,
            Ok(Err(_)) => Error::DestinationUnavailable,
            Err(_) => Error::ConnectionTimeout,
        };
    }
    Err(last)
}

async fn start_tls(url: &Url, stream: TcpStream) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>, Error> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let name = ServerName::try_from(host).map_err(|_| Error::HttpRequestUriInvalid)?;
    TLS.as_ref().ok_or(Error::ConfigurationError)?.connect(name, stream).await.map_err(|error| {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(tokio_rustls::rustls::Error::InvalidCertificate(_)) => Error::TlsCertificateError,
            _ => Error::TlsProtocolError,
        }
    })
}

async fn round_trip(
    gate: &Gate,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
    timeouts: &Timeouts,
) -> Result<Response<Bytes>, Error> {
    let mut client = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) = client.max_buf_size(2 * MAX_HEADER_BYTES).handshake(TokioIo::new(stream)).await?;
    let answer = async {
        let response = timeout(timeouts.first_byte, sender.send_request(request)).await;
        let (parts, body) = response.map_err(|_| Error::ConnectionReadTimeout)??.into_parts();
        Ok(Response::from_parts(parts, collect(gate, body, timeouts.between_bytes).await?))
    };
    // The connection may end first, with the answer still in hyper's buffers.
    let drive = async {
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        answer = answer => answer,
        never = drive => never,
    }
}

/// Reads a body whole, against the call's budget. Trailers are dropped.
pub(super) async fn collect<B>(gate: &Gate, mut body: B, time_limit: Duration) -> Result<Bytes, Error>
where
    B: Body<Data = Bytes> + Unpin,
    Error: From<B::Error>,
{
    let mut bytes = Vec::new();
    while let Some(frame) = timeout(time_limit, body.frame()).await.map_err(|_| Error::ConnectionReadTimeout)? {
        if let Some(data) = frame?.data_ref() {
            gate.count(Limit::HttpBytes, data.len())?;
            bytes.extend_from_slice(data);
        }
    }
    Ok(bytes.into())
}

fn scrub(admitted: &Admitted, response: Response<Bytes>) -> Result<Response<Bytes>, Error> {
    let scrubber = Scrubber::new(admitted.network.secrets.values());
    let (parts, body) = response.into_parts();
    let codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING].map(|name| parts.headers.get_all(name));
    let is_plain = |coding: &HeaderValue| {
        ["identity", "chunked"].iter().any(|plain| coding.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    if !body.is_empty() && !codings.iter().flatten().all(is_plain) {
        return Err(Error::HttpResponseContentCoding(None));
    }
    let mut headers = HeaderMap::new();
    for (name, value) in
        parts.headers.iter().filter(|(name, _)| scrubber.scrub(name.as_ref()) == name.as_str().as_bytes())
    {
        headers.append(
            name,
            HeaderValue::from_bytes(&scrubber.scrub(value.as_bytes())).map_err(|_| Error::HttpProtocolError)?,
        );
    }
    let scrubbed = Bytes::from(scrubber.scrub(&body));
    if scrubbed.len() != body.len() && headers.contains_key(header::CONTENT_LENGTH) {
        headers.insert(header::CONTENT_LENGTH, scrubbed.len().into());
    }
    let mut response = Response::new(scrubbed);
    (*response.status_mut(), *response.headers_mut()) = (parts.status, headers);
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Limits;
    use crate::sandbox::http::Client;

    #[tokio::test]
    async fn a_first_byte_that_is_late_is_a_read_timeout() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(silent.local_addr().unwrap()).await.unwrap();
        let (gate, short) = (Client::new(None, Limits::default(), Arc::default()).gate(), Duration::from_millis(10));
        let timeouts = Timeouts { connect: short, first_byte: short, between_bytes: short };
        let error = round_trip(&gate, stream, Request::default(), &timeouts).await.unwrap_err();
        assert!(matches!(error, Error::ConnectionReadTimeout), "{error:?}");
    }
}
