//! Translates between the sandbox's replies and those of the network and the store.

use futures_util::{StreamExt, stream};
use neuron_core::{Error, ErrorClass};
use neuron_net::{HttpError, HttpErrorKind, Request, RequestBody, Response};
use neuron_sandbox::{CtxError, ErrorKind, HttpRequest, StreamedBody, StreamedResponse};

pub(crate) fn to_request(request: HttpRequest, streamed: Option<StreamedBody>) -> Request {
    let HttpRequest { method, url, headers, body, timeout, follow_redirects, decompress } = request;
    let body = match streamed {
        Some(StreamedBody { length, pieces }) => RequestBody::Streamed { length, pieces },
        None => RequestBody::Whole(body),
    };
    Request { method, url, headers, body, timeout, follow_redirects, decompress }
}

pub(super) fn from_response(Response { status, headers, body }: Response) -> StreamedResponse {
    let pieces = stream::unfold(body, |mut body| async {
        Some((body.next().await.map_err(http_failure).transpose()?, body))
    });
    StreamedResponse { status, headers, body: pieces.boxed() }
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
