//! Asking a person, through their client, about a staged call: by elicitation, or by `input_required`.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, InputRequest, InputRequiredResult, ProtocolVersion, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};

use super::server::{CALL, typed, unavailable};
use crate::contract::limits::{MAX_ANSWER_HOPS, MAX_OPEN_QUESTIONS, MAX_OPEN_QUESTIONS_OF_CLIENT, MAX_QUESTION_BYTES};
use crate::contract::{Code, Failure};
use crate::net::listener::Stop;
use crate::os::random_bytes;
use crate::runtime::session::{Answer, Approval, Question, Session};

/// Names the one question of a round, and the required field of its form.
const APPROVE: &str = "approve";
/// After this the call stays staged, for `toolpen approve`.
const PATIENCE: Duration = Duration::from_secs(600);

pub(super) enum Way {
    Elicitation,
    InputRequired,
}

/// How this client can be asked, if it can. Nobody is asked about a diff that a form would cut.
pub(super) fn way(context: &RequestContext<RoleServer>, approval: &Approval) -> Option<Way> {
    let modes = json!(context.client_capabilities()?.elicitation?);
    // A client that names no mode has forms.
    let has_forms = modes.get("form").is_some() || modes.get("url").is_none();
    match context.protocol_version()? {
        _ if !has_forms || approval.text().len() > MAX_QUESTION_BYTES => None,
        revision if revision >= ProtocolVersion::V_2026_07_28 => Some(Way::InputRequired),
        revision => (revision >= ProtocolVersion::V_2025_06_18).then_some(Way::Elicitation),
    }
}

/// Some clients decline a form by themselves, or accept it with its defaults. So each answer is a box that a person
/// must tick, and only `approve` is required.
fn question(approval: &Approval) -> Result<ElicitRequest, ErrorData> {
    let unticked = |title: &str| json!({"type": "boolean", "title": title, "default": false});
    let mut boxes = json!({APPROVE: unticked("Approve")});
    if let Some(offer) = &approval.offer {
        boxes[Answer::allowing(offer.kind()).word()] =
            unticked(&format!("If approved, also allow {}", offer.describe()));
    }
    boxes[Answer::Reject.word()] = unticked("Reject for good");
    let form = json!({"type": "object", "properties": boxes, "required": [APPROVE]});
    // For a program that shows the question in its own way, or has many runs on one connection.
    let call = json!({
        "id": approval.id(),
        "run": approval.run(),
        "tool": approval.tool(),
        "arguments": approval.arguments(),
        "diff": approval.diff(),
    });
    typed(json!({"mode": "form", "message": approval.text(), "requestedSchema": form, "_meta": {CALL: call}}))
        .map(ElicitRequest::new)
}

/// What a person said. None unless the form was accepted with exactly one of `approve` and `reject` ticked.
fn reading(reply: &Value) -> Option<Answer> {
    let is_ticked = |answer: &Answer| reply["action"] == "accept" && reply["content"][answer.word()] == true;
    let allowing = [Answer::AllowChanges, Answer::AllowDestination].into_iter().find(is_ticked);
    match (is_ticked(&Answer::Approve), is_ticked(&Answer::Reject)) {
        (true, false) => Some(allowing.unwrap_or(Answer::Approve)),
        (false, true) => Some(Answer::Reject),
        _ => None,
    }
}

/// Asks by elicitation, and gives what the person said. None if no such answer comes.
pub(super) async fn elicit(context: &RequestContext<RoleServer>, approval: &Approval, stop: &Stop) -> Option<Answer> {
    let request = ServerRequest::ElicitRequest(question(approval).ok()?);
    let mut asked = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await.ok()?;
    tokio::select! {
        biased;
        () = context.ct.cancelled() => {}
        answer = &mut asked.rx => return reading(&json!(answer.ok()?.ok()?)),
        () = stop.closed.cancelled() => {}
        () = tokio::time::sleep(PATIENCE) => {}
    }
    // So that the client takes the form down.
    stop.send(asked.cancel(None)).await;
    None
}

/// A request that answers a question. Its state is `QUESTION`, or `QUESTION.HOPS.ANSWER` once it has been sent back.
struct Answered<'a> {
    state: &'a str,
    hops: u8,
    answer: Option<Answer>,
}

impl<'a> Answered<'a> {
    fn of(request: &'a CallToolRequestParams) -> Option<Self> {
        let mut parts = request.request_state.as_ref()?.split('.');
        let (state, hops) = (parts.next()?, parts.next().map_or(0, |hops| hops.parse().unwrap_or(u8::MAX)));
        let given = request.input_responses.as_ref().and_then(|answers| answers.get(APPROVE));
        Some(Self { state, hops, answer: given.map_or_else(|| parts.next()?.parse().ok(), reading) })
    }
}

/// Only the host that asked has the changes, and a fleet's ledger may carry no approval. So behind a load balancer an
/// answer for another host goes back to its client, who sends it again without asking anyone, until it gets there.
pub(super) fn send_back(session: &Session, request: &CallToolRequestParams) -> Option<InputRequiredResult> {
    let Answered { state, hops, answer } = Answered::of(request)?;
    let is_for_another =
        session.is_in_fleet() && state.split_once('-').is_some_and(|(writer, _)| writer != session.writer());
    let again = || format!("{state}.{}.{}", hops + 1, answer.map(|answer| answer.to_string()).unwrap_or_default());
    (is_for_another && hops < MAX_ANSWER_HOPS).then(|| InputRequiredResult::new(None, Some(again())))
}

/// The questions that one client has been given as `input_required`, oldest first.
#[derive(Default)]
pub(super) struct Questions(Mutex<VecDeque<(String, Question)>>);

impl Questions {
    pub(super) fn ask(&self, session: &Session, asked: Question) -> Result<InputRequiredResult, ErrorData> {
        let (state, question) = (hex::encode(random_bytes::<16>().map_err(unavailable)?), question(asked.shown())?);
        let state = format!("{}-{state}", session.writer());
        let mut open = self.0.lock();
        let is_of_run = |(_, other): &(String, Question)| other.shown().run() == asked.shown().run();
        let has_too_many = open.iter().filter(|other| is_of_run(other)).count() == MAX_OPEN_QUESTIONS;
        let oldest = if has_too_many { open.iter().position(is_of_run) } else { None };
        oldest.or((open.len() == MAX_OPEN_QUESTIONS_OF_CLIENT).then_some(0)).and_then(|place| open.remove(place));
        open.push_back((state.clone(), asked));
        Ok(InputRequiredResult::new(
            Some([(APPROVE.to_owned(), InputRequest::Elicitation(question))].into()),
            Some(state),
        ))
    }

    /// The question that a request answers, and its answer. Each is given out once, and only to the call that raised
    /// it.
    pub(super) fn take(
        &self,
        run: &str,
        request: &CallToolRequestParams,
        arguments: &Value,
    ) -> Result<Option<(Question, Option<Answer>)>, Failure> {
        let Some(Answered { state, answer, .. }) = Answered::of(request) else { return Ok(None) };
        let mut open = self.0.lock();
        let is_meant = |(given, asked): &(String, Question)| {
            let shown = asked.shown();
            given == state && shown.run() == run && shown.tool() == request.name && shown.arguments() == arguments
        };
        let (_, asked) = open.iter().position(is_meant).and_then(|at| open.remove(at)).ok_or_else(|| {
            let message = "this `requestState` belongs to another call or host, or has been used, so nothing was done. \
                           `toolpen calls --outcome staged` lists what still waits for a person";
            Failure::new(Code::StaleAnswer, message)
        })?;
        Ok(Some((asked, answer)))
    }
}
