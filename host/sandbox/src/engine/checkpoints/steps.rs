//! Functions that do the work of one long instruction in steps, each of which burns fuel.

use wasm_encoder::{BlockType, Function, InstructionSink, ValType};

/// What a bulk instruction may do at once: half a millisecond's work if the pages are new.
pub(super) const STEP_BYTES: i32 = 1 << 20;

/// The WebAssembly pages at the start of a memory that growth leaves untouched, so that a small
/// guest pays only for what it uses. Faulting in all of these 8 MiB takes about 4 ms.
pub(in crate::engine) const UNTOUCHED_PAGES: u64 = 128;

const WASM_PAGE_BITS: i32 = 16;
/// The smallest page that a system has.
const SYSTEM_PAGE_BYTES: i32 = 4096;
/// How much of each new page is written. A byte costs a unit of fuel, so the clocks are then
/// checked after every thousand page faults.
const TOUCHED_BYTES: i32 = 256;

// The operands of a bulk instruction, as the locals of its function. A fill's source is its value.
const TARGET: u32 = 0;
const SOURCE: u32 = 1;
const LENGTH: u32 = 2;

/// An instruction whose time depends on an operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Fill { memory: u32 },
    Copy { to: u32, from: u32 },
    Init { memory: u32, data: u32 },
    Grow { memory: u32 },
}

impl Operation {
    /// Writes the instruction itself.
    pub(super) fn at_once(self, code: &mut InstructionSink) {
        match self {
            Self::Fill { memory } => code.memory_fill(memory),
            Self::Copy { to, from } => code.memory_copy(to, from),
            Self::Init { memory, data } => code.memory_init(memory, data),
            Self::Grow { memory } => code.memory_grow(memory),
        };
    }

    /// A function with the operands and the effect of the instruction.
    pub(super) fn in_steps(self) -> Function {
        match self {
            Self::Grow { memory } => grow_and_touch(memory),
            _ => self.bulk_in_steps(),
        }
    }

    /// Unlike the instruction, this may write some bytes before it traps. Nothing sees them, since
    /// a trap ends the instance.
    fn bulk_in_steps(self) -> Function {
        let addresses: &[u32] = match self {
            Self::Fill { .. } => &[TARGET],
            _ => &[TARGET, SOURCE],
        };
        let mut function = Function::new([]);
        let code = &mut function.instructions();

        code.block(BlockType::Empty);
        // Steps would wrap around where a range passes 4 GiB, so the instruction must judge that.
        for &address in addresses {
            code.local_get(address).local_get(LENGTH).i32_add();
            code.local_get(address).i32_lt_u().br_if(0);
        }
        if let Self::Copy { .. } = self {
            // The ranges may overlap, even under two indices, so a copy upward starts at the end.
            code.local_get(TARGET).local_get(SOURCE).i32_gt_u().if_(BlockType::Empty);
            code.loop_(BlockType::Empty);
            code.local_get(LENGTH).i32_const(STEP_BYTES).i32_le_u().br_if(2);
            advance(code, LENGTH, -STEP_BYTES);
            for &address in addresses {
                code.local_get(address).local_get(LENGTH).i32_add();
            }
            self.at_once(code.i32_const(STEP_BYTES));
            code.br(0).end().end();
        }
        code.loop_(BlockType::Empty);
        code.local_get(LENGTH).i32_const(STEP_BYTES).i32_le_u().br_if(1);
        self.at_once(code.local_get(TARGET).local_get(SOURCE).i32_const(STEP_BYTES));
        for &address in addresses {
            advance(code, address, STEP_BYTES);
        }
        advance(code, LENGTH, -STEP_BYTES);
        code.br(0).end().end();

        self.at_once(code.local_get(TARGET).local_get(SOURCE).local_get(LENGTH));
        code.end();
        function
    }
}

/// Takes the page faults of new memory at once and between checks. Left to the guest, each could
/// cost it as little as three units of fuel.
fn grow_and_touch(memory: u32) -> Function {
    const ADDED_PAGES: u32 = 0;
    const OLD_PAGES: u32 = 1;
    const ADDRESS: u32 = 2;
    const UNTOUCHED: i32 = UNTOUCHED_PAGES as i32;
    let mut function = Function::new([(2, ValType::I32)]);
    let code = &mut function.instructions();

    code.block(BlockType::Empty);
    code.local_get(ADDED_PAGES).memory_grow(memory).local_tee(OLD_PAGES);
    code.i32_const(-1).i32_eq().br_if(0);
    code.memory_size(memory).i32_const(UNTOUCHED).i32_le_u().br_if(0);
    code.local_get(OLD_PAGES).i32_const(UNTOUCHED);
    code.local_get(OLD_PAGES).i32_const(UNTOUCHED).i32_gt_u().select();
    code.i32_const(WASM_PAGE_BITS).i32_shl().local_set(ADDRESS);

    code.loop_(BlockType::Empty);
    // At 4 GiB both sides wrap to zero.
    code.local_get(ADDRESS).memory_size(memory).i32_const(WASM_PAGE_BITS).i32_shl();
    code.i32_eq().br_if(1);
    code.local_get(ADDRESS).i32_const(0).i32_const(TOUCHED_BYTES).memory_fill(memory);
    advance(code, ADDRESS, SYSTEM_PAGE_BYTES);
    code.br(0).end().end();

    code.local_get(OLD_PAGES).end();
    function
}

fn advance(code: &mut InstructionSink, local: u32, by: i32) {
    code.local_get(local).i32_const(by).i32_add().local_set(local);
}
