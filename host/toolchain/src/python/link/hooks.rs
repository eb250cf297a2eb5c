//! Lets the guest runtime answer, in Python, for C functions of libc, SQLite and CPython.
//!
//! The runtime declares a hook by leaving a record in its heap: a marker, then the function's
//! name. `neuron_guest/native.py` has the other side, and the same offsets.

use wasm_encoder::{BlockType, Function, InstructionSink, ValType};

use super::graph::Graph;
use super::wrap::{Wrapped, Writer, at};
use super::{Result, unsupported};

const MARKER: &[u8] = b"\xf7neuron\xf8\xf9 hook \xfa";

/// The Python callable. While it is null, the hook costs one load.
const HANDLER: u32 = 64;
const OUTCOME: u32 = 68;
const ERRNO: u32 = 72;
const RESULT: u32 = 80;
/// Each argument has eight bytes.
const ARGUMENTS: u32 = 88;

/// The size of a record.
pub(in crate::python) const RECORD_BYTES: i32 = 160;

const RETURN_RESULT: i32 = 1;
const CALL_WITH_NEW_ARGUMENTS: i32 = 2;

/// The hooks that the snapshot declares, by the name of their function.
pub(super) fn declared(graph: &Graph) -> Result<Vec<(String, Writer)>> {
    let mut hooks = Vec::new();
    for (record, rest) in graph.marked(MARKER)? {
        let name = rest.split(|byte| *byte == 0).next().unwrap_or_default();
        hooks.push((String::from_utf8(name.to_vec())?, with_record(record)));
    }
    Ok(hooks)
}

/// Writes the wrapper of a hook whose record lies at this address.
pub(in crate::python) fn with_record(record: i32) -> Writer {
    Box::new(move |wrapped| wrapper(wrapped, record))
}

fn wrapper(wrapped: &Wrapped, record: i32) -> Result<Function> {
    let parameters: Vec<_> = (0..).zip(wrapped.ty.params()).collect();
    let mut function = Function::new([(LOCALS, ValType::I32)]);
    let code = &mut function.instructions();

    code.i32_const(record).i32_load(at(HANDLER)).if_(BlockType::Empty);
    for &(index, ty) in &parameters {
        code.i32_const(record).local_get(index);
        if is_narrow(ty)? {
            code.i64_extend_i32_u();
        }
        code.i64_store(at(ARGUMENTS + 8 * index));
    }
    let outcome = call_handler(code, wrapped, record)?;

    code.local_get(outcome).i32_const(RETURN_RESULT).i32_eq().if_(BlockType::Empty);
    for ty in wrapped.ty.results() {
        load(code, record, RESULT, ty)?;
    }
    code.return_().end();

    code.local_get(outcome).i32_const(CALL_WITH_NEW_ARGUMENTS).i32_eq().if_(BlockType::Empty);
    for &(index, ty) in &parameters {
        load(code, record, ARGUMENTS + 8 * index, ty)?;
        code.local_set(index);
    }
    code.end().end();

    wrapped.pass_on(code).end();
    Ok(function)
}

/// How many locals `call_handler` uses.
const LOCALS: u32 = 6;

/// Calls Python, and returns the local that then holds the outcome.
///
/// C code may have released the interpreter's lock, may be handling an exception, and does not
/// expect finalizers to run. A handler that raises counts as one that has nothing to say.
fn call_handler(code: &mut InstructionSink, wrapped: &Wrapped, record: i32) -> Result<u32> {
    let first = wrapped.ty.params().len() as u32;
    let [errno, lock, exception, was_collecting, returned, outcome] =
        std::array::from_fn::<_, { LOCALS as usize }, _>(|nth| first + nth as u32);
    let errno_location = wrapped.function("__errno_location")?;

    code.i32_const(record).call(errno_location).i32_load(at(0)).local_tee(errno);
    code.i32_store(at(ERRNO));
    code.call(wrapped.function("PyGILState_Ensure")?).local_set(lock);
    code.call(wrapped.function("PyErr_GetRaisedException")?).local_set(exception);
    code.call(wrapped.function("PyGC_Disable")?).local_set(was_collecting);

    code.i32_const(record).i32_load(at(HANDLER)).call(wrapped.function("PyObject_CallNoArgs")?);
    code.local_tee(returned).if_(BlockType::Empty);
    code.i32_const(record).i32_load(at(OUTCOME)).local_set(outcome);
    code.i32_const(record).i32_load(at(ERRNO)).local_set(errno);
    code.local_get(returned).call(wrapped.function("Py_DecRef")?).end();

    code.local_get(was_collecting).if_(BlockType::Empty);
    code.call(wrapped.function("PyGC_Enable")?).drop().end();
    code.local_get(exception).call(wrapped.function("PyErr_SetRaisedException")?);
    code.local_get(lock).call(wrapped.function("PyGILState_Release")?);
    code.call(errno_location).local_get(errno).i32_store(at(0));
    Ok(outcome)
}

fn load(
    code: &mut InstructionSink,
    record: i32,
    offset: u32,
    ty: &wasmparser::ValType,
) -> Result<()> {
    code.i32_const(record);
    match is_narrow(ty)? {
        true => code.i32_load(at(offset)),
        false => code.i64_load(at(offset)),
    };
    Ok(())
}

fn is_narrow(ty: &wasmparser::ValType) -> Result<bool> {
    match ty {
        wasmparser::ValType::I32 => Ok(true),
        wasmparser::ValType::I64 => Ok(false),
        other => unsupported(other),
    }
}
