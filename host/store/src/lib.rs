//! Storage: the shared state as async traits with SQLite behind them, the audit log, journals and kv.

mod audit;
mod bot;
pub mod db;
pub mod index;
pub mod journal;
pub mod kv;
mod lazy;
mod policy;
pub mod recordings;
mod sign_ins;
mod sqlite;
mod state;

pub use audit::{
    Audit, AuditAppend, AuditChain, AuditEnd, AuditEntry, AuditEvent, AuditFilter, AuditLink,
    AuditProblem, AuditReport, AuditVerifier,
};
pub use bot::{BOT_LEASE_TIME, BotFile, BotLease, BotStore};
pub use kv::{Kv, KvStore, KvTransaction};
pub use policy::{PolicyStamp, PolicyStore, StoredPolicy};
pub use sign_ins::{MAX_SIGN_INS, MemorySignIns, SignIn, SignInStore};
pub use sqlite::{Cell, SqliteStore, StateTable};
pub use state::*;
