//! What a call may spend, what it has spent, and the error for each limit.

mod account;
mod allowance;
pub(crate) mod exceeded;
mod in_flight;
mod memory;
mod meter;
mod output;
mod usage;

pub(crate) use account::Charge;
pub(crate) use allowance::CallerShares;
pub use allowance::{Allowance, MAX_DEPTH, MAX_OPEN_FILES};
pub(crate) use in_flight::{Held, InFlight};
pub use in_flight::{MAX_OVERLAPPING_INSTANCES, MAX_TASKS};
pub(crate) use memory::{MAX_TABLE_ELEMENTS, MemoryLedger};
pub(crate) use meter::{FUEL_BETWEEN_CHECKS, FUEL_BETWEEN_FREQUENT_CHECKS, Meter, thread_cpu};
pub(crate) use output::Output;
pub use output::{Level, Log};
pub use usage::Usage;

/// The most that a guest can pass to the host in one operation.
pub const MAX_TRANSFER_BYTES: usize = 32 << 20;

/// Live resource handles of every kind in one instance.
pub(crate) const MAX_HANDLES: usize = 16_384;
