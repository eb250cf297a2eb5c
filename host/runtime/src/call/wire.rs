//! Translates between the sandbox's replies and those of the network and the store.

use neuron_core::{Error, ErrorClass};
use neuron_net::{HttpError, HttpErrorKind, Request};
use neuron_sandbox::{CtxError, ErrorKind, HttpRequest};

pub(crate) fn to_request(
    HttpRequest { method, url, headers, body, timeout }: HttpRequest,
) -> Request {
    Request { method, url, headers, body, timeout }
}

pub(crate) fn http_failure(failure: HttpError) -> CtxError {
    let kind = match failure.kind {
        HttpErrorKind::Refused => ErrorKind::Refused,
        HttpErrorKind::Network => ErrorKind::Network,
        HttpErrorKind::Timeout => ErrorKind::Timeout,
        HttpErrorKind::Invalid => ErrorKind::Invalid,
    };
    CtxError::new(kind, failure.error)
}

pub(crate) fn kv_failure(error: Error) -> CtxError {
    CtxError::new(
        if error.class == ErrorClass::Neuron { ErrorKind::Invalid } else { ErrorKind::Io },
        error,
    )
}
