//! Who asked for a piece of work, and how.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use neuron_core::{Actor, Error, ErrorClass, Json, Result, Role};
use neuron_governance::{Admission, Approval, Ruling};
use neuron_policy::{BudgetStatus, Call, MicroEuros, Policy, Reached, Stage};
use parking_lot::Mutex;

use crate::capacity::{CommitTurn, Slot};
use crate::pipeline::Questions;
use crate::{CallOptions, Host, Session};

/// A root call, an install or an undo, as its caller was authorised to ask for it.
pub(crate) struct Request {
    pub host: Host,
    /// Who asked. For an approved continuation this is the requester, not the approver.
    pub actor: Arc<Actor>,
    /// The requester's session.
    pub session: Session,
    /// Its `trace` is always set.
    pub options: CallOptions,
    /// Whether the host made the trace for this request, so that no other call is counted in it.
    has_new_trace: bool,
    /// Whether it continues after an approval, which is bound to its input as it stands.
    pub is_resumed: bool,
    /// The name that its share of the host's capacity is counted under, if not its sender's.
    account: Option<String>,
    /// What its code asks a person while it runs.
    pub questions: Questions,
    /// The rows of cancelled calls that could not be written without waiting.
    late_rows: Mutex<Vec<BoxFuture<'static, ()>>>,
}

impl Request {
    pub fn new(host: Host, actor: Arc<Actor>, session: Session, mut options: CallOptions) -> Self {
        let has_new_trace = options.trace.is_none();
        options.trace.get_or_insert_with(new_trace);
        let (is_resumed, account, questions, late_rows) = Default::default();
        Self {
            host,
            actor,
            session,
            options,
            has_new_trace,
            is_resumed,
            account,
            questions,
            late_rows,
        }
    }

    /// Marks the request as approved work. That gets its own share of the host's capacity, so that
    /// the agent's other calls cannot crowd it out and waste the approval.
    pub fn resumed(mut self) -> Self {
        self.is_resumed = true;
        // This cannot collide with a sender, whose name never has a control character.
        self.account = Some(format!("{}\napproved", self.sender()));
        self
    }

    pub fn sender(&self) -> &str {
        &self.options.sender
    }

    /// The name that its share of the host's capacity is counted under.
    pub fn account(&self) -> &str {
        self.account.as_deref().unwrap_or(self.sender())
    }

    pub fn trace(&self) -> &str {
        self.options.trace.as_deref().unwrap_or_default()
    }

    pub fn is_by_operator(&self) -> bool {
        self.actor.role == Role::Operator
    }

    /// The zone of its guests' local time; none for this process's own, which is the operator's.
    pub fn time_zone(&self, policy: &Policy) -> Option<Arc<str>> {
        let zone = policy.time_zone(self.sender()).filter(|_| !self.is_by_operator())?;
        zone.iana_name().map(Arc::from)
    }

    /// What the policy is asked about `target`, with no callees and no `allow`.
    pub fn question<'a>(
        &'a self,
        stage: Stage<'a>,
        target: Reached<'a>,
        input: &'a Json,
    ) -> Call<'a> {
        Call {
            stage,
            claimed_sender: self.options.claimed_sender.as_deref(),
            autonomy: self.options.autonomy,
            trace: self.options.trace.as_deref(),
            provenance: self.options.provenance,
            session: Some(self.session.id()),
            ..Call::new(self.sender(), target, input)
        }
    }

    /// Has the policy decide `question`. `approval` is a proposal that was just spent on it.
    pub async fn admit(
        &self,
        question: &Call<'_>,
        hourly_limit: Option<u32>,
        approval: Option<Approval>,
    ) -> Result<Ruling> {
        self.host.0.governance.admit(question, self.admission(hourly_limit, approval)).await
    }

    /// What the admission of one of its calls depends on.
    pub fn admission(
        &self,
        hourly_limit: Option<u32>,
        approval: Option<Approval>,
    ) -> Admission<'_> {
        let (token, new_trace) = (self.actor.token.as_deref(), self.has_new_trace);
        Admission { hourly_limit, approval, token, new_trace }
    }

    /// Waits for a slot, if the request runs a guest.
    pub async fn slot(&self, guest_memory: Option<u64>) -> Result<Slot> {
        match guest_memory {
            // A tool's call would otherwise wait for the slot of the call that uses the tool.
            Some(bytes) if !self.options.from_tool => {
                self.host.0.capacity.slot(self.account(), bytes).await
            }
            _ => Ok(Slot::default()),
        }
    }

    /// Waits until `deadline` for the turn to apply a change.
    pub async fn commit_turn(&self, deadline: Instant) -> Result<CommitTurn> {
        self.host.0.capacity.commit_turn(self.account(), &self.host.0.ledger, deadline).await
    }

    /// Runs `work` on one of this sender's share of the threads that may wait on the disk.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Host) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.host.blocking_for(self.account(), work).await
    }

    /// Has [`Request::await_late_rows`] wait for a row that another thread is writing.
    pub fn add_late_row(&self, written: BoxFuture<'static, ()>) {
        self.late_rows.lock().push(written);
    }

    /// No result is given before the rows of all its calls are written.
    pub async fn await_late_rows(&self) {
        let late = std::mem::take(&mut *self.late_rows.lock());
        for written in late {
            written.await;
        }
    }

    pub async fn report_cost(&self, cost: MicroEuros) -> Result<BudgetStatus> {
        report_cost(&self.host, &self.actor, cost).await
    }
}

/// Fails if the token that `actor` presented has been revoked since.
pub(crate) async fn check_token(host: &Host, actor: &Actor) -> Result<()> {
    match &actor.token {
        Some(id) if !host.0.governance.token_is_valid(id).await? => {
            Err(Error::new(ErrorClass::Policy, "the bearer token has been revoked"))
        }
        _ => Ok(()),
    }
}

/// Counts money that `actor` reports as spent, unless the policy ignores that sender's reports.
pub(crate) async fn report_cost(
    host: &Host,
    actor: &Actor,
    cost: MicroEuros,
) -> Result<BudgetStatus> {
    let governance = &host.0.governance;
    if actor.role == Role::Operator {
        return governance.report_cost(None, cost).await;
    }
    let sender = &actor.name;
    if !governance.in_force().await?.policy.reports_costs(sender) {
        let message = format!("a cost that `{sender}` reports does not count against the budget");
        let hint =
            format!("the operator can take `reports_costs: false` from `{sender}` in policy.yaml");
        return Err(Error::new(ErrorClass::Policy, message).hint(hint));
    }
    governance.report_cost(Some(sender), cost).await
}

/// In the form of a W3C trace id.
fn new_trace() -> String {
    uuid::Uuid::new_v4().simple().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}
