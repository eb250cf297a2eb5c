//! Requests as a guest writes them.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::mpsc::Receiver;

/// A request as the guest wrote it; nothing in it is trusted.
#[derive(Debug)]
pub struct Request {
    /// Such as `GET`, in any letter case.
    pub method: String,
    /// An absolute `http` or `https` URL.
    pub url: String,
    /// Values may hold placeholders of secrets.
    pub headers: Vec<(String, String)>,
    /// Sent as it is.
    pub body: RequestBody,
    /// Covers the whole exchange, redirects and the reply's body included.
    pub timeout: Option<Duration>,
    /// When false, a redirect is a reply like any other.
    pub follow_redirects: bool,
    /// When false, the reply keeps its content encoding, unless it must be searched for a secret.
    pub decompress: bool,
}

impl Request {
    /// A request with no headers, body or timeout, which follows redirects and decompresses.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: RequestBody::Whole(Vec::new()),
            timeout: None,
            follow_redirects: true,
            decompress: true,
        }
    }
}

/// What a request carries.
#[derive(Debug)]
pub enum RequestBody {
    /// All of it. It is empty when the request has none.
    Whole(Vec<u8>),
    /// It arrives while the request is being sent.
    Streamed {
        /// Without one, the body is sent in chunks.
        length: Option<u64>,
        /// An empty piece ends the body. If the channel closes first, the request is broken off.
        pieces: Receiver<Vec<u8>>,
    },
}

impl RequestBody {
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Streamed { length, .. } => *length == Some(0),
        }
    }
}

/// A host that a request was sent to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Contact {
    /// In upper case.
    pub method: String,
    /// `HOST`, or `HOST:PORT` off the scheme's own port.
    pub host: String,
}

impl fmt::Display for Contact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.host)
    }
}
