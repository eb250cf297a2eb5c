//! The sandbox, driven with real guests.

mod cache;
mod compiler;
mod ctx;
mod interpreter;
mod loading;
mod nesting;
mod quotas;
mod replay;
mod rig;
mod scheduling;
mod server;
mod tasks;
#[path = "../../../../tests/guests/wat/mod.rs"]
mod wat_guests;
