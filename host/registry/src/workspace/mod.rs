//! A workspace's directories, and what it shares with others under the same key.

mod keys;
mod known;
mod locations;

use std::fs::{self, File, OpenOptions, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use neuron_core::{Context, Error, Result};
use neuron_store::Audit;

use self::keys::LastingKeys;
use self::known::Known;
pub use self::locations::Locations;
use crate::disk;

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
    known: Known,
    audit: OnceLock<Arc<Audit>>,
}

/// Proof that no other thread or process is changing the neurons under this key.
pub(crate) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being spawned shares the descriptor.
        let _ = self.0.unlock();
    }
}

impl Workspace {
    /// Opens the workspace, creating the directories that are missing. Keys are made on first use.
    pub fn open(locations: Locations) -> Result<Arc<Self>> {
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
        let workspace = Self {
            neurons: real_dir(&root.join(NEURONS))?,
            files: real_dir(&root.join(FILES))?,
            state: real_dir(&root.join(STATE))?,
            policy_file: root.join(POLICY),
            keys: LastingKeys::default(),
            known: Known::default(),
            audit: OnceLock::new(),
            locations: Locations { workspace: root, config, cache, home },
        };
        workspace.make_known()?;
        Ok(Arc::new(workspace))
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
            self.audit.get_or_init(|| Arc::new(Audit::new(self.state.join("audit.sqlite"), key))),
        ))
    }

    /// Waits for the lock. One serves every workspace under the key, as a rotation spans them all.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let path = self.config().join("lock");
        let opened = OpenOptions::new().write(true).create(true).truncate(false).open(&path);
        opened
            .and_then(|file| file.lock().map(|()| Lock(file)))
            .host_context(|| format!("cannot lock `{}`", path.display()))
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
