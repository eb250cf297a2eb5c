//! Rewrites a guest before it is compiled, so that memory work cannot keep it past its deadline.
//!
//! The clocks are checked when some fuel has burnt, and only between instructions. One bulk
//! instruction, or a few thousand first writes to new pages, could take a tenth of a second. So
//! such instructions become calls of the functions in [`steps`]. Those are appended to the module,
//! which leaves every index as it was.

mod steps;

use std::borrow::Cow;
use std::ops::Range;

use hashlink::LinkedHashMap;
use wasm_encoder::{
    BlockType, ComponentSectionId, Encode, InstructionSink, RawSection, Section, SectionId,
    TypeSection, ValType,
};
use wasmparser::{
    BinaryReader, CompositeInnerType, FunctionBody, Operator, Parser, Payload, TypeRef,
};
use wasmtime::{Result, ensure, format_err};

pub(super) use self::steps::UNTOUCHED_PAGES;
use self::steps::{Operation, STEP_BYTES};

/// Part of the cache's name for compiled code. It must change with what the rewriting produces.
pub(super) const VERSION: &[u8] = b"code with checkpoints 1";

const HEADER_BYTES: usize = 8;
/// Bounds the recursion. Compilers nest components two or three deep.
const MAX_NESTING: u32 = 100;

/// The same component or module, with its long instructions cut into steps.
pub(super) fn insert(wasm: &[u8]) -> Result<Cow<'_, [u8]>> {
    rewrite(wasm, 0)
}

fn rewrite(wasm: &[u8], depth: u32) -> Result<Cow<'_, [u8]>> {
    if Parser::is_core_wasm(wasm) {
        return rewrite_module(wasm);
    }
    ensure!(depth < MAX_NESTING, "its components are nested more than {MAX_NESTING} deep");
    let nesting = [ComponentSectionId::CoreModule, ComponentSectionId::Component].map(u8::from);
    let rewritten = map_sections(wasm, |id, contents| match nesting.contains(&id) {
        true => rewrite(contents, depth + 1),
        false => Ok(contents.into()),
    });
    Ok(rewritten?.into())
}

fn map_sections<'a>(
    wasm: &'a [u8],
    mut change: impl FnMut(u8, &'a [u8]) -> Result<Cow<'a, [u8]>>,
) -> Result<Vec<u8>> {
    let mut reader = BinaryReader::new(wasm, 0);
    let mut rewritten = reader.read_bytes(HEADER_BYTES)?.to_vec();
    while !reader.eof() {
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
        let data = change(id, reader.read_bytes(length as usize)?)?;
        RawSection { id, data: &data }.append_to(&mut rewritten);
    }
    Ok(rewritten)
}

fn rewrite_module(wasm: &[u8]) -> Result<Cow<'_, [u8]>> {
    let mut module = Module::default();
    for payload in Parser::new(0).parse_all(wasm) {
        module.read(payload?)?;
    }
    if module.added.is_empty() {
        return Ok(wasm.into());
    }

    let mut functions = Vec::new();
    for &operation in module.added.keys() {
        module.type_of(operation).encode(&mut functions);
        operation.in_steps().encode(&mut module.code);
    }
    let added = module.added.len() as u32;
    let rewritten = map_sections(wasm, |id, contents| {
        let mut entries = BinaryReader::new(contents, 0);
        let (more, tail) = match id {
            _ if id == u8::from(SectionId::Type) => (2, added_types()?),
            _ if id == u8::from(SectionId::Function) => (added, functions.clone()),
            _ if id == u8::from(SectionId::Code) => (added, std::mem::take(&mut module.code)),
            _ => return Ok(contents.into()),
        };
        let mut section = Vec::new();
        entries.read_var_u32()?.saturating_add(more).encode(&mut section);
        if id != u8::from(SectionId::Code) {
            section.extend(&contents[entries.current_position()..]);
        }
        section.extend(tail);
        Ok(section.into())
    });
    Ok(rewritten?.into())
}

/// The entries for the type of a bulk instruction, and for that of `memory.grow`.
fn added_types() -> Result<Vec<u8>> {
    let (mut types, mut encoded) = (TypeSection::new(), Vec::new());
    types.ty().function([ValType::I32; 3], []);
    types.ty().function([ValType::I32], [ValType::I32]);
    types.encode(&mut encoded);
    let mut reader = BinaryReader::new(&encoded, 0);
    let (_length, _count) = (reader.read_var_u32()?, reader.read_var_u32()?);
    Ok(encoded[reader.current_position()..].to_vec())
}

/// What has been read of a core module.
#[derive(Default)]
struct Module {
    /// The number of parameters of each type.
    parameters: Vec<u32>,
    imported_functions: u32,
    /// The type of each function that it defines.
    functions: Vec<u32>,
    /// The bodies so far, rewritten.
    code: Vec<u8>,
    bodies: usize,
    /// The functions to append, with their indices.
    added: LinkedHashMap<Operation, u32>,
}

impl Module {
    fn read(&mut self, payload: Payload) -> Result<()> {
        match payload {
            Payload::TypeSection(groups) => {
                for group in groups {
                    let counts = group?.into_types().map(|ty| match &ty.composite_type.inner {
                        CompositeInnerType::Func(function) => function.params().len() as u32,
                        _ => 0,
                    });
                    self.parameters.extend(counts);
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    self.imported_functions += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::FunctionSection(types) => {
                self.functions = types.into_iter().collect::<Result<_, _>>()?;
            }
            Payload::CodeSectionEntry(body) => {
                self.rewrite_body(&body)?.encode(&mut self.code);
                self.bodies += 1;
            }
            _ => {}
        }
        Ok(())
    }

    fn type_of(&self, operation: Operation) -> u32 {
        self.parameters.len() as u32 + u32::from(matches!(operation, Operation::Grow { .. }))
    }

    fn function_for(&mut self, operation: Operation) -> u32 {
        let next = self.imported_functions + (self.functions.len() + self.added.len()) as u32;
        self.added.get(&operation).copied().unwrap_or_else(|| {
            self.added.insert(operation, next);
            next
        })
    }

    fn rewrite_body<'a>(&mut self, body: &FunctionBody<'a>) -> Result<Cow<'a, [u8]>> {
        let (bytes, found) = (body.as_bytes(), long_instructions(body)?);
        if found.is_empty() {
            return Ok(bytes.into());
        }
        // One more local holds the length while it is compared.
        let ty = self.functions.get(self.bodies).and_then(|&ty| self.parameters.get(ty as usize));
        let mut length = *ty.ok_or_else(|| format_err!("a function has no type"))?;
        let mut locals = body.get_locals_reader()?;
        let (groups, first_group) = (locals.get_count(), locals.original_position());
        for _ in 0..groups {
            length = length.saturating_add(locals.read()?.0);
        }
        let start = body.range().start;
        let mut copied = locals.original_position() - start;
        let mut rewritten = Vec::new();
        (groups + 1).encode(&mut rewritten);
        rewritten.extend(&bytes[first_group - start..copied]);
        1u32.encode(&mut rewritten);
        ValType::I32.encode(&mut rewritten);

        for (range, operation) in found {
            rewritten.extend(&bytes[copied..range.start - start]);
            copied = range.end - start;
            let (function, ty) = (self.function_for(operation), self.type_of(operation));
            let code = &mut InstructionSink::new(&mut rewritten);
            if let Operation::Grow { .. } = operation {
                code.call(function);
                continue;
            }
            // Nearly all are short, and those stay in place.
            code.local_tee(length).local_get(length).i32_const(STEP_BYTES).i32_le_u();
            operation.at_once(code.if_(BlockType::FunctionType(ty)));
            code.else_().call(function).end();
        }
        rewritten.extend(&bytes[copied..]);
        Ok(rewritten.into())
    }
}

/// The instructions that can take long, and where they lie in the module.
fn long_instructions(body: &FunctionBody) -> Result<Vec<(Range<usize>, Operation)>> {
    let (mut reader, mut found) = (body.get_operators_reader()?, Vec::new());
    let mut follows_short_length = false;
    while !reader.eof() {
        let (operator, start) = reader.read_with_offset()?;
        let operation = match operator {
            Operator::MemoryGrow { mem } => Some(Operation::Grow { memory: mem }),
            _ if follows_short_length => None,
            Operator::MemoryFill { mem } => Some(Operation::Fill { memory: mem }),
            Operator::MemoryCopy { dst_mem: to, src_mem: from } => {
                Some(Operation::Copy { to, from })
            }
            Operator::MemoryInit { data_index: data, mem: memory } => {
                Some(Operation::Init { memory, data })
            }
            _ => None,
        };
        found.extend(operation.map(|operation| (start..reader.original_position(), operation)));
        follows_short_length = matches!(operator, Operator::I32Const { value: 0..=STEP_BYTES });
    }
    Ok(found)
}
