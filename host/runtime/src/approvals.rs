//! Continues a call once a person has decided on its proposal.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use neuron_core::{Bundle, Context, Error, ErrorClass, Json, Result};
use neuron_governance::{Answer, Answered, Approval, Proposal, ProposalKind, ProposalStatus};
use neuron_registry::Neuron;
use serde::Deserialize;

use crate::call::{Next, Parked, Paused, Root, Subject, release};
use crate::recording::bundle_from;
use crate::result::Ending;
use crate::{CallOptions, CallResult, Host, uninterrupted};

impl Host {
    /// Decides a proposal as `sender`, who must be its requester, on the named channel.
    ///
    /// An approval continues the call and gives its result, which may be a second proposal. A
    /// refusal gives `Ok(None)`. An error means that nothing was decided.
    pub async fn answer(
        &self,
        id: &str,
        sender: &str,
        answer: Answer,
        channel: &str,
    ) -> Result<Option<CallResult>> {
        self.answer_for(None, id, sender, answer, channel).await
    }

    /// Tests, signs and calls a neuron without installing it.
    ///
    /// Its proposals cannot outlive this call, so `decide` answers each; `None` withdraws it.
    pub async fn run(
        &self,
        bundle: Bundle,
        input: Json,
        options: CallOptions,
        mut decide: impl AsyncFnMut(&Proposal) -> Option<Answer>,
    ) -> Result<CallResult> {
        let warnings = self.vet(&bundle).await?.warnings;
        let neuron = self.blocking(move |host| host.registry().transient(bundle)).await?;
        let sender = options.sender.clone();
        let mut result =
            self.call_root(Root::Transient(neuron.clone()), input, options, None).await;
        while let Some(pending) = &mut result.proposal {
            let answer = decide(&pending.proposal).await;
            let given = answer.unwrap_or(Answer::Reject);
            match self
                .answer_for(Some(neuron.clone()), &pending.proposal.id, &sender, given, "terminal")
                .await?
            {
                Some(continued) => result = continued,
                None if answer.is_some() => result = rejected(&pending.proposal.id).into(),
                None => {
                    pending.proposal.status = ProposalStatus::Rejected;
                    break;
                }
            }
        }
        result.warnings.extend(warnings);
        Ok(result)
    }

    /// Drops the staged changes of proposals that expired, were superseded or were refused.
    ///
    /// Proposing and answering do this too; a server also calls it on a timer.
    pub fn sweep(&self) {
        let lapsed = self
            .governance()
            .take_lapsed()
            .inspect_err(|error| tracing::warn!(%error, "cannot look for lapsed proposals"));
        for parked in lapsed
            .into_iter()
            .flatten()
            .filter_map(|name| serde_json::from_str::<Parked>(&name).ok())
        {
            parked.discard(self);
            parked.settle_row(self, Some(ErrorClass::Approval));
        }
    }

    async fn answer_for(
        &self,
        transient: Option<Arc<Neuron>>,
        id: &str,
        sender: &str,
        answer: Answer,
        channel: &str,
    ) -> Result<Option<CallResult>> {
        let (id, sender, channel) = (id.to_owned(), sender.to_owned(), channel.to_owned());
        let answered = self.changing(move |host| {
            let answered = host.governance().answer(&id, &sender, answer, &channel);
            host.sweep();
            let Answered::Approved(approval) = answered? else { return Ok(None) };
            Ok(Some(host.honour(transient, Box::new(approval))))
        });
        match answered.await? {
            Some(continued) => continued.await.map(Some),
            None => Ok(None),
        }
    }

    /// Continues a call whose approval is spent. The requester finds an outcome even if the
    /// approver goes away, and an approved change is committed whether or not anyone waits.
    fn honour(
        &self,
        transient: Option<Arc<Neuron>>,
        approval: Box<Approval>,
    ) -> BoxFuture<'static, Result<CallResult>> {
        let Proposal { id, kind, neuron, .. } = approval.proposal.clone();
        let host = self.clone();
        let mut outcome = Outcome { host: host.clone(), id, stored: false };
        let continued = async move {
            let resumed = host.resume(transient, approval).boxed().await;
            let result = resumed.unwrap_or_else(CallResult::from);
            let result =
                if kind == ProposalKind::Run { host.observed(&neuron, result) } else { result };
            host.changing(move |_| {
                outcome.store(&result);
                Ok(result)
            })
            .await
        };
        if kind == ProposalKind::Commit {
            uninterrupted(tokio::spawn(continued))
                .map(|ended| ended.host_context(|| "the commit failed")?)
                .boxed()
        } else {
            continued.boxed()
        }
    }

    async fn resume(
        &self,
        transient: Option<Arc<Neuron>>,
        approval: Box<Approval>,
    ) -> Result<CallResult> {
        let Paused { options, input, next } =
            Paused::deserialize(&approval.payload).host_context(|| "cannot read the proposal")?;
        let name = approval.proposal.neuron.clone();
        let root = transient.map_or(Root::Installed(&name), Root::Transient);
        let input = Json::parse(input)?;
        match next {
            Next::Run => Ok(self.call_root(root, input, options, Some(approval)).await),
            Next::Install { files } => {
                self.create_for(bundle_from(&files)?, options, Some(approval)).await
            }
            Next::Commit { parked, value, logs, usage } => {
                let (invocation_id, trace_id) =
                    (parked.invocation.to_string(), options.trace.clone().unwrap_or_default());
                let subject = self
                    .resolve(root, options)
                    .await
                    .and_then(|(chain, pinned)| Subject::new(chain, pinned, input, None));
                let committed = self.blocking(move |host| {
                    let committed = subject
                        .inspect_err(|_| parked.discard(host))
                        .and_then(|subject| release(&subject, &parked, approval));
                    parked.settle_row(host, committed.as_ref().err().map(|error| error.class));
                    committed
                });
                let result = match committed.await {
                    Ok(()) => CallResult {
                        logs,
                        ..CallResult::new(Json::parse(value).map(Ending::Value))
                    },
                    Err(error) => error.into(),
                };
                Ok(CallResult { invocation_id, trace_id, usage, ..result })
            }
        }
    }
}

fn rejected(id: &str) -> Error {
    Error::new(ErrorClass::Approval, format!("proposal `{id}` was rejected"))
}

/// The result of an approved call, which its requester may come back for.
struct Outcome {
    host: Host,
    id: String,
    stored: bool,
}

impl Outcome {
    fn store(&mut self, result: &CallResult) {
        self.stored = true;
        let result = result.clone().for_agent();
        if let Err(error) = self.host.governance().record_outcome(&self.id, &result) {
            tracing::warn!(%error, "the requester will not find the outcome of an approved call");
        }
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        if !self.stored {
            self.store(
                &Error::new(ErrorClass::Cancelled, "the approver went away before the call ended")
                    .into(),
            );
        }
    }
}
