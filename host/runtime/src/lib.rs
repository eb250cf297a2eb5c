//! Runs neurons: verified, policy-checked, metered and journalled.
//!
//! ```no_run
//! # async fn example() -> neuron_host::Result<()> {
//! let host = neuron_host::Host::open(neuron_host::HostOptions::from_env(None)?)?;
//! host.install("neurons/echo").await?;
//! let result = host.invoke("echo", serde_json::json!({ "text": "hi" })).await;
//! assert_eq!(result.into_value()?["text"], "hi");
//! # Ok(())
//! # }
//! ```

#![allow(clippy::disallowed_methods, reason = "that rule is for the interfaces above this crate")]

mod birth;
mod built_in;
mod call;
mod caller;
mod capacity;
mod contract;
mod failures;
mod fixed_tools;
mod host;
mod kept;
mod moving;
mod nodes;
mod observer;
mod options;
mod packages;
mod past_call;
mod pipeline;
mod programs;
mod recent_runs;
mod recording;
mod replay;
mod reply;
mod request;
mod result;
mod review;
mod saving;
mod script;
mod server_tools;
mod session;
mod shorthand;
mod stop;
mod storage;
mod tool;

pub use birth::{TestOutcome, TestReport};
pub use caller::Findings;
pub use caller::{
    Caller, Description, Found, Idempotent, Prepare, Reachable, ReachableNeuron, ScriptFields,
    Seen, ServerTools, ToolDefinition,
};
pub use capacity::{FairPool, Share};
pub use contract::{MAX_INPUT_BYTES, MAX_PATHS_IN_A_FIELD};
pub use fixed_tools::{fixed_tool, fixed_tools};
pub use host::Host;
pub use moving::move_workspace;
pub use neuron_insight::TraceSummary;
pub use neuron_registry::Rollback;
pub use nodes::{PeerHandler, Peers};
pub use observer::CallObserver;
pub use options::{CallOptions, DEFAULT_SENDER, HostOptions, Notes};
pub use past_call::{ChangeStatus, FileChanges, PastCall};
pub use pipeline::InstallReport;
pub use programs::with_preparation_timeout;
pub use replay::Replay;
pub use reply::ModelReply;
pub use result::{CallResult, PendingProposal};
pub use review::{
    Block, BlockKind, Display, Extent, Line, REVIEW_MESSAGES, Review, Section, SectionKind, Tone,
};
pub use saving::SavedScript;
pub use session::Session;
pub use stop::{Operation, Stop, run_until};
pub use tool::{Tool, ToolCall, ToolReply};

// The values that a `Caller` takes and gives. The crates behind them stay private.
pub use neuron_core::{
    Actor, Bundle, Clock, EffectClass, Error, ErrorClass, Image, Json, Language, Lock, Manifest,
    Outcome, QuotaSpec, Result, Role, SCRIPT, Script, Wheel,
};
pub use neuron_files::{Action, Change, Images, Preview};
pub use neuron_governance::{Allowance, Offer, Revoked, Until};
pub use neuron_governance::{
    Answer, BudgetRaise, DecisionFilter, DecisionRecord, GrantInfo, InForce, NeverEntry, NewToken,
    PolicyText, Progress, Proposal, ProposalKind, ProposalStatus, TokenInfo, TokenSpec, ToolEvent,
};
pub use neuron_insight::{Edge, Graph, JournalRow, Match, Stats};
pub use neuron_net::SecretInfo;
pub use neuron_packages::Environment as IndexSettings;
pub use neuron_policy::{self as policy, Autonomy};
pub use neuron_postgres::nodes::{Node, NodeStatus};
pub use neuron_postgres::{Address as StoreAddress, Moved};
pub use neuron_registry::{Installed, Removed, Rotation, State, Status, Version};
pub use neuron_sandbox::{Level, Log, Usage, compile_main};
pub use neuron_store::{
    AuditEntry, AuditFilter, AuditReport, Failure, FailureFilter, Holder, HolderKind, Mark,
};
pub use neuron_toolchain as toolchain;
pub use neuron_workspace::{Locations, Workspace};

/// What the rows of a journal are read with.
pub mod journal {
    pub use neuron_registry::journal::{DRY_RUN, Entry, Filter, InvocationId};
}

/// What the console and the Telegram bot keep in the store.
pub mod shared {
    pub use neuron_store::{BOT_LEASE_TIME, BotLease, BotStore, SignIn, SignInStore};
}

/// What neurons are exported and imported with.
pub mod sharing {
    pub use neuron_sharing::{MAX_ARCHIVE_BYTES, PublisherKey, Reference};

    pub use crate::caller::sharing::{ExportOptions, Exported, Import};
}
