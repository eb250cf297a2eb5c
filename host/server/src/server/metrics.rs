//! Prometheus metrics. No label holds a client's text, so the number of series is bounded.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::http::StatusCode;
use neuron_core::Context;
use neuron_host::{CallObserver, CallResult, ErrorClass, Host, Outcome, Result};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

/// Neurons past the first this many share one label.
const MAX_NEURON_LABELS: usize = 200;
/// No route and no neuron can have this name.
const OTHER: &str = "(other)";
const SECONDS: [f64; 12] =
    [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

type Labels<const N: usize> = [(&'static str, Arc<str>); N];
type Durations = Family<Labels<1>, Histogram>;

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Durations,
    connections: Gauge,
    calls: Family<Labels<3>, Counter>,
    call_seconds: Durations,
    fuel: Family<Labels<1>, Counter>,
    pending: Gauge,
    spent: Gauge<f64, AtomicU64>,
    neurons: Mutex<HashSet<Arc<str>>>,
}

/// Counts as an open connection until it is dropped.
pub(super) struct OpenConnection(Gauge);

impl Metrics {
    /// Metrics that hear of each of this host's calls, by whichever route it came.
    pub(super) fn of(host: &Host) -> Arc<Self> {
        let mut registry = Registry::with_prefix("neuron");
        macro_rules! register {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, Clone::clone(&metric));
                metric
            }};
        }
        let durations = || Durations::new_with_constructor(|| Histogram::new(SECONDS));
        let metrics = Arc::new(Self {
            requests: register!(
                "http_requests",
                "Replies",
                Family::<Labels<2>, Counter>::default()
            ),
            request_seconds: register!(
                "http_request_duration_seconds",
                "Time to a reply's headers",
                durations()
            ),
            connections: register!("http_connections", "Open connections", <Gauge>::default()),
            calls: register!(
                "invocations",
                "Root calls that ended",
                Family::<Labels<3>, Counter>::default()
            ),
            call_seconds: register!(
                "invocation_duration_seconds",
                "Wall time of the calls that ran",
                durations()
            ),
            fuel: register!(
                "invocation_fuel",
                "Fuel used, with that of callees",
                Family::<Labels<1>, Counter>::default()
            ),
            pending: register!(
                "proposals_pending",
                "Proposals that wait for a person",
                <Gauge>::default()
            ),
            spent: register!(
                "budget_spent_today_eur",
                "Money spent since midnight",
                Gauge::<f64, AtomicU64>::default()
            ),
            neurons: Mutex::default(),
            registry,
        });
        host.observe(Arc::downgrade(&metrics) as _);
        metrics
    }

    pub fn count_request(&self, route: Option<&str>, status: StatusCode, took: Duration) {
        let route = ("route", Arc::<str>::from(route.unwrap_or(OTHER)));
        self.requests.get_or_create(&[route.clone(), ("status", status.as_str().into())]).inc();
        self.request_seconds.get_or_create(&[route]).observe(took.as_secs_f64());
    }

    pub(super) fn count_connection(&self) -> OpenConnection {
        self.connections.inc();
        OpenConnection(self.connections.clone())
    }

    /// All of them, as OpenMetrics text. It waits on the disk.
    pub fn render(&self, host: &Host) -> Result<String> {
        self.pending.set(host.governance().pending(None)?.len() as i64);
        self.spent.set(host.governance().budget()?.spent_today_eur);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .host_context(|| "cannot write the metrics")?;
        Ok(text)
    }

    fn neuron_label(&self, name: &str, result: &CallResult) -> Arc<str> {
        let mut neurons = self.neurons.lock();
        if let Some(known) = neurons.get(name) {
            return known.clone();
        }
        // Only these show that the name is an installed neuron's, and not just any text.
        let is_installed = result.usage.fuel > 0
            || result.outcome == Outcome::ApprovalRequired
            || result.error.as_ref().is_some_and(|error| {
                use ErrorClass::{Budget, Forbidden, InputSchema, Policy, Rate};
                matches!(error.class, InputSchema | Policy | Forbidden | Rate | Budget)
            });
        if !is_installed || neurons.len() >= MAX_NEURON_LABELS {
            return OTHER.into();
        }
        let label = Arc::<str>::from(name);
        neurons.insert(label.clone());
        label
    }
}

impl CallObserver for Metrics {
    fn call_ended(&self, neuron: &str, result: &CallResult) {
        let neuron = ("neuron", self.neuron_label(neuron, result));
        let class = result.error.as_ref().map_or("", |error| error.class.as_str());
        let labels =
            [neuron.clone(), ("outcome", result.outcome.as_str().into()), ("class", class.into())];
        self.calls.get_or_create(&labels).inc();
        if result.usage.fuel > 0 {
            let labels = [neuron];
            self.call_seconds.get_or_create(&labels).observe(result.usage.wall.as_secs_f64());
            self.fuel.get_or_create(&labels).inc_by(result.usage.fuel);
        }
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.dec();
    }
}
