//! Carries a neuron's `ctx.call` to the Python code that waits for the job, and the reply back.

use std::sync::Arc;

use neuron_host::policy::MicroEuros;
use neuron_host::{Error, ErrorClass, Result, ToolCall, ToolReply};
use parking_lot::Mutex;
use pyo3::prelude::*;
use tokio::sync::oneshot;

use crate::json::Encoded;
use crate::runtime;

tokio::task_local! {
    /// Those of the job that is being polled.
    static EVENTS: Arc<ToolEvents>;
}

/// A job uses one tool at a time: `Some` starts a use, and `None` gives up the one before it.
#[derive(Default)]
pub struct ToolEvents(Mutex<Vec<Option<ToolUse>>>);

impl ToolEvents {
    /// Runs `poll`, and keeps the events that arise in it.
    pub fn hearing<T>(self: &Arc<Self>, poll: impl FnOnce() -> T) -> T {
        EVENTS.sync_scope(self.clone(), poll)
    }

    /// Whether Python has seen them all.
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Those that Python has not seen, oldest first.
    pub fn take(&self) -> Vec<Option<ToolUse>> {
        std::mem::take(&mut self.0.lock())
    }
}

/// Whether a job is being polled, whose Python code would hear of a tool use.
pub fn is_inside_a_job() -> bool {
    EVENTS.try_with(|_| ()).is_ok()
}

/// Has Python run the function that it knows as `function`.
pub async fn use_tool(function: usize, call: ToolCall) -> Result<ToolReply> {
    let (reply, replied) = oneshot::channel();
    let mut waiting = Waiting(Some(EVENTS.get()));
    waiting.announce(Some(ToolUse { function, call, reply: Mutex::new(Some(reply)) }));
    let reply = replied.await;
    waiting.0 = None;
    reply.unwrap_or_else(|_| Err(Error::new(ErrorClass::Cancelled, "the tool was cancelled")))
}

/// Dropped before the reply, it tells Python to stop.
struct Waiting(Option<Arc<ToolEvents>>);

impl Waiting {
    fn announce(&self, event: Option<ToolUse>) {
        if let Some(events) = &self.0 {
            events.0.lock().push(event);
        }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.announce(None);
    }
}

/// One use of a tool. Only its first reply counts.
#[pyclass(frozen, module = "neuron_host._native")]
pub struct ToolUse {
    #[pyo3(get)]
    function: usize,
    call: ToolCall,
    reply: Mutex<Option<oneshot::Sender<Result<ToolReply>>>>,
}

#[pymethods]
impl ToolUse {
    #[getter]
    fn input(&self) -> &str {
        self.call.input.text()
    }

    /// The neuron that calls, and the root call's sender, trace, autonomy and `dry_run`.
    fn origin(&self) -> (&str, &str, &str, Option<&str>, bool) {
        let ToolCall { caller, sender, trace, autonomy, dry_run, .. } = &self.call;
        (caller, sender, trace, autonomy.map(|level| level.as_str()), *dry_run)
    }

    fn succeed(&self, value: &Bound<'_, PyAny>, cost_eur: Option<f64>) -> PyResult<()> {
        let value = Encoded::new(value, "the tool's result")?.parse();
        let reply = value.and_then(|value| {
            Ok(ToolReply { value, cost: cost_eur.map(MicroEuros::from_eur).transpose()? })
        });
        self.send(reply.map_err(|error| error.with_class(ErrorClass::OutputSchema)));
        Ok(())
    }

    fn fail(&self, class: &str, message: String, hint: Option<String>) {
        self.send(Err(Error { class: class.parse().unwrap_or(ErrorClass::Neuron), message, hint }));
    }
}

impl ToolUse {
    fn send(&self, reply: Result<ToolReply>) {
        if !runtime::is_inherited()
            && let Some(sender) = self.reply.lock().take()
        {
            // The call may have ended meanwhile.
            let _ = sender.send(reply);
        }
    }
}
