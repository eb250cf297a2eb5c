//! Rewrites a function's body for the merged module.

use wasm_encoder::{BlockType, Encode, Instruction, InstructionSink};
use wasmparser::{FunctionBody, Operator};

use super::graph::{Instance, Item};
use super::merge::Layout;
use super::{Result, unsupported};

/// CPython stops a recursion when the stack in its memory runs low. These functions use little of
/// that stack, so deeply nested objects would overflow the native one first. Each takes this many
/// more bytes while it calls through a pointer.
const EXTRA_FRAMES: [(&str, i32); 2] = [("_Py_Dealloc", 256), ("PyObject_Repr", 64)];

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
    body: &FunctionBody,
    name: Option<&str>,
    instance: &Instance,
    types: &[u32],
    layout: &Layout,
) -> Result<Vec<u8>> {
    let bytes = instance.module.bytes;
    let mut relocated = Vec::with_capacity(body.range().len());
    let mut copied = body.range().start;
    let extra_frame = match EXTRA_FRAMES.iter().find(|(function, _)| name == Some(function)) {
        Some(&(_, bytes)) => Some((layout.index(stack_pointer(instance)?), bytes)),
        None => None,
    };
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        if let Some(instruction) = translate(operator, instance, types, layout)? {
            relocated.extend_from_slice(&bytes[copied..start]);
            match (extra_frame, &instruction) {
                (Some((pointer, frame)), Instruction::CallIndirect { .. }) => {
                    move_stack(pointer, -frame, &mut relocated);
                    instruction.encode(&mut relocated);
                    move_stack(pointer, frame, &mut relocated);
                }
                _ => instruction.encode(&mut relocated),
            }
            copied = operators.original_position();
        }
    }
    relocated.extend_from_slice(&bytes[copied..body.range().end]);
    Ok(relocated)
}

fn stack_pointer(instance: &Instance) -> Result<Item> {
    let mut imports = instance.module.imports.iter().zip(&instance.imports);
    let found = imports.find(|(import, _)| import.name == "__stack_pointer");
    Ok(*found.ok_or("CPython imports no stack pointer")?.1)
}

fn move_stack(pointer: u32, bytes: i32, code: &mut Vec<u8>) {
    InstructionSink::new(code).global_get(pointer).i32_const(bytes).i32_add().global_set(pointer);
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
