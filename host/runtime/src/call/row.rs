//! A call's journal row, which is written however the call ends.

use std::sync::Arc;
use std::time::Instant;

use neuron_core::{Effect, ErrorClass, Outcome, Result};
use neuron_files::{Touched, View, Watch};
use neuron_net::Permissions;
use neuron_policy::{Decision, MicroEuros};
use neuron_registry::Neuron;
use neuron_registry::journal::{self, Record};
use neuron_sandbox::{Allowance, Usage};
use parking_lot::Mutex;

use super::frame::Frame;
use super::subject::Subject;
use crate::Host;
use crate::result::Ending;

/// Past this many nested calls, a row counts only callees that are new to it.
const MAX_CO_ACTIVATIONS: usize = 1024;

/// What a running neuron has done so far. Its row shares it, since a cancelled frame is lost.
pub(super) struct Trail {
    /// Also remembers the hosts that were contacted.
    pub permissions: Permissions,
    caller: Option<Arc<Trail>>,
    marks: Mutex<Marks>,
}

#[derive(Default)]
struct Marks {
    callees: Vec<String>,
    used: Vec<Effect>,
    /// The requests and tool uses of this neuron and its callees, which cannot be taken back.
    sent: Vec<String>,
    cost: MicroEuros,
    /// What a tool that is still running declares, which stays spent if the call ends first.
    expected_cost: MicroEuros,
}

impl Trail {
    pub fn new(permissions: Permissions, caller: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { permissions, caller, marks: Mutex::default() })
    }

    pub fn called(&self, name: &str) {
        let callees = &mut self.marks.lock().callees;
        if callees.len() < MAX_CO_ACTIVATIONS || callees.iter().all(|known| known != name) {
            callees.push(name.to_owned());
        }
    }

    pub fn used(&self, effect: Effect) {
        add_once(&mut self.marks.lock().used, [effect]);
    }

    pub fn expects(&self, cost: MicroEuros) {
        self.marks.lock().expected_cost = cost;
    }

    pub fn spent(&self, cost: MicroEuros) {
        let marks = &mut *self.marks.lock();
        (marks.cost, marks.expected_cost) = (marks.cost + cost, MicroEuros::ZERO);
    }

    /// Complete once the row is closed.
    pub fn sent(&self) -> Vec<String> {
        self.marks.lock().sent.clone()
    }

    fn fill(&self, record: &mut Record) {
        let marks = &mut *self.marks.lock();
        let tools = marks.used.iter().filter(|effect| matches!(effect, Effect::Tool(_)));
        add_once(&mut marks.sent, tools.map(Effect::to_string));
        for contact in self.permissions.touched() {
            let effect = if matches!(contact.method.as_str(), "GET" | "HEAD") {
                Effect::Http
            } else {
                Effect::HttpWrite
            };
            add_once(&mut marks.used, contact.host.parse().map(effect));
            add_once(&mut marks.sent, [contact.to_string()]);
        }
        marks.used.extend(self.permissions.attached().into_iter().map(Effect::Secret));
        if let Some(caller) = &self.caller {
            add_once(&mut caller.marks.lock().sent, marks.sent.iter().cloned());
        }
        record.callees = std::mem::take(&mut marks.callees);
        record.touched.append(&mut marks.used);
        let cost = marks.cost + marks.expected_cost;
        if cost > MicroEuros::ZERO {
            let total = record.annotation.cost_micro_eur.get_or_insert(0);
            *total = total.saturating_add_unsigned(cost.0);
        }
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// The row of a call that is running. Dropped before it is closed, it records a cancellation.
pub(super) struct Row<'a> {
    entry: Option<Entry>,
    trail: Arc<Trail>,
    usage: &'a mut Usage,
    /// The caller's, for a callee: when that passes, the callee is dropped.
    deadline: Option<Instant>,
    files: Option<Watch>,
}

/// A row that lacks only its outcome.
pub(super) struct Entry {
    neuron: Arc<Neuron>,
    record: Record,
    started: Instant,
    /// A cost that the caller gave with the call, which the budget has not heard of yet.
    reported_cost: Option<MicroEuros>,
    dry_run: bool,
}

impl<'a> Row<'a> {
    pub fn begin(
        subject: &Subject,
        frame: &Frame,
        decision: &Decision,
        caller: Option<&Frame>,
        allowance: &Allowance,
        usage: &'a mut Usage,
    ) -> Self {
        let chain = &subject.chain;
        let mut record =
            frame.neuron.record(frame.id, chain.trace().to_owned(), chain.options.sender.clone());
        let mut input = Vec::with_capacity(subject.input.text().len());
        subject.input.write_canonical(&mut input);
        record.input_hash = Some(chain.host.0.input_key.mac("input", &input));
        let rule = decision.rule.as_deref().map(str::to_owned);
        record.decision = Some(journal::Decision {
            verdict: if chain.options.dry_run {
                journal::DRY_RUN
            } else {
                decision.verdict.as_str()
            },
            via: decision.via.as_str(),
            rule,
        });
        add_once(
            &mut record.effect_classes,
            subject.pinned.needs.iter().map(|need| need.effect.class()),
        );
        record.depth = frame.depth;
        match caller {
            Some(caller) => {
                record.caller = Some(journal::Caller {
                    invocation: caller.id,
                    neuron: caller.neuron.name().to_owned(),
                })
            }
            None => record.annotation = chain.annotation,
        }
        let reported_cost =
            record.annotation.cost_micro_eur.map(|cost| MicroEuros(cost.unsigned_abs()));
        let entry = Entry {
            neuron: frame.neuron.clone(),
            record,
            started: Instant::now(),
            reported_cost: reported_cost.filter(|_| chain.options.charges_cost),
            dry_run: chain.options.dry_run,
        };
        Self {
            entry: Some(entry),
            trail: frame.trail.clone(),
            usage,
            deadline: allowance.deadline(),
            files: None,
        }
    }

    /// Has a root call's paths journalled even if it is cancelled. It costs a pure neuron nothing.
    pub fn watch(&mut self, frame: &Frame, files: &View) {
        let may_touch = !files.grants().is_empty() || !frame.neuron.manifest().may_call.is_empty();
        self.files = (frame.depth == 0 && may_touch).then(|| files.watch());
    }

    /// Where the sandbox reports what the call has used.
    pub fn usage(&mut self) -> &mut Usage {
        self.usage
    }

    /// The guest has finished.
    pub fn close(mut self, files: &View) -> Entry {
        let mut entry = self.take().expect("only `close` and `drop` take the entry");
        entry.note(files.touched());
        entry
    }

    fn take(&mut self) -> Option<Entry> {
        let mut entry = self.entry.take()?;
        self.trail.fill(&mut entry.record);
        entry.record.usage = journal::Usage {
            fuel: self.usage.fuel,
            cpu_us: self.usage.cpu.as_micros() as u64,
            peak_memory_bytes: self.usage.peak_memory_bytes,
            output_bytes: self.usage.output_bytes,
            written_bytes: self.usage.written_bytes,
        };
        Some(entry)
    }
}

impl Drop for Row<'_> {
    fn drop(&mut self) {
        let Some(mut entry) = self.take() else { return };
        entry.note(self.files.as_ref().map(Watch::touched).unwrap_or_default());
        let late = self.deadline.is_some_and(|deadline| deadline <= Instant::now());
        let class = if late { ErrorClass::WallTime } else { ErrorClass::Cancelled };
        entry.end(class.outcome(), Some(class));
        let journal = entry.neuron.journal();
        // On this thread, since the runtime may be shutting down.
        if !journal.try_record(&entry.record)
            && let Err(error) = journal.record(&entry.record)
        {
            tracing::error!(%error, "a cancelled call is missing from the journal");
        }
    }
}

impl Entry {
    /// Writes the row, on this thread if that needs no waiting. No result is given without its row.
    pub async fn record(mut self, host: &Host, ending: Result<Ending>) -> Result<Ending> {
        self.end_with(&ending);
        if self.reported_cost.is_none()
            && !self.changes_state()
            && self.neuron.journal().try_record(&self.record)
        {
            return ending;
        }
        let is_root = self.record.depth == 0;
        let record = move |host: &Host| self.record_now(host, ending);
        if is_root { host.changing(record).await } else { host.blocking(record).await }
    }

    /// Writes the row, waiting for storage.
    fn record_now(mut self, host: &Host, ending: Result<Ending>) -> Result<Ending> {
        self.end_with(&ending);
        self.neuron.journal().record(&self.record).map_err(|error| {
            let Record { id, outcome, .. } = self.record;
            error.at(format_args!("the call `{id}` ended as `{outcome}`, but cannot be journalled"))
        })?;
        self.follow_up(host);
        ending
    }

    /// Writes the row ahead of `commit`, so that nothing changes without one, and no caller is told
    /// that a call failed when its change stands. Gives a warning if the row misses the outcome.
    pub fn record_around(
        mut self,
        host: &Host,
        commit: impl FnOnce() -> Result<Ending>,
    ) -> (Result<Ending>, Option<String>) {
        // What the row goes on saying if this process dies during the commit.
        self.end(Outcome::Error, Some(ErrorClass::Host));
        if let Err(error) = self.neuron.journal().record(&self.record) {
            return (Err(error.at("the call cannot be journalled, so nothing was written")), None);
        }
        let ending = commit();
        self.end_with(&ending);
        let missed = self.neuron.journal().conclude(&self.record).err();
        self.follow_up(host);
        (ending, missed.map(|error| format!("the journal shows this call as failed: {error}")))
    }

    fn follow_up(&self, host: &Host) {
        let noted = self
            .changes_state()
            .then(|| host.registry().note_call(&self.neuron, self.record.outcome).map(drop));
        let reported = self.reported_cost.map(|cost| host.governance().report_cost(cost).map(drop));
        for error in [noted, reported].into_iter().flatten().filter_map(Result::err) {
            tracing::error!(%error, "a call was journalled, but what follows from it was not stored");
        }
    }

    fn note(&mut self, touched: Touched) {
        let written = touched.written.into_iter().map(|path| Effect::FsWrite(path.into()));
        let read = touched.read.into_iter().map(|path| Effect::FsRead(path.into()));
        self.record.touched.extend(written.chain(read));
    }

    fn changes_state(&self) -> bool {
        !self.dry_run && self.neuron.changes_state(self.record.outcome)
    }

    fn end_with(&mut self, ending: &Result<Ending>) {
        self.end(Ending::outcome(ending), ending.as_ref().err().map(|error| error.class));
    }

    fn end(&mut self, outcome: Outcome, class: Option<ErrorClass>) {
        self.record.duration = self.started.elapsed();
        (self.record.outcome, self.record.error_class) = (outcome, class);
    }
}
