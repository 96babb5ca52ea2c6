//! The MCP server: a thin front over a `Session`, with no policy of its own. It holds no type that can pin, grant or
//! promote, and the test of the modules' order keeps it so.
//!
//! [`server`] answers each request, and [`approval`] puts a call's question to a person. [`stdio`] and [`http`] are the
//! two transports, which share [`message`]. [`watch`], [`notices`] and [`metrics`] tell of what happens meanwhile.

mod approval;
mod batches;
#[cfg(test)]
mod fuzz;
pub(crate) mod http;
mod lines;
mod message;
mod metrics;
mod notices;
mod route;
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
