//! Keeping the index in step with the neurons' directories.
//!
//! The index is current while it has the stamp of `neurons/`. A directory that is moved in or out
//! changes that stamp, and a host changes it after whatever it does to a neuron. So an index that
//! missed anything, through a crash or by being replaced with a copy, is found out by one `stat`.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use neuron_core::{FileStamp, MANIFEST, Result};
use neuron_store::index::{Index, IndexUpdate, IndexedNeuron};
use neuron_workspace::SIGNATURE;
use serde_json::json;

use super::layout::{self, Directory, STATE_FILE};
use super::{Directories, versions};
use crate::catalogue::{Catalogue, IndexNews, Life, Place, Summary};
use crate::parallel;

/// Up to this many neurons, comparing each one's files with the index costs next to nothing.
const FEW_NEURONS: u32 = 50;
/// Longer than any file system's tick. A directory's time is set back by this much, so that the
/// next change to it, however soon, gives it another time.
const SET_BACK: Duration = Duration::from_secs(3);

impl Directories {
    /// Runs `act`, which changes one neuron. Then it tells running hosts, and updates
    /// the index if nothing else has changed.
    pub(super) fn reindexing(&self, name: &str, act: impl FnOnce() -> Result<()>) -> Result<()> {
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
    pub(super) fn mark_changed(&self) {
        let neurons = self.workspace.neurons();
        let set_back =
            File::open(neurons).and_then(|dir| dir.set_modified(SystemTime::now() - SET_BACK));
        if set_back.is_err() {
            // Only its owner may set a directory's time, but a new entry changes it too.
            let entry = neurons.join(".changed");
            let _ = File::create(&entry).and_then(|_| std::fs::remove_file(&entry));
        }
    }

    pub(super) fn synchronise(&self, index: &Index) -> Result<IndexNews> {
        self.recover();
        let is_current =
            || Ok::<_, neuron_core::Error>(index.stamp()? == Some(self.directory_stamp()));
        if !is_current()? && self.has_unsettled_changes() {
            // Another host is making a change, and waiting for its update is quicker than a scan.
            drop(self.lock_briefly());
        }
        let mut news = IndexNews::default();
        if !is_current()? || index.size()? <= FEW_NEURONS {
            news.entered = self.scan(index)?;
        }
        // A neuron that was still being copied in may be whole by now.
        for (name, stamp) in index.files_stamps(true)? {
            if self.directory(&name).is_none_or(|directory| files_stamp(&directory) != stamp) {
                news.suspects.push(name);
            }
        }
        Ok(news)
    }

    /// Compares every neuron's files with the index, and returns those that it entered.
    pub(super) fn scan(&self, index: &Index) -> Result<Vec<(String, Place)>> {
        // A bad key is the workspace's problem, not each neuron's.
        self.workspace.signing_keys()?;
        let based_on = index.stamp()?;
        let stamp = self.vouched_stamp().or_else(|| {
            self.mark_changed();
            self.vouched_stamp()
        });
        let (mut indexed, directories) = (index.files_stamps(false)?, self.all_directories()?);
        let changed = parallel::map(&Vec::from_iter(&directories), |&(name, directory)| {
            (indexed.get(name) != Some(&files_stamp(directory)))
                .then(|| (self.entry_of(name, directory), (name.clone(), directory.clone().into())))
        });
        let (neurons, entered): (Vec<_>, Vec<_>) = changed.into_iter().flatten().unzip();
        indexed.retain(|name, _| !directories.contains_key(name));
        let removed: Vec<_> = indexed.into_keys().collect();
        if based_on != stamp || !neurons.is_empty() || !removed.is_empty() {
            index.update(&IndexUpdate { based_on, stamp, neurons, removed })?;
        }
        Ok(entered)
    }

    pub(super) fn update_of(
        &self,
        name: &str,
        based_on: Option<String>,
        stamp: Option<String>,
    ) -> IndexUpdate {
        let neuron = self.directory(name).map(|directory| self.entry_of(name, &directory));
        let removed = Vec::from_iter(neuron.is_none().then(|| name.to_owned()));
        IndexUpdate { based_on, stamp, neurons: Vec::from_iter(neuron), removed }
    }

    /// Takes no lock and changes nothing. A neuron whose fault may pass gets no stamp, so that it
    /// is read again.
    fn entry_of(&self, name: &str, directory: &Directory) -> IndexedNeuron {
        let stamp = files_stamp(directory);
        let Ok((stored, _)) = self.read_version(name, directory, &directory.path) else {
            return IndexedNeuron { name: name.to_owned(), is_broken: true, ..Default::default() };
        };
        let (life, files) = (&stored.life, &stored.files);
        let versions = versions::all(&directory.path).unwrap_or_default();
        let lives = versions.iter().filter_map(|dir| Life::read(dir, life.since).ok().flatten());
        let (summary, is_broken) = (Summary::of_files(files), files.problem.is_some());
        IndexedNeuron {
            files_stamp: if stored.needs_quarantine() { String::new() } else { stamp },
            ..Summary::entry_of_checked(summary, is_broken, name, life, lives)
        }
    }

    pub(super) fn directory_stamp(&self) -> String {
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

fn files_stamp(directory: &Directory) -> String {
    let stamps =
        [STATE_FILE, SIGNATURE, MANIFEST].map(|file| FileStamp::of(&directory.path.join(file)));
    json!([directory.archived, stamps]).to_string()
}
