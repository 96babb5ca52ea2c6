//! The MCP server: a thin front over [`Host`], with no policy of its own. It offers tools and skills alone, so a
//! model can neither pin, grant, approve nor promote.

mod approval;
mod batches;
#[cfg(test)]
mod fuzz;
pub(crate) mod http;
mod lines;
mod message;
mod metrics;
mod notices;
mod server;
mod stdio;
mod watch;

pub(crate) use self::metrics::Metrics;
pub(crate) use self::stdio::serve;

use crate::contract::text;

/// On one line, so that no text from elsewhere forges another.
fn warn(message: impl std::fmt::Display) {
    tracing::warn!("{}", text::one_line(&message.to_string()));
}
