//! What stands in for the client in a build without the `upstream` feature.

use std::sync::Arc;

use super::{Answer, Launch, Live, Order, Snapshot};
use crate::contract::{Code, Error, Failure, Result};

pub(crate) struct Link;

fn absent() -> Error {
    Error::environment(Code::NoUpstream, "this build cannot talk to MCP servers: enable toolpen's `upstream` feature")
}

pub(crate) fn check_available() -> Result<()> {
    Err(absent())
}

pub(crate) fn survey(_: Launch) -> Result<Live> {
    Err(absent())
}

impl Link {
    pub(crate) fn new(_: Arc<Snapshot>) -> Self {
        Self
    }

    pub(crate) async fn call(&self, _: Order) -> Answer {
        Answer::unsent(Failure::new(Code::NoUpstream, absent().to_string()))
    }
}
