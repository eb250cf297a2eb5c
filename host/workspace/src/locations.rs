//! Where the host keeps things.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use neuron_core::{Context, Error, Result};

use crate::{POLICY, STATE, known};

const APPLICATION: &str = "neuron-host";

/// The four directories that a host works from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locations {
    /// Neurons, policy, files and state.
    pub workspace: PathBuf,
    /// The keys, and the list of workspaces that use them.
    pub config: PathBuf,
    /// Compiled code.
    pub cache: PathBuf,
    /// What `~` stands for.
    pub home: PathBuf,
}

impl Locations {
    /// The platform's directories. The workspace is the given one, else `NEURON_WORKSPACE`, else
    /// the platform's, which must pass [`Locations::check_default_workspace`].
    pub fn from_env(workspace: Option<PathBuf>) -> Result<Self> {
        let is_default = workspace.is_none() && workspace_from_env().is_none();
        let locations = Self::for_init(workspace)?;
        if is_default {
            locations.check_default_workspace()?;
        }
        Ok(locations)
    }

    /// As [`Locations::from_env`], for a caller who means to create the workspace.
    pub fn for_init(workspace: Option<PathBuf>) -> Result<Self> {
        let platform = etcetera::base_strategy::choose_native_strategy()
            .host_context(|| "cannot tell where to keep the keys")
            .map_err(|error| error.hint("set HOME"))?;
        Ok(Self {
            workspace: workspace
                .or_else(workspace_from_env)
                .unwrap_or_else(|| platform.data_dir().join(APPLICATION)),
            config: platform.config_dir().join(APPLICATION),
            cache: platform.cache_dir().join(APPLICATION),
            home: platform.home_dir().to_owned(),
        })
    }

    /// Refuses a workspace that does not exist yet while the keys know others.
    ///
    /// MCP clients and cron drop the variables that name a workspace. A second one would have the
    /// default policy in place of the operator's.
    pub fn check_default_workspace(&self) -> Result<()> {
        if [STATE, POLICY].iter().any(|name| self.workspace.join(name).exists()) {
            return Ok(());
        }
        let known = known::listed(&self.config)?;
        let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let own = real(&self.workspace).unwrap_or_else(|| self.workspace.clone());
        let others: Vec<_> = known
            .iter()
            .filter(|root| **root != own)
            .map(|root| format!("`{}`", root.display()))
            .collect();
        if others.is_empty() {
            return Ok(());
        }
        Err(Error::usage(format!(
            "there is no workspace at `{}`, and these keys are used with {}",
            self.workspace.display(),
            others.join(", ")
        ))
        .hint(
            "name one with `--workspace` or NEURON_WORKSPACE, or create another with `neuron init`",
        ))
    }

    /// All four beneath `dir`, for a host that shares nothing with any other.
    pub fn under(dir: impl AsRef<Path>) -> Self {
        let dir = dir.as_ref();
        Self {
            workspace: dir.join("workspace"),
            config: dir.join("config"),
            cache: dir.join("cache"),
            home: dir.join("home"),
        }
    }
}

fn workspace_from_env() -> Option<PathBuf> {
    std::env::var_os("NEURON_WORKSPACE").filter(|path| !path.is_empty()).map(PathBuf::from)
}
