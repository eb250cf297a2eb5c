//! A call's journal row, which is written however the call ends.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use neuron_core::{Effect, Error, ErrorClass, Outcome, Result};
use neuron_files::limits::MAX_TOUCHED_PATHS;
use neuron_files::{Changes, Touched, View, Watch};
use neuron_policy::Decision;
use neuron_registry::Neuron;
use neuron_registry::journal::{self, InvocationId, Record};
use neuron_sandbox::Usage;
use serde::{Deserialize, Serialize};

use super::activity::{Activity, add_once};
use super::{BoundCall, Guest};
use crate::Host;
use crate::failures::FailedCall;
use crate::request::Request;

/// The row of a call whose guest is running. If it is dropped, it takes what the guest had used.
pub(super) struct RunningRow<'a> {
    row: Option<Row>,
    activity: Arc<Activity>,
    usage: &'a mut Usage,
    files: Option<Watch>,
}

/// A row that lacks only its outcome. If it is dropped unwritten, it records a cancellation.
pub(crate) struct Row {
    request: Arc<Request>,
    neuron: Arc<Neuron>,
    record: Record,
    started: Instant,
    /// A callee is dropped when its caller's deadline passes.
    callers_deadline: Option<Instant>,
    dry_run: bool,
    is_written: bool,
    /// What a guest that failed had printed to standard error.
    pub(super) stderr: String,
}

/// Names a row that has been written, in any process.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RowId {
    /// Where its neuron keeps the journal.
    pub storage: String,
    pub invocation: InvocationId,
    /// Whether a person decided on the call's change.
    #[serde(default)]
    pub was_proposed: bool,
}

impl<'a> RunningRow<'a> {
    pub fn begin(
        call: &BoundCall,
        decision: &Decision,
        guest: &Guest,
        usage: &'a mut Usage,
    ) -> Self {
        let (request, services) = (&call.tree.request, &guest.services);
        let dry_run = request.options.dry_run;
        let mut record = services.neuron.record(services.id, request.trace(), request.sender());
        record.input_hash = Some(call.input_hash);
        record.decision = Some(journal::Decision {
            verdict: if dry_run { journal::DRY_RUN } else { decision.verdict.as_str() },
            via: decision.via.as_str(),
            rule: decision.rule.as_deref().map(str::to_owned),
        });
        add_once(&mut record.effect_classes, call.target.needs.iter().map(|it| it.effect.class()));
        (record.depth, record.caller) = (services.depth, services.parent.clone());
        let is_root = services.parent.is_none();
        if is_root {
            record.annotation = call.tree.annotation;
        }
        // Watch the files, so that even a cancelled call's paths are journalled. A neuron with no
        // file grants and no callees is spared that cost.
        let may_touch =
            !guest.files.grants().is_empty() || !services.neuron.manifest().may_call.is_empty();
        let row = Row {
            request: request.clone(),
            neuron: services.neuron.clone(),
            record,
            started: Instant::now(),
            callers_deadline: guest.allowance.deadline(),
            dry_run,
            is_written: false,
            stderr: String::new(),
        };
        let files = (is_root && may_touch).then(|| guest.files.watch());
        Self { row: Some(row), activity: services.activity.clone(), usage, files }
    }

    /// Where the sandbox reports what the call has used.
    pub fn usage(&mut self) -> &mut Usage {
        self.usage
    }

    /// Ends the measuring of the call, once its guest has finished.
    pub fn close(mut self, files: &View) -> Row {
        let row = self.row.take().expect("only `close` and `drop` take the row");
        self.fill(row, files.touched())
    }

    fn fill(&self, mut row: Row, Touched { written, read, .. }: Touched) -> Row {
        let record = &mut row.record;
        self.activity.fill(record);
        record.touched.extend(written.into_iter().map(|path| Effect::FsWrite(path.into())));
        record.touched.extend(read.into_iter().map(|path| Effect::FsRead(path.into())));
        record.usage = journal::Usage {
            fuel: self.usage.fuel,
            cpu_us: self.usage.cpu.as_micros() as u64,
            peak_memory_bytes: self.usage.peak_memory_bytes,
            output_bytes: self.usage.output_bytes,
            written_bytes: self.usage.written_bytes,
        };
        row
    }
}

impl Drop for RunningRow<'_> {
    fn drop(&mut self) {
        if let Some(row) = self.row.take() {
            drop(self.fill(row, self.files.as_ref().map(Watch::touched).unwrap_or_default()));
        }
    }
}

impl Row {
    pub fn id(&self) -> RowId {
        let storage = self.neuron.storage().to_owned();
        RowId { storage, invocation: self.record.id, was_proposed: false }
    }

    /// Notes what a commit of this root call changes.
    pub fn note_changes(&mut self, changes: &Changes) {
        let touched = &mut self.record.touched;
        let is_write = |effect: &&Effect| matches!(effect, Effect::FsWrite(_));
        let written: BTreeSet<_> = touched.iter().filter(is_write).cloned().collect();
        if written.is_empty() {
            return;
        }
        let changed: Vec<_> = changes.paths().into_iter().map(Effect::FsWrite).collect();
        // The list of written paths is full, so add the changed paths that it lacks, for the row to
        // count.
        if written.len() == MAX_TOUCHED_PATHS {
            touched.extend(changed.iter().filter(|path| !written.contains(*path)).cloned());
        }
        self.record.changed = Some(changed);
    }

    pub fn is_written(&self) -> bool {
        self.is_written
    }

    /// Writes the row before the call has ended, so that nothing changes without one.
    pub async fn write_ahead(&mut self, provisional: Result<Outcome, &Error>) -> Result<()> {
        let written = self.write(provisional).await;
        written.map_err(|error| error.at("the call cannot be journalled, so nothing was written"))
    }

    /// Gives the row its outcome. No result may be returned without it.
    pub async fn finish(mut self, ending: Result<Outcome, &Error>) -> Result<()> {
        let written = self.write(ending).await;
        // Set even after a failure, or dropping the row would record the call as cancelled.
        self.is_written = true;
        let Record { id, outcome, .. } = self.record;
        written.map_err(|error| {
            error.at(format_args!("the call `{id}` ended as `{outcome}`, but cannot be journalled"))
        })?;
        if let Some(error) = ending.err().filter(|error| error.class != ErrorClass::Cancelled) {
            let failed = FailedCall { request: &self.request, neuron: &self.neuron, id, error };
            // Boxed, so that the future of every call does not carry room for this one.
            Box::pin(failed.keep(std::mem::take(&mut self.stderr))).await;
        }
        if !self.dry_run {
            self.request.host.note_call(&self.neuron, outcome).await;
        }
        Ok(())
    }

    async fn write(&mut self, ending: Result<Outcome, &Error>) -> Result<()> {
        let class = ending.err().map(|error| error.class);
        self.end(ending.unwrap_or_else(|error| error.class.outcome()), class);
        // Set first: the write goes on even if this future is dropped.
        if std::mem::replace(&mut self.is_written, true) {
            let (journal, record) = (self.neuron.journal().clone(), self.record.clone());
            return self.request.host.blocking(move |_| journal.conclude(&record)).await;
        }
        let written = self.neuron.journal().record(&self.record).await;
        self.is_written = written.is_ok();
        written
    }

    fn end(&mut self, outcome: Outcome, class: Option<ErrorClass>) {
        self.record.duration = self.started.elapsed();
        (self.record.outcome, self.record.error_class) = (outcome, class);
    }
}

impl Drop for Row {
    fn drop(&mut self) {
        if self.is_written {
            return;
        }
        let is_late = self.callers_deadline.is_some_and(|deadline| deadline <= Instant::now());
        let class = if is_late { ErrorClass::WallTime } else { ErrorClass::Cancelled };
        self.end(class.outcome(), Some(class));
        let (journal, record) = (self.neuron.journal().clone(), self.record.clone());
        let mut written = Box::pin(async move {
            let written = match tokio::runtime::Handle::try_current() {
                Ok(_) => journal.record(&record).await,
                Err(_) => journal.record_blocking(&record),
            };
            if let Err(error) = written {
                tracing::error!(%error, "a cancelled call may be missing from the journal");
            }
        });
        // One poll writes the row, or hands it to a thread that may wait.
        if written.as_mut().now_or_never().is_none() {
            self.request.add_late_row(written);
        }
    }
}

impl RowId {
    /// Gives the row its final outcome. A row that was pruned or removed meanwhile needs none.
    pub async fn settle(
        self,
        host: &Host,
        outcome: Outcome,
        class: Option<ErrorClass>,
    ) -> Result<()> {
        let settled = host.blocking(move |host| {
            let journal = host.0.registry.journal(&self.storage)?;
            match self.was_proposed {
                true => journal.settle(self.invocation, outcome, class),
                false => journal.set_outcome(self.invocation, outcome, class),
            }
        });
        match settled.await {
            Err(error) if error.class == ErrorClass::NotFound => Ok(()),
            settled => settled,
        }
    }
}
