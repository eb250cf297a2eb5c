//! From a directory or an agent's sources to a tested, signed neuron.

use std::path::Path;

use neuron_core::{
    BUILT_INS, Bundle, Capability, Context, Error, Json, Manifest, PathSpec, Result, text,
};
use neuron_governance::{Approval, Continuation, Ruling};
use neuron_policy::{Call, Kind, Reached, Stage};
use neuron_registry::Installed;
use serde::Serialize;
use serde_json::{Value, json};

use crate::birth::Until;
use crate::call::{Next, Paused, new_trace, propose};
use crate::recording::files_of;
use crate::result::Ending;
use crate::{CallOptions, CallResult, DEFAULT_SENDER, Host, TestReport, contract};

/// What an install did.
#[derive(Clone, Debug, Serialize)]
pub struct InstallReport {
    /// The neuron as it now is, and what an upgrade added.
    #[serde(flatten)]
    pub installed: Installed,
    /// How many birth tests passed.
    pub tests_passed: usize,
    /// What is legal but probably not meant.
    pub warnings: Vec<String>,
}

impl Host {
    /// Tests, signs and installs the neuron in `dir`, as the operator.
    ///
    /// It never builds: a crate's build scripts would run outside the sandbox.
    pub async fn install(&self, dir: impl AsRef<Path>) -> Result<InstallReport> {
        let dir = dir.as_ref().to_owned();
        let bundle = self.blocking(move |_| Bundle::read(dir)).await?;
        self.install_bundle(bundle, DEFAULT_SENDER).await
    }

    /// As [`Host::install`], from files in memory. `by` is named in the audit log.
    #[tracing::instrument(name = "install", skip_all)]
    pub async fn install_bundle(&self, bundle: Bundle, by: &str) -> Result<InstallReport> {
        let report = self.vet(&bundle).await?;
        let by = by.to_owned();
        self.changing(move |host| {
            Ok(host.describe_install(host.registry().install(&bundle, &by)?, report))
        })
        .await
    }

    /// Installs for an agent: the policy decides, and may ask. The value is an [`InstallReport`].
    #[tracing::instrument(name = "create", skip_all)]
    pub async fn create(&self, bundle: Bundle, options: CallOptions) -> CallResult {
        self.create_for(bundle, options, None).await.unwrap_or_else(CallResult::from)
    }

    pub(crate) async fn create_for(
        &self,
        bundle: Bundle,
        mut options: CallOptions,
        approval: Option<Box<Approval>>,
    ) -> Result<CallResult> {
        options.check()?;
        if options.dry_run {
            return Err(Error::usage("a dry run cannot create a neuron")
                .hint("create it in a call without `dry_run`"));
        }
        let trace_id = options.trace.get_or_insert_with(new_trace).clone();
        let mut creation =
            Creation { manifest: bundle.manifest()?, bundle, options, name_is_new: false };
        let (creation, ruling) = self
            .blocking(move |host| {
                creation.name_is_new = !host.registry().name_is_taken(&creation.manifest.name)?;
                let ruling = creation.ask(host, |call| match approval {
                    Some(approval) => {
                        let struck_in = Paused::struck_in(&approval).map(str::to_owned);
                        let call = Call { struck_in: struck_in.as_deref(), ..*call };
                        host.governance().resume(*approval, &call, None)
                    }
                    None => host.governance().admit(call, None),
                })?;
                Ok((creation, ruling))
            })
            .await?;
        if let Ruling::Denied(error) = ruling {
            return Err(error);
        }
        // Before any ask, so that nobody is shown a neuron that fails its own tests.
        let report = self.vet(&creation.bundle).await?;
        let ending = self.changing(move |host| creation.finish(host, &ruling, report)).await;
        Ok(CallResult { trace_id, ..CallResult::new(ending) })
    }

    /// Everything that a neuron must pass before it is signed.
    pub(crate) async fn vet(&self, bundle: &Bundle) -> Result<TestReport> {
        Box::pin(self.run_tests(bundle, Until::FirstFailure)).await?.passed()
    }

    /// Checks a manifest against this host and its policy, and returns the warnings.
    pub(crate) async fn check_manifest(&self, manifest: &Manifest) -> Result<Vec<String>> {
        if self.tool(&manifest.name).is_some() {
            return Err(Error::manifest(format!(
                "the name `{}` is reserved for a registered tool",
                manifest.name
            ))
            .hint("choose another name"));
        }
        let in_force = self.in_force().await?;
        if let Some(error) = in_force.policy.broken() {
            return Err(error.clone());
        }
        manifest.written_quotas.check_ceilings(in_force.policy.quota_ceilings())?;
        let mut warnings = manifest.warnings();
        for capability in &manifest.capabilities {
            if let Capability::FsRead(PathSpec::Fixed(path))
            | Capability::FsWrite(PathSpec::Fixed(path)) = capability
                && let Some(rule) = in_force.floor.forbids(&self.0.anchors.resolve_declared(path)?)
            {
                warnings
                    .push(format!("every call will be denied, because of `{capability}`: {rule}"));
            }
        }
        Ok(warnings)
    }

    fn describe_install(&self, mut installed: Installed, report: TestReport) -> InstallReport {
        installed
            .missing_callees
            .retain(|name| !BUILT_INS.contains(&name.as_str()) && self.tool(name).is_none());
        let mut warnings = report.warnings;
        warnings.extend(
            installed
                .missing_callees
                .iter()
                .map(|name| format!("`may_call` lists `{name}`, which is not installed")),
        );
        InstallReport { installed, tests_passed: report.tests.len(), warnings }
    }
}

/// An agent's request to install.
struct Creation {
    bundle: Bundle,
    manifest: Manifest,
    options: CallOptions,
    name_is_new: bool,
}

impl Creation {
    /// The most of each file that an approver is shown.
    const SHOWN_CHARS: usize = 1_000_000;

    fn ask<T>(&self, host: &Host, judge: impl FnOnce(&Call<'_>) -> Result<T>) -> Result<T> {
        let Self { manifest, options, .. } = self;
        let needs = contract::fixed_needs(manifest, &host.0.anchors, &mut Default::default())?;
        let target = Reached {
            name: &manifest.name,
            kind: Kind::Neuron(self.bundle.digest()),
            needs: &needs,
        };
        let input = json!({ "name": manifest.name, "version": manifest.version, "purpose": manifest.purpose }).into();
        judge(&Call {
            stage: Stage::Install {
                capabilities: &manifest.capabilities,
                may_call: &manifest.may_call,
                name_is_new: self.name_is_new,
            },
            claimed_sender: options.claimed_sender.as_deref(),
            autonomy: options.autonomy,
            trace: options.trace.as_deref(),
            provenance: options.provenance,
            ..Call::new(&options.sender, target, &input)
        })
    }

    fn finish(self, host: &Host, ruling: &Ruling, report: TestReport) -> Result<Ending> {
        if let Ruling::Ask(decision) = ruling {
            let paused = Paused {
                options: self.options.clone(),
                input: "{}".to_owned(),
                next: Next::Install { files: files_of(&self.bundle) },
            };
            let shown = Continuation { preview: self.preview(host)?, ..Continuation::default() };
            return self.ask(host, |call| propose(host, call, decision, &paused, shown));
        }
        let install = if self.name_is_new {
            neuron_registry::Registry::install_new
        } else {
            neuron_registry::Registry::install
        };
        let installed = install(host.registry(), &self.bundle, &self.options.sender)?;
        let report = serde_json::to_value(host.describe_install(installed, report))
            .host_context(|| "cannot describe the install")?;
        Ok(Ending::Value(Json::from(report)))
    }

    /// `{"install": what it would change, "sources": {name: text}}`
    fn preview(&self, host: &Host) -> Result<Value> {
        let shown = |bytes: &[u8]| match text::decode(bytes) {
            Ok(source) => match source.char_indices().nth(Self::SHOWN_CHARS) {
                // At the top, since nobody scrolls to the end of so much.
                Some((cut, _)) => format!(
                    "(the last {} bytes of this file are not shown)\n{}…",
                    source.len() - cut,
                    &source[..cut]
                ),
                None => source.to_string(),
            },
            Err(_) => format!("({} bytes)", bytes.len()),
        };
        let sources = self.bundle.files().iter().filter(|(name, _)| !name.contains('/'));
        let sources: serde_json::Map<_, _> =
            sources.map(|(name, bytes)| (name.clone(), shown(bytes).into())).collect();
        Ok(json!({ "install": host.registry().preview(&self.bundle)?, "sources": sources }))
    }
}
