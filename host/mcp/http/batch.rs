//! A batch over HTTP. Each member is served as a request of its own, and one stream of events carries all the answers.

use std::convert::Infallible;
use std::future::ready;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcError, JsonRpcMessage};
use serde_json::json;

use super::gate::Mcp;
use crate::mcp::message::{self, Read};
use crate::net::listener::Reply;

pub(super) async fn serve(mcp: &Mcp, parts: &Parts, members: Vec<Read>) -> Reply {
    let post = |message: ClientJsonRpcMessage| {
        let (mcp, request) =
            (mcp.clone(), Request::from_parts(parts.clone(), Full::<Bytes>::from(json!(message).to_string())));
        async move { mcp.handle(request).await }
    };
    let (mut requests, mut bodies) = (Vec::new(), Vec::new());
    for member in members {
        match member {
            Ok(JsonRpcMessage::Request(sent)) => requests.push((sent.id.clone(), JsonRpcMessage::Request(sent))),
            Ok(other) => match post(other).await {
                reply if reply.status().is_success() => {}
                refusal => return refusal,
            },
            Err(error) => bodies.push(tokio::spawn(ready(event(&error)))),
        }
    }
    let mut requests = requests.into_iter();
    // The first shows whether the session and the headers are in order.
    if let Some((_, first)) = requests.next() {
        match post(first).await {
            reply if reply.status().is_success() => bodies.push(tokio::spawn(ready(reply.into_body()))),
            refusal => return refusal,
        }
    }
    // The others are not waited for here: a session stalls while one of its streams is full and unread.
    for (id, request) in requests {
        let reply = post(request);
        bodies.push(tokio::spawn(async move {
            match reply.await {
                reply if reply.status().is_success() => reply.into_body(),
                _ => event(&message::invalid("it cannot be served in a batch: send it by itself", Some(id))),
            }
        }));
    }
    if bodies.is_empty() {
        let mut accepted = Reply::default();
        *accepted.status_mut() = StatusCode::ACCEPTED;
        return accepted;
    }
    let events =
        bodies.into_iter().map(|body| stream::once(body).flat_map(|body| BodyStream::new(body.unwrap_or_default())));
    let mut reply = Response::new(BodyExt::boxed(StreamBody::new(stream::select_all(events))));
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
    reply.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}

fn event(error: &JsonRpcError) -> BoxBody<Bytes, Infallible> {
    BodyExt::boxed(Full::from(format!("data: {}\n\n", json!(error))))
}
