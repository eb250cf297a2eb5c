//! Rules: how they match, and how scopes and modes choose among them.

mod index;
mod leaves;
pub(crate) mod pattern;
mod rule;
mod scope;

pub(crate) use leaves::leaves;
pub(crate) use rule::{ArgMatch, Arguments, Input, Rule, Subject};
pub(crate) use scope::{ActiveScope, Hit, Ruling, Scope};
pub use scope::{COMPANY, ESCALATION_DENIALS, ESCALATION_WINDOW};
