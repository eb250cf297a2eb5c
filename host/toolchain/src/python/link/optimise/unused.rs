//! Empties the functions that nothing calls, so that no time goes into compiling them.

use wasmparser::{ElementItems, ExternalKind, Operator};

use super::super::Result;
use super::super::module::all;
use super::Functions;

/// The sandbox finds this function by its name, and calls it before it takes a snapshot.
const CALLED_BY_NAME: &str = "__wasilibc_reset_preopens";

pub(super) fn empty(functions: &mut Functions) -> Result<()> {
    let module = functions.module;
    let exported = module.exports.iter().filter(|export| export.kind == ExternalKind::Func);
    let named = module.function_names.iter().filter(|(_, name)| **name == CALLED_BY_NAME);
    let mut pending: Vec<_> = exported.map(|it| it.index).chain(named.map(|it| *it.0)).collect();
    for element in &module.elements {
        if let ElementItems::Functions(items) = &element.items {
            pending.extend(all(items.clone())?);
        }
    }

    let mut is_used = vec![false; functions.bodies.len()];
    while let Some(index) = pending.pop() {
        if let Some(place) = functions.place(index).filter(|place| !is_used[*place]) {
            is_used[place] = true;
            pending.extend(functions.bodies[place].callees());
        }
    }
    for (body, _) in functions.bodies.iter_mut().zip(is_used).filter(|(_, is_used)| !is_used) {
        body.code = vec![Operator::Unreachable, Operator::End];
    }
    Ok(())
}
