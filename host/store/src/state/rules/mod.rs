//! The limits and errors that every store shares, so that all of them behave alike.

pub mod decisions;
pub mod keys;
pub mod proposals;
pub mod spending;
pub mod windows;
