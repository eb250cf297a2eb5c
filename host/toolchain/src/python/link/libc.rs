//! The pinned wasi-libc's table of descriptors.

use wasm_encoder::InstructionSink;

use super::Result;
use super::wrap::{Wrapped, at};

// Fields of an entry.
pub(super) const FILE: u32 = 0;
const METHODS: u32 = 4;
/// The method that only files and directories have.
const GET_FILE: u32 = 20;

/// Sets the local `entry` for the local `descriptor`, or leaves the block unless that is a file's
/// or a directory's.
pub(super) fn find_file(
    code: &mut InstructionSink,
    wrapped: &Wrapped,
    descriptor: u32,
    entry: u32,
) -> Result<()> {
    code.local_get(descriptor).call(wrapped.function("descriptor_table_get_ref")?);
    code.local_tee(entry).i32_eqz().br_if(0);
    code.local_get(entry).i32_load(at(METHODS)).i32_load(at(GET_FILE)).i32_eqz().br_if(0);
    Ok(())
}
