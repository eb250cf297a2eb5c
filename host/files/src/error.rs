//! Why a file operation failed, in the words that a guest gets.

use std::{fmt, io};

use neuron_core::{Error, ErrorClass, text};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::grant::Access;
use crate::identity::Alias;

/// The result of a guest's file operation.
pub type FileResult<T> = Result<T, FileError>;

/// A failed file operation, which the guest may handle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    /// What the guest matches on.
    pub kind: FileErrorKind,
    /// The error that Linux would give.
    pub code: ErrorCode,
    /// What the call ends with if the guest gives up.
    pub error: Error,
}

/// The kinds of failure that a guest can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileErrorKind {
    /// No capability covers the path, it is forbidden, or its bytes would mislead.
    Refused,
    /// The path or one of its parents is missing.
    NotFound,
    /// Something is there already.
    AlreadyExists,
    /// A directory was needed.
    NotADirectory,
    /// A file was needed.
    IsADirectory,
    /// The directory has entries.
    NotEmpty,
    /// The operating system denied it.
    Permission,
    /// The arguments make no sense.
    Invalid,
    /// Anything else.
    Io,
}

/// A failure as a POSIX error, under the names that WASI uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    /// `EACCES`, which is also the code of every refusal.
    Access,
    /// `EAGAIN`: the operation is unfinished, so repeat it. See [`View::in_steps`](crate::View::in_steps).
    Again,
    /// `EBADF`.
    BadDescriptor,
    /// `EBUSY`.
    Busy,
    /// `EXDEV`.
    CrossDevice,
    /// `EEXIST`.
    Exist,
    /// `EFBIG`.
    FileTooLarge,
    /// `ENOSPC`.
    InsufficientSpace,
    /// `EINVAL`.
    Invalid,
    /// `EIO`, and any error without a code of its own here.
    Io,
    /// `EISDIR`.
    IsDirectory,
    /// `ELOOP`.
    Loop,
    /// `ENAMETOOLONG`.
    NameTooLong,
    /// `ENOENT`.
    NoEntry,
    /// `ENOTDIR`.
    NotDirectory,
    /// `ENOTEMPTY`.
    NotEmpty,
    /// `EPERM`.
    NotPermitted,
    /// `EROFS`.
    ReadOnly,
    /// `ENOTSUP`.
    Unsupported,
}

impl ErrorCode {
    fn of(errno: Errno) -> Self {
        match errno {
            Errno::ACCESS => Self::Access,
            Errno::AGAIN => Self::Again,
            Errno::BADF => Self::BadDescriptor,
            Errno::BUSY => Self::Busy,
            Errno::XDEV => Self::CrossDevice,
            Errno::EXIST => Self::Exist,
            Errno::FBIG => Self::FileTooLarge,
            Errno::NOSPC => Self::InsufficientSpace,
            Errno::INVAL => Self::Invalid,
            Errno::ISDIR => Self::IsDirectory,
            Errno::LOOP => Self::Loop,
            Errno::NAMETOOLONG => Self::NameTooLong,
            Errno::NOENT => Self::NoEntry,
            Errno::NOTDIR => Self::NotDirectory,
            Errno::NOTEMPTY => Self::NotEmpty,
            Errno::PERM => Self::NotPermitted,
            Errno::ROFS => Self::ReadOnly,
            Errno::NOTSUP => Self::Unsupported,
            _ => Self::Io,
        }
    }

    fn kind(self) -> FileErrorKind {
        match self {
            Self::NoEntry => FileErrorKind::NotFound,
            Self::Exist => FileErrorKind::AlreadyExists,
            Self::NotDirectory => FileErrorKind::NotADirectory,
            Self::IsDirectory => FileErrorKind::IsADirectory,
            Self::NotEmpty => FileErrorKind::NotEmpty,
            Self::Access | Self::NotPermitted | Self::ReadOnly => FileErrorKind::Permission,
            Self::BadDescriptor | Self::FileTooLarge | Self::Invalid | Self::NameTooLong => {
                FileErrorKind::Invalid
            }
            _ => FileErrorKind::Io,
        }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for FileError {}

impl From<FileError> for Error {
    fn from(failure: FileError) -> Self {
        failure.error
    }
}

/// A failure that does not yet name its operation and path.
#[derive(Debug)]
pub(crate) enum Fault {
    /// No grant gives this access; the text is the path as a manifest would write it.
    Ungranted(Access, String),
    Forbidden(String),
    /// A hard-linked file that may be a forbidden one. There are too many forbidden files to check.
    Unverified,
    /// A link that would lead to this path, outside the grants.
    LinkLeaves(String),
    Invalid(String),
    /// An ordinary error that needs more words than its code has.
    Explained(Errno, String),
    /// The path is missing, but this one looks the same.
    NearMiss(String),
    /// The machine's own answer about the user's files.
    Os(io::Error),
    /// Trouble with the staging area, which is not the neuron's doing.
    Staging(io::Error),
    /// Another program is in the way.
    Conflict(&'static str),
    /// A database was opened as a plain file, but some of its rows are only in its write-ahead log.
    BehindItsLog,
    /// A limit on staged changes.
    Exhausted(String),
    /// Staging more would take the disk's reserve.
    DiskFull,
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        match cause.downcast::<Alias>() {
            Ok(alias @ Alias::Certain) => Self::Forbidden(alias.to_string()),
            Ok(Alias::Possible) => Self::Unverified,
            Err(cause) => Self::Os(cause),
        }
    }
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Os(errno.into())
    }
}

impl Fault {
    /// The file is no longer the one that the call began to use.
    pub const REPLACED: Self = Self::Conflict("something else changed it during this call");

    pub fn is(&self, errno: Errno) -> bool {
        matches!(self, Self::Os(cause) if Errno::from_io_error(cause) == Some(errno))
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Ungranted(..) | Self::Forbidden(_))
    }

    /// For a path that is to become a grant.
    pub fn unusable(self, spelled: &str) -> Error {
        self.during("use the path", spelled).error.with_class(ErrorClass::Usage)
    }

    pub fn during(self, verb: &str, spelled: &str) -> FileError {
        // Report this as a refusal, the only kind whose message a guest's `open` passes on.
        let needs_words = matches!(self, Self::BehindItsLog);
        let (code, error) = self.describe();
        let kind = match error.class {
            _ if needs_words => FileErrorKind::Refused,
            ErrorClass::Capability | ErrorClass::Forbidden => FileErrorKind::Refused,
            _ => code.kind(),
        };
        let path = text::excerpt(spelled, 512);
        FileError { kind, code, error: error.at(format_args!("cannot {verb} `{path}`")) }
    }

    fn describe(self) -> (ErrorCode, Error) {
        match self {
            Self::Ungranted(access, path) => (
                ErrorCode::Access,
                Error::new(ErrorClass::Capability, format!("no `{access}` capability covers it"))
                    .hint(format!("add `{access}:{path}` to `capabilities` in manifest.yaml")),
            ),
            Self::Forbidden(rule) => (
                ErrorCode::Access,
                Error::new(ErrorClass::Forbidden, format!("it is forbidden: {rule}"))
                    .hint("no capability or approval opens a forbidden path; use another one"),
            ),
            Self::Unverified => (
                ErrorCode::Access,
                Error::new(ErrorClass::Forbidden, Alias::Possible.to_string())
                    .hint("copy the file, or take the largest folder off the `forbidden` list"),
            ),
            Self::LinkLeaves(path) => (
                ErrorCode::Access,
                Error::new(ErrorClass::Capability, "a link would lead outside the capabilities")
                    .hint(format!("add `fs-read:{path}` to `capabilities` in manifest.yaml")),
            ),
            Self::Invalid(why) => (ErrorCode::Invalid, Error::new(ErrorClass::Neuron, why)),
            Self::Explained(errno, why) => {
                (ErrorCode::of(errno), Error::new(ErrorClass::Neuron, why))
            }
            Self::NearMiss(path) => {
                let (code, error) = ordinary(&Errno::NOENT.into());
                let hint = format!(
                    "`{}` exists, and differs only in Unicode form or kind of space",
                    path.escape_default()
                );
                (code, error.hint(hint))
            }
            Self::Os(cause) => ordinary(&cause),
            Self::Staging(cause) => {
                (ErrorCode::Io, Error::host(format!("staging failed: {cause}")))
            }
            Self::Conflict(why) => {
                (ErrorCode::Busy, Error::new(ErrorClass::Conflict, why).hint("call again"))
            }
            Self::BehindItsLog => (
                ErrorCode::Access,
                Error::new(
                    ErrorClass::Neuron,
                    "the database has rows in its `-wal` file, which a checkpoint cannot move \
                     here; copy it with `Connection.backup`",
                )
                .hint("use `source.backup(sqlite3.connect(target))`, or `VACUUM INTO`"),
            ),
            Self::Exhausted(limit) => (
                ErrorCode::InsufficientSpace,
                Error::new(ErrorClass::Write, limit).hint("split the work over several calls"),
            ),
            Self::DiskFull => (
                ErrorCode::InsufficientSpace,
                Error::new(ErrorClass::Write, "the workspace's disk is nearly full")
                    .hint("free some space on it"),
            ),
        }
    }
}

fn ordinary(cause: &io::Error) -> (ErrorCode, Error) {
    let code = Errno::from_io_error(cause).map_or(ErrorCode::Io, ErrorCode::of);
    let error = |message: &str| Error::new(ErrorClass::Neuron, message);
    let error = match code {
        ErrorCode::NoEntry => error("no such file or directory"),
        ErrorCode::Exist => error("it already exists"),
        ErrorCode::NotDirectory => error("not a directory"),
        ErrorCode::IsDirectory => error("it is a directory"),
        ErrorCode::NotEmpty => error("the directory is not empty"),
        ErrorCode::Access | ErrorCode::NotPermitted => error("the operating system denies it"),
        ErrorCode::ReadOnly => error("the file system is read-only"),
        ErrorCode::CrossDevice => {
            error("the target is on another file system").hint("copy the file, then remove it")
        }
        _ => error(&cause.to_string()),
    };
    (code, error)
}
