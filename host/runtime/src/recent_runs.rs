//! The recordings of each sender's latest scripts, kept in `state/runs/` so that one can be saved.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, io};

use jiff::SignedDuration;
use neuron_registry::journal::InvocationId;

use crate::Host;

/// The most that the tape of such a run holds. It is made whether or not anyone will want it.
pub(crate) const MAX_TAPE_BYTES: usize = 32 << 20;

const LIFETIME: SignedDuration = SignedDuration::from_hours(24);
/// Each run is two files.
const MAX_FILES_PER_SENDER: usize = 2 * 20;
const MAX_BYTES_PER_SENDER: u64 = 128 << 20;

/// Where a run's two files go, less their extensions.
pub(crate) fn stem(host: &Host, id: InvocationId, sender: &str) -> PathBuf {
    let hash = host.0.input_key.mac("sender", sender.as_bytes());
    let owner = hash[..8].iter().fold(0u64, |number, byte| number << 8 | u64::from(*byte));
    directory(host).join(format!("{id}_{owner:x}"))
}

/// Whether a run is past the time for which it is kept.
pub(crate) fn has_expired(host: &Host, id: InvocationId) -> bool {
    host.clock().now().duration_since(id.started_at()) > LIFETIME
}

/// Deletes the runs that have expired, and each sender's oldest beyond its limits.
pub(crate) fn prune(host: &Host) -> io::Result<()> {
    let entries = match fs::read_dir(directory(host)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    // Ids sort by time.
    let mut paths = Vec::from_iter(entries.filter_map(|entry| Some(entry.ok()?.path())));
    paths.sort_unstable();
    let mut held = HashMap::<&str, (usize, u64)>::new();
    for path in paths.iter().rev() {
        let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        let Some((Ok(id), owner)) = stem.split_once('_').map(|(id, owner)| (id.parse(), owner))
        else {
            continue;
        };
        let (files, bytes) = held.entry(owner).or_default();
        (*files, *bytes) = (*files + 1, *bytes + path.metadata().map_or(0, |file| file.len()));
        if *files > MAX_FILES_PER_SENDER || *bytes > MAX_BYTES_PER_SENDER || has_expired(host, id) {
            neuron_workspace::disk::absent_as_none(fs::remove_file(path))?;
        }
    }
    Ok(())
}

fn directory(host: &Host) -> PathBuf {
    host.workspace().state().join("runs")
}
