//! The policy applied to stored state: rates, budgets and approvals.
//!
//! `neuron-policy` decides from facts. [`Governance`] gathers them, and keeps what follows.

mod admission;
mod approvals;
mod budget;
mod governance;
mod grants;
mod idempotency;
mod limits;
mod marks;
mod never;
mod owned_call;
mod packages;
mod policy_file;
mod random;
mod report;
mod standing;
mod tokens;
mod tool_events;
mod tools;

pub use admission::{Admission, Pass, Ruling};
pub use approvals::{
    Allowance, Answer, Answered, Approval, Continuation, FirstCall, Grantable, Offer, Progress,
    Proposal, ProposalKind, Review, Until,
};
pub use budget::{BudgetRaise, Reservation};
pub use governance::{Governance, OwnPaths, Resolver, Setup, TrustLookup};
pub use grants::{GrantInfo, Revoked};
pub use neuron_store::{
    Claim, DecisionFilter, DecisionRecord, KeyClaim, NeverEntry, ProposalStatus, Revision,
};
pub use policy_file::{InForce, PolicyFile, PolicyText};
pub use tokens::{NewToken, TokenInfo, TokenSpec};
pub use tool_events::ToolEvent;
