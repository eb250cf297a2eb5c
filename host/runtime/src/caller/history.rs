//! Calls that are over: their journal rows, notes on them, undo and replay.

use neuron_core::{Bundle, Error, ErrorClass, Result, Role, text};
use neuron_insight::JournalRow;
use neuron_policy::MicroEuros;
use neuron_registry::journal::{Entry, Filter, InvocationId, Journal};

use super::Caller;
use crate::nodes::{Act, SentResult};
use crate::pipeline::{Records, Undo, execute};
use crate::request::report_cost;
use crate::{CallOptions, CallResult, Host, Notes, Replay};

impl Caller {
    /// Anyone: the journal row of one of this sender's calls.
    pub async fn invocation(&self, id: &str) -> Result<JournalRow> {
        let (id, sender) = (id.parse()?, self.sender().to_owned());
        self.query(Role::Agent, move |host| Ok(host.own_call(id, &sender)?.0)).await
    }

    /// Anyone: the calls of a trace, oldest first. The operator may list one sender's, or all.
    pub async fn trace(&self, id: &str, sender: Option<&str>) -> Result<Vec<JournalRow>> {
        let (id, sender) = (id.to_owned(), self.scope(sender)?.map(str::to_owned));
        self.query(Role::Agent, move |host| host.insight().trace(&id, sender.as_deref())).await
    }

    /// Operator: one neuron's calls, newest first.
    pub async fn journal(&self, name: &str, filter: Filter) -> Result<Vec<Entry>> {
        let name = name.to_owned();
        self.query(Role::Operator, move |host| host.0.registry.journal(&name)?.query(&filter)).await
    }

    /// Operator: the calls of all neurons.
    pub async fn calls(&self, filter: Filter) -> Result<Vec<JournalRow>> {
        self.query(Role::Operator, move |host| host.insight().calls(&filter)).await
    }

    /// Anyone: attaches a goal, gaps or a cost to one of this sender's calls.
    ///
    /// A cost replaces the one in the journal. The budget is charged for any increase, unless the
    /// policy does not take this sender's word.
    pub async fn annotate(&self, invocation: &str, notes: Notes) -> Result<()> {
        let (id, sender, cost) = (invocation.parse()?, self.sender().to_owned(), notes.cost()?);
        let annotate = move |host: &Host, _: &_| {
            let (row, journal) = host.own_call(id, &sender)?;
            journal.annotate(id, &notes.annotation(&host.0.input_key)?)?;
            MicroEuros::from_eur(row.entry.cost_cents / 100.0)
        };
        let before = self.change(Role::Agent, annotate).await?;
        let Some(cost) = cost.filter(|cost| *cost > before) else { return Ok(()) };
        match report_cost(&self.host, self.actor(), MicroEuros(cost.0 - before.0)).await {
            Err(error) if error.class != ErrorClass::Policy => Err(error),
            _ => Ok(()),
        }
    }

    /// Anyone: restores what one of this sender's calls changed. The value is `{"restored": [paths]}`.
    ///
    /// If a path has changed since, nothing is restored and the error is `conflict`. The policy
    /// judges an agent's undo as a write of those paths, and may ask a person.
    #[tracing::instrument(name = "undo", skip_all, fields(invocation = &*text::excerpt(invocation, 128)))]
    pub async fn undo(&self, invocation: &str) -> CallResult {
        let undo = async {
            let Some(node) = self.other_node_of_call(invocation).await? else {
                return Ok(self.undo_here(invocation).await);
            };
            let act = Act::Undo { invocation: invocation.to_owned() };
            self.forward::<SentResult>(&node, act).await?.into_result()
        };
        undo.await.unwrap_or_else(CallResult::from)
    }

    pub(super) async fn undo_here(&self, invocation: &str) -> CallResult {
        let undo = async {
            self.authorize(Role::Agent).await?;
            let job =
                Undo::new(self.request(CallOptions::sent_by(self.sender()))?, invocation.parse()?);
            Ok(Box::pin(execute(job, &self.stop, Records::new(&self.host))).await)
        };
        self.redact(undo.await)
    }

    /// Anyone: whether what one of this sender's calls replaced is still kept for [`Caller::undo`].
    pub async fn can_undo(&self, invocation: &str) -> Result<bool> {
        let (id, sender) = (invocation.to_owned(), self.sender().to_owned());
        if let Some(node) = self.other_node_of_call(invocation).await? {
            let act = Act::Undoable { calls: vec![(id, sender)] };
            return Ok(!self.forward::<Vec<String>>(&node, act).await?.is_empty());
        }
        self.query(Role::Agent, move |host| Ok(host.0.ledger.can_undo(&id, &sender))).await
    }

    /// Operator: runs one of this sender's recorded calls again, on its neuron or `against` another.
    ///
    /// Every reply comes from the recording, so nothing is decided, written, sent or journalled.
    pub async fn replay(&self, invocation: &str, against: Option<Bundle>) -> Result<Replay> {
        self.authorize(Role::Operator).await?;
        let replay = self.host.replay_recording(invocation, self.sender(), against);
        self.stop.guard(Box::pin(replay)).await
    }

    /// Operator: one of this sender's recorded calls as an entry for `birth.yaml`.
    ///
    /// It holds the input and all that the call read, so look it over before sharing it.
    pub async fn replay_as_test(&self, invocation: &str) -> Result<String> {
        self.authorize(Role::Operator).await?;
        self.stop.guard(Box::pin(self.host.recording_as_test(invocation, self.sender()))).await
    }
}

impl Host {
    /// One of `sender`'s calls, with its journal. Another sender's call is reported as not found.
    pub(crate) fn own_call(&self, id: InvocationId, sender: &str) -> Result<(JournalRow, Journal)> {
        let own =
            self.insight().find_with_journal(id)?.filter(|(row, _)| row.entry.sender == sender);
        own.ok_or_else(|| Error::not_found(format!("`{sender}` made no call `{id}`")))
    }
}
