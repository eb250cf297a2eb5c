//! The policy: facts in, decision out.
//!
//! No decision reads a clock or a database, and all that it knows of files comes from [`Facts`].
//! [`Policy::decide`] judges a call that this
//! host runs, and [`Policy::decide_tool`] a call of a runtime's other tools.

mod call;
mod calls;
mod catalogue;
mod commands;
mod consent;
mod constitution;
mod data_flow;
mod decision;
mod facts;
mod file;
mod limits;
mod money;
mod overview;
mod policy;
mod redact;
mod rules;
mod selector;
mod servers;
mod tokens;
mod tools;
mod trail;
mod vocabulary;

pub use call::{Call, Kind, Need, Reached, Stage, ToolTraits};
pub use calls::{INSTALL_TOOL, describe};
pub use catalogue::{ANSWERS, Catalogue, PROMPTS, read_answer};
pub use consent::{Consent, GrantKind};
pub use constitution::{Action, Check, Violation};
pub use data_flow::DataFlowView;
pub use decision::{Decision, Draft, WouldBlock};
pub use facts::{Counts, Facts, IgnoresCase, Resolve, ToolCounts};
pub use file::MAX_SCOPE_DEPTH;
pub use limits::{BudgetStatus, Caps, Raise, Rates, Spending};
pub use money::{MAX_EUR, MicroEuros};
pub use neuron_core::TrustScore;
pub use overview::{Overview, RuleView, ScopeView, SenderView};
pub use policy::{Policy, Telegram};
pub use redact::{display_input, preview};
pub use rules::pattern::MAX_GLOB_BYTES;
pub use rules::{COMPANY, ESCALATION_DENIALS, ESCALATION_WINDOW};
pub use selector::Selector;
pub use servers::{Endpoint, McpServer, Transport};
pub use tools::{
    MAX_PATHS, MAX_REQUEST_BYTES, MAX_TOOL_NAME_BYTES, ToolDecision, ToolRequest, well_formed,
};
pub use trail::{Explanation, Step};
pub use vocabulary::{
    Autonomy, Language, Law, Mode, Provenance, Purpose, Reversibility, Risk, Tier, Verdict, Via,
    WritingRules,
};
