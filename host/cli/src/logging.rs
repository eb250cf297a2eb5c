//! Diagnostics on standard error, filtered by `NEURON_LOG`, and beside them the export of spans.

use std::{env, io};

use tracing::Subscriber;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer, registry};

use crate::otlp::Export;
use crate::output::Output;

const VARIABLE: &str = "NEURON_LOG";
/// The MCP library warns of each method that a client probes, and of each stream that closes.
pub const SERVER_FILTER: &str = "warn,rmcp=off";

/// A command that nobody is debugging or tracing pays nothing for a subscriber.
///
/// Spans are exported until the result is dropped. Wrong settings for that stop no command.
pub fn start_if_asked(output: &Output) -> Option<Export> {
    let export = Export::from_env().unwrap_or_else(|error| {
        output.warn(format!("traces are not exported: {error:#}"));
        None
    });
    if let Some(export) = &export {
        let log = log().with_filter(filter_or(SERVER_FILTER));
        let _ = registry().with(export.layer()).with(log).try_init();
    } else if env::var_os(VARIABLE).is_some() {
        start("warn");
    }
    export
}

/// `filter` holds unless the variable gives a valid one. Only the first call has an effect.
pub fn start(filter: &str) {
    let _ = registry().with(log()).with(filter_or(filter)).try_init();
}

fn filter_or(default: &str) -> EnvFilter {
    EnvFilter::try_from_env(VARIABLE).unwrap_or_else(|_| default.into())
}

fn log<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    tracing_subscriber::fmt::layer()
        .with_span_events(FmtSpan::CLOSE)
        .with_ansi(console::colors_enabled_stderr())
        .with_writer(io::stderr)
        .log_internal_errors(false)
}
