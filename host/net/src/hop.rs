//! One request on the wire: what the guest wrote once it is known to be well formed, or a redirect of it.

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use memchr::memmem;
use neuron_core::{HostPattern, text};
use url::{Position, Url};

use crate::error::HttpError;
use crate::message::Request;
use crate::secrets::placeholder;

/// The longest URL.
pub const MAX_URL_BYTES: usize = 32 << 10;
/// The most headers in a request.
pub const MAX_HEADERS: usize = 128;
/// The most bytes in a request's header names and values together.
pub const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_METHOD_BYTES: usize = 32;
const MAX_HOST_BYTES: usize = 254;

/// The client frames messages itself, so it drops these from a guest's request.
const MANAGED: [&str; 8] = [
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
];
/// Headers that make a proxy or a framework serve another host than the URL names.
const HOST_OVERRIDES: [&str; 7] = [
    "host",
    "forwarded",
    "x-forwarded-host",
    "x-forwarded-server",
    "x-host",
    "x-http-host-override",
    "x-original-host",
];
/// Headers that make a framework run another method than the request line names.
const METHOD_OVERRIDES: [&str; 3] =
    ["x-http-method-override", "x-http-method", "x-method-override"];
/// Headers that ask for a part of the reply.
const RANGES: [&str; 2] = ["range", "request-range"];

pub(crate) struct Hop {
    pub(crate) method: Method,
    pub(crate) url: Url,
    /// With placeholders still in place.
    pub(crate) headers: HeaderMap,
    pub(crate) has_body: bool,
}

impl Hop {
    pub(crate) fn parse(request: &Request) -> Result<Self, HttpError> {
        let hop = Self {
            method: parse_method(&request.method)?,
            url: parse_url(&request.url, None)?,
            headers: parse_headers(&request.headers)?,
            has_body: !request.body.is_empty(),
        };
        for (name, value) in &hop.headers {
            if is_one_of(name, &HOST_OVERRIDES)
                && !value.as_bytes().eq_ignore_ascii_case(hop.authority().as_bytes())
            {
                return Err(HttpError::refused(format!(
                    "header `{name}` names another host than the URL does"
                ))
                .hint("leave the header out, and put the host in the URL"));
            }
        }
        Ok(hop)
    }

    pub(crate) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub(crate) fn authority(&self) -> &str {
        &self.url[Position::BeforeHost..Position::AfterPort]
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.url.scheme() == "https"
    }

    fn default_port(&self) -> u16 {
        if self.is_encrypted() { 443 } else { 80 }
    }

    pub(crate) fn port(&self) -> u16 {
        self.url.port().unwrap_or(self.default_port())
    }

    pub(crate) fn goes_to(&self, pattern: &HostPattern) -> bool {
        self.would_match(pattern, self.host())
    }

    /// Whether `pattern` covers `host` on this request's port.
    pub(crate) fn would_match(&self, pattern: &HostPattern, host: &str) -> bool {
        pattern.matches(host, self.port(), self.default_port())
    }

    /// What makes this more than a GET or a HEAD, if anything does.
    pub(crate) fn changing_part(&self) -> Option<String> {
        let reads = |method: &[u8]| {
            method.eq_ignore_ascii_case(b"GET") || method.eq_ignore_ascii_case(b"HEAD")
        };
        if !reads(self.method.as_str().as_bytes()) {
            return Some(format!("`{}`", self.method));
        }
        let overridden = |(name, value): &(&HeaderName, &HeaderValue)| {
            is_one_of(name, &METHOD_OVERRIDES) && !reads(value.as_bytes())
        };
        if let Some((name, _)) = self.headers.iter().find(overridden) {
            return Some(format!("header `{name}`"));
        }
        if self.has_body {
            return Some(format!("`{}` with a body", self.method));
        }
        let mut parameters = self.url.query_pairs();
        parameters
            .any(|(name, value)| name.eq_ignore_ascii_case("_method") && !reads(value.as_bytes()))
            .then(|| "parameter `_method`".to_owned())
    }

    /// Whether the request asks for a byte range. The guest could then cut a secret into pieces
    /// that scrubbing would not find.
    pub(crate) fn asks_for_bytes(&self) -> bool {
        self.headers.iter().any(|(name, value)| {
            is_one_of(name, &RANGES)
                && memmem::find(&value.as_bytes().to_ascii_lowercase(), b"bytes").is_some()
        })
    }

    /// Turns this request into the one that a redirect to `url` asks for.
    pub(crate) fn redirect(&mut self, status: StatusCode, url: Url) {
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.has_body = false;
        }
        let leaves = self.leaves_for(&url);
        let is_dropped = |name: &HeaderName, value: &HeaderValue| {
            let is_credential =
                [header::AUTHORIZATION, header::PROXY_AUTHORIZATION, header::COOKIE].contains(name)
                    || placeholder::find(value.as_bytes()).is_some();
            (becomes_get
                && (name.as_str().starts_with("content-") || is_one_of(name, &METHOD_OVERRIDES)))
                || (leaves && (is_credential || is_one_of(name, &HOST_OVERRIDES)))
        };
        self.headers = self
            .headers
            .iter()
            .filter(|(name, value)| !is_dropped(name, value))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        self.url = url;
    }

    /// Whether `url` is another origin, other than this one's own upgrade to `https`.
    pub(crate) fn leaves_for(&self, url: &Url) -> bool {
        let stays_as_safe =
            url.scheme() == self.url.scheme() || (url.scheme() == "https" && url.port().is_none());
        !(stays_as_safe && url.host() == self.url.host() && url.port() == self.url.port())
    }
}

/// CGI-style servers read `_` in a header's name as `-`.
fn is_one_of(name: &HeaderName, names: &[&str]) -> bool {
    names.iter().any(|known| known.split('-').eq(name.as_str().split(['-', '_'])))
}

fn parse_method(method: &str) -> Result<Method, HttpError> {
    let parsed =
        (method.len() <= MAX_METHOD_BYTES).then(|| method.to_ascii_uppercase().parse::<Method>());
    match parsed {
        Some(Ok(Method::CONNECT)) => {
            Err(HttpError::refused("`CONNECT` opens a tunnel, which no capability permits"))
        }
        Some(Ok(method)) => Ok(method),
        _ => Err(HttpError::invalid(format!("`{}` is not an HTTP method", excerpt(method)))),
    }
}

pub(crate) fn parse_url(url: &str, base: Option<&Url>) -> Result<Url, HttpError> {
    if url.len() > MAX_URL_BYTES {
        return Err(HttpError::invalid(format!("the URL is longer than {MAX_URL_BYTES} bytes")));
    }
    let url = Url::options().base_url(base).parse(url).map_err(|cause| {
        HttpError::invalid(format!("the URL is not valid: {cause}"))
            .hint("write it in full, as `https://HOST/PATH`")
    })?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(HttpError::refused("the URL's scheme is neither `http` nor `https`"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(HttpError::refused(
            "the URL holds a user name or password, which can disguise its host",
        )
        .hint("send credentials in the `authorization` header"));
    }
    if url.host_str().is_some_and(|host| host.len() > MAX_HOST_BYTES) {
        return Err(HttpError::invalid(format!(
            "the URL's host is longer than {MAX_HOST_BYTES} bytes"
        )));
    }
    Ok(url)
}

fn parse_headers(headers: &[(String, String)]) -> Result<HeaderMap, HttpError> {
    let size: usize = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    if headers.len() > MAX_HEADERS || size > MAX_HEADER_BYTES {
        return Err(HttpError::invalid(format!(
            "a request has at most {MAX_HEADERS} headers, of {MAX_HEADER_BYTES} bytes together"
        )));
    }
    let mut parsed = HeaderMap::with_capacity(headers.len());
    for (name, value) in headers {
        let name = HeaderName::try_from(name.as_str())
            .map_err(|_| HttpError::invalid(format!("`{}` is not a header name", excerpt(name))))?;
        let value =
            HeaderValue::from_bytes(value.trim_matches([' ', '\t']).as_bytes()).map_err(|_| {
                HttpError::invalid(format!(
                    "header `{name}` holds a line break or control character"
                ))
            })?;
        if name == header::UPGRADE {
            return Err(HttpError::refused(
                "header `upgrade` leaves HTTP, which no capability permits",
            ));
        }
        if !MANAGED.contains(&name.as_str()) {
            parsed.append(name, value);
        }
    }
    Ok(parsed)
}

/// The start of a guest's text, fit for a message.
pub(crate) fn excerpt(written: &str) -> String {
    text::visible(&text::excerpt(written, 64)).into_owned()
}
