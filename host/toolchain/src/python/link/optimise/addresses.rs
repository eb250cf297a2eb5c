//! Moves the offset of a field from an addition into the load or store that uses it.
//!
//! The C compiler keeps the two apart, because an addition wraps around at 4 GiB and an offset does
//! not. A sum that wraps with a small offset would lie in the first kilobyte, where C keeps nothing.

use wasmparser::{MemArg, Operator};

use super::Body;

const SMALL_OFFSETS: std::ops::Range<i32> = 0..1024;

pub(super) fn fold(body: &mut Body) {
    let mut folded = Vec::with_capacity(body.code.len());
    for mut operator in std::mem::take(&mut body.code) {
        if let Some((memarg, is_store)) = access(&mut operator)
            && let Some(end) = if is_store { start_of_value(&folded) } else { Some(folded.len()) }
            && let [.., Operator::I32Const { value }, Operator::I32Add] = folded[..end]
            && SMALL_OFFSETS.contains(&value)
        {
            memarg.offset += value as u64;
            folded.drain(end - 2..end);
        }
        folded.push(operator);
    }
    body.code = folded;
}

/// Where the code begins that computes the value on top of the stack, if that code is simple.
fn start_of_value(code: &[Operator]) -> Option<usize> {
    use Operator::*;
    let mut needed = 1;
    for (at, operator) in code.iter().enumerate().rev() {
        match operator {
            LocalGet { .. } | I32Const { .. } | I64Const { .. } => needed -= 1,
            LocalTee { .. } | I32Load { .. } | I32Load8U { .. } | I32Load16U { .. } => {}
            I32Add | I32Sub | I32And | I32Or | I32Xor | I32Shl | I32ShrU => needed += 1,
            _ => return None,
        }
        if needed == 0 {
            return Some(at);
        }
    }
    None
}

/// The offset of a load or a store, and whether it is a store.
fn access<'o>(operator: &'o mut Operator) -> Option<(&'o mut MemArg, bool)> {
    use Operator::*;
    match operator {
        I32Load { memarg }
        | I32Load8S { memarg }
        | I32Load8U { memarg }
        | I32Load16S { memarg }
        | I32Load16U { memarg }
        | I64Load { memarg }
        | I64Load32U { memarg }
        | F64Load { memarg } => Some((memarg, false)),
        I32Store { memarg }
        | I32Store8 { memarg }
        | I32Store16 { memarg }
        | I64Store { memarg }
        | F64Store { memarg } => Some((memarg, true)),
        _ => None,
    }
}
