//! A core module, parsed as far as merging needs.

use std::collections::HashMap;

use wasmparser::{
    Data, Element, Export, FuncType, FunctionBody, Global, Import, KnownCustom, MemoryType, Name,
    Parser, Payload, Table, TypeRef,
};

use super::{Result, unsupported};

#[derive(Default)]
pub(in crate::python) struct Module<'a> {
    pub bytes: &'a [u8],
    pub types: Vec<FuncType>,
    pub imports: Vec<Import<'a>>,
    /// The type of each function that the module defines.
    pub functions: Vec<u32>,
    pub tables: Vec<Table<'a>>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    pub elements: Vec<Element<'a>>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub data: Vec<Data<'a>>,
    pub function_names: HashMap<u32, &'a str>,
}

impl<'a> Module<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut module = Self { bytes, ..Self::default() };
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::TypeSection(it) => module.types = all(it.into_iter_err_on_gc_types())?,
                Payload::ImportSection(it) => module.imports = all(it.into_imports())?,
                Payload::FunctionSection(it) => module.functions = all(it)?,
                Payload::TableSection(it) => module.tables = all(it)?,
                Payload::MemorySection(it) => module.memories = all(it)?,
                Payload::GlobalSection(it) => module.globals = all(it)?,
                Payload::ExportSection(it) => module.exports = all(it)?,
                Payload::ElementSection(it) => module.elements = all(it)?,
                Payload::CodeSectionEntry(body) => module.bodies.push(body),
                Payload::DataSection(it) => module.data = all(it)?,
                Payload::CustomSection(section) => {
                    if let KnownCustom::Name(subsections) = section.as_known() {
                        for subsection in subsections {
                            if let Name::Function(names) = subsection? {
                                let names = all(names)?.into_iter().map(|it| (it.index, it.name));
                                module.function_names = names.collect();
                            }
                        }
                    }
                }
                Payload::Version { .. }
                | Payload::CodeSectionStart { .. }
                | Payload::TagSection(_)
                | Payload::DataCountSection { .. }
                | Payload::End(_) => {}
                other => return unsupported(other),
            }
        }
        Ok(module)
    }

    /// The index of the global that points to the stack in memory. A library imports it, and
    /// `wasm-ld` makes it the first one of a whole program.
    pub fn stack_pointer(&self) -> Option<u32> {
        let mut imported = self.imports.iter().filter(|it| matches!(it.ty, TypeRef::Global(_)));
        if imported.clone().next().is_none() {
            return self.globals.first().filter(|global| global.ty.mutable).map(|_| 0);
        }
        imported.position(|import| import.name == "__stack_pointer").map(|at| at as u32)
    }

    /// The bodies that can ever run. Start functions ran before the snapshot, so that leaves none
    /// in a module that exports nothing.
    pub fn live_bodies(&self) -> &[FunctionBody<'a>] {
        if self.exports.is_empty() { &[] } else { &self.bodies }
    }
}

pub(super) fn all<T>(items: impl IntoIterator<Item = wasmparser::Result<T>>) -> Result<Vec<T>> {
    Ok(items.into_iter().collect::<wasmparser::Result<_>>()?)
}
