//! Stops a call until a person decides, keeping what is needed to go on in any process.

use std::collections::BTreeMap;

use neuron_core::birth::Content;
use neuron_core::{Context, Error, Result};
use neuron_governance::{Approval, Continuation};
use neuron_policy::{Call, Decision, Stage};
use neuron_sandbox::{Log, Usage};
use serde::{Deserialize, Serialize};

use super::{Parked, Subject};
use crate::result::Ending;
use crate::{CallOptions, Host, PendingProposal};

/// In a payload, beside the fields of [`Paused`]: see [`Call::struck_in`].
const STRUCK_IN: &str = "struck_in";

/// The payload of a proposal.
#[derive(Serialize, Deserialize)]
pub(crate) struct Paused {
    pub options: CallOptions,
    /// JSON, as text so that it stays exact.
    pub input: String,
    pub next: Next,
}

/// What an approval sets going.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Next {
    Run,
    Commit { parked: Parked, value: String, logs: Vec<Log>, usage: Usage },
    Install { files: BTreeMap<String, Content> },
}

impl Paused {
    /// The scope toward whose escalation the approved call was counted.
    pub fn struck_in(approval: &Approval) -> Option<&str> {
        approval.payload[STRUCK_IN].as_str()
    }

    pub(super) fn of(subject: &Subject, next: Next) -> Self {
        Self {
            options: subject.chain.options.clone(),
            input: subject.input.text().to_owned(),
            next,
        }
    }
}

pub(super) fn before_run(subject: &Subject, decision: &Decision) -> Result<Ending> {
    let paused = Paused::of(subject, Next::Run);
    subject.ask(Stage::Run, |call| {
        propose(&subject.chain.host, call, decision, &paused, Continuation::default())
    })
}

/// Stores a proposal. `shown` is what its approver sees beyond the decision.
pub(crate) fn propose(
    host: &Host,
    call: &Call<'_>,
    decision: &Decision,
    paused: &Paused,
    shown: Continuation,
) -> Result<Ending> {
    if matches!(call.stage, Stage::Nested) {
        return Err(Error::host("a nested call cannot wait for approval"));
    }
    let mut payload = serde_json::to_value(paused).host_context(|| "cannot store the proposal")?;
    payload[STRUCK_IN] = call.struck_in.or(decision.strikes()).into();
    let proposal = host.governance().propose(call, decision, Continuation { payload, ..shown })?;
    host.sweep();
    Ok(Ending::Asked(Box::new(PendingProposal {
        proposal,
        hint: decision.hint.clone().unwrap_or_default(),
    })))
}
