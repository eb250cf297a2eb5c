//! Reads and parses request bodies, within bounds of size, time and their sender's memory.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_ENCODING;
use futures_util::StreamExt;
use neuron_host::{Caller, Error, Result, Share};
use tokio::time::{Instant, timeout_at};

use crate::{Refusal, Reply, overloaded};

/// A body of this size is not charged, so that a sender's large bodies never starve its small ones.
const FREE_BYTES: usize = 16 << 10;
/// Parsing a longer body would hold up the other requests of its thread.
const PARSED_INLINE_BYTES: usize = 64 << 10;
/// A body that keeps coming has the read timeout, and a second more for each this many bytes.
const MIN_BYTES_A_SECOND: f64 = 16384.0;

/// A body, which counts against its sender for as long as any part of it is held.
struct ChargedBody {
    bytes: Vec<u8>,
    share: Share,
}

impl AsRef<[u8]> for ChargedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Runs `parse`: here for a small body, and on one of the sender's threads for a large one.
pub async fn parse<T: Send + 'static>(
    caller: &Caller,
    body: &Bytes,
    parse: impl FnOnce(&Bytes) -> Result<T> + Send + 'static,
) -> Result<T> {
    if body.len() <= PARSED_INLINE_BYTES {
        return parse(body);
    }
    let body = body.clone();
    caller.offload(move || parse(&body)).await
}

/// The same request, with a body that is already whole.
pub(crate) async fn buffer(
    caller: &Caller,
    request: Request,
    max_bytes: usize,
    read_timeout: Duration,
) -> Reply<Request> {
    let (parts, body) = request.into_parts();
    if parts.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        let error =
            Error::usage("the body is compressed").hint("send it without `Content-Encoding`");
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
    }
    let whole = caller.stop().guard(read(body, caller.request_bytes(), max_bytes, read_timeout));
    Ok(Request::from_parts(parts, Bytes::from_owner(whole.await?).into()))
}

/// The sender is charged as bytes arrive, so a length that is only announced costs nothing.
async fn read(
    body: Body,
    share: Share,
    max_bytes: usize,
    read_timeout: Duration,
) -> Reply<ChargedBody> {
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large(max_bytes));
    }
    let (mut chunks, began) = (body.into_data_stream(), Instant::now());
    let mut body = ChargedBody { bytes: Vec::new(), share };
    loop {
        let earned = Duration::from_secs_f64(body.bytes.len() as f64 / MIN_BYTES_A_SECOND);
        let deadline = Instant::now().min(began + earned) + read_timeout;
        let next = timeout_at(deadline, chunks.next()).await;
        let Some(chunk) = next.map_err(|_| Refusal::too_slow("body", began.elapsed()))? else {
            return Ok(body);
        };
        let chunk =
            chunk.map_err(|cause| Error::usage(format!("cannot read the body: {cause}")))?;
        let length = body.bytes.len() + chunk.len();
        if length > max_bytes {
            return Err(too_large(max_bytes));
        }
        if length > FREE_BYTES && !body.share.try_grow(chunk.len() as u64) {
            return Err(overloaded("this sender has too many large requests in flight").into());
        }
        body.bytes.extend_from_slice(&chunk);
    }
}

fn too_large(max_bytes: usize) -> Refusal {
    let error = Error::usage(format!("the body is larger than {} MiB", max_bytes >> 20))
        .hint("put large data in a file, and send its path");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error)
}
