//! The one error type, and the classes and outcomes that every interface reports.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::words;

/// The result of anything in this project that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, written for whoever can repair it: often the model that wrote the neuron.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    /// What a program should match on.
    pub class: ErrorClass,
    /// The rule, the resource and the place.
    pub message: String,
    /// The smallest repair. Serialised as an empty string when there is none.
    #[serde(default, with = "empty_when_none")]
    pub hint: Option<String>,
}

impl Error {
    /// An error without a hint.
    pub fn new(class: ErrorClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), hint: None }
    }

    /// A fault of the host or its machine.
    pub fn host(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::Host, message)
    }

    /// A request that makes no sense.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::Usage, message)
    }

    /// A name that refers to nothing.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::NotFound, message)
    }

    /// A fault in a neuron's files.
    pub fn manifest(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::Manifest, message)
    }

    /// Adds the repair.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Puts the place where it happened before the message.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// The same error under another class.
    #[must_use]
    pub fn with_class(self, class: ErrorClass) -> Self {
        Self { class, ..self }
    }
}

/// The message; with `{:#}`, the hint too.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hint {
            Some(hint) if f.alternate() => write!(f, "{}; {hint}", self.message),
            _ => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

mod empty_when_none {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(hint: &Option<String>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(hint.as_deref().unwrap_or_default())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
        Ok(Option::<String>::deserialize(from)?.filter(|hint| !hint.is_empty()))
    }
}

/// Turns a library's error into one of class `host`.
pub trait Context<T> {
    /// Says what the host was doing, such as ``cannot read `x` ``.
    fn host_context<D: fmt::Display>(self, doing: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn host_context<D: fmt::Display>(self, doing: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| Error::host(format!("{}: {cause:#}", doing())))
    }
}

words! {
    /// How a call ended.
    Outcome, "outcome" {
        Success = "success",
        Error = "error",
        Invalid = "invalid",
        Denied = "denied",
        ApprovalRequired = "approval_required",
        Timeout = "timeout",
        QuotaExceeded = "quota_exceeded",
    }
}

impl Outcome {
    /// The command line's exit status.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Error => 1,
            Self::Invalid => 2,
            Self::Denied => 3,
            Self::ApprovalRequired => 4,
            Self::Timeout | Self::QuotaExceeded => 5,
        }
    }
}

words! {
    /// The kind of an [`Error`].
    ErrorClass, "error class" {
        Neuron = "neuron",
        Trap = "trap",
        Stack = "stack",
        OutputSchema = "output_schema",
        BirthTest = "birth_test",
        Conflict = "conflict",
        Overloaded = "overloaded",
        Unavailable = "unavailable",
        Cancelled = "cancelled",
        Host = "host",
        InputSchema = "input_schema",
        Manifest = "manifest",
        NotFound = "not_found",
        Usage = "usage",
        Signature = "signature",
        State = "state",
        Capability = "capability",
        Forbidden = "forbidden",
        UndeclaredSynapse = "undeclared_synapse",
        Policy = "policy",
        Budget = "budget",
        Approval = "approval",
        WallTime = "wall_time",
        CpuTime = "cpu_time",
        Fuel = "fuel",
        Memory = "memory",
        Output = "output",
        Write = "write",
        Rate = "rate",
        Depth = "depth",
        Handles = "handles",
    }
}

impl ErrorClass {
    /// The outcome of a call that ends with this class.
    pub fn outcome(self) -> Outcome {
        use ErrorClass::*;
        match self {
            Neuron | Trap | Stack | OutputSchema | BirthTest | Conflict | Overloaded
            | Unavailable | Cancelled | Host => Outcome::Error,
            InputSchema | Manifest | NotFound | Usage => Outcome::Invalid,
            Signature | State | Capability | Forbidden | UndeclaredSynapse | Policy | Budget
            | Approval => Outcome::Denied,
            WallTime => Outcome::Timeout,
            CpuTime | Fuel | Memory | Output | Write | Rate | Depth | Handles => {
                Outcome::QuotaExceeded
            }
        }
    }
}
