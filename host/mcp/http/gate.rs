//! One request, from its headers to the MCP service of its token. No token can reach another's sessions or questions.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use parking_lot::Mutex;
use rmcp::model::{ErrorData, JsonRpcError};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::json;

use super::batch;
use crate::contract::limits::MAX_MESSAGE_BYTES;
use crate::contract::{Error, Limit, Limits, Result, json};
use crate::mcp::message::{self, LAST_WITH_BATCHES};
use crate::mcp::metrics::Metrics;
use crate::mcp::route::Route;
use crate::mcp::server::{Client, Server};
use crate::mcp::watch::Changes;
use crate::net::listener::{FULL, Guard, Handler, Reply, Room, Stop, guard, read_body};
use crate::runtime::session::{Session, Token, TokenFiles};

pub(super) type Mcp = StreamableHttpService<Server, LocalSessionManager>;
type Refusal = (StatusCode, String);

const SESSION_ID: &str = "mcp-session-id";
/// A session ends this long after its client's last request or stream.
const SESSION_IDLE: Duration = Duration::from_secs(3600);

pub(super) struct Gate {
    session: Session,
    guard: Guard,
    may_approve: bool,
    changes: Changes,
    stop: Stop,
    limits: Limits,
    room: Room,
    metrics: Arc<Metrics>,
    tokens: TokenFiles,
    /// Each token's MCP service, by the token's id.
    services: Mutex<HashMap<String, Arc<Service>>>,
}

struct Service {
    token: Token,
    mcp: Mcp,
    sessions: Arc<LocalSessionManager>,
    /// When each session last had a request.
    used: Mutex<HashMap<SessionId, Instant>>,
    stop: Stop,
}

impl Gate {
    pub(super) fn new(
        session: Session,
        guard: Guard,
        may_approve: bool,
        changes: Changes,
        stop: Stop,
        metrics: Arc<Metrics>,
    ) -> Self {
        let limits = session.host_limits();
        Self {
            metrics,
            session,
            guard,
            may_approve,
            changes,
            stop,
            room: Room::new(&limits),
            limits,
            tokens: TokenFiles::default(),
            services: Mutex::default(),
        }
    }

    async fn admit(&self, request: Request<Incoming>) -> Result<Reply, Refusal> {
        let route =
            Route::of(request.uri().path()).ok_or_else(|| (StatusCode::NOT_FOUND, Route::not_found(Route::ALL)))?;
        if route == Route::Metrics {
            let has_all = self.service_for(&request)?.token.holder.scope().is_ok_and(|scope| scope.has_all());
            let narrow =
                (StatusCode::FORBIDDEN, "the metrics name every tool, so they take a token for all packs".to_owned());
            return has_all.then(|| self.metrics.scrape()).ok_or(narrow);
        }
        // No body is read for a stranger.
        let service = self.service_for(&request)?;
        let (mut parts, body) = request.into_parts();
        let (body, held) = read_body(body, MAX_MESSAGE_BYTES, &self.limits, &self.room).await?;
        json::check_count(&body).map_err(|error| (StatusCode::PAYLOAD_TOO_LARGE, error.to_string()))?;
        let held = self.room.for_values(&body, held).await.ok_or((StatusCode::SERVICE_UNAVAILABLE, FULL.into()))?;
        // The SDK hands the parts on to the request's handler, which may outlast this function.
        parts.extensions.insert(held.clone());
        if opens_session(&parts.headers, &body) {
            service.make_room(self.limits.size(Limit::Sessions)).await;
        }
        service.note_use(&parts.headers).await;
        if parts.method == Method::POST && message::is_batch(&body) {
            return Ok(match message::batch(&body, allows_batches(&parts.headers)) {
                Ok(members) => batch::serve(&service.mcp, &parts, members).await,
                Err(error) => reject(StatusCode::BAD_REQUEST, &error),
            });
        }
        let is_standing = parts.method == Method::GET;
        let reply = service.mcp.handle(Request::from_parts(parts, Full::new(body.clone()))).await;
        // What the SDK took for a notification may be a request with a malformed id.
        if reply.status() == StatusCode::ACCEPTED
            && !body.is_empty()
            && let Some(Err(error)) = message::one(&body)
        {
            return Ok(reject(StatusCode::BAD_REQUEST, &error));
        }
        service.note_use(reply.headers()).await;
        // A stream of notices has no end of its own, and would hold up the server's.
        let closed = service.stop.closed.clone().cancelled_owned();
        Ok(match is_standing {
            true => reply.map(|body| BodyExt::boxed(StreamBody::new(BodyStream::new(body).take_until(closed)))),
            false => reply,
        })
    }

    fn service_for(&self, request: &Request<Incoming>) -> Result<Arc<Service>, Refusal> {
        let bearer = guard::only(request.headers(), header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let presented =
            bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, token)| token.trim());
        let token = &self.session.token_in_force(&self.tokens, presented).map_err(unavailable)?.ok_or_else(|| {
            let message = "send `Authorization: Bearer TOKEN`, with a token in force from `toolpen token create`";
            (StatusCode::UNAUTHORIZED, message.to_owned())
        })?;
        let mut services = self.services.lock();
        if let Some(service) = services.get(&token.id()).filter(|service| service.token == *token) {
            return Ok(service.clone());
        }
        let service = Arc::new(self.open(token).map_err(unavailable)?);
        services.insert(token.id(), service.clone()).inspect(|replaced| replaced.stop.abort());
        Ok(service)
    }

    fn open(&self, token: &Token) -> Result<Service> {
        let stop = self.stop.child();
        let client = Arc::new(Client {
            session: self.session.stateless_run(token)?,
            holder: Some(token.holder.clone()),
            may_approve: self.may_approve && token.holder.may_approve,
            changes: self.changes.clone(),
            stop: stop.clone(),
            questions: Default::default(),
            runs: Default::default(),
        });
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE);
        let sessions = Arc::new(sessions);
        // The guard has checked Host and Origin.
        let mut config = StreamableHttpServerConfig::default().disable_allowed_hosts();
        (config.max_request_body_bytes, config.cancellation_token) = (MAX_MESSAGE_BYTES, stop.aborted.clone());
        let server = move || Ok(Server::new(client.clone()));
        Ok(Service {
            token: token.clone(),
            mcp: StreamableHttpService::new(server, sessions.clone(), config),
            sessions,
            used: Mutex::default(),
            stop,
        })
    }

    /// Ends the sessions, streams and calls of each token that is no longer in force.
    pub(super) fn end_withdrawn(&self) {
        let mut services = self.services.lock();
        if services.is_empty() {
            return;
        }
        let tokens = self.session.tokens().unwrap_or_default();
        let in_force: HashSet<String> = (tokens.iter())
            .filter(|token| !token.has_expired() && services.get(&token.id()).is_some_and(|open| open.token == **token))
            .map(Token::id)
            .collect();
        let withdrawn = services.extract_if(|id, _| !in_force.contains(id));
        withdrawn.for_each(|(_, service)| service.stop.abort());
    }
}

impl Handler for Gate {
    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        // A load balancer's check may name any host.
        if let Some(reply) = self.metrics.probe(Route::of(request.uri().path())) {
            return reply;
        }
        if let Err(why) = self.guard.check(request.headers()) {
            return refuse((StatusCode::FORBIDDEN, format!("the request is refused, since {why}")));
        }
        let echoed = |name| request.headers().get(name).cloned();
        let (origin, asked) = (echoed(header::ORIGIN), echoed(header::ACCESS_CONTROL_REQUEST_HEADERS));
        // A browser asks leave for an allowed origin before it sends the token.
        let mut reply = match (request.method(), asked) {
            (&Method::OPTIONS, Some(asked)) => {
                let mut reply = Response::new(Full::default().boxed());
                reply.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_HEADERS, asked);
                reply
            }
            _ => self.admit(request).await.unwrap_or_else(refuse),
        };
        if let Some(origin) = origin {
            reply.headers_mut().extend([
                (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
                (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE")),
                (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(SESSION_ID)),
            ]);
        }
        reply
    }
}

impl Service {
    async fn note_use(&self, headers: &HeaderMap) {
        let Some(id) = headers.get(SESSION_ID).and_then(|id| id.to_str().ok()) else { return };
        if let Some((id, _)) = self.sessions.sessions.read().await.get_key_value(id) {
            self.used.lock().insert(id.clone(), Instant::now());
        }
    }

    /// A client that crashes leaves its session behind, so at the limit the one that was used longest ago ends.
    async fn make_room(&self, limit: usize) {
        let mut open: Vec<SessionId> = self.sessions.sessions.read().await.keys().cloned().collect();
        {
            let mut used = self.used.lock();
            *used = open.iter().map(|id| (id.clone(), used.get(id).copied().unwrap_or_else(Instant::now))).collect();
            open.sort_by_key(|id| std::cmp::Reverse(used[id]));
        }
        for id in open.iter().skip(limit - 1) {
            let _ = self.sessions.close_session(id).await;
        }
    }
}

fn opens_session(headers: &HeaderMap, body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Message {
        method: String,
    }
    !headers.contains_key(SESSION_ID)
        && serde_json::from_slice(body).is_ok_and(|message: Message| message.method == "initialize")
}

/// A client of a later revision names it on each request.
fn allows_batches(headers: &HeaderMap) -> bool {
    let is_early = |revision: &HeaderValue| revision.as_bytes() <= LAST_WITH_BATCHES.as_str().as_bytes();
    headers.contains_key(SESSION_ID) && headers.get_all("mcp-protocol-version").iter().all(is_early)
}

fn unavailable(error: Error) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, crate::mcp::server::unavailable(error).message.into_owned())
}

fn refuse((status, message): Refusal) -> Reply {
    reject(status, &JsonRpcError::new(None, ErrorData::invalid_request(message, None)))
}

/// The connection ends too, since the request's body may be unread.
fn reject(status: StatusCode, error: &JsonRpcError) -> Reply {
    let mut reply = Response::new(Full::from(json!(error).to_string()).boxed());
    *reply.status_mut() = status;
    let challenge =
        (status == StatusCode::UNAUTHORIZED).then_some((header::WWW_AUTHENTICATE, "Bearer realm=\"toolpen\""));
    let headers =
        [(header::CONTENT_TYPE, "application/json"), (header::CONNECTION, "close")].into_iter().chain(challenge);
    reply.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}
