//! Deciding what running code is about to do, and asking a person if the policy says so.

use neuron_core::{ErrorClass, Result};
use neuron_governance::{Continuation, Pass, Ruling};
use neuron_policy::{Call, Reached, Verdict};
use serde_json::json;

use super::{CallTree, Target};
use crate::pipeline::{PlaceInLine, sources};

impl CallTree {
    /// Admits something that running code is about to do. If the policy asks, the code waits for
    /// the answer; a no or an expiry is an error of class `approval`.
    ///
    /// `shown` gives what the approver sees beyond the decision and the question's input.
    pub async fn admit_use(
        &self,
        place: Option<PlaceInLine<'_>>,
        question: &Call<'_>,
        hourly_limit: Option<u32>,
        shown: impl Fn() -> Continuation,
    ) -> Result<Pass> {
        match self.request.admit(question, hourly_limit, None).await? {
            Ruling::Allowed(pass) => Ok(pass),
            ruling => {
                Box::pin(self.wait_if_asked(place, ruling, question, hourly_limit, shown)).await
            }
        }
    }

    /// The rest of [`CallTree::admit_use`], after the policy's first ruling.
    pub async fn wait_if_asked(
        &self,
        mut place: Option<PlaceInLine<'_>>,
        first: Ruling,
        question: &Call<'_>,
        hourly_limit: Option<u32>,
        shown: impl Fn() -> Continuation,
    ) -> Result<Pass> {
        let request = &self.request;
        let (mut first, mut turn, mut approval) = (Some(first), None, None);
        loop {
            let ruling = match first.take() {
                Some(ruling) => ruling,
                None => request.admit(question, hourly_limit, approval.take()).await?,
            };
            let decision = match ruling {
                Ruling::Allowed(pass) => return Ok(pass),
                Ruling::Denied(error) => return Err(error),
                Ruling::Ask(decision) => decision,
            };
            let turn = match &mut turn {
                Some(turn) => turn,
                None => turn.insert(request.questions.turn(place.take()).await),
            };
            // The answer to an earlier question may have settled this one too.
            if request.host.0.governance.decide_again(question).await?.verdict != Verdict::Ask {
                continue;
            }
            let shown = self.with_code(shown());
            approval = Some(Box::pin(turn.ask(request, question, &decision, shown)).await?);
            if !self.root.manifest().is_script()
                && let Err(error) = request.host.neuron(self.root.name()).await
                && (error.class != ErrorClass::NotFound || !request.is_by_operator())
            {
                // The neuron was quarantined or removed while it waited. Only the operator may run
                // a neuron that is not installed.
                return Err(error);
            }
        }
    }

    /// The versions of all the code in this call, to which a grant for one of its uses is bound.
    pub fn versions(&self) -> Vec<Reached<'_>> {
        let neurons = [&self.root].into_iter().chain(self.callees().filter_map(Target::as_neuron));
        neurons
            .map(|neuron| Reached {
                name: neuron.name(),
                kind: neuron_policy::Kind::Neuron(neuron.digest()),
                needs: &[],
            })
            .collect()
    }

    fn with_code(&self, mut shown: Continuation) -> Continuation {
        let (bundle, manifest) = (self.root.bundle(), self.root.manifest());
        shown.payload = json!({ "is_script": manifest.is_script() });
        shown.preview["called_by"] = self.root.name().into();
        if let Some(script) = bundle.script() {
            shown.preview["sources"] = sources::of_script(bundle, script, manifest);
        }
        shown
    }
}
