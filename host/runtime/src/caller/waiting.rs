//! Following a call whose code waited for a person.

use neuron_core::{Context, Error, Json, Result, Role};
use neuron_governance::{Progress, Proposal, ProposalKind};
use neuron_sandbox::{Log, Usage};
use serde::Deserialize;

use super::Caller;
use crate::nodes::{Act, SentResult};
use crate::pipeline::POLL_INTERVAL;
use crate::result::Ending;
use crate::{CallResult, PendingProposal, Stop};

/// A [`CallResult`] as another process has stored it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredResult {
    value: Option<Json>,
    error: Option<Error>,
    proposal: Option<Proposal>,
    invocation_id: String,
    trace_id: String,
    logs: Vec<Log>,
    usage: Usage,
    warnings: Vec<String>,
}

impl Caller {
    /// Anyone: waits until the code behind a proposal of kind `use` ends or asks again, whatever
    /// the answer was, and gives that result. Any other kind of proposal gives none.
    ///
    /// A stop also ends the call, if the call runs in this process or on another node.
    pub async fn follow(&self, id: &str) -> Result<Option<CallResult>> {
        let local = self.host.0.waiting_calls.get(id);
        let mut progress = self.stopped_by(Stop::default()).progress(id).await?;
        if progress.proposal.kind != ProposalKind::Use {
            return Ok(None);
        }
        if let Some(call) = local
            && let Some(result) = call.outcome(&self.stop).await
        {
            return Ok(Some(self.redact(Ok(result))));
        }
        if let (None, Some(_), Some(process)) = (
            &progress.outcome,
            self.host.other_node(progress.proposal.node.as_deref()),
            &progress.proposal.process,
        ) {
            let act = Act::Follow { id: id.to_owned() };
            let error = match self.forward::<Option<SentResult>>(process, act).await {
                Ok(result) => return result.map(SentResult::into_result).transpose(),
                Err(error) => error,
            };
            // Its process may have ended just after the call did.
            let outcome = self.progress(id).await?.outcome.ok_or(error)?;
            return Ok(Some(self.redact(read_result(&outcome))));
        }
        loop {
            if let Progress { outcome: Some(outcome), .. } = progress {
                return Ok(Some(self.redact(read_result(&outcome))));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            progress = self.progress(id).await?;
        }
    }

    /// Operator: stops the call that waits for this proposal, if it does so in this process.
    pub async fn abandon(&self, id: &str) -> Result<()> {
        self.require(Role::Operator)?;
        if let Some(call) = self.host.0.waiting_calls.get(id) {
            call.stop().await;
        }
        Ok(())
    }
}

impl crate::Host {
    /// Ends the calls that wait for a person in this process, the work that other nodes have
    /// forwarded to it, and the MCP servers that it started.
    pub async fn close(&self) {
        self.0.cluster.iter().for_each(|cluster| cluster.stop_acts());
        while let Some(call) = self.0.waiting_calls.any() {
            call.stop().await;
        }
        self.stop_serving().await;
        self.0.servers.close();
    }

    /// Whether any call has given its requester a proposal, and still runs or waits in this process.
    pub fn has_waiting_calls(&self) -> bool {
        self.0.waiting_calls.any().is_some()
    }

    /// Waits until there is no such call.
    pub async fn waiting_calls_ended(&self) {
        while let Some(call) = self.0.waiting_calls.any() {
            call.outcome(&Stop::default()).await;
        }
        if let Some(cluster) = &self.0.cluster {
            cluster.leave_if_command().await;
        }
    }
}

fn read_result(stored: &Json) -> Result<CallResult> {
    let StoredResult { value, error, proposal, invocation_id, trace_id, logs, usage, warnings } =
        serde_json::from_str(stored.text()).host_context(|| "cannot read the outcome")?;
    let ending = match (error, proposal) {
        (Some(error), _) => Err(error),
        (None, Some(proposal)) => {
            let hint = "answer this proposal too; the call goes on once it is approved".to_owned();
            Ok(Ending::Asked(Box::new(PendingProposal { proposal, hint })))
        }
        (None, None) => Ok(Ending::Value(value.unwrap_or_else(|| serde_json::Value::Null.into()))),
    };
    let result = CallResult::new(ending);
    Ok(CallResult { invocation_id, trace_id, logs, usage, warnings, has_run: true, ..result })
}
