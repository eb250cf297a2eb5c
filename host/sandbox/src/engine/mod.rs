//! The engine: its settings, and where compiled code comes from.

mod artifacts;
mod cache;
mod checkpoints;
mod compiler;
mod config;
mod loader;
pub(crate) mod preview1;
pub(crate) mod signals;
mod teardown;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hashlink::LruCache;
use neuron_core::{Context, Result};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::Semaphore;
use wasmtime::Config;
use wasmtime::component::Linker;

pub(crate) use self::artifacts::CacheArea;
use self::cache::Cache;
pub(crate) use self::cache::{Entry as CacheEntry, Key};
use self::compiler::Compiler;
pub use self::compiler::compile_main;
use self::config::Layout;
pub(crate) use self::loader::Code;
pub use self::loader::MAX_COMPONENT_BYTES;
use self::teardown::Teardown;
use crate::quota::{MAX_DEPTH, MAX_OVERLAPPING_INSTANCES};
use crate::state::State;

/// Compilations at once, of components, of scripts and of snapshots each.
const COMPILATIONS: u32 = 4;
/// Instances that may stay alive between calls.
pub(crate) const MAX_KEPT_INSTANCES: u32 = 16;
/// The most that `max_calls` can be: its pool takes most of the address space.
const MAX_CALLS: u32 = 1024;

/// How to set up an [`Engine`].
#[derive(Clone, Debug)]
pub struct EngineOptions {
    /// Compiled code is kept in `code/` beneath it, and snapshots in `snapshots/`.
    pub cache_dir: PathBuf,
    /// The size to which `code/` is trimmed. `snapshots/` may take twice as much.
    pub cache_bytes: u64,
    /// A command that calls [`compile_main`]. Without one, components are compiled in this
    /// process, where an endless compilation cannot be stopped.
    pub compiler: Option<Vec<OsString>>,
    /// How long compiling one neuron may take.
    pub compile_budget: Duration,
    /// The root calls that the pool has room for. The engine queues nothing: a call that finds
    /// the pool full is `overloaded`.
    pub max_calls: u32,
}

impl EngineOptions {
    /// The settings for a host that keeps running.
    pub fn new(cache_dir: impl Into<PathBuf>) -> Self {
        Self {
            cache_dir: cache_dir.into(),
            cache_bytes: 2 << 30,
            compiler: None,
            compile_budget: Duration::from_secs(60),
            max_calls: 64,
        }
    }
}

/// Loads programs, and holds the slots in which they run. Clones share everything.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) wasmtime: wasmtime::Engine,
    pub(crate) linker: Linker<State>,
    pub(crate) cache: Cache,
    snapshots: Cache,
    /// Slots of the pool set aside for interpreters whose snapshot is being taken.
    pub(crate) snapshots_in_progress: Semaphore,
    /// Slots of the pool set aside for interpreters that compile scripts.
    pub(crate) script_compilations: Semaphore,
    /// Slots beyond those that each root call is sure of, for callees that overlap.
    pub(crate) spare_instances: Arc<Semaphore>,
    pub(crate) teardown: Teardown,
    compiler: Compiler,
    compile_budget: Duration,
    compilations: Semaphore,
    /// The components whose code is in memory.
    resident: Mutex<LruCache<Key, loader::Linked>>,
}

impl Engine {
    /// Reserves address space, and touches no file of the cache.
    pub fn new(options: EngineOptions) -> Result<Self> {
        let max_calls = options.max_calls.clamp(1, MAX_CALLS);
        let spare = MAX_OVERLAPPING_INSTANCES + max_calls - 1;
        let outside_calls = 2 * COMPILATIONS + MAX_KEPT_INSTANCES + teardown::BACKLOG;
        let instances = max_calls * (MAX_DEPTH + 1) + spare + outside_calls;
        let (wasmtime, layout) = signals::around_start(|| start(instances))?;
        let mut linker = Linker::new(&wasmtime);
        crate::ctx::link(&mut linker)
            .and_then(|()| crate::wasi::link(&mut linker))
            .host_context(|| "cannot define the host's functions")?;
        Ok(Self(Arc::new(Shared {
            wasmtime,
            linker,
            cache: Cache::new(options.cache_dir.join("code"), options.cache_bytes),
            snapshots: Cache::new(
                options.cache_dir.join("snapshots"),
                options.cache_bytes.saturating_mul(2),
            ),
            snapshots_in_progress: Semaphore::new(COMPILATIONS as usize),
            script_compilations: Semaphore::new(COMPILATIONS as usize),
            spare_instances: Arc::new(Semaphore::new(spare as usize)),
            teardown: Teardown::new(),
            compiler: Compiler { command: options.compiler, layout },
            compile_budget: options.compile_budget,
            compilations: Semaphore::new(COMPILATIONS as usize),
            resident: Mutex::new(LruCache::new(loader::MAX_RESIDENT)),
        })))
    }

    /// Wasmtime's settings, for measuring a bare call against a whole one.
    pub fn config(&self) -> Config {
        self.0.wasmtime.config().clone()
    }
}

fn start(instances: u32) -> Result<(wasmtime::Engine, Layout)> {
    // Under a limit, a pool that just fitted would leave the rest of the process nothing.
    if getrlimit(Resource::As).current.is_none() {
        match wasmtime::Engine::new(&config::pooled(instances)) {
            Ok(engine) => return Ok((engine, Layout::Sparse)),
            Err(cause) => tracing::warn!("calls will be slower without a pool: {cause:#}"),
        }
    }
    let engine = wasmtime::Engine::new(&config::base(Layout::Compact));
    Ok((engine.host_context(|| "cannot start the WebAssembly engine")?, Layout::Compact))
}
