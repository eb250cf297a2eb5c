//! Which acts go to another node, and how that node carries them out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use neuron_core::birth::Content;
use neuron_core::{Context, ErrorClass, Result, Role, Script};
use neuron_governance::{Answer, Proposal, ProposalKind, ProposalStatus};
use neuron_postgres::nodes::Claimed;
use neuron_registry::journal::InvocationId;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::{Caller, Identity};
use crate::kept::Owner;
use crate::nodes::{Act, Cluster, NotTaken, SentResult, SentStep};
use crate::{CallOptions, CallResult, ChangeStatus, Node, PastCall, with_preparation_timeout};

impl Caller {
    /// Operator: the servers that share this host's store. The embedded store has none.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        self.authorize(Role::Operator).await?;
        match self.cluster() {
            Some(cluster) => cluster.processes.list(&cluster.node).await,
            None => Ok(Vec::new()),
        }
    }

    pub(crate) fn cluster(&self) -> Option<&Arc<Cluster>> {
        self.host.0.cluster.as_ref()
    }

    pub(crate) fn identity(&self) -> Arc<Identity> {
        self.identity.clone()
    }

    /// Carries out what another node has forwarded. It checks authority as for any caller, and
    /// forwards nothing further.
    pub(crate) fn carry_out(self, act: Act) -> BoxFuture<'static, Result<Box<RawValue>>> {
        fn reply(value: impl Serialize) -> Result<Box<RawValue>> {
            to_raw_value(&value).host_context(|| "cannot write the reply")
        }
        let work = async move {
            match act {
                Act::Answer { id, answer, seen } => {
                    let approver = self.having_seen(seen);
                    reply(approver.answer_here(None, &id, answer).await?.map(SentResult::of))
                }
                Act::Follow { id } => {
                    // The proposal was probably just rejected on the other node, so wake the
                    // waiting code.
                    self.host.0.waiting_calls.answered.notify_waiters();
                    reply(self.follow(&id).await?.map(SentResult::of))
                }
                Act::Preview { id, whole } => reply(self.preview_here(&id, whole).await?),
                Act::Image { id, path, after } => {
                    reply(Content::of(self.review_image(&id, path, after).await?.bytes))
                }
                Act::Undo { invocation } => {
                    reply(SentResult::of(self.undo_here(&invocation).await))
                }
                Act::Undoable { calls } => reply(self.undoable_here(calls).await?),
                Act::Step(step) => {
                    let timeout = step.preparation_timeout;
                    let (script, options) = step.into_parts()?;
                    let exec = self.exec_here(script, options).boxed();
                    reply(SentResult::of(match timeout {
                        Some(timeout) => with_preparation_timeout(timeout, exec).await,
                        None => exec.await,
                    }))
                }
                Act::ForgetVariables => {
                    self.host.0.kept.forget(self.session());
                    reply(())
                }
                Act::ReadResult(wanted) => reply(self.read_long_result(wanted).await?),
                Act::Peer(message) => {
                    self.authorize(Role::Agent).await?;
                    reply(self.stop.guard(self.hear_from_peer(message).map(Result::<_>::Ok)).await?)
                }
            }
        };
        work.boxed()
    }

    /// The proposal, if a yes to it goes to another node, which has its files or its waiting code.
    pub(super) async fn proposal_elsewhere(&self, id: &str) -> Result<Option<Proposal>> {
        self.authorize(Role::Approver).await?;
        let is_elsewhere = |proposal: &Proposal| {
            proposal.status == ProposalStatus::Pending
                && self.host.other_node(proposal.node.as_deref()).is_some()
        };
        match self.host.0.governance.proposal(id, Some(self.sender())).await {
            Err(error) if error.class != ErrorClass::NotFound => Err(error),
            // A closed or foreign proposal is left to `answer`, which refuses and audits it.
            found => Ok(found.ok().filter(is_elsewhere)),
        }
    }

    /// Sends a yes to the owner of such a proposal.
    pub(super) async fn answer_elsewhere(
        &self,
        proposal: &Proposal,
        answer: Answer,
    ) -> Result<Option<CallResult>> {
        let Proposal { id, kind, node, process, .. } = proposal;
        let owner = process.as_deref().or(node.as_deref()).unwrap_or_default();
        let act = Act::Answer { id: id.clone(), answer, seen: self.seen.clone() };
        let error = match self.try_forward::<Option<SentResult>>(owner, act).await? {
            Ok(result) => return result.map(SentResult::into_result).transpose(),
            Err(NotTaken(error)) => error,
        };
        // Nothing is staged for these, so any node will do on which their paths are the same.
        if matches!(kind, ProposalKind::Run | ProposalKind::Install) {
            let stored = self.host.0.governance.review(id, Some(self.sender())).await?;
            if self.host.has_same_paths(&stored.payload) {
                return Box::pin(self.answer_here(None, id, answer)).await;
            }
        }
        Err(error)
    }

    /// The other node that made one of this sender's calls, and so has what it replaced.
    pub(super) async fn other_node_of_call(&self, invocation: &str) -> Result<Option<String>> {
        let (Some(_), Ok(id)) = (self.cluster(), invocation.parse::<InvocationId>()) else {
            return Ok(None);
        };
        let sender = self.sender().to_owned();
        match self.query(Role::Agent, move |host| host.own_call(id, &sender)).await {
            Ok((row, _)) => Ok(self.host.other_node(row.entry.node.as_deref()).map(str::to_owned)),
            // This node may still have a call that the journal has dropped, or else refuses it.
            Err(error) if error.class == ErrorClass::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Asks the other nodes which of their commits they can undo. One that is gone can undo none.
    pub(super) async fn find_undoable_elsewhere(&self, calls: &mut [PastCall]) {
        let mut by_node = HashMap::<String, Vec<_>>::new();
        for call in &*calls {
            let node = self.host.other_node(call.run.as_ref().and_then(|run| run.node.as_deref()));
            if let (Some(node), Some(ChangeStatus::Committed)) =
                (node, call.files.as_ref().map(|files| files.status))
            {
                let asked = by_node.entry(node.to_owned()).or_default();
                asked.push((call.invocation_id.clone(), call.sender.clone()));
            }
        }
        let mut replies = Vec::new();
        for (node, calls) in &mut by_node {
            let act = Act::Undoable { calls: std::mem::take(calls) };
            replies.push(self.forward::<Vec<String>>(node, act));
        }
        let undoable: HashSet<_> =
            join_all(replies).await.into_iter().flatten().flatten().collect();
        for call in calls.iter_mut().filter(|call| undoable.contains(&call.invocation_id)) {
            call.files.iter_mut().for_each(|files| files.can_undo = true);
        }
    }

    async fn undoable_here(&self, calls: Vec<(String, String)>) -> Result<Vec<String>> {
        calls.iter().try_for_each(|(_, sender)| self.scope(Some(sender)).map(drop))?;
        self.query(Role::Agent, move |host| {
            let kept = calls.into_iter().filter(|(id, sender)| host.0.ledger.can_undo(id, sender));
            Ok(kept.map(|(id, _)| id).collect())
        })
        .await
    }

    /// Sends a step to the process that holds its session's variables, and gives its result. If that is
    /// none, this process holds them now.
    pub(super) async fn route_step(
        &self,
        script: &Script,
        options: &CallOptions,
    ) -> Result<Option<CallResult>> {
        let Some(holder) = self.holder_of_variables(None).await? else { return Ok(None) };
        let act = Act::Step(Box::new(SentStep::of(script.clone(), options.clone())));
        match self.try_forward::<SentResult>(&holder, act).await? {
            Ok(result) => result.into_result().map(Some),
            Err(NotTaken(error)) => {
                // A process that is only slow to reply keeps the variables, unless the step
                // restarts.
                let silent = script.restart.then_some(holder.as_str());
                self.holder_of_variables(silent).await?.map_or(Ok(None), |_| Err(error))
            }
        }
    }

    /// Has the process that holds this session's variables free them, in the background.
    pub(super) fn forget_variables_elsewhere(&self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        if self.shares_session() {
            let caller = self.clone();
            runtime.spawn(async move {
                let Some(holder) = caller.holder_of_variables(None).await? else { return Ok(()) };
                caller.forward::<()>(&holder, Act::ForgetVariables).await
            });
        }
    }

    /// Whether its next request may land on another node. Only a token's session is in several.
    pub(crate) fn shares_session(&self) -> bool {
        self.cluster().is_some() && self.actor().token.is_some()
    }

    /// The other process that holds this session's variables. If there is none, this one does now.
    async fn holder_of_variables(&self, silent: Option<&str>) -> Result<Option<String>> {
        let Some(cluster) = self.cluster() else { return Ok(None) };
        self.authorize(Role::Agent).await?;
        let owner = Owner { session: self.session().clone(), sender: self.sender().to_owned() };
        let name = json!([owner.session, owner.sender]).to_string();
        let key = self.host.0.input_key.mac("kept variables", name.as_bytes());
        Ok(match cluster.processes.claim(key, &cluster.process, silent).await? {
            Claimed::HeldBy(holder) => Some(holder),
            Claimed::Held => None,
            Claimed::TakenOver => {
                // Any variables still here are stale: they predate the other process taking the
                // session.
                self.host.0.kept.forget(&owner.session);
                self.host.0.kept.note_loss(owner, "the node that held them is gone");
                None
            }
        })
    }
}
