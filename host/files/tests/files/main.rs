//! Grants, staged writes, commit and undo, on real temporary trees.

mod attributes;
mod commit;
#[cfg(target_os = "linux")]
mod containers;
mod crash;
mod databases;
mod grants;
mod links;
#[cfg(target_os = "linux")]
mod model;
mod overlay;
mod pauses;
mod posix;
mod proposals;
mod reading;
mod spelling;
mod support;
mod temp;
mod undo;
