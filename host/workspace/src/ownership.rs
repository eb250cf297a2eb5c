//! Which keys a workspace belongs to.
//!
//! Under other keys every neuron would be quarantined and the audit chain broken for good. So a
//! workspace records its keys' fingerprints, and refuses to open under any others.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Actor, Bundle, Context, Error, Result};
use neuron_store::AuditEvent;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::keys::{self, AUDIT_KEY, SIGNING_KEY};
use crate::{AUDIT_LOG, Fingerprints, Locations, NEURONS, SIGNATURE, STATE, Workspace, disk};

/// In `state/`.
const RECORD: &str = "keys.json";
/// How many signatures are tried in a workspace that has no record.
const SIGNATURES_TRIED: usize = 32;

#[derive(PartialEq, Serialize, Deserialize)]
struct KeyRecord {
    /// Where the keys last were. It is only shown, since keys may move.
    config: String,
    fingerprints: Fingerprints,
}

impl KeyRecord {
    /// A damaged record counts as none, so that the audit log and the signatures decide.
    fn read(workspace: &Path) -> Result<Option<Self>> {
        let bytes = disk::read(&workspace.join(STATE).join(RECORD))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

/// Whether the keys in a config directory belong to a workspace.
pub(crate) enum Ownership {
    /// They are the ones in its record.
    Recorded,
    /// They are its own, or it has none yet, but its record does not say so.
    Unrecorded,
    /// They are not its own. The error says what to set.
    Foreign(Error),
}

impl Ownership {
    /// Reads both directories, and changes neither.
    pub(crate) fn of(locations: &Locations) -> Result<Self> {
        let Locations { workspace, config, .. } = locations;
        let Some(record) = KeyRecord::read(workspace)? else {
            return Ok(match contents_fit_keys(workspace, config)? {
                true => Self::Unrecorded,
                false => Self::Foreign(refusal(locations, None, "its keys are not")),
            });
        };
        let mut is_current = config.canonicalize().is_ok_and(|real| real == *record.config);
        for (name, recorded) in &record.fingerprints {
            let found = match keys::read(&config.join(name)) {
                // Whatever needs the signing key reports its fault, and `doctor` can still run.
                Err(_) if name == SIGNING_KEY => continue,
                found => found?.as_ref().map(keys::fingerprint),
            };
            if found.as_ref() == Some(recorded) {
                continue;
            }
            if name != SIGNING_KEY || found.is_none() || !keys::is_retired(config, recorded)? {
                let fault = format!("its `{name}` is not");
                return Ok(Self::Foreign(refusal(locations, Some(&record.config), &fault)));
            }
            is_current = false;
        }
        Ok(if is_current { Self::Recorded } else { Self::Unrecorded })
    }
}

impl Workspace {
    /// Whether [`Workspace::open`] would accept the keys at these locations.
    pub fn accepts_keys(locations: &Locations) -> Result<bool> {
        Ok(!matches!(Ownership::of(locations)?, Ownership::Foreign(_)))
    }

    /// Fails if the keys have been replaced by others since the workspace was opened.
    pub fn check_keys(&self) -> Result<()> {
        match Ownership::of(self.locations())? {
            Ownership::Foreign(error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Opens a workspace whose keys are lost, and makes the keys at `locations` its own.
    ///
    /// An audit log that was chained under another key moves to `state/old-audit-N/`. Neurons that
    /// were signed with another key must be installed again.
    pub fn adopt_keys(locations: Locations, by: &Actor) -> Result<Arc<Self>> {
        if Self::accepts_keys(&locations)? {
            return Self::open(locations);
        }
        let workspace = Self::create_directories(locations)?;
        let _lock = workspace.lock()?;
        let (root, state) = (workspace.root(), workspace.state());
        let audit_key = keys::fingerprint(&keys::read_or_create(workspace.config(), AUDIT_KEY)?);
        let keeps_log = KeyRecord::read(root)?
            .is_some_and(|record| record.fingerprints.get(AUDIT_KEY) == Some(&audit_key))
            || audit_head_verifies(root, workspace.config())? == Some(true);
        let mut shelves = (1..).map(|number| state.join(format!("old-audit-{number}")));
        let shelf = shelves.find(|shelf| !shelf.exists()).filter(|_| !keeps_log);
        if let Some(shelf) = &shelf {
            for name in disk::names_in(state)?.iter().filter(|name| name.starts_with(AUDIT_LOG)) {
                disk::move_dir(&state.join(name), &shelf.join(name))?;
            }
        }
        workspace.create_keys()?;
        // Audited first, so that the keys are never adopted without an entry.
        let event = AuditEvent::new("workspace.keys.adopted", Timestamp::now()).by(by);
        let old_log = shelf.as_deref().map(Path::to_string_lossy);
        workspace.audit()?.record(event.detail(json!({ "old_audit_log": old_log })))?;
        workspace.record_keys()?;
        workspace.make_known()?;
        Ok(Arc::new(workspace))
    }

    /// Records the keys that are in the config directory now as this workspace's own.
    pub fn record_keys(&self) -> Result<()> {
        let fingerprints = self.fingerprints()?;
        let record = KeyRecord { config: self.config().display().to_string(), fingerprints };
        let json = serde_json::to_vec_pretty(&record).host_context(|| "cannot encode a record")?;
        disk::replace(&self.state().join(RECORD), &json)
    }
}

/// Judges a workspace without a record by its audit log and its signatures.
fn contents_fit_keys(workspace: &Path, config: &Path) -> Result<bool> {
    // No host has opened it, so any neurons in it were moved in from elsewhere.
    if !workspace.join(STATE).exists() {
        return Ok(true);
    }
    let neurons = workspace.join(NEURONS);
    let signed: Vec<_> = (disk::names_in(&neurons)?.iter())
        .map(|name| neurons.join(name))
        .filter(|dir| dir.join(SIGNATURE).exists())
        .take(SIGNATURES_TRIED)
        .collect();
    let has_key = |name| config.join(name).exists();
    let head_verifies = audit_head_verifies(workspace, config)?;
    if (!signed.is_empty() && !has_key(SIGNING_KEY))
        || (head_verifies.is_some() && !has_key(AUDIT_KEY))
    {
        return Ok(false);
    }
    if head_verifies == Some(true) || signed.is_empty() {
        return Ok(head_verifies != Some(false));
    }
    let keys = keys::SigningKeys::read(config)?;
    Ok(signed.iter().any(|dir| {
        let signature = disk::read(&dir.join(SIGNATURE)).ok().flatten().unwrap_or_default();
        let is_signed = |bundle: &Bundle| keys.verify(bundle, &signature);
        Bundle::read_installed(dir, is_signed).is_ok_and(|bundle| is_signed(&bundle))
    }))
}

/// Whether the audit log's head file ends in a tag made with the audit key; none without a head.
///
/// The log itself is not opened, because SQLite would write beside it.
fn audit_head_verifies(workspace: &Path, config: &Path) -> Result<Option<bool>> {
    let head = disk::read(&workspace.join(STATE).join(format!("{AUDIT_LOG}.head")))?;
    let Some((tips, tag)) = head.as_deref().and_then(<[u8]>::split_last_chunk::<32>) else {
        return Ok(None);
    };
    let key = keys::read(&config.join(AUDIT_KEY))?;
    Ok(Some(key.is_some_and(|key| key.mac("neuron-host audit head v1", tips) == *tag)))
}

fn refusal(locations: &Locations, last_config: Option<&str>, fault: &str) -> Error {
    let Locations { workspace, config, .. } = locations;
    let moved = last_config
        .map(Path::new)
        .filter(|last| config.canonicalize().ok().as_deref() != Some(last));
    let repair = match (moved, moved.and_then(Path::parent)) {
        (Some(last), Some(parent)) if cfg!(target_os = "linux") => {
            format!(
                "they were last in `{}`, so set XDG_CONFIG_HOME={}",
                last.display(),
                parent.display()
            )
        }
        (Some(last), _) => {
            format!("they were last in `{}`, so set HOME as it was then", last.display())
        }
        _ => "set XDG_CONFIG_HOME and HOME as when it was made, or restore its keys from a backup"
            .to_owned(),
    };
    Error::host(format!(
        "the workspace `{}` belongs to other keys: {fault} in `{}`",
        workspace.display(),
        config.display()
    ))
    .hint(format!("{repair}; if they are lost, `neuron init --adopt-keys` starts over with others"))
}
