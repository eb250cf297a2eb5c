//! Compiled components and modules: found in the cache, or made once for all processes.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Context, Error, Result};
use wasmtime::Module;
use wasmtime::component::Component;

use super::cache::Cache;
use super::loader::too_large;
use super::{CacheEntry, Engine, Key, checkpoints};

/// A part of the cache. Each has its own size limit, so that snapshots never push out code, which
/// takes minutes to compile.
#[derive(Clone, Copy)]
pub(crate) enum CacheArea {
    Code,
    Snapshots,
}

/// What wasmtime compiles.
#[allow(unsafe_code)]
pub(crate) trait Artifact: Sized + Send + 'static {
    /// # Safety
    ///
    /// The bytes must be the compiler's output.
    unsafe fn from_bytes(engine: &wasmtime::Engine, bytes: &[u8]) -> wasmtime::Result<Self>;

    /// # Safety
    ///
    /// The file must be the compiler's output, and must never change.
    unsafe fn from_file(engine: &wasmtime::Engine, path: &str) -> wasmtime::Result<Self>;
}

macro_rules! artifact {
    ($kind:ty) => {
        #[allow(unsafe_code)]
        impl Artifact for $kind {
            unsafe fn from_bytes(
                engine: &wasmtime::Engine,
                bytes: &[u8],
            ) -> wasmtime::Result<Self> {
                // SAFETY: the caller promises what wasmtime asks for.
                unsafe { Self::deserialize(engine, bytes) }
            }

            unsafe fn from_file(engine: &wasmtime::Engine, path: &str) -> wasmtime::Result<Self> {
                // SAFETY: the caller promises what wasmtime asks for.
                unsafe { Self::deserialize_file(engine, path) }
            }
        }
    };
}
artifact!(Component);
artifact!(Module);

impl Engine {
    /// The artifact of this identity. Only if the cache lacks it is `make` awaited for its bytes.
    pub(crate) async fn obtain<T: Artifact>(
        &self,
        area: CacheArea,
        identity: Key,
        make: impl Future<Output = Result<Vec<u8>>> + Send + 'static,
    ) -> Result<T> {
        let key = self.key_of(identity);
        if let Some(artifact) = self.cached(area, key) {
            return Ok(artifact);
        }
        let engine = self.clone();
        // A task of its own: a caller whose deadline is shorter than the compilation would
        // otherwise start it afresh on every call, and never see it end.
        let building = tokio::spawn(async move {
            let _lock = engine.area(area).lock(key).await;
            if let Some(artifact) = engine.cached(area, key) {
                return Ok(artifact);
            }
            let (code, engine) = (make.await?, engine.clone());
            let storing = tokio::task::spawn_blocking(move || engine.store(area, key, code));
            storing.await.host_context(|| "the compilation was interrupted")?
        });
        building.await.host_context(|| "the compilation was interrupted")?
    }

    /// Whether the cache has an artifact of this identity.
    pub(crate) fn has(&self, area: CacheArea, identity: Key) -> bool {
        self.area(area).contains(self.key_of(identity))
    }

    /// Waits for a turn, and compiles a component or a module.
    pub(crate) async fn compile(&self, wasm: Arc<[u8]>, budget: Duration) -> Result<Vec<u8>> {
        let _turn = self.0.compilations.acquire().await;
        self.0.compiler.compile(wasm, budget).await
    }

    fn area(&self, area: CacheArea) -> &Cache {
        match area {
            CacheArea::Code => &self.0.cache,
            CacheArea::Snapshots => &self.0.snapshots,
        }
    }

    /// The cache's name for what this engine, with its settings, would compile.
    fn key_of(&self, identity: Key) -> Key {
        let mut settings = DefaultHasher::new();
        self.0.wasmtime.precompile_compatibility_hash().hash(&mut settings);
        Key::of([checkpoints::VERSION, identity.bytes(), &settings.finish().to_le_bytes()])
    }

    fn cached<T: Artifact>(&self, area: CacheArea, key: Key) -> Option<T> {
        self.deserialize(&self.area(area).read(key)?).ok()
    }

    fn store<T: Artifact>(&self, area: CacheArea, key: Key, code: Vec<u8>) -> Result<T> {
        if wasmtime::Engine::detect_precompiled(&code).is_none() {
            return Err(Error::host("the compiler's output is not compiled code"));
        }
        self.area(area).write(key, &code);
        // A large entry is better mapped from its file, which processes share.
        if let Some(artifact) = self.cached(area, key) {
            return Ok(artifact);
        }
        self.deserialize(&CacheEntry::Read(code)).map_err(|cause| too_large(&format!("{cause:#}")))
    }

    #[allow(unsafe_code)]
    fn deserialize<T: Artifact>(&self, code: &CacheEntry) -> wasmtime::Result<T> {
        let engine = &self.0.wasmtime;
        // SAFETY: the bytes are this host's compiler's output, either fresh or from a file that
        // only this user can write and whose checksum held. The cache replaces and removes its
        // files but never writes into one, so a mapping stays as it was.
        unsafe {
            match code {
                CacheEntry::Read(bytes) => T::from_bytes(engine, bytes),
                // Wasmtime wants a path, and the entry's own could lead to another file by now.
                CacheEntry::Large(file) => {
                    T::from_file(engine, &format!("/dev/fd/{}", file.as_raw_fd()))
                        .or_else(|cause| T::from_bytes(engine, &copy(file, &cause)?))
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
