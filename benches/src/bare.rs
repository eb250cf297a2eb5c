//! The bare wasmtime: echo in a fresh, fuel-metered instance on the host's engine settings, with no
//! schema, policy, clock or journal.

use neuron_artifacts::ECHO;
use neuron_sandbox::EngineOptions;
use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, Store};

use crate::inputs::SMALL;
use crate::samples::Samples;
use crate::world;

#[allow(clippy::undocumented_unsafe_blocks)]
mod bindings {
    wasmtime::component::bindgen!({ path: "../wit", world: "neuron", exports: { default: async } });
}

pub struct BareWasmtime(bindings::NeuronPre<()>);

impl BareWasmtime {
    pub fn new() -> Self {
        let config =
            neuron_sandbox::Engine::new(EngineOptions::new(world::cache())).unwrap().config();
        let engine = Engine::new(&config).unwrap();
        let component = Component::new(&engine, ECHO.wasm).unwrap();
        let mut linker = Linker::new(&engine);
        // The one import that every Rust neuron calls.
        let mut system = linker.instance("neuron:host/system@1.1.0").unwrap();
        system.func_wrap("enter-cwd", |_, ()| Ok(("/",))).unwrap();
        linker.define_unknown_imports_as_traps(&component).unwrap();
        Self(bindings::NeuronPre::new(linker.instantiate_pre(&component).unwrap()).unwrap())
    }

    pub async fn call(&self) {
        let mut store = Store::new(self.0.engine(), ());
        store.set_fuel(u64::MAX).unwrap();
        let echo = self.0.instantiate_async(&mut store).await.unwrap();
        assert_eq!(echo.call_run(&mut store, SMALL).await.unwrap().unwrap(), SMALL);
    }

    pub async fn sample(&self, calls: usize, samples: &mut Samples) {
        for _ in 0..calls {
            samples.time(self.call()).await;
        }
    }
}
