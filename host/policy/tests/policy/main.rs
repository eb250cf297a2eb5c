//! The policy, through its public interface. No command here is ever run.

mod calls;
mod catalogue;
mod commands;
mod consent;
mod drafts;
mod file;
mod inputs;
mod letter_case;
mod limits;
mod naive;
#[cfg(not(feature = "shell"))]
mod no_shell;
mod properties;
mod rules;
mod support;
mod tools;
mod unasked_code;
mod undo;
