//! The one path of all work that runs a guest or changes something for a sender.
//!
//! A call, an install and an undo are each a [`Job`], and so is the continuation of any of them
//! after an approval. [`execute`] takes a job through the steps.

mod approved_commit;
mod composition;
mod first_call;
mod install;
mod invocation;
mod packages;
mod questions;
mod records;
mod resumption;
pub(crate) mod sources;
mod undo;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use neuron_core::{Error, Result};

pub(crate) use self::approved_commit::ParkedChange;
pub use self::install::InstallReport;
pub(crate) use self::install::{Install, Installer};
pub(crate) use self::invocation::Invocation;
pub(crate) use self::questions::{POLL_INTERVAL, PlaceInLine, Questions};
pub(crate) use self::records::{Records, settle_abandoned};
pub(crate) use self::resumption::ApprovedJob;
pub(crate) use self::undo::Undo;
pub(crate) use self::waiting::{WaitingCalls, execute_call};
use crate::capacity::Slot;
use crate::request::{Request, check_token};
use crate::result::Ending;
use crate::stop::to_the_end;
use crate::{CallResult, Stop};

/// How long a change that has no wall time of its own waits for its turn to commit.
const COMMIT_WAIT: Duration = Duration::from_secs(30);

/// The steps that differ between a call, an install and an undo.
pub(crate) trait Job: Send + Sized + 'static {
    /// Proof that the policy allowed the run.
    type Allowed: Send;
    /// What the run would change.
    type Change: Send;
    /// A change that the policy allowed, with the turn to apply it.
    type Ready: Send + 'static;

    /// Who asked for it.
    fn request(&self) -> &Arc<Request>;
    /// The most memory that its guests may use; none if it runs no guest, and so needs no slot.
    fn guest_memory(&mut self) -> impl Future<Output = Option<u64>> + Send;
    /// Decides whether it may run. It follows the wait for a slot, so it sees the present state.
    fn decide(&mut self, slot: &Slot) -> impl Future<Output = Step<Self::Allowed>> + Send;
    /// Runs it. Nothing that it writes is on the disk yet.
    fn run(
        &mut self,
        allowed: Self::Allowed,
        slot: &Slot,
    ) -> impl Future<Output = Step<Self::Change>> + Send;
    /// Waits for the turn to apply the change, and decides whether it may be applied.
    fn decide_change(
        &mut self,
        change: Self::Change,
    ) -> impl Future<Output = Step<Self::Ready>> + Send;
    /// Applies the change, whole or not at all.
    fn apply(
        &mut self,
        ready: Self::Ready,
        records: &mut Records,
    ) -> impl Future<Output = Result<Ending>> + Send;
    /// Records how the job ended, and builds its result.
    fn record(
        self,
        ending: Result<Ending>,
        records: &mut Records,
    ) -> impl Future<Output = CallResult> + Send;
}

/// What a step hands to the next, or why there is no next step.
pub(crate) type Step<T> = Result<T, Exit>;

/// Why a job ends without applying a change.
pub(crate) enum Exit {
    /// It failed, was denied or stopped, or has nothing to change.
    Ended(Result<Ending>),
    /// A person must decide first. The future stores the proposal.
    Ask(BoxFuture<'static, Result<Ending>>),
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::Ended(Err(error))
    }
}

/// Takes a job through the steps. `stop` can end it until its change begins.
pub(crate) async fn execute(mut job: impl Job, stop: &Stop, mut records: Records) -> CallResult {
    let request = job.request().clone();
    let mut has_run = false;
    let prepare = async {
        let mut slot = request.slot(job.guest_memory().await).await?;
        let lent = request.questions.borrow_slot(&mut slot);
        let allowed = job.decide(&slot).await?;
        has_run = true;
        let change = job.run(allowed, &slot).await?;
        drop((lent, slot));
        let ready = job.decide_change(change).await?;
        check_token(&request.host, &request.actor).await?;
        Ok(ready)
    };
    let result = match stop.guard(prepare).await {
        Err(Exit::Ended(ending)) => Ok(record(job, ending, records).await),
        Err(Exit::Ask(propose)) => {
            to_the_end(async move { record(job, propose.await, records).await }).await
        }
        Ok(ready) => {
            records.take_over(request.questions.latest());
            to_the_end(async move {
                let ending = job.apply(ready, &mut records).await;
                record(job, ending, records).await
            })
            .await
        }
    };
    CallResult { has_run, ..result.unwrap_or_else(CallResult::from) }
}

async fn record(job: impl Job, ending: Result<Ending>, mut records: Records) -> CallResult {
    let request = job.request().clone();
    request.await_late_rows().await;
    let trace_id = request.trace().to_owned();
    let mut result = CallResult { trace_id, ..job.record(ending, &mut records).await };
    if let Err(error) = records.settle(&result).await {
        result.warnings.push(format!("the outcome is not recorded yet: {error}"));
    }
    result
}
