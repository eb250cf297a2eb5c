//! Mends faults of the pinned wasi-libc and bindings, on paths too hot for a hook in Python.

use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Function, ValType};

use super::Result;
use super::libc::{FILE, SEEK_CUR, SEEK_END, SEEK_SET, find_file};
use super::wrap::{Wrapped, Writer, at};

// Fields of wasi-libc's `file_t`, which holds an open file's position and its two streams.
const POSITION: u32 = 8;
const OPEN_FLAGS: u32 = 16;
const WRITE_STREAM: u32 = 24;

const O_APPEND: i32 = 1;

type Repair = fn(&Wrapped) -> Result<Function>;

const FOR_COMPONENTIZE_PY: &[(&str, Repair)] = &[
    ("wit_dylib_pop_list", free_sent_bytes),
    ("filesystem_method_descriptor_read", clear_result),
    ("read", read_at_the_position),
    ("file_seek", seek),
];

const FOR_ANY_CPYTHON: &[(&str, Repair)] = &[
    ("__wasilibc_find_relpath_alloc", refuse_empty_path),
    ("read", transfer_all),
    ("write", transfer_all),
    ("pread", transfer_all),
    ("pwrite", transfer_all),
    ("_PyIO_trap_eintr", never_interrupted),
    // `native.py` reaches memory through these two, which only an interactive prompt would use.
    ("os__inputhook", |wrapped| view_memory(wrapped, 0)),
    ("os__is_inputhook_installed", |wrapped| view_memory(wrapped, i32::MIN)),
];

pub(super) fn all() -> impl Iterator<Item = (String, Writer)> {
    writers(FOR_COMPONENTIZE_PY).chain(for_any_cpython())
}

/// The repairs that the data stack's interpreter needs too.
pub(in crate::python) fn for_any_cpython() -> impl Iterator<Item = (String, Writer)> {
    writers(FOR_ANY_CPYTHON)
}

fn writers(repairs: &'static [(&str, Repair)]) -> impl Iterator<Item = (String, Writer)> {
    repairs.iter().map(|&(name, repair)| (name.to_owned(), Box::new(repair) as Writer))
}

/// The bindings copy each `bytes` that goes to the host, and never free the copy.
fn free_sent_bytes(wrapped: &Wrapped) -> Result<Function> {
    let [call, copy, length] = [0, 2, 3];
    let (alignment, when_the_call_ends) = (1, 1);
    let mut function = Function::new([(1, ValType::I32)]);
    let code = &mut function.instructions();
    wrapped.pass_on(code).local_set(length);
    // There is no copy of a list of anything else.
    code.local_get(copy).i32_load(at(0)).if_(Empty);
    code.local_get(call).local_get(copy).i32_load(at(0)).local_get(length);
    code.i32_const(alignment).i32_const(when_the_call_ends);
    code.call(wrapped.function("wit_dylib_dealloc_bytes")?).end();
    code.local_get(length).end();
    Ok(function)
}

/// wasi-libc takes the empty path for the working directory. On Linux it names nothing.
fn refuse_empty_path(wrapped: &Wrapped) -> Result<Function> {
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.local_get(0).i32_load8_u(at(0)).i32_eqz().if_(Empty).i32_const(-1).return_().end();
    wrapped.pass_on(code).end();
    Ok(function)
}

/// wasi-libc's `pread` copies and frees the bytes that it read even if the read has failed. Their
/// address is then whatever was left on the stack.
fn clear_result(wrapped: &Wrapped) -> Result<Function> {
    let bytes = 3;
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.local_get(bytes).i64_const(0).i64_store(at(0));
    wrapped.pass_on(code).end();
    Ok(function)
}

/// Reads a file with `pread`. wasi-libc would use a stream, whose position goes stale while the
/// file is written, and whose every error it reports as `EIO`.
fn read_at_the_position(wrapped: &Wrapped) -> Result<Function> {
    let [descriptor, buffer, wanted, entry, count] = [0, 1, 2, 3, 4];
    let seek = wrapped.function("file_seek")?;
    let mut function = Function::new([(2, ValType::I32)]);
    let code = &mut function.instructions();

    code.block(Empty);
    find_file(code, wrapped, descriptor, entry)?;

    code.local_get(descriptor).local_get(buffer).local_get(wanted);
    code.local_get(entry).i32_load(at(FILE)).i64_const(0).i32_const(SEEK_CUR).call(seek);
    code.call(wrapped.function("pread")?).local_tee(count).i32_const(0).i32_gt_s().if_(Empty);
    code.local_get(entry).i32_load(at(FILE)).local_get(count).i64_extend_i32_u();
    code.i32_const(SEEK_CUR).call(seek).drop().end();
    code.local_get(count).return_().end();

    wrapped.pass_on(code).end();
    Ok(function)
}

/// wasi-libc moves an appending file to its end on every seek, and keeps the streams where they
/// were on a seek to the end. Only a write should do the first, and nothing the second.
fn seek(wrapped: &Wrapped) -> Result<Function> {
    let [file, offset, whence] = [0, 1, 2];
    let close_streams = wrapped.function("file_close_streams")?;
    let mut function = Function::new([]);
    let code = &mut function.instructions();

    code.local_get(file).i32_load(at(OPEN_FLAGS)).i32_const(O_APPEND).i32_and().if_(Empty);
    code.local_get(file).i32_load(at(WRITE_STREAM)).if_(Empty);
    code.local_get(file).call(close_streams);
    code.local_get(file).i64_const(0).i32_const(SEEK_END).call(wrapped.original).drop();
    code.end().end();

    code.local_get(whence).i32_const(SEEK_CUR).i32_eq().if_(Empty);
    code.local_get(file).i64_load(at(POSITION)).local_get(offset).i64_add().local_set(offset);
    code.i32_const(SEEK_SET).local_set(whence).end();

    code.local_get(whence).i32_const(SEEK_SET).i32_eq();
    code.local_get(offset).i64_const(0).i64_ge_s().i32_and().if_(Empty);
    code.local_get(file).i64_load(at(POSITION)).local_get(offset).i64_ne().if_(Empty);
    code.local_get(file).call(close_streams);
    code.local_get(file).local_get(offset).i64_store(at(POSITION)).end();
    code.local_get(offset).return_().end();

    // A seek from the end, or a mistake, is the original's to answer.
    code.local_get(file).call(close_streams);
    wrapped.pass_on(code).end();
    Ok(function)
}

/// The host moves a bounded amount at once. Linux cuts neither a read nor a write of a file short,
/// and an unbuffered stream such as `sys.stdout` would drop the rest.
fn transfer_all(wrapped: &Wrapped) -> Result<Function> {
    /// The host's smallest bound. A shorter transfer has met the end of the file.
    const LEAST_BOUND: i32 = 64 << 10;
    let [descriptor, buffer, wanted, offset] = [0, 1, 2, 3];
    let parameters = wrapped.ty.params().len() as u32;
    let [done, moved] = [parameters, parameters + 1];
    let mut function = Function::new([(2, ValType::I32)]);
    let code = &mut function.instructions();

    code.loop_(Empty).local_get(descriptor);
    code.local_get(buffer).local_get(done).i32_add().local_get(wanted).local_get(done).i32_sub();
    if offset < parameters {
        code.local_get(offset).local_get(done).i64_extend_i32_u().i64_add();
    }
    code.call(wrapped.original).local_tee(moved).i32_const(0).i32_lt_s().if_(Empty);
    // After some progress, the error is left for the next call to meet.
    code.local_get(done).local_get(moved).local_get(done).select().return_().end();
    code.local_get(done).local_get(moved).i32_add().local_tee(done).local_get(wanted).i32_lt_u();
    code.local_get(moved).i32_const(LEAST_BOUND).i32_ge_u().i32_and().br_if(0).end();
    code.local_get(done).end();
    Ok(function)
}

/// No signal interrupts a guest, and WASI's `EINTR` is Linux's `EFBIG`, which `io` would retry
/// for ever.
fn never_interrupted(_: &Wrapped) -> Result<Function> {
    let mut function = Function::new([]);
    function.instructions().i32_const(0).end();
    Ok(function)
}

/// A writable `memoryview` of half the address space, which is as long as one can be.
fn view_memory(wrapped: &Wrapped, start: i32) -> Result<Function> {
    const WRITABLE: i32 = 0x200;
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.i32_const(start).i32_const(i32::MAX).i32_const(WRITABLE);
    code.call(wrapped.function("PyMemoryView_FromMemory")?).end();
    Ok(function)
}
