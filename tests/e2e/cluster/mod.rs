//! Several nodes on one PostgreSQL database.

mod catalogue;
mod changes;
mod forwarding;
mod history;
mod joining;
mod moving;
mod owners;
mod policy;
mod round_trips;
mod serving;
