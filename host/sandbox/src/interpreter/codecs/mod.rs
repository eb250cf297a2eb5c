//! The image codecs that the host runs for the data stack's Pillow.
//!
//! The call pays for their memory, their CPU time and, by the size of the picture, in fuel. They
//! answer from their arguments alone, so nothing is recorded.

mod jpeg;
mod png;

use wasmtime::component::Linker;
use wasmtime::{Result, StoreContextMut};

use crate::instance::burn_fuel;
use crate::state::State;

/// About what one channel of one pixel would cost if the codec ran in the guest.
const FUEL_PER_SAMPLE: u64 = 50;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    jpeg::link(linker)?;
    png::link(linker)
}

async fn charge_fuel(store: &mut StoreContextMut<'_, State>, samples: usize) -> Result<()> {
    match burn_fuel(store, samples as u64 * FUEL_PER_SAMPLE).await? {
        0 => Err(wasmtime::Trap::OutOfFuel.into()),
        _ => Ok(()),
    }
}
