//! HTTP with a bound on everything: bytes, time, redirects and retries.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{self, AsHeaderName, HeaderMap, HeaderValue};
use http::{Method, StatusCode};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_rustls::rustls;
use url::{Origin, Position, Url};
use zeroize::Zeroizing;

use super::location;
use crate::contract::limits::{
    FIRST_RETRY_PAUSE, MAX_ERROR_BODY_BYTES, MAX_HEADER_BYTES, MAX_QUOTE_BYTES, MAX_REDIRECTS, MAX_RETRIES,
    MAX_RETRY_PAUSE, STALL_TIMEOUT, TRANSFER_TIMEOUT, Unit,
};
use crate::contract::{Code, Error, Result, text};
use crate::net::client;

/// Is told how many bytes of a pack have moved, and of how many.
pub(crate) type Progress<'a> = &'a dyn Fn(u64, Option<u64>);

pub(super) const FORM: &str = "application/x-www-form-urlencoded";

const NOT_HTTP: &str = "it is not valid HTTP";

/// The codes of the failures that another attempt may mend.
const TRANSIENT: [Code; 2] = [Code::ConnectionCut, Code::ServerError];

/// An upload shows progress, and so that it has not stalled, each time that the connection takes this much.
const UPLOAD_PIECE_BYTES: usize = 8 << 10;

#[derive(Clone)]
pub(super) struct Request<'a> {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) accept: &'a str,
    /// The body's media type and its bytes.
    pub(super) body: Option<(&'a str, Bytes)>,
    /// This header is sent only to the origin of `url`.
    pub(super) authorization: Option<HeaderValue>,
    /// The most that a successful reply may hold. Without one, its body is not read.
    pub(super) cap: Option<u64>,
    pub(super) progress: Progress<'a>,
}

impl Request<'_> {
    pub(super) fn new(method: Method, url: Url) -> Self {
        Self { method, url, accept: "*/*", body: None, authorization: None, cap: None, progress: &|_, _| {} }
    }

    pub(super) fn get(url: Url, cap: u64) -> Self {
        Self { cap: Some(cap), ..Self::new(Method::GET, url) }
    }
}

pub(super) struct Response {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
    /// The address that answered.
    pub(super) url: Url,
    /// Whether a redirect led to another origin on the way.
    pub(super) has_strayed: bool,
}

impl Response {
    pub(super) fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// The requests of one transfer, which share its deadline.
pub(super) struct Client {
    /// Each origin's client, which keeps its connections open for the next request.
    origins: RefCell<HashMap<Origin, reqwest::Client>>,
    stall: Duration,
    deadline: Instant,
    /// The pause that the last reply's `Retry-After` asked for.
    asked_pause: Cell<Duration>,
    secrets: RefCell<Vec<Zeroizing<String>>>,
}

impl Client {
    pub(super) fn new() -> Self {
        Self::with_timeouts(STALL_TIMEOUT, TRANSFER_TIMEOUT)
    }

    fn with_timeouts(stall: Duration, overall: Duration) -> Self {
        let deadline = Instant::now() + overall;
        Self { origins: RefCell::default(), stall, deadline, asked_pause: Cell::default(), secrets: RefCell::default() }
    }

    /// No error will quote a server's text that holds this.
    pub(super) fn keep_secret(&self, secret: &str) {
        self.secrets.borrow_mut().extend((!secret.is_empty()).then(|| secret.to_owned().into()));
    }

    /// Repeats work that failed in a way that may pass, with a pause that doubles.
    pub(super) fn retrying<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        for retry in 0..MAX_RETRIES {
            match work() {
                Err(error) if TRANSIENT.contains(&error.code) => {
                    let pause = self.asked_pause.take().max(FIRST_RETRY_PAUSE * (1 << retry));
                    std::thread::sleep(pause.min(MAX_RETRY_PAUSE));
                }
                done => return done,
            }
        }
        work()
    }

    /// One attempt, with its redirects. A status that calls for another attempt is an error.
    pub(super) fn send(&self, request: &Request) -> Result<Response> {
        client::block_on(self.follow_redirects(request))?
    }

    async fn follow_redirects(&self, request: &Request<'_>) -> Result<Response> {
        let (mut url, mut has_strayed) = (request.url.clone(), false);
        for _ in 0..=MAX_REDIRECTS {
            let authorization = request.authorization.as_ref().filter(|_| !has_strayed);
            let mut reply = self.exchange(request, &url, authorization).await?;
            let (status, headers) = (reply.status(), std::mem::take(reply.headers_mut()));
            // hyper has a bound of its own, about six times ours, which reqwest cannot lower.
            if headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>() > MAX_HEADER_BYTES {
                return Err(bad_reply(NOT_HTTP));
            }
            let mut response = Response { status, headers, body: vec![], url, has_strayed };
            if let Some(next) = redirect(request, &response)? {
                has_strayed |= next.origin() != request.url.origin();
                url = next;
                continue;
            }
            if !response.status.is_success() {
                // The status is the answer. As much of the reason as arrives is welcome.
                let _ = self.read_body(reply, &mut response, MAX_ERROR_BODY_BYTES, &|_, _| {}).await;
            } else if let Some(cap) = request.cap {
                // `Content-Length` can spare a download that is too large. It is never relied on.
                if reply.content_length().is_some_and(|total| total > cap) {
                    return Err(too_large(&response.url, cap));
                }
                self.read_body(reply, &mut response, cap, request.progress).await?;
            }
            if response.status.is_server_error() || matches!(response.status.as_u16(), 408 | 429) {
                let seconds = response.header(header::RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
                self.asked_pause.set(Duration::from_secs(seconds.unwrap_or(0)));
                return Err(Error::environment(Code::ServerError, self.answer(&response)).and("Try again later"));
            }
            return Ok(response);
        }
        Err(bad_reply(&format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    /// Sends one request, and waits for the head of its reply.
    async fn exchange(
        &self,
        request: &Request<'_>,
        url: &Url,
        authorization: Option<&HeaderValue>,
    ) -> Result<reqwest::Response> {
        // Without its userinfo, which reqwest would send as credentials.
        let target = url.origin().ascii_serialization() + &url[Position::BeforePath..Position::AfterQuery];
        let mut outgoing = self.for_origin(url)?.request(request.method.clone(), target);
        outgoing = outgoing.header(header::ACCEPT, request.accept);
        if let Some(authorization) = authorization {
            outgoing = outgoing.header(header::AUTHORIZATION, authorization);
        }
        let (report, mut uploaded) = mpsc::unbounded_channel();
        let total = request.body.as_ref().map(|(_, bytes)| bytes.len() as u64);
        if let Some((media_type, bytes)) = &request.body {
            outgoing = outgoing.header(header::CONTENT_TYPE, *media_type).header(header::CONTENT_LENGTH, bytes.len());
            outgoing = outgoing.body(in_pieces(bytes.clone(), report));
            (request.progress)(0, total);
        }
        let mut reply = pin!(outgoing.send());
        loop {
            tokio::select! {
                biased;
                Some(done) = uploaded.recv() => (request.progress)(done, total),
                reply = self.unless_late(url, &mut reply) => return reply,
            }
        }
    }

    fn for_origin(&self, url: &Url) -> Result<reqwest::Client> {
        let mut origins = self.origins.borrow_mut();
        let client = origins.get(&url.origin()).cloned().map_or_else(|| client::for_origin(url), Ok)?;
        origins.insert(url.origin(), client.clone());
        Ok(client)
    }

    /// Fills `response.body` up to `cap`. After a failure it holds what had arrived.
    async fn read_body(
        &self,
        mut reply: reqwest::Response,
        response: &mut Response,
        cap: u64,
        progress: Progress<'_>,
    ) -> Result<()> {
        let (Response { body, url, .. }, total) = (response, reply.content_length());
        progress(0, total);
        while let Some(piece) = self.unless_late(url, reply.chunk()).await? {
            let room = cap as usize - body.len();
            body.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.len() > room {
                return Err(too_large(url, cap));
            }
            progress(body.len() as u64, total);
        }
        Ok(())
    }

    /// Waits for one step of an exchange, until that has stalled or the whole transfer is out of time.
    async fn unless_late<T>(&self, url: &Url, step: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        // `timeout` alone would never end a transfer whose next step is always ready.
        if !left.is_zero()
            && let Ok(outcome) = tokio::time::timeout(left.min(self.stall), step).await
        {
            return outcome.map_err(|error| failure(error, url));
        }
        Err(match left > self.stall {
            true => network_error(Code::Timeout, format!("{} has stalled", server(url))),
            false => network_error(Code::Timeout, format!("the transfer with {} took too long", server(url))),
        })
    }

    /// The response, if it is a success.
    pub(super) fn expect_success(&self, response: Response) -> Result<Response> {
        let answer = || self.answer(&response);
        match response.status.as_u16() {
            200..300 => Ok(response),
            401 | 403 => Err(Error::refused(Code::Unauthorized, answer()).and("Check that you have access to it")),
            404 | 410 => Err(Error::environment(Code::NotFound, answer()).and("Check the address")),
            _ => {
                Err(Error::environment(Code::Rejected, answer()).and("Check the address, or ask the server's operator"))
            }
        }
    }

    /// Who answered what, with the reason if it has the form of a registry's.
    pub(super) fn answer(&self, response: &Response) -> String {
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let is_safe = |reason: &&str| !self.secrets.borrow().iter().any(|secret| reason.contains(secret.as_str()));
        // Only the code is required.
        let said = |key| body["errors"][0][key].as_str().filter(|said| !said.is_empty());
        let reason = said("message").or(said("code")).filter(is_safe);
        let reason = reason.map(|reason| format!(", saying {}", quote(reason))).unwrap_or_default();
        format!("{} answered {}{reason}", server(&response.url), response.status)
    }
}

/// A form goes on only within its origin, since it is a token request, and holds a credential.
fn redirect(request: &Request, response: &Response) -> Result<Option<Url>> {
    let status = response.status.as_u16();
    let (301..=303 | 307 | 308, Some(named)) = (status, response.header(header::LOCATION)) else { return Ok(None) };
    let next = location::follow(&response.url, named)?;
    let may_repeat = request
        .body
        .as_ref()
        .is_none_or(|(kind, _)| status >= 307 && (*kind != FORM || next.origin() == request.url.origin()));
    Ok(may_repeat.then_some(next))
}

/// A body that reports how many of its bytes the connection has taken.
fn in_pieces(bytes: Bytes, report: mpsc::UnboundedSender<u64>) -> reqwest::Body {
    let pieces = (0..bytes.len()).step_by(UPLOAD_PIECE_BYTES).map(move |start| {
        let end = bytes.len().min(start + UPLOAD_PIECE_BYTES);
        let _ = report.send(end as u64);
        Ok::<_, Infallible>(bytes.slice(start..end))
    });
    reqwest::Body::wrap_stream(futures_util::stream::iter(pieces))
}

fn failure(error: reqwest::Error, url: &Url) -> Error {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, InvalidData, InvalidInput, UnexpectedEof};

    // Its URL may have a secret in its query. None of its causes holds one.
    let (error, server) = (error.without_url(), server(url));
    let http = cause::<hyper::Error>(&error);
    let kind = cause::<io::Error>(&error).map(io::Error::kind);
    let is_cut = matches!(kind, Some(BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof))
        || http.is_some_and(|http| http.is_incomplete_message() || http.is_canceled() || http.is_closed());
    let is_malformed = http.is_some_and(|http| http.is_parse() || matches!(kind, Some(InvalidData | InvalidInput)));
    let failure = if let Some(tls) = cause::<rustls::Error>(&error) {
        Error::environment(Code::Tls, format!("TLS with {server} failed: {}", quote(&tls.to_string())))
            .and("If a private authority issued its certificate, name that authority's in SSL_CERT_FILE")
    } else if is_cut {
        network_error(Code::ConnectionCut, format!("the connection to {server} was cut"))
    } else if is_malformed {
        bad_reply(NOT_HTTP)
    } else if error.is_timeout() && error.is_connect() {
        network_error(Code::Timeout, format!("connecting to {server} took too long"))
    } else if error.is_timeout() {
        network_error(Code::Timeout, format!("{server} has stalled"))
    } else if error.is_builder() {
        network_error(Code::Unreachable, format!("HTTP cannot carry a URL of {server}"))
    } else {
        let root = causes(&error).last().unwrap_or(&error);
        let way = if matches!(client::proxy_for(url), Ok(Some(_))) { " through the proxy" } else { "" };
        network_error(Code::Unreachable, format!("cannot reach {server}{way}: {root}"))
    };
    failure.caused_by(error)
}

/// An error and all that led to it. `source` alone would skip the error that an `io::Error` wraps.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| match error.downcast_ref::<io::Error>() {
        Some(io) => Some(io.get_ref()?),
        None => error.source(),
    })
}

/// The innermost cause of this type.
fn cause<E: std::error::Error + 'static>(error: &reqwest::Error) -> Option<&E> {
    causes(error).filter_map(|cause| cause.downcast_ref()).last()
}

fn network_error(code: Code, problem: String) -> Error {
    Error::environment(code, problem).and("Check the address, the network and HTTPS_PROXY, and try again")
}

fn too_large(url: &Url, cap: u64) -> Error {
    let (server, cap) = (server(url), Unit::Bytes.show(cap));
    Error::refused(Code::TooLarge, format!("the reply of {server} is too large: the limit is {cap}. Check the address"))
}

/// All of a URL that an error may name.
fn server(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// A server's words: short, in quotes, and unable to forge a line.
pub(super) fn quote(words: &str) -> String {
    format!("\"{}\"", text::one_line(&text::cut(words, MAX_QUOTE_BYTES).replace('"', "'")))
}

pub(super) fn bad_reply(problem: &str) -> Error {
    let next = "Check the address, or tell the server's operator";
    Error::environment(Code::BadReply, format!("the server's reply is of no use: {problem}. {next}"))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    const SHORT: Duration = Duration::from_millis(50);
    const LONG: Duration = Duration::from_secs(60);
    const UPLOAD_BYTES: u64 = 32 << 20;

    /// A request to a server that reads its head, and then does this.
    fn served_by(
        serve: impl FnOnce(&mut BufReader<std::net::TcpStream>) -> io::Result<()> + Send + 'static,
    ) -> Request<'static> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/?token=hunter2", listener.local_addr().unwrap());
        thread::spawn(move || {
            let mut stream = BufReader::new(listener.accept()?.0);
            stream.by_ref().lines().map_while(Result::ok).find(String::is_empty);
            serve(&mut stream)
        });
        Request::get(url.parse().unwrap(), 1 << 20)
    }

    fn answered(reply: impl Into<String>) -> Request<'static> {
        let reply = reply.into();
        served_by(move |stream| stream.get_mut().write_all(reply.as_bytes()))
    }

    fn stalling_after(reply: &'static str) -> Request<'static> {
        served_by(|stream| stream.get_mut().write_all(reply.as_bytes()).map(|()| thread::sleep(LONG)))
    }

    /// Its server takes two seconds over the body, and never pauses for long.
    fn slow_upload() -> Request<'static> {
        as_upload(served_by(|stream| {
            for _ in 0..UPLOAD_BYTES >> 18 {
                thread::sleep(Duration::from_millis(16));
                stream.read_exact(&mut vec![0; 1 << 18])?;
            }
            stream.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
        }))
    }

    fn as_upload(request: Request) -> Request {
        Request {
            method: Method::PUT,
            body: Some(("a/b", vec![0; UPLOAD_BYTES as usize].into())),
            cap: None,
            ..request
        }
    }

    fn complaint(stall: Duration, overall: Duration, request: Request) -> String {
        Client::with_timeouts(stall, overall).send(&request).err().unwrap().to_string()
    }

    #[test]
    fn a_server_that_stalls_or_drips_is_given_up_on() {
        for stalled in [stalling_after(""), stalling_after("HTTP/1.1 200 OK\r\n\r\n."), as_upload(stalling_after(""))] {
            assert!(complaint(SHORT, LONG, stalled).contains("has stalled"));
        }
        let dripping = served_by(|stream| {
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            (0..6000).try_for_each(|_| stream.get_mut().write_all(b".").map(|()| thread::sleep(SHORT / 5)))
        });
        for slow in [dripping, slow_upload()] {
            assert!(complaint(LONG, SHORT, slow).contains("took too long"));
        }
    }

    #[test]
    fn an_upload_that_moves_has_not_stalled_and_shows_its_progress() {
        let told = RefCell::new(Vec::new());
        let progress = |done, total| told.borrow_mut().push((done, total));
        let client = Client::with_timeouts(Duration::from_millis(1500), LONG);
        client.send(&Request { progress: &progress, ..slow_upload() }).unwrap();
        let (told, total) = (told.take(), Some(UPLOAD_BYTES));
        assert!(told.is_sorted() && told.starts_with(&[(0, total)]) && told.ends_with(&[(UPLOAD_BYTES, total)]));
    }

    #[test]
    fn a_broken_reply_has_the_code_of_its_fault_and_no_cause_holds_the_query() {
        let padded = |length| format!("HTTP/1.1 200 OK\r\na: {}\r\n\r\n", "a".repeat(length));
        for (reply, code) in [
            ("", Code::ConnectionCut),
            ("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nshort", Code::ConnectionCut),
            ("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nxyz\r\n", Code::BadReply),
            ("HTTP/1.1 302 Found\r\nlocation: http://127.0.0.1:99999/?hunter2\r\n\r\n", Code::BadReply),
            ("SSH-2.0\r\n\r\n", Code::BadReply),
            (&padded(MAX_HEADER_BYTES), Code::BadReply),
            (&padded(16 * MAX_HEADER_BYTES), Code::BadReply),
        ] {
            let error = Client::new().send(&answered(reply)).err().unwrap();
            assert!(error.code == code && !format!("{error:?}").contains("hunter2"), "{error:?}");
        }
    }

    #[tokio::test]
    async fn a_request_can_be_sent_from_a_task_and_from_a_blocking_thread() {
        // In more pieces than Tokio lets one task take without yielding.
        let reply = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n".to_owned() + &"1\r\n.\r\n".repeat(999);
        let fetch = move || Client::new().send(&answered(reply + "0\r\n\r\n")).unwrap().body.len();
        assert_eq!(fetch.clone()(), 999);
        assert_eq!(tokio::task::spawn_blocking(fetch).await.unwrap(), 999);
    }
}
