//! Answering questions about many neurons from the index.

use neuron_core::{ErrorClass, Result};
use neuron_store::index::Index;

use crate::Registry;
use crate::catalogue::IndexNews;

impl Registry {
    /// A number that changes when any process changes a neuron, or a directory is moved in or out.
    pub fn generation(&self) -> Result<u64> {
        self.catalogue.generation()
    }

    /// Answers a question from the index, having brought it up to date.
    ///
    /// A neuron that the index names may have been edited by hand since, so load it before use.
    pub fn with_index<T>(&self, ask: impl Fn(&Index) -> Result<T>) -> Result<T> {
        let answer = |index| self.update_index(index, false).and_then(|()| ask(index));
        answer(self.catalogue.index()).or_else(|error| {
            if error.class == ErrorClass::Unavailable {
                return Err(error);
            }
            tracing::debug!(%error, "using an index in memory");
            answer(&self.spare_index)
        })
    }

    /// Compares every neuron with the index, which finds those overwritten in place too.
    pub(crate) fn rescan(&self) {
        if let Err(error) = self.update_index(self.catalogue.index(), true) {
            tracing::debug!(%error, "the index was not brought up to date");
        }
    }

    fn update_index(&self, index: &Index, thorough: bool) -> Result<()> {
        let IndexNews { entered, suspects } = self.catalogue.update_index(index, thorough)?;
        let counts = self.counts_to_rank(&entered)?;
        if !counts.is_empty() {
            index.save_journal_counts(&counts)?;
        }
        for name in suspects {
            // If it is still not whole, this quarantines it.
            drop(self.describe(&name));
            self.catalogue.reindex(&name, index)?;
        }
        Ok(())
    }
}
