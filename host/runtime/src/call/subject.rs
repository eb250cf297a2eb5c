//! One call as the policy sees it.

use std::sync::Arc;

use neuron_core::{Json, Result};
use neuron_files::View;
use neuron_governance::{Approval, Ruling};
use neuron_policy::{Call, Need, Stage};

use super::Paused;
use super::chain::{Chain, Pinned};
use crate::contract;

/// A target with its input, and its capabilities for that input.
pub(crate) struct Subject {
    pub chain: Arc<Chain>,
    pub pinned: Pinned,
    pub input: Json,
    /// Describes a path that the input names but the caller cannot reach, and so was not granted.
    pub withheld: Option<String>,
}

impl Subject {
    /// Validates the input and resolves its paths. `caller` is the files of a calling neuron.
    pub fn new(
        chain: Arc<Chain>,
        mut pinned: Pinned,
        input: Json,
        caller: Option<&View>,
    ) -> Result<Arc<Self>> {
        let mut withheld = None;
        let mut links = std::mem::take(&mut pinned.links);
        let needs = match pinned.manifest() {
            Some(manifest) => {
                contract::check_input(manifest, &input)?;
                contract::input_needs(manifest, &input, |path| match caller {
                    Some(caller) => caller.trace(path, &mut links),
                    None => chain.anchors.trace_given(path, &mut links),
                })?
            }
            None => contract::check_shape(&input).map(|()| Vec::new())?,
        };
        pinned.links = links;
        for need in needs {
            match (caller, contract::file_access(&need.effect)) {
                (Some(caller), Some((access, path))) if !caller.reaches(access, path) => {
                    let within = caller
                        .grants()
                        .iter()
                        .filter(|grant| grant.access() == access && grant.path().starts_with(path));
                    for grant in within {
                        let effect =
                            need.effect.clone().resolved(|_| Ok(grant.path().to_owned()))?;
                        pinned.needs.push(Need { effect, field: need.field.clone() });
                    }
                    // Not by its real path, which would tell the guests where any link leads.
                    let field = need.field.as_deref().unwrap_or_default();
                    withheld = Some(format!("`{access}` on what it passes as `{field}`"));
                }
                _ => pinned.needs.push(need),
            }
        }
        Ok(Arc::new(Self { chain, pinned, input, withheld }))
    }

    /// Puts the question for `stage` to `judge`.
    pub fn ask<T>(&self, stage: Stage<'_>, judge: impl FnOnce(&Call<'_>) -> T) -> T {
        let options = &self.chain.options;
        let callees: Vec<_> = match stage {
            // The root's decision covered them.
            Stage::Nested => Vec::new(),
            _ => self.chain.callees().map(Pinned::reached).collect(),
        };
        judge(&Call {
            stage,
            claimed_sender: options.claimed_sender.as_deref(),
            autonomy: options.autonomy,
            trace: options.trace.as_deref(),
            provenance: options.provenance,
            callees: &callees,
            allow: &self.chain.allow,
            struck_in: self.chain.struck_in.get().map(String::as_str),
            ..Call::new(&options.sender, self.pinned.reached(), &self.input)
        })
    }

    pub fn hourly_limit(&self) -> Option<u32> {
        self.pinned.manifest()?.quotas.max_invocations_per_hour
    }

    /// Decides on this thread if that needs no storage, and on a blocking one otherwise.
    pub async fn decide(
        self: &Arc<Self>,
        stage: Stage<'static>,
        approval: Option<Box<Approval>>,
    ) -> Result<Ruling> {
        let host = &self.chain.host;
        if approval.is_none()
            && let Some(pass) =
                self.ask(stage, |call| host.governance().try_admit(call, self.hourly_limit()))
        {
            return Ok(Ruling::Allowed(pass));
        }
        let subject = self.clone();
        host.blocking(move |_| subject.decide_now(stage, approval)).await
    }

    /// Decides, waiting for storage. `approval` is a proposal that was just consumed for this call.
    pub fn decide_now(&self, stage: Stage<'_>, approval: Option<Box<Approval>>) -> Result<Ruling> {
        let governance = self.chain.host.governance();
        self.note_strike(approval.as_deref().and_then(Paused::struck_in));
        let ruling = self.ask(stage, |call| match approval {
            Some(approval) => governance.resume(*approval, call, self.hourly_limit()),
            None => governance.admit(call, self.hourly_limit()),
        })?;
        if let Ruling::Allowed(pass) = &ruling {
            self.note_strike(pass.decision.strikes());
        }
        Ok(ruling)
    }

    fn note_strike(&self, scope: Option<&str>) {
        if let Some(scope) = scope {
            self.chain.struck_in.get_or_init(|| scope.to_owned());
        }
    }
}
