//! From the ways a guest can end badly to the one error that its call reports.

use std::collections::VecDeque;

use neuron_core::{Error, ErrorClass, text};
use wasmtime::component::ResourceTableError;
use wasmtime::{GcHeapOutOfMemory, PoolConcurrencyLimitError, Trap, WasmBacktrace};

use crate::bindings::types::{self, Failure, FailureKind};
use crate::quota::exceeded;
use crate::{CtxError, ErrorKind, Reply};

/// How many of its latest `ctx` errors a guest can name as a cause.
const REMEMBERED_ERRORS: usize = 1024;
/// The most of a message or a hint that is kept.
const MAX_TEXT_BYTES: usize = 8 << 10;
/// Functions that a trap's message names.
const SHOWN_FRAMES: usize = 5;
/// A function that is on the stack this often is recursing.
const RECURSION_FRAMES: usize = 4;

/// The errors that a guest was given, so that it cannot claim one that it was not.
#[derive(Default)]
pub(crate) struct IssuedErrors {
    latest: VecDeque<Issued>,
}

struct Issued {
    id: u32,
    error: Error,
    /// The callee whose failure it is.
    callee: Option<String>,
}

impl IssuedErrors {
    /// The reply as the guest gets it.
    pub(crate) fn deliver<T>(&mut self, reply: Reply<T>) -> Result<T, types::Error> {
        reply.map_err(|CtxError { kind, error, .. }| {
            let id = self.latest.back().map_or(1, |last| last.id.wrapping_add(1));
            let error = clipped(error);
            if self.latest.len() == REMEMBERED_ERRORS {
                self.latest.pop_front();
            }
            self.latest.push_back(Issued { id, error: error.clone(), callee: None });
            let Error { class, message, hint } = error;
            types::Error { kind, class: class.as_str().into(), message, hint, id }
        })
    }

    /// The reply to a nested call as the guest gets it.
    pub(crate) fn deliver_from<T>(
        &mut self,
        callee: &str,
        reply: Reply<T>,
    ) -> Result<T, types::Error> {
        self.deliver(reply).inspect_err(|error| {
            if let (ErrorKind::Callee, Some(issued)) = (error.kind, self.latest.back_mut()) {
                issued.callee = Some(text::excerpt(callee, 64).into_owned());
            }
        })
    }

    /// The latest error, if it was a refusal. It is taken as the cause when a WASI program fails,
    /// since such a program cannot name one.
    pub(crate) fn latest_refusal(&self) -> Option<u32> {
        self.latest.back().filter(|last| last.error.class != ErrorClass::Neuron).map(|last| last.id)
    }

    /// The error of a guest that gave up.
    pub(crate) fn explain(&self, failure: Failure) -> Error {
        let class = match failure.kind {
            FailureKind::Neuron => ErrorClass::Neuron,
            FailureKind::Input => ErrorClass::InputSchema,
            FailureKind::Stack => ErrorClass::Stack,
        };
        let own = clipped(Error { class, message: failure.message, hint: failure.hint });
        let issued = self.latest.iter().find(|issued| Some(issued.id) == failure.cause);
        let Some(Issued { error: cause, callee, .. }) = issued else { return own };
        // The guest knows the source line, and the host what really happened.
        let message = match own.message {
            told if told.contains(&cause.message) => told,
            told if told.is_empty() => cause.message.clone(),
            told => format!("{}\n{told}", cause.message),
        };
        let error = Error { class: cause.class, message, hint: cause.hint.clone().or(own.hint) };
        match callee {
            // A person refused this call's own use of a server's tool.
            Some(callee)
                if cause.class == ErrorClass::Approval
                    && neuron_core::server_tool(callee).is_some() =>
            {
                error
            }
            Some(callee) => {
                error.with_class(inherited(cause.class)).at(format_args!("calling `{callee}`"))
            }
            None => error,
        }
    }
}

/// The error class of a call that fails because its callee did. Some classes are not passed up,
/// since they would blame the caller's own input or result, or say that it never ran and may simply
/// be sent again.
fn inherited(class: ErrorClass) -> ErrorClass {
    use ErrorClass::*;
    match class {
        InputSchema | OutputSchema | Manifest | Usage | BirthTest | Approval | Overloaded
        | Cancelled => Neuron,
        class => class,
    }
}

fn clipped(error: Error) -> Error {
    Error { class: error.class, message: clip(error.message), hint: error.hint.map(clip) }
}

/// Keeps both ends, since a traceback's point is in its last line.
fn clip(text: String) -> String {
    if text.len() <= MAX_TEXT_BYTES {
        return text;
    }
    let head = text.floor_char_boundary(MAX_TEXT_BYTES / 2);
    let tail = text.ceil_char_boundary(text.len() - MAX_TEXT_BYTES / 2);
    format!("{} … {}", &text[..head], &text[tail..])
}

/// The error of a guest that was stopped.
pub(crate) fn classify(cause: &wasmtime::Error, fuel: Option<u64>) -> Error {
    if let Some(error) = cause.downcast_ref::<Error>() {
        return error.clone();
    }
    if cause.is::<PoolConcurrencyLimitError>() {
        return Error::new(ErrorClass::Overloaded, "the host has no room for another call")
            .hint("try again shortly, with fewer calls at once");
    }
    if cause.is::<GcHeapOutOfMemory<()>>() {
        return exceeded::exceptions();
    }
    if let Some(ResourceTableError::Full) = cause.downcast_ref() {
        return exceeded::handles();
    }
    let backtrace = cause.downcast_ref::<WasmBacktrace>();
    let reason = cause.root_cause().to_string();
    match cause.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => exceeded::fuel(fuel.unwrap_or(u64::MAX)),
        Some(Trap::StackOverflow) => exceeded::stack(),
        // Compilers keep a second stack at the bottom of memory, which overflows out of bounds.
        Some(Trap::MemoryOutOfBounds) if backtrace.is_some_and(is_recursing) => exceeded::stack(),
        Some(_) => trap(reason.trim_start_matches("wasm trap: "), backtrace),
        // Wasmtime gives these two no public type. Tests hold them to their wording.
        None if reason.contains("fuel allocated for hostcalls") => exceeded::transfer(),
        None if reason.contains("handle limit exceeded") => exceeded::handles(),
        None if cause.is::<std::io::Error>() || cause.is::<rustix::io::Errno>() => {
            Error::host(format!("cannot make an instance: {cause:#}"))
        }
        None => trap(&reason, backtrace),
    }
}

fn is_recursing(backtrace: &WasmBacktrace) -> bool {
    let frames = backtrace.frames();
    frames.iter().any(|frame| {
        let same = frames.iter().filter(|other| other.func_index() == frame.func_index());
        same.count() >= RECURSION_FRAMES
    })
}

fn trap(reason: &str, backtrace: Option<&WasmBacktrace>) -> Error {
    let mut message = format!("the neuron crashed: {reason}");
    let frames = backtrace.map(WasmBacktrace::frames).unwrap_or_default();
    for name in frames.iter().filter_map(|frame| frame.func_name()).take(SHOWN_FRAMES) {
        message += &format!("\n  in `{name}`");
    }
    Error::new(ErrorClass::Trap, clip(message)).hint("see the call's logs for what it printed last")
}
