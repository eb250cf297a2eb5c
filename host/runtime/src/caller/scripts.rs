//! Running a script once.

use std::collections::BTreeMap;

use neuron_core::{Language, QuotaSpec, Result, Role, SCRIPT, Script};
use serde::Deserialize;

use super::Caller;
use crate::call::Root;
use crate::kept::{KeptStep, Owner};
use crate::pipeline::Invocation;
use crate::{CallOptions, CallResult, script};

/// A script as JSON describes it, for the interfaces that speak JSON.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptFields {
    /// Its source.
    pub code: String,
    /// The name of its language.
    pub language: Option<String>,
    args: Option<Vec<String>>,
    stdin: Option<String>,
    capabilities: Option<Vec<String>>,
    quotas: Option<QuotaSpec>,
    modules: Option<BTreeMap<String, String>>,
    keep: Option<bool>,
    restart: Option<bool>,
}

impl ScriptFields {
    /// The script of `code`.
    pub fn into_script(mut self) -> Result<Script> {
        let script = Script::new(std::mem::take(&mut self.code));
        self.apply_to(script)
    }

    /// `script`, with all these fields but `code`.
    pub fn apply_to(self, mut script: Script) -> Result<Script> {
        if let Some(name) = &self.language {
            script.language = Language::named(name)?;
        }
        script.args = self.args.unwrap_or_default();
        script.stdin = Some(self.stdin.unwrap_or_default());
        script.capabilities = self.capabilities.unwrap_or_default();
        script.quotas = self.quotas.unwrap_or_default();
        (script.keep, script.restart) = (self.keep == Some(true), self.restart == Some(true));
        let modules = self.modules.into_iter().flatten();
        script.modules.extend(modules.map(|(name, source)| (name, source.into_bytes())));
        Ok(script)
    }
}

impl Caller {
    /// Anyone: runs a script once, through the same steps as a neuron.
    ///
    /// The value is `{"stdout", "stderr", "result"}`. An entry of `options.allow` that names a
    /// path or a host also declares it. With [`Script::keep`], it is this session's next step.
    pub async fn exec(&self, script: Script, options: CallOptions) -> CallResult {
        if (script.keep || script.restart) && self.shares_session() {
            match Box::pin(self.route_step(&script, &options)).await {
                Ok(None) => {}
                Ok(Some(result)) => return result,
                Err(error) => return CallResult { is_script: true, ..error.into() },
            }
        }
        self.exec_here(script, options).await
    }

    pub(super) async fn exec_here(&self, mut script: Script, options: CallOptions) -> CallResult {
        let request = match self.request(options) {
            Ok(request) => request,
            Err(error) => return error.into(),
        };
        let owner = Owner { session: self.session().clone(), sender: request.sender().to_owned() };
        let call = async {
            let mut step = None;
            if script.keep || script.restart {
                self.authorize(Role::Agent).await?;
                let begun = self.stop.guard(KeptStep::begin(&request, owner.clone(), &mut script));
                step = Some(begun.await?).filter(|_| script.keep);
            }
            let packing = request.clone();
            let packed = request.blocking(move |host| {
                let input = script.input();
                Ok((host.0.registry.transient(script::pack(script, &packing)?)?, input))
            });
            let (neuron, input) = self.stop.guard(packed).await?;
            let notice = step.as_ref().map(KeptStep::wait_notice);
            let job = Invocation::new(request.clone(), Root::Transient(neuron), input);
            let mut result = self.execute(job.with_step(step)).await;
            match notice {
                Some(notice) => notice.give(&result),
                None => self.host.0.kept.point_out(&owner, &mut result),
            }
            Ok(result)
        };
        let result = CallResult { is_script: true, ..self.redact(call.await) };
        self.host.observed(request.sender(), SCRIPT, result)
    }

    /// Anyone: frees the variables that this session's scripts have kept.
    pub fn forget_variables(&self) {
        self.host.0.kept.forget(self.session());
        self.forget_variables_elsewhere();
    }
}
