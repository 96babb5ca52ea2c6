//! Serving many clients over Streamable HTTP. [`gate`] takes each request to the service of its token, and
//! [`batch`] serves a batch as its members.

mod batch;
mod gate;

use std::sync::Arc;
use std::time::Duration;

use self::gate::Gate;
use super::route::Route;
use super::{Metrics, watch};
use crate::contract::Result;
use crate::net::listener::{Guard, Listen, Stop};
use crate::runtime::session::Session;

/// How soon a withdrawn token's streams and calls end. Its next request is refused at once.
const SWEEP: Duration = Duration::from_millis(500);

pub(crate) async fn serve(
    session: Session,
    listen: Listen,
    guard: Guard,
    may_approve: bool,
    metrics: Arc<Metrics>,
) -> Result<()> {
    let listener = listen.bind().await?;
    let (stop, limits) = (Stop::on_signals()?, session.host_limits());
    let gate =
        Arc::new(Gate::new(session.clone(), guard, may_approve, watch::start(session.clone())?, stop.clone(), metrics));
    if session.tokens()?.is_empty() {
        tracing::warn!("no client has a token yet: run `toolpen token create CLIENT`");
    }
    tracing::info!("serving MCP at {}://{}{}", listener.scheme(), listener.address, Route::Mcp);
    std::thread::spawn(move || session.warm());
    let sweeping = gate.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(SWEEP).await;
            sweeping.end_withdrawn();
        }
    });
    listener.serve(gate, &limits, &stop).await;
    Ok(())
}
