//! Quotas that an agent may not give its own code unasked.

use neuron_core::Quotas;

use crate::{Call, Stage};

/// Each quota of memory or disk that the call's unreviewed code raises, as a manifest writes it.
///
/// More time needs no yes: slots and cores are shared out by sender, so it costs others nothing.
pub(super) fn raised(call: &Call<'_>) -> Vec<String> {
    let quotas = match call.stage {
        Stage::Install { quotas, .. } => Some(quotas),
        Stage::Run => call.unreviewed_quotas,
        Stage::Nested | Stage::Commit(_) | Stage::Undo(_) => None,
    };
    let Some(quotas) = quotas else { return Vec::new() };
    let (asked, default) = (quotas.spec(), Quotas::default().spec());
    [
        ("ram_mb", asked.ram_mb, default.ram_mb),
        ("max_stdout_kb", asked.max_stdout_kb, default.max_stdout_kb),
        ("max_write_mb", asked.max_write_mb, default.max_write_mb),
    ]
    .into_iter()
    .filter(|(_, asked, default)| asked > default)
    .filter_map(|(name, asked, _)| Some(format!("{name}: {}", asked?)))
    .collect()
}
