//! Looking up what a root call runs, and getting the policy's ruling on it.

use std::sync::Arc;

use neuron_core::{ErrorClass, Json, Result};
use neuron_governance::Ruling;
use neuron_registry::Neuron;

use super::Invocation;
use crate::call::{BoundCall, CallTree};
use crate::capacity::Slot;
use crate::programs::Placement;
use crate::script;

impl Invocation {
    /// The neuron is looked up again after each wait: for the slot, and for its code to load.
    async fn load_with_code(&mut self, slot: &Slot) -> Result<Arc<Neuron>> {
        let host = &self.request.host;
        let neuron = match self.neuron.clone().filter(|_| !slot.was_waited_for) {
            Some(neuron) => neuron,
            None => self.root.load(host).await?,
        };
        let is_script = neuron.manifest().is_script();
        if !is_script && host.0.programs.is_loaded(&neuron) {
            return Ok(neuron);
        }
        let _compiler = host.0.capacity.compiler(self.request.account()).await?;
        if is_script {
            let placement = Placement::of(self.step.as_ref().map(|step| step.interpreter()));
            self.warnings.extend(Box::pin(script::check(&self.request, &neuron, placement)).await?);
        }
        host.0.programs.of(&neuron).await?;
        Box::pin(host.load_callees(&neuron)).await?;
        self.root.load(host).await
    }

    async fn bind(&mut self, slot: &Slot, input: Json) -> Result<(Arc<BoundCall>, Arc<Neuron>)> {
        let neuron = self.load_with_code(slot).await?;
        let (tree, target) = CallTree::resolve(self.request.clone(), neuron.clone()).await?;
        let call = BoundCall::of_root(tree, target, input).await?;
        call.find_exposure(self.step.as_ref().map(|step| step.sources()).unwrap_or_default())
            .await?;
        Ok((call, neuron))
    }

    /// Binds the call and has the policy decide. If another node turns out to have changed something
    /// that this one had not heard of, all of that is done once more.
    pub(super) async fn rule(
        &mut self,
        slot: &Slot,
    ) -> Result<(Arc<BoundCall>, Arc<Neuron>, Ruling)> {
        let (request, warned) = (self.request.clone(), self.warnings.len());
        let input = self.input.take().expect("a job is decided once");
        let (approval, struck_in) = self.approval.take().unzip();
        let (mut admission, struck_in) = (request.admission(None, approval), struck_in.flatten());
        loop {
            let seen = self.seen.take();
            match self.bind(slot, input.clone()).await {
                Ok((call, neuron)) => {
                    call.note_strike(struck_in.as_deref());
                    admission.hourly_limit = call.hourly_limit();
                    if let Some(ruling) = call.decide_unless_changed(&admission, seen).await? {
                        return Ok((call, neuron, ruling));
                    }
                }
                Err(error) if error.class == ErrorClass::Unavailable => return Err(error),
                Err(error) => {
                    if !request.host.0.governance.has_changed_since(seen.as_ref()).await? {
                        return Err(error);
                    }
                }
            }
            self.warnings.truncate(warned);
            self.neuron = Box::pin(self.root.load(&request.host)).await.ok();
        }
    }
}
