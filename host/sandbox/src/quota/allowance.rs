//! The limits of one call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use neuron_core::Quotas;

use super::InFlight;
use super::account::Account;
use crate::CallClock;

/// How many calls may nest beneath a root call.
pub const MAX_DEPTH: u32 = 8;

/// Files and walks open at once, in a call and its callees together.
pub const MAX_OPEN_FILES: usize = 256;

/// What a call may spend.
#[derive(Clone, Debug)]
pub struct Allowance {
    pub(crate) wall_time: Duration,
    pub(crate) clock: CallClock,
    /// The caller's deadline, on `clock`.
    pub(crate) not_after: Option<Instant>,
    pub(crate) cpu_time: Duration,
    pub(crate) fuel: Option<u64>,
    pub(crate) ram_bytes: u64,
    pub(crate) output_bytes: u64,
    pub(crate) write_bytes: u64,
    pub(crate) depth: u32,
    /// None for a root call.
    pub(crate) caller: Option<CallerShares>,
}

/// What a callee draws on together with its caller, and with the callees that run beside it.
#[derive(Clone, Debug)]
pub(crate) struct CallerShares {
    pub(crate) memory: Arc<Account>,
    pub(crate) written: Arc<Account>,
    pub(crate) open_files: Arc<Account>,
    pub(crate) in_flight: InFlight,
}

impl Allowance {
    /// The allowance of a root call. Its clock starts when the call runs.
    pub fn new(quotas: &Quotas) -> Self {
        Self {
            wall_time: quotas.wall_time,
            clock: CallClock::default(),
            not_after: None,
            cpu_time: quotas.cpu_time,
            fuel: quotas.fuel,
            ram_bytes: quotas.ram_bytes,
            output_bytes: quotas.output_bytes,
            write_bytes: quotas.write_bytes,
            depth: 0,
            caller: None,
        }
    }

    /// The allowance of a callee: its own quotas, as far as its caller has that much left.
    ///
    /// Output is the callee's own, since its result goes to the caller's memory and no further.
    pub fn narrow(&self, quotas: &Quotas) -> Self {
        Self {
            wall_time: quotas.wall_time,
            clock: self.clock.clone(),
            not_after: self.not_after,
            cpu_time: self.cpu_time.min(quotas.cpu_time),
            fuel: self.fuel.into_iter().chain(quotas.fuel).min(),
            ram_bytes: self.ram_bytes.min(quotas.ram_bytes),
            output_bytes: quotas.output_bytes,
            write_bytes: self.write_bytes.min(quotas.write_bytes),
            depth: self.depth + 1,
            caller: self.caller.clone(),
        }
    }

    /// The clock that the call shares with its callers and callees.
    pub fn clock(&self) -> &CallClock {
        &self.clock
    }

    /// The caller's deadline, unless the clock is paused from now on; none for a root call.
    pub fn deadline(&self) -> Option<Instant> {
        self.not_after.map(|deadline| deadline + self.clock.paused_for())
    }

    /// Whether the caller's deadline has passed.
    pub fn is_expired(&self) -> bool {
        self.not_after.is_some_and(|deadline| self.clock.now() >= deadline)
    }

    /// Bytes that may be written to files and kv.
    pub fn write_bytes(&self) -> u64 {
        self.write_bytes
    }

    /// Bytes of guest memory.
    pub fn ram_bytes(&self) -> u64 {
        self.ram_bytes
    }

    /// Calls above this one: 0 for a root call.
    pub fn depth(&self) -> u32 {
        self.depth
    }
}
