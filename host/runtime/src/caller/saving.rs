//! Turning a script that worked into a neuron.

use neuron_core::Role;

use super::Caller;
use crate::saving::{SavedScript, neuron_of_run};
use crate::{CallOptions, CallResult};

impl Caller {
    /// Anyone: asks to install one of this sender's recorded scripts, as [`Caller::create`] does.
    ///
    /// The run becomes the neuron's birth test, and the capabilities are those that it used.
    pub async fn save(&self, saved: SavedScript, options: CallOptions) -> CallResult {
        let prepare = async {
            self.authorize(Role::Agent).await?;
            let request = self.request(options.clone())?;
            self.stop.guard(Box::pin(neuron_of_run(&request, saved))).await
        };
        let (bundle, warnings) = match prepare.await {
            Ok(prepared) => prepared,
            Err(error) => return error.into(),
        };
        // The inputs default to the run's values, so the approval covers a call that repeats it.
        let options = CallOptions { first_input: Some("{}".to_owned()), ..options };
        let mut result = self.create(bundle, options).await;
        result.warnings.extend(warnings);
        result
    }
}
