//! Ids and tokens that nobody can guess.

use neuron_core::{Context, Result};

/// An id gives no authority, so it is kept short enough to type.
pub(crate) fn id() -> Result<String> {
    hex_of::<8>()
}

pub(crate) fn hex_of<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).host_context(|| "cannot get random bytes")?;
    Ok(hex::encode(bytes))
}
