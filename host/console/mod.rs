//! The operator's console: pages that are rendered on the server, over [`Host`], with no policy of their own.
//!
//! [`gate`] checks each request, by [`access`]. [`routes`] then picks one of the [`pages`], which are made of
//! [`view`]'s parts, or [`actions`] carries out a form, [`once`], and leaves [`news`] for the next page. [`link`] makes
//! and reads addresses, and [`export`] writes an incident's files.

mod access;
mod actions;
mod export;
mod gate;
mod link;
mod news;
mod once;
mod pages;
mod routes;
mod view;

use std::sync::Arc;

use self::access::Access;
use self::gate::Gate;
use crate::api::Host;
use crate::contract::{Limits, Result};
use crate::net::listener::{Guard, Listen, Listener, Room, Stop};

/// A console that is listening, and not yet answering.
pub(crate) struct Console {
    listener: Listener,
    gate: Arc<Gate>,
    origin: String,
    limits: Limits,
    stop: Stop,
}

impl Console {
    /// `names` are those by which a browser reaches it, each with its port if that is not the console's own. The first
    /// goes into the sign-in links.
    pub(crate) async fn bind(host: &Host, listen: &Listen, names: &[String]) -> Result<Self> {
        let guard = Guard::new(listen.address.ip(), names, &[])?;
        let listener = listen.bind().await?;
        let (scheme, address) = (listener.scheme(), listener.address);
        let origin = match names.first() {
            Some(name) if listen.is_behind_proxy => format!("https://{name}"),
            Some(name) if name.contains(':') => format!("{scheme}://{name}"),
            Some(name) => format!("{scheme}://{name}:{}", address.port()),
            None if address.ip().is_unspecified() => format!("{scheme}://localhost:{}", address.port()),
            None => format!("{scheme}://{address}"),
        };
        link::choose_root()?;
        let access = Access::new(address.port(), scheme == "https" || listen.is_behind_proxy);
        let (stop, limits) = (Stop::on_signals()?, host.session.host_limits());
        let gate = Gate {
            host: host.new_run("console")?,
            guard,
            access,
            limits,
            room: Room::new(&limits),
            stop: stop.clone(),
        };
        Ok(Self { listener, gate: gate.into(), origin, limits, stop })
    }

    /// Makes sign-in links. Each works once, and only until the next is made.
    pub(crate) fn links(&self) -> impl Fn() -> Result<String> + Send + use<> {
        let (gate, origin) = (self.gate.clone(), self.origin.clone());
        move || Ok(format!("{origin}{}?token={}", gate::SIGN_IN, gate.access.invite()?))
    }

    /// Serves until a signal ends it.
    pub(crate) async fn serve(self) {
        self.listener.serve(self.gate, &self.limits, &self.stop).await;
    }
}
