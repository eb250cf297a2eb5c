//! Calling, testing and installing neurons.

use std::sync::Arc;

use neuron_core::{Bundle, Context, Error, ErrorClass, Json, Result, Role};
use neuron_governance::{Answer, Proposal, ProposalStatus};
use neuron_policy::{Decision, Explanation, Stage};

use super::{Caller, Seen};
use crate::birth::Until;
use crate::call::{BoundCall, CallTree, Root};
use crate::pipeline::{Install, Installer, Invocation, Records, execute, execute_call};
use crate::request::Request;
use crate::{CallOptions, CallResult, InstallReport, TestReport};

impl Caller {
    /// Anyone: calls an installed neuron.
    ///
    /// Dropping the future stops the guest, discards its writes and journals it as `cancelled`.
    pub async fn invoke(&self, name: &str, input: Json, options: CallOptions) -> CallResult {
        let request = match self.request(options) {
            Ok(request) => request,
            Err(error) => return error.into(),
        };
        let result = self.call(request.clone(), Root::Installed(name.to_owned()), input).await;
        self.host.observed(request.sender(), name, self.redact(Ok(result)))
    }

    /// Operator: tests, signs and calls a neuron without installing it.
    ///
    /// Its proposals cannot outlive this call, so `decide` answers each; `None` withdraws it.
    pub async fn run(
        &self,
        bundle: Bundle,
        input: Json,
        options: CallOptions,
        mut decide: impl AsyncFnMut(&Proposal) -> Option<(Answer, Seen)>,
    ) -> Result<CallResult> {
        let bundle = self.locked(bundle).await?;
        let report = self.run_tests(&bundle, Until::FirstFailure).await?.passed()?;
        let bundle = bundle.with_derived(report.derived)?;
        let neuron = self.query(Role::Operator, |host| host.0.registry.transient(bundle)).await?;
        let requester = self.acting_for(&options.sender)?;
        let mut result =
            self.call(self.request(options)?, Root::Transient(neuron.clone()), input).await;
        while let Some(pending) = &mut result.proposal {
            let (answer, id) = (decide(&pending.proposal).await, &pending.proposal.id);
            let (given, seen) = answer.clone().unwrap_or((Answer::Reject, Seen::default()));
            let requester = requester.having_seen(seen);
            let continued = match requester.answer_here(Some(neuron.clone()), id, given).await? {
                None if answer.is_some() => requester.follow(id).await?,
                None => requester.abandon(id).await.map(|()| None)?,
                continued => continued,
            };
            match continued {
                Some(continued) => result = continued,
                None if answer.is_some() => {
                    result =
                        Error::new(ErrorClass::Approval, format!("proposal `{id}` was rejected"))
                            .into();
                }
                None => {
                    self.stop.check()?;
                    pending.proposal.status = ProposalStatus::Rejected;
                    break;
                }
            }
        }
        result.warnings.extend(report.warnings);
        Ok(result)
    }

    /// Operator: what the policy would decide about a call, step by step. Nothing runs or is counted.
    pub async fn explain(
        &self,
        name: &str,
        input: Json,
        options: CallOptions,
    ) -> Result<Explanation<Decision>> {
        self.authorize(Role::Operator).await?;
        let (tree, target) =
            CallTree::resolve(self.request(options)?, self.host.neuron(name).await?).await?;
        let call = BoundCall::of_root(tree, target, input).await?;
        call.find_exposure(Default::default()).await?;
        let callees = call.callees();
        self.host
            .0
            .governance
            .explain(&call.question(Stage::Run, &callees), call.hourly_limit())
            .await
    }

    /// Anyone: asks to install a neuron. The policy decides, and may ask a person.
    ///
    /// The value is an [`InstallReport`].
    #[tracing::instrument(name = "create", skip_all)]
    pub async fn create(&self, bundle: Bundle, options: CallOptions) -> CallResult {
        self.redact(self.run_install(bundle, options, Installer::Agent).await)
    }

    /// Operator: tests, signs and installs a neuron, or upgrades it.
    #[tracing::instrument(name = "install", skip_all)]
    pub async fn install(&self, bundle: Bundle) -> Result<InstallReport> {
        self.authorize(Role::Operator).await?;
        let (sender, report) = tokio::sync::oneshot::channel();
        let options = CallOptions::sent_by(self.sender());
        self.run_install(bundle, options, Installer::Operator(sender)).await?.into_value()?;
        report.await.host_context(|| "the install gave no report")
    }

    /// Operator: checks a neuron and runs all its birth tests, without installing it.
    ///
    /// An error is a fault that kept the tests from running; failed tests are in the report.
    pub async fn test(&self, bundle: &Bundle) -> Result<TestReport> {
        self.run_tests(&self.locked(bundle.clone()).await?, Until::End).await
    }

    pub(super) async fn call(&self, request: Arc<Request>, root: Root, input: Json) -> CallResult {
        self.execute(Invocation::new(request, root, input)).await
    }

    pub(super) async fn execute(&self, job: Invocation) -> CallResult {
        execute_call(job, &self.stop, Records::new(&self.host)).await
    }

    async fn run_install(
        &self,
        bundle: Bundle,
        options: CallOptions,
        by: Installer,
    ) -> Result<CallResult> {
        let job = Install::new(self.request(options)?, bundle, by)?;
        Ok(Box::pin(execute(job, &self.stop, Records::new(&self.host))).await)
    }

    async fn run_tests(&self, bundle: &Bundle, until: Until) -> Result<TestReport> {
        self.authorize(Role::Operator).await?;
        let tests = async {
            let memory = bundle.manifest()?.quotas.ram_bytes;
            let slot = self.host.0.capacity.slot(self.sender(), memory).await?;
            self.host.run_tests(bundle, until, &slot, self.sender()).await
        };
        self.stop.guard(Box::pin(tests)).await
    }
}
