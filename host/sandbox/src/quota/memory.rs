//! One limit over all the memories and tables of an instance.

use async_trait::async_trait;
use wasmtime::{ResourceLimiterAsync, Result};

use super::{Charge, exceeded};
use crate::state::State;

/// Elements in one table.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 20;

const ELEMENT_BYTES: u64 = 8;

/// Sums memories and tables, and ends the call when they would pass the limit.
pub(crate) struct MemoryLedger {
    counted: Charge,
    /// The most that it held together with a callee, by the callee's own report.
    reported_peak: u64,
    /// What was not counted.
    exempted: u64,
    /// While set, growth is not counted.
    pub(crate) exempt: bool,
}

impl MemoryLedger {
    pub(crate) fn new(counted: Charge) -> Self {
        Self { counted, reported_peak: 0, exempted: 0, exempt: false }
    }

    pub(crate) fn charge(&self) -> &Charge {
        &self.counted
    }

    pub(crate) fn remaining(&self) -> u64 {
        self.counted.remaining()
    }

    pub(crate) fn peak(&self) -> u64 {
        self.counted.peak().max(self.reported_peak)
    }

    /// All of this instance's own memories and tables, counted or not.
    pub(crate) fn size(&self) -> u64 {
        self.counted.amount().saturating_add(self.exempted)
    }

    /// Counts `bytes` that are there already, as far as the limit goes.
    pub(crate) fn hold(&mut self, bytes: u64) {
        self.counted.add(bytes.min(self.remaining()));
    }

    /// Notes that a callee held `bytes` beside this instance. In a replay, nothing else says so.
    pub(crate) fn lent(&mut self, bytes: u64) {
        let together = self.counted.amount() + bytes.min(self.counted.remaining_alone());
        self.reported_peak = self.reported_peak.max(together);
    }

    /// Counts `bytes` that the host keeps for the guest, until the charge is dropped.
    pub(crate) fn charge_kept(&self, bytes: usize) -> Result<Charge> {
        self.afford(bytes as u64)?;
        let mut charge = self.counted.beside();
        charge.add(bytes as u64);
        Ok(charge)
    }

    fn afford(&self, bytes: u64) -> Result<()> {
        let (used, remaining) = (self.counted.amount(), self.remaining());
        if bytes > remaining {
            return Err(exceeded::memory(used.saturating_add(bytes), used + remaining).into());
        }
        Ok(())
    }

    fn grow(&mut self, bytes: u64, within_own_maximum: bool) -> Result<bool> {
        if self.exempt {
            self.exempted = self.exempted.saturating_add(bytes);
            return Ok(within_own_maximum);
        }
        self.afford(bytes)?;
        // A maximum that the guest declared is its own affair: it gets the usual -1.
        if within_own_maximum {
            self.counted.add(bytes);
        }
        Ok(within_own_maximum)
    }
}

#[async_trait]
impl ResourceLimiterAsync for State {
    async fn memory_growing(
        &mut self,
        now: usize,
        wanted: usize,
        most: Option<usize>,
    ) -> Result<bool> {
        if now > 0 {
            // Touching new pages takes much time for little fuel, so other tasks get a turn here.
            self.meter.checkpoint().await?;
        }
        let bytes = wanted.saturating_sub(now) as u64;
        self.memory.grow(bytes, most.is_none_or(|most| wanted <= most))
    }

    fn memory_grow_failed(&mut self, cause: wasmtime::Error) -> Result<()> {
        Err(exceeded::memory_unavailable(&cause).into())
    }

    async fn table_growing(
        &mut self,
        now: usize,
        wanted: usize,
        most: Option<usize>,
    ) -> Result<bool> {
        if wanted > MAX_TABLE_ELEMENTS {
            return Err(exceeded::table().into());
        }
        let bytes = wanted.saturating_sub(now) as u64 * ELEMENT_BYTES;
        self.memory.grow(bytes, most.is_none_or(|most| wanted <= most))
    }

    fn table_grow_failed(&mut self, cause: wasmtime::Error) -> Result<()> {
        Err(exceeded::memory_unavailable(&cause).into())
    }
}
