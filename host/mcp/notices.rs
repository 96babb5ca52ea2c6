//! A running tool's progress and logs, as MCP's notifications.
#![expect(deprecated, reason = "MCP means to retire logging, and every revision still has it")]

use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{
    LoggingLevel, LoggingMessageNotificationParam, ProgressNotificationParam, ProgressToken, ProtocolVersion,
};
use rmcp::service::RequestContext;
use tokio::sync::mpsc;

use crate::contract::{Level, Listener, Notice};
use crate::net::listener::Stop;

/// The least level that is sent until a client sets another.
pub(super) const DEFAULT_LEVEL: LoggingLevel = LoggingLevel::Info;

/// Runs a call, and has sent all that its tool said by the time that it returns. `level` is the connection's.
pub(super) async fn relay<T, F: Future<Output = T>>(
    context: &RequestContext<RoleServer>,
    tool: &str,
    level: LoggingLevel,
    stop: &Stop,
    call: impl FnOnce(Listener) -> F,
) -> T {
    // In the stateless revision, a request gets no log that it did not ask for.
    let is_stateless = context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);
    let least = context.meta.log_level().or((!is_stateless).then_some(level));
    let token = context.meta.get_progress_token();
    // The call's limits bound what can wait here.
    let (sender, mut notices) = mpsc::unbounded_channel();
    let mut call = std::pin::pin!(call(Arc::new(move |notice| drop(sender.send(notice)))));
    let mut is_heard = true;
    let ended = loop {
        tokio::select! {
            biased;
            ended = &mut call => break ended,
            Some(notice) = notices.recv(), if is_heard => {
                is_heard = stop.send(send(context, tool, least, token.as_ref(), notice)).await;
            }
        }
    };
    while let (Ok(notice), true) = (notices.try_recv(), is_heard && !context.ct.is_cancelled()) {
        is_heard = stop.send(send(context, tool, least, token.as_ref(), notice)).await;
    }
    ended
}

/// A client that has gone is told nothing, and the call goes on to its record.
async fn send(
    context: &RequestContext<RoleServer>,
    tool: &str,
    least: Option<LoggingLevel>,
    token: Option<&ProgressToken>,
    notice: Notice,
) {
    match (notice, token) {
        (Notice::Progress { done, total, message }, Some(token)) => {
            let mut progress = ProgressNotificationParam::new(token.clone(), done);
            (progress.total, progress.message) = (total, message);
            let _ = context.peer.notify_progress(progress).await;
        }
        (Notice::Progress { .. }, None) => {}
        (Notice::Log { level, message }, _) => {
            let level = match level {
                Level::Debug => LoggingLevel::Debug,
                Level::Info => LoggingLevel::Info,
                Level::Warning => LoggingLevel::Warning,
                Level::Error => LoggingLevel::Error,
            };
            if least.is_some_and(|least| level as u8 >= least as u8) {
                let mut log = LoggingMessageNotificationParam::new(level, message.into());
                log.logger = Some(tool.to_owned());
                let _ = context.peer.notify_logging_message(log).await;
            }
        }
    }
}
