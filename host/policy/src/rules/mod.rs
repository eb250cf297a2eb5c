//! Rules: how they match, and how scopes and modes choose among them.

mod index;
mod leaves;
pub(crate) mod pattern;
mod rule;
mod scope;

pub(crate) use leaves::leaves;
pub(crate) use rule::{ArgMatch, Arguments, Input, Rule, Subject};
pub use scope::{COMPANY, ESCALATION_DENIALS, ESCALATION_WINDOW};
pub(crate) use scope::{Hit, Ruling, Scope, Standing};
