//! The core module between the image and the `interpreter` world.
//!
//! It holds the memory, and only moves numbers: Python lays values out by the canonical ABI
//! (`data_stack/bindings.py`). The image imports from it, so it reaches the image through a
//! table that is filled afterwards.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, DataSection, EntityType, ExportKind, ExportSection,
    Function, FunctionSection, ImportSection, InstructionSink, MemorySection, MemoryType, RefType,
    TableSection, TableType, TypeSection, ValType,
};
use wasmparser::{DataKind, FuncType, Import, TypeRef};

use super::description::World;
use super::{integers, layout};
use crate::python::link::module::Module;
use crate::python::link::wrap::at;
use crate::python::link::{Result, unsupported};
use crate::world::{core_type, load, store};

/// The module and the name under which the image imports the memory.
pub(super) const MEMORY: (&str, &str) = ("env", "memory");
pub(super) const TABLE: &str = "image-functions";
pub(super) const REALLOC: &str = "cabi_realloc";
const WASI: &str = "wasi_snapshot_preview1";

/// The image's functions in the table, with how many 32-bit numbers each takes and returns.
/// A function's place here is also the index of its type.
pub(super) const IMAGE_FUNCTIONS: [(&str, usize, usize); 9] = [
    ("_initialize", 0, 0),
    ("wizer_initialize", 0, 0),
    ("reactor_turn", 2, 1),
    ("realloc", 2, 1),
    ("free", 1, 0),
    ("PyObject_CallNoArgs", 1, 1),
    ("PyErr_Print", 0, 0),
    ("PyThreadState_Get", 0, 1),
    ("PyUnstable_ThreadState_SetStackProtection", 3, 1),
];

/// The image's own place for its Python code, which it keeps as a wide string.
const ORIGINAL_PYTHON_DIR: (u32, &str) = (19_489_960, "/usr/local/lib/python315.zip");

// The fields at `layout::EXPORT_CALL`. Each argument has eight bytes.
const HANDLER: u32 = 0;
const RESULT: u32 = 4;
const EXPORT: u32 = 8;
const ARGUMENTS: u32 = 16;

/// How much of the stack in memory CPython may use before it raises `RecursionError`. The image's
/// own choice allows only 200 calls through C. This is the small interpreter's.
const C_STACK_BYTES: i32 = 1 << 20;

/// In place of the number of a host function: frees what the host allocated for a result.
const FREE: i32 = -1;

pub(super) fn memory_type() -> MemoryType {
    let (minimum, maximum) = (layout::PAGES, None);
    MemoryType { minimum, maximum, memory64: false, shared: false, page_size_log2: None }
}

pub(super) fn table_type() -> TableType {
    let (element_type, minimum) = (RefType::FUNCREF, IMAGE_FUNCTIONS.len() as u64);
    TableType { element_type, minimum, maximum: Some(minimum), table64: false, shared: false }
}

/// The types of [`IMAGE_FUNCTIONS`].
pub(super) fn image_function_types() -> TypeSection {
    let mut types = TypeSection::new();
    for (_, parameters, results) in IMAGE_FUNCTIONS {
        types.ty().function(vec![ValType::I32; parameters], vec![ValType::I32; results]);
    }
    types
}

/// The type of a function that the image imports.
pub(super) fn imported_type(image: &Module, import: &Import) -> Result<wasm_encoder::FuncType> {
    let TypeRef::Func(index) = import.ty else { return unsupported(import) };
    let ty: FuncType = image.types[index as usize].clone();
    Ok(RoundtripReencoder.func_type(ty)?)
}

pub(super) fn encode(image: &Module, world: &World) -> Result<Vec<u8>> {
    let mut glue = Glue { types: image_function_types(), ..Glue::default() };
    for import in &world.imports {
        glue.import(&import.module, &import.name, &core_type(&import.signature));
    }
    let mut open = None;
    for import in image.imports.iter().filter(|import| import.module == WASI) {
        let ty = imported_type(image, import)?;
        match (import.name, glue.import(WASI, import.name, &ty)) {
            ("path_open", index) => open = Some((ty, index)),
            (name, index) => _ = glue.exports.export(name, ExportKind::Func, index),
        }
    }
    let (ty, index) = open.ok_or("the image does not open files")?;
    glue.define("path_open", &ty, &path_open(index, ty.params().len() as u32));
    let four_to_one = wasm_encoder::FuncType::new([ValType::I32; 4], [ValType::I32]);
    glue.define("call", &four_to_one, &host_call(world));
    glue.define(REALLOC, &four_to_one, &realloc());
    for (number, export) in (0..).zip(&world.exports) {
        let ty = core_type(&export.signature);
        glue.define(&export.name, &ty, &export_call(number, ty.params()));
    }
    glue.exports.export(MEMORY.1, ExportKind::Memory, 0).export(TABLE, ExportKind::Table, 0);

    let mut module = wasm_encoder::Module::new();
    module.section(&glue.types).section(&glue.imports).section(&glue.functions);
    module.section(TableSection::new().table(table_type()));
    module.section(MemorySection::new().memory(memory_type()));
    module.section(&glue.exports).section(&glue.code).section(&data(image)?);
    Ok(module.finish())
}

#[derive(Default)]
struct Glue {
    types: TypeSection,
    imports: ImportSection,
    functions: FunctionSection,
    exports: ExportSection,
    code: CodeSection,
}

impl Glue {
    fn add_type(&mut self, ty: &wasm_encoder::FuncType) -> u32 {
        self.types.ty().func_type(ty);
        self.types.len() - 1
    }

    fn import(&mut self, module: &str, name: &str, ty: &wasm_encoder::FuncType) -> u32 {
        let ty = self.add_type(ty);
        self.imports.import(module, name, EntityType::Function(ty)).len() - 1
    }

    fn define(&mut self, name: &str, ty: &wasm_encoder::FuncType, function: &Function) {
        let ty = self.add_type(ty);
        self.exports.export(name, ExportKind::Func, self.imports.len() + self.functions.len());
        self.functions.function(ty);
        self.code.function(function);
    }
}

/// The image's `host.call`. A request is the number of a host function and its arguments, in eight
/// bytes each, and then room for its result.
fn host_call(world: &World) -> Function {
    let request = 0;
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    let when = |code: &mut InstructionSink, number: i32| {
        code.local_get(request).i32_load(at(0)).i32_const(number).i32_eq().if_(BlockType::Empty);
    };
    when(code, FREE);
    call_image(code.local_get(request).i32_load(at(8)), "free").i32_const(0).return_().end();

    for (number, import) in (0..).zip(&world.imports) {
        let ty = core_type(&import.signature);
        let arguments = ty.params().len() - usize::from(import.signature.retptr);
        let result = 8 + 8 * arguments as u32;
        when(code, number);
        code.local_get(request);
        for (nth, ty) in (1..).zip(&ty.params()[..arguments]) {
            load(code.local_get(request), *ty, 8 * nth);
        }
        if import.signature.retptr {
            code.local_get(request).i32_const(result as i32).i32_add();
        }
        code.call(number as u32);
        match ty.results() {
            [ty] => store(code, *ty, result),
            _ => code.drop(),
        };
        code.i32_const(0).return_().end();
    }
    code.unreachable().end();
    function
}

/// When its table of 128 descriptors is full, the adapter says that memory has run out.
fn path_open(adapters: u32, parameters: u32) -> Function {
    const ENOMEM: i32 = 48;
    const EMFILE: i32 = 33;
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    for parameter in 0..parameters {
        code.local_get(parameter);
    }
    code.call(adapters).local_set(0);
    code.i32_const(EMFILE).local_get(0).local_get(0).i32_const(ENOMEM).i32_eq().select().end();
    function
}

/// Allocates in the image's heap. Python frees nothing that is empty.
fn realloc() -> Function {
    let [old, old_size, alignment, size] = [0, 1, 2, 3];
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.local_get(size).i32_eqz().if_(BlockType::Empty).local_get(alignment).return_().end();
    code.local_get(old).i32_const(0).local_get(old_size).select().local_get(size);
    call_image(code, "realloc").local_tee(old).i32_eqz().if_(BlockType::Empty).unreachable().end();
    code.local_get(old).end();
    function
}

/// Passes a call of an export to Python, which the first call starts.
fn export_call(number: i32, parameters: &[ValType]) -> Function {
    let spare = parameters.len() as u32;
    let mut function = Function::new([(1, ValType::I32)]);
    let code = &mut function.instructions();
    code.i32_const(layout::EXPORT_CALL).i32_load(at(HANDLER)).i32_eqz().if_(BlockType::Empty);
    boot(code, spare);
    code.end();

    code.i32_const(layout::EXPORT_CALL).i32_const(number).i32_store(at(EXPORT));
    for (nth, ty) in (0..).zip(parameters) {
        code.i32_const(layout::EXPORT_CALL).i64_const(0).i64_store(at(ARGUMENTS + 8 * nth));
        store(code.i32_const(layout::EXPORT_CALL).local_get(nth), *ty, ARGUMENTS + 8 * nth);
    }
    code.i32_const(layout::EXPORT_CALL).i32_load(at(HANDLER));
    call_image(code, "PyObject_CallNoArgs").i32_eqz().if_(BlockType::Empty);
    call_image(code, "PyErr_Print").unreachable().end();
    code.i32_const(layout::EXPORT_CALL).i32_load(at(RESULT)).end();
    function
}

/// Starts CPython, and runs the source that starts the guest runtime.
fn boot(code: &mut InstructionSink, source: u32) {
    let length = boot_source().len() as i32;
    call_image(code, "_initialize");
    // This fixes the seed of `hash`, so that a recording replays on any machine.
    call_image(code, "wizer_initialize");
    call_image(code, "PyThreadState_Get");
    code.i32_const(layout::STACK_TOP - C_STACK_BYTES).i32_const(C_STACK_BYTES);
    call_image(code, "PyUnstable_ThreadState_SetStackProtection").drop();
    // The image frees the source, so it gets a copy.
    call_image(code.i32_const(0).i32_const(length), "realloc").local_tee(source);
    code.i32_const(layout::BOOT_SOURCE).i32_const(length).memory_copy(0, 0);
    call_image(code.local_get(source).i32_const(length), "reactor_turn");
    code.if_(BlockType::Empty).unreachable().end();
}

fn boot_source() -> String {
    let runtime = layout::RUNTIME_DIR;
    format!("import sys; sys.path.insert(0, '{runtime}'); import neuron_guest.data_stack.boot")
}

/// The image's data, with our changes.
fn data(image: &Module) -> Result<DataSection> {
    let wide = |text: &str| -> Vec<u8> {
        text.chars().chain(['\0']).flat_map(|it| u32::from(it).to_le_bytes()).collect()
    };
    let mut section = DataSection::new();
    for segment in &image.data {
        let DataKind::Active { offset_expr, .. } = &segment.kind else {
            return unsupported("a passive data segment");
        };
        let start = match offset_expr.get_operators_reader().read()? {
            wasmparser::Operator::I32Const { value } => value,
            other => return unsupported(other),
        };
        let mut bytes = segment.data.to_vec();
        integers::widen_data(start as u32, &mut bytes)?;
        let (address, original) = ORIGINAL_PYTHON_DIR;
        let place = address.checked_sub(start as u32).and_then(|at| bytes.get_mut(at as usize..));
        if let Some(place) = place.filter(|place| place.starts_with(&wide(original))) {
            let ours = wide(layout::PYTHON_DIR);
            place[..ours.len()].copy_from_slice(&ours);
        }
        section.active(0, &ConstExpr::i32_const(start), bytes);
    }
    section.active(0, &ConstExpr::i32_const(layout::BOOT_SOURCE), boot_source().into_bytes());
    Ok(section)
}

fn call_image<'c, 's>(
    code: &'c mut InstructionSink<'s>,
    name: &str,
) -> &'c mut InstructionSink<'s> {
    let slot = IMAGE_FUNCTIONS.iter().position(|(its, ..)| *its == name).expect("a listed name");
    code.i32_const(slot as i32).call_indirect(0, slot as u32)
}
