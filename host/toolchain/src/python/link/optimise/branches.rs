//! Lays conditional branches out so that the path which does not branch runs straight on.
//!
//! Cranelift puts the register moves of a `br_if` right behind it, where that path has to jump over
//! them. It puts those of a `br` inside an `if` out of the way.

use wasmparser::{BlockType, Operator};

use super::Body;

pub(super) fn straighten(body: &mut Body) {
    // For each enclosing label, whether a branch to it goes forward and carries no value.
    let mut is_plain = vec![false];
    for operator in std::mem::take(&mut body.code) {
        match operator {
            Operator::Block { blockty } | Operator::If { blockty } => {
                is_plain.push(blockty == BlockType::Empty);
            }
            Operator::Loop { .. } => is_plain.push(false),
            Operator::End => _ = is_plain.pop(),
            Operator::BrIf { relative_depth }
                if is_plain[is_plain.len() - 1 - relative_depth as usize] =>
            {
                body.code.extend([
                    Operator::If { blockty: BlockType::Empty },
                    Operator::Br { relative_depth: relative_depth + 1 },
                    Operator::End,
                ]);
                continue;
            }
            _ => {}
        }
        body.code.push(operator);
    }
}
