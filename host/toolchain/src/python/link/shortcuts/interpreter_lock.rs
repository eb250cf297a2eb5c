//! CPython gives up its global lock around each system call. A guest has one thread, so it can
//! keep the lock.

use wasm_encoder::Function;

use crate::python::link::Result;
use crate::python::link::wrap::{Wrapped, Writer};

/// Gives the thread's state while the lock is held, and null otherwise.
const CURRENT_THREAD: &str = "PyThreadState_GetUnchecked";

pub(super) fn shortcuts() -> [(String, Writer); 2] {
    [("PyEval_SaveThread".into(), Box::new(keep)), ("PyEval_RestoreThread".into(), Box::new(take))]
}

fn keep(wrapped: &Wrapped) -> Result<Function> {
    let mut function = Function::new([]);
    function.instructions().call(wrapped.function(CURRENT_THREAD)?).end();
    Ok(function)
}

/// The lock is free when the snapshot starts.
fn take(wrapped: &Wrapped) -> Result<Function> {
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.call(wrapped.function(CURRENT_THREAD)?).br_if(0);
    wrapped.pass_on(code).end();
    Ok(function)
}
