//! The state that all hosts of a workspace share, as traits that any database can implement.
//!
//! Each method is one whole transaction: it takes effect with its audit entry, or not at all. No
//! method waits for a lock or a disk on an async worker, and each wait ends in time with an error.

mod failures;
mod keys;
mod marks;
mod packages;
mod proposals;
mod records;
pub mod rules;
mod standing;
mod usage;

pub use failures::*;
pub use keys::*;
pub use marks::*;
pub use packages::*;
pub use proposals::*;
pub use records::*;
pub use standing::*;
pub use usage::*;

/// All of a workspace's shared state.
pub trait Store:
    FailureStore
    + StandingStore
    + ProposalStore
    + UsageStore
    + KeyStore
    + RecordStore
    + MarkStore
    + PackageStore
{
}

impl<
    T: FailureStore
        + StandingStore
        + ProposalStore
        + UsageStore
        + KeyStore
        + RecordStore
        + MarkStore
        + PackageStore,
> Store for T
{
}
