//! Serving calls: where policy is applied to a model's requests. Each part uses only those before it.
//!
//! - [`backend`] is the one interface to what stands behind a tool: a component, or an MCP server.
//! - [`toolset`] is the tools in force at one moment, as they are loaded from the operator's files.
//! - [`core`] is what a process shares: the folder, the ledger, the current toolset and the [`slots`].
//! - [`run`] is one conversation of one client, with its [`draft`] and perhaps a [`workspace`]. [`traceparent`] checks
//!   a client's trace context.
//! - [`call`] takes a call through its stages. Start there.
//! - [`approval`] carries out a person's answer about a call that waits, and [`allowance`] is what they can allow
//!   with it for the rest of the run.
//! - [`session`] is all that a front which serves a model is given.

pub(crate) mod allowance;
pub(crate) mod approval;
pub(crate) mod backend;
pub(crate) mod call;
pub(crate) mod core;
mod draft;
pub(crate) mod run;
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "the fronts call most of it"))]
pub(crate) mod session;
mod slots;
pub(crate) mod toolset;
mod traceparent;
pub(crate) mod workspace;
