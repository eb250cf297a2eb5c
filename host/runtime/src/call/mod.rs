//! The one path of every call, from any interface or from another neuron.

mod chain;
mod commit;
mod frame;
mod pause;
mod row;
mod subject;
mod wire;

use std::sync::Arc;

use neuron_core::{Error, ErrorClass, Json, Result};
use neuron_files::View;
use neuron_governance::{Approval, Pass, Ruling};
use neuron_policy::Stage;
use neuron_registry::Neuron;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{Allowance, Entry, Log, Taping, Usage};
use tracing::Instrument;

pub(crate) use self::chain::{Chain, Pinned, Target, new_trace};
use self::commit::Staged;
pub(crate) use self::commit::{Parked, release};
use self::frame::Frame;
pub(crate) use self::pause::{Next, Paused, propose};
use self::row::Row;
pub(crate) use self::subject::Subject;
pub(crate) use self::wire::{http_failure, to_request};
use crate::result::Ending;
use crate::{CallOptions, CallResult, Host, contract, recording};

/// Where a call comes from.
enum Origin<'a> {
    /// An interface, maybe with the approval that lets it continue.
    Root(Option<Box<Approval>>),
    /// A neuron's `ctx.call`.
    Nested { frame: &'a mut Frame, files: &'a mut View, allowance: Allowance },
}

/// What a call reports beside its ending, also when it fails or is dropped.
struct Report<'a> {
    id: InvocationId,
    usage: &'a mut Usage,
    logs: &'a mut Vec<Log>,
    warnings: &'a mut Vec<String>,
}

/// The neuron of a root call.
pub(crate) enum Root<'a> {
    Installed(&'a str),
    /// Signed for this call alone.
    Transient(Arc<Neuron>),
}

impl Host {
    /// Calls a neuron as the operator.
    ///
    /// Dropping the future stops the guest, discards its writes and journals it as `cancelled`.
    pub async fn invoke(&self, name: &str, input: impl Into<Json>) -> CallResult {
        self.invoke_with(name, input, CallOptions::default()).await
    }

    /// As [`Host::invoke`], with a sender, a trace and more.
    pub async fn invoke_with(
        &self,
        name: &str,
        input: impl Into<Json>,
        options: CallOptions,
    ) -> CallResult {
        self.observed(
            name,
            self.call_root(Root::Installed(name), input.into(), options, None).await,
        )
    }

    pub(crate) async fn call_root(
        &self,
        root: Root<'_>,
        input: Json,
        mut options: CallOptions,
        approval: Option<Box<Approval>>,
    ) -> CallResult {
        let id = InvocationId::new(self.clock().now());
        let trace_id = options.trace.get_or_insert_with(new_trace).clone();
        let (mut usage, mut logs, mut warnings) = Default::default();
        let report = Report { id, usage: &mut usage, logs: &mut logs, warnings: &mut warnings };
        let ending = match self.resolve(root, options).await {
            Ok((chain, pinned)) => call(chain, pinned, input, Origin::Root(approval), report).await,
            Err(error) => Err(error),
        };
        CallResult {
            invocation_id: id.to_string(),
            trace_id,
            logs,
            usage,
            warnings,
            ..CallResult::new(ending)
        }
    }

    /// Verifies a root call's neuron and pins all that it can reach.
    pub(crate) async fn resolve(
        &self,
        root: Root<'_>,
        options: CallOptions,
    ) -> Result<(Arc<Chain>, Pinned)> {
        let neuron = match root {
            Root::Installed(name) => match self.registry().cached(name) {
                Some(neuron) => neuron,
                None => Box::pin(self.load_and_start(name)).await?,
            },
            Root::Transient(neuron) => neuron,
        };
        let chain = Chain::resolve(self, &neuron, options).await?;
        Ok((Arc::new(chain), Pinned::neuron(self, neuron)?))
    }
}

/// Takes a resolved call through its steps, inside its span.
fn call(
    chain: Arc<Chain>,
    pinned: Pinned,
    input: Json,
    origin: Origin<'_>,
    report: Report<'_>,
) -> impl Future<Output = Result<Ending>> {
    let span = tracing::info_span!(
        "invoke",
        neuron = pinned.reached().name,
        invocation = %report.id,
        trace = chain.trace(),
        sender = chain.options.sender
    );
    // Boxed, or an embedder's own futures around this one would pass the compiler's depth limit.
    Box::pin(steps(chain, pinned, input, origin, report)).instrument(span)
}

async fn steps(
    chain: Arc<Chain>,
    pinned: Pinned,
    input: Json,
    mut origin: Origin<'_>,
    report: Report<'_>,
) -> Result<Ending> {
    let Report { id, usage, logs, warnings } = report;

    // Validate the input, and resolve the paths that it names.
    let subject = Subject::new(chain, pinned, input, origin.files())?;
    let Chain { host, options, .. } = &*subject.chain;

    // Decide.
    let ruling = match &mut origin {
        Origin::Root(approval) => subject.decide(Stage::Run, approval.take()).await?,
        Origin::Nested { .. } => subject.decide(Stage::Nested, None).await?,
    };
    let pass = match ruling {
        Ruling::Allowed(pass) => pass,
        Ruling::Denied(error) => return Err(error),
        Ruling::Ask(decision) => {
            let subject = subject.clone();
            return host.changing(move |_| pause::before_run(&subject, &decision)).await;
        }
    };
    warn(&pass, warnings);

    // Run.
    let neuron = match (&subject.pinned.target, &mut origin) {
        (Target::Neuron(neuron), _) => neuron,
        (Target::BuiltIn(built_in), Origin::Nested { frame, files, allowance }) => {
            frame.trail.called(built_in.name());
            return built_in.run(&subject.input, files, allowance, usage).map(Ending::Value);
        }
        (Target::Tool(tool), Origin::Nested { frame, .. }) => {
            return Box::pin(frame.use_tool(tool, &subject.input, pass.reservation))
                .await
                .map(Ending::Value);
        }
        (_, Origin::Root(_)) => return Err(Error::usage("only a neuron can be invoked")),
    };
    let program = host.0.programs.of(neuron).await?;
    let quotas = neuron.manifest().quotas.capped(pass.in_force.policy.quota_ceilings());
    let grants = contract::grants(&subject.pinned.needs);
    let (_permit, files, allowance, frame) = match &origin {
        Origin::Root(_) => {
            let engine = host.0.programs.engine()?;
            let permit = if options.from_tool { None } else { Some(engine.admit().await?) };
            let files = View::new(
                subject.chain.anchors.clone(),
                pass.in_force.floor.clone(),
                grants,
                &host.0.ledger,
            );
            (permit, files, Allowance::new(&quotas), Frame::root(&subject, neuron, id))
        }
        Origin::Nested { frame, files, allowance } => {
            (None, files.nested(grants), allowance.narrow(&quotas), frame.callee(neuron, id))
        }
    };
    let files = files.through(subject.pinned.links.clone());
    let mut row = Row::begin(&subject, &frame, &pass.decision, origin.frame(), &allowance, usage);
    row.watch(&frame, &files);
    let tape =
        if options.record && origin.frame().is_none() { Taping::Record } else { Taping::Off };
    let input = subject.input.text();
    let ran = program
        .run(
            neuron_sandbox::Call {
                input,
                entry: Entry::Run,
                allowance,
                files,
                services: frame,
                tape,
            },
            row.usage(),
        )
        .await;
    drop(_permit);
    logs.extend(ran.logs);

    // Validate the output.
    let value = ran
        .result
        .map_err(|error| explain_withheld(&subject, error))
        .and_then(|text| contract::check_output(neuron.manifest(), text));
    if let Some(tape) = ran.tape {
        let fuel = row.usage().fuel;
        let kept = recording::Recording::new(neuron, &options.sender, quotas, &value, fuel);
        warnings.extend(
            host.blocking(move |host| kept.save(host, id, &tape))
                .await
                .err()
                .map(|error| error.message),
        );
    }

    // Commit and record. Nothing that has started here can be cancelled.
    let entry = row.close(&ran.files);
    match (value, origin) {
        (Err(error), _) => entry.record(host, Err(error)).await,
        (Ok(value), Origin::Nested { frame, files, .. }) => {
            let ending = entry.record(host, Ok(Ending::Value(value))).await?;
            files.absorb(ran.files);
            frame.kv = ran.services.kv;
            Ok(ending)
        }
        (Ok(value), Origin::Root(_)) => {
            let changes = commit::changes(ran.files, &ran.services.kv);
            if changes.is_empty() && !options.dry_run {
                return entry.record(host, Ok(Ending::Value(value))).await;
            }
            let staged = Staged {
                id,
                changes,
                value,
                logs: logs.clone(),
                usage: *usage,
                requests: ran.services.trail.sent(),
            };
            let subject = subject.clone();
            let (ending, warning) = host
                .changing(move |host| Ok(entry.record_around(host, || staged.settle(&subject))))
                .await?;
            warnings.extend(warning);
            if matches!(ending, Ok(Ending::Asked(_))) {
                // They could give the withheld result away.
                logs.clear();
            }
            ending
        }
    }
}

impl Origin<'_> {
    fn files(&self) -> Option<&View> {
        match self {
            Self::Root(_) => None,
            Self::Nested { files, .. } => Some(files),
        }
    }

    fn frame(&self) -> Option<&Frame> {
        match self {
            Self::Root(_) => None,
            Self::Nested { frame, .. } => Some(frame),
        }
    }
}

fn warn(pass: &Pass, warnings: &mut Vec<String>) {
    warnings.extend(pass.decision.budget_warning.clone());
    if let Some(error) = &pass.in_force.rejected {
        warnings.push(format!(
            "the last edit of the policy was refused, and the one before it still holds: {error}"
        ));
    }
}

/// A callee that was refused a path of its input needs a change in its caller's manifest, not its own.
fn explain_withheld(subject: &Subject, error: Error) -> Error {
    match &subject.withheld {
        Some(path) if error.class == ErrorClass::Capability => {
            error.hint(format!("a callee reaches only those paths of its input that its caller does: give the caller {path}"))
        }
        _ => error,
    }
}
