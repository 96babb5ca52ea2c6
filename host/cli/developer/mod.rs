//! The commands of a framework's developer: connecting a client, serving it, and calling a tool.

pub(super) mod calling;
pub(super) mod connect;
pub(super) mod explore;
pub(super) mod serving;
pub(super) mod skills;
