//! What a server tells those who run it: Prometheus metrics, and whether it is alive and ready.

use std::net::SocketAddr;
use std::sync::Arc;

use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::route::Route;
use crate::contract::{Outcome, Result};
use crate::net::listener::{Handler, Listen, Reply, Stop};
use crate::runtime::session::{Session, Vitals};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    session: Session,
    registry: Registry,
    /// Read when they are asked for.
    gauges: [Gauge; 4],
}

impl Metrics {
    /// Counts from now on.
    pub(crate) fn of(session: &Session) -> Arc<Self> {
        let mut registry = Registry::with_prefix("toolpen");
        let calls = Family::<Labels<2>, Counter>::default();
        let (violations, limits) = (Family::<Labels<1>, Counter>::default(), Family::<Labels<2>, Counter>::default());
        let latency = Family::<Labels<1>, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.00025, 2.0, 18))
        });
        registry.register("calls", "Calls and refusals, by tool and outcome", calls.clone());
        registry.register("call_duration_seconds", "How long a caller waited, by tool", latency.clone());
        registry.register("violations", "Calls in which a read-only tool had an effect, by tool", violations.clone());
        registry.register("limit_hits", "Calls that a limit ended or refused, by tool and limit", limits.clone());
        let gauges = [
            ("calls_running", "Calls that hold a slot"),
            ("queue_depth", "Calls that wait for a slot or for their tool's turn"),
            ("ledger_up", "1 while the ledger can be written"),
            ("ledger_unsent_links", "Writes on this host that the fleet's ledger is not known to have"),
        ];
        let gauges = gauges.map(|(name, help)| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        });
        session.observe_calls(move |call, waited| {
            // A model can make up any number of names.
            let tool = || ("tool", if call.subject.is_some() { call.tool.clone() } else { "unknown".to_owned() });
            calls.get_or_create(&[tool(), ("outcome", call.outcome.to_string())]).inc();
            latency.get_or_create(&[tool()]).observe(waited.as_secs_f64());
            if call.outcome == Outcome::Violation {
                violations.get_or_create(&[tool()]).inc();
            }
            if let Some(limit) = call.failure.as_ref().and_then(|failure| failure.code.limit()) {
                limits.get_or_create(&[tool(), ("limit", limit.to_owned())]).inc();
            }
        });
        Arc::new(Self { session: session.clone(), registry, gauges })
    }

    /// Serves all three routes to anyone who can reach the address, for as long as the process runs.
    pub(crate) async fn listen(self: Arc<Self>, address: SocketAddr) -> Result<()> {
        // It takes no token, so there is none to protect.
        let listener = Listen { address, tls: None, is_behind_proxy: true }.bind().await?;
        tracing::info!("serving metrics at http://{}{}", listener.address, Route::Metrics);
        let limits = self.session.host_limits();
        tokio::spawn(async move { listener.serve(self, &limits, &Stop::default()).await });
        Ok(())
    }

    /// The answer to a route that needs no token, if it is one. It says nothing but yes or no.
    pub(super) fn probe(&self, route: Option<Route>) -> Option<Reply> {
        match route? {
            Route::Alive => Some(plain(StatusCode::OK, "alive\n")),
            Route::Ready if self.session.vitals().ledger.outcome.is_ok() => Some(plain(StatusCode::OK, "ready\n")),
            Route::Ready => Some(plain(StatusCode::SERVICE_UNAVAILABLE, "the ledger cannot be written\n")),
            Route::Mcp | Route::Metrics => None,
        }
    }

    pub(super) fn scrape(&self) -> Reply {
        let Vitals { ledger, running, queued } = self.session.vitals();
        for (gauge, value) in
            self.gauges.iter().zip([running as i64, queued as i64, ledger.outcome.is_ok().into(), ledger.unsent])
        {
            gauge.set(value);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        let mut reply = plain(StatusCode::OK, text);
        reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(OPEN_METRICS));
        reply
    }
}

impl Handler for Metrics {
    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let not_found =
            || plain(StatusCode::NOT_FOUND, Route::not_found(&[Route::Metrics, Route::Alive, Route::Ready]) + "\n");
        match Route::of(request.uri().path()) {
            Some(Route::Metrics) => self.scrape(),
            route => self.probe(route).unwrap_or_else(not_found),
        }
    }
}

fn plain(status: StatusCode, text: impl Into<bytes::Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(text.into()).boxed());
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}
