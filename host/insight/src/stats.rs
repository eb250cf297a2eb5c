//! A neuron's record in figures.

use std::collections::BTreeMap;

use jiff::Timestamp;
use neuron_core::{Capability, ErrorClass, Outcome, Quotas, Result, TrustScore};
use neuron_store::journal::{Filter, Sample, Usage};
use serde::Serialize;

use crate::Insight;
use crate::unused::Unused;

const MAX_BUCKETS: i64 = 60;
/// The widths that a time series may have: from a minute to a year.
const BUCKET_SECONDS: [i64; 10] =
    [60, 300, 900, 3600, 21_600, 86_400, 604_800, 2_592_000, 7_776_000, 31_536_000];
const MICROS: i64 = 1_000_000;

/// What a neuron's journal adds up to.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    /// All calls but dry runs.
    pub calls: u64,
    /// Those that were refused before they ran. They have no journal row, and are not in `series`.
    pub refused: u64,
    /// Those that succeeded.
    pub successes: u64,
    /// Their share, if there are any calls.
    pub success_rate: Option<f64>,
    /// The calls by outcome.
    pub outcomes: BTreeMap<String, u64>,
    /// The failures by class.
    pub error_classes: BTreeMap<String, u64>,
    /// The wall time of the calls that ran.
    pub latency: Option<Latency>,
    /// The peak use of each quota.
    pub quotas: Vec<QuotaUse>,
    /// The capabilities that no call has used.
    pub unused_capabilities: Vec<Capability>,
    /// The gap that calls have closed, where callers said.
    pub utility: Option<Utility>,
    /// What the calls cost, in euro cents.
    pub cost_cents: f64,
    /// The trust that the current version has earned.
    pub trust: Vec<TrustScore>,
    /// The width of each bucket of `series`.
    pub bucket_seconds: i64,
    /// The calls over time up to now, oldest first, with no bucket left out.
    pub series: Vec<Bucket>,
}

/// Wall times, in milliseconds. Percentiles are by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Latency {
    /// The median.
    pub p50_ms: f64,
    /// The 90th percentile.
    pub p90_ms: f64,
    /// The 95th.
    pub p95_ms: f64,
    /// The 99th.
    pub p99_ms: f64,
    /// The longest.
    pub max_ms: f64,
    /// The mean.
    pub mean_ms: f64,
}

/// The most that was used of one quota, in the manifest's unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct QuotaUse {
    /// The quota's name in a manifest.
    pub quota: &'static str,
    /// The peak.
    pub peak: f64,
    /// The current version's limit, if it has one.
    pub limit: Option<f64>,
}

/// `gap_pre - gap_post` over the calls that have both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Utility {
    /// How many do.
    pub calls: u64,
    /// The sum.
    pub total: f64,
    /// The mean.
    pub mean: f64,
}

/// One interval of a time series.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bucket {
    /// When it starts.
    pub start: Timestamp,
    /// The calls that started in it.
    pub calls: u64,
    /// Those that succeeded.
    pub successes: u64,
    /// The wall time of those that ran.
    pub latency: Option<Latency>,
}

/// What is kept of each call until the span of the series is known.
struct Point {
    started_us: i64,
    duration_us: u32,
    ran: bool,
    succeeded: bool,
}

impl Insight<'_> {
    /// The figures of a neuron's calls since a time, or of all of them.
    pub fn stats(&self, name: &str, since: Option<Timestamp>) -> Result<Stats> {
        let (manifest, digest) = self.registry.manifest_and_digest(name)?;
        let capabilities = manifest.as_ref().map_or(&[][..], |manifest| &manifest.capabilities);
        let mut unused = Unused::new(capabilities, self.registry.workspace());
        let (mut stats, mut peak, mut points) = (Stats::default(), Usage::default(), Vec::new());
        let journal = self.registry.journal(name)?;
        for (class, calls) in journal.refusals(since)? {
            stats.count_refused(class, calls);
        }
        journal.scan(&Filter { since, ..Filter::default() }, |sample| {
            // The money that a dry run spends is real, and nothing else about it is.
            stats.cost_cents += sample.cost_cents;
            if sample.dry_run {
                return;
            }
            stats.count(&sample);
            peak = peak.max_each(sample.usage);
            unused.observe(&sample);
            points.push(Point {
                started_us: sample.started_at.as_microsecond(),
                duration_us: sample.duration_us.try_into().unwrap_or(u32::MAX),
                ran: sample.ran(),
                succeeded: sample.outcome == Outcome::Success.as_str(),
            });
        })?;
        // Rows that another client added may be in any order.
        points.sort_by_key(|point| point.started_us);

        stats.successes = successes(&points);
        stats.success_rate = (stats.calls > 0).then(|| stats.successes as f64 / stats.calls as f64);
        stats.latency = latency(&points);
        stats.unused_capabilities = unused.into_capabilities();
        (stats.bucket_seconds, stats.series) = series(&points, since, self.registry.clock().now());
        if let Some(manifest) = manifest {
            stats.quotas = quota_use(&manifest.quotas, peak, &points);
        }
        if let Some(digest) = digest {
            stats.trust = self.trust(name, digest)?;
        }
        Ok(stats)
    }
}

impl Stats {
    fn count_refused(&mut self, class: ErrorClass, calls: u64) {
        self.calls += calls;
        self.refused += calls;
        *self.outcomes.entry(class.outcome().to_string()).or_default() += calls;
        *self.error_classes.entry(class.to_string()).or_default() += calls;
    }

    fn count(&mut self, sample: &Sample<'_>) {
        self.calls += 1;
        tally(&mut self.outcomes, sample.outcome);
        if let Some(class) = sample.error_class {
            tally(&mut self.error_classes, class);
        }
        if let Some(gained) = sample.utility {
            let utility = self.utility.get_or_insert_default();
            utility.calls += 1;
            utility.total += gained;
            utility.mean = utility.total / utility.calls as f64;
        }
    }
}

fn tally(counts: &mut BTreeMap<String, u64>, key: &str) {
    match counts.get_mut(key) {
        Some(count) => *count += 1,
        None => drop(counts.insert(key.to_owned(), 1)),
    }
}

fn successes(points: &[Point]) -> u64 {
    points.iter().filter(|point| point.succeeded).count() as u64
}

fn latency(points: &[Point]) -> Option<Latency> {
    let mut durations: Vec<u32> =
        points.iter().filter(|point| point.ran).map(|point| point.duration_us).collect();
    durations.sort_unstable();
    let percentile = |percent: usize| {
        f64::from(durations[(durations.len() * percent).div_ceil(100) - 1]) / 1000.0
    };
    (!durations.is_empty()).then(|| Latency {
        p50_ms: percentile(50),
        p90_ms: percentile(90),
        p95_ms: percentile(95),
        p99_ms: percentile(99),
        max_ms: percentile(100),
        mean_ms: durations.iter().copied().map(f64::from).sum::<f64>()
            / durations.len() as f64
            / 1000.0,
    })
}

fn series(points: &[Point], since: Option<Timestamp>, now: Timestamp) -> (i64, Vec<Bucket>) {
    let first = since
        .map(|since| since.as_microsecond().max(0))
        .or(points.first().map(|point| point.started_us));
    let Some(first) = first else {
        return (BUCKET_SECONDS[0], Vec::new());
    };
    let last = points.last().map_or(first, |point| point.started_us).max(now.as_microsecond());
    let indices = |seconds: i64| first / (seconds * MICROS)..=last / (seconds * MICROS);
    let fits = |seconds: &i64| indices(*seconds).end() - indices(*seconds).start() < MAX_BUCKETS;
    let seconds =
        BUCKET_SECONDS.into_iter().find(fits).unwrap_or(BUCKET_SECONDS[BUCKET_SECONDS.len() - 1]);
    let offset_of =
        |index: i64| points.partition_point(|point| point.started_us < index * seconds * MICROS);
    let bucket = |index: i64| {
        let points = &points[offset_of(index)..offset_of(index + 1)];
        Bucket {
            start: Timestamp::from_second(index * seconds).unwrap_or(now),
            calls: points.len() as u64,
            successes: successes(points),
            latency: latency(points),
        }
    };
    (seconds, indices(seconds).map(bucket).collect())
}

fn quota_use(limits: &Quotas, peak: Usage, points: &[Point]) -> Vec<QuotaUse> {
    const KIB: f64 = 1024.0;
    const MIB: f64 = KIB * KIB;
    let longest_us = points.iter().map(|point| point.duration_us).max().unwrap_or(0);
    let in_bytes =
        |peak: u64, limit: u64, unit: f64| (peak as f64 / unit, Some(limit as f64 / unit));
    let uses = [
        ("wall_time_s", (f64::from(longest_us) / 1e6, Some(limits.wall_time.as_secs_f64()))),
        ("cpu_time_s", (peak.cpu_us as f64 / 1e6, Some(limits.cpu_time.as_secs_f64()))),
        ("fuel", (peak.fuel as f64, limits.fuel.map(|fuel| fuel as f64))),
        ("ram_mb", in_bytes(peak.peak_memory_bytes, limits.ram_bytes, MIB)),
        ("max_stdout_kb", in_bytes(peak.output_bytes, limits.output_bytes, KIB)),
        ("max_write_mb", in_bytes(peak.written_bytes, limits.write_bytes, MIB)),
        (
            "max_invocations_per_hour",
            (busiest_hour(points) as f64, limits.max_invocations_per_hour.map(f64::from)),
        ),
    ];
    uses.into_iter().map(|(quota, (peak, limit))| QuotaUse { quota, peak, limit }).collect()
}

/// The most calls that ran within any hour.
fn busiest_hour(points: &[Point]) -> usize {
    let starts = || points.iter().filter(|point| point.ran).map(|point| point.started_us);
    let mut expired = starts().enumerate().peekable();
    let within_hour = |(index, start): (usize, i64)| {
        while expired.next_if(|(_, earlier)| *earlier <= start - 3600 * MICROS).is_some() {}
        expired.peek().map_or(0, |(oldest, _)| index + 1 - oldest)
    };
    starts().enumerate().map(within_hour).max().unwrap_or(0)
}
