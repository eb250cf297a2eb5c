use std::fmt;

use neuron_core::{Error, ErrorClass};

/// Why a request has no response.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HttpErrorKind {
    /// A capability, an address rule or a secret's binding does not permit it.
    Refused,
    /// The server was not reached, or its reply cannot be used.
    Network,
    /// The request's own timeout passed.
    Timeout,
    /// The request makes no sense, or is too large.
    Invalid,
}

/// A failed request. Its text never holds a secret, nor a URL's path or query.
#[derive(Debug, Clone)]
pub struct HttpError {
    /// What a guest can tell apart.
    pub kind: HttpErrorKind,
    /// What the call reports if the guest gives up.
    pub error: Error,
}

impl HttpError {
    pub(crate) fn new(kind: HttpErrorKind, class: ErrorClass, message: impl Into<String>) -> Self {
        Self { kind, error: Error::new(class, message) }
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(HttpErrorKind::Refused, ErrorClass::Capability, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(HttpErrorKind::Invalid, ErrorClass::Neuron, message)
    }

    pub(crate) fn network(message: impl Into<String>) -> Self {
        Self::new(HttpErrorKind::Network, ErrorClass::Neuron, message)
    }

    /// The host's own set-up is at fault.
    pub(crate) fn unusable(error: Error) -> Self {
        Self { kind: HttpErrorKind::Network, error }
    }

    pub(crate) fn failed(authority: &str, cause: impl fmt::Display) -> Self {
        Self::network(format!("the request to `{authority}` failed: {cause}"))
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { kind: self.kind, error: self.error.hint(hint) }
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for HttpError {}
