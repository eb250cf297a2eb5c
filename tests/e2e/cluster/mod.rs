//! Several nodes on one PostgreSQL database.

mod joining;
mod policy;
mod serving;
