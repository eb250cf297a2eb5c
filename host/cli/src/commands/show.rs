//! `show`: all that is known of one neuron.

use clap::Args;
use jiff::Timestamp;
use neuron_host::{Manifest, Outcome, Result, Stats, Status, Version};
use serde::Serialize;
use serde_json::Value;

use crate::arguments::time;
use crate::output::layout::{
    fields, joined, local_time, milliseconds, or_blank, rounded, table, unwrapped,
};
use crate::session::Session;

#[derive(Args)]
pub struct Show {
    /// The neuron
    name: String,
    /// Count only the calls from then: 7d ago, a local date or time, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
}

#[derive(Serialize)]
struct Portrait<'a> {
    #[serde(flatten)]
    status: &'a Status,
    manifest: Option<&'a Manifest>,
    stats: Option<Stats>,
    /// What it can be rolled back to, the latest first.
    versions: Vec<Version>,
}

impl Show {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let operator = session.operator()?;
        let status = session.wait(operator.status(&self.name))?;
        // A damaged journal must not hide the rest.
        let stats = session.wait(operator.stats(&self.name, self.since));
        let portrait = Portrait {
            status: &status,
            manifest: status.manifest.as_deref(),
            stats: stats.inspect_err(|error| session.output.warn(&error.message)).ok(),
            versions: session.wait(operator.versions(&self.name))?,
        };
        session.output.report(&portrait, || portrait.describe())
    }
}

impl Portrait<'_> {
    fn describe(&self) -> String {
        let Self { status, manifest, stats, versions } = self;
        let state =
            format!("{} since {}: {}", status.state, local_time(status.since), status.reason);
        let mut facts = vec![
            ("name", status.name.clone()),
            ("version", or_blank(status.version.as_ref())),
            ("purpose", unwrapped(&status.purpose)),
            ("tags", joined(&status.tags)),
            ("state", state),
            ("problem", or_blank(status.problem.as_ref().map(|error| format!("{error:#}")))),
            ("digest", or_blank(status.digest)),
            ("path", status.path.clone()),
            ("rolls back to", joined(versions.iter().map(|earlier| &earlier.version))),
        ];
        if let Some(manifest) = manifest {
            facts.extend([
                ("input", outline(manifest.input_schema.source())),
                ("output", outline(manifest.output_schema.source())),
                ("capabilities", joined(&manifest.capabilities)),
                ("may call", joined(&manifest.may_call)),
            ]);
        }
        facts.extend(stats.iter().flat_map(track_record));
        facts.push(("last call", or_blank(status.last_invocation.map(local_time))));
        let quotas = stats.iter().flat_map(|stats| &stats.quotas).map(|used| {
            let limit = used.limit.map_or_else(|| "none".to_owned(), rounded);
            vec![used.quota.to_owned(), rounded(used.peak), limit]
        });
        format!("{}\n\n{}", fields(facts), table(&["QUOTA", "PEAK", "LIMIT"], quotas))
    }
}

fn track_record(stats: &Stats) -> [(&'static str, String); 8] {
    let calls = match stats.success_rate {
        Some(rate) => format!("{}, of which {:.1}% succeeded", stats.calls, rate * 100.0),
        None => "none yet".to_owned(),
    };
    let failures = stats.error_classes.iter().map(|(class, count)| format!("{count} {class}"));
    let latency = stats.latency.iter().flat_map(|latency| {
        let ranks = [latency.p50_ms, latency.p95_ms, latency.p99_ms, latency.max_ms];
        let named = ["p50", "p95", "p99", "max"].into_iter().zip(ranks);
        named.map(|(rank, ms)| format!("{rank} {}", milliseconds(ms)))
    });
    let utility = stats.utility.map(|utility| {
        format!("{} a call, {} in all", rounded(utility.mean), rounded(utility.total))
    });
    let cost = (stats.cost_cents > 0.0).then(|| format!("€{:.2}", stats.cost_cents / 100.0));
    let trust =
        stats.trust.iter().map(|score| format!("{} {:.2}", score.effect_class, score.value));
    [
        (
            "never used",
            joined(stats.unused_capabilities.iter().filter(|_| stats.calls > stats.refused)),
        ),
        ("calls", calls),
        (
            "refused",
            joined((stats.refused > 0).then(|| format!("{} before they ran", stats.refused))),
        ),
        ("failures", joined(failures)),
        ("latency", joined(latency)),
        ("utility", or_blank(utility)),
        ("cost", or_blank(cost)),
        ("trust", joined(trust)),
    ]
}

/// A schema's top level, such as `path: string, limit?: integer`.
fn outline(schema: &Value) -> String {
    let kind = |schema: &Value| match &schema["type"] {
        Value::String(kind) => kind.clone(),
        Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("|"),
        _ => "any".to_owned(),
    };
    let Some(properties) = schema["properties"].as_object() else { return kind(schema) };
    let required = schema["required"].as_array();
    joined(properties.iter().map(|(name, property)| {
        let is_required = required.is_some_and(|names| names.iter().any(|each| each == name));
        format!("{name}{}: {}", if is_required { "" } else { "?" }, kind(property))
    }))
}
