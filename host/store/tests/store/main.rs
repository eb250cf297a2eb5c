//! Tests of the stores, against real SQLite files.

mod audit;
mod db;
mod journal;
mod journal_faults;
mod journal_limits;
mod kv;
