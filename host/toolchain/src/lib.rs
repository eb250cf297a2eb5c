//! Scaffolds neurons and builds components.

mod build;
mod cargo;
pub mod javascript;
pub mod python;
mod scaffold;
mod world;

pub use build::{Build, build, rust_readiness};
pub use scaffold::{Language, scaffold};
