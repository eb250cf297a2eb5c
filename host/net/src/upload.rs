//! A request's body on its way to the server.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use http_body::Frame;
use tokio::sync::mpsc::Receiver;

use crate::error::HttpError;
use crate::hop::Hop;
use crate::message::RequestBody;

pub(crate) enum Upload {
    /// Kept, so that a redirect can send it again.
    Whole(Bytes),
    Streamed {
        length: Option<u64>,
        unsent: Option<Pieces>,
    },
}

impl From<RequestBody> for Upload {
    fn from(body: RequestBody) -> Self {
        match body {
            RequestBody::Whole(bytes) => Self::Whole(bytes.into()),
            RequestBody::Streamed { length, pieces } => {
                Self::Streamed { length, unsent: Some(Pieces(pieces)) }
            }
        }
    }
}

impl Upload {
    /// The body for one hop. It adds the header that frames a streamed body.
    pub(crate) fn take(
        &mut self,
        hop: &Hop,
        headers: &mut HeaderMap,
    ) -> Result<reqwest::Body, HttpError> {
        let (length, unsent) = match self {
            Self::Whole(bytes) => return Ok(bytes.clone().into()),
            Self::Streamed { length, unsent } => (*length, unsent.take()),
        };
        match length {
            Some(length) => headers.insert(header::CONTENT_LENGTH, length.into()),
            None => headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
        };
        unsent.map(reqwest::Body::wrap).ok_or_else(|| {
            HttpError::network(format!(
                "a redirect to `{}` asks for the body again, which was streamed and is gone",
                hop.authority()
            ))
            .hint("send the request to the address that it is redirected to")
        })
    }
}

pub(crate) struct Pieces(Receiver<Vec<u8>>);

impl http_body::Body for Pieces {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        self.0.poll_recv(cx).map(|piece| match piece {
            Some(piece) if piece.is_empty() => None,
            Some(piece) => Some(Ok(Frame::data(piece.into()))),
            // An error closes the connection, so the server cannot take a part for the whole.
            None => Some(Err("its body was broken off")),
        })
    }
}
