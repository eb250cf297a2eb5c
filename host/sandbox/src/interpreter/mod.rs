//! The shared component that takes a neuron's source as data.

mod c_library;
mod codecs;
mod memory;
mod separate;
mod snapshot;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hashlink::LruCache;
use neuron_core::{Context, Error, ErrorClass, Quotas, Result};
use neuron_files::Library;
use parking_lot::Mutex;
use wasmtime::component::{self, Component};
use wasmtime::{Module, Store};

use self::separate::Separated;
use crate::bindings::interpreter::{self as world, InterpreterPre, Source};
use crate::engine::{CacheArea, CacheEntry, Key};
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

/// An interpreter is the host's own, and far larger than a neuron.
const CODE_BUDGET: Duration = Duration::from_secs(1800);

/// The name under which a component imports code that is compiled apart from it.
const IMAGE: &str = "image";

/// Snapshots of one interpreter that stay mapped while no program uses them.
const MAX_RESIDENT_SNAPSHOTS: usize = 16;

/// A component of the `interpreter` world, the memory that it starts from, and its library files.
/// Clones share them.
#[derive(Clone)]
pub struct Interpreter(Arc<Loaded>);

struct Loaded {
    code: Arc<Code>,
    /// Of the code, the memory and the library together.
    identity: Key,
    linked: InterpreterPre<State>,
    library: Library,
}

/// What all the snapshots of an interpreter share.
struct Code {
    engine: Engine,
    path: PathBuf,
    component: Component,
    image: Option<Module>,
    snapshots: Mutex<LruCache<Key, InterpreterPre<State>>>,
}

impl PartialEq for Interpreter {
    fn eq(&self, other: &Self) -> bool {
        self.0.identity == other.0.identity
    }
}

impl Engine {
    /// Loads the interpreter in a file, which is read only if its code is not in the cache.
    ///
    /// `image` is the file of a core module that the component imports under that name.
    pub async fn load_interpreter(&self, path: &Path, image: Option<&Path>) -> Result<Interpreter> {
        let mut identity = identify(path)?;
        let (engine, file) = (self.clone(), path.to_owned());
        let component = self.obtain(CacheArea::Code, identity, async move {
            let separated = blocking(move || read_separated(&file)).await?;
            engine.compile(separated.component.into(), CODE_BUDGET).await
        });
        let component = component.await.map_err(|error| blame(path, error))?;

        let file = path.to_owned();
        let engine = self.clone();
        let memory = self.obtain(CacheArea::Code, memory_key(identity), async move {
            let module = move || Ok(memory::module(&read_separated(&file)?.memory));
            engine.precompile_memory(module).await
        });
        let memory = memory.await.map_err(|error| blame(path, error))?;

        let image = match image {
            None => None,
            Some(path) => {
                let (key, engine, file) = (identify(path)?, self.clone(), path.to_owned());
                identity = Key::of([identity.bytes(), key.bytes()]);
                let module = self.obtain(CacheArea::Code, key, async move {
                    engine.compile(blocking(move || read(&file)).await?.into(), CODE_BUDGET).await
                });
                Some(module.await.map_err(|error| blame(path, error))?)
            }
        };
        let snapshots = Mutex::new(LruCache::new(MAX_RESIDENT_SNAPSHOTS));
        let path = path.to_owned();
        let code = Arc::new(Code { engine: self.clone(), path, component, image, snapshots });
        let linked = code.link(&memory)?;
        Ok(Interpreter(Arc::new(Loaded { code, identity, linked, library: Library::default() })))
    }

    /// Whether [`Engine::load_interpreter`] finds this file compiled, and so takes milliseconds.
    pub fn has_interpreter(&self, path: &Path) -> bool {
        identify(path).is_ok_and(|identity| self.has(CacheArea::Code, identity))
    }
}

/// Hashing tens of megabytes would take longer than all the rest of a one-shot call.
fn identify(path: &Path) -> Result<Key> {
    let about = path.metadata().host_context(|| format!("cannot read `{}`", path.display()))?;
    // Not a `FileStamp`, whose inode differs in each container that is made from one image.
    let stamp = format!("{} {} {}", about.len(), about.mtime(), about.mtime_nsec());
    Ok(Key::of([b"interpreter code", path.as_os_str().as_encoded_bytes(), stamp.as_bytes()]))
}

fn memory_key(identity: Key) -> Key {
    Key::of([b"memory", identity.bytes()])
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.host_context(|| "the compilation was interrupted")?
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).host_context(|| format!("cannot read `{}`", path.display()))
}

fn read_separated(path: &Path) -> Result<Separated> {
    separate::separate(&read(path)?).map_err(|cause| unusable(path, format!("{cause:#}")))
}

/// Reclassifies an error in loading an interpreter as the host's fault, not a neuron's.
fn blame(path: &Path, error: Error) -> Error {
    if error.class == ErrorClass::Manifest { unusable(path, error.message) } else { error }
}

fn unusable(path: &Path, cause: String) -> Error {
    Error::host(format!("`{}` is not an interpreter: {cause}", path.display()))
        .hint("remove the file, so that it is built again")
}

impl Code {
    fn link(&self, memory: &Module) -> Result<InterpreterPre<State>> {
        let link = || {
            let mut linker = self.engine.0.linker.clone();
            snapshot::link(&mut linker)?;
            c_library::link(&mut linker)?;
            codecs::link(&mut linker)?;
            linker.root().module(memory::SNAPSHOT, memory)?;
            if let Some(image) = &self.image {
                linker.root().module(IMAGE, image)?;
            }
            InterpreterPre::new(linker.instantiate_pre(&self.component)?)
        };
        link().map_err(|cause| unusable(&self.path, format!("{cause:#}")))
    }
}

impl Interpreter {
    /// The same interpreter, whose guests can also read these files.
    ///
    /// `digest` must differ whenever the files do: it keeps apart all that is made from them.
    #[must_use]
    pub fn with_library(&self, library: &Library, digest: &str) -> Self {
        Self(Arc::new(Loaded {
            code: self.0.code.clone(),
            identity: Key::of([b"library", self.0.identity.bytes(), digest.as_bytes()]),
            linked: self.0.linked.clone(),
            library: library.with(&self.0.library),
        }))
    }

    /// The files that its guests can read.
    pub fn library(&self) -> &Library {
        &self.0.library
    }

    /// Whether the two differ only in their snapshot and their library files.
    pub fn has_code_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.code, &other.0.code)
    }

    /// Whether `program` runs on this interpreter, or on another snapshot of it.
    pub fn runs(&self, program: &Program) -> bool {
        matches!(&program.0, Body::Script(script) if self.has_code_of(&script.interpreter))
    }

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
        &self.0.code.engine
    }

    /// A fresh instance, which knows nothing yet of any neuron or call.
    pub(crate) async fn instantiate(
        &self,
        store: &mut Store<State>,
    ) -> wasmtime::Result<world::Interpreter> {
        let linked = &self.0.linked;
        self.afresh(store, async |store| linked.instantiate_async(store).await).await
    }

    /// The same, with the exports that the world does not have.
    async fn instantiate_component(
        &self,
        store: &mut Store<State>,
    ) -> wasmtime::Result<component::Instance> {
        let linked = self.0.linked.instance_pre();
        self.afresh(store, async |store| linked.instantiate_async(store).await).await
    }

    async fn afresh<T>(
        &self,
        store: &mut Store<State>,
        instantiate: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        self.mount(store.data_mut());
        let fresh = free_of_charge(store, instantiate).await?;
        store.data_mut().memory.hold(SPARE_HEAP_BYTES);
        Ok(fresh)
    }

    /// Gives a call this interpreter's library files.
    pub(crate) fn mount(&self, state: &mut State) {
        state.library = self.0.library.clone();
    }
}
