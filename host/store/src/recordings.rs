//! Recorded calls: how many are kept, and keeping them as files in `state/`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use neuron_core::disk::{AtomicWrite, absent_as_none};
use neuron_core::{Context, Result};

use crate::journal::InvocationId;

/// How long a [recent run](Shelf::Recent) is kept.
pub const RECENT_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// A recording is for debugging, and not worth a flush.
const WRITE: AtomicWrite = AtomicWrite::CACHE;

/// A set of recordings that has limits of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shelf {
    /// The calls that were recorded on request.
    Requested,
    /// One sender's latest scripts, kept so that one can be saved. The number stands for the sender.
    Recent(u64),
}

impl Shelf {
    /// The most recordings that it holds, and the most bytes. Past either, the oldest are deleted.
    pub fn limits(self) -> (u32, u64) {
        match self {
            Self::Requested => (200, u64::MAX),
            Self::Recent(_) => (20, 128 << 20),
        }
    }
}

/// A recording's two parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRecording {
    /// JSON: the neuron, its quotas and how the call ended.
    pub description: Vec<u8>,
    /// All that the call asked and was told.
    pub tape: Vec<u8>,
}

/// Where recordings are kept. Its methods block.
pub trait RecordingStore: Send + Sync {
    /// Adds a recording, and keeps its shelf within [its limits](Shelf::limits).
    fn save(&self, shelf: Shelf, id: InvocationId, recording: StoredRecording) -> Result<()>;

    /// A recording, even if it is due to expire.
    fn load(&self, shelf: Shelf, id: InvocationId) -> Result<Option<StoredRecording>>;

    /// Deletes the recent runs that started before `time`.
    fn expire(&self, time: Timestamp) -> Result<()>;
}

/// Each recording is `NAME.json` and `NAME.tape`, in `recordings/` or `runs/`.
pub struct RecordingFiles {
    state: PathBuf,
}

/// One of the two files of a recording.
struct Part {
    shelf: Shelf,
    id: InvocationId,
    path: PathBuf,
}

impl RecordingFiles {
    /// The recordings in a workspace's state directory.
    pub fn new(state: &Path) -> Self {
        Self { state: state.to_owned() }
    }

    /// All whole recordings.
    pub fn list(&self) -> Result<Vec<(Shelf, InvocationId)>> {
        let mut all = self.parts(Shelf::Requested)?;
        all.extend(self.parts(Shelf::Recent(0))?);
        all.retain(|Part { path, .. }| {
            path.extension().is_some_and(|it| it == "json") && path.with_extension("tape").exists()
        });
        Ok(all.into_iter().map(|part| (part.shelf, part.id)).collect())
    }

    fn directory(&self, shelf: Shelf) -> PathBuf {
        self.state.join(if shelf == Shelf::Requested { "recordings" } else { "runs" })
    }

    fn stem(&self, shelf: Shelf, id: InvocationId) -> PathBuf {
        self.directory(shelf).join(match shelf {
            Shelf::Requested => id.to_string(),
            Shelf::Recent(owner) => format!("{id}_{owner:x}"),
        })
    }

    /// The files in a shelf's directory, newest first. All senders' recent runs share one.
    fn parts(&self, beside: Shelf) -> Result<Vec<Part>> {
        let entries = absent_as_none(fs::read_dir(self.directory(beside)));
        let entries = entries.host_context(|| "cannot list the recordings")?.into_iter().flatten();
        let mut parts = Vec::from_iter(entries.filter_map(|entry| Part::at(entry.ok()?.path())));
        // Ids sort by time.
        parts.sort_unstable_by(|a, b| b.path.cmp(&a.path));
        Ok(parts)
    }

    /// Deletes what is past the limits in a shelf's directory, or started before `oldest`.
    fn prune(&self, beside: Shelf, oldest: Timestamp) -> Result<()> {
        let mut held = HashMap::<Shelf, (u32, u64)>::new();
        for Part { shelf, id, path } in self.parts(beside)? {
            let ((files, bytes), (most, most_bytes)) =
                (held.entry(shelf).or_default(), shelf.limits());
            (*files, *bytes) = (*files + 1, *bytes + path.metadata().map_or(0, |file| file.len()));
            if *files > 2 * most || *bytes > most_bytes || id.started_at() < oldest {
                absent_as_none(fs::remove_file(path))
                    .host_context(|| "cannot delete old recordings")?;
            }
        }
        Ok(())
    }
}

impl Part {
    fn at(path: PathBuf) -> Option<Self> {
        let stem = path.file_stem()?.to_str()?;
        let (id, shelf) = match stem.split_once('_') {
            Some((id, owner)) => (id, Shelf::Recent(u64::from_str_radix(owner, 16).ok()?)),
            None => (stem, Shelf::Requested),
        };
        Some(Self { shelf, id: id.parse().ok()?, path })
    }
}

impl RecordingStore for RecordingFiles {
    fn save(&self, shelf: Shelf, id: InvocationId, recording: StoredRecording) -> Result<()> {
        let stem = self.stem(shelf, id);
        (fs::create_dir_all(self.directory(shelf)))
            .and_then(|()| WRITE.write(&stem.with_extension("tape"), &recording.tape))
            .and_then(|()| WRITE.write(&stem.with_extension("json"), &recording.description))
            .host_context(|| format!("cannot write `{}`", stem.display()))?;
        let oldest = match shelf {
            Shelf::Requested => Timestamp::MIN,
            Shelf::Recent(_) => id.started_at() - RECENT_LIFETIME,
        };
        self.prune(shelf, oldest)
    }

    fn load(&self, shelf: Shelf, id: InvocationId) -> Result<Option<StoredRecording>> {
        let read = |extension| {
            absent_as_none(fs::read(self.stem(shelf, id).with_extension(extension)))
                .host_context(|| format!("cannot read the recording of `{id}`"))
        };
        let Some(description) = read("json")? else { return Ok(None) };
        Ok(read("tape")?.map(|tape| StoredRecording { description, tape }))
    }

    fn expire(&self, time: Timestamp) -> Result<()> {
        self.prune(Shelf::Recent(0), time)
    }
}
