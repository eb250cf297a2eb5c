//! The `HOST[:PORT]` of an HTTP capability.

use std::fmt;
use std::str::FromStr;

use url::{Host, Position, Url};

use crate::{Error, Result, serde_as_text};

/// The same limit as for the URL of a request.
const LONGEST_URL_BYTES: usize = 32 << 10;
/// A DNS name and a port.
const LONGEST_AUTHORITY_BYTES: usize = 260;

/// A host, or all the subdomains of one, on one port.
///
/// Without a port it means the default port of the request's scheme.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPattern {
    /// As `url` spells it: lower case, punycode, IPv6 in brackets.
    host: String,
    subdomains: bool,
    port: Option<u16>,
}

impl HostPattern {
    /// The one host of a URL, or of `HOST[:PORT]` with or without a path.
    ///
    /// Its errors do not quote the text, since a URL may hold a token.
    pub fn of_url(text: &str) -> Result<Self> {
        let invalid = |why: &dyn fmt::Display| {
            Error::usage(format!("it is neither a URL nor a host: {why}")).hint(
                "write a URL such as `https://example.com/page`, or a host such as `example.com`",
            )
        };
        if text.len() > LONGEST_URL_BYTES {
            return Err(invalid(&"it is too long"));
        }
        let start = text.split(['/', '?', '#']).next().unwrap_or_default();
        let has_scheme = start.ends_with(':');
        let url =
            if has_scheme { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
        let url = url.map_err(|cause| invalid(&cause))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid(&"its scheme is neither `http` nor `https`"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid(&"it holds a user name or password, which can disguise its host"));
        }
        match &url[Position::BeforeHost..Position::AfterPort] {
            host if host.len() > LONGEST_AUTHORITY_BYTES => Err(invalid(&"its host is too long")),
            host if host.contains('*') => Err(invalid(&"it holds a `*`")),
            _ if text.starts_with(['/', '\\']) => Err(invalid(&"it is a path")),
            host => host.parse(),
        }
    }

    /// The same hosts, on `port` only.
    #[must_use]
    pub fn on_port(&self, port: u16) -> Self {
        Self { port: Some(port), ..self.clone() }
    }

    /// The host, without any leading `*.`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port, if one was written.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Whether it starts with `*.`.
    pub fn is_wildcard(&self) -> bool {
        self.subdomains
    }

    /// Whether it permits a URL's `host_str()` and port, given the default port of its scheme.
    pub fn matches(&self, host: &str, port: u16, default_port: u16) -> bool {
        port == self.port.unwrap_or(default_port)
            && self.matches_host(host.strip_suffix('.').unwrap_or(host))
    }

    /// Whether it permits all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let same_hosts = self.subdomains == other.subdomains && self.host == other.host;
        self.port == other.port
            && (same_hosts || (self.subdomains && self.matches_host(&other.host)))
    }

    fn matches_host(&self, host: &str) -> bool {
        if self.subdomains {
            host.strip_suffix(&self.host)
                .is_some_and(|labels| labels.len() > 1 && labels.ends_with('.'))
        } else {
            host == self.host
        }
    }
}

impl FromStr for HostPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |why: &dyn fmt::Display| {
            Error::usage(format!("`{text}` is not a host: {why}"))
                .hint("write HOST or HOST:PORT, such as `api.example.com`, `*.example.com` or `[::1]:8080`")
        };
        if text.contains('/') {
            return Err(invalid(&"it has a scheme or a path"));
        }
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !text.ends_with(']') => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (name, Some(port.ok_or_else(|| invalid(&"its port is not between 1 and 65535"))?))
            }
            _ => (text, None),
        };
        let (name, subdomains) =
            name.strip_prefix("*.").map_or((name, false), |parent| (parent, true));
        let host =
            Host::parse(name.strip_suffix('.').unwrap_or(name)).map_err(|cause| invalid(&cause))?;
        if host.to_string().contains('*') || (subdomains && !matches!(host, Host::Domain(_))) {
            return Err(invalid(&"`*` may only stand before a domain, as `*.example.com`"));
        }
        if matches!(&host, Host::Domain(domain) if domain.split('.').any(str::is_empty)) {
            return Err(invalid(&"it has a dot too many"));
        }
        Ok(Self { host: host.to_string(), subdomains, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.subdomains { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

serde_as_text!(HostPattern);
