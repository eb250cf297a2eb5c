//! Makes numpy convert floats to integers as it does on x86-64, and warn when one does not fit.
//!
//! WebAssembly turns `nan` into 0 and raises no flag, so a missing value would pass for a real one.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, Function, InstructionSink, ValType};
use wasmparser::{BinaryReader, FunctionBody, Operator};

use crate::python::link::Result;

/// The function that raises numpy's own flag, which it turns into a warning after the cast.
pub(super) const SET_INVALID: &str = "npy_set_floatstatus_invalid";

const TWO_TO_31: f64 = (1u64 << 31) as f64;
const TWO_TO_63: f64 = (1u64 << 63) as f64;

/// The integer that x86 converts to. A narrower type takes its low bits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Width {
    Signed32,
    Signed64,
    Unsigned64,
}

/// For one of numpy's casting loops from floats to integers, such as `_cast_double_to_ubyte`.
pub(super) fn width_of(function: &str) -> Option<Width> {
    let (from, to) = function.strip_prefix('_')?.split_once("cast_")?.1.split_once("_to_")?;
    if !["half", "float", "double", "cfloat", "cdouble"].contains(&from) {
        return None;
    }
    match to {
        "byte" | "ubyte" | "short" | "ushort" | "int" | "long" => Some(Width::Signed32),
        "uint" | "ulong" | "longlong" => Some(Width::Signed64),
        "ulonglong" => Some(Width::Unsigned64),
        _ => None,
    }
}

/// The loop's body, with each conversion checked.
pub(super) fn checked(
    body: &[u8],
    parameters: usize,
    width: Width,
    set_invalid: u32,
) -> Result<Vec<u8>> {
    let parsed = FunctionBody::new(BinaryReader::new(body, 0));
    let mut locals = Vec::new();
    for group in parsed.get_locals_reader()? {
        let (count, ty) = group?;
        locals.push((count, RoundtripReencoder.val_type(ty)?));
    }
    let value = parameters as u32 + locals.iter().map(|(count, _)| count).sum::<u32>();
    locals.push((1, ValType::F64));

    let (mut function, mut operators) = (Function::new(locals), parsed.get_operators_reader()?);
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let (is_from_32, is_to_32) = match operator {
            Operator::I32TruncSatF32S | Operator::I32TruncSatF32U => (true, true),
            Operator::I32TruncSatF64S | Operator::I32TruncSatF64U => (false, true),
            Operator::I64TruncSatF32S | Operator::I64TruncSatF32U => (true, false),
            Operator::I64TruncSatF64S | Operator::I64TruncSatF64U => (false, false),
            _ => {
                function.raw(body[start..operators.original_position()].iter().copied());
                continue;
            }
        };
        let code = &mut function.instructions();
        if is_from_32 {
            code.f64_promote_f32();
        }
        convert(code.local_set(value), value, width, set_invalid);
        if is_to_32 {
            code.i32_wrap_i64();
        }
    }
    Ok(function.into_raw_body())
}

/// Leaves the float in the local `value` on the stack, as a 64-bit integer.
fn convert(code: &mut InstructionSink, value: u32, width: Width, set_invalid: u32) {
    let (below, above, invalid) = match width {
        Width::Signed32 => (-TWO_TO_31 - 1.0, TWO_TO_31, i32::MIN.into()),
        Width::Signed64 => ((-TWO_TO_63).next_down(), TWO_TO_63, i64::MIN),
        Width::Unsigned64 => ((-TWO_TO_63).next_down(), 2.0 * TWO_TO_63, i64::MIN),
    };
    // Both comparisons are false for `nan`.
    code.local_get(value).f64_const(below.into()).f64_gt();
    code.local_get(value).f64_const(above.into()).f64_lt().i32_and();
    code.if_(BlockType::Result(ValType::I64)).local_get(value).i64_trunc_sat_f64_s();
    if width == Width::Unsigned64 {
        code.local_get(value).i64_trunc_sat_f64_u();
        code.local_get(value).f64_const(0.0.into()).f64_lt().select();
    }
    code.else_().call(set_invalid).i64_const(invalid);
    if width == Width::Unsigned64 {
        // What is too large gives zero, and the rest the value above.
        code.local_get(value).f64_const(0.0.into()).f64_gt().i32_eqz();
        code.i64_extend_i32_u().i64_mul();
    }
    code.end();
}
