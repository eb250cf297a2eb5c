//! Storage: the shared state as async traits with SQLite behind them, the audit log, journals and kv.

mod audit;
pub mod db;
pub mod index;
pub mod journal;
pub mod kv;
mod lazy;
mod sqlite;
mod state;

pub use audit::{
    Audit, AuditAppend, AuditChain, AuditEnd, AuditEntry, AuditEvent, AuditFilter, AuditLink,
    AuditProblem, AuditReport, AuditVerifier,
};
pub use kv::{Kv, KvTransaction};
pub use sqlite::SqliteStore;
pub use state::*;
