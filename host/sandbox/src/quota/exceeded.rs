//! The error for each limit.

use std::time::Duration;

use neuron_core::{Error, ErrorClass};

use super::{
    MAX_DEPTH, MAX_HANDLES, MAX_OPEN_FILES, MAX_TABLE_ELEMENTS, MAX_TASKS, MAX_TRANSFER_BYTES,
};

pub(crate) fn wall_time(limit: Duration) -> Error {
    let message = format!("the call ran past its wall time of {}", seconds(limit));
    quota(ErrorClass::WallTime, message, "do less in one call", "wall_time_s")
}

pub(crate) fn cpu_time(limit: Duration) -> Error {
    let message = format!("the call used up its CPU time of {}", seconds(limit));
    quota(ErrorClass::CpuTime, message, "look for an endless loop", "cpu_time_s")
}

pub(crate) fn fuel(limit: u64) -> Error {
    let message = format!("the call used up its fuel of {limit}");
    quota(ErrorClass::Fuel, message, "look for an endless loop", "fuel")
}

pub(crate) fn memory(wanted: u64, limit: u64) -> Error {
    let (wanted, limit) = (size(wanted), size(limit));
    let message = format!("the call needs {wanted} of memory, more than its {limit}");
    quota(ErrorClass::Memory, message, "process data piece by piece", "ram_mb")
}

pub(crate) fn memory_unavailable(cause: &wasmtime::Error) -> Error {
    Error::new(ErrorClass::Memory, format!("the call's memory cannot grow: {cause:#}"))
        .hint("process data piece by piece")
}

pub(crate) fn exceptions() -> Error {
    let message = "the exceptions that the call holds do not fit in its memory".to_owned();
    quota(ErrorClass::Memory, message, "keep fewer of them", "ram_mb")
}

pub(crate) fn table() -> Error {
    let message = format!("a table grew past {MAX_TABLE_ELEMENTS} elements");
    Error::new(ErrorClass::Memory, message).hint("look for a loop that grows a table")
}

pub(crate) fn output(limit: u64) -> Error {
    let message = format!("result, prints and logs together exceed {}", size(limit));
    quota(ErrorClass::Output, message, "return and print less", "max_stdout_kb")
}

pub(crate) fn transfer() -> Error {
    let limit = size(MAX_TRANSFER_BYTES as u64);
    let message = format!("the neuron passed more than {limit} to the host at once");
    Error::new(ErrorClass::Output, message).hint("return less, and write files in pieces")
}

pub(crate) fn randomness() -> Error {
    let limit = size(MAX_TRANSFER_BYTES as u64);
    let message = format!("the neuron asked for more than {limit} of random bytes at once");
    Error::new(ErrorClass::Memory, message).hint("ask for them in pieces")
}

pub(crate) fn write(limit: u64) -> Error {
    let message = format!("writes to files and kv together exceed {}", size(limit));
    quota(ErrorClass::Write, message, "write less", "max_write_mb")
}

pub(crate) fn depth() -> Error {
    Error::new(ErrorClass::Depth, format!("calls nest more than {MAX_DEPTH} deep"))
        .hint("look for neurons that call each other in a cycle")
}

pub(crate) fn open_files() -> Error {
    let message = format!("more than {MAX_OPEN_FILES} files and walks are open at once");
    Error::new(ErrorClass::Handles, message).hint("close each file before opening the next")
}

pub(crate) fn tasks() -> Error {
    let message = format!("more than {MAX_TASKS} requests and calls are open at once");
    Error::new(ErrorClass::Handles, message).hint("close each response once it has been read")
}

pub(crate) fn handles() -> Error {
    let message = format!("the neuron holds more than {MAX_HANDLES} handles");
    Error::new(ErrorClass::Handles, message).hint("drop streams and timers after use")
}

pub(crate) fn stack() -> Error {
    Error::new(ErrorClass::Stack, "the call ran out of stack")
        .hint("look for endless recursion, or turn deep recursion into a loop")
}

fn quota(class: ErrorClass, message: String, advice: &str, key: &str) -> Error {
    Error::new(class, message).hint(format!("{advice}, or raise `quotas.{key}` in manifest.yaml"))
}

fn seconds(time: Duration) -> String {
    format!("{} s", time.as_micros() as f64 / 1e6)
}

fn size(bytes: u64) -> String {
    let in_unit = |shift: u32| (bytes as f64 / f64::from(1 << shift) * 100.0).round() / 100.0;
    match bytes {
        0..1024 => format!("{bytes} bytes"),
        1024..0x10_0000 => format!("{} KiB", in_unit(10)),
        _ => format!("{} MiB", in_unit(20)),
    }
}
