//! The structures of the pinned wasi-libc that several wrappers use.

use wasm_encoder::InstructionSink;

use super::Result;
use super::wrap::{Wrapped, at};

// Fields of `struct stat`.
pub(super) const MODE: u32 = 24;
pub(super) const OWNER: u32 = 28;
pub(super) const SIZE: u32 = 48;
pub(super) const STAT_BYTES: i32 = 144;

pub(super) const SEEK_SET: i32 = 0;
pub(super) const SEEK_CUR: i32 = 1;
pub(super) const SEEK_END: i32 = 2;

// Fields of an entry in the table of descriptors.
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
