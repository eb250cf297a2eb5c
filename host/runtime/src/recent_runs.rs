//! The recordings of each sender's latest scripts, kept so that one can be saved.

use neuron_core::Result;
use neuron_registry::journal::InvocationId;
use neuron_store::recordings::{RECENT_LIFETIME, Shelf};

use crate::Host;

/// The size limit of such a run's recording, which is made whether or not the run is ever saved.
pub(crate) const MAX_TAPE_BYTES: usize = 32 << 20;

/// Where a sender's runs go.
pub(crate) fn shelf(host: &Host, sender: &str) -> Shelf {
    let hash = host.0.input_key.mac("sender", sender.as_bytes());
    Shelf::Recent(hash[..8].iter().fold(0u64, |number, byte| number << 8 | u64::from(*byte)))
}

/// Whether a run is past the time for which it is kept.
pub(crate) fn has_expired(host: &Host, id: InvocationId) -> bool {
    host.clock().now().duration_since(id.started_at()) > RECENT_LIFETIME
}

/// Deletes the runs that have expired.
pub(crate) fn expire(host: &Host) -> Result<()> {
    host.0.recordings.expire(host.clock().now() - RECENT_LIFETIME)
}
