//! `[[case.http]]` in `tests.toml`: the recorded replies that a case's requests get, and how its call used them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use http::{Method, Response, StatusCode};
use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use super::cases::QUOTED_BYTES;
use crate::contract::limits::{MAX_HEADER_BYTES, MAX_REPLY_FILES_BYTES, MAX_URI_BYTES, Unit};
use crate::contract::{has_userinfo, text};
use crate::os::files;
use crate::sandbox::StandIn;

/// A reply as its author wrote it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenReply {
    url: String,
    method: Option<String>,
    request_contains: Option<String>,
    status: Option<i64>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<String>,
    body_file: Option<PathBuf>,
}

/// A reply that has been checked, with the request that it answers.
#[derive(Clone)]
pub(super) struct Reply {
    method: Method,
    /// Normalised, as the gate gives a request's.
    url: Url,
    request_contains: Option<String>,
    response: Response<Bytes>,
}

/// Reads the files that replies name, each once, and all within one limit.
pub(super) struct BodyFiles<'a> {
    folder: &'a Path,
    /// By their real paths.
    read: BTreeMap<PathBuf, Bytes>,
}

/// One run of a case. Each reply answers one request: the first that it fits.
pub(super) struct Playback(Mutex<Progress>);

struct Progress {
    unused: Vec<Reply>,
    used: Vec<Reply>,
    unanswered: Vec<String>,
}

/// How a call's requests differed from its case's replies, as complaints.
pub(crate) struct Mismatches {
    pub(super) unanswered: Vec<String>,
    pub(super) unused: Vec<String>,
}

impl WrittenReply {
    /// The error says what is wrong, and what to write.
    pub(super) fn check(&self, files: &mut BodyFiles) -> Result<Reply, String> {
        let mut checked = || {
            let (url, method, status) = (self.url()?, self.method()?, self.status()?);
            let (mut headers, body) = (self.headers()?, self.body(files)?);
            let is_bodiless = method == Method::HEAD || matches!(status.as_u16(), 204 | 205 | 304);
            if is_bodiless && !body.is_empty() {
                return Err(format!("a {} reply to {method} has no body: drop the body", status.as_u16()));
            }
            if !is_bodiless {
                // A length that was copied from a real reply is wrong as soon as the body is edited.
                headers.insert(CONTENT_LENGTH, body.len().into());
            }
            let mut response = Response::new(body);
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Ok(Reply { method, url, request_contains: self.request_contains.clone(), response })
        };
        checked().map_err(|problem| format!("the reply for `{}`: {problem}", text::cut(&self.url, QUOTED_BYTES)))
    }

    fn url(&self) -> Result<Url, String> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("`url` must be a whole URL, such as https://example.com/notes?page=2")?;
        if has_userinfo(&url) {
            return Err("no request may have a user name or password in its URL: drop them".into());
        }
        url.set_fragment(None);
        Ok(url)
    }

    fn method(&self) -> Result<Method, String> {
        let method = self.method.as_deref().unwrap_or("GET").to_ascii_uppercase();
        method.parse().map_err(|_| "`method` must be one method, such as GET or POST".into())
    }

    fn status(&self) -> Result<StatusCode, String> {
        let status = u16::try_from(self.status.unwrap_or(200)).ok().filter(|status| (200..600).contains(status));
        status.and_then(|status| status.try_into().ok()).ok_or("`status` must be from 200 to 599".into())
    }

    fn headers(&self) -> Result<HeaderMap, String> {
        let too_large = || {
            let limit = Unit::Bytes.show(MAX_HEADER_BYTES as u64);
            format!("its headers are too large: the limit is {limit}. Keep only those that the tool reads")
        };
        if self.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_HEADER_BYTES {
            return Err(too_large());
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let shown = text::cut(name, QUOTED_BYTES);
            let name = HeaderName::try_from(name)
                .map_err(|_| format!("`{shown}` is not a header's name: write one with no colon or space"))?;
            let value = HeaderValue::try_from(value)
                .map_err(|_| format!("the header `{shown}` holds a line break or a control character: remove it"))?;
            headers.try_append(name, value).map_err(|_| too_large())?;
        }
        Ok(headers)
    }

    fn body(&self, files: &mut BodyFiles) -> Result<Bytes, String> {
        match (&self.body, &self.body_file) {
            (Some(_), Some(_)) => Err("it has both `body` and `body_file`: keep one".into()),
            (None, Some(path)) => files.read(path),
            (body, None) => Ok(body.clone().unwrap_or_default().into()),
        }
    }
}

impl<'a> BodyFiles<'a> {
    pub(super) fn new(folder: &'a Path) -> Self {
        Self { folder, read: BTreeMap::new() }
    }

    /// A stranger's `tests.toml` must not hand its tool any file of the machine's, so each lies in the author's folder.
    fn read(&mut self, named: &Path) -> Result<Bytes, String> {
        let bad = |problem: &str| format!("`body_file` {}: {problem}", named.display());
        let real = |path: &Path| {
            path.canonicalize().map_err(|error| bad(&format!("{error}. Give its path from the folder of tests.toml")))
        };
        let path = real(&self.folder.join(named))?;
        if !path.starts_with(real(self.folder)?) {
            return Err(bad("it lies outside the pack's folder: copy it there"));
        }
        if let Some(body) = self.read.get(&path) {
            return Ok(body.clone());
        }
        let file = path.metadata().ok().filter(|found| found.is_file());
        let size = file.ok_or_else(|| bad("it is not a file: name the file that holds the body"))?.len();
        let room = MAX_REPLY_FILES_BYTES - self.read.values().map(|body| body.len() as u64).sum::<u64>();
        if size > room {
            let limit = Unit::Bytes.show(MAX_REPLY_FILES_BYTES);
            return Err(bad(&format!("the replies' files may total {limit}: record shorter replies")));
        }
        let body = Bytes::from(files::read(&path, room).map_err(|error| error.to_string())?);
        self.read.insert(path, body.clone());
        Ok(body)
    }
}

impl Reply {
    fn is_for(&self, method: &str, url: &Url) -> bool {
        self.method == method && self.url == *url
    }

    fn accepts(&self, body: &[u8]) -> bool {
        self.request_contains.as_ref().is_none_or(|part| memchr::memmem::find(body, part.as_bytes()).is_some())
    }
}

impl Playback {
    pub(super) fn new(replies: &[Reply]) -> Self {
        Self(Mutex::new(Progress { unused: replies.to_vec(), used: Vec::new(), unanswered: Vec::new() }))
    }

    pub(super) fn mismatches(&self) -> Mismatches {
        let progress = self.0.lock();
        let unused = |Reply { method, url, .. }: &Reply| {
            let url = text::cut(url.as_str(), MAX_URI_BYTES);
            format!("the recorded reply to {method} {url} was never used: correct it or the tool, or remove it")
        };
        Mismatches { unanswered: progress.unanswered.clone(), unused: progress.unused.iter().map(unused).collect() }
    }
}

impl StandIn for Playback {
    fn answer(&self, method: &str, url: &Url, body: &[u8]) -> Option<Response<Bytes>> {
        let mut progress = self.0.lock();
        let Some(index) = progress.unused.iter().position(|reply| reply.is_for(method, url) && reply.accepts(body))
        else {
            let complaint = progress.explain_unanswered(method, url, body);
            progress.unanswered.push(complaint);
            return None;
        };
        let reply = progress.unused.remove(index);
        progress.used.push(reply.clone());
        Some(reply.response)
    }
}

impl Progress {
    fn explain_unanswered(&self, method: &str, url: &Url, body: &[u8]) -> String {
        let shown = text::cut(url.as_str(), MAX_URI_BYTES);
        let near = self.unused.iter().find(|reply| reply.is_for(method, url));
        if let Some(part) = near.and_then(|reply| reply.request_contains.as_deref()) {
            let body = String::from_utf8_lossy(body);
            let [part, body] = [part, &body].map(|quoted| text::cut(quoted, QUOTED_BYTES));
            return format!("expected {part:?} in the body of {method} {shown}, and it was: {body}");
        }
        let is_repeat = self.used.iter().any(|reply| reply.is_for(method, url));
        let cause = if is_repeat { " left, since each answers once" } else { "" };
        let method_line = if method == "GET" { String::new() } else { format!("\n  method = \"{method}\"") };
        format!(
            "{method} {shown} has no recorded reply{cause}. Add these lines at the end of the case:\n  \
             [[case.http]]\n  url = {}{method_line}\n  body = \"\"",
            toml::Value::from(&*shown)
        )
    }
}
