//! Several nodes on one PostgreSQL database.

mod joining;
mod moving;
mod policy;
mod round_trips;
mod serving;
