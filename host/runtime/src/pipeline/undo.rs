//! An undo: restore what one of a sender's calls changed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use neuron_core::{Context, Error, ErrorClass, Json, Result, Role};
use neuron_governance::{Approval, Continuation, Ruling};
use neuron_policy::{Call, Decision, Kind, Reached, Stage};
use neuron_registry::journal::InvocationId;
use serde_json::json;

use super::records::UndoEntry;
use super::resumption::{Next, propose};
use super::{COMMIT_WAIT, Exit, Job, Records, Step};
use crate::CallResult;
use crate::capacity::{CommitTurn, Slot};
use crate::request::Request;
use crate::result::Ending;

/// What the policy and the prompt call a neuron whose journal no longer has the call.
const UNKNOWN_NEURON: &str = "undo";

pub(crate) struct Undo {
    request: Arc<Request>,
    invocation: InvocationId,
    approval: Option<Approval>,
    struck_in: Option<String>,
}

/// What an undo would restore.
pub(crate) struct Restoration {
    /// The neuron that made the change.
    neuron: String,
    paths: Vec<PathBuf>,
    /// Names the call, so that an approval fits no other.
    input: Json,
}

impl Undo {
    pub fn new(request: Arc<Request>, invocation: InvocationId) -> Self {
        Self { request, invocation, approval: None, struck_in: None }
    }

    pub(super) fn approved(self, approval: Approval, struck_in: Option<String>) -> Self {
        Self { approval: Some(approval), struck_in, ..self }
    }

    /// An approver's undo is their own yes, but no yes reaches a forbidden path.
    async fn check_forbidden(&self, paths: &[PathBuf]) -> Result<()> {
        let in_force = self.request.host.0.governance.in_force().await?;
        in_force.policy.broken().cloned().map_or(Ok(()), Err)?;
        let forbidden = &in_force.forbidden;
        match paths
            .iter()
            .find(|path| forbidden.forbids(path).is_some() || forbidden.shelters(path))
        {
            None => Ok(()),
            Some(path) => {
                let message =
                    format!("the undo would change `{}`, which is forbidden", path.display());
                Err(Error::new(ErrorClass::Forbidden, message)
                    .hint("the operator can run `neuron undo`"))
            }
        }
    }

    fn ask(&self, restoration: Restoration, decision: Decision) -> Exit {
        let (request, invocation) = (self.request.clone(), self.invocation.to_string());
        Exit::Ask(Box::pin(async move {
            let (id, sender) = (invocation.clone(), request.sender().to_owned());
            let preview =
                request.host.blocking(move |host| host.0.ledger.preview_undo(&id, &sender));
            let preview =
                serde_json::to_value(preview.await?).host_context(|| "cannot store the preview")?;
            let shown = Continuation { preview, ..Continuation::default() };
            let question = restoration.question(&request);
            propose(&request, &question, &decision, Next::Undo { invocation }, shown).await
        }))
    }
}

impl Restoration {
    fn question<'a>(&'a self, request: &'a Request) -> Call<'a> {
        let target = Reached { name: &self.neuron, kind: Kind::BuiltIn, needs: &[] };
        request.question(Stage::Undo(&self.paths), target, &self.input)
    }
}

impl Job for Undo {
    type Allowed = ();
    type Change = Restoration;
    type Ready = (Restoration, CommitTurn);

    fn request(&self) -> &Arc<Request> {
        &self.request
    }

    async fn guest_memory(&mut self) -> Option<u64> {
        None
    }

    /// Nothing to decide yet: the run only looks up what the sender's own call changed.
    async fn decide(&mut self, _: &Slot) -> Step<()> {
        Ok(())
    }

    async fn run(&mut self, (): (), _: &Slot) -> Step<Restoration> {
        let (id, sender) = (self.invocation, self.request.sender().to_owned());
        let restoration = self.request.blocking(move |host| {
            let paths = host.0.ledger.undo_paths(&id.to_string(), &sender)?;
            let call = host.own_call(id, &sender);
            let neuron = call.map_or_else(|_| UNKNOWN_NEURON.to_owned(), |(call, _)| call.neuron);
            Ok(Restoration { neuron, paths, input: json!({ "invocation_id": id }).into() })
        });
        Ok(restoration.await?)
    }

    async fn decide_change(&mut self, restoration: Restoration) -> Step<Self::Ready> {
        let turn = self.request.commit_turn(Instant::now() + COMMIT_WAIT).await?;
        match self.request.actor.role {
            // The operator must be able to take back a change after forbidding its path.
            Role::Operator => {}
            Role::Approver => self.check_forbidden(&restoration.paths).await?,
            Role::Agent => {
                let struck_in = self.struck_in.as_deref();
                let question = Call { struck_in, ..restoration.question(&self.request) };
                match self.request.admit(&question, None, self.approval.take()).await? {
                    Ruling::Allowed(_) => {}
                    Ruling::Denied(error) => return Err(error.into()),
                    Ruling::Ask(decision) => return Err(self.ask(restoration, decision)),
                }
            }
        }
        Ok((restoration, turn))
    }

    async fn apply(&mut self, ready: Self::Ready, records: &mut Records) -> Result<Ending> {
        let (Restoration { paths, .. }, turn) = ready;
        self.request.host.mark_restored(paths.clone()).await?;
        let (invocation, sender) = (self.invocation.to_string(), self.request.sender().to_owned());
        records.owed.undo = Some(UndoEntry {
            invocation: invocation.clone(),
            sender: sender.clone(),
            paths: paths.len(),
            by: (*self.request.actor).clone(),
            at: self.request.host.clock().now(),
        });
        let restored: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        let value = Json::from(json!({ "restored": restored }));
        let undo = move |receipt: &_| turn.lock().undo(&invocation, &sender, receipt).map(drop);
        records.apply(&value, undo).await?;
        Ok(Ending::Value(value))
    }

    async fn record(self, ending: Result<Ending>, _: &mut Records) -> CallResult {
        CallResult::new(ending)
    }
}
