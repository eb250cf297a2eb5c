//! The handlers, each a few lines over a `Caller`.

pub(crate) mod budget;
pub(crate) mod history;
pub(crate) mod invoke;
pub(crate) mod marks;
pub(crate) mod neurons;
pub(crate) mod proposals;
pub(crate) mod service;
pub(crate) mod tools;
