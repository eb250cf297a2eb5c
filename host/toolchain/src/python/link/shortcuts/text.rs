//! Looks at text 16 bytes at a time. The pinned libraries were compiled without SIMD.

use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Function, ValType};

use super::objects::CHARACTERS;
use crate::python::link::Result;
use crate::python::link::wrap::{Wrapped, Writer, at};

const STEP: i32 = 16;
const LAST_ASCII: i32 = 127;

pub(super) fn shortcuts() -> [(String, Writer); 2] {
    [("memchr".into(), Box::new(find_byte)), ("unicode_decode_utf8".into(), Box::new(decode_ascii))]
}

fn find_byte(wrapped: &Wrapped) -> Result<Function> {
    let [start, byte, length, matches] = [0, 1, 2, 3];
    let mut function = Function::new([(1, ValType::I32)]);
    let code = &mut function.instructions();

    // `strnlen` passes a length beyond its string, so a step may read past the byte that it finds.
    // That stays within the memory, which ends with dlmalloc's footer and not with a block.
    code.loop_(Empty).local_get(length).i32_const(STEP).i32_ge_s().if_(Empty);
    code.local_get(start).v128_load(at(0)).local_get(byte).i8x16_splat().i8x16_eq();
    code.i8x16_bitmask().local_tee(matches).if_(Empty);
    code.local_get(start).local_get(matches).i32_ctz().i32_add().return_().end();
    code.local_get(start).i32_const(STEP).i32_add().local_set(start);
    code.local_get(length).i32_const(STEP).i32_sub().local_set(length);
    code.br(1).end().end();

    wrapped.pass_on(code).end();
    Ok(function)
}

fn decode_ascii(wrapped: &Wrapped) -> Result<Function> {
    let [start, length, consumed, last, next, string] = [0, 1, 4, 5, 6, 7];
    let mut function = Function::new([(3, ValType::I32)]);
    let code = &mut function.instructions();

    code.block(Empty).local_get(length).i32_const(STEP).i32_lt_s().br_if(0);
    // The last step may overlap the one before it, so it is taken apart from the loop.
    code.local_get(start).local_tee(next).local_get(length).i32_add().i32_const(STEP).i32_sub();
    code.local_tee(last).v128_load(at(0)).i8x16_bitmask().br_if(0);
    code.loop_(Empty).local_get(next).v128_load(at(0)).i8x16_bitmask().br_if(1);
    code.local_get(next).i32_const(STEP).i32_add().local_tee(next);
    code.local_get(last).i32_lt_u().br_if(0).end();

    code.local_get(length).i32_const(LAST_ASCII).call(wrapped.function("PyUnicode_New")?);
    code.local_tee(string).if_(Empty);
    code.local_get(string).i32_const(CHARACTERS).i32_add().local_get(start).local_get(length);
    code.memory_copy(0, 0);
    code.local_get(consumed).if_(Empty).local_get(consumed).local_get(length).i32_store(at(0));
    code.end().end();
    code.local_get(string).return_().end();

    wrapped.pass_on(code).end();
    Ok(function)
}
