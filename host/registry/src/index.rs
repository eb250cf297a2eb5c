//! Keeping the index in step with the neurons' directories.
//!
//! The index is current while it has the stamp of `neurons/`. A directory that is moved in or out
//! changes that stamp, and a host changes it after whatever it does to a neuron. So an index that
//! missed anything, through a crash or by being replaced with a copy, is found out by one `stat`.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use neuron_core::{FileStamp, MANIFEST, Result};
use neuron_store::index::{Index, IndexUpdate, IndexedNeuron};
use neuron_workspace::SIGNATURE;
use serde_json::json;

use crate::layout::{self, Place};
use crate::state::{Life, STATE_FILE};
use crate::{Registry, parallel, versions};

/// Up to this many neurons, comparing each one's files with the index costs next to nothing.
const FEW_NEURONS: u32 = 50;
/// Longer than any file system's tick. A directory's time is set back by this much, so that the
/// next change to it, however soon, gives it another time.
const SET_BACK: Duration = Duration::from_secs(3);

impl Registry {
    /// A number that changes when any process changes a neuron, or a directory is moved in or out.
    pub fn generation(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        self.directory_stamp().hash(&mut hasher);
        Ok(hasher.finish())
    }

    /// Answers a question from the index, having brought it up to date.
    ///
    /// A neuron that the index names may have been edited by hand since, so load it before use.
    pub fn with_index<T>(&self, ask: impl Fn(&Index) -> Result<T>) -> Result<T> {
        let answer = |index| self.synchronise(index).and_then(|()| ask(index));
        answer(&self.index).or_else(|error| {
            tracing::debug!(%error, "using an index in memory");
            answer(&self.spare_index)
        })
    }

    /// Compares every neuron's files with the index, which finds those overwritten in place too.
    pub(crate) fn rescan(&self) {
        if let Err(error) = self.scan(&self.index) {
            tracing::debug!(%error, "the index was not brought up to date");
        }
    }

    /// Puts one neuron in the index again, as it is on disk now.
    pub(crate) fn reindex(&self, name: &str, index: &Index) -> Result<()> {
        let based_on = index.stamp()?;
        index.update(&self.update_of(name, based_on.clone(), based_on))
    }

    /// Runs `act`, which changes one neuron. Then it tells running hosts, and updates
    /// the index if nothing else has changed.
    pub(crate) fn reindexing(&self, name: &str, act: impl FnOnce() -> Result<()>) -> Result<()> {
        let (before, others_before) = (self.directory_stamp(), self.count_others(name));
        let acted = act();
        self.mark_changed();
        let after = self.vouched_stamp();
        if acted.is_ok()
            && self.count_others(name) == others_before
            && self.index.stamp().is_ok_and(|stamp| stamp.as_ref() == Some(&before))
            && let Err(error) = self.index.update(&self.update_of(name, Some(before), after))
        {
            tracing::debug!(%error, "the index is left for the next scan");
        }
        acted
    }

    /// Changes the stamp of `neurons/`.
    pub(crate) fn mark_changed(&self) {
        let neurons = self.workspace.neurons();
        let set_back =
            File::open(neurons).and_then(|dir| dir.set_modified(SystemTime::now() - SET_BACK));
        if set_back.is_err() {
            // Only its owner may set a directory's time, but a new entry changes it too.
            let entry = neurons.join(".changed");
            let _ = File::create(&entry).and_then(|_| std::fs::remove_file(&entry));
        }
    }

    fn synchronise(&self, index: &Index) -> Result<()> {
        self.recover();
        let is_current =
            || Ok::<_, neuron_core::Error>(index.stamp()? == Some(self.directory_stamp()));
        if !is_current()? && self.has_unsettled_changes() {
            // Another host is making a change, and waiting for its update is quicker than a scan.
            drop(self.lock_briefly());
        }
        if !is_current()? || index.size()? <= FEW_NEURONS {
            self.scan(index)?;
        }
        // A neuron that was still being copied in may be whole by now. If not, this quarantines it.
        for (name, stamp) in index.files_stamps(true)? {
            if self.find(&name).is_none_or(|place| files_stamp(&place) != stamp) {
                drop(self.describe(&name));
                self.reindex(&name, index)?;
            }
        }
        Ok(())
    }

    fn scan(&self, index: &Index) -> Result<()> {
        // A bad key is the workspace's problem, not each neuron's.
        self.workspace.signing_keys()?;
        let based_on = index.stamp()?;
        let stamp = self.vouched_stamp().or_else(|| {
            self.mark_changed();
            self.vouched_stamp()
        });
        let (mut indexed, names) = (index.files_stamps(false)?, self.names()?);
        let changed = parallel::map(&names, |name| {
            let place = self.find(name)?;
            (indexed.get(name) != Some(&files_stamp(&place))).then(|| {
                let count = self.journal_count(name, &place.dir, None).ok();
                (self.entry_of(name, &place), count)
            })
        });
        let (mut neurons, mut counts) = (Vec::new(), HashMap::new());
        for (neuron, count) in changed.into_iter().flatten() {
            let count = count.filter(|count| count.summary.totals.last_invocation.is_some());
            counts.extend(count.map(|count| (neuron.name.clone(), count)));
            neurons.push(neuron);
        }
        indexed.retain(|name, _| names.binary_search(name).is_err());
        let removed: Vec<_> = indexed.into_keys().collect();
        if based_on != stamp || !neurons.is_empty() || !removed.is_empty() {
            index.update(&IndexUpdate { based_on, stamp, neurons, removed })?;
        }
        if !counts.is_empty() {
            index.save_journal_counts(&counts)?;
        }
        Ok(())
    }

    fn update_of(
        &self,
        name: &str,
        based_on: Option<String>,
        stamp: Option<String>,
    ) -> IndexUpdate {
        let neuron = self.find(name).map(|place| self.entry_of(name, &place));
        let removed = Vec::from_iter(neuron.is_none().then(|| name.to_owned()));
        IndexUpdate { based_on, stamp, neurons: Vec::from_iter(neuron), removed }
    }

    /// Takes no lock and changes nothing. A neuron whose fault may pass gets no stamp, so that it
    /// is read again.
    fn entry_of(&self, name: &str, place: &Place) -> IndexedNeuron {
        let mut entry =
            IndexedNeuron { name: name.to_owned(), is_broken: true, ..IndexedNeuron::default() };
        let stamp = files_stamp(place);
        let Ok((loaded, _)) = self.read(name, place, &place.dir) else { return entry };
        let (life, files) = (&loaded.life, &loaded.files);
        if files.signature_ok() || life.signature_invalid {
            entry.files_stamp = stamp;
        }
        entry.is_broken = files.problem.is_some();
        entry.is_offered = !entry.is_broken && life.state.is_offered();
        entry.since = life.since;
        if let Some(manifest) = &files.manifest {
            let labels = format!("{name} {}", manifest.tags.join(" "));
            let callable = !entry.is_broken && life.state.is_callable();
            entry.text = callable.then(|| (labels, manifest.purpose.clone()));
            entry.callees.clone_from(&manifest.may_call);
        }
        let versions = versions::all(&place.dir).unwrap_or_default();
        let lives = versions.iter().filter_map(|dir| Life::read(dir, life.since).ok().flatten());
        entry.unasked =
            lives.filter_map(|life| life.unasked).map(|it| (it.sender, it.bytes)).collect();
        entry
    }

    fn directory_stamp(&self) -> String {
        let neurons = self.workspace.neurons().metadata().ok();
        let stamps =
            neurons.map(|dir| [FileStamp::from_metadata(&dir), FileStamp::of_content(&dir)]);
        json!([stamps, FileStamp::of(&layout::archive(&self.workspace))]).to_string()
    }

    /// The directory's stamp, unless a change could still follow without altering it.
    fn vouched_stamp(&self) -> Option<String> {
        let (now, stamp) = (Timestamp::now(), self.directory_stamp());
        let neurons = self.workspace.neurons().metadata().ok()?;
        FileStamp::of_content(&neurons).vouches_for(now).then_some(stamp)
    }

    /// Differs if another directory than `name` has been moved in or out meanwhile, on the file
    /// systems that count a directory's subdirectories as its links.
    fn count_others(&self, name: &str) -> Option<u64> {
        let neurons = self.workspace.neurons();
        let links = neurons.metadata().ok().map(|dir| dir.nlink()).filter(|links| *links > 1)?;
        Some(links - u64::from(neurons.join(name).is_dir()))
    }
}

fn files_stamp(place: &Place) -> String {
    let stamps = [STATE_FILE, SIGNATURE, MANIFEST].map(|file| FileStamp::of(&place.dir.join(file)));
    json!([place.archived, stamps]).to_string()
}
