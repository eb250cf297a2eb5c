//! Proposals and their answers.

use std::sync::Arc;

use neuron_core::{Actor, Capability, Error, ErrorClass, Result, Role};
use neuron_governance::{Answer, Answered, Progress, Proposal, ProposalKind};
use neuron_registry::Neuron;
use serde::Serialize;

use super::{Caller, Identity};
use crate::pipeline::{ApprovedJob, ParkedChange, Records};
use crate::stop::to_the_end;
use crate::{CallResult, Review, Stop};

/// A neuron, built-in or tool that a proposed call can reach.
#[derive(Clone, Debug, Serialize)]
pub struct Reachable {
    /// Its name.
    pub name: String,
    /// What its manifest says, if it is a callable neuron.
    #[serde(flatten)]
    pub neuron: Option<ReachableNeuron>,
}

/// What an approver is told about a neuron that a proposed call can reach.
#[derive(Clone, Debug, Serialize)]
pub struct ReachableNeuron {
    /// The version that is installed now.
    pub version: String,
    /// Its purpose.
    pub purpose: String,
    /// Its capabilities.
    pub capabilities: Vec<Capability>,
    /// Whether it is still the version that the proposal binds.
    pub as_proposed: bool,
}

/// What is left to do once an answer has closed its proposal.
enum Spent {
    Refused,
    /// The change was approved, and has been dealt with.
    Ended(Box<CallResult>),
    /// A guest is to run, in the approver's task, so that the approver can stop it.
    ToRun(Box<ApprovedJob>),
    /// Code that waited goes on, in its own process.
    GoesOn {
        is_script: bool,
    },
}

/// Where a yes was handled, given that its proposal may belong to another node.
enum Routed {
    Here(Spent),
    /// Another node has dealt with the change.
    Applied(Option<Box<CallResult>>),
    /// Code is to run on another node, while the approver waits and can stop it.
    ToRun(Box<Proposal>),
}

impl Caller {
    /// Anyone: the proposals that wait, oldest first. The operator may list one sender's, or all.
    pub async fn pending(&self, sender: Option<&str>) -> Result<Vec<Proposal>> {
        self.authorize(Role::Agent).await?;
        let pending = self.host.0.governance.pending(self.scope(sender)?).await?;
        Ok(pending.into_iter().map(|proposal| self.brief(proposal)).collect())
    }

    /// Anyone: what became of one of this sender's proposals, for a day after it closed.
    pub async fn progress(&self, id: &str) -> Result<Progress> {
        self.authorize(Role::Agent).await?;
        let progress = self.host.0.governance.progress(id, self.sender()).await?;
        Ok(Progress { proposal: self.brief(progress.proposal), ..progress })
    }

    /// Approver: a proposal's neuron, then all that its `may_call` leads to.
    pub async fn reach(&self, proposal: &Proposal) -> Result<Vec<Reachable>> {
        self.authorize(Role::Approver).await?;
        self.scope(Some(&proposal.sender))?;
        // A script's review shows what it declares.
        if matches!(proposal.kind, ProposalKind::Install | ProposalKind::Undo)
            || proposal.neuron == crate::SCRIPT
        {
            return Ok(Vec::new());
        }
        let root = self.host.neuron(&proposal.neuron).await.ok();
        let callees = match &root {
            Some(root) => crate::call::pin_callees(&self.host, root).await,
            None => Vec::new(),
        };
        let describe = |name: &str, neuron: Option<&Arc<Neuron>>| Reachable {
            name: name.to_owned(),
            neuron: neuron.map(|neuron| ReachableNeuron {
                version: neuron.manifest().version.to_string(),
                purpose: neuron.manifest().purpose.clone(),
                capabilities: neuron.manifest().capabilities.clone(),
                as_proposed: proposal.digests.contains(&neuron.digest()),
            }),
        };
        let callees = callees.iter().filter(|(name, _)| *name != proposal.neuron);
        let callees = callees
            .map(|(name, it)| describe(name, it.as_ref().ok().and_then(|it| it.as_neuron())));
        Ok([describe(&proposal.neuron, root.as_ref())].into_iter().chain(callees).collect())
    }

    /// Approver: decides one of this sender's proposals.
    ///
    /// An approval continues the call and gives its result, which may be a second proposal. A
    /// refusal gives `Ok(None)`, even after a stop. An error means that nothing was decided, unless
    /// it says that the node which has the proposal's work stopped answering.
    /// [`Caller::having_seen`] says which review the answer follows.
    pub async fn answer(&self, id: &str, answer: Answer) -> Result<Option<CallResult>> {
        // A refusal needs nothing from another node, so it is handled here.
        if self.cluster().is_none() || !answer.approves() {
            return self.answer_here(None, id, answer).await;
        }
        self.stop.check()?;
        let (approver, answered) = (self.stopped_by(Stop::default()), id.to_owned());
        let routed = to_the_end(async move {
            Ok::<_, Error>(match approver.proposal_elsewhere(&answered).await? {
                None => Routed::Here(approver.spend(None, &answered, answer).await?),
                // Like any approved change, it is applied whether or not anyone waits.
                Some(it) if matches!(it.kind, ProposalKind::Commit | ProposalKind::Undo) => {
                    Routed::Applied(approver.answer_elsewhere(&it, answer).await?.map(Box::new))
                }
                Some(proposal) => Routed::ToRun(Box::new(proposal)),
            })
        });
        match routed.await?? {
            Routed::Here(spent) => self.go_on(id, spent).await,
            Routed::Applied(result) => Ok(result.map(|result| *result)),
            Routed::ToRun(proposal) => self.answer_elsewhere(&proposal, answer).await,
        }
    }

    /// The question that an agent's client is to put to its person, or none if it is not trusted to.
    pub async fn elicitation_review(&self, id: &str, whole: bool) -> Result<Option<Review>> {
        let Ok(person) = self.elicited_person() else { return Ok(None) };
        person.review_as(id, None, whole).await.map(Some)
    }

    /// As [`Caller::answer`], for the answer that a trusted client got from its person.
    pub async fn answer_elicited(&self, id: &str, answer: Answer) -> Result<Option<CallResult>> {
        let result = self.elicited_person()?.answer(id, answer).await?;
        Ok(result.map(|result| self.redact(Ok(result))))
    }

    /// `transient` is the proposal's neuron, if that is not an installed one.
    pub(super) async fn answer_here(
        &self,
        transient: Option<Arc<Neuron>>,
        id: &str,
        answer: Answer,
    ) -> Result<Option<CallResult>> {
        // An interrupted prompt withdraws its proposal, so a stop must not hold up a refusal.
        if !matches!(answer, Answer::Reject | Answer::Never) {
            self.stop.check()?;
        }
        let (approver, answered) = (self.stopped_by(Stop::default()), id.to_owned());
        let spent = to_the_end(async move { approver.spend(transient, &answered, answer).await });
        self.go_on(id, spent.await??).await
    }

    /// The rest of an answer, which this caller can stop.
    async fn go_on(&self, id: &str, spent: Spent) -> Result<Option<CallResult>> {
        Ok(match spent {
            Spent::Refused => None,
            Spent::Ended(result) => Some(*result),
            Spent::GoesOn { is_script } => {
                self.follow(id).await?.map(|result| CallResult { is_script, ..result })
            }
            Spent::ToRun(job) => {
                Some(self.redact(Box::pin(job.resume(&self.host, &self.stop)).await))
            }
        })
    }

    /// Closes the proposal. An approved change is applied here, whether or not anyone waits.
    async fn spend(
        &self,
        transient: Option<Arc<Neuron>>,
        id: &str,
        answer: Answer,
    ) -> Result<Spent> {
        self.authorize(Role::Approver).await?;
        let replaces = Box::pin(self.check_seen(id, answer)).await?;
        let records = Records::for_proposal(&self.host, id, self.sender())?;
        let answered = self.host.0.governance.answer(id, self.sender(), answer, self.actor()).await;
        self.host.0.waiting_calls.answered.notify_waiters();
        self.host.sweep().await;
        let Ok(Answered::Approved(approval)) = answered else {
            // The database may have recorded the yes although its reply was lost. So keep the
            // receipt: settling it later tells the requester that nothing ran.
            let is_in_doubt = matches!(answered, Err(Error { class: ErrorClass::Unavailable, .. }));
            if !(is_in_doubt && answer.approves()) {
                records.discard();
            }
            if let Ok(Answered::Refused(proposal)) = &answered
                && self.host.other_node(proposal.node.as_deref()).is_some()
            {
                ParkedChange::journal_refusal(&self.host, id).await;
            }
            return answered.map(|_| Spent::Refused);
        };
        if approval.proposal.kind == ProposalKind::Use {
            records.discard();
            return Ok(Spent::GoesOn { is_script: approval.payload["is_script"] == true });
        }
        let runs_guest =
            matches!(approval.proposal.kind, ProposalKind::Run | ProposalKind::Install);
        let job = Box::new(ApprovedJob { approval, records, transient, replaces });
        if runs_guest {
            return Ok(Spent::ToRun(job));
        }
        let ended = Box::pin(job.resume(&self.host, &self.stop)).await;
        Ok(Spent::Ended(Box::new(self.redact(ended))))
    }

    /// The approver behind this caller's client, if the operator trusts that client to ask its
    /// person.
    fn elicited_person(&self) -> Result<Self> {
        if !self.identity.elicitation {
            return Err(Error::new(
                ErrorClass::Approval,
                "this client is not trusted to ask its person",
            ));
        }
        let actor = Arc::new(Actor { role: Role::Approver, ..self.actor().clone() });
        let identity = Arc::new(Identity { actor, ..Identity::clone(&self.identity) });
        Ok(Self { identity, ..self.clone() })
    }
}
