//! Tests of governance, against real files and real processes.

mod actors;
mod approvals;
mod audit;
mod bounds;
mod budget;
mod clock;
mod damage;
mod fairness;
mod grants;
mod invariants;
mod locks;
mod policy_file;
mod processes;
mod rates;
mod released;
mod support;
mod tokens;
mod tools;
