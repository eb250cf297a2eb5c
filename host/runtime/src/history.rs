//! Acts on calls that are over.

use std::path::PathBuf;

use neuron_core::{Error, Result};
use neuron_policy::MicroEuros;
use neuron_registry::Call;
use neuron_registry::journal::{InvocationId, Journal};
use neuron_store::AuditEvent;
use serde_json::json;

use crate::{Host, Notes};

impl Host {
    /// The journal row of one of this sender's calls. Another's is as good as absent.
    pub fn own_call(&self, invocation: &str, sender: &str) -> Result<Call> {
        self.own_row(invocation.parse()?, sender).map(|(call, _)| call)
    }

    fn own_row(&self, id: InvocationId, sender: &str) -> Result<(Call, Journal)> {
        let found = self.registry().find_with_journal(id)?;
        let own = found.filter(|(call, _)| call.entry.sender == sender);
        own.ok_or_else(|| Error::not_found(format!("`{sender}` made no call `{id}`")))
    }

    /// Restores what one of this sender's calls changed, and returns the paths.
    ///
    /// If any has changed since, nothing is restored and the error is `conflict`.
    pub async fn undo(&self, invocation: &str, sender: &str) -> Result<Vec<PathBuf>> {
        let (id, sender) = (invocation.parse::<InvocationId>()?, sender.to_owned());
        self.changing(move |host| {
            let paths = host.0.ledger.undo(&id.to_string(), &sender)?;
            let event = AuditEvent::new("invocation.undone", host.clock().now()).sender(&sender);
            let event = event.detail(json!({ "invocation_id": id, "paths": paths.len() }));
            (host.workspace().audit().and_then(|audit| audit.record(event)))
                .map_err(|error| error.at("the undo took effect, but is not in the audit log"))?;
            Ok(paths)
        })
        .await
    }

    /// Whether what one of this sender's calls replaced is still kept for [`Host::undo`].
    pub fn can_undo(&self, invocation: &str, sender: &str) -> bool {
        self.0.ledger.can_undo(invocation, sender)
    }

    /// Attaches a goal, gaps or a cost to one of this sender's calls.
    ///
    /// A cost replaces the one in the journal, and the budget is charged for any increase.
    pub async fn annotate(&self, invocation: &str, sender: &str, notes: Notes) -> Result<()> {
        self.annotate_with(invocation, sender, notes, true).await
    }

    /// As [`Host::annotate`], but without `charges_cost` a cost is only journalled.
    pub async fn annotate_with(
        &self,
        invocation: &str,
        sender: &str,
        notes: Notes,
        charges_cost: bool,
    ) -> Result<()> {
        let (id, sender) = (invocation.parse::<InvocationId>()?, sender.to_owned());
        self.changing(move |host| {
            let annotation = notes.annotation(&host.0.input_key)?;
            let (call, journal) = host.own_row(id, &sender)?;
            journal.annotate(id, &annotation)?;
            let before = MicroEuros::from_eur(call.entry.cost_cents / 100.0)?;
            match notes.cost()?.filter(|cost| charges_cost && *cost > before) {
                Some(cost) => {
                    host.governance().report_cost(MicroEuros(cost.0 - before.0)).map(drop)
                }
                None => Ok(()),
            }
        })
        .await
    }
}
