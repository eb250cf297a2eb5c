//! Rewrites a function's body for the merged module.

use wasm_encoder::{BlockType, Encode, Instruction};
use wasmparser::{BinaryReader, FunctionBody, Operator};

use super::graph::{Instance, Item};
use super::merge::Layout;
use super::{Result, unsupported};

/// The globals that an instance's code assigns to.
pub(super) fn assigned_globals(instance: &Instance) -> Result<Vec<Item>> {
    let mut assigned = Vec::new();
    for body in instance.module.live_bodies() {
        for operator in body.get_operators_reader()? {
            if let Operator::GlobalSet { global_index } = operator? {
                assigned.push(instance.scope.globals[global_index as usize]);
            }
        }
    }
    Ok(assigned)
}

/// `body` with its indices translated. `types` maps the instance's type indices.
pub(super) fn relocate(
    body: &[u8],
    instance: &Instance,
    types: &[u32],
    layout: &Layout,
) -> Result<Vec<u8>> {
    let (mut relocated, mut copied) = (Vec::with_capacity(body.len()), 0);
    let mut operators = FunctionBody::new(BinaryReader::new(body, 0)).get_operators_reader()?;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        if let Some(instruction) = translate(operator, instance, types, layout)? {
            relocated.extend_from_slice(&body[copied..start]);
            instruction.encode(&mut relocated);
            copied = operators.original_position();
        }
    }
    relocated.extend_from_slice(&body[copied..]);
    Ok(relocated)
}

/// None for an operator that holds no index, or only that of the one memory.
fn translate(
    operator: Operator,
    Instance { scope, .. }: &Instance,
    types: &[u32],
    layout: &Layout,
) -> Result<Option<Instruction<'static>>> {
    use wasmparser::BlockType::FuncType;
    let block = |ty: u32| BlockType::FunctionType(types[ty as usize]);
    Ok(Some(match operator {
        Operator::Call { function_index } => {
            Instruction::Call(layout.index(scope.functions[function_index as usize]))
        }
        Operator::CallIndirect { type_index, table_index } => Instruction::CallIndirect {
            type_index: types[type_index as usize],
            table_index: layout.index(scope.tables[table_index as usize]),
        },
        Operator::GlobalGet { global_index } => {
            let global = scope.globals[global_index as usize];
            match layout.constant(global) {
                Some(value) => Instruction::I32Const(value),
                None => Instruction::GlobalGet(layout.index(global)),
            }
        }
        Operator::GlobalSet { global_index } => {
            Instruction::GlobalSet(layout.index(scope.globals[global_index as usize]))
        }
        Operator::Block { blockty: FuncType(ty) } => Instruction::Block(block(ty)),
        Operator::Loop { blockty: FuncType(ty) } => Instruction::Loop(block(ty)),
        Operator::If { blockty: FuncType(ty) } => Instruction::If(block(ty)),
        Operator::ReturnCall { .. }
        | Operator::ReturnCallIndirect { .. }
        | Operator::CallRef { .. }
        | Operator::ReturnCallRef { .. }
        | Operator::RefFunc { .. }
        | Operator::MemoryInit { .. }
        | Operator::DataDrop { .. }
        | Operator::ElemDrop { .. }
        | Operator::TableInit { .. }
        | Operator::TableCopy { .. }
        | Operator::TableFill { .. }
        | Operator::TableGet { .. }
        | Operator::TableSet { .. }
        | Operator::TableGrow { .. }
        | Operator::TableSize { .. }
        | Operator::TryTable { .. } => return unsupported(operator),
        _ => return Ok(None),
    }))
}
