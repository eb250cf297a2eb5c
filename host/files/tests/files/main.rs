//! Grants, staged writes, commit and undo, on real temporary trees.

mod commit;
mod crash;
mod grants;
mod model;
mod overlay;
mod proposals;
mod reading;
mod spelling;
mod support;
mod undo;
