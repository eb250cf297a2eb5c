//! From a component's bytes to code that is ready to instantiate.

use std::sync::Arc;

use neuron_core::{Context, Error, Result};
use wasmtime::Store;
use wasmtime::component::Component;
use wasmtime_wasi::p2::bindings::{Command, CommandPre};

use super::checkpoints::UNTOUCHED_PAGES;
use super::config::{MAX_MEMORIES, MAX_TABLES};
use super::{CacheArea, Engine, Key, preview1};
use crate::bindings::{Neuron, NeuronPre};
use crate::quota::{FUEL_BETWEEN_FREQUENT_CHECKS, MAX_TABLE_ELEMENTS};
use crate::state::State;

/// The size of a neuron's component.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

/// Neurons whose code stays in memory. Each holds a descriptor for its memory image.
pub(super) const MAX_RESIDENT: usize = 128;

const AS_PROGRAM: &str = "an existing WASI program needs `program` in its manifest";

/// A component that is ready to instantiate.
#[derive(Clone)]
pub(super) struct Linked {
    world: World,
    /// Whether it can cause many page faults that [`super::checkpoints`] does not see coming.
    starts_large: bool,
}

#[derive(Clone)]
enum World {
    Neuron(Arc<NeuronPre<State>>),
    Command(Arc<CommandPre<State>>),
}

/// A neuron's component, which is loaded again if it had to make room for others.
pub(crate) struct Code {
    pub(crate) engine: Engine,
    pub(crate) identity: Key,
    wasm: Arc<[u8]>,
    is_command: bool,
}

impl Code {
    pub(crate) fn new(engine: &Engine, wasm: &[u8]) -> Result<Arc<Self>> {
        check_header(wasm, false)?;
        let (engine, identity) = (engine.clone(), Key::of([wasm]));
        Ok(Arc::new(Self { engine, identity, wasm: wasm.into(), is_command: false }))
    }

    /// Takes a `wasi:cli` component, or a preview-1 module.
    pub(crate) fn of_command(engine: &Engine, wasm: &[u8]) -> Result<Arc<Self>> {
        check_header(wasm, true)?;
        let (engine, identity) = (engine.clone(), Key::of([wasm, preview1::ADAPTER]));
        Ok(Arc::new(Self { engine, identity, wasm: wasm.into(), is_command: true }))
    }

    /// Compiles it if need be, and checks that it fits its world.
    pub(crate) async fn load(&self) -> Result<()> {
        self.linked().await.map(drop)
    }

    pub(crate) async fn neuron(&self, store: &mut Store<State>) -> wasmtime::Result<Neuron> {
        match self.world_for(store).await? {
            World::Neuron(linked) => linked.instantiate_async(store).await,
            World::Command(_) => Err(Error::host("a WASI program was called as a neuron").into()),
        }
    }

    pub(crate) async fn command(&self, store: &mut Store<State>) -> wasmtime::Result<Command> {
        match self.world_for(store).await? {
            World::Command(linked) => linked.instantiate_async(store).await,
            World::Neuron(_) => Err(Error::host("a neuron was called as a WASI program").into()),
        }
    }

    async fn world_for(&self, store: &mut Store<State>) -> wasmtime::Result<World> {
        let Linked { world, starts_large } = self.linked().await?;
        if starts_large {
            store.fuel_async_yield_interval(Some(FUEL_BETWEEN_FREQUENT_CHECKS))?;
        }
        Ok(world)
    }

    async fn linked(&self) -> Result<Linked> {
        if let Some(linked) = self.engine.0.resident.lock().get(&self.identity).cloned() {
            return Ok(linked);
        }
        Box::pin(self.link()).await
    }

    async fn link(&self) -> Result<Linked> {
        let (engine, mut wasm) = (self.engine.clone(), self.wasm.clone());
        let compile = async move {
            if wasmparser::Parser::is_core_wasm(&wasm) {
                let module = wasm.clone();
                let adapting = tokio::task::spawn_blocking(move || preview1::adapt(&module));
                wasm = adapting.await.host_context(|| "cannot adapt the module")??.into();
            }
            engine.compile(wasm, engine.0.compile_budget).await
        };
        let component: Component =
            self.engine.obtain(CacheArea::Code, self.identity, compile).await?;
        check_resources(&component)?;
        let instance = self.engine.0.linker.instantiate_pre(&component);
        let world = if self.is_command {
            World::Command(Arc::new(instance.and_then(CommandPre::new).map_err(|cause| {
                Error::manifest(format!("the component is not a `wasi:cli` 0.2 program: {cause:#}"))
                    .hint("build it as a command, for `wasm32-wasip2` or `wasm32-wasip1`")
            })?))
        } else {
            World::Neuron(Arc::new(instance.and_then(NeuronPre::new).map_err(|cause| {
                Error::manifest(format!(
                    "the component does not fit the `neuron:host/neuron` world: {cause:#}"
                ))
                .hint(format!(
                    "build it with `neuron-sdk`, or against this host's `neuron.wit`; {AS_PROGRAM}"
                ))
            })?))
        };
        let linked = Linked { world, starts_large: starts_large(&component) };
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

/// Refuses at once what the compiler would only explain badly.
fn check_header(wasm: &[u8], is_command: bool) -> Result<()> {
    const BUILD: &str = "`neuron build` makes a component; by hand, build for `wasm32-wasip2`";
    match wasm {
        _ if wasm.len() > MAX_COMPONENT_BYTES => {
            let limit = MAX_COMPONENT_BYTES >> 20;
            Err(Error::manifest(format!("`body.wasm` is larger than {limit} MiB"))
                .hint("build it in release mode, without debug information"))
        }
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] if is_command => Ok(()),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            Err(Error::manifest("`body.wasm` is a core module, not a component")
                .hint(format!("{BUILD}; {AS_PROGRAM}")))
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

fn starts_large(component: &Component) -> bool {
    component.resources_required().is_none_or(|needs| {
        needs.num_memories > 1 || needs.max_initial_memory_size > Some(UNTOUCHED_PAGES)
    })
}

pub(super) fn too_large(cause: &str) -> Error {
    Error::manifest(format!("the component cannot be loaded: {cause}")).hint(format!(
        "use at most {MAX_MEMORIES} memories, and {MAX_TABLES} tables of {MAX_TABLE_ELEMENTS} elements"
    ))
}
