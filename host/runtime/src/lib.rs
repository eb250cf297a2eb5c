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

mod approvals;
mod birth;
mod built_in;
mod call;
mod catalog;
mod contract;
mod history;
mod host;
mod install;
mod observer;
mod options;
mod programs;
mod prompt;
mod recording;
mod replay;
mod result;
mod secrets;
mod stop;
mod tool;

pub use birth::{TestOutcome, TestReport};
pub use catalog::ToolDefinition;
pub use contract::{MAX_INPUT_BYTES, MAX_PATHS_IN_A_FIELD};
pub use host::Host;
pub use install::InstallReport;
pub use observer::CallObserver;
pub use options::{CallOptions, DEFAULT_SENDER, HostOptions, Notes};
pub use prompt::prompt_text;
pub use replay::Replay;
pub use result::{CallResult, PendingProposal};
pub use stop::{Stoppable, run_until, uninterrupted};
pub use tool::{Tool, ToolCall, ToolReply};

pub use neuron_core::{
    Bundle, Clock, EffectClass, Error, ErrorClass, Json, Manifest, Outcome, Result,
};
pub use neuron_files::{Action, Change, Preview};
pub use neuron_governance::{self as governance, Answer};
pub use neuron_net::{SecretInfo, Secrets};
pub use neuron_policy::{self as policy, Autonomy};
pub use neuron_registry::{self as registry, Locations, State};
pub use neuron_sandbox::{Level, Log, Usage, compile_main};
pub use neuron_store::{AuditEntry, AuditEvent, AuditFilter, AuditReport};
pub use neuron_toolchain as toolchain;
