//! Turns a call through a pointer into a direct call, where the pointer has its usual value.
//!
//! The pointer is still compared each time, so `tracemalloc` can put in allocators of its own.

use wasmparser::{BlockType, ElementItems, ElementKind, Operator, ValType};

use super::super::Result;
use super::super::module::all;
use super::Functions;

/// A function, and one that it often calls through a pointer. Its likeliest comes first.
const USUAL_TARGETS: &[(&str, &str)] = &[
    ("PyObject_Malloc", "_PyMem_RawMalloc"),
    ("PyObject_Calloc", "_PyMem_RawCalloc"),
    ("PyObject_Realloc", "_PyMem_RawRealloc"),
    ("PyObject_Free", "_PyMem_RawFree"),
    ("PyMem_Malloc", "_PyMem_RawMalloc"),
    ("PyMem_Calloc", "_PyMem_RawCalloc"),
    ("PyMem_Realloc", "_PyMem_RawRealloc"),
    ("PyMem_Free", "_PyMem_RawFree"),
    ("_Py_Dealloc", "unicode_dealloc"),
    ("_Py_Dealloc", "tuple_dealloc"),
    ("_Py_Dealloc", "long_dealloc"),
    ("_Py_Dealloc", "float_dealloc"),
    ("unicode_dealloc", "PyObject_Free"),
    ("tuple_dealloc", "PyObject_GC_Del"),
    ("long_dealloc", "PyObject_Free"),
    ("PyObject_GetAttr", "PyObject_GenericGetAttr"),
    ("_PyObject_GenericGetAttrWithDict", "getset_get"),
    ("PyObject_VectorcallMethod", "method_vectorcall_NOARGS"),
    ("_PyObject_MakeTpCall", "type_call"),
    ("PyObject_Hash", "unicode_hash"),
    ("PyObject_Hash", "long_hash"),
    ("PyObject_RichCompare", "PyUnicode_RichCompare"),
    ("PyObject_RichCompare", "long_richcompare"),
];

pub(super) fn call_directly(functions: &mut Functions) -> Result<()> {
    for (caller, target) in USUAL_TARGETS {
        let (caller, target) = (functions.place_of(caller)?, functions.place_of(target)?);
        let function_index = functions.first + target as u32;
        let (table, slot) = slot_of(functions, function_index)?;
        let ty = functions.module.functions[target];
        let body = &mut functions.bodies[caller];
        let local_index = body.add_local(ValType::I32);
        for operator in std::mem::take(&mut body.code) {
            if operator != (Operator::CallIndirect { type_index: ty, table_index: table }) {
                body.code.push(operator);
                continue;
            }
            body.code.extend([
                Operator::LocalTee { local_index },
                Operator::I32Const { value: slot },
                Operator::I32Eq,
                Operator::If { blockty: BlockType::FuncType(ty) },
                Operator::Call { function_index },
                Operator::Else,
                Operator::LocalGet { local_index },
                operator,
                Operator::End,
            ]);
        }
    }
    Ok(())
}

/// The table that holds a function, and the value of a pointer to it. No code changes a table.
fn slot_of(functions: &Functions, function: u32) -> Result<(u32, i32)> {
    for element in &functions.module.elements {
        if let ElementKind::Active { table_index, offset_expr } = &element.kind
            && let ElementItems::Functions(items) = &element.items
            && let Operator::I32Const { value: start } =
                offset_expr.get_operators_reader().read()?
            && let Some(at) = all(items.clone())?.iter().position(|item| *item == function)
        {
            return Ok((table_index.unwrap_or(0), start + i32::try_from(at)?));
        }
    }
    Err(format!("no table holds function {function}").into())
}
