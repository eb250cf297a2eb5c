//! The tool uses of calls that no job waits for: a call that asks a person goes on by itself.

use std::collections::VecDeque;
use std::sync::Arc;

use neuron_host::{CallResult, Error, ErrorClass, Json, Result, Stop, ToolCall, ToolReply};
use parking_lot::Mutex;
use pyo3::prelude::*;
use serde_json::Value;
use tokio::sync::{Semaphore, oneshot};

use crate::job::Job;
use crate::tool::{is_inside_a_job, use_tool};

/// Gives each such use a job of its own, for Python to run.
#[pyclass(frozen, module = "neuron_host._native")]
#[derive(Clone)]
pub struct BackgroundUses(Arc<Queue>);

/// The tool's number, the call, and where its reply goes.
type Use = (usize, ToolCall, oneshot::Sender<Result<ToolReply>>);

struct Queue {
    uses: Mutex<VecDeque<Use>>,
    arrivals: Semaphore,
}

impl BackgroundUses {
    pub fn new() -> Self {
        Self(Arc::new(Queue { uses: Mutex::default(), arrivals: Semaphore::new(0) }))
    }

    /// As [`use_tool`], from inside a job or not.
    pub async fn use_tool(self, function: usize, call: ToolCall) -> Result<ToolReply> {
        if is_inside_a_job() {
            return use_tool(function, call).await;
        }
        let (reply, replied) = oneshot::channel();
        self.0.uses.lock().push_back((function, call, reply));
        self.0.arrivals.add_permits(1);
        replied.await.unwrap_or_else(|_| Err(cancelled()))
    }
}

#[pymethods]
impl BackgroundUses {
    /// Succeeds when a use arrives, and fails after `close`.
    fn arrival(&self) -> Job {
        let queue = self.0.clone();
        job(async move {
            queue.arrivals.acquire().await.map_err(|_| cancelled())?.forget();
            Ok(())
        })
    }

    /// Serves the oldest use, for as long as its call wants the reply.
    fn serve(&self) -> Job {
        let oldest = self.0.uses.lock().pop_front();
        job(async move {
            let (function, call, mut reply) = oldest.ok_or_else(cancelled)?;
            let replied = tokio::select! {
                biased;
                () = reply.closed() => return Err(cancelled()),
                replied = use_tool(function, call) => replied,
            };
            reply.send(replied).map_err(|_| cancelled())
        })
    }

    fn close(&self) {
        if !crate::runtime::is_inherited() {
            self.0.arrivals.close();
        }
    }
}

fn job(work: impl Future<Output = Result<()>> + Send + 'static) -> Job {
    let stop = Stop::default();
    Job::new(stop.clone(), async move {
        stop.guard(work).await.map_or_else(CallResult::from, |()| Json::from(Value::Null).into())
    })
}

fn cancelled() -> Error {
    Error::new(ErrorClass::Cancelled, "the tool was cancelled")
}
