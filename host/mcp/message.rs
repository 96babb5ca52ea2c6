//! A client's bytes as one message or as a batch, and the protocol's error for what is neither.

use std::collections::HashSet;

use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorData, JsonRpcError, JsonRpcMessage,
    JsonRpcRequest, ProtocolVersion, RequestId,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::contract::limits::MAX_BATCH_MESSAGES;
use crate::contract::{json, text};

/// Later revisions have no batches.
pub(super) const LAST_WITH_BATCHES: ProtocolVersion = ProtocolVersion::V_2025_03_26;

/// A message, or the answer that it gets in place of being served.
pub(super) type Read = Result<ClientJsonRpcMessage, Box<JsonRpcError>>;

/// As much of a malformed message as tells whom to answer.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default, deserialize_with = "even_if_null")]
    id: Option<Value>,
    method: Option<IgnoredAny>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

fn even_if_null<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(source).map(Some)
}

/// Reads one message. None for a malformed notification, which is never answered.
pub(super) fn one(bytes: &[u8]) -> Option<Read> {
    let problem = match json::check_count(bytes).and_then(|()| parse(bytes)) {
        // The SDK takes such a request for a notification, so its client would wait for ever.
        Ok(JsonRpcMessage::Notification(sent))
            if matches!(sent.notification, ClientNotification::CustomNotification(_))
                && envelope(bytes).is_some_and(|envelope| envelope.id.is_some()) =>
        {
            "a request's `id` must be a string or an integer".to_owned()
        }
        // And this for a request of the stateless revision, and would blame its `_meta`.
        Ok(JsonRpcMessage::Request(sent)) if matches!(&sent.request, ClientRequest::CustomRequest(request) if request.method == "initialize") =>
        {
            let needs =
                "`initialize` needs `protocolVersion`, `capabilities`, and `clientInfo` with a name and version";
            return Some(Err(JsonRpcError::new(Some(sent.id), ErrorData::invalid_params(needs, None)).into()));
        }
        Ok(message) => return Some(Ok(message)),
        Err(problem) if serde_json::from_slice::<IgnoredAny>(bytes).is_err() => return Some(Err(not_json(&problem))),
        Err(problem) => problem.to_string(),
    };
    refuse(bytes, &problem).map(Err)
}

fn envelope(bytes: &[u8]) -> Option<Envelope> {
    serde_json::from_slice(bytes).ok().filter(|_| !is_batch(bytes))
}

/// The error for a message that is not served. None for a notification, which is never answered.
pub(super) fn refuse(bytes: &[u8], problem: &str) -> Option<Box<JsonRpcError>> {
    let id = match envelope(bytes) {
        Some(Envelope { id: None, method: Some(_), .. }) => return None,
        // The id of a response is one of ours. The client would take it for one of its own.
        Some(Envelope { id: Some(id), result: None, error: None, .. }) => serde_json::from_value(id).ok(),
        _ => None,
    };
    Some(invalid(problem, id))
}

/// The SDK tries each kind of message in turn, and words an error for each. Nearly all are calls, so that comes first.
fn parse(bytes: &[u8]) -> serde_json::Result<ClientJsonRpcMessage> {
    match serde_json::from_slice::<JsonRpcRequest<CallToolRequest>>(bytes) {
        Ok(call) => Ok(JsonRpcMessage::request(ClientRequest::CallToolRequest(call.request), call.id)),
        Err(_) => serde_json::from_slice(bytes),
    }
}

pub(super) fn is_batch(bytes: &[u8]) -> bool {
    bytes.trim_ascii_start().starts_with(b"[")
}

/// The members of a batch, or the one error for all of it.
pub(super) fn batch(bytes: &[u8], is_allowed: bool) -> Result<Vec<Read>, Box<JsonRpcError>> {
    let count = serde_json::from_slice::<Vec<IgnoredAny>>(bytes).map_err(|problem| not_json(&problem))?.len();
    if !is_allowed {
        let message = format!("a batch needs a session of revision {LAST_WITH_BATCHES}: send each message by itself");
        return Err(invalid(&message, None));
    }
    if !(1..=MAX_BATCH_MESSAGES).contains(&count) {
        return Err(invalid(&format!("a batch holds 1 to {MAX_BATCH_MESSAGES} messages"), None));
    }
    json::check_count(bytes).map_err(|problem| invalid(&problem.to_string(), None))?;
    let members: Vec<Value> = serde_json::from_slice(bytes).map_err(|problem| not_json(&problem))?;
    let mut ids = HashSet::new();
    let mut check = |message: ClientJsonRpcMessage| match message {
        JsonRpcMessage::Request(sent) if !ids.insert(sent.id.clone()) => Err(repeated(sent.id)),
        JsonRpcMessage::Request(sent) if matches!(sent.request, ClientRequest::InitializeRequest(_)) => {
            Err(invalid("`initialize` cannot be part of a batch", Some(sent.id)))
        }
        message => Ok(message),
    };
    Ok(members
        .iter()
        .filter_map(|member| one(member.to_string().as_bytes()))
        .map(|read| read.and_then(&mut check))
        .collect())
}

/// The SDK would answer only one of two requests with an id, and a batch would wait for the other.
pub(super) fn repeated(id: RequestId) -> Box<JsonRpcError> {
    invalid("another request in flight has this `id`", Some(id))
}

pub(super) fn invalid(problem: &str, id: Option<RequestId>) -> Box<JsonRpcError> {
    JsonRpcError::new(id, ErrorData::invalid_request(text::cut(problem, 200).into_owned(), None)).into()
}

fn not_json(problem: &serde_json::Error) -> Box<JsonRpcError> {
    JsonRpcError::new(None, ErrorData::parse_error(text::cut(&problem.to_string(), 200).into_owned(), None)).into()
}
