//! The WebAssembly engine, its quotas and the guest's `ctx`.
//!
//! An [`Engine`] loads a component, or a script by way of an [`Interpreter`], into a [`Program`].
//! Each [`Program::run`] is a fresh instance under an [`Allowance`]. It reaches files through a
//! [`neuron_files::View`], and everything else through [`Services`].

mod alarm;
mod bindings;
mod clock;
mod command;
mod ctx;
mod engine;
mod failure;
mod files;
mod instance;
mod interpreter;
mod process;
mod program;
mod quota;
mod services;
mod state;
mod tape;
mod tasks;
mod wasi;

pub use bindings::neuron::host::types::ErrorKind;
pub use clock::CallClock;
pub use engine::{Engine, EngineOptions, MAX_COMPONENT_BYTES, compile_main};
pub use files::{step, until_done};
pub use instance::kept::{KeptInterpreter, MAX_KEPT_INTERPRETERS};
pub use interpreter::Interpreter;
pub use process::{Process, check_time_zone};
pub use program::{Call, Entry, Finished, Program};
pub use quota::{
    Allowance, Level, Log, MAX_DEPTH, MAX_OPEN_FILES, MAX_OVERLAPPING_INSTANCES, MAX_TASKS,
    MAX_TRANSFER_BYTES, Usage,
};
pub use services::{
    Callee, CtxError, Fork, HttpRequest, HttpResponse, NoServices, Pending, Reply, Services,
    StreamedBody, StreamedResponse,
};
pub use tape::{MAX_TAPE_BYTES, Tape, Taping};
