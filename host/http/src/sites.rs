//! The Host and Origin checks, which keep other web pages away from this server.

use std::net::{IpAddr, SocketAddr};

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName};
use neuron_host::{Error, ErrorClass, Result};

use crate::quoted;

/// The names by which this server is known.
pub struct Sites {
    /// Whether any IP address is accepted as the host. Off loopback, clients may use any address
    /// that is routed here, and DNS rebinding needs a name.
    any_address: bool,
    named: Vec<Authority>,
}

impl Sites {
    /// For a server that listens on `listen`, and also answers to each `HOST` or `HOST:PORT`.
    pub fn new(listen: SocketAddr, allowed_hosts: &[String]) -> Result<Self> {
        let named = allowed_hosts.iter().map(|name| {
            authority(name).filter(|_| !name.contains('*')).ok_or_else(|| {
                Error::usage(format!("`{}` is not a host", quoted(name)))
                    .hint("write `HOST` or `HOST:PORT`, with no scheme, path or wildcard")
            })
        });
        Ok(Self { any_address: !listen.ip().is_loopback(), named: named.collect::<Result<_>>()? })
    }

    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<()> {
        let host = only(headers, HOST)?.unwrap_or_default();
        if !authority(host).is_some_and(|host| self.is_ours(&host)) {
            let message = format!("this server does not answer to the host `{}`", quoted(host));
            return Err(Error::new(ErrorClass::Policy, message)
                .hint("behind a proxy, start it with `--allow-host HOST`"));
        }
        match only(headers, ORIGIN)? {
            Some(origin) if !self.is_own_page(origin, host) => {
                let message = format!("a page of `{}` may not use this server", quoted(origin));
                Err(Error::new(ErrorClass::Policy, message)
                    .hint("call it from a program, or from its own console"))
            }
            _ => Ok(()),
        }
    }

    /// Whether `site` names this server. Any port will do unless the allowed name has one, since a
    /// tunnel or a container changes the port.
    fn is_ours(&self, site: &Authority) -> bool {
        let host = site.host();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| self.any_address || address.is_loopback())
            || host.eq_ignore_ascii_case("localhost")
            || self.named.iter().any(|named| {
                named.host().eq_ignore_ascii_case(host)
                    && named.port_u16().is_none_or(|port| site.port_u16() == Some(port))
            })
    }

    /// Here the port counts: a page on another port of this machine is another site. A proxy may
    /// have replaced the Host header, so a named host will do too.
    fn is_own_page(&self, origin: &str, host: &str) -> bool {
        let site = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        site.is_some_and(|site| {
            site.eq_ignore_ascii_case(host) || self.named.iter().any(|named| named == site)
        })
    }
}

/// `HOST` or `HOST:PORT`, and nothing else that a URL allows there.
fn authority(text: &str) -> Option<Authority> {
    let site: Authority = text.parse().ok()?;
    let is_plain = site.port_u16().is_some() || site.host() == text;
    (is_plain && !site.host().is_empty() && !text.contains('@')).then_some(site)
}

/// A header that has one meaning only if it comes once, as text.
pub(crate) fn only(headers: &HeaderMap, name: HeaderName) -> Result<Option<&str>> {
    let mut values = headers.get_all(&name).into_iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(Error::usage(format!("the header `{name}` must come once, in ASCII"))),
    }
}
