//! A reply as the guest gets it: decompressed and scrubbed, a piece at a time.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, header};
use neuron_core::ErrorClass;
use tokio::time::Instant;

use crate::error::{HttpError, HttpErrorKind};
use crate::gzip::Gunzip;
use crate::hop::Hop;
use crate::pool::root_cause;
use crate::secrets::{BodyScrubber, Scrubber};

/// How much of what has arrived is handled in one step.
const PIECE_BYTES: usize = 64 << 10;

/// A reply of any status.
#[derive(Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// Names are in lower case. A `content-length` is that of the body as it will be read.
    /// Values are read as UTF-8, or as Latin-1 if the request did not ask to decompress.
    pub headers: Vec<(String, String)>,
    /// The server sends it only as fast as it is read.
    pub body: ResponseBody,
}

impl Response {
    pub(crate) async fn new(
        mut reply: reqwest::Response,
        hop: &Hop,
        scrubber: Scrubber,
        decompress: bool,
        deadline: Deadline,
    ) -> Result<Self, HttpError> {
        let (status, announced) = (reply.status().as_u16(), reply.content_length());
        let mut headers = std::mem::take(reply.headers_mut());
        let is_scrubbed = scrubber.is_watching();
        let encoding = Encoding::of(&headers, decompress, is_scrubbed);
        if let Encoding::Gzip(_) = encoding {
            headers.remove(header::CONTENT_ENCODING);
            headers.remove(header::CONTENT_LENGTH);
        }
        let mut body = ResponseBody {
            reply: Some(reply),
            authority: hop.authority().to_owned(),
            deadline,
            received: Bytes::new(),
            encoding,
            scrubber: BodyScrubber::new(scrubber),
            read_ahead: Vec::new(),
        };
        // Scrubbing changes the length, and only a small body is worth waiting for to find out.
        if is_scrubbed && headers.contains_key(header::CONTENT_LENGTH) {
            let is_small = announced.is_some_and(|length| length <= PIECE_BYTES as u64);
            if !is_small || announced != Some(body.read_to_end().await?) {
                headers.remove(header::CONTENT_LENGTH);
            }
        }
        // A guest that takes the body as it was sent gets the headers' own bytes too.
        let decode = if decompress { Scrubber::text } else { Scrubber::latin1 };
        let text = |bytes: &[u8]| decode(&body.scrubber.scrubber, bytes);
        let headers =
            headers.iter().map(|(name, value)| (text(name.as_ref()), text(value.as_ref())));
        Ok(Self { status, headers: headers.collect(), body })
    }
}

/// What stands between the bytes that arrive and those that the guest gets.
enum Encoding {
    Untouched,
    Gzip(Gunzip),
    /// It could hide a secret, and the host cannot decode it.
    Unsearchable,
}

impl Encoding {
    fn of(headers: &HeaderMap, decompress: bool, is_scrubbed: bool) -> Self {
        let codings = |name: HeaderName, harmless: &str| -> Vec<String> {
            let values = headers.get_all(name).into_iter();
            (values.flat_map(|value| value.as_bytes().split(|&byte| byte == b',')))
                .map(|coding| String::from_utf8_lossy(coding.trim_ascii()).to_lowercase())
                .filter(|coding| !coding.is_empty() && coding != harmless)
                .collect()
        };
        if is_scrubbed && !codings(header::TRANSFER_ENCODING, "chunked").is_empty() {
            return Self::Unsearchable;
        }
        match codings(header::CONTENT_ENCODING, "identity").as_slice() {
            [only] if (decompress || is_scrubbed) && matches!(&**only, "gzip" | "x-gzip") => {
                Self::Gzip(Gunzip::default())
            }
            [_, ..] if is_scrubbed => Self::Unsearchable,
            _ => Self::Untouched,
        }
    }
}

/// The body of a reply. Dropping it before its end closes the connection.
pub struct ResponseBody {
    /// None once it has ended or failed.
    reply: Option<reqwest::Response>,
    authority: String,
    deadline: Deadline,
    /// What has arrived and is not yet decoded.
    received: Bytes,
    encoding: Encoding,
    scrubber: BodyScrubber,
    /// All of a small body, if its length had to be known.
    read_ahead: Vec<u8>,
}

impl ResponseBody {
    /// The next piece, which is never empty; none at the end, and after an error.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, HttpError> {
        let mut piece = std::mem::take(&mut self.read_ahead);
        while piece.is_empty() && self.reply.is_some() {
            // Input that decodes to nothing must not keep the thread.
            tokio::task::coop::consume_budget().await;
            piece = self.step().await.map_err(|error| {
                // What was held back is never shown: it could be the start of a secret.
                self.reply = None;
                self.scrubber.scrubber.error(error)
            })?;
        }
        Ok((!piece.is_empty()).then_some(piece))
    }

    /// Keeps the whole body for [`Self::next`], and gives its length.
    async fn read_to_end(&mut self) -> Result<u64, HttpError> {
        let mut whole = Vec::new();
        while let Some(piece) = self.next().await? {
            whole.extend(piece);
        }
        self.read_ahead = whole;
        Ok(self.read_ahead.len() as u64)
    }

    async fn step(&mut self) -> Result<Vec<u8>, HttpError> {
        let has_ended = self.received.is_empty() && !self.receive().await?;
        let decoded = match &mut self.encoding {
            Encoding::Gzip(gunzip) if has_ended => gunzip.finish(),
            Encoding::Gzip(gunzip) => gunzip.step(&mut self.received),
            Encoding::Unsearchable if !self.received.is_empty() => {
                return Err(HttpError::network(format!(
                    "the reply of `{}` has a content encoding that cannot be searched for secrets",
                    self.authority
                )));
            }
            _ => Ok(self.received.split_to(self.received.len().min(PIECE_BYTES)).to_vec()),
        };
        let mut piece = self.scrubber.push(decoded.map_err(|cause| {
            HttpError::failed(&self.authority, format_args!("its reply is not valid gzip: {cause}"))
        })?);
        if has_ended {
            piece.extend(self.scrubber.finish());
            self.reply = None;
        }
        Ok(piece)
    }

    /// Waits for more of the body. False at its end.
    async fn receive(&mut self) -> Result<bool, HttpError> {
        let Some(reply) = &mut self.reply else { return Ok(false) };
        let chunk = (self.deadline.bound(reply.chunk()).await)
            .map_err(|late| late.error(&self.authority))?
            .map_err(|error| {
                HttpError::failed(&self.authority, root_cause(&error.without_url()))
            })?;
        Ok(chunk.map(|chunk| self.received = chunk).is_some())
    }
}

/// Shows nothing of the body, which may hold a secret.
impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}

/// When a request's own timeout passes, if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Option<(Instant, Duration)>);

/// A timeout of this length has passed.
pub(crate) struct Late(Duration);

impl Deadline {
    pub(crate) fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.and_then(|timeout| Some((Instant::now().checked_add(timeout)?, timeout))))
    }

    pub(crate) async fn bound<T>(self, work: impl Future<Output = T>) -> Result<T, Late> {
        match self.0 {
            Some((at, timeout)) => tokio::time::timeout_at(at, work).await.or(Err(Late(timeout))),
            None => Ok(work.await),
        }
    }
}

impl Late {
    pub(crate) fn error(self, authority: &str) -> HttpError {
        let message = format!("`{authority}` did not answer in full within {:?}", self.0);
        HttpError::new(HttpErrorKind::Timeout, ErrorClass::Neuron, message)
    }
}
