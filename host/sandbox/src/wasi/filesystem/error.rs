//! A file operation's failure, as WASI's code and as a number.

use neuron_core::{Error, ErrorClass, text};
use neuron_files::ErrorCode;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode as WasiCode;

use crate::bindings::system::OsError;
use crate::state::State;
use crate::{CtxError, ErrorKind, Reply};

/// How many denials the guest can ask about.
const REMEMBERED_DENIALS: usize = 16;

pub(crate) type Outcome<T> = Result<T, Failed>;

pub(crate) enum Failed {
    /// The guest misused a descriptor, and the view was not asked.
    Misuse(ErrorCode),
    /// The view's answer.
    Answer(ErrorCode, Box<OsError>),
    /// The call is over.
    Fatal(wasmtime::Error),
}

impl From<ErrorCode> for Failed {
    fn from(code: ErrorCode) -> Self {
        Self::Misuse(code)
    }
}

impl From<wasmtime::Error> for Failed {
    fn from(cause: wasmtime::Error) -> Self {
        Self::Fatal(cause)
    }
}

impl From<Error> for Failed {
    fn from(cause: Error) -> Self {
        Self::Fatal(cause.into())
    }
}

impl From<ResourceTableError> for Failed {
    fn from(cause: ResourceTableError) -> Self {
        Self::Fatal(cause.into())
    }
}

impl State {
    /// Gives a failure its id. WASI carries only a code, so a denial is kept for the guest to ask,
    /// and so is the latest missing path that has a hint.
    pub(super) fn settle<T>(&mut self, path: &str, reply: Reply<T>) -> Outcome<T> {
        let code = reply.as_ref().err().map_or(ErrorCode::Io, code_of);
        self.errors.deliver(reply).map_err(|error| {
            let path = text::excerpt(path, neuron_files::limits::MAX_PATH_BYTES).into_owned();
            let failed = OsError { errno: translate(code).1, path, error };
            if code == ErrorCode::Access {
                self.filesystem.denials.truncate(REMEMBERED_DENIALS - 1);
                self.filesystem.denials.push_front(failed.clone());
            } else if code == ErrorCode::NoEntry && failed.error.hint.is_some() {
                // Put the missing path last, because guests take the first entry for the latest
                // denial.
                self.filesystem.denials.retain(|kept| kept.errno != failed.errno);
                self.filesystem.denials.push_back(failed.clone());
            }
            Failed::Answer(code, Box::new(failed))
        })
    }

    /// An outcome as `neuron:host/system` returns it.
    pub(crate) fn with_errno<T>(
        &mut self,
        outcome: Outcome<T>,
    ) -> wasmtime::Result<Result<T, OsError>> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(Failed::Answer(_, failed)) => Ok(Err(*failed)),
            Err(Failed::Fatal(cause)) => Err(cause),
            Err(Failed::Misuse(code)) => {
                let error = Error::new(ErrorClass::Neuron, translate(code).0.name());
                let failed =
                    CtxError { code: Some(code), ..CtxError::new(ErrorKind::Invalid, error) };
                let settled = self.settle("", Err(failed));
                self.with_errno(settled)
            }
        }
    }
}

/// An outcome as WASI returns it.
pub(crate) fn for_wasi<T>(outcome: Outcome<T>) -> wasmtime::Result<Result<T, WasiCode>> {
    Ok(with_code(outcome)?.map_err(|code| translate(code).0))
}

/// An outcome as `neuron:host/c-library` returns it.
pub(crate) fn for_c<T>(outcome: Outcome<T>) -> wasmtime::Result<Result<T, u8>> {
    Ok(with_code(outcome)?.map_err(|code| translate(code).2))
}

fn with_code<T>(outcome: Outcome<T>) -> wasmtime::Result<Result<T, ErrorCode>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Failed::Misuse(code) | Failed::Answer(code, _)) => Ok(Err(code)),
        Err(Failed::Fatal(cause)) => Err(cause),
    }
}

/// An error in a recording of format 1 has only its kind.
fn code_of(failed: &CtxError) -> ErrorCode {
    failed.code.unwrap_or(match failed.kind {
        ErrorKind::Refused | ErrorKind::Permission => ErrorCode::Access,
        ErrorKind::NotFound => ErrorCode::NoEntry,
        ErrorKind::AlreadyExists => ErrorCode::Exist,
        ErrorKind::NotADirectory => ErrorCode::NotDirectory,
        ErrorKind::IsADirectory => ErrorCode::IsDirectory,
        ErrorKind::NotEmpty => ErrorCode::NotEmpty,
        ErrorKind::Invalid => ErrorCode::Invalid,
        _ => ErrorCode::Io,
    })
}

/// WASI's code, Linux's number and wasi-libc's. A guest gets Linux's on every host, so that it
/// behaves alike everywhere.
fn translate(code: ErrorCode) -> (WasiCode, u32, u8) {
    match code {
        ErrorCode::NotPermitted => (WasiCode::NotPermitted, 1, 63),
        ErrorCode::NoEntry => (WasiCode::NoEntry, 2, 44),
        ErrorCode::Io => (WasiCode::Io, 5, 29),
        ErrorCode::BadDescriptor => (WasiCode::BadDescriptor, 9, 8),
        ErrorCode::Again => (WasiCode::WouldBlock, 11, 6),
        ErrorCode::Access => (WasiCode::Access, 13, 2),
        ErrorCode::Busy => (WasiCode::Busy, 16, 10),
        ErrorCode::Exist => (WasiCode::Exist, 17, 20),
        ErrorCode::CrossDevice => (WasiCode::CrossDevice, 18, 75),
        ErrorCode::NotDirectory => (WasiCode::NotDirectory, 20, 54),
        ErrorCode::IsDirectory => (WasiCode::IsDirectory, 21, 31),
        ErrorCode::Invalid => (WasiCode::Invalid, 22, 28),
        ErrorCode::FileTooLarge => (WasiCode::FileTooLarge, 27, 22),
        ErrorCode::InsufficientSpace => (WasiCode::InsufficientSpace, 28, 51),
        ErrorCode::ReadOnly => (WasiCode::ReadOnly, 30, 69),
        ErrorCode::NameTooLong => (WasiCode::NameTooLong, 36, 37),
        ErrorCode::NotEmpty => (WasiCode::NotEmpty, 39, 55),
        ErrorCode::Loop => (WasiCode::Loop, 40, 32),
        ErrorCode::Unsupported => (WasiCode::Unsupported, 95, 58),
    }
}
