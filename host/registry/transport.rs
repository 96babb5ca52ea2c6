//! HTTP with a bound on everything: bytes, time, redirects and retries.

use std::cell::{Cell, RefCell};
use std::io::{self, Read};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use http::header::{self, AsHeaderName, HeaderMap, HeaderValue};
use http::{Method, StatusCode};
use serde_json::Value;
use tokio_rustls::rustls;
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body, SendBody, Timeout};
use url::{Position, Url};
use zeroize::Zeroizing;

use super::location;
use crate::contract::limits::{
    CONNECT_TIMEOUT, FIRST_RETRY_PAUSE, MAX_ERROR_BODY_BYTES, MAX_HEADER_BYTES, MAX_QUOTE_BYTES, MAX_REDIRECTS,
    MAX_RETRIES, MAX_RETRY_PAUSE, STALL_TIMEOUT, TRANSFER_TIMEOUT, Unit,
};
use crate::contract::{Code, Error, Result, text};
use crate::net::{proxy, tls};

/// Is told how many bytes of a pack have moved, and of how many.
pub(crate) type Progress<'a> = &'a dyn Fn(u64, Option<u64>);

pub(super) const FORM: &str = "application/x-www-form-urlencoded";

/// The codes of the failures that another attempt may mend.
const TRANSIENT: [Code; 2] = [Code::ConnectionCut, Code::ServerError];

/// The system's certificates, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names.
static TLS: LazyLock<TlsConfig> = LazyLock::new(|| {
    let roots = tls::system_certificates();
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider()).root_certs(roots.into()).build()
});

#[derive(Clone)]
pub(super) struct Request<'a> {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) accept: &'a str,
    /// Its media type and its bytes.
    pub(super) body: Option<(&'a str, &'a [u8])>,
    /// It goes to the origin of `url` alone.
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
    agent: Agent,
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
        let config = Agent::config_builder()
            .user_agent(concat!("toolpen/", env!("CARGO_PKG_VERSION")))
            .tls_config(TLS.clone())
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .max_response_header_size(MAX_HEADER_BYTES)
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(stall))
            .timeout_per_write(Some(stall));
        let (agent, deadline) = (config.build().into(), Instant::now() + overall);
        Self { agent, deadline, asked_pause: Cell::default(), secrets: RefCell::default() }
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
        let (mut url, mut has_strayed) = (request.url.clone(), false);
        for _ in 0..=MAX_REDIRECTS {
            let authorization = request.authorization.as_ref().filter(|_| !has_strayed);
            let (head, body) = self.exchange(request, &url, authorization)?.into_parts();
            let mut response = Response { status: head.status, headers: head.headers, body: vec![], url, has_strayed };
            if let Some(next) = redirect(request, &response)? {
                has_strayed |= next.origin() != request.url.origin();
                url = next;
                continue;
            }
            if !response.status.is_success() {
                // The status is the answer. As much of the reason as arrives is welcome.
                let _ = body.into_reader().take(MAX_ERROR_BODY_BYTES).read_to_end(&mut response.body);
            } else if let Some(cap) = request.cap {
                response.body = read_capped(body, cap, &response.url, request.progress)?;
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

    fn exchange(
        &self,
        request: &Request,
        url: &Url,
        authorization: Option<&HeaderValue>,
    ) -> Result<http::Response<Body>> {
        // Without its userinfo, which ureq would send as credentials.
        let target = url.origin().ascii_serialization() + &url[Position::BeforePath..Position::AfterQuery];
        let mut head = http::Request::builder().method(&request.method).uri(target);
        head = head.header(header::ACCEPT, request.accept);
        if let Some(authorization) = authorization {
            head = head.header(header::AUTHORIZATION, authorization);
        }
        let Some((media_type, bytes)) = request.body else { return self.run(head, SendBody::none(), url) };
        head = head.header(header::CONTENT_TYPE, media_type).header(header::CONTENT_LENGTH, bytes.len());
        let mut upload = Counted { inner: bytes, done: 0, total: Some(bytes.len() as u64), progress: request.progress };
        self.run(head, SendBody::from_reader(&mut upload), url)
    }

    fn run(&self, head: http::request::Builder, body: SendBody, url: &Url) -> Result<http::Response<Body>> {
        let whole = head.body(body).map_err(|error| failure(error.into(), url))?;
        let configured = self
            .agent
            .configure_request(whole)
            .proxy(proxy::for_url(url, |name| std::env::var(name).ok())?)
            .timeout_global(Some(self.deadline.saturating_duration_since(Instant::now())));
        self.agent.run(configured.build()).map_err(|error| failure(error, url))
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
    let may_repeat =
        request.body.is_none_or(|(kind, _)| status >= 307 && (kind != FORM || next.origin() == request.url.origin()));
    Ok(may_repeat.then_some(next))
}

/// `Content-Length` can spare a download that is too large. It is never relied on.
fn read_capped(body: Body, cap: u64, url: &Url, progress: Progress) -> Result<Vec<u8>> {
    let too_large = || {
        let (server, cap) = (server(url), Unit::Bytes.show(cap));
        Error::refused(
            Code::TooLarge,
            format!("the reply of {server} is too large: the limit is {cap}. Check the address"),
        )
    };
    let total = body.content_length();
    if total.is_some_and(|total| total > cap) {
        return Err(too_large());
    }
    let (mut reader, mut bytes) =
        (Counted { inner: body.into_reader(), done: 0, total, progress }.take(cap + 1), vec![]);
    reader.read_to_end(&mut bytes).map_err(|error| failure(error.into(), url))?;
    if bytes.len() as u64 > cap { Err(too_large()) } else { Ok(bytes) }
}

struct Counted<'a, R> {
    inner: R,
    done: u64,
    total: Option<u64>,
    progress: Progress<'a>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.done == 0 {
            (self.progress)(0, self.total);
        }
        let read = self.inner.read(buffer)?;
        self.done += read as u64;
        (self.progress)(self.done, self.total);
        Ok(read)
    }
}

fn failure(error: ureq::Error, url: &Url) -> Error {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};

    let server = server(url);
    let tls = match &error {
        ureq::Error::Rustls(cause) => Some(cause),
        ureq::Error::Io(error) => error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()),
        _ => None,
    };
    if let Some(cause) = tls {
        let next = "If a private authority issued its certificate, name that authority's in SSL_CERT_FILE";
        return Error::environment(
            Code::Tls,
            format!("TLS with {server} failed: {}. {next}", quote(&cause.to_string())),
        );
    }
    let is_cut = match &error {
        ureq::Error::Io(io) => matches!(io.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof),
        other => matches!(other, ureq::Error::BodyStalled),
    };
    let (code, problem) = match error {
        _ if is_cut => (Code::ConnectionCut, format!("the connection to {server} was cut")),
        ureq::Error::Timeout(Timeout::Global) => (Code::Timeout, format!("the transfer with {server} took too long")),
        ureq::Error::Timeout(Timeout::PerRead | Timeout::PerWrite) => (Code::Timeout, format!("{server} has stalled")),
        ureq::Error::Timeout(_) => (Code::Timeout, format!("connecting to {server} took too long")),
        ureq::Error::Protocol(_) | ureq::Error::LargeResponseHeader(..) => return bad_reply("it is not valid HTTP"),
        // These could quote the URL.
        ureq::Error::Http(_) | ureq::Error::BadUri(_) => {
            (Code::Unreachable, format!("HTTP cannot carry a URL of {server}"))
        }
        ureq::Error::Io(cause) => (Code::Unreachable, format!("cannot reach {server}: {cause}")),
        other => (Code::Unreachable, format!("cannot reach {server}: {other}")),
    };
    Error::environment(code, problem).and("Check the address, the network and HTTPS_PROXY, and try again")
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
    use std::io::Write;
    use std::net::TcpListener;

    use super::*;

    const SHORT: Duration = Duration::from_millis(50);
    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn a_server_that_stalls_or_drips_is_given_up_on() {
        let listen = || {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://{}/", listener.local_addr().unwrap());
            (listener, Request::get(url.parse().unwrap(), 1 << 20))
        };
        let complaint = |client: Client, request| client.send(&request).err().unwrap().to_string();

        let (_silent, request) = listen();
        assert!(complaint(Client::with_timeouts(SHORT, LONG), request).contains("has stalled"));

        let (dripping, request) = listen();
        std::thread::spawn(move || {
            let (mut stream, _) = dripping.accept()?;
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            (0..6000).try_for_each(|_| {
                std::thread::sleep(Duration::from_millis(10));
                stream.write_all(b".")
            })
        });
        assert!(complaint(Client::with_timeouts(LONG, SHORT), request).contains("took too long"));
    }
}
