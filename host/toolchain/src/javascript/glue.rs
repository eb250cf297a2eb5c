//! Makes a component of the engine, by adding functions that only move numbers.
//!
//! Every call crosses between WebAssembly and JavaScript as a number and its arguments, at a fixed
//! place in memory. JavaScript sees all of the memory as an `ArrayBuffer`, and lays values out by
//! the canonical ABI itself (`boot.js`, `host.js`).
//!
//! - The world's exports and the engine's own imports call one JavaScript function, the handler.
//! - JavaScript has one native function, which calls the world's imports and the engine's exports.

use std::collections::HashMap;
use std::convert::Infallible;

use serde_json::{Value, json};
use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, ElementSection, EntityType, ExportKind, ExportSection,
    FuncType, Function, FunctionSection, GlobalSection, GlobalType, ImportSection, InstructionSink,
    MemorySection, MemoryType, Module, RawSection, TypeSection, ValType,
};
use wasmparser::{ExternalKind, Parser, Payload, TypeRef};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::python::link::{Result, unsupported};
use crate::world::{World, core_type, load, store};

// Addresses at the bottom of the engine's old stack, eight bytes for each value. `boot.js` has the
// same. Address 0 stays zero, and so serves as an empty string.
const NUMBER: u32 = 1024;
const RESULT: u32 = 1032;
const ARGUMENTS: u32 = 1040;
const CONTEXT: u32 = 1280;
const HANDLER: u32 = 1288;

/// In place of a function's number: returns the JavaScript value that has the given bits.
const VALUE_OF_BITS: i32 = -1;
/// The reverse, for the native function's own argument.
const BITS_OF_VALUE: i32 = -2;

/// A new stack, in pages after the engine's own. The old one is too small for ordinary recursion.
const STACK_PAGES: u64 = 64;

/// The component, and the names of the engine's functions in the order of their numbers.
pub(super) fn component(engine: &[u8], world: &World) -> Result<(Vec<u8>, Value)> {
    let payloads = Parser::new(0).parse_all(engine).collect::<wasmparser::Result<Vec<_>>>()?;
    let mut glue = Glue::read(&payloads, world)?;
    let mut module = glue.encode(engine, payloads)?;
    embed_component_metadata(&mut module, &world.resolve, world.id, StringEncoding::UTF8)?;
    let component = ComponentEncoder::default().module(&module)?.validate(true).encode()?;
    let names = json!({
        "first": world.imports.len(),
        "functions": Vec::from_iter(glue.exports.iter().map(|(name, _)| name)),
        "callbacks": glue.callbacks,
    });
    Ok((component, names))
}

/// The new module's functions are the world's imports, the engine's own functions, one in place of
/// each of the engine's imports, and the world's exports.
struct Glue<'a> {
    world: &'a World,
    /// The names of the engine's imports. A callback's number is its place here.
    callbacks: Vec<&'a str>,
    /// The type of each of the engine's functions, by its old index.
    signatures: Vec<FuncType>,
    /// The engine's exported functions, with their old indices.
    exports: Vec<(&'a str, u32)>,
    new_indices: HashMap<&'a str, u32>,
}

impl Reencode for Glue<'_> {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> std::result::Result<u32, reencode::Error> {
        Ok(self.new_index(old))
    }
}

impl<'a> Glue<'a> {
    fn read(payloads: &[Payload<'a>], world: &'a World) -> Result<Self> {
        let (mut types, mut callbacks) = (Vec::new(), Vec::new());
        let (mut functions, mut exports) = (Vec::new(), Vec::new());
        for payload in payloads {
            match payload {
                Payload::TypeSection(section) => {
                    for ty in section.clone().into_iter_err_on_gc_types() {
                        types.push(RoundtripReencoder.func_type(ty?)?);
                    }
                }
                Payload::ImportSection(section) => {
                    for import in section.clone().into_imports() {
                        let import = import?;
                        let TypeRef::Func(ty) = import.ty else { return unsupported(import) };
                        callbacks.push(import.name);
                        functions.push(ty);
                    }
                }
                Payload::FunctionSection(section) => {
                    for ty in section.clone() {
                        functions.push(ty?);
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section.clone() {
                        let export = export?;
                        if export.kind == ExternalKind::Func {
                            exports.push((export.name, export.index));
                        }
                    }
                }
                _ => {}
            }
        }
        let signatures = functions.into_iter().map(|ty| types[ty as usize].clone()).collect();
        let mut glue = Self { world, callbacks, signatures, exports, new_indices: HashMap::new() };
        glue.new_indices = glue.exports.iter().map(|it| (it.0, glue.new_index(it.1))).collect();
        Ok(glue)
    }

    fn new_index(&self, old: u32) -> u32 {
        let (imports, callbacks) = (self.world.imports.len() as u32, self.callbacks.len() as u32);
        let defined = self.signatures.len() as u32 - callbacks;
        imports + old.checked_sub(callbacks).unwrap_or(defined + old)
    }

    fn encode(&mut self, engine: &[u8], payloads: Vec<Payload>) -> Result<Vec<u8>> {
        let (world, added) = (self.world, self.added_functions());
        let (mut module, mut first_type, mut pages) = (Module::new(), 0, 0);
        for payload in payloads {
            match payload {
                Payload::TypeSection(section) => {
                    let mut types = TypeSection::new();
                    self.parse_type_section(&mut types, section)?;
                    first_type = types.len();
                    added.iter().for_each(|(ty, _)| types.ty().func_type(ty));
                    for import in &world.imports {
                        types.ty().func_type(&core_type(&import.signature));
                    }
                    module.section(&types);
                }
                Payload::ImportSection(_) => {
                    let mut imports = ImportSection::new();
                    for (ty, import) in (first_type + added.len() as u32..).zip(&world.imports) {
                        imports.import(&import.module, &import.name, EntityType::Function(ty));
                    }
                    module.section(&imports);
                }
                Payload::FunctionSection(section) => {
                    let mut functions = FunctionSection::new();
                    self.parse_function_section(&mut functions, section)?;
                    for ty in (first_type..).take(added.len()) {
                        functions.function(ty);
                    }
                    module.section(&functions);
                }
                Payload::MemorySection(section) => {
                    let memory = section.into_iter().next().ok_or("the engine has no memory")??;
                    pages = memory.initial + STACK_PAGES;
                    let memory = MemoryType { minimum: pages, ..self.memory_type(memory)? };
                    module.section(MemorySection::new().memory(memory));
                }
                // The only global is the stack pointer.
                Payload::GlobalSection(_) => {
                    let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
                    let top = ConstExpr::i32_const(i32::try_from(pages << 16)?);
                    module.section(GlobalSection::new().global(ty, &top));
                }
                Payload::ExportSection(_) => {
                    let mut exports = ExportSection::new();
                    let names = world.exports.iter().map(|export| export.name.as_str());
                    let first = (world.imports.len() + self.signatures.len()) as u32;
                    for (index, name) in (first..).zip(names.chain(["cabi_realloc"])) {
                        exports.export(name, ExportKind::Func, index);
                    }
                    module.section(exports.export("memory", ExportKind::Memory, 0));
                }
                Payload::ElementSection(section) => {
                    let mut elements = ElementSection::new();
                    self.parse_element_section(&mut elements, section)?;
                    module.section(&elements);
                }
                Payload::CodeSectionStart { range, .. } => {
                    let reader = wasmparser::BinaryReader::new(&engine[range], 0);
                    let mut code = CodeSection::new();
                    self.parse_code_section(
                        &mut code,
                        wasmparser::CodeSectionReader::new(reader)?,
                    )?;
                    added.iter().for_each(|(_, function)| _ = code.function(function));
                    module.section(&code);
                }
                Payload::CustomSection(_) => {}
                other => {
                    if let Some((id, range)) = other.as_section() {
                        module.section(&RawSection { id, data: &engine[range] });
                    }
                }
            }
        }
        Ok(module.finish())
    }

    fn added_functions(&self) -> Vec<(FuncType, Function)> {
        let mut added = Vec::new();
        for (name, ty) in self.callbacks.iter().zip(&self.signatures) {
            let is_native = *name == "host_call";
            let function = if is_native { self.native() } else { self.callback(added.len(), ty) };
            added.push((ty.clone(), function));
        }
        for export in &self.world.exports {
            let ty = core_type(&export.signature);
            let function = self.export(added.len(), &ty, export.name == "warm");
            added.push((ty, function));
        }
        added.push((FuncType::new([ValType::I32; 4], [ValType::I32]), self.realloc()));
        added
    }

    /// Calls a function that the engine exports. Its package is pinned, so it has them all.
    fn call(&self, code: &mut InstructionSink, name: &str) {
        code.call(self.new_indices[name]);
    }

    /// Passes the function's parameters to the handler, and leaves its result on the stack.
    fn call_handler(&self, code: &mut InstructionSink, number: usize, ty: &FuncType) {
        store(code.i32_const(0).i32_const(number as i32), ValType::I32, NUMBER);
        store(code.i32_const(0).i64_const(0), ValType::I64, RESULT);
        for (nth, ty) in (0..).zip(ty.params()) {
            store(code.i32_const(0).local_get(nth), *ty, ARGUMENTS + 8 * nth);
        }
        load(code.i32_const(0), ValType::I32, CONTEXT);
        load(code.i32_const(0), ValType::I64, HANDLER);
        load(code.i32_const(0), ValType::I64, HANDLER);
        self.call(code.i32_const(0).i32_const(0), "JS_Call");
        code.drop();
        for ty in ty.results() {
            load(code.i32_const(0), *ty, RESULT);
        }
    }

    /// Stands for one of the engine's imports. Until there is a handler, it answers zero.
    fn callback(&self, number: usize, ty: &FuncType) -> Function {
        let mut function = Function::new([]);
        let code = &mut function.instructions();
        load(code.i32_const(0), ValType::I64, HANDLER).i64_eqz().if_(BlockType::Empty);
        code.i32_const(0).return_().end();
        self.call_handler(code, number, ty);
        code.end();
        function
    }

    fn export(&self, number: usize, ty: &FuncType, may_boot: bool) -> Function {
        let mut function = Function::new([(1, ValType::I64)]);
        let code = &mut function.instructions();
        if may_boot {
            load(code.i32_const(0), ValType::I64, HANDLER).i64_eqz().if_(BlockType::Empty);
            self.boot(code);
            code.end();
        }
        self.call_handler(code, number, ty);
        // A result is an address, so zero means that the handler threw.
        code.local_tee(0).i32_eqz().if_(BlockType::Empty).unreachable().end().local_get(0).end();
        function
    }

    /// Starts the engine, and evaluates `warm`'s request up to its NUL. That gives a function,
    /// which takes the native function and the memory, and returns the handler.
    fn boot(&self, code: &mut InstructionSink) {
        let (request, start) = (0, 2);
        let context =
            |code: &mut InstructionSink| _ = load(code.i32_const(0), ValType::I32, CONTEXT);
        self.call(code, "_initialize");
        self.call(code, "qjs_init");
        self.call(code.drop().i32_const(0), "qjs_get_context_ptr");
        store(code, ValType::I32, CONTEXT);

        context(code);
        self.call(code.local_get(request).local_get(request), "strlen");
        self.call(code.i32_const(0).i32_const(0), "JS_Eval");
        code.local_set(start);

        // The two arguments lie after the handler's place, which no call overwrites.
        code.i32_const(0).i32_const(0).i32_const(0).i32_const(0);
        self.call(code, "qjs_new_host_function");
        store(load(code, ValType::I64, 0), ValType::I64, HANDLER + 8);
        context(code.i32_const(0));
        // To the engine, a buffer at address 0 has no data. So it starts 8 bytes earlier, by
        // wrapping around, and JavaScript's views skip those.
        code.i32_const(-8).i32_const(i32::MAX).i32_const(0).i32_const(0).i32_const(0).i32_const(0);
        self.call(code, "JS_NewArrayBuffer");
        store(code, ValType::I64, HANDLER + 16);

        context(code.i32_const(0));
        code.local_get(start).local_get(start).i32_const(2).i32_const(HANDLER as i32 + 8);
        self.call(code, "JS_Call");
        store(code, ValType::I64, HANDLER);
    }

    /// JavaScript's native function. Values come and go in boxes, which the engine frees.
    fn native(&self) -> Function {
        let [boxed, arguments] = [0, 4];
        let imports = self.world.imports.iter().map(|import| core_type(&import.signature));
        let exports = self.exports.iter().map(|it| (self.new_index(it.1), it.1 as usize));
        let exports = exports.map(|(index, old)| (index, self.signatures[old].clone()));
        let targets = Vec::from_iter((0..).zip(imports).chain(exports));
        let count = targets.len() as u32;

        let mut function = Function::new([]);
        let code = &mut function.instructions();
        let when = |code: &mut InstructionSink, number: i32| {
            load(code.i32_const(0), ValType::I32, NUMBER).i32_const(number).i32_eq();
            code.if_(BlockType::Empty);
        };
        self.call(code, "qjs_get_undefined");
        code.local_tee(boxed).i32_eqz().if_(BlockType::Empty).unreachable().end();
        when(code, VALUE_OF_BITS);
        store(load(code.local_get(boxed).i32_const(0), ValType::I64, ARGUMENTS), ValType::I64, 0);
        code.local_get(boxed).return_().end();
        when(code, BITS_OF_VALUE);
        load(code.i32_const(0).local_get(arguments), ValType::I32, 0);
        store(load(code, ValType::I64, 0), ValType::I64, RESULT).local_get(boxed).return_().end();

        for _ in 0..=count {
            code.block(BlockType::Empty);
        }
        load(code.i32_const(0), ValType::I32, NUMBER).br_table(0..count, count);
        for (index, ty) in targets {
            code.end().i32_const(0);
            for (nth, ty) in (0..).zip(ty.params()) {
                load(code.i32_const(0), *ty, ARGUMENTS + 8 * nth);
            }
            code.call(index);
            match ty.results() {
                [ty] => store(code, *ty, RESULT),
                _ => code.drop(),
            };
            code.local_get(boxed).return_();
        }
        code.end().unreachable().end();
        function
    }

    /// Allocates in the engine's heap. JavaScript frees nothing that is empty.
    fn realloc(&self) -> Function {
        let [old, old_size, alignment, size] = [0, 1, 2, 3];
        let mut function = Function::new([]);
        let code = &mut function.instructions();
        code.local_get(size).i32_eqz().if_(BlockType::Empty).local_get(alignment).return_().end();
        code.local_get(old).i32_const(0).local_get(old_size).select().local_get(size);
        self.call(code, "realloc");
        code.local_tee(old).i32_eqz().if_(BlockType::Empty).unreachable().end();
        code.local_get(old).end();
        function
    }
}
