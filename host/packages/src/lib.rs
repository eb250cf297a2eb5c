//! Resolves, fetches and mounts Python packages. None of their code runs here.
//!
//! Every method of [`Packages`] may wait for the disk or the network, so async code calls them on
//! a blocking thread.

mod cache;
mod fetch;
mod http;
mod index;
mod mount;
mod npm;
mod resolve;
mod settings;
mod support;
mod uv;

use std::path::Path;
use std::sync::Arc;

use hashlink::LruCache;
use neuron_files::Library;
use parking_lot::Mutex;

use crate::cache::Cache;
pub use crate::mount::{SITE_PACKAGES, holds_package, top_level_modules};
pub use crate::resolve::Wanted;
pub use crate::settings::Environment;
pub use crate::support::IMPORTED_AHEAD;

/// Each mounted wheel keeps a file open.
const MAX_MOUNTED_WHEELS: usize = 128;

/// What a slow operation is doing.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A step begins.
    Step(&'a str),
    /// The step's download has come this far.
    Download {
        /// In bytes.
        done: u64,
        /// In bytes, if the server says.
        total: Option<u64>,
    },
}

/// The user's cache of packages, and the way to their indexes. Clones share it.
#[derive(Clone)]
pub struct Packages(Arc<Shared>);

struct Shared {
    cache: Cache,
    environment: Environment,
    progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
    /// By the wheel's name, version and hash.
    mounted: Mutex<LruCache<String, Library>>,
}

impl Packages {
    /// With the index settings of this process's user. It touches nothing until it is used.
    pub fn new(cache_dir: &Path, progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>) -> Self {
        Self::with_environment(cache_dir, progress, Environment::Process)
    }

    /// With the index settings that these variables lead to.
    pub fn with_environment(
        cache_dir: &Path,
        progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
        environment: Environment,
    ) -> Self {
        Self(Arc::new(Shared {
            cache: Cache::new(cache_dir.join("packages")),
            environment,
            progress,
            mounted: Mutex::new(LruCache::new(MAX_MOUNTED_WHEELS)),
        }))
    }

    fn announce(&self, step: &str) {
        (self.0.progress)(Progress::Step(step));
    }
}
