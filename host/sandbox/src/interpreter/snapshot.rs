//! Keeps an interpreter's memory after it has imported some modules, for calls to start from.

use std::sync::Arc;
use std::time::Instant;

use neuron_core::{Context, Error, Quotas, Result};
use wasmtime::Module;
use wasmtime::component::Linker;

use super::memory::{self, READ_MEMORY};
use super::{Interpreter, Loaded, free_of_charge};
use crate::bindings::interpreter as world;
use crate::engine::{CacheArea, Key};
use crate::instance::Instance;
use crate::state::State;
use crate::tape::Deck;
use crate::wasi::define;
use crate::{Allowance, NoServices, Taping, Usage};

/// How one run of the interpreter's `warm` ended.
enum Attempt {
    Memory(Vec<u8>),
    /// The interpreter asks for a fresh start, with this request.
    Again(String),
}

impl Interpreter {
    /// The same interpreter, starting from where its `warm` export leaves it.
    ///
    /// That runs only if the cache has no such snapshot. It has `quotas` and no capabilities, and
    /// it goes on if this future is dropped.
    pub async fn snapshot(&self, request: &str, quotas: &Quotas) -> Result<Self> {
        let (identity, code) = (self.key_after(request), self.0.code.clone());
        let resident = code.snapshots.lock().get(&identity).cloned();
        let linked = match resident {
            Some(linked) => linked,
            None => {
                let taking = self.clone().take(request.to_owned(), *quotas);
                let memory: Module =
                    code.engine.obtain(CacheArea::Snapshots, identity, taking).await?;
                let linked = code.link(&memory)?;
                code.snapshots.lock().insert(identity, linked.clone());
                linked
            }
        };
        Ok(Self(Arc::new(Loaded { code, identity, linked, library: self.0.library.clone() })))
    }

    /// Whether [`Interpreter::snapshot`] will take milliseconds rather than seconds.
    pub fn has_snapshot(&self, request: &str) -> bool {
        let key = self.key_after(request);
        self.0.code.snapshots.lock().contains_key(&key)
            || self.engine().has(CacheArea::Snapshots, key)
    }

    /// A snapshot is a function of its parent, the library files and the request, and of no more.
    fn key_after(&self, request: &str) -> Key {
        Key::of([b"snapshot", self.0.identity.bytes(), request.as_bytes()])
    }

    async fn take(self, mut request: String, quotas: Quotas) -> Result<Vec<u8>> {
        let _slot = self.engine().0.snapshots_in_progress.acquire().await;
        // One deadline for all attempts, since the guest decides how many there are.
        let not_after = Some(Instant::now() + quotas.wall_time);
        let contents = loop {
            let allowance = Allowance { not_after, ..Allowance::new(&quotas) };
            match self.attempt(&request, allowance).await? {
                Attempt::Memory(contents) => break contents,
                Attempt::Again(other) => request = other,
            }
        };
        self.engine().precompile_memory(move || Ok(memory::module(&contents))).await
    }

    async fn attempt(&self, request: &str, mut allowance: Allowance) -> Result<Attempt> {
        // The recording is never kept. It counts what the guest learns from outside.
        let deck = Deck::new(Taping::Record, self.0.identity, "", &mut allowance);
        let state = State::new(allowance, None, Box::new(NoServices), deck);
        let mut usage = Usage::default();
        let mut instance = Instance::new(self.engine(), state, &mut usage);
        let warming = instance.run(async |store| {
            let component = self.instantiate_component(store).await?;
            let exports = world::Interpreter::new(&mut *store, &component)?;
            match exports.call_warm(&mut *store, request).await? {
                Err(failure) => return Ok(Err(failure)),
                Ok(Some(other)) => return Ok(Ok(Attempt::Again(other))),
                Ok(None) => {}
            }
            let read = component.get_typed_func::<(), (Vec<u8>,)>(&mut *store, READ_MEMORY)?;
            store.set_hostcall_fuel(usize::MAX);
            let (contents,) =
                free_of_charge(store, async |store| read.call_async(store, ()).await).await?;
            Ok(Ok(Attempt::Memory(contents)))
        });
        let attempt = warming.await;
        instance.into_state();
        attempt
    }
}

impl crate::Engine {
    /// Compiles a module that is only a memory. That is bounded, so it needs no child process.
    pub(super) async fn precompile_memory(
        &self,
        module: impl FnOnce() -> Result<Vec<u8>> + Send + 'static,
    ) -> Result<Vec<u8>> {
        let engine = self.0.wasmtime.clone();
        let compile = move || {
            let compiled = engine.precompile_module(&module()?);
            compiled.map_err(|cause| Error::host(format!("cannot keep a memory: {cause:#}")))
        };
        tokio::task::spawn_blocking(compile).await.host_context(|| "the compiler failed")?
    }
}

/// Defines the interface `snapshots`, which only an interpreter may import.
pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut snapshots = linker.instance("neuron:host/snapshots@1.1.0")?;
    define(&mut snapshots, "environment", |state, ()| {
        let is_closed = state.deck.replays_no_wasi_files();
        Ok((if is_closed { Vec::new() } else { state.environment().variables() },))
    })?;
    define(&mut snapshots, "observations", |state, ()| {
        // Give 0 to a real call, which has files: it must not learn whether it is being recorded.
        let count = state.deck.recorded_count() as u64 + state.output.used();
        Ok((if state.files.is_some() { 0 } else { count as u32 },))
    })
}
