//! One call: grants in, result and effects out. Nothing here writes to a mount, or decides what a call may do.
//!
//! Start with `run`. `engine` compiles a pack, by way of `cache`, and `instance` links what it may import:
//! `filesystem`, `http`, `sockets` and `report`. `clock`, `memory` and `stdio` enforce limits. `values`, `command` and
//! `trap` turn the way in which a guest ends into a result.

mod cache;
mod clock;
mod command;
mod engine;
mod filesystem;
mod http;
mod instance;
mod memory;
mod report;
mod run;
mod sockets;
mod stdio;
mod trap;
mod values;

pub(crate) use cache::CompiledCache;
pub(crate) use engine::{Program, Sandbox};
pub(crate) use http::{Network, Sends, StandIn};
pub(crate) use run::{Arguments, Changes, Granted, Links, Ran};
pub(crate) use stdio::Streams;
