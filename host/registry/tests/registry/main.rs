//! Tests of the workspace, the registry and insight, on real directories. They share one binary,
//! because linking is slow.
//!
//! The `postgres` suite also runs `insight`, `install`, `lifecycle` and `lookup`, on its own store.

mod crashes;
mod directories;
mod index;
mod insight;
mod install;
mod keys;
mod lifecycle;
mod loading;
mod lookup;
mod rotation;
mod store;
mod stuck;
mod support;
mod workspace;
