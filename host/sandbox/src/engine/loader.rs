//! From a component's bytes to code that is ready to instantiate.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Context, Error, Result};
use wasmtime::component::Component;

use super::config::{MAX_MEMORIES, MAX_TABLES};
use super::{CacheEntry, Engine, Key};
use crate::bindings::NeuronPre;
use crate::quota::MAX_TABLE_ELEMENTS;
use crate::state::State;

/// The size of a neuron's component.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

/// Neurons whose code stays in memory. Each holds a descriptor for its memory image.
pub(super) const MAX_RESIDENT: usize = 128;

/// The interpreter is the host's own, and far larger than a neuron.
const INTERPRETER_BUDGET: Duration = Duration::from_secs(900);

/// Where a component's bytes are, should it need compiling.
#[derive(Clone)]
pub(crate) enum Origin {
    Neuron(Arc<[u8]>),
    Interpreter(PathBuf),
}

/// A neuron's component, which is loaded again if it had to make room for others.
pub(crate) struct Code {
    pub(crate) engine: Engine,
    pub(crate) identity: Key,
    wasm: Arc<[u8]>,
}

impl Code {
    pub(crate) fn new(engine: &Engine, wasm: &[u8]) -> Result<Arc<Self>> {
        check_header(wasm)?;
        Ok(Arc::new(Self { engine: engine.clone(), identity: Key::of([wasm]), wasm: wasm.into() }))
    }

    pub(crate) async fn linked(&self) -> Result<Arc<NeuronPre<State>>> {
        if let Some(linked) = self.engine.0.resident.lock().get(&self.identity).cloned() {
            return Ok(linked);
        }
        Box::pin(self.link()).await
    }

    async fn link(&self) -> Result<Arc<NeuronPre<State>>> {
        let origin = Origin::Neuron(self.wasm.clone());
        let component = self.engine.component(self.identity, origin).await?;
        check_resources(&component)?;
        let linked = self.engine.0.linker.instantiate_pre(&component).and_then(NeuronPre::new);
        let linked = Arc::new(linked.map_err(|cause| {
            Error::manifest(format!(
                "the component does not fit the `neuron:host/neuron` world: {cause:#}"
            ))
            .hint("build it with `neuron-sdk`, or against this host's `neuron.wit`")
        })?);
        self.engine.0.resident.lock().insert(self.identity, linked.clone());
        Ok(linked)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // Bound, so that the code is unmapped after the lock is released.
        let _linked = self.engine.0.resident.lock().remove(&self.identity);
    }
}

impl Engine {
    /// The cache's name for the code that this engine would compile from a component.
    pub(crate) fn code_key(&self, identity: Key) -> Key {
        let mut settings = DefaultHasher::new();
        self.0.wasmtime.precompile_compatibility_hash().hash(&mut settings);
        Key::of([b"code", identity.bytes(), &settings.finish().to_le_bytes()])
    }

    pub(crate) async fn component(&self, identity: Key, origin: Origin) -> Result<Component> {
        let key = self.code_key(identity);
        if let Some(component) = self.cached(key) {
            return Ok(component);
        }
        // A task of its own: a caller whose deadline is shorter than the compilation would
        // otherwise start it afresh on every call, and never see it end.
        let building = tokio::spawn(self.clone().build(key, origin));
        building.await.host_context(|| "the compilation was interrupted")?
    }

    pub(crate) fn cached(&self, key: Key) -> Option<Component> {
        self.deserialize(&self.0.cache.read(key)?).ok()
    }

    async fn build(self, key: Key, origin: Origin) -> Result<Component> {
        let _lock = self.0.cache.lock(key).await;
        if let Some(component) = self.cached(key) {
            return Ok(component);
        }
        let _turn = self.0.compilations.acquire().await;
        let (wasm, budget) = match origin {
            Origin::Neuron(wasm) => (wasm, self.0.compile_budget),
            Origin::Interpreter(path) => {
                let wasm = tokio::fs::read(&path).await;
                let wasm = wasm.host_context(|| format!("cannot read `{}`", path.display()))?;
                (wasm.into(), INTERPRETER_BUDGET)
            }
        };
        let code = self.0.compiler.compile(wasm, budget).await?;
        let engine = self.clone();
        let storing = tokio::task::spawn_blocking(move || engine.store(key, code));
        storing.await.host_context(|| "the compilation was interrupted")?
    }

    fn store(&self, key: Key, code: Vec<u8>) -> Result<Component> {
        if wasmtime::Engine::detect_precompiled(&code).is_none() {
            return Err(Error::host("the compiler's output is not compiled code"));
        }
        self.0.cache.write(key, &code);
        // A large entry is better mapped from its file, which processes share.
        if let Some(component) = self.cached(key) {
            return Ok(component);
        }
        self.deserialize(&CacheEntry::Read(code)).map_err(|cause| too_large(&format!("{cause:#}")))
    }

    #[allow(unsafe_code)]
    fn deserialize(&self, code: &CacheEntry) -> wasmtime::Result<Component> {
        let engine = &self.0.wasmtime;
        // SAFETY: the bytes are this host's compiler's output, either fresh or from a file that
        // only this user can write and whose checksum held. The cache replaces and removes its
        // files but never writes into one, so a mapping stays as it was.
        unsafe {
            match code {
                CacheEntry::Read(bytes) => Component::deserialize(engine, bytes),
                // Wasmtime wants a path, and the entry's own could lead to another file by now.
                CacheEntry::Large(file) => {
                    Component::deserialize_file(engine, format!("/dev/fd/{}", file.as_raw_fd()))
                        .or_else(|cause| Component::deserialize(engine, copy(file, &cause)?))
                }
            }
        }
    }
}

/// Reads an entry that cannot be mapped, as on a file system that is mounted `noexec`.
fn copy(file: &File, cause: &wasmtime::Error) -> std::io::Result<Vec<u8>> {
    tracing::warn!(
        "cannot map compiled code from the cache, so each start copies it; \
         is the cache directory mounted `noexec`? ({cause:#})"
    );
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

/// Refuses at once what the compiler would only explain badly.
fn check_header(wasm: &[u8]) -> Result<()> {
    const BUILD: &str = "`neuron build` makes a component; by hand, build for `wasm32-wasip2`";
    match wasm {
        _ if wasm.len() > MAX_COMPONENT_BYTES => {
            let limit = MAX_COMPONENT_BYTES >> 20;
            Err(Error::manifest(format!("`body.wasm` is larger than {limit} MiB"))
                .hint("build it in release mode, without debug information"))
        }
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            Err(Error::manifest("`body.wasm` is a core module, not a component").hint(BUILD))
        }
        _ => Err(Error::manifest("`body.wasm` is not a WebAssembly component").hint(BUILD)),
    }
}

/// The pool checks these too, but a neuron must not load on one machine and fail on the next.
fn check_resources(component: &Component) -> Result<()> {
    match component.resources_required() {
        Some(needs) if needs.num_memories > MAX_MEMORIES || needs.num_tables > MAX_TABLES => {
            let (memories, tables) = (needs.num_memories, needs.num_tables);
            Err(too_large(&format!("it has {memories} memories and {tables} tables")))
        }
        _ => Ok(()),
    }
}

fn too_large(cause: &str) -> Error {
    Error::manifest(format!("the component cannot be loaded: {cause}")).hint(format!(
        "use at most {MAX_MEMORIES} memories, and {MAX_TABLES} tables of {MAX_TABLE_ELEMENTS} elements"
    ))
}
