//! Who acts, as the audit log names them.

use serde::{Deserialize, Serialize};

/// The operator's name, which is also the sender of a call that names nobody.
pub const OPERATOR: &str = "owner";

crate::words! {
    /// What a caller may do. Each role may do all that the one before it may.
    Role, "role" {
        /// A model. It calls neurons, and can never approve, grant, see a diff or edit the policy.
        Agent = "agent",
        /// The person behind one sender, who answers that sender's proposals.
        Approver = "approver",
        /// Whoever runs the host.
        Operator = "operator",
    }
}

/// Who did something, and through which interface.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    /// An agent's or approver's sender. The operator is [`OPERATOR`], whoever they act for.
    pub name: String,
    /// The authority that they acted with.
    pub role: Role,
    /// The interface, such as `cli`, `http` or `console`.
    pub channel: String,
    /// The id of the token that they presented, if any.
    pub token: Option<String>,
}

impl Actor {
    /// The operator, on this interface.
    pub fn operator(channel: impl Into<String>) -> Self {
        let name = OPERATOR.to_owned();
        Self { name, role: Role::Operator, channel: channel.into(), token: None }
    }
}
