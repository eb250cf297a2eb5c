//! Tests of the workspace, the registry and insight, on real directories. They share one binary,
//! because linking is slow.

mod crashes;
mod index;
mod insight;
mod install;
mod keys;
mod lifecycle;
mod loading;
mod rotation;
mod stuck;
mod support;
mod workspace;
