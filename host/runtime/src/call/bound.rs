//! A call whose input has been checked, as the policy sees it.

use std::sync::Arc;

use neuron_core::{Effect, Json, Result};
use neuron_files::{Changes, View};
use neuron_governance::{Admission, Approval, Revision, Ruling};
use neuron_net::Permissions;
use neuron_policy::{Call, Need, Reached, Stage};

use super::tree::{CallTree, Target};
use crate::contract;

/// Checking a larger input would hold up the other tasks of an async worker.
const CHECKED_IN_PLACE_BYTES: usize = 256 << 10;

/// A target with its input, and its capabilities for that input.
pub(crate) struct BoundCall {
    pub tree: Arc<CallTree>,
    pub target: Target,
    pub input: Json,
    /// What the journal keeps of the input.
    pub input_hash: [u8; 32],
    /// Describes a path or a host that the input names but that was not granted, because the caller
    /// cannot reach it.
    pub withheld: Option<String>,
}

/// What a calling neuron can reach, which is the most that an input can give its callee.
#[derive(Clone, Copy)]
pub(super) struct Reach<'a> {
    pub files: &'a View,
    pub network: &'a Permissions,
}

impl Reach<'_> {
    /// The parts of `wanted` that lie within this reach.
    fn narrow(self, wanted: &Effect) -> Result<Vec<Effect>> {
        let Some((access, path)) = contract::file_access(wanted) else {
            return Ok(self.network.shared_part(wanted));
        };
        if self.files.reaches(access, path) {
            return Ok(vec![wanted.clone()]);
        }
        (self.files.grants().iter())
            .filter(|grant| grant.access() == access && grant.path().starts_with(path))
            .map(|grant| wanted.clone().resolved(|_| Ok(grant.path().to_owned())))
            .collect()
    }
}

impl BoundCall {
    /// As [`BoundCall::new`], for a root call. A large input is checked off the async workers.
    pub async fn of_root(tree: Arc<CallTree>, target: Target, input: Json) -> Result<Arc<Self>> {
        if input.text().len() <= CHECKED_IN_PLACE_BYTES {
            return Self::new(tree, target, input, None);
        }
        let request = tree.request.clone();
        request
            .host
            .parsing_for(request.account(), move || Self::new(tree, target, input, None))
            .await
    }

    /// A root call whose input is not known yet. It can be judged, but not run.
    pub fn without_input(tree: Arc<CallTree>, target: Target) -> Arc<Self> {
        let input = serde_json::json!({}).into();
        Arc::new(Self { tree, target, input, input_hash: [0; 32], withheld: None })
    }

    /// Validates the input and resolves its paths and hosts.
    pub(super) fn new(
        tree: Arc<CallTree>,
        mut target: Target,
        mut input: Json,
        caller: Option<Reach<'_>>,
    ) -> Result<Arc<Self>> {
        let mut withheld = None;
        let mut links = std::mem::take(&mut target.links);
        let needs = match target.manifest() {
            Some(manifest) => {
                if caller.is_none() && tree.request.is_resumed {
                    contract::check_input(manifest, &input)?;
                } else if caller.is_none() && tree.request.options.from_model {
                    input = contract::accept_from_model(manifest, input)?;
                } else {
                    input = contract::accept_input(manifest, input)?;
                }
                contract::input_needs(manifest, &input, |path| match caller {
                    Some(caller) => caller.files.trace(path, &mut links),
                    None => tree.anchors.trace_given(path, &mut links),
                })?
            }
            None => contract::check_shape(&input).map(|()| Vec::new())?,
        };
        target.links = links;
        for need in needs {
            let Some(caller) = caller else {
                target.needs.push(need);
                continue;
            };
            let parts = caller.narrow(&need.effect)?;
            if !parts.contains(&need.effect) {
                // Name the field and not the real path, which would tell the guests where a link
                // leads.
                let (class, field) =
                    (need.effect.class(), need.field.as_deref().unwrap_or_default());
                withheld = Some(format!("`{class}` on what it passes as `{field}`"));
            }
            let field = &need.field;
            target
                .needs
                .extend(parts.into_iter().map(|effect| Need { effect, field: field.clone() }));
        }
        let mut canonical = Vec::with_capacity(input.text().len());
        input.write_canonical(&mut canonical);
        let input_hash = tree.request.host.0.input_key.mac("input", &canonical);
        Ok(Arc::new(Self { tree, target, input, input_hash, withheld }))
    }

    /// What the policy is asked at `stage`. `callees` comes from [`BoundCall::callees`].
    pub fn question<'a>(&'a self, stage: Stage<'a>, callees: &'a [Reached<'a>]) -> Call<'a> {
        let unreviewed = self
            .target
            .manifest()
            .filter(|it| it.is_script() && !self.tree.request.is_by_operator());
        let exposure = self.tree.exposure.get();
        Call {
            // A neuron's quotas were judged at its install.
            unreviewed_quotas: unreviewed
                .filter(|_| matches!(stage, Stage::Run))
                .map(|script| &script.quotas),
            // The root's decision covered all that a nested call can reach.
            callees: if matches!(stage, Stage::Nested) { &[] } else { callees },
            allow: &self.tree.allow,
            approved: self.tree.first_call.get().map_or(&[], Vec::as_slice),
            sources: exposure.map_or(&[], |it| &it.sources[..]),
            reviewed: exposure.map_or(&[], |it| &it.reviewed[..]),
            struck_in: self.tree.struck_in.get().map(String::as_str),
            ..self.tree.request.question(stage, self.target.reached(), &self.input)
        }
    }

    pub fn callees(&self) -> Vec<Reached<'_>> {
        self.tree.callees().map(Target::reached).collect()
    }

    pub fn hourly_limit(&self) -> Option<u32> {
        self.target.manifest()?.quotas.max_invocations_per_hour
    }

    /// Has the policy decide. `approval` is a proposal that was just spent on this call.
    pub async fn decide(&self, stage: Stage<'_>, approval: Option<Approval>) -> Result<Ruling> {
        let callees = self.callees();
        let question = self.question(stage, &callees);
        let ruling = self.tree.request.admit(&question, self.hourly_limit(), approval).await?;
        Ok(self.noting(ruling))
    }

    /// Has the policy decide the run of a root call, unless the store has changed since `seen`.
    pub async fn decide_unless_changed(
        &self,
        admission: &Admission<'_>,
        seen: Option<Revision>,
    ) -> Result<Option<Ruling>> {
        let (callees, governance) = (self.callees(), &self.tree.request.host.0.governance);
        let question = self.question(Stage::Run, &callees);
        let ruling = governance.admit_unless_changed(&question, admission, seen).await?;
        Ok(ruling.map(|ruling| self.noting(ruling)))
    }

    fn noting(&self, ruling: Ruling) -> Ruling {
        if let Ruling::Allowed(pass) = &ruling {
            self.note_strike(pass.decision.strikes());
            self.tree.first_call.get_or_init(|| pass.first_call.clone());
        }
        ruling
    }

    /// Has the policy decide whether the change that this call staged may be committed.
    pub async fn decide_commit(&self, changes: &Changes) -> Result<Ruling> {
        let (paths, callees) = (changes.paths(), self.callees());
        let mut question = self.question(Stage::Commit(&paths), &callees);
        if changes.may_have_no_undo() {
            // Ignore the approval of an install, which covered only changes that can be undone.
            (question.may_have_no_undo, question.approved) = (true, &[]);
        }
        self.tree.request.admit(&question, self.hourly_limit(), None).await
    }

    /// Notes the scope toward whose escalation this call was counted.
    pub fn note_strike(&self, scope: Option<&str>) {
        if let Some(scope) = scope {
            self.tree.struck_in.get_or_init(|| scope.to_owned());
        }
    }
}
