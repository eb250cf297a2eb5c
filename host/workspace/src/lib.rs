//! A workspace's directories, and what it shares with other workspaces: the keys and the lock.

pub mod disk;
mod keys;
mod known;
mod locations;
mod lock;
mod node;
mod ownership;
mod shared_keys;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use neuron_core::{Context, Error, Result};
use neuron_store::Audit;
use parking_lot::Mutex;

use self::keys::LastingKeys;
pub use self::keys::{SigningKeys, fingerprint};
use self::known::HostPaths;
pub use self::locations::Locations;
pub use self::lock::Lock;
pub use self::node::InUse;
use self::ownership::Ownership;
pub use self::shared_keys::Fingerprints;

/// The file that holds a neuron's signature, in its directory.
pub const SIGNATURE: &str = "signature.hmac";

const AUDIT_LOG: &str = "audit.sqlite";
const POLICY: &str = "policy.yaml";
const NEURONS: &str = "neurons";
const FILES: &str = "files";
const STATE: &str = "state";

/// An open workspace. All its paths are real and absolute.
pub struct Workspace {
    locations: Locations,
    neurons: PathBuf,
    files: PathBuf,
    state: PathBuf,
    policy_file: PathBuf,
    keys: LastingKeys,
    host_paths: Mutex<HostPaths>,
    lock_is_stuck: AtomicBool,
    audit: OnceLock<Arc<Audit>>,
}

impl Workspace {
    /// Opens the workspace, creating its directories and keys on first use.
    ///
    /// If it belongs to other keys than those at `locations`, this fails and changes nothing.
    pub fn open(locations: Locations) -> Result<Arc<Self>> {
        let is_recorded = match Ownership::of(&locations)? {
            Ownership::Foreign(error) => return Err(error),
            Ownership::Recorded => true,
            Ownership::Unrecorded => false,
        };
        let workspace = Self::create_directories(locations)?;
        if !is_recorded {
            workspace.create_keys()?;
            // Only log a failure: on a full disk, the workspace must still be readable.
            if let Err(error) = workspace.record_keys() {
                tracing::warn!(%error, "the workspace's keys were not recorded");
            }
        }
        workspace.make_known()?;
        Ok(Arc::new(workspace))
    }

    fn create_directories(locations: Locations) -> Result<Self> {
        if locations.workspace.as_os_str().is_empty() {
            return Err(Error::usage("the workspace's path is empty"));
        }
        let root = real_dir(&locations.workspace)?;
        let config = real_dir(&locations.config)?;
        let cache = real_dir(&locations.cache)?;
        keep_private(&cache)?;
        let home =
            (locations.home.canonicalize().or_else(|_| std::path::absolute(&locations.home)))
                .host_context(|| "cannot find the home directory")?;
        Ok(Self {
            neurons: real_dir(&root.join(NEURONS))?,
            files: real_dir(&root.join(FILES))?,
            state: real_dir(&root.join(STATE))?,
            policy_file: root.join(POLICY),
            keys: LastingKeys::default(),
            host_paths: Mutex::default(),
            lock_is_stuck: AtomicBool::new(false),
            audit: OnceLock::new(),
            locations: Locations { workspace: root, config, cache, home },
        })
    }

    /// The four directories, resolved.
    pub fn locations(&self) -> &Locations {
        &self.locations
    }

    /// The workspace itself.
    pub fn root(&self) -> &Path {
        &self.locations.workspace
    }

    /// Where installed neurons are.
    pub fn neurons(&self) -> &Path {
        &self.neurons
    }

    /// The green zone.
    pub fn files(&self) -> &Path {
        &self.files
    }

    /// Where the host keeps its databases and archives.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// The policy, which need not exist.
    pub fn policy_file(&self) -> &Path {
        &self.policy_file
    }

    /// Where the keys are.
    pub fn config(&self) -> &Path {
        &self.locations.config
    }

    /// Where compiled code is.
    pub fn cache(&self) -> &Path {
        &self.locations.cache
    }

    /// What `~` stands for.
    pub fn home(&self) -> &Path {
        &self.locations.home
    }

    /// The audit log.
    pub fn audit(&self) -> Result<Arc<Audit>> {
        let key = self.audit_key()?;
        Ok(Arc::clone(
            self.audit.get_or_init(|| Arc::new(Audit::new(self.state.join(AUDIT_LOG), key))),
        ))
    }
}

fn real_dir(path: &Path) -> Result<PathBuf> {
    disk::create_dir(path)?;
    path.canonicalize().host_context(|| format!("cannot resolve `{}`", path.display()))
}

/// The cache holds native code, so nobody else may write there.
fn keep_private(dir: &Path) -> Result<()> {
    let tighten = || match dir.metadata()?.permissions().mode() & 0o077 {
        0 => Ok(()),
        _ => fs::set_permissions(dir, Permissions::from_mode(0o700)),
    };
    tighten().host_context(|| format!("cannot give `{}` mode 0700", dir.display()))
}
