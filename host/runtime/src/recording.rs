//! Recorded calls on disk: `state/recordings/<invocation>.json`, with the tape beside it.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use neuron_core::birth::Content;
use neuron_core::disk::AtomicWrite;
use neuron_core::{Bundle, Context, Digest, Error, Json, QuotaSpec, Quotas, Result};
use neuron_registry::Neuron;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::Tape;
use serde::{Deserialize, Serialize};

use crate::{Host, recent_runs};

const FORMAT: u32 = 1;
/// Older recordings are deleted.
const MAX_KEPT: usize = 200;
/// A recording is for debugging, and not worth a flush.
const WRITE: AtomicWrite = AtomicWrite::CACHE;

/// All that a replay needs but the tape. It holds the neuron itself, so it outlives upgrades.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recording {
    format: u32,
    sender: String,
    digest: Digest,
    files: BTreeMap<String, Content>,
    pub quotas: QuotaSpec,
    /// The value as JSON text, or the error.
    pub ending: Result<String>,
    pub fuel: u64,
}

/// What every format has.
#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl Recording {
    pub fn new(
        neuron: &Neuron,
        sender: &str,
        quotas: Quotas,
        ending: &Result<Json>,
        fuel: u64,
    ) -> Self {
        Self {
            format: FORMAT,
            sender: sender.to_owned(),
            digest: neuron.digest(),
            files: files_of(neuron.bundle()),
            quotas: quotas.spec(),
            ending: ending.clone().map(Json::into_text),
            fuel,
        }
    }

    pub fn save(&self, host: &Host, id: InvocationId, tape: &Tape) -> Result<()> {
        if !tape.is_complete() {
            return Err(Error::host("the call read too much to be recorded"));
        }
        let dir = directory(host);
        let save = || -> std::io::Result<()> {
            self.write(&dir.join(id.to_string()), tape)?;
            // Ids sort by time, and each recording is two files.
            let mut kept: Vec<_> = fs::read_dir(&dir)?
                .filter_map(|entry| Some(entry.ok()?.path()))
                .filter(|path| path.extension().is_some())
                .collect();
            kept.sort();
            kept.iter().rev().skip(2 * MAX_KEPT).try_for_each(fs::remove_file)
        };
        save().host_context(|| "cannot save the recording")
    }

    /// Keeps it among its sender's [recent runs](recent_runs), unless it was too large.
    pub fn save_as_recent(&self, host: &Host, id: InvocationId, tape: &Tape) -> Result<()> {
        if !tape.is_complete() {
            return Ok(());
        }
        let written = self.write(&recent_runs::stem(host, id, &self.sender), tape);
        written.and_then(|()| recent_runs::prune(host)).host_context(|| "cannot keep the run")
    }

    fn write(&self, stem: &Path, tape: &Tape) -> std::io::Result<()> {
        stem.parent().map_or(Ok(()), fs::create_dir_all)?;
        WRITE.write(&stem.with_extension("tape"), &tape.to_bytes())?;
        WRITE.write(&stem.with_extension("json"), &serde_json::to_vec(self)?)
    }

    pub fn load(host: &Host, id: InvocationId, sender: &str) -> Result<(Self, Tape)> {
        let absent = || {
            Error::not_found(format!("`{sender}` has no recording of `{id}`"))
                .hint("record a call with `neuron invoke --record`")
        };
        let recent = recent_runs::stem(host, id, sender);
        let is_recent =
            recent.with_extension("json").exists() && !recent_runs::has_expired(host, id);
        let stem = if is_recent { recent } else { directory(host).join(id.to_string()) };
        let read = |extension| match fs::read(stem.with_extension(extension)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(absent()),
            bytes => bytes.host_context(|| format!("cannot read the recording of `{id}`")),
        };
        let (stored, damaged) = (read("json")?, || format!("the recording of `{id}` is damaged"));
        let Versioned { format } = serde_json::from_slice(&stored).host_context(damaged)?;
        if format > FORMAT {
            return Err(Error::host(format!("the recording of `{id}` is from a newer release"))
                .hint("upgrade neuron-host"));
        }
        let recording: Self = serde_json::from_slice(&stored).host_context(damaged)?;
        if recording.sender != sender {
            return Err(absent());
        }
        Ok((recording, Tape::from_bytes(&read("tape")?)?))
    }

    /// The neuron that made the call.
    pub fn bundle(&self) -> Result<Bundle> {
        let bundle = bundle_from(&self.files)?;
        if bundle.digest() != self.digest {
            return Err(Error::host("the recorded neuron does not match its digest"));
        }
        Ok(bundle)
    }
}

/// A bundle in a form that JSON can hold.
pub(crate) fn files_of(bundle: &Bundle) -> BTreeMap<String, Content> {
    bundle.files().iter().map(|(name, bytes)| (name.clone(), Content::of(bytes.clone()))).collect()
}

pub(crate) fn bundle_from(files: &BTreeMap<String, Content>) -> Result<Bundle> {
    let files =
        files.iter().map(|(name, content)| Ok((name.clone(), content.bytes(None)?.into_owned())));
    Bundle::restore(files.collect::<Result<Vec<_>>>()?)
}

fn directory(host: &Host) -> PathBuf {
    host.workspace().state().join("recordings")
}
