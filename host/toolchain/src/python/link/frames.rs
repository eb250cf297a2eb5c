//! Makes a recursion in C raise `RecursionError` before the native stack overflows.
//!
//! CPython stops a recursion when the stack in its memory runs low. Many of its functions use little
//! of that stack, or none. So each one that checks for recursion takes more during its calls.

use std::collections::HashMap;

use wasm_encoder::InstructionSink;
use wasmparser::{BinaryReader, FunctionBody, Operator};

use super::Result;

const CHECKS: [&str; 2] = ["_Py_CheckRecursiveCall", "Py_EnterRecursiveCall"];
const EXTRA_BYTES: i32 = 64;
/// An object that is its own `__call__` recurses through this, and never meets the evaluation loop.
const CALL_SLOT: &str = "slot_tp_call";
/// This makes a check of its own. Much is inlined in it, so its native frame is large.
const FREEING: &str = "_Py_Dealloc";
const EXTRA_BYTES_FOR_FREEING: i32 = 256;
/// The evaluation loop has a large frame already, and the others usually lead to it. More bytes for
/// these would only cut the recursion of Python's own functions shorter.
const CALLING: [&str; 3] = ["_PyEval_EvalFrameDefault", "_PyObject_Call", "_PyObject_MakeTpCall"];

/// The body of the function at `index`, with a larger frame if it needs one. `names` are those of
/// its module's functions, and `stack_pointer` is that module's global, if it has one.
pub(in crate::python) fn enlarge(
    body: Vec<u8>,
    index: u32,
    names: &HashMap<u32, &str>,
    stack_pointer: Option<u32>,
) -> Result<Vec<u8>> {
    let name_of = |index| names.get(&index).copied().unwrap_or_default();
    let mut operators = FunctionBody::new(BinaryReader::new(&body, 0)).get_operators_reader()?;
    let (mut calls, mut is_checking) = (Vec::new(), false);
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        match operator {
            Operator::Call { function_index } => {
                is_checking |= CHECKS.contains(&name_of(function_index));
            }
            Operator::CallIndirect { .. } => {}
            _ => continue,
        }
        calls.push(start..operators.original_position());
    }
    let extra = match name_of(index) {
        FREEING => EXTRA_BYTES_FOR_FREEING,
        CALL_SLOT => EXTRA_BYTES,
        name if is_checking && !CALLING.contains(&name) => EXTRA_BYTES,
        _ => return Ok(body),
    };

    let pointer = stack_pointer.ok_or("a module of CPython has no stack pointer")?;
    let move_stack = |code: &mut Vec<u8>, by| {
        InstructionSink::new(code).global_get(pointer).i32_const(by).i32_add().global_set(pointer);
    };
    let (mut enlarged, mut copied) = (Vec::new(), 0);
    for call in calls {
        enlarged.extend(&body[copied..call.start]);
        copied = call.end;
        move_stack(&mut enlarged, -extra);
        enlarged.extend(&body[call]);
        move_stack(&mut enlarged, extra);
    }
    enlarged.extend(&body[copied..]);
    Ok(enlarged)
}
