//! Where the host keeps things.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use neuron_core::{Context, Result};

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
    /// The platform's directories. The workspace is the given one, else `NEURON_WORKSPACE`.
    pub fn from_env(workspace: Option<PathBuf>) -> Result<Self> {
        let platform = etcetera::base_strategy::choose_native_strategy()
            .host_context(|| "cannot tell where to keep the keys")
            .map_err(|error| error.hint("set HOME"))?;
        let named = || std::env::var_os("NEURON_WORKSPACE").filter(|path| !path.is_empty());
        Ok(Self {
            workspace: workspace
                .or_else(|| named().map(PathBuf::from))
                .unwrap_or_else(|| platform.data_dir().join(APPLICATION)),
            config: platform.config_dir().join(APPLICATION),
            cache: platform.cache_dir().join(APPLICATION),
            home: platform.home_dir().to_owned(),
        })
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
