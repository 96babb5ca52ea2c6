//! One request, from its headers to a page or an action: Host, Origin, the cookie and the form's token, in that order.

use std::sync::Arc;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;

use super::access::{Access, Visitor};
use super::link::{self, Fields};
use super::routes::{self, Content};
use super::{actions, news, view};
use crate::api::Host;
use crate::contract::limits::MAX_FORM_BYTES;
use crate::contract::{Error, ErrorKind, Limits};
use crate::net::listener::{Guard, Handler, Reply, Room, Stop, read_body};

pub(super) const SIGN_IN: &str = "/sign-in";
pub(super) const SIGN_OUT: &str = "sign-out";
pub(super) const HTML: &str = "text/html; charset=utf-8";

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // Under `no-referrer` a browser sends a form with no Origin to check.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) struct Gate {
    pub(super) host: Host,
    pub(super) guard: Guard,
    pub(super) access: Access,
    pub(super) limits: Limits,
    pub(super) room: Room,
    pub(super) stop: Stop,
}

type Refusal = (StatusCode, String);

impl Handler for Gate {
    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let mut reply = self.admit(request).await.unwrap_or_else(|(status, why)| {
            // Its body may be unread.
            with(reply(status, HTML, view::bare(&why, status == StatusCode::UNAUTHORIZED)), header::CONNECTION, "close")
        });
        reply
            .headers_mut()
            .extend(HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
        reply
    }
}

impl Gate {
    async fn admit(&self, request: Request<Incoming>) -> Result<Reply, Refusal> {
        let (parts, body) = request.into_parts();
        if self.guard.check(&parts.headers).is_err() {
            let why = "This request names another host or comes from another site. Use the address that `toolpen console` \
                       printed, or start it with --allow-host NAME.";
            return Err((StatusCode::FORBIDDEN, why.into()));
        }
        let (path, query) = (parts.uri.path(), Fields::parse(parts.uri.query().unwrap_or_default().as_bytes()));
        let visitor = self.access.visitor(&parts.headers);
        if path == SIGN_IN && parts.method == Method::GET {
            return match (self.access.sign_in(query.get("token").unwrap_or_default()).map_err(broken)?, visitor) {
                (Some(cookie), _) => Ok(with(see(&link::home()), header::SET_COOKIE, &cookie)),
                (None, Some(_)) => Ok(see(&link::home())),
                (None, None) => Err(signed_out("This sign-in link has been used, or is not this console's.")),
            };
        }
        let visitor = visitor.ok_or_else(|| signed_out("You are not signed in."))?;
        match parts.method {
            Method::GET | Method::HEAD => {
                self.show(path, query, visitor, parts.headers.contains_key("x-refresh")).await
            }
            Method::POST => {
                let form = Fields::parse(&read_body(body, MAX_FORM_BYTES, &self.limits, &self.room).await?.0);
                if is_from_elsewhere(&parts.headers) || !visitor.has_sent(form.get("csrf").unwrap_or_default()) {
                    let why = "This form is not from a page of this console, so nothing was done. Load the page again.";
                    return Err((StatusCode::FORBIDDEN, why.into()));
                }
                self.act(path, form, visitor).await
            }
            _ => Err((StatusCode::METHOD_NOT_ALLOWED, "The console takes only GET and POST.".into())),
        }
    }

    /// A page that the script fetches leaves the visitor's news for one that the person does.
    async fn show(&self, path: &str, query: Fields, visitor: Arc<Visitor>, is_refresh: bool) -> Result<Reply, Refusal> {
        let path = link::segments(path);
        if let Some((kind, text)) = routes::asset(&path) {
            return Ok(reply(StatusCode::OK, kind, text));
        }
        let shown = self.host.blocking(move |host| {
            let frame = view::Frame::new(host, &visitor);
            let frame = if is_refresh { frame } else { frame.telling(query.get(news::FIELD)) };
            let query = query.with(news::FIELD, "");
            Ok(match routes::get(host, &frame, &path, &query) {
                Ok(Content::Page(page)) => reply(StatusCode::OK, HTML, frame.around(page)),
                Ok(Content::Data(kind, bytes)) => reply(StatusCode::OK, kind, bytes),
                Ok(Content::File(kind, name, bytes)) => with(
                    reply(StatusCode::OK, kind, bytes),
                    header::CONTENT_DISPOSITION,
                    &format!("attachment; filename=\"{name}\""),
                ),
                Ok(Content::Elsewhere(to)) => see(&to),
                Err(error) => reply(
                    status(&error),
                    HTML,
                    frame.around(view::failure("This cannot be shown", &error, &link::home())),
                ),
            })
        });
        shown.await.map_err(broken)
    }

    async fn act(&self, path: &str, form: Fields, visitor: Arc<Visitor>) -> Result<Reply, Refusal> {
        if link::segments(path) == [SIGN_OUT] {
            let page = reply(StatusCode::OK, HTML, view::bare("You are signed out.", false));
            return Ok(with(page, header::SET_COOKIE, &self.access.sign_out(&visitor)));
        }
        let (host, path, cancel) = (self.host.clone(), link::segments(path), self.stop.aborted.child_token());
        let back = link::to(path.iter().take(2));
        let answered = async {
            let (turn, answer) = visitor.forms.receive(&path, &form)?;
            let is_repeat = turn.is_none();
            if let Some(turn) = turn {
                // It runs to its end even if the browser goes away.
                self.stop.calls.spawn(async move { turn.end(actions::post(&host, path, form, cancel).await) });
            }
            let mut done = answer.wait().await?;
            done.news.more.extend(is_repeat.then(|| "The form was sent again, and was acted on only once.".to_owned()));
            Ok::<_, Error>(done)
        };
        match answered.await {
            Ok(done) => Ok(see(&visitor.news.keep(done.news, &done.next))),
            Err(error) => {
                let page = move |host: &Host| {
                    let title =
                        if actions::has_done_nothing(&error) { "That was not done" } else { "That ended in an error" };
                    let page = view::failure(title, &error, &back);
                    Ok(reply(status(&error), HTML, view::Frame::new(host, &visitor).around(page)))
                };
                self.host.blocking(page).await.map_err(broken)
            }
        }
    }
}

/// Another port of this host is the same site to a cookie, and another origin to this header.
fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    headers.get_all("sec-fetch-site").into_iter().any(|site| site != "same-origin")
}

fn signed_out(why: &str) -> Refusal {
    let next = "Open the link that `toolpen console` printed, or go back to the tab that it opened. Each works once: for another, press Enter where it runs, or \
                start it again.";
    (StatusCode::UNAUTHORIZED, format!("{why} {next}"))
}

fn broken(error: Error) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

fn status(error: &Error) -> StatusCode {
    match error.kind() {
        _ if error.code.is_unknown_name() => StatusCode::NOT_FOUND,
        ErrorKind::Refused => StatusCode::CONFLICT,
        ErrorKind::Usage => StatusCode::BAD_REQUEST,
        ErrorKind::Environment => StatusCode::SERVICE_UNAVAILABLE,
    }
}

fn reply(status: StatusCode, kind: &str, body: impl Into<bytes::Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).boxed());
    *reply.status_mut() = status;
    with(reply, header::CONTENT_TYPE, kind)
}

fn see(path: &str) -> Reply {
    with(reply(StatusCode::SEE_OTHER, HTML, ""), header::LOCATION, path)
}

fn with(mut reply: Reply, name: HeaderName, value: &str) -> Reply {
    reply.headers_mut().extend(HeaderValue::from_str(value).ok().map(|value| (name, value)));
    reply
}
