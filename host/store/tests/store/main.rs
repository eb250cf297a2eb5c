//! Tests of the stores, against real SQLite files.

mod audit;
mod db;
mod journal;
mod journal_bursts;
mod journal_faults;
mod kv;
