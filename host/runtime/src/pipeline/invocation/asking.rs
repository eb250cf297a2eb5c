//! A root call whose change has to wait for a person's answer.

use futures_util::FutureExt;
use neuron_core::{Context, Outcome};
use neuron_governance::Continuation;
use neuron_policy::{Decision, Stage};

use super::{Invocation, StagedCall};
use crate::pipeline::resumption::{Next, propose_call};
use crate::pipeline::{Exit, ParkedChange};

impl Invocation {
    /// Keeps the change on the disk, and asks a person about it.
    pub(super) fn ask_to_commit(&mut self, staged: StagedCall, decision: Decision) -> Exit {
        let StagedCall { call, value, changes, requests_sent, .. } = staged;
        let mut row = self.row.take().expect("a call that has run has a row");
        // The logs could reveal a result that still awaits approval, so they wait with it.
        let (logs, usage) = (std::mem::take(&mut self.logs), self.usage);
        let ask = async move {
            // Write the row before the proposal can be answered, since the answer amends the row.
            row.write_ahead(Ok(Outcome::ApprovalRequired)).await?;
            let (host, row_id) = (&call.tree.request.host, row.id());
            let proposed = async {
                let (paths, staged_bytes) = (changes.paths(), changes.staged_bytes());
                let (preview, parked) = (call.tree.request)
                    .blocking(move |host| {
                        Ok((changes.preview()?, ParkedChange::new(host, changes, row_id)?))
                    })
                    .await?;
                let shown = Continuation {
                    preview: serde_json::to_value(preview)
                        .host_context(|| "cannot store the preview")?,
                    requests_sent,
                    staged: Some(parked.name()?),
                    staged_bytes,
                    ..Continuation::default()
                };
                let next =
                    Next::Commit { parked: parked.clone(), value: value.into_text(), logs, usage };
                let proposed =
                    propose_call(&call, Stage::Commit(&paths), &decision, next, shown).await;
                if proposed.is_err() {
                    parked.discard(host).await;
                }
                proposed
            };
            let proposed = proposed.await;
            match &proposed {
                Ok(_) => host.note_call_of(&call, Outcome::ApprovalRequired).await,
                Err(error) => row.finish(Err(error)).await?,
            }
            proposed
        };
        Exit::Ask(ask.boxed())
    }
}
