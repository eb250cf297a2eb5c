//! End-to-end tests: real guests, real databases and the real binary.
//!
//! With `NEURON_TEST_STORE=postgres`, each world keeps its state in PostgreSQL.

#![allow(clippy::disallowed_methods, reason = "tests also look behind the callers")]

mod harness;

mod agent;
mod approvals;
mod authority;
mod birth;
mod calls;
mod cli;
mod cluster;
mod console;
mod data_flow;
mod effects;
mod escalation;
mod faults;
mod grants;
mod history;
mod http;
mod javascript;
mod journals;
mod lifecycle;
mod links;
mod nested;
mod network;
mod packages;
mod programs;
mod python;
mod quotas;
mod recorded_tests;
mod released;
mod telegram;
mod waiting;
mod wasi;
