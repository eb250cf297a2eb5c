//! Pausing a job until a person decides, and resuming it in any process.

use std::collections::BTreeMap;
use std::sync::Arc;

use neuron_core::birth::Content;
use neuron_core::{Actor, Context, Digest, Json, Result, Role};
use neuron_governance::{Approval, Continuation};
use neuron_policy::{Call, Decision, Stage};
use neuron_registry::Neuron;
use neuron_sandbox::{Log, Usage};
use serde::{Deserialize, Serialize};

use super::approved_commit::ApprovedCommit;
use super::{
    Install, Installer, Invocation, ParkedChange, Records, Undo, execute, execute_call, sources,
};
use crate::call::{BoundCall, Root};
use crate::recording::{bundle_from, files_of};
use crate::request::Request;
use crate::result::Ending;
use crate::{CallOptions, CallResult, Host, PendingProposal, Session, Stop};

/// What a proposal stores of its job.
#[derive(Serialize, Deserialize)]
struct PausedJob {
    /// Optional, because the first release did not store it.
    requester: Option<Arc<Actor>>,
    /// Optional for the same reason.
    session: Option<Session>,
    options: CallOptions,
    /// JSON, as text so that it stays exact.
    input: String,
    next: Next,
    /// The files of a script, which are kept nowhere else.
    script: Option<BTreeMap<String, Content>>,
    /// See [`Call::struck_in`].
    struck_in: Option<String>,
}

/// The work that an approval starts.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Next {
    Run,
    Commit { parked: ParkedChange, value: String, logs: Vec<Log>, usage: Usage },
    Install { files: BTreeMap<String, Content> },
    Undo { invocation: String },
}

/// Stores a proposal about a call.
pub(super) async fn propose_call(
    call: &BoundCall,
    stage: Stage<'_>,
    decision: &Decision,
    next: Next,
    mut shown: Continuation,
) -> Result<Ending> {
    let script = call.target.as_neuron().and_then(|neuron| {
        let bundle = neuron.bundle();
        shown.preview["sources"] = sources::of_script(bundle, bundle.script()?, neuron.manifest());
        Some(files_of(bundle))
    });
    let callees = call.callees();
    store(&call.tree.request, &call.question(stage, &callees), decision, next, script, shown).await
}

/// Stores a proposal. `shown` is what its approver sees beyond the decision.
pub(super) async fn propose(
    request: &Request,
    question: &Call<'_>,
    decision: &Decision,
    next: Next,
    shown: Continuation,
) -> Result<Ending> {
    store(request, question, decision, next, None, shown).await
}

pub(super) async fn store(
    request: &Request,
    question: &Call<'_>,
    decision: &Decision,
    next: Next,
    script: Option<BTreeMap<String, Content>>,
    shown: Continuation,
) -> Result<Ending> {
    let Request { host, actor, options, .. } = request;
    let paused = PausedJob {
        requester: Some(actor.clone()),
        session: Some(request.session.clone()),
        // The approver's process may be in another directory.
        options: CallOptions { cwd: options.absolute_cwd().ok(), ..options.clone() },
        input: question.input.text().to_owned(),
        next,
        script,
        struck_in: question.struck_in.or(decision.strikes()).map(str::to_owned),
    };
    let payload = serde_json::to_value(paused).host_context(|| "cannot store the proposal")?;
    let shown = Continuation { payload, ..shown };
    let proposal = crate::review::propose(request, question, decision, shown).await?;
    host.sweep().await;
    let hint = decision.hint.clone().unwrap_or_default();
    Ok(Ending::Asked(Box::new(PendingProposal { proposal, hint })))
}

/// An approval that has been used, with the record that will give its requester the outcome.
pub(crate) struct ApprovedJob {
    pub approval: Approval,
    pub records: Records,
    /// The proposal's neuron, if it is not an installed one.
    pub transient: Option<Arc<Neuron>>,
    /// For an install: the version that its approver saw it replace, if any.
    pub replaces: Option<Digest>,
}

impl ApprovedJob {
    /// Takes the approved job through the pipeline, on its requester's authority.
    pub async fn resume(self, host: &Host, stop: &Stop) -> Result<CallResult> {
        let Self { mut approval, mut records, mut transient, replaces } = self;
        let PausedJob { requester, session, options, input, next, script, struck_in } =
            serde_json::from_value(approval.payload.take())
                .host_context(|| "cannot read the proposal")?;
        let requester = requester.unwrap_or_else(|| {
            let name = options.sender.clone();
            Arc::new(Actor { name, role: Role::Agent, channel: "unknown".to_owned(), token: None })
        });
        let session = session.unwrap_or_else(|| Session::of_sender(&options.sender));
        let request = Arc::new(Request::new(host.clone(), requester, session, options).resumed());
        let is_script = script.is_some();
        if let Some(files) = script {
            let restore = move |host: &Host| host.0.registry.transient(bundle_from(&files)?);
            transient = Some(host.blocking(restore).await?);
        }
        let name = approval.proposal.neuron.clone();
        let root = transient.map_or_else(|| Root::Installed(name.clone()), Root::Transient);
        let result = match next {
            Next::Run => {
                let job = Invocation::new(request.clone(), root, Json::parse(input)?);
                let result = execute_call(job.approved(approval, struck_in), stop, records).await;
                host.observed(request.sender(), &name, result)
            }
            Next::Commit { parked, value, logs, usage } => {
                records.owed.row = Some(parked.row());
                records.save()?;
                let (input, value) = (Some(Json::parse(input)?), Json::parse(value)?);
                let approval = Some(approval);
                let job = ApprovedCommit {
                    request,
                    root,
                    input,
                    approval,
                    struck_in,
                    parked,
                    value,
                    logs,
                    usage,
                };
                execute(job, stop, records).await
            }
            Next::Install { files } => {
                let job = Install::new(request, bundle_from(&files)?, Installer::Agent)?;
                execute(job.approved(approval, struck_in, replaces), stop, records).await
            }
            Next::Undo { invocation } => {
                let job = Undo::new(request, invocation.parse()?);
                execute(job.approved(approval, struck_in), stop, records).await
            }
        };
        Ok(CallResult { is_script, ..result })
    }
}
