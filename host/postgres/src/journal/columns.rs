//! Between a journal's types and the columns of `invocations`.

use neuron_store::journal::lists::{json_list, parse_list};
use neuron_store::journal::{DRY_RUN, Entry, JournalRow, NetChange, Sample, Totals, Usage};
use tokio_postgres::Row;

use crate::Fault;
use crate::values::{Values, storable, values};

/// The columns that [`written`] gives values for.
pub(super) const WRITTEN: &str = "storage, kv_id, started_at, invocation_id, trace_id, sender, \
    node_id, duration_ms, duration_us, outcome, error_class, input_hash, goal_hash, gap_pre, \
    gap_post, cost_cents, version, digest, cpu_us, fuel, peak_memory_bytes, output_bytes, \
    written_bytes, verdict, via, rule, depth, parent_id, parent_neuron, effect_classes, touched, \
    touched_omitted, changed_total, changed_paths, bytes";

/// The columns that [`sample`] reads, and the rest of a page's key.
pub(super) const SAMPLED: &str = "started_at, duration_ms, duration_us, outcome, error_class, \
    gap_pre, gap_post, cost_cents, verdict, effect_classes, touched, cpu_us, fuel, \
    peak_memory_bytes, output_bytes, written_bytes, depth, position";

/// The values of one row. `peers` are the callers and callees in its co-activations.
pub(super) fn written(
    (storage, kv_id): (&str, &str),
    entry: Entry,
    change: Option<NetChange>,
    peers: &[String],
) -> Values {
    let optional = |text: Option<String>| text.as_deref().map(storable);
    let (effect_classes, touched) = (json_list(entry.effect_classes), json_list(entry.touched));
    let (changed_total, changed) =
        change.map(|it| (integer(it.total), json_list(it.listed))).unzip();
    let changed_paths = changed.flatten();
    // The same estimate as in a journal file, so that the limit holds as many calls.
    let lists = [&effect_classes, &touched, &changed_paths].into_iter().flatten().map(String::len);
    let links = peers.iter().map(|peer| 100 + entry.trace_id.len() + 2 * peer.len());
    let bytes = 330 + entry.trace_id.len() + entry.sender.len() + lists.chain(links).sum::<usize>();
    let (duration_us, usage) = ((entry.duration_ms * 1000.0).round() as i64, entry.usage);
    values![
        storage.to_owned(),
        kv_id.to_owned(),
        entry.started_at,
        storable(&entry.invocation_id),
        storable(&entry.trace_id),
        storable(&entry.sender),
        entry.node,
        duration_us / 1000,
        duration_us,
        storable(&entry.outcome),
        optional(entry.error_class),
        optional(entry.input_hash),
        optional(entry.goal_hash),
        entry.gap_pre,
        entry.gap_post,
        entry.cost_cents,
        storable(&entry.version),
        storable(&entry.digest),
        integer(usage.cpu_us),
        integer(usage.fuel),
        integer(usage.peak_memory_bytes),
        integer(usage.output_bytes),
        integer(usage.written_bytes),
        optional(entry.verdict),
        optional(entry.via),
        optional(entry.rule),
        i64::from(entry.depth),
        optional(entry.parent_id),
        optional(entry.parent_neuron),
        effect_classes,
        touched,
        i64::from(entry.touched_omitted),
        changed_total,
        changed_paths,
        integer(bytes),
    ]
}

pub(super) fn integer(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

pub(super) fn entry(row: &Row) -> Result<Entry, Fault> {
    let Sample { started_at, duration_us, usage, utility, cost_cents, .. } = sample(row)?;
    Ok(Entry {
        invocation_id: row.try_get("invocation_id")?,
        trace_id: row.try_get("trace_id")?,
        started_at,
        duration_ms: duration_us as f64 / 1000.0,
        outcome: row.try_get("outcome")?,
        error_class: row.try_get("error_class")?,
        input_hash: row.try_get("input_hash")?,
        goal_hash: row.try_get("goal_hash")?,
        gap_pre: row.try_get("gap_pre")?,
        gap_post: row.try_get("gap_post")?,
        utility,
        cost_cents,
        sender: row.try_get("sender")?,
        version: row.try_get("version")?,
        digest: row.try_get("digest")?,
        usage,
        verdict: row.try_get("verdict")?,
        via: row.try_get("via")?,
        rule: row.try_get("rule")?,
        depth: amount(row, "depth")? as u32,
        parent_id: row.try_get("parent_id")?,
        parent_neuron: row.try_get("parent_neuron")?,
        effect_classes: parse_list(row.try_get("effect_classes")?),
        touched: parse_list(row.try_get("touched")?),
        touched_omitted: amount(row, "touched_omitted")? as u32,
        node: row.try_get("node_id")?,
    })
}

pub(super) fn named_entry(row: &Row) -> Result<JournalRow, Fault> {
    Ok(JournalRow { neuron: neuron(row)?, entry: entry(row)? })
}

/// The name under which the calls were made, also if they are runs.
pub(super) fn neuron(row: &Row) -> Result<String, Fault> {
    let storage: &str = row.try_get("storage")?;
    Ok(storage.split_once('/').map_or(storage, |(_, name)| name).to_owned())
}

pub(super) fn sample(row: &Row) -> Result<Sample<'_>, Fault> {
    let gaps: (Option<f64>, Option<f64>) = (row.try_get("gap_pre")?, row.try_get("gap_post")?);
    Ok(Sample {
        started_at: row.try_get("started_at")?,
        // A row that another client added may have `duration_ms` alone.
        duration_us: match amount(row, "duration_us")? {
            0 => amount(row, "duration_ms")?.saturating_mul(1000),
            exact => exact,
        },
        outcome: row.try_get("outcome")?,
        error_class: row.try_get("error_class")?,
        usage: Usage {
            cpu_us: amount(row, "cpu_us")?,
            fuel: amount(row, "fuel")?,
            peak_memory_bytes: amount(row, "peak_memory_bytes")?,
            output_bytes: amount(row, "output_bytes")?,
            written_bytes: amount(row, "written_bytes")?,
        },
        utility: gaps.0.zip(gaps.1).map(|(pre, post)| pre - post),
        cost_cents: row.try_get("cost_cents")?,
        dry_run: row.try_get::<_, Option<&str>>("verdict")? == Some(DRY_RUN),
        effect_classes: row.try_get("effect_classes")?,
        touched: row.try_get("touched")?,
    })
}

pub(super) fn totals(row: &Row) -> Result<Totals, Fault> {
    Ok(Totals {
        calls: amount(row, "calls")?,
        successes: amount(row, "successes")?,
        last_invocation: row.try_get("last_started_at")?,
    })
}

pub(super) fn amount(row: &Row, column: &str) -> Result<u64, Fault> {
    Ok(row.try_get::<_, i64>(column)?.unsigned_abs())
}
