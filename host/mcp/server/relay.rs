//! `resources/read` and `prompts/get` for what a pinned server has. Each is a call, and may wait for a person.

use rmcp::model::{
    CallToolRequestParams, GetPromptRequestParams, GetPromptResponse, GetPromptResult, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};

use super::{Answered, Server, Wanted, as_of, error_data, record_of, typed, unavailable};
use crate::contract::{Code, Outcome};
use crate::runtime::session::{Call, Reading, Session, Use};

impl Server {
    pub(super) async fn relay_read(
        &self,
        request: ReadResourceRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let (uri, arguments) = (request.uri.clone(), json!({"uri": request.uri}));
        let (session, reading) = match self.session(context, Use::Calls).await {
            Ok(session) => {
                (session.clone(), session.blocking(move |it| it.reader_for(&uri)).await.map_err(unavailable)?)
            }
            Err(error) => (self.connection(context).clone(), Reading::Refused(error.logged_for_model())),
        };
        let reader = match reading {
            Reading::By(reader) => reader,
            Reading::Refused(refusal) => {
                let call = session.refuse("resources/read", arguments, refusal).await.map_err(unavailable)?;
                return Err(error(&call, Some(&request.uri)));
            }
        };
        let mut asked = CallToolRequestParams::new(reader);
        (asked.input_responses, asked.request_state) = (request.input_responses, request.request_state);
        let call = match self.answer(context, &asked, arguments, Wanted::Offer).await? {
            Answered::Call(call) if call.outcome() == Outcome::Ok => call,
            Answered::Call(call) => return Err(error(&call, Some(&request.uri))),
            Answered::InputRequired(asked) => return Ok(asked.into()),
        };
        let mut result = ReadResourceResult::new(typed(call.contents())?);
        result.meta.get_or_insert_default().insert(super::CALL.into(), record_of(&call));
        Ok(result.into())
    }

    pub(super) async fn relay_prompt(
        &self,
        request: GetPromptRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let mut asked = CallToolRequestParams::new(Session::tool_for_prompt(&request.name));
        (asked.input_responses, asked.request_state) = (request.input_responses, request.request_state);
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let call = match self.answer(context, &asked, arguments, Wanted::Offer).await? {
            Answered::Call(call) if call.outcome() == Outcome::Ok => call,
            Answered::Call(call) => return Err(error(&call, None)),
            Answered::InputRequired(asked) => return Ok(asked.into()),
        };
        let (mut messages, revision) = (call.messages(), context.protocol_version());
        messages.iter_mut().for_each(|it| it["content"] = as_of(revision.as_ref(), it["content"].take()));
        let mut result = GetPromptResult::new(typed(messages.into())?);
        result.meta.get_or_insert_default().insert(super::CALL.into(), record_of(&call));
        Ok(result.into())
    }
}

/// These requests have no result that says "error", so a call without a result is the protocol's error.
fn error(call: &Call, uri: Option<&str>) -> ErrorData {
    let mut data = error_data(call);
    uri.into_iter().for_each(|uri| data["uri"] = uri.into());
    match call.code() {
        Some(Code::UnknownResource) => ErrorData::resource_not_found(call.text(), Some(data)),
        Some(Code::UnknownPrompt | Code::BadArguments | Code::BadRun | Code::RunTaken) => {
            ErrorData::invalid_params(call.text(), Some(data))
        }
        _ => ErrorData::internal_error(call.text(), Some(data)),
    }
}
