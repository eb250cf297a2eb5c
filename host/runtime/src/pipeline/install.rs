//! An install: run a neuron's birth tests, then sign it and put it in place.

use std::sync::Arc;

use neuron_core::{Actor, BUILT_INS, Bundle, Context, Digest, Error, Json, Manifest, Result, Role};
use neuron_governance::{Approval, Continuation, Ruling};
use neuron_policy::{Call, Decision, Kind, Need, Reached, Stage, Verdict};
use neuron_registry::{InstallOptions, Installed};
use serde::Serialize;
use serde_json::{Value, json};

use super::packages::{is_for_packages, lock_neuron};
use super::resumption::{Next, propose};
use super::{Exit, Job, Records, Step, first_call, sources};
use crate::birth::Until;
use crate::capacity::Slot;
use crate::recording::files_of;
use crate::request::Request;
use crate::result::Ending;
use crate::{CallResult, Host, TestReport, contract};

/// The disk that one sender's neurons may take before each further install is asked about.
const UNASKED_BYTES_PER_SENDER: u64 = 256 << 20;
/// The most memory for birth tests that nobody has approved, whatever their manifest declares.
const UNAPPROVED_TEST_MEMORY_BYTES: u64 = 1 << 30;

/// What an install did.
#[derive(Clone, Debug, Serialize)]
pub struct InstallReport {
    /// The neuron as it now is, and what an upgrade added.
    #[serde(flatten)]
    pub installed: Installed,
    /// How many birth tests passed.
    pub tests_passed: usize,
    /// Warnings about things that are allowed but probably not intended.
    pub warnings: Vec<String>,
}

/// On whose authority a neuron is installed.
pub(crate) enum Installer {
    /// The operator, whom the policy does not judge. The report is also sent here.
    Operator(tokio::sync::oneshot::Sender<InstallReport>),
    /// The request's sender. The policy decides, and may ask.
    Agent,
}

pub(crate) struct Install {
    request: Arc<Request>,
    bundle: Arc<Bundle>,
    manifest: Arc<Manifest>,
    installer: Installer,
    approval: Option<Approval>,
    struck_in: Option<String>,
    /// See [`InstallOptions::replaces`].
    replaces: Option<Option<Digest>>,
}

/// An agent's install, as the policy saw it.
pub(crate) struct JudgedInstall {
    facts: InstallFacts,
    /// The policy's question for a person, if it has one.
    ask: Option<Decision>,
    was_approved: bool,
}

/// What the policy is told about an agent's install.
struct InstallFacts {
    request: Arc<Request>,
    bundle: Arc<Bundle>,
    manifest: Arc<Manifest>,
    needs: Vec<Need>,
    input: Json,
    name_is_new: bool,
    within_disk_share: bool,
}

impl Install {
    pub fn new(request: Arc<Request>, bundle: Bundle, installer: Installer) -> Result<Self> {
        if request.options.dry_run {
            return Err(Error::usage("a dry run cannot create a neuron")
                .hint("create it in a call without `dry_run`"));
        }
        // Only the host writes `derived.json`, so drop any that came with the bundle.
        let bundle = bundle.with_derived(None)?;
        let (manifest, bundle) = (Arc::new(bundle.manifest()?), Arc::new(bundle));
        Ok(Self {
            request,
            bundle,
            manifest,
            installer,
            approval: None,
            struck_in: None,
            replaces: None,
        })
    }

    pub(super) fn approved(
        self,
        approval: Approval,
        struck_in: Option<String>,
        replaces: Option<Digest>,
    ) -> Self {
        Self { approval: Some(approval), struck_in, replaces: Some(replaces), ..self }
    }

    async fn gather_facts(&self) -> Result<InstallFacts> {
        let (request, bundle) = (self.request.clone(), self.bundle.clone());
        let manifest = self.manifest.clone();
        let gather = move |host: &Host| {
            let Manifest { name, version, purpose, .. } = &*manifest;
            let registry = &host.0.registry;
            let bytes =
                registry.unasked_bytes(request.sender())? + neuron_registry::disk_bytes(&bundle);
            Ok(InstallFacts {
                needs: contract::fixed_needs(&manifest, &host.0.anchors, &mut Default::default())?,
                input: json!({ "name": name, "version": version, "purpose": purpose }).into(),
                name_is_new: !registry.name_is_taken(name)?,
                within_disk_share: bytes <= UNASKED_BYTES_PER_SENDER,
                request,
                bundle,
                manifest,
            })
        };
        self.request.blocking(gather).await
    }
}

impl InstallFacts {
    fn question(&self) -> Call<'_> {
        let Self { manifest, name_is_new, within_disk_share, .. } = self;
        let stage = Stage::Install {
            capabilities: &manifest.capabilities,
            may_call: &manifest.may_call,
            quotas: &manifest.quotas,
            name_is_new: *name_is_new,
            within_disk_share: *within_disk_share,
        };
        let kind = Kind::Neuron(self.bundle.digest());
        let target = Reached { name: &manifest.name, kind, needs: &self.needs };
        self.request.question(stage, target, &self.input)
    }

    async fn propose(self, decision: Decision) -> Result<Ending> {
        let bundle = self.bundle.clone();
        let describe = move |host: &Host| Ok((preview(host, &bundle)?, files_of(&bundle)));
        let (preview, files) = self.request.blocking(describe).await?;
        let first_call = Some(Box::pin(first_call::foresee(&self.request, &self.bundle)).await?);
        let shown = Continuation { preview, first_call, ..Continuation::default() };
        propose(&self.request, &self.question(), &decision, Next::Install { files }, shown).await
    }
}

impl Job for Install {
    /// None for the operator's install.
    type Allowed = Option<JudgedInstall>;
    type Change = (Option<JudgedInstall>, TestReport);
    type Ready = (InstallOptions, TestReport);

    fn request(&self) -> &Arc<Request> {
        &self.request
    }

    async fn guest_memory(&mut self) -> Option<u64> {
        let is_trusted = self.approval.as_ref().is_some_and(|it| !is_for_packages(it))
            || matches!(self.installer, Installer::Operator(_));
        let most = if is_trusted { u64::MAX } else { UNAPPROVED_TEST_MEMORY_BYTES };
        Some(self.manifest.quotas.ram_bytes.min(most))
    }

    /// An ask waits for the birth tests, so that nobody is shown a neuron that fails them.
    async fn decide(&mut self, _: &Slot) -> Step<Self::Allowed> {
        let (request, bundle) = (&self.request, Bundle::clone(&self.bundle));
        if matches!(self.installer, Installer::Operator(_)) {
            self.bundle = Arc::new(request.host.locked(bundle, request.sender(), false).await?);
            return Ok(None);
        }
        self.bundle = Arc::new(Box::pin(lock_neuron(request, bundle, &mut self.approval)).await?);
        let (facts, was_approved) = (self.gather_facts().await?, self.approval.is_some());
        let question = Call { struck_in: self.struck_in.as_deref(), ..facts.question() };
        let ask = match self.request.admit(&question, None, self.approval.take()).await? {
            Ruling::Allowed(pass) => {
                self.struck_in =
                    self.struck_in.take().or(pass.decision.strikes().map(str::to_owned));
                None
            }
            Ruling::Ask(decision) => Some(decision),
            Ruling::Denied(error) => return Err(error.into()),
        };
        Ok(Some(JudgedInstall { facts, ask, was_approved }))
    }

    async fn run(&mut self, judged: Self::Allowed, slot: &Slot) -> Step<Self::Change> {
        let tests = self.request.host.run_tests(
            &self.bundle,
            Until::FirstFailure,
            slot,
            self.request.account(),
        );
        let mut tests = Box::pin(tests).await?.passed()?;
        tests
            .warnings
            .extend(super::composition::warnings(&self.request.host, &self.manifest).await);
        if tests.derived.is_some() {
            self.bundle = Arc::new(Bundle::clone(&self.bundle).with_derived(tests.derived.take())?);
        }
        Ok((judged, tests))
    }

    async fn decide_change(&mut self, (judged, tests): Self::Change) -> Step<Self::Ready> {
        let Some(JudgedInstall { mut facts, mut ask, was_approved }) = judged else {
            return Ok((InstallOptions::default(), tests));
        };
        let only_new = facts.name_is_new;
        facts.bundle = self.bundle.clone();
        if ask.is_none() {
            // The tests can take minutes, in which the policy or the sender's disk use may change.
            facts.within_disk_share = self.gather_facts().await?.within_disk_share;
            let governance = &self.request.host.0.governance;
            let question = Call { struck_in: self.struck_in.as_deref(), ..facts.question() };
            let decision = governance.decide_again(&question).await?;
            if let Some(denial) = decision.error() {
                return Err(denial.into());
            }
            ask = Some(decision).filter(|it| it.verdict == Verdict::Ask && !was_approved);
        }
        match ask {
            Some(decision) => Err(Exit::Ask(Box::pin(facts.propose(decision)))),
            None => Ok((
                InstallOptions { only_new, unasked: !was_approved, replaces: self.replaces },
                tests,
            )),
        }
    }

    /// The registry writes the install's audit entry itself, and does so even after a crash.
    async fn apply(
        &mut self,
        (options, tests): Self::Ready,
        records: &mut Records,
    ) -> Result<Ending> {
        if records.owed.proposal.is_some() {
            records.owed.install = Some((self.manifest.name.to_string(), self.bundle.digest()));
            records.save()?;
        }
        if options.unasked {
            self.request.mark_code(&self.manifest.name).await?;
        }
        let (bundle, mut by) = (self.bundle.clone(), Actor::clone(&self.request.actor));
        if matches!(self.installer, Installer::Agent) && self.request.is_by_operator() {
            // A program that embeds the host installs for its agent, so record the agent as the
            // actor.
            by = Actor { name: self.request.sender().to_owned(), role: Role::Agent, ..by };
        }
        let install = move |host: &Host| host.0.registry.install_with(&bundle, &by, options);
        let report =
            describe(&self.request.host, self.request.host.blocking(install).await?, tests);
        if let Some(previous) = &report.installed.previous
            && previous.digest != report.installed.digest
        {
            self.request.host.end_grants_of(previous.digest, &self.request.actor).await;
        }
        let value = serde_json::to_value(&report).host_context(|| "cannot describe the install")?;
        if let Installer::Operator(operator) =
            std::mem::replace(&mut self.installer, Installer::Agent)
        {
            drop(operator.send(report));
        }
        Ok(Ending::Value(value.into()))
    }

    async fn record(self, ending: Result<Ending>, _: &mut Records) -> CallResult {
        CallResult::new(ending)
    }
}

fn describe(host: &Host, mut installed: Installed, tests: TestReport) -> InstallReport {
    let missing = &mut installed.missing_callees;
    missing.retain(|name| !BUILT_INS.contains(&name.as_str()) && host.tool(name).is_none());
    missing.retain(|name| neuron_core::server_tool(name).is_none());
    let mut warnings = tests.warnings;
    warnings.extend(
        missing.iter().map(|name| format!("`may_call` lists `{name}`, which is not installed")),
    );
    InstallReport { installed, tests_passed: tests.tests.len(), warnings }
}

/// `{"install": what it would change, "sources": {name: text}}`
fn preview(host: &Host, bundle: &Bundle) -> Result<Value> {
    Ok(
        json!({ "install": host.0.registry.preview(bundle)?, "sources": sources::of_neuron(bundle) }),
    )
}
