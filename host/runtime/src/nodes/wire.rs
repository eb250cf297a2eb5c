//! Results and scripts in a form that loses nothing on its way to another node.

use std::collections::BTreeMap;
use std::time::Duration;

use neuron_core::birth::Content;
use neuron_core::{Error, Json, Language, Outcome, QuotaSpec, Result, Script};
use neuron_files::Preview;
use neuron_governance::{Grantable, Proposal};
use neuron_sandbox::{Log, Usage};
use serde::{Deserialize, Serialize};

use crate::programs::preparation_timeout;
use crate::{CallOptions, CallResult, PendingProposal};

/// A [`CallResult`], with the fields that its public shape leaves out.
#[derive(Serialize, Deserialize)]
pub(crate) struct SentResult {
    outcome: Outcome,
    /// As text, since a value of `null` would read as no value.
    value: Option<String>,
    error: Option<Error>,
    proposal: Option<(Proposal, Grantable, String)>,
    changes: Option<Preview>,
    invocation_id: String,
    trace_id: String,
    logs: Vec<Log>,
    usage: Usage,
    warnings: Vec<String>,
    has_run: bool,
    is_script: bool,
}

impl SentResult {
    pub fn of(result: CallResult) -> Self {
        let proposal = result.proposal.map(|pending| {
            let PendingProposal { mut proposal, hint } = *pending;
            let grantable = std::mem::take(&mut proposal.grantable);
            (proposal, grantable, hint)
        });
        Self {
            outcome: result.outcome,
            value: result.value.map(Json::into_text),
            error: result.error,
            proposal,
            changes: result.changes,
            invocation_id: result.invocation_id,
            trace_id: result.trace_id,
            logs: result.logs,
            usage: result.usage,
            warnings: result.warnings,
            has_run: result.has_run,
            is_script: result.is_script,
        }
    }

    pub fn into_result(self) -> Result<CallResult> {
        let proposal = self.proposal.map(|(proposal, grantable, hint)| {
            Box::new(PendingProposal { proposal: Proposal { grantable, ..proposal }, hint })
        });
        Ok(CallResult {
            ok: self.outcome == Outcome::Success,
            outcome: self.outcome,
            value: self.value.map(Json::parse).transpose()?,
            error: self.error,
            proposal,
            changes: self.changes,
            invocation_id: self.invocation_id,
            trace_id: self.trace_id,
            logs: self.logs,
            usage: self.usage,
            warnings: self.warnings,
            has_run: self.has_run,
            is_script: self.is_script,
        })
    }
}

/// A [`Script`], and how it is to be run.
#[derive(Serialize, Deserialize)]
pub(crate) struct SentStep {
    source: Content,
    is_text: bool,
    language: String,
    file_name: Option<String>,
    args: Vec<String>,
    stdin: Option<String>,
    capabilities: Vec<String>,
    quotas: QuotaSpec,
    modules: BTreeMap<String, Content>,
    keep: bool,
    restart: bool,
    options: CallOptions,
    from_model: bool,
    /// See [`with_preparation_timeout`](crate::with_preparation_timeout).
    pub preparation_timeout: Option<Duration>,
}

impl SentStep {
    pub fn of(script: Script, options: CallOptions) -> Self {
        let modules = script.modules.iter();
        Self {
            source: Content::of(script.source().to_vec()),
            is_text: script.is_text(),
            language: script.language.name.to_owned(),
            modules: modules.map(|(name, it)| (name.clone(), Content::of(it.clone()))).collect(),
            file_name: script.file_name,
            args: script.args,
            stdin: script.stdin,
            capabilities: script.capabilities,
            quotas: script.quotas,
            keep: script.keep,
            restart: script.restart,
            from_model: options.from_model,
            options,
            preparation_timeout: preparation_timeout(),
        }
    }

    pub fn into_parts(self) -> Result<(Script, CallOptions)> {
        let mut script = match self.source {
            Content::Text(code) if self.is_text => Script::new(code),
            source => Script::from_bytes(source.bytes(None)?.into_owned()),
        };
        script.language = Language::named(&self.language)?;
        (script.file_name, script.args, script.stdin) = (self.file_name, self.args, self.stdin);
        (script.capabilities, script.quotas) = (self.capabilities, self.quotas);
        (script.keep, script.restart) = (self.keep, self.restart);
        for (name, source) in self.modules {
            script.modules.insert(name, source.bytes(None)?.into_owned());
        }
        Ok((script, CallOptions { from_model: self.from_model, ..self.options }))
    }
}
