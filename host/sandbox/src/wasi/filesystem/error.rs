//! A file operation's failure, as WASI's code and as Linux's number.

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
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Failed::Misuse(code) | Failed::Answer(code, _)) => Ok(Err(translate(code).0)),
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

/// The numbers are Linux's on every host, so that a guest behaves alike everywhere.
fn translate(code: ErrorCode) -> (WasiCode, u32) {
    match code {
        ErrorCode::NotPermitted => (WasiCode::NotPermitted, 1),
        ErrorCode::NoEntry => (WasiCode::NoEntry, 2),
        ErrorCode::Io => (WasiCode::Io, 5),
        ErrorCode::BadDescriptor => (WasiCode::BadDescriptor, 9),
        ErrorCode::Again => (WasiCode::WouldBlock, 11),
        ErrorCode::Access => (WasiCode::Access, 13),
        ErrorCode::Busy => (WasiCode::Busy, 16),
        ErrorCode::Exist => (WasiCode::Exist, 17),
        ErrorCode::CrossDevice => (WasiCode::CrossDevice, 18),
        ErrorCode::NotDirectory => (WasiCode::NotDirectory, 20),
        ErrorCode::IsDirectory => (WasiCode::IsDirectory, 21),
        ErrorCode::Invalid => (WasiCode::Invalid, 22),
        ErrorCode::FileTooLarge => (WasiCode::FileTooLarge, 27),
        ErrorCode::InsufficientSpace => (WasiCode::InsufficientSpace, 28),
        ErrorCode::ReadOnly => (WasiCode::ReadOnly, 30),
        ErrorCode::NameTooLong => (WasiCode::NameTooLong, 36),
        ErrorCode::NotEmpty => (WasiCode::NotEmpty, 39),
        ErrorCode::Loop => (WasiCode::Loop, 40),
        ErrorCode::Unsupported => (WasiCode::Unsupported, 95),
    }
}
