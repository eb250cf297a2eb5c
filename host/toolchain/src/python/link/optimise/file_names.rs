//! Spares `open` an error message that it would only throw away.
//!
//! `FileIO` first tries to take its argument as a descriptor. For a path, that formats a
//! `TypeError`, which it then clears. Any error will do, and a `MemoryError` comes ready-made.

use wasmparser::{BlockType, Operator, ValType};

use super::super::Result;
use super::Functions;

pub(super) fn skip_type_error(functions: &mut Functions) -> Result<()> {
    let call =
        |name| functions.index_of(name).map(|function_index| Operator::Call { function_index });
    let (as_int, is_number) = (call("PyLong_AsInt")?, call("PyIndex_Check")?);
    let raise = call("PyErr_NoMemory")?;
    let place = functions.place_of("_io_FileIO___init__")?;
    let body = &mut functions.bodies[place];
    let first = body.code.iter().position(|it| *it == as_int).ok_or("`FileIO` takes no number")?;
    let local_index = body.add_local(ValType::I32);
    let checked = [
        Operator::LocalTee { local_index },
        is_number,
        Operator::If { blockty: BlockType::Type(ValType::I32) },
        Operator::LocalGet { local_index },
        as_int,
        Operator::Else,
        raise,
        Operator::Drop,
        Operator::I32Const { value: -1 },
        Operator::End,
    ];
    body.code.splice(first..=first, checked);
    Ok(())
}
