//! The sandbox, driven with real guests.

mod bulk_memory;
mod cache;
mod compiler;
mod ctx;
mod embedding;
mod interpreter;
mod loading;
mod nesting;
mod process;
mod quotas;
mod replay;
mod replay_files;
mod rig;
mod scheduling;
mod server;
mod std_fs;
mod tasks;
#[path = "../../../../tests/guests/wat/mod.rs"]
mod wat_guests;
