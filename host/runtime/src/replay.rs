//! Runs a recorded call again without touching the world.

use std::sync::Arc;

use neuron_core::{Bundle, Json, Result};
use neuron_files::View;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{Allowance, Call, Entry, NoServices, Process, Tape, Taping, Usage};
use serde::Serialize;

use crate::recording::Recording;
use crate::result::Ending;
use crate::{CallResult, Host, contract};

/// A replayed call, beside the recorded one.
#[derive(Clone, Debug, Serialize)]
pub struct Replay {
    /// What the replay gave.
    #[serde(flatten)]
    pub result: CallResult,
    /// Whether it gave the recorded value, or an error of the recorded class.
    pub same_result: bool,
    /// Whether it burned the recorded fuel.
    pub same_fuel: bool,
    /// What the recorded call gave, with its fuel.
    pub recorded: CallResult,
}

impl Host {
    /// Runs one of this sender's recorded calls again, on the recorded neuron or `against` another.
    ///
    /// Every reply comes from the recording, so nothing is decided, written, sent or journalled.
    #[tracing::instrument(skip_all, fields(invocation = &*neuron_core::text::excerpt(invocation, 128)))]
    pub(crate) async fn replay_recording(
        &self,
        invocation: &str,
        sender: &str,
        against: Option<Bundle>,
    ) -> Result<Replay> {
        let (id, recording, tape) = self.recording(invocation, sender).await?;
        let in_force = self.0.governance.in_force().await?;
        let taping = if against.is_some() { Taping::Replay } else { Taping::Rerun };
        let (bundle, recorded_quotas) = match against {
            Some(bundle) => (self.locked(bundle, sender, false).await?, None),
            None => (recording.bundle()?, Some(recording.quotas.resolve())),
        };
        let written = bundle.manifest()?;
        let quotas = recorded_quotas
            .unwrap_or_else(|| written.quotas.capped(in_force.policy.quota_ceilings()));
        let slot = self.0.capacity.slot(sender, quotas.ram_bytes).await?;
        let rules = recorded_quotas.is_none().then(|| in_force.policy.writing_rules());
        let compiled = self.0.programs.compile(&bundle, &written, rules).await?;
        let manifest = compiled.manifest_of(&bundle)?;
        let mut input = Json::parse(tape.input())?;
        // The recorded neuron gets exactly the recorded input. Another neuron may add its own
        // defaults.
        if recorded_quotas.is_none() {
            input = contract::accept_input(&manifest, input)?;
        }
        let call = Call {
            input: input.text(),
            entry: Entry::Run,
            allowance: Allowance::new(&slot.limit(quotas)),
            files: View::new(
                self.0.anchors.clone(),
                in_force.forbidden.clone(),
                Vec::new(),
                &self.0.ledger,
            ),
            services: NoServices,
            tape: taping(Arc::new(tape)),
        };
        let mut usage = Usage::default();
        let process = Process { is_script: manifest.runs_as_script(), ..Process::default() };
        let mut ran = compiled.program.run_as(&process, call, &mut usage).await;
        let value = contract::value_of(&manifest, &mut ran);

        let before = recording.ending.and_then(Json::parse);
        let same_result = value.as_ref().map_err(|error| error.class)
            == before.as_ref().map_err(|error| error.class);
        Ok(Replay {
            same_result,
            same_fuel: usage.fuel == recording.fuel,
            result: CallResult {
                invocation_id: id.to_string(),
                logs: ran.logs,
                is_script: process.is_script,
                usage,
                ..CallResult::new(value.map(Ending::Value))
            },
            recorded: CallResult {
                usage: Usage { fuel: recording.fuel, ..Usage::default() },
                ..CallResult::new(before.map(Ending::Value))
            },
        })
    }

    pub(crate) async fn recording(
        &self,
        invocation: &str,
        sender: &str,
    ) -> Result<(InvocationId, Recording, Tape)> {
        let (id, sender) = (invocation.parse()?, sender.to_owned());
        let (recording, tape) =
            self.blocking(move |host| Recording::load(host, id, &sender)).await?;
        Ok((id, recording, tape))
    }
}
