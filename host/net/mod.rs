//! Connections, whoever makes or takes them.
//!
//! - [`tls`] and [`proxy`] say how a connection is secured and routed, and [`address`] where a guest's may go.
//! - `listener` is the HTTP server under both the MCP server and the console, with its guard on Host and Origin.

pub(crate) mod address;
#[cfg(feature = "cli")]
pub(crate) mod listener;
pub(crate) mod proxy;
pub(crate) mod tls;
