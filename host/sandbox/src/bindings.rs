//! Rust types for the two worlds in `wit/`.
#![allow(missing_docs, clippy::undocumented_unsafe_blocks)]

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "neuron",
    imports: { default: async | trappable },
    exports: { default: async },
    with: {
        "neuron:host/files.file": crate::files::OpenFile,
        "neuron:host/files.walker": crate::ctx::OpenWalk,
    },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) use self::neuron::host::{ctx, files, http, kv, system, tasks, types};

pub(crate) mod interpreter {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "interpreter",
        imports: { default: async | trappable },
        exports: { default: async },
        with: { "neuron:host": super::neuron::host },
    });
}
