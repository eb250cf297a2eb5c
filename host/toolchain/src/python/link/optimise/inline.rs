//! Puts the code of small functions in place of the calls to them.
//!
//! The limits count instructions. Higher ones made no script faster, and compiling slower.

use std::collections::HashMap;

use wasmparser::{BlockType, Operator, ValType};

use super::{Body, Functions};

/// A function of this size is inlined however often it is called.
const SMALL: usize = 130;
/// A function of this size is inlined if all its copies together stay within [`MOST_IN_COPIES`].
const MEDIUM: usize = 700;
const MOST_IN_COPIES: usize = 6000;
/// These are inlined although they are large. Each attribute or method call passes through them,
/// and most of their code is for errors.
const BUSY: [&str; 4] =
    ["_PyType_LookupStackRefAndVersion", "_PyObject_GetMethod", "method_check_args", "getset_get"];
/// A caller may grow by its own size and this much more.
const MOST_GROWTH: usize = 3000;

pub(super) fn everywhere(functions: &mut Functions) {
    let mut calls = vec![0; functions.bodies.len()];
    for callee in functions.bodies.iter().flat_map(Body::callees) {
        if let Some(place) = functions.place(callee) {
            calls[place] += 1;
        }
    }

    // Each function's turn comes after those of its callees, so no recursion is ever unfolded.
    let mut is_worthwhile = vec![false; functions.bodies.len()];
    for place in callees_first(functions) {
        let mut caller = functions.bodies[place].clone();
        let mut spare_locals = HashMap::new();
        let mut room = caller.code.len() + MOST_GROWTH;
        for operator in std::mem::take(&mut caller.code) {
            if let Operator::Call { function_index } = operator
                && let Some(callee) = functions.place(function_index)
                && is_worthwhile[callee]
                && let Some(result) = block_type(functions.ty(callee).results())
                && let Some(rest) = room.checked_sub(functions.bodies[callee].code.len())
            {
                room = rest;
                splice(&mut caller, &mut spare_locals, &functions.bodies[callee], result);
            } else {
                caller.code.push(operator);
            }
        }
        let size = caller.code.len();
        let is_small = size <= SMALL || size <= MEDIUM && size * calls[place] <= MOST_IN_COPIES;
        let name = functions.name(place);
        is_worthwhile[place] = BUSY.contains(&name) || is_small && !is_rarely_called(name);
        functions.bodies[place] = caller;
    }
}

/// True of the functions that raise errors, and of one behind a wrapper, which has no name.
fn is_rarely_called(name: &str) -> bool {
    name.is_empty() || name.contains("Err")
}

/// Every function, each after those that it calls, as far as recursion allows.
fn callees_first(functions: &Functions) -> Vec<usize> {
    let mut is_seen = vec![false; functions.bodies.len()];
    let mut order = Vec::new();
    // Each function that is under way, with the calls that are left to follow.
    let mut path = Vec::new();
    for root in 0..functions.bodies.len() {
        let mut next = Some(root);
        loop {
            if let Some(place) = next.filter(|place| !is_seen[*place]) {
                is_seen[place] = true;
                path.push((place, functions.bodies[place].callees()));
            }
            let Some((place, callees)) = path.last_mut() else { break };
            next = callees.find_map(|index| functions.place(index));
            if next.is_none() {
                order.push(*place);
                path.pop();
            }
        }
    }
    order
}

fn block_type(results: &[ValType]) -> Option<BlockType> {
    match results {
        [] => Some(BlockType::Empty),
        [only] => Some(BlockType::Type(*only)),
        _ => None,
    }
}

/// Appends `callee` to `caller`, as a block that takes its arguments from the stack.
///
/// All that is inlined in one caller shares the `spare_locals`, known as the nth of each type.
fn splice<'a>(
    caller: &mut Body<'a>,
    spare_locals: &mut HashMap<(ValType, usize), u32>,
    callee: &Body<'a>,
    result: BlockType,
) {
    let mut locals = Vec::new();
    for (at, ty) in callee.locals.iter().enumerate() {
        let nth = callee.locals[..at].iter().filter(|other| *other == ty).count();
        locals.push(*spare_locals.entry((*ty, nth)).or_insert_with(|| caller.add_local(*ty)));
    }
    let code = &mut caller.code;
    for (at, (&local_index, ty)) in locals.iter().zip(&callee.locals).enumerate().rev() {
        if at >= callee.parameters {
            code.push(zero(*ty));
        }
        code.push(Operator::LocalSet { local_index });
    }

    // The callee's own `end` closes this block. Linking has refused tail calls and exceptions.
    code.push(Operator::Block { blockty: result });
    let mut depth = 0;
    for operator in &callee.code {
        let mut operator = operator.clone();
        match &mut operator {
            Operator::LocalGet { local_index }
            | Operator::LocalSet { local_index }
            | Operator::LocalTee { local_index } => *local_index = locals[*local_index as usize],
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => depth += 1,
            Operator::End => depth = u32::saturating_sub(depth, 1),
            Operator::Return => operator = Operator::Br { relative_depth: depth },
            _ => {}
        }
        code.push(operator);
    }
}

/// What a local starts as.
fn zero(ty: ValType) -> Operator<'static> {
    match ty {
        ValType::I32 => Operator::I32Const { value: 0 },
        ValType::I64 => Operator::I64Const { value: 0 },
        ValType::F32 => Operator::F32Const { value: 0f32.into() },
        ValType::F64 => Operator::F64Const { value: 0f64.into() },
        // The pinned libraries have no others. Should that change, the module fails validation.
        ValType::V128 | ValType::Ref(_) => Operator::I32Const { value: 0 },
    }
}
