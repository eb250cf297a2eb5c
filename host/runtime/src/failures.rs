//! Keeps why a call failed, so that its sender or the operator can read that later.

use std::sync::Arc;

use neuron_core::{Error, ErrorClass, Result};
use neuron_registry::Neuron;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{Level, Log};
use neuron_store::{Failure, Holder, HolderKind};

use crate::Host;
use crate::request::Request;

/// The most that is kept of a message, of a hint and of standard error, each.
const MAX_TEXT_BYTES: usize = 4 << 10;

/// A call that ended in an error.
pub(crate) struct FailedCall<'a> {
    pub request: &'a Request,
    pub neuron: &'a Arc<Neuron>,
    pub id: InvocationId,
    pub error: &'a Error,
}

impl FailedCall<'_> {
    /// Keeps the failure of a call that ran, and so has a journal row.
    pub async fn keep(self, stderr: String) {
        log_fault(self.store(true, stderr).await);
    }

    /// Counts and keeps the failure of a call that never ran.
    pub async fn keep_refusal(self) {
        let class = self.error.class;
        // An overloaded host must answer without more work, and a cancelled call was not refused.
        if matches!(class, ErrorClass::Overloaded | ErrorClass::Unavailable | ErrorClass::Cancelled)
        {
            return;
        }
        if !self.request.options.dry_run {
            let (journal, at) = (self.neuron.journal().clone(), self.id.started_at());
            let sender = self.request.sender().to_owned();
            let count = move |_: &Host| journal.count_refusal(&sender, class, at);
            log_fault(self.request.blocking(count).await);
        }
        log_fault(self.store(false, String::new()).await);
    }

    async fn store(self, has_run: bool, stderr: String) -> Result<()> {
        let Self { request, neuron, id, error } = self;
        // Scrubbed first, since a cut could leave half of a secret that nothing then finds.
        let (Error { class, message, hint }, stderr) =
            scrubbed(request, error.clone(), stderr).await?;
        let error = Error { class, message: shortened(message), hint: hint.map(shortened) };
        let failure = Failure {
            invocation_id: id.to_string(),
            trace_id: request.trace().to_owned(),
            started_at: id.started_at(),
            sender: request.sender().to_owned(),
            neuron: neuron.name().to_owned(),
            version: neuron.manifest().version.to_string(),
            outcome: class.outcome(),
            has_run,
            error,
            stderr: shortened(stderr),
        };
        // The message may quote the input, and anything that the session or the call has seen.
        let seen = request.session_sources().await?;
        request.host.0.governance.remember(holder_of(&failure), seen, None).await?;
        request.host.0.failures.keep_failure(failure).await
    }
}

async fn scrubbed(request: &Request, error: Error, stderr: String) -> Result<(Error, String)> {
    // The caller is waiting for its error, and waking another thread is much of that wait.
    let Some(make_redactor) = request.host.0.secrets.prepare_redactor().await? else {
        return Ok((error, stderr));
    };
    let scrub = move |_: &Host| {
        let (Error { class, message, hint }, redactor) = (error, make_redactor());
        let hint = hint.map(|hint| redactor.text(&hint));
        Ok((Error { class, message: redactor.text(&message), hint }, redactor.text(&stderr)))
    };
    request.blocking(scrub).await
}

/// Counts and keeps a call of a neuron that is quarantined or extinct, and so could not be loaded.
pub(crate) async fn keep_call_of_stopped(
    request: &Request,
    name: &str,
    id: InvocationId,
    error: &Error,
) {
    let Error { class: class @ (ErrorClass::State | ErrorClass::Signature), .. } = *error else {
        return;
    };
    let failure = Failure {
        invocation_id: id.to_string(),
        trace_id: request.trace().to_owned(),
        started_at: id.started_at(),
        sender: request.sender().to_owned(),
        neuron: name.to_owned(),
        // The manifest did not load, so its version cannot be trusted.
        version: String::new(),
        outcome: class.outcome(),
        has_run: false,
        error: Error { message: shortened(error.message.clone()), ..error.clone() },
        stderr: String::new(),
    };
    if !request.options.dry_run {
        let (name, sender) = (name.to_owned(), failure.sender.clone());
        let count = move |host: &Host| {
            host.0.registry.journal(&name)?.count_refusal(&sender, class, id.started_at())
        };
        log_fault(request.blocking(count).await);
    }
    log_fault(request.host.0.failures.keep_failure(failure).await);
}

/// The holder to mark when a failure may quote private data.
pub(crate) fn holder_of(failure: &Failure) -> Holder {
    Holder::new(HolderKind::Failures, &failure.sender, &failure.neuron)
}

/// What a call itself printed to standard error.
pub(crate) fn stderr_of(logs: &[Log]) -> String {
    let printed = logs.iter().filter(|log| log.level == Level::Stderr && log.neuron.is_none());
    Vec::from_iter(printed.map(|log| log.message.as_str())).join("\n")
}

/// Keeps both ends. An error's point is in its first line, and a traceback's in its last.
fn shortened(text: String) -> String {
    if text.len() <= MAX_TEXT_BYTES {
        return text;
    }
    let head = text.floor_char_boundary(MAX_TEXT_BYTES / 4);
    let tail = text.ceil_char_boundary(text.len() - MAX_TEXT_BYTES * 3 / 4);
    format!("{} … {}", &text[..head], &text[tail..])
}

/// The call's own error matters more to its caller than this one.
fn log_fault(kept: Result<()>) {
    if let Err(error) = kept {
        tracing::warn!(%error, "a failed call was not kept");
    }
}
