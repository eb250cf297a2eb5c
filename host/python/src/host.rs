//! `Host` for the package's Python code: each method makes a job, and runs nothing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use futures_util::FutureExt;
use neuron_host::journal::Filter;
use neuron_host::policy::{MicroEuros, ToolRequest};
use neuron_host::{
    Answer, Bundle, CallOptions, CallResult, Caller, Error, ErrorClass, Extent, HostOptions,
    Language, ModelReply, Result, Role, Script, ScriptFields, Seen, Status, Stop, TokenSpec, Tool,
};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Serialize;
use serde_json::{Value, json};

use crate::background::BackgroundUses;
use crate::job::Job;
use crate::json::Encoded;
use crate::options::{call_options, notes};
use crate::result::{RawResult, exception, reporting};
use crate::runtime;

/// How the audit log names this interface.
const CHANNEL: &str = "python";

type Keywords<'py> = Bound<'py, PyDict>;
type Files = BTreeMap<String, Vec<u8>>;

/// Holds nothing once it is closed.
#[pyclass(frozen, module = "neuron_host._native")]
pub struct Host(Mutex<Option<Open>>);

#[derive(Clone)]
struct Open {
    host: neuron_host::Host,
    /// One Python object is one session. After `delegate`, this is an agent.
    operator: Caller,
    background: BackgroundUses,
}

impl Open {
    async fn close(self) {
        // Ignore a failure: grants that were not ended are useless without this session.
        drop(self.operator.end_session().await);
        if self.operator.actor().role == Role::Operator {
            self.host.close().await;
        }
    }
}

#[pymethods]
impl Host {
    #[new]
    fn new(
        py: Python<'_>,
        workspace: Option<PathBuf>,
        store: Option<String>,
        compiler: Option<Vec<OsString>>,
        shipped_python: PathBuf,
    ) -> PyResult<Self> {
        // With the GIL held, so that no other thread forks while the runtime starts.
        let opened = runtime::handle().and_then(|_| {
            py.detach(|| {
                neuron_host::Host::open(HostOptions {
                    compiler,
                    shipped_python: Some(shipped_python),
                    store: HostOptions::choose_store(store.as_deref())?,
                    ..HostOptions::new(neuron_host::Locations::from_env(workspace)?)
                })
            })
        });
        let host = opened.map_err(|error| exception(py, error))?;
        Ok(Self(Mutex::new(Some(Open {
            operator: host.operator(CHANNEL),
            host,
            background: BackgroundUses::new(),
        }))))
    }

    /// Calls in flight finish, and the last of them closes the files.
    fn close(&self, py: Python<'_>) {
        if !runtime::is_inherited() {
            let open = self.0.lock().take();
            py.detach(|| {
                if let (Some(open), Ok(runtime)) = (open, runtime::handle()) {
                    // On a thread of its own, since a tool may close the host from inside a call.
                    std::thread::scope(|scope| {
                        drop(scope.spawn(|| runtime.block_on(open.close())))
                    });
                }
            });
        }
    }

    fn workspace(&self, py: Python<'_>) -> PyResult<PathBuf> {
        let root = || Ok(self.open()?.operator.workspace()?.root().to_owned());
        root().map_err(|error| exception(py, error))
    }

    fn background(&self, py: Python<'_>) -> PyResult<BackgroundUses> {
        self.open().map(|open| open.background).map_err(|error| exception(py, error))
    }

    fn register_tool(
        &self,
        py: Python<'_>,
        name: &str,
        function: usize,
        effect_class: Option<&str>,
        reversibility: &str,
        cost_eur: f64,
    ) -> PyResult<()> {
        let register = || {
            let background = self.open()?.background;
            let mut tool = Tool::new(name, move |call| background.clone().use_tool(function, call))
                .reversibility(reversibility.parse()?)
                .cost(MicroEuros::from_eur(cost_eur)?);
            if let Some(class) = effect_class {
                tool = tool.effect_class(class.parse()?);
            }
            self.open()?.host.register_tool(tool)
        };
        register().map_err(|error| exception(py, error))
    }

    fn invoke(
        &self,
        name: String,
        input: &Bound<'_, PyAny>,
        options: &Keywords<'_>,
        from_tool: bool,
    ) -> PyResult<Job> {
        let (input, options) = (Encoded::new(input, "the input")?, call_options(options)?);
        Ok(self.job(move |operator| async move {
            let options = CallOptions { from_tool, ..options? };
            Ok(operator.invoke(&name, input.parse()?, options).await)
        }))
    }

    /// With a `path`, the script is that file, and the `code` in `fields` is not used.
    fn exec(
        &self,
        path: Option<PathBuf>,
        fields: &Bound<'_, PyAny>,
        options: &Keywords<'_>,
        from_tool: bool,
    ) -> PyResult<Job> {
        let (fields, options) = (Encoded::new(fields, "the script")?, call_options(options)?);
        let read = move || {
            let fields: ScriptFields = serde_json::from_str(fields.parse()?.text())
                .map_err(|cause| Error::usage(cause.to_string()).at("the script's options"))?;
            let Some(path) = path else { return fields.into_script() };
            let language = fields.language.as_deref().map(Language::named).transpose()?;
            fields.apply_to(Script::read(path, language)?)
        };
        Ok(self.job(move |operator| async move {
            let options = CallOptions { from_tool, ..options? };
            Ok(operator.exec(operator.offload(read).await?, options).await)
        }))
    }

    fn install(&self, dir: PathBuf) -> Job {
        self.report(|operator| async move {
            operator.install(operator.offload(|| Bundle::read(dir)).await?).await
        })
    }

    fn prepare(&self, path: Option<PathBuf>, upgrade: bool, data_stack: bool) -> Job {
        self.report(move |operator| async move {
            match path {
                Some(path) => operator.prepare_path(&path, upgrade).await,
                None => operator.prepare_all(data_stack).await.map(|()| None),
            }
        })
    }

    fn install_files(&self, files: Files) -> Job {
        self.report(|operator| async move { operator.install(Bundle::from_files(files)?).await })
    }

    fn create(
        &self,
        files: Files,
        first_call: Option<&Bound<'_, PyAny>>,
        options: &Keywords<'_>,
    ) -> PyResult<Job> {
        let first_call = first_call.map(|input| Encoded::new(input, "first_call")).transpose()?;
        let options = call_options(options)?;
        Ok(self.job(|operator| async move {
            let first_input = first_call.map(Encoded::parse).transpose()?.map(|it| it.into_text());
            let options = CallOptions { first_input, ..options? };
            Ok(operator.create(Bundle::from_files(files)?, options).await)
        }))
    }

    fn remove(&self, name: String) -> Job {
        self.report(|operator| async move { operator.remove(&name, false).await })
    }

    fn rollback(&self, name: String) -> Job {
        self.report(|operator| async move { operator.rollback(&name).await })
    }

    fn load_all(&self) -> Job {
        self.report(|operator| async move {
            Ok(Vec::from_iter(operator.neurons().await?.iter().map(handle)))
        })
    }

    fn reload(&self, name: String) -> Job {
        self.report(|operator| async move { Ok(handle(&operator.reload(&name).await?)) })
    }

    fn verify(&self, name: String) -> Job {
        self.report(|operator| async move { Ok(operator.verify(&name).await?.signature_ok) })
    }

    fn set_state(&self, name: String, state: String, reason: String) -> Job {
        self.report(
            |operator| async move { operator.set_state(&name, state.parse()?, &reason).await },
        )
    }

    /// The same host for an agent, in a new session.
    fn delegate(&self, py: Python<'_>, options: &Keywords<'_>) -> PyResult<Self> {
        let options = call_options(options)?;
        let delegate = || {
            let (open, CallOptions { sender, autonomy, .. }) = (self.open()?, options?);
            let spec = TokenSpec { sender, role: Role::Agent, autonomy, elicitation: false };
            Ok(Self(Mutex::new(Some(Open { operator: open.operator.delegate(spec)?, ..open }))))
        };
        delegate().map_err(|error| exception(py, error))
    }

    fn tools(&self, options: &Keywords<'_>, fixed: bool) -> PyResult<Job> {
        let options = call_options(options)?;
        Ok(self.report(move |caller| async move {
            let mut tools = caller.tools(options?).await?;
            tools.retain(|tool| fixed || neuron_host::fixed_tool(&tool.name).is_none());
            Ok(tools)
        }))
    }

    fn call_tool(
        &self,
        name: String,
        arguments: &Bound<'_, PyAny>,
        options: &Keywords<'_>,
        from_tool: bool,
    ) -> PyResult<Job> {
        let (arguments, options) =
            (Encoded::new(arguments, "the arguments")?, call_options(options)?);
        Ok(self.job(move |caller| async move {
            let options = CallOptions { from_tool, ..options? };
            Ok(caller.call_tool(&name, arguments.parse()?, options).await)
        }))
    }

    /// The texts to give the model, and whether they tell of an error.
    fn reply(
        &self,
        py: Python<'_>,
        tool: &str,
        result: &Bound<'_, RawResult>,
    ) -> PyResult<(String, Vec<String>, bool)> {
        let caller = self.open().map_err(|error| exception(py, error))?.operator;
        let result = CallResult::clone(&result.get().0);
        let ModelReply { json, warnings, is_error, .. } =
            py.detach(|| caller.reply_to_model(tool, result));
        Ok((json, warnings, is_error))
    }

    fn explain(
        &self,
        name: String,
        input: &Bound<'_, PyAny>,
        options: &Keywords<'_>,
    ) -> PyResult<Job> {
        let (input, options) = (Encoded::new(input, "the input")?, call_options(options)?);
        Ok(self.report(|operator| async move {
            operator.explain(&name, input.parse()?, options?).await
        }))
    }

    fn decide_tool(&self, request: &Bound<'_, PyAny>, sender: String) -> PyResult<Job> {
        let request = Encoded::new(request, "the tool call")?;
        Ok(self.report(|operator| async move {
            let request = ToolRequest::parse(request.parse()?.text().as_bytes())?;
            Ok(operator.acting_for(&sender)?.decide_tool(&request).await)
        }))
    }

    fn tier(&self, purpose: String) -> Job {
        self.report(|operator| async move { operator.tier(purpose.parse()?).await })
    }

    fn budget(&self) -> Job {
        self.report(|operator| async move { operator.budget().await })
    }

    fn report_cost(&self, cost_eur: f64) -> Job {
        self.report(move |operator| async move {
            operator.report_cost(MicroEuros::from_eur(cost_eur)?).await
        })
    }

    fn pending(&self, sender: Option<String>) -> Job {
        self.report(|operator| async move { operator.pending(sender.as_deref()).await })
    }

    fn review(&self, id: String, sender: Option<String>, whole: bool) -> Job {
        self.report(move |operator| async move {
            let review = operator.review_as(&id, sender.as_deref(), whole).await?;
            let text = review.text(if whole { Extent::All } else { Extent::Screen });
            Ok((review, text))
        })
    }

    fn forget_reads(&self, sender: String, stored: bool) -> Job {
        self.report(move |operator| async move {
            operator.acting_for(&sender)?.forget_reads(stored).await
        })
    }

    fn progress(&self, id: String, sender: String) -> Job {
        self.report(|operator| async move { operator.acting_for(&sender)?.progress(&id).await })
    }

    fn approve(
        &self,
        id: String,
        sender: String,
        scope: &str,
        version: Option<String>,
        unseen: bool,
    ) -> Job {
        let answer =
            scope.parse().ok().filter(|answer: &Answer| answer.approves()).ok_or_else(|| {
                let known =
                    Answer::all().filter(|answer| answer.approves()).map(|it| it.to_string());
                Error::usage(format!("unknown scope `{scope}`"))
                    .hint(format!("use one of: {}", known.collect::<Vec<_>>().join(", ")))
            });
        self.answer(id, sender, answer, Seen { version, unseen })
    }

    fn reject(&self, id: String, sender: String, never: bool) -> Job {
        self.answer(
            id,
            sender,
            Ok(if never { Answer::Never } else { Answer::Reject }),
            Seen::default(),
        )
    }

    /// Approves once or rejects, and ends in what the call comes to either way.
    fn settle(&self, id: String, sender: String, version: String, approves: bool) -> Job {
        self.job(move |operator| async move {
            let seen = Seen { version: Some(version), unseen: false };
            let person = operator.acting_for(&sender)?.having_seen(seen);
            let answer = if approves { Answer::Once } else { Answer::Reject };
            if let Some(result) = person.answer(&id, answer).await? {
                return Ok(result);
            }
            person.follow(&id).await?.ok_or_else(|| {
                Error::new(ErrorClass::Approval, format!("the proposal `{id}` was rejected"))
                    .hint("ask the user what they would allow")
            })
        })
    }

    fn undo(&self, invocation: String, sender: String) -> Job {
        self.report(|operator| async move {
            Ok(operator
                .acting_for(&sender)?
                .undo(&invocation)
                .await
                .into_value()?
                .field("restored"))
        })
    }

    fn annotate(&self, invocation: String, sender: String, given: &Keywords<'_>) -> PyResult<Job> {
        let notes = notes(given)?;
        Ok(self.report(|operator| async move {
            operator.acting_for(&sender)?.annotate(&invocation, notes).await
        }))
    }

    fn replay(&self, invocation: String, sender: String) -> Job {
        self.report(|operator| async move {
            operator.acting_for(&sender)?.replay(&invocation, None).await
        })
    }

    fn journal(
        &self,
        name: String,
        sender: Option<String>,
        trace: Option<String>,
        outcome: Option<String>,
        before: Option<String>,
        limit: Option<usize>,
    ) -> Job {
        self.report(move |operator| async move {
            let outcome = outcome.map(|outcome| outcome.parse()).transpose()?;
            let before = before.map(|id| id.parse()).transpose()?;
            let filter = Filter { sender, trace, outcome, before, limit, ..Filter::default() };
            operator.journal(&name, filter).await
        })
    }
}

impl Host {
    fn open(&self) -> Result<Open> {
        runtime::handle()?;
        self.0.lock().clone().ok_or_else(|| Error::usage("the host is closed"))
    }

    /// A job that ends in the result of `work`. Cancelling the job stops the caller that it is given.
    fn job<F>(&self, work: impl FnOnce(Caller) -> F + Send + 'static) -> Job
    where
        F: Future<Output = Result<CallResult>> + Send + 'static,
    {
        let stop = Stop::default();
        let operator = self.open().map(|open| open.operator.stopped_by(stop.clone()));
        Job::new(stop, async move {
            match operator {
                Ok(operator) => work(operator).await.unwrap_or_else(CallResult::from),
                Err(error) => error.into(),
            }
        })
    }

    /// A job whose value is what `work` gives.
    fn report<T: Serialize, F>(&self, work: impl FnOnce(Caller) -> F + Send + 'static) -> Job
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.job(|operator| work(operator).map(|given| reporting(&given?)))
    }

    /// Ends in the continued call's result, or in null after a refusal.
    fn answer(&self, id: String, sender: String, answer: Result<Answer>, seen: Seen) -> Job {
        self.job(|operator| async move {
            let continued =
                operator.acting_for(&sender)?.having_seen(seen).answer(&id, answer?).await?;
            continued.map_or_else(|| reporting(&()), Ok)
        })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if runtime::is_inherited() {
            std::mem::forget(self.0.get_mut().take());
        }
    }
}

fn handle(status: &Status) -> Value {
    json!({ "status": status, "manifest": status.manifest })
}
