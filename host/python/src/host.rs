//! `Host` for the package's Python code: each method makes a job, and runs nothing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use neuron_host::policy::{MicroEuros, ToolRequest};
use neuron_host::registry::Status;
use neuron_host::registry::journal::Filter;
use neuron_host::{
    Answer, Bundle, CallOptions, CallResult, DEFAULT_SENDER, Error, HostOptions, Result, Tool,
};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Serialize;
use serde_json::{Value, json};

use crate::job::Job;
use crate::json::Encoded;
use crate::options::{call_options, notes};
use crate::result::{exception, reporting};
use crate::runtime;
use crate::tool::use_tool;

/// What the audit log says of answers given here.
const CHANNEL: &str = "python";

type Keywords<'py> = Bound<'py, PyDict>;
type Files = BTreeMap<String, Vec<u8>>;

/// Holds nothing once it is closed.
#[pyclass(frozen, module = "neuron_host._native")]
pub struct Host(Mutex<Option<neuron_host::Host>>);

#[pymethods]
impl Host {
    #[new]
    fn new(
        py: Python<'_>,
        workspace: Option<PathBuf>,
        compiler: Option<Vec<OsString>>,
        shipped_python: PathBuf,
    ) -> PyResult<Self> {
        // With the GIL held, so that no other thread forks while the runtime starts.
        let opened = runtime::handle().and_then(|_| {
            py.detach(|| {
                neuron_host::Host::open(HostOptions {
                    compiler,
                    shipped_python: Some(shipped_python),
                    ..HostOptions::from_env(workspace)?
                })
            })
        });
        opened.map(|host| Self(Mutex::new(Some(host)))).map_err(|error| exception(py, error))
    }

    /// Calls in flight finish, and the last of them closes the files.
    fn close(&self, py: Python<'_>) {
        if !runtime::is_inherited() {
            let host = self.0.lock().take();
            py.detach(|| drop(host));
        }
    }

    fn workspace(&self, py: Python<'_>) -> PyResult<PathBuf> {
        let host = self.open().map_err(|error| exception(py, error))?;
        Ok(host.workspace().root().to_owned())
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
            let mut tool = Tool::new(name, move |call| use_tool(function, call))
                .reversibility(reversibility.parse()?)
                .cost(MicroEuros::from_eur(cost_eur)?);
            if let Some(class) = effect_class {
                tool = tool.effect_class(class.parse()?);
            }
            self.open()?.register_tool(tool)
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
        Ok(self.job(move |host| async move {
            let options = CallOptions { from_tool, ..options? };
            Ok(host.invoke_with(&name, input.parse()?, options).await)
        }))
    }

    fn install(&self, dir: PathBuf) -> Job {
        self.job(|host| async move { reporting(&host.install(dir).await?) })
    }

    fn install_files(&self, files: Files) -> Job {
        self.job(|host| async move {
            reporting(&host.install_bundle(Bundle::from_files(files)?, DEFAULT_SENDER).await?)
        })
    }

    fn create(&self, files: Files, options: &Keywords<'_>) -> PyResult<Job> {
        let options = call_options(options)?;
        Ok(self
            .job(|host| async move { Ok(host.create(Bundle::from_files(files)?, options?).await) }))
    }

    fn remove(&self, name: String) -> Job {
        self.change(move |host| host.registry().remove(&name, false, DEFAULT_SENDER))
    }

    fn rollback(&self, name: String) -> Job {
        self.change(move |host| host.registry().rollback(&name, DEFAULT_SENDER))
    }

    fn load_all(&self) -> Job {
        self.query(|host| Ok(Vec::from_iter(host.registry().load_all()?.iter().map(handle))))
    }

    fn reload(&self, name: String) -> Job {
        self.query(move |host| Ok(handle(&host.registry().reload(&name)?)))
    }

    fn verify(&self, name: String) -> Job {
        self.query(move |host| Ok(host.registry().verify(&name)?.signature_ok))
    }

    fn set_state(&self, name: String, state: String, reason: String) -> Job {
        self.change(move |host| {
            host.registry().set_state(&name, state.parse()?, &reason, DEFAULT_SENDER)
        })
    }

    fn offered(&self, options: &Keywords<'_>) -> PyResult<Job> {
        let options = call_options(options)?;
        Ok(self.job(|host| async move { reporting(&host.offered(&options?).await?) }))
    }

    fn explain(
        &self,
        name: String,
        input: &Bound<'_, PyAny>,
        options: &Keywords<'_>,
    ) -> PyResult<Job> {
        let (input, options) = (Encoded::new(input, "the input")?, call_options(options)?);
        Ok(self.job(|host| async move {
            reporting(&host.explain(&name, input.parse()?, options?).await?)
        }))
    }

    fn decide_tool(&self, request: &Bound<'_, PyAny>, sender: String) -> PyResult<Job> {
        let request = Encoded::new(request, "the tool call")?;
        Ok(self.query(move |host| {
            let request = ToolRequest::parse(request.parse()?.text().as_bytes())?;
            Ok(host.governance().decide_tool(&sender, &request))
        }))
    }

    fn tier(&self, purpose: String) -> Job {
        self.query(move |host| host.governance().tier(purpose.parse()?))
    }

    fn budget(&self) -> Job {
        self.query(|host| host.governance().budget())
    }

    fn report_cost(&self, cost_eur: f64) -> Job {
        self.change(move |host| host.governance().report_cost(MicroEuros::from_eur(cost_eur)?))
    }

    fn pending(&self, sender: Option<String>) -> Job {
        self.query(move |host| host.governance().pending(sender.as_deref()))
    }

    fn review(&self, id: String, sender: Option<String>) -> Job {
        self.query(move |host| host.governance().review(&id, sender.as_deref()))
    }

    fn progress(&self, id: String, sender: String) -> Job {
        self.query(move |host| host.governance().progress(&id, &sender))
    }

    fn approve(&self, id: String, sender: String, scope: &str) -> Job {
        let answer = match scope {
            "once" => Ok(Answer::Once),
            "batch" => Ok(Answer::Batch),
            "always" => Ok(Answer::Always),
            _ => Err(Error::usage(format!("unknown scope `{scope}`"))
                .hint("use one of: once, batch, always")),
        };
        self.answer(id, sender, answer)
    }

    fn reject(&self, id: String, sender: String, never: bool) -> Job {
        self.answer(id, sender, Ok(if never { Answer::Never } else { Answer::Reject }))
    }

    fn undo(&self, invocation: String, sender: String) -> Job {
        self.job(|host| async move { reporting(&host.undo(&invocation, &sender).await?) })
    }

    fn annotate(&self, invocation: String, sender: String, given: &Keywords<'_>) -> PyResult<Job> {
        let notes = notes(given)?;
        Ok(self.job(
            |host| async move { reporting(&host.annotate(&invocation, &sender, notes).await?) },
        ))
    }

    fn replay(&self, invocation: String, sender: String) -> Job {
        self.job(|host| async move { reporting(&host.replay(&invocation, &sender, None).await?) })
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
        self.query(move |host| {
            let outcome = outcome.map(|outcome| outcome.parse()).transpose()?;
            let before = before.map(|id| id.parse()).transpose()?;
            let filter = Filter { sender, trace, outcome, before, limit, ..Filter::default() };
            host.registry().journal(&name)?.query(&filter)
        })
    }
}

impl Host {
    fn open(&self) -> Result<neuron_host::Host> {
        runtime::handle()?;
        self.0.lock().clone().ok_or_else(|| Error::usage("the host is closed"))
    }

    fn job<F>(&self, work: impl FnOnce(neuron_host::Host) -> F + Send + 'static) -> Job
    where
        F: Future<Output = Result<CallResult>> + Send + 'static,
    {
        let host = self.open();
        Job::new(async move {
            match host {
                Ok(host) => work(host).await.unwrap_or_else(CallResult::from),
                Err(error) => error.into(),
            }
        })
    }

    /// Ends in the continued call's result, or in null after a refusal.
    fn answer(&self, id: String, sender: String, answer: Result<Answer>) -> Job {
        self.job(|host| async move {
            host.answer(&id, &sender, answer?, CHANNEL).await?.map_or_else(|| reporting(&()), Ok)
        })
    }

    /// A job for work that may wait on the disk.
    fn query<T: Serialize>(
        &self,
        work: impl FnOnce(&neuron_host::Host) -> Result<T> + Send + 'static,
    ) -> Job {
        self.job(|host| async move { host.blocking(|host| reporting(&work(host)?)).await })
    }

    /// As [`Self::query`], but cancelling it waits for its result.
    fn change<T: Serialize>(
        &self,
        work: impl FnOnce(&neuron_host::Host) -> Result<T> + Send + 'static,
    ) -> Job {
        self.job(|host| async move { host.changing(|host| reporting(&work(host)?)).await })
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
