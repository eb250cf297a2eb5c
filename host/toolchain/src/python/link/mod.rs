//! Links the shared libraries of a componentize-py snapshot into one core module.
//!
//! As built, CPython, libc and the bindings are a dozen modules that import one function table,
//! so each instantiation fills thousands of its slots and resolves thousands of imports. Wasmtime
//! fills a table lazily only if the module that defines it also holds its elements. Once merged,
//! calls between libraries are direct as well, and every relocation is a constant.
//!
//! Merging is also the chance to mend C code that comes ready-built: see [`wrap`]. The merged
//! module is then made faster: see [`optimise`].
//!
//! This handles what the pinned componentize-py produces, and refuses anything else.

mod code;
mod component;
pub(super) mod frames;
mod graph;
pub(super) mod hooks;
mod libc;
mod merge;
pub(super) mod module;
mod optimise;
pub(super) mod repairs;
mod shortcuts;
pub(super) mod wrap;

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The linker's own text: a change to it is a change to the component.
pub(super) const SOURCE: &[&str] = &[
    include_str!("code.rs"),
    include_str!("component.rs"),
    include_str!("frames.rs"),
    include_str!("graph.rs"),
    include_str!("hooks.rs"),
    include_str!("libc.rs"),
    include_str!("merge.rs"),
    include_str!("module.rs"),
    include_str!("optimise/addresses.rs"),
    include_str!("optimise/branches.rs"),
    include_str!("optimise/file_names.rs"),
    include_str!("optimise/inline.rs"),
    include_str!("optimise/mod.rs"),
    include_str!("optimise/pointers.rs"),
    include_str!("optimise/unused.rs"),
    include_str!("repairs.rs"),
    include_str!("shortcuts/files.rs"),
    include_str!("shortcuts/free_lists.rs"),
    include_str!("shortcuts/interpreter_lock.rs"),
    include_str!("shortcuts/mod.rs"),
    include_str!("shortcuts/objects.rs"),
    include_str!("shortcuts/stat.rs"),
    include_str!("shortcuts/text.rs"),
    include_str!("shortcuts/utf8.rs"),
    include_str!("shortcuts/variables.rs"),
    include_str!("wrap.rs"),
];

/// A component that behaves as `snapshot` does, with its repairs and hooks.
pub(super) fn statically(snapshot: &[u8]) -> Result<Vec<u8>> {
    component::encode(&graph::Graph::read(snapshot)?)
}

pub(crate) fn unsupported<T>(what: impl std::fmt::Debug) -> Result<T> {
    Err(format!("unsupported: {what:?}").into())
}
