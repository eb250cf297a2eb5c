//! Opens and reads a small file with fewer calls to the host.

use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Function, ValType};

use super::objects::BYTES;
use crate::python::link::Result;
use crate::python::link::libc::{FILE, MODE, SEEK_CUR, SIZE, STAT_BYTES, find_file};
use crate::python::link::wrap::{Wrapped, Writer, at};

const S_IFREG: i32 = 0o100_000;

// Fields of WASI's `descriptor-stat`, which is shorter than a `struct stat`.
const WASI_TYPE: u32 = 0;
const WASI_SIZE: u32 = 16;
const REGULAR_FILE: i32 = 6;

// Fields of the pinned CPython's `fileio`.
const DESCRIPTOR: u32 = 8;
const STAT_AT_OPEN: u32 = 16;

const LARGEST_SMALL_FILE: i64 = (64 << 10) - 2;

pub(super) fn shortcuts() -> [(String, Writer); 2] {
    [
        ("_Py_fstat_noraise".into(), Box::new(kind_and_size)),
        ("_io_FileIO_readall_impl".into(), Box::new(read_whole)),
    ]
}

/// `open` needs only a file's kind and size, and `fstat` would ask the host for the inode too.
fn kind_and_size(wrapped: &Wrapped) -> Result<Function> {
    let [descriptor, stat, entry, size] = [0, 1, 2, 3];
    let mut function = Function::new([(1, ValType::I32), (1, ValType::I64)]);
    let code = &mut function.instructions();

    code.block(Empty);
    find_file(code, wrapped, descriptor, entry)?;
    // A `file_t` begins with its WASI handle. The answer, or the error, goes to `stat` at first.
    code.local_get(entry).i32_load(at(FILE)).i32_load(at(0)).local_get(stat).local_get(stat);
    code.call(wrapped.function("filesystem_method_descriptor_stat")?).i32_eqz().br_if(0);
    code.local_get(stat).i32_load8_u(at(WASI_TYPE)).i32_const(REGULAR_FILE).i32_ne().br_if(0);
    code.local_get(stat).i64_load(at(WASI_SIZE)).local_set(size);
    for offset in (0..STAT_BYTES as u32).step_by(16) {
        code.local_get(stat).v128_const(0).v128_store(at(offset));
    }
    code.local_get(stat).i32_const(S_IFREG).i32_store(at(MODE));
    code.local_get(stat).local_get(size).i64_store(at(SIZE));
    code.i32_const(0).return_().end();

    wrapped.pass_on(code).end();
    Ok(function)
}

/// CPython reads until it gets nothing. If it asks for one byte more than the file had when it was
/// opened, and gets just what the file had, then it has met the end already.
fn read_whole(wrapped: &Wrapped) -> Result<Function> {
    let [file, stat, size, bytes, count] = [0, 1, 2, 3, 4];
    let mut function = Function::new([(4, ValType::I32)]);
    let code = &mut function.instructions();

    code.block(Empty);
    code.local_get(file).i32_load(at(STAT_AT_OPEN)).local_tee(stat).i32_eqz().br_if(0);
    code.local_get(stat).i64_load(at(SIZE)).i64_const(1).i64_sub();
    code.i64_const(LARGEST_SMALL_FILE).i64_ge_u().br_if(0);
    code.i32_const(0).local_get(stat).i32_load(at(SIZE)).local_tee(size);
    code.call(wrapped.function("PyBytes_FromStringAndSize")?).local_tee(bytes).i32_eqz();
    code.if_(Empty).i32_const(0).return_().end();

    // An extra byte lands on the zero that ends a `bytes`, but then this object is thrown away.
    code.local_get(file).i32_load(at(DESCRIPTOR)).local_get(bytes).i32_const(BYTES).i32_add();
    code.local_get(size).i32_const(1).i32_add().call(wrapped.function("read")?).local_tee(count);
    code.local_get(size).i32_eq().if_(Empty).local_get(bytes).return_().end();

    // Go back, so that the original reads the same bytes again.
    code.local_get(bytes).call(wrapped.function("Py_DecRef")?);
    code.local_get(count).i32_const(0).i32_le_s().br_if(0);
    code.local_get(file).i32_load(at(DESCRIPTOR));
    code.i32_const(0).local_get(count).i32_sub().i64_extend_i32_s().i32_const(SEEK_CUR);
    code.call(wrapped.function("__lseek")?).drop().end();

    wrapped.pass_on(code).end();
    Ok(function)
}
