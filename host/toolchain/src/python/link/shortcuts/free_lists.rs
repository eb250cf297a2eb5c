//! Keeps a few freed blocks of each small size, and gives them out again at once.
//!
//! The pinned CPython has no allocator of its own, and dlmalloc joins and splits blocks for every
//! object. To dlmalloc, a block in a list is still in use. `neuron_guest/snapshot/heap.py` has the
//! table of the lists.

use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Function, InstructionSink, ValType};

use crate::python::link::Result;
use crate::python::link::graph::Graph;
use crate::python::link::wrap::{Wrapped, Writer, at};

const MARKER: &[u8] = b"\xf7neuron\xf8\xf9 heap \xfa";

/// A block's size is a multiple of this. It includes the header, which holds the size and flags.
const GRAIN: i32 = 16;
const HEADER_BYTES: i32 = 4;
const LARGEST_BLOCK: i32 = 512;
/// Longer lists would keep dlmalloc from joining what lies between their blocks.
const MOST_IN_A_LIST: i32 = 32;

// The table has an entry of one grain for each size. The marker takes the place of size zero.
const FIRST: u32 = 0;
const COUNT: u32 = 4;
/// A listed block begins with the address of the next.
const NEXT: u32 = 0;

pub(super) fn shortcuts(graph: &Graph) -> Result<[(String, Writer); 2]> {
    let table = graph.only_marked(MARKER)?;
    Ok([
        ("malloc".into(), Box::new(move |wrapped| take(wrapped, table))),
        ("free".into(), Box::new(move |wrapped| keep(wrapped, table))),
    ])
}

fn take(wrapped: &Wrapped, table: i32) -> Result<Function> {
    let [wanted, list, block] = [0, 1, 2];
    let mut function = Function::new([(2, ValType::I32)]);
    let code = &mut function.instructions();

    code.local_get(wanted).i32_const(LARGEST_BLOCK - HEADER_BYTES).i32_le_u().if_(Empty);
    code.local_get(wanted).i32_const(HEADER_BYTES + GRAIN - 1).i32_add();
    code.i32_const(-GRAIN).i32_and().i32_const(table).i32_add().local_tee(list);
    code.i32_load(at(FIRST)).local_tee(block).if_(Empty);
    code.local_get(list).local_get(block).i32_load(at(NEXT)).i32_store(at(FIRST));
    add_to_count(code, list, -1);
    code.local_get(block).return_().end().end();

    code.local_get(wanted).call(wrapped.function("dlmalloc")?).end();
    Ok(function)
}

fn keep(wrapped: &Wrapped, table: i32) -> Result<Function> {
    let [block, size, list] = [0, 1, 2];
    let mut function = Function::new([(2, ValType::I32)]);
    let code = &mut function.instructions();

    code.local_get(block).i32_eqz().br_if(0);
    code.local_get(block).i32_const(HEADER_BYTES).i32_sub().i32_load(at(0));
    code.i32_const(-GRAIN).i32_and().local_tee(size).i32_const(LARGEST_BLOCK).i32_le_u().if_(Empty);
    code.local_get(size).i32_const(table).i32_add().local_tee(list);
    code.i32_load(at(COUNT)).i32_const(MOST_IN_A_LIST).i32_lt_u().if_(Empty);
    code.local_get(block).local_get(list).i32_load(at(FIRST)).i32_store(at(NEXT));
    code.local_get(list).local_get(block).i32_store(at(FIRST));
    add_to_count(code, list, 1);
    code.return_().end().end();

    code.local_get(block).call(wrapped.function("dlfree")?).end();
    Ok(function)
}

fn add_to_count(code: &mut InstructionSink, list: u32, amount: i32) {
    code.local_get(list).local_get(list).i32_load(at(COUNT)).i32_const(amount).i32_add();
    code.i32_store(at(COUNT));
}
