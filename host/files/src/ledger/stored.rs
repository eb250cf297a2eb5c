//! The ledger's files: versioned JSON, whole or absent.

use std::path::Path;
use std::{fs, io};

use neuron_core::disk::AtomicWrite;
use neuron_core::{Context, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Format 2 only adds fields and variants, so the same types read format 1.
const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

pub(super) fn write(path: &Path, content: &impl Serialize) -> io::Result<()> {
    AtomicWrite::DURABLE.write(path, &encode(content)?)
}

pub(super) fn encode(content: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Versioned { format: FORMAT, content })?)
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let cannot_read = || format!("cannot read `{}`", path.display());
    let bytes = fs::read(path).host_context(cannot_read)?;
    let Versioned::<&RawValue> { format, content } =
        serde_json::from_slice(&bytes).host_context(cannot_read)?;
    if format > FORMAT {
        let path = path.display();
        let message =
            format!("`{path}` has format {format}, and this release reads up to {FORMAT}");
        return Err(Error::host(message).hint("upgrade neuron-host"));
    }
    serde_json::from_str(content.get()).host_context(cannot_read)
}
