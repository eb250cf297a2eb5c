//! The image's code as a module of its own: it imports its memory, and has our repairs and hooks.

use std::collections::HashMap;

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    BlockType, CodeSection, ExportKind, ExportSection, Function, FunctionSection, ImportSection,
    InstructionSink, RawSection,
};
use wasmparser::{FuncType, Parser, Payload, ValType};

use super::glue::{self, IMAGE_FUNCTIONS};
use super::{casts, integers, layout};
use crate::python::link::module::Module;
use crate::python::link::wrap::Wrappers;
use crate::python::link::{Result, frames, hooks, repairs};

/// A function's type, and its body.
type Definition = (u32, Vec<u8>);

pub(super) fn extract(image: &Module) -> Result<Vec<u8>> {
    let mut functions = Functions::of(image)?;
    functions.add_what_hooks_need()?;
    functions.offer_to_narrow()?;
    functions.check_casts()?;
    let mut exports = ExportSection::new();
    for (name, ..) in IMAGE_FUNCTIONS {
        exports.export(name, ExportKind::Func, functions.index_of(name)?);
    }
    let (mut types, mut code) = (FunctionSection::new(), CodeSection::new());
    for (ty, body) in functions.wrap()? {
        types.function(ty);
        code.raw(&body);
    }

    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(image.bytes) {
        match payload? {
            Payload::ImportSection(section) => {
                let mut imports = ImportSection::new();
                RoundtripReencoder.parse_import_section(&mut imports, section)?;
                module.section(imports.import(glue::MEMORY.0, glue::MEMORY.1, glue::memory_type()))
            }
            Payload::FunctionSection(_) => module.section(&types),
            Payload::ExportSection(_) => module.section(&exports),
            Payload::CodeSectionStart { .. } => module.section(&code),
            Payload::MemorySection(_) | Payload::DataSection(_) | Payload::CustomSection(_) => {
                continue;
            }
            other => match other.as_section() {
                Some((id, range)) => module.section(&RawSection { id, data: &image.bytes[range] }),
                None => continue,
            },
        };
    }
    Ok(module.finish())
}

/// The functions that the module defines. New ones go last, so that no index changes.
struct Functions<'a> {
    types: &'a [FuncType],
    /// The index of the first.
    first: u32,
    definitions: Vec<Definition>,
    indices: HashMap<&'a str, Vec<u32>>,
}

impl<'a> Functions<'a> {
    fn of(image: &'a Module) -> Result<Self> {
        let (types, first) = (&image.types, image.imports.len() as u32);
        let mut functions = Self { types, first, definitions: Vec::new(), indices: HashMap::new() };
        let stack_pointer = image.stack_pointer();
        for (index, (ty, body)) in (first..).zip(image.functions.iter().zip(&image.bodies)) {
            let mut body = body.as_bytes().to_vec();
            if let Some(name) = image.function_names.get(&index) {
                integers::widen_code(name, &mut body)?;
                functions.indices.entry(name).or_default().push(index);
            }
            let body = frames::enlarge(body, index, &image.function_names, stack_pointer)?;
            functions.definitions.push((*ty, body));
        }
        Ok(functions)
    }

    fn index_of(&self, name: &str) -> Result<u32> {
        match self.indices.get(name).map(Vec::as_slice) {
            Some(&[index]) => Ok(index),
            _ => Err(format!("`{name}` is not the name of exactly one function").into()),
        }
    }

    /// Adds a function that takes this many 32-bit numbers, and returns one.
    fn add(
        &mut self,
        name: &'a str,
        parameters: usize,
        write: impl FnOnce(&mut InstructionSink),
    ) -> Result<u32> {
        let wanted = FuncType::new(vec![ValType::I32; parameters], [ValType::I32]);
        let ty = self.types.iter().position(|ty| *ty == wanted).ok_or("a type is missing")?;
        let mut function = Function::new([]);
        write(&mut function.instructions());
        function.instructions().end();
        let index = self.first + self.definitions.len() as u32;
        self.definitions.push((ty as u32, function.into_raw_body()));
        self.indices.insert(name, vec![index]);
        Ok(index)
    }

    /// A hook's wrapper calls two functions that the image's linker left out as unused.
    fn add_what_hooks_need(&mut self) -> Result<()> {
        self.indices.insert("Py_DecRef", vec![self.index_of("_Py_DecRef")?]);
        self.add("__errno_location", 0, |code| _ = code.i32_const(layout::ERRNO))?;
        Ok(())
    }

    /// Has numpy ask [`integers::MAY_NARROW`] before it refuses to convert an array.
    fn offer_to_narrow(&mut self) -> Result<()> {
        let can_cast = self.index_of(integers::CAN_CAST)?;
        let may_narrow = self.add(integers::MAY_NARROW, 3, |code| _ = code.i32_const(0))?;
        let either = self.add("can_cast_or_narrow", 3, |code| {
            code.local_get(0).local_get(1).local_get(2).call(can_cast);
            code.if_(BlockType::Empty).i32_const(1).return_().end();
            code.local_get(0).local_get(1).local_get(2).call(may_narrow);
        })?;
        let converter = self.index_of(integers::CONVERTER)? - self.first;
        integers::redirect(&mut self.definitions[converter as usize].1, can_cast, either)
    }

    fn check_casts(&mut self) -> Result<()> {
        let set_invalid = self.index_of(casts::SET_INVALID)?;
        for (name, indices) in &self.indices {
            let Some(width) = casts::width_of(name) else { continue };
            for index in indices {
                let (ty, body) = &mut self.definitions[(index - self.first) as usize];
                let parameters = self.types[*ty as usize].params().len();
                *body = casts::checked(body, parameters, width, set_invalid)?;
            }
        }
        Ok(())
    }

    fn wrap(self) -> Result<Vec<Definition>> {
        let hooks = layout::hook_records().flat_map(|(hook, record)| {
            let functions = layout::functions_of(hook).into_iter();
            functions.map(move |name| (name.to_owned(), hooks::with_record(record)))
        });
        let wrappers = Wrappers::with(self.indices, repairs::for_any_cpython().chain(hooks))?;
        let end = self.first + self.definitions.len() as u32;
        let (mut wrapped, mut originals) = (Vec::new(), Vec::new());
        for (index, (ty, body)) in (self.first..).zip(self.definitions) {
            let put_aside = |original| {
                originals.push((ty, original));
                end + originals.len() as u32 - 1
            };
            wrapped.push((ty, wrappers.apply(index, &self.types[ty as usize], body, put_aside)?));
        }
        wrapped.append(&mut originals);
        Ok(wrapped)
    }
}
