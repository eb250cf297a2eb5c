//! Shortcuts for reading and replacing the value of a string key in a dictionary.
//!
//! CPython speeds up the variables of functions, but looks each variable of a module's top level up
//! in a dictionary, through several calls. Most of a script is at its top level. These wrappers
//! answer when a few tries settle the matter, and leave every other case to CPython.

use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Function, InstructionSink, ValType};

use super::objects::{HASH, REFERENCES, TYPE};
use crate::python::link::Result;
use crate::python::link::graph::Graph;
use crate::python::link::wrap::{Wrapped, Writer, at};

/// An object with more references than this lives for ever, and its count is left alone.
const MOST_REFERENCES: i32 = (1 << 30) - 1;
const NOT_HASHED: i32 = -1;

// Fields of `PyDictObject`, `PyDictKeysObject` and `PyDictUnicodeEntry`.
const WATCHERS: u32 = 16;
const KEYS: u32 = 24;
const LOG2_SLOTS: u32 = 4;
const LOG2_SLOTS_BYTES: u32 = 5;
const KIND: u32 = 6;
const SLOTS: u32 = 20;
const KEY: u32 = 0;
const VALUE: u32 = 4;
const LOG2_ENTRY_BYTES: i32 = 3;
/// The kind of table that holds its own values, and only keys of the exact type `str`.
const STRINGS_ONLY: i32 = 1;
/// What a slot holds until it is first used.
const NEVER_USED: i32 = -1;

const TRIES: usize = 3;

// Both functions take the dictionary, the key and one more argument. The other locals are ours.
const DICTIONARY: u32 = 0;
const WANTED: u32 = 1;
const TABLE: u32 = 3;
const MASK: u32 = 4;
const REST_OF_HASH: u32 = 5;
const SLOT: u32 = 6;
const ENTRY: u32 = 7;
const FOUND: u32 = 8;
const COUNT: u32 = 9;
const LOCALS: [(u32, ValType); 1] = [(7, ValType::I32)];

/// The addresses of the type objects `dict` and `str`.
#[derive(Clone, Copy)]
struct Types {
    dict: i32,
    str: i32,
}

pub(super) fn shortcuts(graph: &Graph) -> Result<[(String, Writer); 2]> {
    let types =
        Types { dict: graph.address_of("PyDict_Type")?, str: graph.address_of("PyUnicode_Type")? };
    Ok([
        ("PyDict_GetItemRef".into(), Box::new(move |wrapped| get(wrapped, types))),
        ("PyDict_SetItem".into(), Box::new(move |wrapped| set(wrapped, types))),
    ])
}

fn get(wrapped: &Wrapped, types: Types) -> Result<Function> {
    let result = 2;
    let mut function = Function::new(LOCALS);
    let code = &mut function.instructions();
    code.block(Empty).block(Empty);
    find(code, types, 0, 1);
    code.local_get(result).local_get(ENTRY).i32_load(at(SLOTS + VALUE)).local_tee(FOUND);
    code.i32_store(at(0));
    add_reference(code, FOUND);
    code.i32_const(1).return_().end();
    code.local_get(result).i32_const(0).i32_store(at(0)).i32_const(0).return_().end();
    wrapped.pass_on(code).end();
    Ok(function)
}

fn set(wrapped: &Wrapped, types: Types) -> Result<Function> {
    let value = 2;
    let mut function = Function::new(LOCALS);
    let code = &mut function.instructions();
    code.block(Empty);
    find(code, types, 0, 0);
    code.local_get(DICTIONARY).i32_load8_u(at(WATCHERS)).br_if(0);
    add_reference(code, value);
    code.local_get(ENTRY).i32_load(at(SLOTS + VALUE)).local_set(FOUND);
    code.local_get(ENTRY).local_get(value).i32_store(at(SLOTS + VALUE));
    // This comes last, since freeing the old value can run any code.
    code.local_get(FOUND).call(wrapped.function("Py_DecRef")?);
    code.i32_const(0).return_().end();
    wrapped.pass_on(code).end();
    Ok(function)
}

/// Follows CPython's order of slots. If it meets the very key, `ENTRY + SLOTS` is the address of
/// its entry. Otherwise it branches to the label `absent`, or to `unknown`.
fn find(code: &mut InstructionSink, types: Types, absent: u32, unknown: u32) {
    for (object, ty) in [(DICTIONARY, types.dict), (WANTED, types.str)] {
        code.local_get(object).i32_load(at(TYPE)).i32_const(ty).i32_ne().br_if(unknown);
    }
    code.local_get(WANTED).i32_load(at(HASH)).local_tee(REST_OF_HASH);
    code.i32_const(NOT_HASHED).i32_eq().br_if(unknown);
    code.local_get(DICTIONARY).i32_load(at(KEYS)).local_tee(TABLE);
    code.i32_load8_u(at(KIND)).i32_const(STRINGS_ONLY).i32_ne().br_if(unknown);
    code.i32_const(1).local_get(TABLE).i32_load8_u(at(LOG2_SLOTS)).i32_shl();
    code.i32_const(1)
        .i32_sub()
        .local_tee(MASK)
        .i32_const(i16::MAX.into())
        .i32_gt_u()
        .br_if(unknown);
    code.local_get(REST_OF_HASH).local_get(MASK).i32_and().local_set(SLOT);

    code.block(Empty);
    let (absent, unknown) = (absent + 1, unknown + 1);
    for _ in 0..TRIES {
        read_slot(code);
        code.local_get(ENTRY).i32_const(NEVER_USED).i32_eq().br_if(absent);
        // The slot of a deleted key.
        code.local_get(ENTRY).i32_const(0).i32_lt_s().br_if(unknown);
        // The entries follow the slots.
        code.i32_const(1).local_get(TABLE).i32_load8_u(at(LOG2_SLOTS_BYTES)).i32_shl();
        code.local_get(TABLE).i32_add().local_get(ENTRY).i32_const(LOG2_ENTRY_BYTES).i32_shl();
        code.i32_add().local_tee(ENTRY).i32_load(at(SLOTS + KEY)).local_tee(FOUND);
        code.local_get(WANTED).i32_eq().br_if(0);
        // Another string with the same hash may have the same text.
        code.local_get(FOUND).i32_load(at(HASH)).local_get(WANTED).i32_load(at(HASH));
        code.i32_eq().br_if(unknown);

        code.local_get(REST_OF_HASH).i32_const(5).i32_shr_u().local_tee(REST_OF_HASH);
        code.local_get(SLOT).i32_const(5).i32_mul().i32_add().i32_const(1).i32_add();
        code.local_get(MASK).i32_and().local_set(SLOT);
    }
    code.br(unknown).end();
}

/// Sets `ENTRY` to the number that the slot holds, in one byte or in two.
fn read_slot(code: &mut InstructionSink) {
    code.local_get(TABLE).local_get(SLOT).i32_add().local_set(ENTRY);
    code.local_get(MASK).i32_const(i8::MAX.into()).i32_le_u().if_(Empty);
    code.local_get(ENTRY).i32_load8_s(at(SLOTS)).local_set(ENTRY).else_();
    code.local_get(ENTRY).local_get(SLOT).i32_add().i32_load16_s(at(SLOTS)).local_set(ENTRY).end();
}

fn add_reference(code: &mut InstructionSink, object: u32) {
    code.local_get(object).i32_load(at(REFERENCES)).local_tee(COUNT);
    code.i32_const(MOST_REFERENCES).i32_le_s().if_(Empty);
    code.local_get(object).local_get(COUNT).i32_const(1).i32_add().i32_store(at(REFERENCES)).end();
}
