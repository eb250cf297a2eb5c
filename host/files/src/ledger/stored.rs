//! The ledger's files: versioned JSON, whole or absent.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use neuron_core::{Context, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

pub(super) fn write(path: &Path, content: &impl Serialize) -> io::Result<()> {
    let partial = path.with_extension("partial");
    let mut file = File::create(&partial)?;
    file.write_all(&serde_json::to_vec(&Versioned { format: FORMAT, content })?)?;
    file.sync_data()?;
    fs::rename(partial, path)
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
