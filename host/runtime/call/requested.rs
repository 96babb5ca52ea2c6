//! The first stage: a call has been asked for, and its tool is looked up in the toolset of that moment.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::handle::Handle;
use crate::contract::limits::MAX_NAME_CHARS;
use crate::contract::{Code, Failure, Identity, Listener, Purpose, Result, Time, served, text};
use crate::ledger::{Asked, CallId, Workspace};
use crate::runtime::draft::Draft;
use crate::runtime::run::Run;
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::sandbox::{Granted, StandIn};

/// A call that is asked for.
pub(crate) struct Order {
    tool: String,
    pub(super) arguments: Value,
    reason: Reason,
    started: Time,
    pub(crate) listener: Option<Listener>,
    /// Answers its requests in place of the network. It is ignored outside a throwaway folder.
    pub(crate) stand_in: Option<Arc<dyn StandIn>>,
    /// Why its front has refused it already. It then only goes on record.
    pub(crate) refusal: Option<Failure>,
    /// Set for a held call: the draft of its own run, which need not be the run that approves it.
    pub(crate) draft: Option<Arc<Draft>>,
    /// For a held call or a replay: the workspace of the first call's run, if that has one.
    pub(crate) workspace: Option<Arc<Workspace>>,
    /// Set if a request has named the call's run: the run of that request's connection.
    pub(super) connection: Option<Arc<Run>>,
}

/// Why a call is made, with the version of its tool that it must run.
pub(crate) enum Reason {
    /// The model has asked for whatever is pinned under the name.
    Model,
    /// A client has asked for a prompt or a resource, for which this tool stands.
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the MCP server is asked for those"))]
    Client,
    /// An operator gathers evidence for this identity.
    Observe(Identity),
    /// A person has approved this held call of this identity.
    Approval(CallId, Identity),
    /// An operator runs this call again, on this pin or an earlier one.
    Replay(CallId, Arc<PinnedTool>),
}

pub(super) struct Requested {
    pub(super) asked: Asked,
    pub(super) toolset: Arc<Toolset>,
    /// The error says that the run has no such tool, or not the version that was meant.
    pub(super) tool: Result<Arc<PinnedTool>, Failure>,
    pub(super) workspace: Option<Arc<Workspace>>,
    /// What the tool is given in that workspace, or why it cannot be.
    pub(super) granted: Result<Arc<Granted>, Failure>,
    pub(super) connection: Option<Arc<Run>>,
    /// Why its front has refused it already.
    pub(super) refusal: Option<Failure>,
    /// When the operator's files were looked at.
    pub(super) looked: Instant,
    pub(super) found_landing: bool,
    /// Whether its caller may be working from a listing of tools.
    pub(super) is_from_listing: bool,
}

impl Order {
    pub(crate) fn new(tool: &str, arguments: Value, reason: Reason) -> Self {
        let arguments = if arguments.is_null() { Value::Object(Default::default()) } else { arguments };
        let tool = text::cut(tool, 4 * MAX_NAME_CHARS).into_owned();
        Self {
            tool,
            arguments,
            reason,
            started: Time::now(),
            listener: None,
            stand_in: None,
            refusal: None,
            draft: None,
            workspace: None,
            connection: None,
        }
    }

    /// To a run, a tool beyond its scope does not exist, and no advice names one.
    fn find(&self, run: &Run, toolset: &Toolset) -> Result<Arc<PinnedTool>, Failure> {
        let unknown = || self.unknown(run, toolset);
        match (&self.reason, toolset.find(&self.tool)) {
            _ if !run.has_tool(&self.tool) => Err(unknown()),
            (Reason::Model, Ok(tool)) if tool.prompt().is_some() && self.refusal.is_none() => Err(unknown()),
            (Reason::Replay(_, tool), _) => Ok(tool.clone()),
            (Reason::Observe(meant) | Reason::Approval(_, meant), Ok(tool)) if tool.subject.identity != *meant => {
                Err(Failure::pin_changed(&self.tool))
            }
            (_, Err(failure)) if failure.code == Code::UnknownTool => Err(unknown()),
            (_, found) => found.cloned(),
        }
    }

    fn unknown(&self, run: &Run, toolset: &Toolset) -> Failure {
        let Some(prompt) = served::prompt_of_tool(&self.tool).filter(|_| matches!(self.reason, Reason::Client)) else {
            let is_listed = |name: &str| toolset.tool(name).is_some_and(|tool| tool.is_listed());
            return toolset.unknown(&self.tool, |name| run.has_tool(name) && is_listed(name));
        };
        let message = format!("no prompt `{}` is pinned: list the prompts again", text::cut(&prompt, 100));
        Failure::new(Code::UnknownPrompt, message)
    }
}

impl Requested {
    /// Takes the arguments and any refusal out of `order`.
    pub(super) async fn look_up(
        host: &Handle,
        run: &Run,
        traceparent: Option<&str>,
        order: &mut Order,
    ) -> Result<Self> {
        let (looked, found_landing) = (Instant::now(), host.is_landing());
        let toolset = match host.toolset_at_once(&order.tool).filter(|_| !found_landing) {
            Some(toolset) => toolset,
            None => {
                let core = host.blocking().await;
                core.toolset().and_then(|toolset| core.record_toolset(&toolset).map(|()| toolset))?
            }
        };
        let (purpose, cause) = match &order.reason {
            Reason::Model if host.folder().explored_for.is_some() => (Purpose::Explore, None),
            Reason::Model | Reason::Client => (Purpose::Call, None),
            Reason::Observe(_) => (Purpose::Observe, None),
            Reason::Approval(held, _) => (Purpose::Approval, Some(held.clone())),
            Reason::Replay(original, _) => (Purpose::Replay, Some(original.clone())),
        };
        let tool = order.find(run, &toolset);
        let workspace = if cause.is_some() { order.workspace.clone() } else { run.workspace().cloned() };
        let granted = tool.clone().and_then(|tool| tool.granted_in(host.folder(), &toolset, workspace.as_deref()));
        let asked = Asked {
            started: order.started,
            run: run.id.clone(),
            client: run.client(),
            spender: run.spender(),
            has_own_budget: workspace.is_some(),
            traceparent: traceparent.map(str::to_owned),
            purpose,
            cause,
            tool: order.tool.clone(),
            toolset: toolset.digest,
            subject: tool.as_ref().ok().map(|tool| tool.subject.clone()),
            arguments: order.arguments.take(),
            marks: Vec::new(),
            keep: toolset.settings.ledger.keep,
        };
        let is_from_listing = matches!(order.reason, Reason::Model);
        let (connection, refusal) = (order.connection.clone(), order.refusal.take());
        Ok(Self {
            asked,
            toolset,
            tool,
            workspace,
            granted,
            connection,
            refusal,
            looked,
            found_landing,
            is_from_listing,
        })
    }
}
