//! MCP's requests, translated to those of a [`Session`].
#![expect(deprecated, reason = "MCP means to retire logging, and every revision still has it")]

mod relay;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, DiscoverResult, GetPromptRequestParams, GetPromptResponse,
    GetSkillRequestParams, GetSkillResult, Implementation, InitializeRequestParams, InitializeResult,
    InputRequiredResult, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListSkillsResult,
    ListToolsResult, LoggingLevel, PaginatedRequestParams, Prompt, ProtocolVersion, ReadResourceDirectoryRequestParams,
    ReadResourceDirectoryResult, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceTemplate, ServerCapabilities, ServerConfig, SetLevelRequestParams, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::approval::{self, Questions, Way};
use super::notices;
use super::watch::{Changed, Changes};
use crate::contract::run::NamedRun;
use crate::contract::{Code, Error, Failure, Listener, Result, SKILL_SCHEME, content, text};
use crate::net::listener::Stop;
use crate::runtime::session::{Call, Caller, Holder, NamedRuns, Question, Session, Skill, Step, Use};

/// The member of a result's `_meta` that names its call.
pub(super) const CALL: &str = "toolpen/call";
/// The member of a request's `_meta` that names its run.
const RUN: &str = "toolpen/run";

/// What outlasts a request or a session: the client on stdio, or a token's holder.
pub(super) struct Client {
    /// The run of requests that belong to no session.
    pub(super) session: Session,
    pub(super) holder: Option<Holder>,
    pub(super) may_approve: bool,
    pub(super) changes: Changes,
    pub(super) stop: Stop,
    pub(super) questions: Questions,
    pub(super) runs: NamedRuns,
}

/// One MCP session; or over HTTP in the stateless revision, one request.
pub(super) struct Server {
    client: Arc<Client>,
    /// Each session of a token's holder is a run of its own.
    session: OnceLock<Session>,
    log_level: Mutex<LoggingLevel>,
    ended: CancellationToken,
}

/// What a request asks for.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Tool,
    /// A server's prompt or resource.
    Offer,
}

enum Answered {
    Call(Box<Call>),
    InputRequired(InputRequiredResult),
}

enum Ended {
    Call(Call),
    Question(Question),
    /// The request answers a question that another host asked.
    Elsewhere(InputRequiredResult),
}

impl Server {
    pub(super) fn new(client: Arc<Client>) -> Self {
        Self { client, session: OnceLock::new(), log_level: notices::DEFAULT_LEVEL.into(), ended: Default::default() }
    }

    /// The instructions look at every pack, so they are no part of `get_info`, which the SDK calls for each stateless
    /// request.
    async fn instructions(&self) -> Result<String, ErrorData> {
        self.client.session.blocking(Session::instructions).await.map_err(unavailable)
    }

    /// The newest revision has no handshake, and names the client on each request.
    fn connection(&self, context: &RequestContext<RoleServer>) -> &Session {
        let session = self.session.get().unwrap_or(&self.client.session);
        context.client_info().inspect(|client| session.set_client(&client.name));
        session
    }

    /// The session of the run that a request names, or else of its connection.
    async fn session(&self, context: &RequestContext<RoleServer>, used: Use) -> Result<Session> {
        let connection = self.connection(context);
        let Some(named) = context.meta.get(RUN) else { return Ok(connection.clone()) };
        let named = NamedRun::deserialize(named).map_err(|error| {
            let problem = text::cut(&error.to_string(), 600).into_owned();
            Failure::new(
                Code::BadRun,
                format!("`{RUN}` in `_meta` must have an `id`, and may have `within`: {problem}"),
            )
        })?;
        connection.named(&self.client.runs, named, used).await
    }

    /// Lists something for a request's run.
    async fn list<T: Send + 'static>(
        &self,
        context: &RequestContext<RoleServer>,
        list: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T, ErrorData> {
        self.session(context, Use::Lists).await.map_err(unavailable)?.blocking(list).await.map_err(unavailable)
    }

    /// Takes a request's call as far as it goes, and tells the client of its progress.
    async fn answer(
        &self,
        context: &RequestContext<RoleServer>,
        request: &CallToolRequestParams,
        arguments: Value,
        wanted: Wanted,
    ) -> Result<Answered, ErrorData> {
        let Stop { calls, aborted, .. } = &self.client.stop;
        let (_in_flight, level, cancel) = (calls.token(), *self.log_level.lock(), aborted.child_token());
        let pursue = |listener| self.pursue(context, request, arguments, wanted, listener, cancel.clone());
        let mut relayed = std::pin::pin!(notices::relay(context, &request.name, level, &self.client.stop, pursue));
        let ended = match context.ct.run_until_cancelled(&mut relayed).await {
            Some(ended) => ended,
            // It goes on to its record.
            None => {
                cancel.cancel();
                relayed.await
            }
        };
        Ok(match ended? {
            Ended::Call(call) => Answered::Call(call.into()),
            Ended::Question(asked) => Answered::InputRequired(self.client.questions.ask(&self.client.session, asked)?),
            Ended::Elsewhere(again) => Answered::InputRequired(again),
        })
    }

    /// Makes a call, or takes one up with its answer, and asks a person for as long as it waits for one.
    async fn pursue(
        &self,
        context: &RequestContext<RoleServer>,
        request: &CallToolRequestParams,
        arguments: Value,
        wanted: Wanted,
        listener: Listener,
        cancel: CancellationToken,
    ) -> Result<Ended, ErrorData> {
        let (trace, client) = (traceparent(context).unwrap_or_default(), &self.client);
        let session = match self.session(context, Use::Calls).await {
            Ok(session) => session.with_traceparent(trace),
            // The refusal must not go on the record of a run that may be another client's.
            Err(error) => {
                let own = self.connection(context).with_traceparent(trace);
                let refused = own.refuse(&request.name, arguments, error.logged_for_model()).await;
                return refused.map(Ended::Call).map_err(unavailable);
            }
        };
        let caller = Caller { listener: Some(listener), cancel, can_ask: client.may_approve };
        let mut step = match client.questions.take(session.run_id(), request, &arguments) {
            Err(_) if let Some(again) = approval::send_back(&session, request) => return Ok(Ended::Elsewhere(again)),
            Err(stale) => {
                session.refuse(&request.name, arguments, stale.clone()).await.map_err(unavailable)?;
                return Err(ErrorData::invalid_params(stale.message, Some(json!({"code": stale.code}))));
            }
            Ok(None) if wanted == Wanted::Offer => Box::pin(session.relay(&request.name, arguments, &caller)).await,
            Ok(None) => session.call(&request.name, arguments, &caller).await,
            Ok(Some((question, Some(answer)))) => Box::pin(session.answer(question, answer, &caller)).await,
            Ok(Some((question, None))) => return Ok(Ended::Call(question.undecided())),
        };
        loop {
            let question = match step.map_err(unavailable)? {
                Step::Ended(call) => return Ok(Ended::Call(call)),
                Step::Asks(question) => question,
            };
            let answer = match approval::way(context, question.shown()) {
                Some(Way::InputRequired) => return Ok(Ended::Question(question)),
                Some(Way::Elicitation) => Box::pin(approval::elicit(context, question.shown(), &client.stop)).await,
                None => return Ok(Ended::Call(question.unanswered())),
            };
            let Some(answer) = answer else { return Ok(Ended::Call(question.undecided())) };
            step = Box::pin(session.answer(question, answer, &caller)).await;
        }
    }

    /// One page of items, each of which has its own `uri` or name.
    fn page<T>(
        &self,
        mut items: Vec<T>,
        uri: fn(&T) -> &str,
        request: Option<PaginatedRequestParams>,
    ) -> Result<(Vec<T>, Option<String>), ErrorData> {
        let (uris, cursor): (Vec<&str>, _) =
            (items.iter().map(uri).collect(), request.and_then(|request| request.cursor));
        let (range, next) = self.client.session.page(&uris, cursor.as_deref()).map_err(unavailable)?;
        Ok((items.drain(range).collect(), next))
    }

    async fn skills(&self, context: &RequestContext<RoleServer>) -> Result<Vec<Skill>, ErrorData> {
        self.list(context, Session::skills).await
    }

    /// The SDK would fail a whole listing for one entry that it finds invalid.
    async fn entries(&self, context: &RequestContext<RoleServer>) -> Result<Vec<rmcp::model::Skill>, ErrorData> {
        let entries =
            self.skills(context).await?.into_iter().filter_map(|skill| typed(skill.served.entry.clone()?).ok());
        Ok(entries.filter(|entry: &rmcp::model::Skill| entry.validate().is_ok()).collect())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_skills_with_directory_read()
            .enable_logging()
            .build();
        let server = Implementation::new("toolpen", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(capabilities).with_server_info(server)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        if let Some(holder) = &self.client.holder {
            let _ = self.session.set(self.client.session.run_for(holder).map_err(unavailable)?);
        }
        context.peer.set_peer_info(request.clone());
        Ok(self.negotiate_initialize(&request)?.with_instructions(self.instructions().await?))
    }

    async fn discover(&self, _: RequestContext<RoleServer>) -> Result<DiscoverResult, ErrorData> {
        let info = self.get_info().with_instructions(self.instructions().await?);
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info))
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let (tools, next_cursor) = self.list(&context, move |session| session.tools_from(cursor.as_deref())).await?;
        let mut page = ListToolsResult::with_all_items(typed(tools.iter().map(|tool| tool.to_mcp()).collect())?);
        page.next_cursor = next_cursor;
        Ok(page)
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.take().unwrap_or_default());
        let call = match self.answer(&context, &request, arguments, Wanted::Tool).await? {
            Answered::Call(call) => call,
            Answered::InputRequired(asked) => return Ok(asked.into()),
        };
        let revision = context.protocol_version();
        let content = typed(call.content().into_iter().map(|block| as_of(revision.as_ref(), block)).collect())?;
        let mut result = match call.code() {
            // The specification makes this one a protocol error. Any other is for the model to read.
            Some(Code::UnknownTool) => return Err(ErrorData::invalid_params(call.text(), Some(error_data(&call)))),
            Some(_) => CallToolResult::error(content),
            None => CallToolResult::success(content),
        };
        result.structured_content = call.structured();
        result.meta.get_or_insert_default().insert(CALL.into(), record_of(&call));
        Ok(result.into())
    }

    async fn list_prompts(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let offers = self.list(&context, Session::offers).await?;
        let (all, mut page) = (typed(offers.prompts.into())?, ListPromptsResult::default());
        (page.prompts, page.next_cursor) = self.page(all, |prompt: &Prompt| &prompt.name, request)?;
        Ok(page)
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        Box::pin(self.relay_prompt(request, &context)).await
    }

    async fn list_skills(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListSkillsResult, ErrorData> {
        let mut page = ListSkillsResult::with_all_items(Vec::new());
        (page.skills, page.next_cursor) = self.page(self.entries(&context).await?, |entry| &entry.uri, request)?;
        Ok(page)
    }

    async fn get_skill(
        &self,
        request: GetSkillRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetSkillResult, ErrorData> {
        let entry = self.entries(&context).await?.into_iter().find(|entry| entry.uri == request.uri);
        entry.map(GetSkillResult::new).ok_or_else(|| ErrorData::invalid_params(missing("skill", &request.uri), None))
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let (skills, mut page) = (self.skills(&context).await?, ListResourcesResult::default());
        let offers = self.list(&context, Session::offers).await?;
        let files = skills.iter().flat_map(|skill| skill.served.resources.values().cloned());
        let all = typed(files.chain(offers.resources).collect())?;
        (page.resources, page.next_cursor) = self.page(all, |resource: &Resource| &resource.uri, request)?;
        Ok(page)
    }

    async fn list_resource_templates(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let offers = self.list(&context, Session::offers).await?;
        let (all, mut page) = (typed(offers.templates.into())?, ListResourceTemplatesResult::default());
        (page.resource_templates, page.next_cursor) =
            self.page(all, |template: &ResourceTemplate| &template.uri_template, request)?;
        Ok(page)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri.split(':').next() != Some(SKILL_SCHEME) {
            return Box::pin(self.relay_read(request, &context)).await;
        }
        let file = self.skills(&context).await?.iter().find_map(|skill| skill.read(&request.uri));
        let not_found =
            || ErrorData::resource_not_found(missing("file", &request.uri), Some(json!({"uri": request.uri})));
        let file = file.ok_or_else(not_found)?;
        Ok(ReadResourceResult::new(vec![typed(file)?]).into())
    }

    async fn read_resource_directory(
        &self,
        request: ReadResourceDirectoryRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceDirectoryResult, ErrorData> {
        let children = self.skills(&context).await?.iter().find_map(|skill| skill.served.children(&request.uri));
        let children = children.ok_or_else(|| ErrorData::invalid_params(missing("folder", &request.uri), None))?;
        typed(children.into()).map(ListResourcesResult::with_all_items)
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        *self.log_level.lock() = request.level;
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.client.changes.after_now(&self.client.session);
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(async move {
            while let Some(changed) = changes.next().await {
                match changed {
                    Changed::Tools => context.peer.notify_tool_list_changed().await.ok()?,
                    Changed::Prompts => context.peer.notify_prompt_list_changed().await.ok()?,
                    Changed::Resources => context.peer.notify_resource_list_changed().await.ok()?,
                }
            }
            Some(())
        }));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().resources_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.client.changes.after_now(&self.client.session);
        loop {
            tokio::select! {
                // It fails if the client did not ask for this kind of notice.
                Some(changed) = changes.next() => drop(match changed {
                    Changed::Tools => context.sink().notify_tool_list_changed().await,
                    Changed::Prompts => context.sink().notify_prompt_list_changed().await,
                    Changed::Resources => context.sink().notify_resource_list_changed().await,
                }),
                () = context.cancelled() => return Ok(()),
                () = self.client.stop.closed.cancelled() => return Ok(()),
            }
        }
    }
}

fn record_of(call: &Call) -> Value {
    let mut record = json!({"id": call.id(), "outcome": call.outcome(), "run": call.record.run});
    call.error_code().into_iter().for_each(|code| record["code"] = code.into());
    record
}

/// The `data` of the protocol's error for a call that has no result.
fn error_data(call: &Call) -> Value {
    json!({"code": call.error_code(), CALL: record_of(call)})
}

/// MCP carries it in a request's `_meta`, and a proxy or an HTTP library in a header.
fn traceparent(context: &RequestContext<RoleServer>) -> Option<&str> {
    let header = || context.extensions.get::<http::request::Parts>()?.headers.get("traceparent")?.to_str().ok();
    context.meta.get_traceparent().or_else(header)
}

/// A block that a client's revision does not know would fail its whole reply, so it goes as text.
fn as_of(revision: Option<&ProtocolVersion>, block: Value) -> Value {
    let since = match block["type"].as_str() {
        Some("audio") => ProtocolVersion::V_2025_03_26,
        Some("resource_link") => ProtocolVersion::V_2025_06_18,
        _ => return block,
    };
    if revision.is_none_or(|revision| *revision >= since) {
        block
    } else {
        json!({"type": "text", "text": content::as_text(&block)})
    }
}

pub(super) fn typed<T: DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn missing(what: &str, uri: &str) -> String {
    format!("no {what} is served at `{}`: list the resources again", text::cut(uri, 200))
}

/// Gives the model what it may read of an error. The rest names the host's paths, and goes to the log.
pub(super) fn unavailable(error: Error) -> ErrorData {
    let (told, data) = (error.for_model().message, Some(json!({"code": error.code()})));
    match error.code {
        Code::BadCursor | Code::BadRun | Code::RunTaken => ErrorData::invalid_params(told, data),
        _ if error.is_shown_to_model() => ErrorData::internal_error(told, data),
        _ => {
            super::warn(&error);
            let message = format!("{told}. An operator can read the server's log, or run `toolpen verify`");
            ErrorData::internal_error(message, data)
        }
    }
}

#[cfg(test)]
mod tests {
    use rmcp::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn a_session_that_has_ended_leaves_no_task_behind() {
        let folder = tempfile::tempdir().unwrap();
        let options = crate::Host::options().create(true).state(folder.path().join("state"));
        let session = options.open(folder.path()).await.unwrap().session;
        let (changes, stop) = (crate::mcp::watch::start(session.clone()).unwrap(), Stop::default());
        let client = Arc::new(Client {
            session,
            holder: None,
            may_approve: false,
            changes,
            stop,
            questions: Default::default(),
            runs: Default::default(),
        });
        let (near, far) = tokio::io::duplex(1 << 16);
        let (server, peer) = tokio::join!(Server::new(client).serve(near), ().serve(far));
        let peer = peer.unwrap();
        peer.list_all_tools().await.unwrap();
        peer.cancel().await.unwrap();
        server.unwrap().waiting().await.unwrap();
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
        assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    }
}
