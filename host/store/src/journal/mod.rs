//! A neuron's journal: one row for each call.

mod id;
pub mod lists;
mod record;
mod rows;
mod sqlite;
mod store;

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Error, ErrorClass, Outcome, Result};

pub use self::id::InvocationId;
pub use self::lists::MAX_TOUCHED_PER_CLASS;
pub use self::record::{Amendment, Annotation, DRY_RUN, Decision, Parent, Record, Usage};
pub use self::rows::{Entry, Filter, JournalRow, NetChange, Sample, Synapse, Totals, TracePart};
pub use self::sqlite::{
    CoActivation, FILE_NAME, JournalExport, JournalFile, JournalSummary, JournalTable, Keeper,
    Refusals,
};
pub use self::store::{JournalDatabase, JournalSet, JournalStore};

/// The most that one sender's rows may take in one journal: about 700,000 ordinary calls.
pub const MAX_BYTES_PER_SENDER: u64 = 256 << 20;

/// Older counts of refused calls are deleted.
pub const REFUSALS_KEPT_FOR: SignedDuration = SignedDuration::from_hours(366 * 24);

/// A handle on one journal, in either store. It also has the methods of [`JournalStore`].
#[derive(Clone)]
pub struct Journal(Arc<dyn JournalStore>);

impl Journal {
    /// The journal that `store` keeps.
    pub fn over(store: impl JournalStore + 'static) -> Self {
        Self(Arc::new(store))
    }

    /// The journal file in `directory`.
    pub fn new(directory: &Path, keeper: impl Keeper + 'static) -> Self {
        Self::over(JournalFile::new(directory, keeper))
    }

    /// Puts an empty journal file in a directory that is not yet in use.
    pub fn create(directory: &Path) -> Result<()> {
        JournalFile::create(directory)
    }

    /// Visits each row that matches, newest first.
    pub fn scan(&self, filter: &Filter, mut visit: impl FnMut(Sample<'_>)) -> Result<()> {
        self.0.scan(filter, &mut visit)
    }

    /// Counts the calls and finds the latest.
    pub fn totals(&self) -> Result<Totals> {
        self.0.totals_by(None)
    }

    /// Attaches a goal, gaps or a cost to a recorded call.
    pub fn annotate(&self, id: InvocationId, annotation: &Annotation) -> Result<()> {
        annotation.check()?;
        self.amend_existing(id, Amendment::Notes(*annotation))
    }

    /// Gives a call its final outcome, once a person has decided on its staged change.
    pub fn settle(
        &self,
        id: InvocationId,
        outcome: Outcome,
        class: Option<ErrorClass>,
    ) -> Result<()> {
        self.amend_existing(id, Amendment::Ending { outcome, class, via: Some("approval") })
    }

    /// Gives a call its final outcome, when recovery has found out how its commit ended.
    pub fn set_outcome(
        &self,
        id: InvocationId,
        outcome: Outcome,
        class: Option<ErrorClass>,
    ) -> Result<()> {
        self.amend_existing(id, Amendment::Ending { outcome, class, via: None })
    }

    fn amend_existing(&self, id: InvocationId, amendment: Amendment) -> Result<()> {
        if self.0.amend(id, amendment)? {
            return Ok(());
        }
        Err(Error::not_found(format!("the journal has no invocation `{id}`")))
    }
}

impl Deref for Journal {
    type Target = dyn JournalStore;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

/// The hour under which a refusal is counted: its start, in seconds since the Unix epoch.
pub fn hour_of(time: Timestamp) -> i64 {
    time.as_second() / 3600 * 3600
}
