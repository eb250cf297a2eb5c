//! Answers `stat` without running the hooks of `neuron_guest/system/metadata.py`.

use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Function, ValType};

use crate::python::link::Result;
use crate::python::link::libc::{OWNER, STAT_BYTES};
use crate::python::link::wrap::{Wrapped, Writer, at};

/// libc turns each path into one that is relative to this descriptor, which is `/`.
const ROOT: i32 = 3;
const AT_SYMLINK_NOFOLLOW: i32 = 1;

// The host's answer: whether it failed, and then the address of its bytes or the error's number.
const HAS_FAILED: u32 = 0;
const PAYLOAD: u32 = 4;

pub(super) fn shortcuts() -> [(String, Writer); 2] {
    [
        ("__wasilibc_nocwd_fstatat".into(), Box::new(ask_host)),
        ("_pystat_fromstructstat".into(), Box::new(pass_if_complete)),
    ]
}

fn ask_host(wrapped: &Wrapped) -> Result<Function> {
    let [directory, path, stat, flags, bytes] = [0, 1, 2, 3, 4];
    let mut function = Function::new([(1, ValType::I32)]);
    let code = &mut function.instructions();

    code.local_get(directory).i32_const(ROOT).i32_eq().if_(Empty);
    code.local_get(path).local_get(path).call(wrapped.function("strlen")?);
    code.local_get(flags).i32_const(AT_SYMLINK_NOFOLLOW).i32_and().i32_eqz();
    // The answer goes to `stat` at first.
    code.local_get(stat).call(wrapped.function("stat-path")?);

    code.local_get(stat).i32_load8_u(at(HAS_FAILED)).if_(Empty);
    code.call(wrapped.function("__errno_location")?);
    code.local_get(stat).i32_load8_u(at(PAYLOAD)).i32_store(at(0)).i32_const(-1).return_().end();
    code.local_get(stat).local_get(stat).i32_load(at(PAYLOAD)).local_tee(bytes);
    code.i32_const(STAT_BYTES).memory_copy(0, 0);
    code.local_get(bytes).call(wrapped.function("free")?).i32_const(0).return_().end();

    wrapped.pass_on(code).end();
    Ok(function)
}

/// The hook completes what WASI's `fstat` gave, which has no owner.
fn pass_if_complete(wrapped: &Wrapped) -> Result<Function> {
    let [module, stat] = [0, 1];
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.local_get(stat).i32_load(at(OWNER)).if_(Empty);
    code.local_get(module).local_get(stat).call(wrapped.unwrapped).return_().end();
    wrapped.pass_on(code).end();
    Ok(function)
}
