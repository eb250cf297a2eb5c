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
        with: {
            "neuron:host/ctx": super::neuron::host::ctx,
            "neuron:host/files": super::neuron::host::files,
            "neuron:host/http": super::neuron::host::http,
            "neuron:host/kv": super::neuron::host::kv,
            "neuron:host/system": super::neuron::host::system,
            "neuron:host/tasks": super::neuron::host::tasks,
            "neuron:host/types": super::neuron::host::types,
        },
    });
}
