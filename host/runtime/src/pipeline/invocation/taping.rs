//! Whether a root call is recorded, and storing its recording.

use neuron_core::{Json, Quotas, Result};
use neuron_registry::Neuron;
use neuron_sandbox::{Tape, Taping};

use super::Invocation;
use crate::recording::Recording;
use crate::{CallOptions, recent_runs};

impl Invocation {
    /// Whether the call is recorded for a replay. A step that continues from earlier ones is not,
    /// since it cannot be replayed without them.
    fn is_recorded(&self) -> bool {
        let is_wanted = self.request.options.record || self.request.host.0.record_calls;
        is_wanted && !self.step.as_ref().is_some_and(|step| step.is_continuation())
    }

    pub(super) fn taping(&mut self) -> Taping {
        let CallOptions { record, savable, .. } = self.request.options;
        if self.is_recorded() {
            return Taping::Record;
        }
        if record {
            self.warnings.push("a step that has earlier steps' variables is not recorded".into());
        }
        if savable { Taping::RecordUpTo(recent_runs::MAX_TAPE_BYTES) } else { Taping::Off }
    }

    /// Begins to store the recording, so that the call waits for it and for its row at one time.
    pub(super) fn keep_recording(
        &mut self,
        neuron: &Neuron,
        quotas: Quotas,
        value: &Result<Json>,
        tape: Tape,
    ) {
        let (host, id, is_recorded) = (self.request.host.clone(), self.id, self.is_recorded());
        if !is_recorded && value.is_err() {
            return;
        }
        let recording =
            Recording::new(neuron, self.request.sender(), quotas, value, self.usage.fuel);
        self.saving = Some(tokio::task::spawn_blocking(move || match is_recorded {
            true => recording.save(&host, id, &tape),
            false => recording.save_as_recent(&host, id, &tape),
        }));
    }
}
