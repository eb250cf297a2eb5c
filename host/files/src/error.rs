//! Why a file operation failed, in the words that a guest gets.

use std::{fmt, io};

use neuron_core::{Error, ErrorClass, text};
use rustix::io::Errno;

use crate::grant::Access;
use crate::identity::Alias;

/// The result of a guest's file operation.
pub type FileResult<T> = Result<T, FileError>;

/// A failed file operation, which the guest may handle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    /// What the guest matches on.
    pub kind: FileErrorKind,
    /// What the call ends with if the guest gives up.
    pub error: Error,
}

/// The kinds of failure that a guest can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileErrorKind {
    /// The manifest or the floor does not permit it.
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
    Invalid(String),
    /// The machine's own answer about the user's files.
    Os(io::Error),
    /// Trouble with the staging area, which is not the neuron's doing.
    Staging(io::Error),
    /// The file is no longer the one that the call began to change.
    Replaced,
    /// A limit on staged changes.
    Exhausted(String),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        cause.downcast::<Alias>().map_or_else(Self::Os, |alias| Self::Forbidden(alias.to_string()))
    }
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Os(errno.into())
    }
}

impl Fault {
    /// For a path that is to become a grant.
    pub fn unusable(self, spelled: &str) -> Error {
        self.during("use the path", spelled).error.with_class(ErrorClass::Usage)
    }

    pub fn during(self, verb: &str, spelled: &str) -> FileError {
        use FileErrorKind::{Invalid, Io, Refused};
        let (kind, error) = match self {
            Self::Ungranted(access, path) => (
                Refused,
                Error::new(ErrorClass::Capability, format!("no `{access}` capability covers it"))
                    .hint(format!("add `{access}:{path}` to `capabilities` in manifest.yaml")),
            ),
            Self::Forbidden(rule) => (
                Refused,
                Error::new(ErrorClass::Forbidden, format!("it is forbidden: {rule}"))
                    .hint("no capability or approval opens a forbidden path; use another one"),
            ),
            Self::Invalid(why) => (Invalid, Error::new(ErrorClass::Neuron, why)),
            Self::Os(cause) => ordinary(&cause),
            Self::Staging(cause) => (Io, Error::host(format!("staging failed: {cause}"))),
            Self::Replaced => (
                Io,
                Error::new(ErrorClass::Conflict, "something else changed it during this call")
                    .hint("call again"),
            ),
            Self::Exhausted(limit) => {
                (Io, Error::new(ErrorClass::Write, limit).hint("split the work over several calls"))
            }
        };
        let path = text::excerpt(spelled, 512);
        FileError { kind, error: error.at(format_args!("cannot {verb} `{path}`")) }
    }
}

fn ordinary(cause: &io::Error) -> (FileErrorKind, Error) {
    use FileErrorKind as Kind;
    use io::ErrorKind as Os;
    let error = |message: &str| Error::new(ErrorClass::Neuron, message);
    match cause.kind() {
        Os::NotFound => (Kind::NotFound, error("no such file or directory")),
        Os::AlreadyExists => (Kind::AlreadyExists, error("it already exists")),
        Os::NotADirectory => (Kind::NotADirectory, error("not a directory")),
        Os::IsADirectory => (Kind::IsADirectory, error("it is a directory")),
        Os::DirectoryNotEmpty => (Kind::NotEmpty, error("the directory is not empty")),
        Os::PermissionDenied => (Kind::Permission, error("the operating system denies it")),
        Os::ReadOnlyFilesystem => (Kind::Permission, error("the file system is read-only")),
        Os::CrossesDevices => (
            Kind::Io,
            error("the target is on another file system").hint("copy the file, then remove it"),
        ),
        _ => (Kind::Io, error(&cause.to_string())),
    }
}
