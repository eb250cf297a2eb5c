//! An interpreter's memory as a core module of its own, with no code in it.
//!
//! Such a module compiles in the time that it takes to copy it, and wasmtime maps it copy-on-write.

use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, DataSection, EntityType, ExportKind, ExportSection,
    Function, FunctionSection, ImportSection, MemArg, MemorySection, MemoryType, Module,
    TypeSection, ValType,
};

/// The name under which a component imports the module, and its core modules the instance.
pub(super) const SNAPSHOT: &str = "snapshot";
/// The module's one export.
pub(super) const MEMORY: &str = "memory";
/// The export by which a component gives the host all of its memory.
pub(super) const READ_MEMORY: &str = "read-memory";
/// The function by which wasi-libc closes every descriptor, and asks the host again at need.
pub(super) const FORGET_DESCRIPTORS: &str = "__wasilibc_reset_preopens";
/// The name under which [`reader`] imports the interpreter's own module.
pub(super) const MAIN: &str = "main";

pub(super) const PAGE_BYTES: usize = 1 << 16;

pub(super) fn of_pages(minimum: u64) -> MemoryType {
    MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None }
}

/// A module whose memory starts as `contents`, which are whole pages.
pub(super) fn module(contents: &[u8]) -> Vec<u8> {
    let mut memories = MemorySection::new();
    memories.memory(of_pages((contents.len() / PAGE_BYTES) as u64));
    let mut exports = ExportSection::new();
    exports.export(MEMORY, ExportKind::Memory, 0);
    // Wasmtime would copy sparse segments into each instance, so there is one, zeros included.
    let mut data = DataSection::new();
    data.active(0, &ConstExpr::i32_const(0), contents.iter().copied());
    let mut module = Module::new();
    module.section(&memories).section(&exports).section(&data);
    module.finish()
}

/// A module that exports [`READ_MEMORY`], to be lifted as `func() -> list<u8>`.
///
/// Handles end with their instance, so it first has the C library forget those that it holds.
pub(super) fn reader(can_forget_descriptors: bool) -> Module {
    let mut types = TypeSection::new();
    types.ty().function([], [ValType::I32]);
    types.ty().function([], []);
    let mut imports = ImportSection::new();
    imports.import(SNAPSHOT, MEMORY, of_pages(0));

    let mut read = Function::new([(1, ValType::I32)]);
    let code = &mut read.instructions();
    if can_forget_descriptors {
        imports.import(MAIN, FORGET_DESCRIPTORS, EntityType::Function(1));
        code.call(0);
    }
    // The list's address, which is zero, and its length go in a new page that is not part of it.
    code.i32_const(1).memory_grow(0).local_tee(0).i32_const(-1).i32_eq();
    code.if_(BlockType::Empty).unreachable().end();
    code.local_get(0).i32_const(PAGE_BYTES as i32).i32_mul().local_tee(0).local_get(0);
    code.i32_store(MemArg { offset: 4, align: 2, memory_index: 0 }).local_get(0).end();

    let mut functions = FunctionSection::new();
    functions.function(0);
    let mut exports = ExportSection::new();
    exports.export(READ_MEMORY, ExportKind::Func, can_forget_descriptors.into());
    let mut bodies = CodeSection::new();
    bodies.function(&read);
    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions).section(&exports).section(&bodies);
    module
}
