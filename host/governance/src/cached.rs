//! A copy of stored state, good for as long as the store's generation stays the same.

use std::sync::Arc;

use neuron_core::Result;
use parking_lot::RwLock;

pub(crate) struct Cached<T>(RwLock<Option<(u64, Arc<T>)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(RwLock::new(None))
    }
}

impl<T> Cached<T> {
    pub(crate) fn get(&self, generation: u64) -> Option<Arc<T>> {
        let held = self.0.read();
        held.as_ref().filter(|(held, _)| *held == generation).map(|(_, value)| value.clone())
    }

    /// Holds no lock while it loads, so that [`Cached::get`] never waits for a database.
    pub(crate) fn get_or_load(
        &self,
        generation: u64,
        load: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        if let Some(value) = self.get(generation) {
            return Ok(value);
        }
        let value = Arc::new(load()?);
        *self.0.write() = Some((generation, value.clone()));
        Ok(value)
    }
}
