//! A root call: run a neuron, and commit what it wrote.

mod asking;
mod cleanup;
mod ruling;
mod taping;

use std::sync::Arc;
use std::time::Instant;

use neuron_core::{Context, Error, Json, Result};
use neuron_files::{Changes, View};
use neuron_governance::{Approval, Continuation, Pass, Revision, Ruling};
use neuron_policy::{MicroEuros, Stage};
use neuron_registry::Neuron;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{Allowance, Log, Usage};
use tokio::task::JoinHandle;

use self::cleanup::Cleanup;
use super::packages::lock_script;
use super::resumption::{Next, propose_call};
use super::{Exit, Job, Records, Step};
use crate::call::{BoundCall, Guest, GuestEnd, GuestServices, Root, Row, run_guest};
use crate::capacity::{CommitTurn, Slot};
use crate::failures::{FailedCall, keep_call_of_stopped};
use crate::kept::KeptStep;
use crate::request::Request;
use crate::result::Ending;
use crate::{CallResult, contract};

pub(crate) struct Invocation {
    request: Arc<Request>,
    root: Root,
    id: InvocationId,
    /// As it was last looked up.
    neuron: Option<Arc<Neuron>>,
    /// What this node had heard of a shared store when it first looked the neuron up.
    seen: Option<Revision>,
    /// For a script with `keep`.
    step: Option<Box<KeptStep>>,
    was_allowed: bool,
    /// The input, until it is bound to the neuron.
    input: Option<Json>,
    /// The spent approval that lets it run, and the scope that its first attempt was counted in.
    approval: Option<(Approval, Option<String>)>,
    /// The journal row, held from the guest's end until it is written.
    row: Option<Row>,
    /// The call, if its session is marked only after its row. Nothing may be returned before that.
    unmarked: Option<Arc<BoundCall>>,
    /// The task that is storing the call's recording.
    saving: Option<JoinHandle<Result<()>>>,
    cleanup: Cleanup,
    /// A cost that the caller gave with the call. It counts once the call has run.
    noted_cost: Option<MicroEuros>,
    usage: Usage,
    logs: Vec<Log>,
    warnings: Vec<String>,
}

pub(crate) struct AllowedCall {
    call: Arc<BoundCall>,
    neuron: Arc<Neuron>,
    pass: Pass,
}

/// A call that succeeded, and whose writes are not on the disk yet.
pub(crate) struct StagedCall {
    call: Arc<BoundCall>,
    value: Json,
    changes: Changes,
    /// The requests and tool uses that have already happened.
    requests_sent: Vec<String>,
    /// The end of its wall time, which also bounds the wait for its commit.
    deadline: Instant,
}

impl Invocation {
    pub fn new(request: Arc<Request>, root: Root, input: Json) -> Self {
        let id = InvocationId::new(request.host.clock().now());
        let (neuron, approval, row, noted_cost, usage, logs, warnings) = Default::default();
        Self {
            request,
            root,
            id,
            neuron,
            seen: None,
            step: None,
            was_allowed: false,
            input: Some(input),
            approval,
            row,
            unmarked: None,
            saving: None,
            cleanup: Cleanup::default(),
            noted_cost,
            usage,
            logs,
            warnings,
        }
    }

    pub fn with_step(self, step: Option<KeptStep>) -> Self {
        Self { step: step.map(Box::new), ..self }
    }

    pub(super) fn approved(self, approval: Approval, struck_in: Option<String>) -> Self {
        Self { approval: Some((approval, struck_in)), ..self }
    }

    pub(super) fn root(&self) -> &Root {
        &self.root
    }

    pub fn span(&self) -> tracing::Span {
        crate::call::span(&self.request, self.root.name(), self.id)
    }

    fn warn(&mut self, pass: &Pass) {
        self.warnings.extend(pass.decision.budget_warning.clone());
        if let Some(error) = &pass.in_force.rejected {
            let warning =
                "the last edit of the policy was refused, and the one before it still holds";
            // The cause may quote the policy, which only the operator may read.
            self.warnings.push(match self.request.is_by_operator() {
                true => format!("{warning}: {error}"),
                false => warning.to_owned(),
            });
        }
    }
}

impl Job for Invocation {
    type Allowed = AllowedCall;
    type Change = StagedCall;
    type Ready = (StagedCall, CommitTurn);

    fn request(&self) -> &Arc<Request> {
        &self.request
    }

    async fn guest_memory(&mut self) -> Option<u64> {
        self.seen = self.request.host.0.governance.revision();
        // A neuron that cannot be loaded fails in `decide`.
        self.neuron = self.request.host.prepare_call(&self.root).await.ok();
        Some(self.neuron.as_ref().map_or(0, |neuron| neuron.manifest().quotas.ram_bytes))
    }

    async fn decide(&mut self, slot: &Slot) -> Step<AllowedCall> {
        if let (Root::Transient(script), Some(input)) = (&self.root, &self.input)
            && script.manifest().is_script()
            && !script.manifest().dependencies.is_empty()
        {
            let (input, is_step) = (input.clone(), self.step.is_some());
            let locking = lock_script(&self.request, script, input, is_step, &mut self.approval);
            let locked = Box::pin(locking).await?;
            (self.root, self.neuron) = (Root::Transient(locked.clone()), Some(locked));
        }
        let (call, neuron, ruling) = self.rule(slot).await?;
        if self.step.is_some() {
            // Only this process has the step's interpreter, so the step waits here for its answer.
            let callees = call.callees();
            let question = call.question(Stage::Run, &callees);
            let pass = call.tree.wait_if_asked(
                None,
                ruling,
                &question,
                call.hourly_limit(),
                Continuation::default,
            );
            let pass = Box::pin(pass).await?;
            call.note_strike(pass.decision.strikes());
            return Ok(AllowedCall { call: call.clone(), neuron, pass });
        }
        match ruling {
            Ruling::Allowed(pass) => Ok(AllowedCall { call, neuron, pass }),
            Ruling::Denied(error) => Err(error.into()),
            Ruling::Ask(decision) => Err(Exit::Ask(Box::pin(async move {
                propose_call(&call, Stage::Run, &decision, Next::Run, Continuation::default()).await
            }))),
        }
    }

    async fn run(&mut self, allowed: AllowedCall, slot: &Slot) -> Step<StagedCall> {
        let AllowedCall { call, neuron, pass } = allowed;
        self.was_allowed = true;
        self.warn(&pass);
        call.mark_private_reads(&pass.in_force.policy, self.step.as_deref_mut()).await?;
        let Request { host, options, .. } = &*call.tree.request;
        self.noted_cost = options.notes.cost()?;
        let quotas = host.0.programs.data_stack.quotas_of(&neuron, self.step.is_some());
        let quotas = slot.limit(quotas.capped(pass.in_force.policy.quota_ceilings()));
        let (anchors, grants) = (call.tree.anchors.clone(), contract::grants(&call.target.needs));
        let guest = Guest {
            services: GuestServices::root(&call, &neuron, self.id),
            files: View::new(anchors, pass.in_force.forbidden.clone(), grants, &host.0.ledger)
                .discarding_into(&self.cleanup.0),
            allowance: Allowance::new(&quotas),
            taping: self.taping(),
            kept: self
                .step
                .as_mut()
                .map(|step| step.start(neuron.bundle(), quotas.ram_bytes))
                .transpose()?,
        };
        let (deadline, clock) =
            (Instant::now() + quotas.wall_time, guest.allowance.clock().clone());
        self.request.questions.borrow_clock(&clock);
        let GuestEnd { value, finished, row } =
            run_guest(&call, &pass, guest, &mut self.usage).await?;
        self.row = Some(row);
        let changes = match &value {
            Ok(_) => {
                let mut changes = finished.files.into_changes();
                if finished.services.kv.has_writes() {
                    changes.attach(finished.services.kv.encode());
                }
                Ok(changes)
            }
            Err(error) => Err(error.clone()),
        };
        let leaves_only_a_result = changes.as_ref().is_ok_and(Changes::is_empty)
            && self.step.is_none()
            && !options.dry_run;
        if leaves_only_a_result && host.0.cluster.is_some() {
            self.unmarked = Some(call.clone());
        } else {
            call.mark_stored_reads().await?;
        }
        self.logs = finished.logs;
        if let Some(tape) = finished.tape {
            self.keep_recording(&neuron, quotas, &value, tape);
        }
        let (value, changes) = (value?, changes?);
        self.row.iter_mut().for_each(|row| row.note_changes(&changes));
        if options.dry_run {
            let preview = call.tree.request.blocking(move |_| changes.preview()).await?;
            return Err(Exit::Ended(Ok(Ending::DryRun(value, preview))));
        }
        if changes.is_empty() {
            return Err(Exit::Ended(Ok(Ending::Value(value))));
        }
        let requests_sent = finished.services.activity.sent();
        Ok(StagedCall {
            call,
            value,
            changes,
            requests_sent,
            deadline: deadline + clock.paused_for(),
        })
    }

    async fn decide_change(&mut self, mut staged: StagedCall) -> Step<Self::Ready> {
        if staged.changes.has_files() {
            staged =
                self.request.blocking(move |_| staged.changes.flush().map(|()| staged)).await?;
        }
        let turn = self.request.commit_turn(staged.deadline).await?;
        // A neuron that was quarantined or removed while it ran changes nothing.
        self.root.load(&self.request.host).await?;
        match staged.call.decide_commit(&staged.changes).await? {
            Ruling::Allowed(_) => Ok((staged, turn)),
            Ruling::Denied(error) => Err(error.into()),
            Ruling::Ask(decision) => Err(self.ask_to_commit(staged, decision)),
        }
    }

    async fn apply(
        &mut self,
        (staged, turn): Self::Ready,
        records: &mut Records,
    ) -> Result<Ending> {
        let StagedCall { call, value, changes, .. } = staged;
        call.mark_changes(changes.paths()).await?;
        let row = self.row.as_mut().expect("a call that has run has a row");
        // Journal the call as failed until the commit is durable. After a crash, the receipt
        // corrects the row.
        row.write_ahead(Err(&Error::host("the commit has not ended"))).await?;
        records.owed.row = Some(row.id());
        self.warnings.extend(changes.warnings());
        let (id, sender) = (self.id.to_string(), self.request.sender().to_owned());
        records
            .apply(&value, move |receipt| turn.lock().commit(changes, &id, &sender, receipt))
            .await?;
        Ok(Ending::Value(value))
    }

    async fn record(self, mut ending: Result<Ending>, records: &mut Records) -> CallResult {
        let removal = self.cleanup.start();
        let Self { request, id, row, noted_cost, usage, mut logs, mut warnings, step, .. } = self;
        if let (Err(error), Some(neuron), false) = (&ending, &self.neuron, self.was_allowed) {
            Box::pin(FailedCall { request: &request, neuron, id, error }.keep_refusal()).await;
        } else if let (Err(error), None) = (&ending, &self.neuron) {
            Box::pin(keep_call_of_stopped(&request, self.root.name(), id, error)).await;
        }
        if let Some(cost) = noted_cost
            && let Err(error) = request.report_cost(cost).await
        {
            warnings.push(format!("{error:#}"));
        }
        if let Some(row) = row {
            let was_written_ahead = row.is_written();
            match row.finish(ending.as_ref().map(Ending::outcome)).await {
                Ok(()) => records.owed.row = None,
                // The change may be on the disk, so the call must not fail. The receipt keeps the
                // row to be finished later.
                Err(_) if was_written_ahead => {}
                Err(error) => ending = Err(error),
            }
        }
        if let Some(call) = self.unmarked {
            if ending.is_ok() {
                ending = Box::pin(call.mark_stored_reads_after_row()).await.and(ending);
            }
            if ending.is_err() {
                // Drop the logs: they could hold private data for which the session is not marked.
                logs.clear();
            }
        }
        if let Some(saving) = self.saving {
            let saved = saving.await.host_context(|| "cannot save the recording").flatten();
            warnings.extend(saved.err().map(|error| error.message));
        }
        if let Some(removal) = removal {
            drop(removal.await);
        }
        let invocation_id = id.to_string();
        let mut result =
            CallResult { invocation_id, usage, logs, warnings, ..CallResult::new(ending) };
        if let Some(step) = step {
            step.report(&mut result);
        }
        result
    }
}
