//! What exactly an approval covers.

use neuron_core::{Error, ErrorClass, Result};
use neuron_policy::{Call, Reached, Stage};
use neuron_store::AuditEvent;
use serde_json::{Value, json};

use crate::report::traced;
use crate::{Approval, Governance};

impl Governance {
    /// A keyed hash of all that the person says yes to: the [`terms`] and the input.
    pub(super) async fn binding_of(&self, call: &Call<'_>) -> Result<[u8; 32]> {
        let input = self.hash_input(call.input).await?;
        let bound = [terms(call).to_string().as_bytes(), &input].concat();
        Ok(self.setup.key.mac("approval binding v2", &bound))
    }

    /// Audits, and returns the error for, a call that is not the one which was approved.
    pub(crate) async fn refuse_mismatch(
        &self,
        approval: &Approval,
        call: &Call<'_>,
    ) -> Result<Option<Error>> {
        let Approval { proposal, binding, .. } = approval;
        if *binding == self.binding_of(call).await?
            || *binding == self.first_binding_of(call).await?
        {
            return Ok(None);
        }
        let entry = AuditEvent::new("approval.outdated", self.now())
            .sender(&proposal.sender)
            .neuron(&proposal.neuron)
            .detail(json!({ "proposal": proposal.id }));
        self.record_or_log(traced(entry, proposal.trace.as_deref())).await;
        let message = format!(
            "the call is no longer what the proposal `{}` showed: a neuron, a path or the input has changed",
            proposal.id
        );
        Ok(Some(Error::new(ErrorClass::Approval, message).hint("make the call again")))
    }

    /// The binding of a proposal that the first release left pending, which parsed the input.
    async fn first_binding_of(&self, call: &Call<'_>) -> Result<[u8; 32]> {
        let (terms, input) = (terms(call), call.input.clone());
        let hashed = self.blocking(move |setup| {
            Ok(setup.key.mac("approval binding", format!("{terms}{}", input.value()).as_bytes()))
        });
        hashed.await
    }
}

/// The stage, the sender and their level, and every reachable version with its real paths and hosts.
fn terms(call: &Call<'_>) -> Value {
    let real = |paths: &[std::path::PathBuf]| sorted(paths.iter().map(|path| format!("{path:?}")));
    let stage = match call.stage {
        Stage::Run => json!("run"),
        Stage::Nested => json!("nested"),
        Stage::Commit(paths) => json!({ "commit": real(paths) }),
        Stage::Undo(paths) => json!({ "undo": real(paths) }),
        // The target's digest covers its quotas.
        Stage::Install { capabilities, may_call, name_is_new, .. } => {
            json!({ "install": [capabilities, may_call, name_is_new] })
        }
    };
    let callees = sorted(call.callees.iter().map(|callee| party(callee).to_string()));
    let mut terms =
        vec![stage, json!(call.sender), json!(call.autonomy), party(&call.target), json!(callees)];
    terms.extend(call.unreviewed_quotas.map(|quotas| json!(quotas)));
    terms.into()
}

fn party(reached: &Reached<'_>) -> Value {
    // `Debug`, unlike `Display`, tells apart paths that are not UTF-8.
    let effects = reached.needs.iter().map(|need| match need.effect.path() {
        Some(path) => format!("{}:{path:?}", need.effect.class()),
        None => need.effect.to_string(),
    });
    json!([reached.name, reached.digest(), reached.tool(), sorted(effects)])
}

fn sorted(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items
}
