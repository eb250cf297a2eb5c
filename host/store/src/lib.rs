//! SQLite storage: journals, audit, approvals, counters and kv.

mod approvals;
mod audit;
mod budget;
mod counters;
pub mod db;
mod decisions;
mod idempotency;
pub mod index;
pub mod journal;
pub mod kv;
mod lazy;
mod mapped;
mod signal;
mod tokens;

pub use approvals::{
    Approvals, Closing, Consumed, NeverEntry, NewProposal, ProposalStatus, Standing, StoredGrant,
    StoredProposal,
};
pub use audit::{Audit, AuditEntry, AuditEvent, AuditFilter, AuditProblem, AuditReport};
pub use budget::{Budget, Periods, RaisedCaps, Totals};
pub use counters::{HourlyCalls, Span, Tally, Windows};
pub use decisions::{DecisionFilter, DecisionRecord, Decisions};
pub use idempotency::{Claim, IdempotencyKeys, KeyClaim};
pub use kv::{Kv, KvTransaction};
pub use signal::Signal;
pub use tokens::{TokenHash, Tokens};
