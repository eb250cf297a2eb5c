//! Running a script once.

use std::collections::BTreeMap;

use neuron_core::{Language, QuotaSpec, Result, SCRIPT, Script};
use serde::Deserialize;

use super::Caller;
use crate::call::Root;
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
        let modules = self.modules.into_iter().flatten();
        script.modules.extend(modules.map(|(name, source)| (name, source.into_bytes())));
        Ok(script)
    }
}

impl Caller {
    /// Anyone: runs a script once, through the same steps as a neuron.
    ///
    /// The value is `{"stdout", "stderr", "result"}`. An entry of `options.allow` that names a
    /// path or a host also declares it.
    pub async fn exec(&self, script: Script, options: CallOptions) -> CallResult {
        let request = match self.request(options) {
            Ok(request) => request,
            Err(error) => return error.into(),
        };
        let call = async {
            let packing = request.clone();
            let packed = request.blocking(move |host| {
                let input = script.input();
                Ok((host.0.registry.transient(script::pack(script, &packing)?)?, input))
            });
            let (neuron, input) = self.stop.guard(packed).await?;
            Ok(self.call(request.clone(), Root::Transient(neuron), input).await)
        };
        let result = CallResult { is_script: true, ..self.redact(call.await) };
        self.host.observed(request.sender(), SCRIPT, result)
    }
}
