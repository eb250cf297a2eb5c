//! The shared component that takes a neuron's source as data.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Context, Error, ErrorClass, Quotas, Result};
use wasmtime::Store;

use crate::bindings::interpreter::{self as world, InterpreterPre, Source};
use crate::engine::{CacheEntry, Key, Origin};
use crate::instance::{Instance, free_of_charge};
use crate::program::{Body, Script};
use crate::state::State;
use crate::{Allowance, Engine, Program, Usage};

/// What checking and compiling one neuron's sources may take.
const COMPILE_QUOTAS: Quotas = Quotas {
    wall_time: Duration::from_secs(60),
    cpu_time: Duration::from_secs(20),
    fuel: None,
    ram_bytes: 1 << 30,
    output_bytes: 1 << 20,
    write_bytes: 0,
    max_invocations_per_hour: None,
};

/// The free heap in an interpreter's image. Unlike the rest of the image, it is the call's to use.
const SPARE_HEAP_BYTES: u64 = 1 << 20;

/// A component of the `interpreter` world. Clones share its code.
#[derive(Clone)]
pub struct Interpreter(Arc<Loaded>);

struct Loaded {
    engine: Engine,
    identity: Key,
    linked: InterpreterPre<State>,
}

impl Engine {
    /// Loads the interpreter in a file, which is read only if its code is not in the cache.
    pub async fn load_interpreter(&self, path: &Path) -> Result<Interpreter> {
        let identity = identify(path)?;
        let unusable = |cause: String| {
            Error::host(format!("`{}` is not an interpreter: {cause}", path.display()))
                .hint("remove the file, so that it is built again")
        };
        let component = self.component(identity, Origin::Interpreter(path.into())).await;
        let component = component.map_err(|error| match error.class {
            ErrorClass::Manifest => unusable(error.message),
            _ => error,
        })?;
        let linked = self.0.linker.instantiate_pre(&component).and_then(InterpreterPre::new);
        let linked = linked.map_err(|cause| unusable(format!("{cause:#}")))?;
        Ok(Interpreter(Arc::new(Loaded { engine: self.clone(), identity, linked })))
    }

    /// Whether [`Engine::load_interpreter`] will take milliseconds rather than seconds.
    pub fn has_interpreter(&self, path: &Path) -> bool {
        identify(path).is_ok_and(|identity| self.0.cache.contains(self.code_key(identity)))
    }
}

/// Hashing tens of megabytes would take longer than all the rest of a one-shot call.
fn identify(path: &Path) -> Result<Key> {
    let about = path.metadata().host_context(|| format!("cannot read `{}`", path.display()))?;
    // Not a `FileStamp`, whose inode differs in each container that is made from one image.
    let stamp = format!("{} {} {}", about.len(), about.mtime(), about.mtime_nsec());
    Ok(Key::of([b"interpreter", path.as_os_str().as_encoded_bytes(), stamp.as_bytes()]))
}

impl Interpreter {
    /// Checks and compiles named sources inside the sandbox, without running them.
    ///
    /// Returns the program and the interpreter's report, both as `interpreter.wit` describes.
    pub async fn compile(
        &self,
        sources: &[(&str, &[u8])],
        request: &str,
    ) -> Result<(Program, String)> {
        let identity = self.identity_of(sources, request);
        let (compiled, report) = match self.cached(identity) {
            Some(cached) => cached,
            None => {
                let (compiled, report) = self.compile_afresh(sources, request).await?;
                let length = (report.len() as u64).to_le_bytes();
                let entry = [&length, report.as_bytes(), &compiled].concat();
                let engine = self.engine().clone();
                let storing =
                    tokio::task::spawn_blocking(move || engine.0.cache.write(identity, &entry));
                storing.await.host_context(|| "the compilation was interrupted")?;
                (compiled, report)
            }
        };
        let script = Script { interpreter: self.clone(), identity, compiled };
        Ok((Program(Body::Script(Arc::new(script))), report))
    }

    /// As [`Interpreter::compile`], for code that runs once. Keeping such code would push what is
    /// used again out of the cache.
    pub async fn compile_uncached(
        &self,
        sources: &[(&str, &[u8])],
        request: &str,
    ) -> Result<(Program, String)> {
        let (compiled, report) = self.compile_afresh(sources, request).await?;
        let identity = self.identity_of(sources, request);
        let script = Script { interpreter: self.clone(), identity, compiled };
        Ok((Program(Body::Script(Arc::new(script))), report))
    }

    fn identity_of(&self, sources: &[(&str, &[u8])], request: &str) -> Key {
        let texts = sources.iter().flat_map(|(name, text)| [name.as_bytes(), text]);
        Key::of([self.0.identity.bytes(), request.as_bytes()].into_iter().chain(texts))
    }

    fn cached(&self, identity: Key) -> Option<(Vec<u8>, String)> {
        let CacheEntry::Read(entry) = self.engine().0.cache.read(identity)? else { return None };
        let (length, rest) = entry.split_first_chunk()?;
        let (report, compiled) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        Some((compiled.to_vec(), String::from_utf8(report.to_vec()).ok()?))
    }

    async fn compile_afresh(
        &self,
        sources: &[(&str, &[u8])],
        request: &str,
    ) -> Result<(Vec<u8>, String)> {
        let source =
            |&(name, text): &(&str, &[u8])| Source { name: name.into(), text: text.into() };
        let sources: Vec<_> = sources.iter().map(source).collect();
        let _slot = self.engine().0.script_compilations.acquire().await;
        let state = State::without_ctx(Allowance::new(&COMPILE_QUOTAS));
        let mut usage = Usage::default();
        let mut instance = Instance::new(self.engine(), state, &mut usage);
        let compiling = instance.run(async |store| {
            self.instantiate(store).await?.call_compile(store, &sources, request).await
        });
        let compiled = compiling.await;
        instance.into_state();
        compiled.map_err(|error| match error.class {
            ErrorClass::Host | ErrorClass::Overloaded => error,
            _ => Error::manifest(format!("cannot compile the sources: {}", error.message))
                .hint("make them shorter and less deeply nested; large data belongs in a file"),
        })
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// A fresh instance, which knows nothing yet of any neuron or call.
    pub(crate) async fn instantiate(
        &self,
        store: &mut Store<State>,
    ) -> wasmtime::Result<world::Interpreter> {
        let linked = &self.0.linked;
        let fresh = free_of_charge(store, async |store| linked.instantiate_async(store).await);
        let fresh = fresh.await?;
        store.data_mut().memory.hold(SPARE_HEAP_BYTES);
        Ok(fresh)
    }
}
