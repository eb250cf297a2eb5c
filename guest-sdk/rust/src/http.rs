//! Requests under the manifest's `http` and `http-write` capabilities.

use std::{
    io::{self, Read},
    time::Duration,
};

use serde_core::{Serialize, de::DeserializeOwned};

use crate::{Ctx, CtxError, backend::Body, invoke::parse};

/// A request being put together, from [`Ctx::http`].
#[must_use = "a request does nothing until `send`"]
pub struct Request<'a> {
    ctx: &'a Ctx,
    parts: Result<RequestParts, CtxError>,
}

/// A request as it goes to the host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RequestParts {
    /// Such as `GET`.
    pub method: String,
    /// The whole URL.
    pub url: String,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    /// Empty if there is none.
    pub body: Vec<u8>,
    /// The request's own timeout.
    pub timeout: Option<Duration>,
}

/// A server's reply, whatever its status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
}

/// A server's reply, whatever its status, whose body arrives as it is read.
pub struct ResponseStream {
    /// Such as 200.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub(crate) body: Body,
}

impl Read for ResponseStream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.body.read(out)
    }
}

impl Ctx {
    /// Starts a request.
    pub fn http(&self, method: &str, url: impl Into<String>) -> Request<'_> {
        let method = method.to_ascii_uppercase();
        let parts = RequestParts { method, url: url.into(), ..Default::default() };
        Request { ctx: self, parts: Ok(parts) }
    }

    /// A placeholder that the host replaces inside a header value, for that secret's hosts only.
    pub fn secret(&self, name: &str) -> Result<String, CtxError> {
        self.backend.secret(name)
    }
}

impl Request<'_> {
    /// Adds a header.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.change(|parts| parts.headers.push((name.into(), value.into())))
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        self.change(|parts| parts.body = body.into())
    }

    /// Sets a JSON body, and `content-type` unless it is set already.
    pub fn json(mut self, value: &impl Serialize) -> Self {
        self.parts = self.parts.and_then(|mut parts| {
            parts.body = serde_json::to_vec(value).map_err(|error| {
                CtxError::invalid(format!("the request body cannot be written as JSON: {error}"))
            })?;
            if find(&parts.headers, "content-type").is_none() {
                parts.headers.push(("content-type".into(), "application/json".into()));
            }
            Ok(parts)
        });
        self
    }

    /// Gives up after this long, with an error that the neuron may handle.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.change(|parts| parts.timeout = Some(timeout))
    }

    /// Sends it. A 4xx or 5xx is a response, not an error.
    pub fn send(self) -> Result<Response, CtxError> {
        self.ctx.backend.send(self.parts?)
    }

    /// As [`Request::send`], for a body of any size. Dropping the response cancels the rest of it.
    pub fn stream(self) -> Result<ResponseStream, CtxError> {
        self.ctx.backend.stream(self.parts?)
    }

    fn change(mut self, change: impl FnOnce(&mut RequestParts)) -> Self {
        if let Ok(parts) = &mut self.parts {
            change(parts);
        }
        self
    }
}

impl Response {
    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The first header of that name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    /// The body as UTF-8, without a byte-order mark.
    pub fn text(&self) -> Result<&str, CtxError> {
        let text = str::from_utf8(&self.body)
            .map_err(|error| CtxError::invalid(format!("the response is not UTF-8: {error}")))?;
        Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, CtxError> {
        parse(self.text()?).map_err(|misfit| {
            let status = self.status;
            CtxError::invalid(format!("the {status} response is not the expected JSON: {misfit}"))
        })
    }
}

fn find<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let (_, value) = headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value)
}
