//! Puts functions of our own in front of some C functions of the snapshot.
//!
//! A wrapper takes the index of the function that it wraps, so direct calls and function pointers
//! both reach it. The original moves to the end of the module, where only the wrapper calls it.

use std::collections::HashMap;

use wasm_encoder::{Function, InstructionSink, MemArg};
use wasmparser::FuncType;

use super::graph::Graph;
use super::merge::Layout;
use super::{Result, hooks, repairs, shortcuts};

/// The interface of the host whose functions a wrapper may call too.
const C_LIBRARY: &str = "neuron:host/c-library";

/// Writes the body of a wrapper.
pub(in crate::python) type Writer = Box<dyn Fn(&Wrapped) -> Result<Function>>;

/// What a [`Writer`] knows of the function that it wraps, and of the module.
pub(in crate::python) struct Wrapped<'a> {
    pub ty: &'a FuncType,
    /// The index to which the function has moved.
    pub original: u32,
    /// The index of the C function itself, beneath any inner wrappers.
    pub unwrapped: u32,
    wrappers: &'a Wrappers<'a>,
}

impl Wrapped<'_> {
    /// The index of a function, by its name in C or in [`C_LIBRARY`].
    pub fn function(&self, name: &str) -> Result<u32> {
        self.wrappers.index_of(name)
    }

    /// Calls the original with the wrapper's own arguments.
    pub fn pass_on<'c, 's>(
        &self,
        code: &'c mut InstructionSink<'s>,
    ) -> &'c mut InstructionSink<'s> {
        for parameter in 0..self.ty.params().len() as u32 {
            code.local_get(parameter);
        }
        code.call(self.original)
    }
}

pub(in crate::python) struct Wrappers<'g> {
    /// The merged index of each function that has this name.
    indices: HashMap<&'g str, Vec<u32>>,
    writers: HashMap<u32, Vec<Writer>>,
}

impl<'g> Wrappers<'g> {
    pub(super) fn new(graph: &Graph<'g>, layout: &Layout) -> Result<Self> {
        let mut indices = HashMap::<_, Vec<_>>::new();
        for instance in &graph.instances {
            for (import, item) in instance.module.imports.iter().zip(&instance.imports) {
                if import.module.starts_with(C_LIBRARY) {
                    indices.insert(import.name, vec![layout.index(*item)]);
                }
            }
            let defined = instance.scope.functions.iter().enumerate().rev();
            for (at, item) in defined.take(instance.module.live_bodies().len()) {
                if let Some(name) = instance.module.function_names.get(&(at as u32)) {
                    indices.entry(*name).or_default().push(layout.index(*item));
                }
            }
        }
        let writers = repairs::all().chain(hooks::declared(graph)?);
        Self::with(indices, writers.chain(shortcuts::all(graph)?))
    }

    /// Wraps each named function with its writer, the first one innermost.
    pub fn with(
        indices: HashMap<&'g str, Vec<u32>>,
        writers: impl Iterator<Item = (String, Writer)>,
    ) -> Result<Self> {
        let mut wrappers = Self { indices, writers: HashMap::new() };
        for (name, writer) in writers {
            let index = wrappers.index_of(&name)?;
            wrappers.writers.entry(index).or_default().push(writer);
        }
        Ok(wrappers)
    }

    /// The body for the function at `index`: its own, or that of its outermost wrapper.
    ///
    /// `put_aside` finds a place for a body that is wrapped, and returns its index.
    pub fn apply(
        &self,
        index: u32,
        ty: &FuncType,
        mut body: Vec<u8>,
        mut put_aside: impl FnMut(Vec<u8>) -> u32,
    ) -> Result<Vec<u8>> {
        let mut first = None;
        for writer in self.writers.get(&index).into_iter().flatten() {
            let original = put_aside(body);
            let unwrapped = *first.get_or_insert(original);
            let wrapped = Wrapped { ty, original, unwrapped, wrappers: self };
            body = writer(&wrapped)?.into_raw_body();
        }
        Ok(body)
    }

    fn index_of(&self, name: &str) -> Result<u32> {
        match self.indices.get(name).map(Vec::as_slice) {
            Some(&[index]) => Ok(index),
            _ => Err(format!("`{name}` is not the name of exactly one function").into()),
        }
    }
}

/// A memory access at `offset` from the address on the stack.
pub(in crate::python) fn at(offset: u32) -> MemArg {
    MemArg { offset: offset.into(), align: 0, memory_index: 0 }
}
