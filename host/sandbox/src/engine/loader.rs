//! From a component's bytes to code that is ready to instantiate.

use std::sync::Arc;

use neuron_core::{Error, Result};
use wasmtime::component::Component;

use super::config::{MAX_MEMORIES, MAX_TABLES};
use super::{Engine, Key, Shelf};
use crate::bindings::NeuronPre;
use crate::quota::MAX_TABLE_ELEMENTS;
use crate::state::State;

/// The size of a neuron's component.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

/// Neurons whose code stays in memory. Each holds a descriptor for its memory image.
pub(super) const MAX_RESIDENT: usize = 128;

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
        let (engine, wasm) = (self.engine.clone(), self.wasm.clone());
        let compile = async move { engine.compile(wasm, engine.0.compile_budget).await };
        let component: Component = self.engine.obtain(Shelf::Code, self.identity, compile).await?;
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

pub(super) fn too_large(cause: &str) -> Error {
    Error::manifest(format!("the component cannot be loaded: {cause}")).hint(format!(
        "use at most {MAX_MEMORIES} memories, and {MAX_TABLES} tables of {MAX_TABLE_ELEMENTS} elements"
    ))
}
