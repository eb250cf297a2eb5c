//! Prometheus metrics. No label holds a client's text, so the number of series is bounded.

mod calls;

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use neuron_core::Context;
use neuron_host::{Caller, Host, Result};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use self::calls::CallCounts;

/// No route and no neuron can have this name.
const OTHER: &str = "(other)";
const SECONDS: [f64; 12] =
    [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

type Labels<const N: usize> = [(&'static str, Arc<str>); N];

pub(crate) struct Metrics {
    /// Reads the figures of the whole workspace.
    operator: Caller,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Family<Labels<1>, Histogram>,
    connections: Gauge,
    calls: Arc<CallCounts>,
}

/// Counts as an open connection until it is dropped.
pub(crate) struct OpenConnection(Gauge);

impl Metrics {
    /// Metrics that hear of each of this host's calls, by whichever route it came.
    pub fn of(host: &Host) -> Self {
        let calls = Arc::<CallCounts>::default();
        host.observe(Arc::downgrade(&calls) as _);
        Self {
            operator: host.operator("http"),
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            connections: Gauge::default(),
            calls,
        }
    }

    pub fn count_request(&self, route: Option<&str>, status: StatusCode, took: Duration) {
        let route = ("route", Arc::<str>::from(route.unwrap_or(OTHER)));
        self.requests.get_or_create(&[route.clone(), ("status", status.as_str().into())]).inc();
        self.request_seconds.get_or_create(&[route]).observe(took.as_secs_f64());
    }

    pub fn count_connection(&self) -> OpenConnection {
        self.connections.inc();
        OpenConnection(self.connections.clone())
    }

    /// What `reader` may see, as OpenMetrics text.
    pub async fn render(&self, reader: &Caller) -> Result<String> {
        let pending = ConstGauge::new(self.operator.pending(None).await?.len() as i64);
        let spent = ConstGauge::new(reader.budget().await?.spent_today_eur);
        let mut registry = Registry::with_prefix("neuron");
        registry.register("http_requests", "Replies", self.requests.clone());
        registry.register(
            "http_request_duration_seconds",
            "Time to a reply's headers",
            self.request_seconds.clone(),
        );
        registry.register("http_connections", "Open connections", self.connections.clone());
        registry.register("proposals_pending", "Proposals that wait for a person", pending);
        registry.register("budget_spent_today_eur", "Money spent since midnight", spent);
        registry.register_collector(Box::new(self.calls.seen_by(reader.sender())));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .host_context(|| "cannot write the metrics")?;
        Ok(text)
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.dec();
    }
}
