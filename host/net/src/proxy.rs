//! The operator's proxy settings: `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashlink::LruCache;
use ipnet::IpNet;
use neuron_core::{Context, Error, Result};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::address::{self, AddressClass};
use crate::pool::{Resolver, builder_through};
use crate::secrets::Spellings;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

/// Which requests go through which proxy. The default is that none does.
///
/// It has no `Debug`, since a proxy's URL may hold a password.
#[derive(Default)]
pub struct Proxies {
    /// A bad setting fails the requests that would use it, since going round the proxy could leak
    /// them.
    http: Option<Result<Url>>,
    https: Option<Result<Url>>,
    exceptions: Vec<Exception>,
}

impl Proxies {
    /// The settings in this process's environment.
    pub fn from_env() -> Self {
        Self::from_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    /// The settings in these variables. As for curl and Python, a lower-case name comes first.
    pub fn from_variables(value_of: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| {
            [name.to_lowercase(), name.to_owned()].into_iter().find_map(|name| {
                let value = value_of(&name)?.trim().to_owned();
                (!value.is_empty()).then_some((name, value))
            })
        };
        let proxy = |name| {
            let (name, value) = variable(name).or_else(|| variable("ALL_PROXY"))?;
            Some(parse_proxy(&name, &value))
        };
        let (_, exceptions) = variable("NO_PROXY").unwrap_or_default();
        Self {
            http: proxy("HTTP_PROXY"),
            https: proxy("HTTPS_PROXY"),
            exceptions: exceptions.split([',', ' ']).filter_map(Exception::parse).collect(),
        }
    }

    /// The start of a client for the host's own requests to the server of `url`.
    pub fn client_for(&self, url: &Url) -> Result<reqwest::ClientBuilder> {
        builder_through(self.choose(url)?, url.scheme() == "https")
            .host_context(|| "cannot use the proxy")
    }

    /// The proxy for a request to `url`, if it has one. A request to this machine never does.
    pub(crate) fn choose(&self, url: &Url) -> Result<Option<&Url>> {
        let setting = if url.scheme() == "https" { &self.https } else { &self.http };
        let Some(proxy) = setting else { return Ok(None) };
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let address = address::named_by(host).first().map(IpAddr::to_canonical);
        let is_local = host.ends_with(".localhost")
            || address.is_some_and(|address| AddressClass::of(address) == AddressClass::Loopback);
        let port = url.port_or_known_default();
        if is_local || self.exceptions.iter().any(|entry| entry.covers(host, address, port)) {
            return Ok(None);
        }
        proxy.as_ref().map(Some).map_err(Error::clone)
    }
}

/// Its error does not quote the value, which may hold a password.
fn parse_proxy(variable: &str, value: &str) -> Result<Url> {
    let url = match value.split_once("://") {
        // Desktop settings write this for SOCKS 5.
        Some(("socks", rest)) => Url::parse(&format!("socks5h://{rest}")),
        Some(_) => Url::parse(value),
        None => Url::parse(&format!("http://{value}")),
    };
    url.ok().filter(|url| SCHEMES.contains(&url.scheme()) && url.has_host()).ok_or_else(|| {
        Error::host(format!("the environment variable `{variable}` is not the URL of a proxy"))
            .hint("the operator can set it to `http://HOST:PORT` or `socks5h://HOST:PORT`, or unset it")
    })
}

/// The user name and password of `proxy`, as its `Proxy-Authorization` header encodes them.
pub(crate) fn credentials(proxy: &Url) -> Option<Arc<Spellings>> {
    let written = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
    (written != ":").then(|| Spellings::of(&percent_decode_str(&written).decode_utf8_lossy()))
}

/// One entry of `NO_PROXY`.
struct Exception {
    hosts: Hosts,
    port: Option<u16>,
}

enum Hosts {
    All,
    Network(IpNet),
    /// It and its subdomains.
    Domain(String),
}

impl Exception {
    fn parse(entry: &str) -> Option<Self> {
        let network = |text: &str| {
            let address = || text.trim_matches(['[', ']']).parse::<IpAddr>().map(IpNet::from);
            text.parse().or_else(|_| address()).ok()
        };
        let (name, port) = match entry.rsplit_once(':') {
            Some((name, port)) if network(entry).is_none() => (name, Some(port.parse().ok()?)),
            _ => (entry, None),
        };
        let hosts = match (name, network(name)) {
            ("", _) => return None,
            ("*", _) => Hosts::All,
            (_, Some(network)) => Hosts::Network(network),
            (_, None) => Hosts::Domain(name.trim_matches(['*', '.']).to_lowercase()),
        };
        Some(Self { hosts, port })
    }

    fn covers(&self, host: &str, address: Option<IpAddr>, port: Option<u16>) -> bool {
        let covers_host = match &self.hosts {
            Hosts::All => true,
            Hosts::Network(network) => address.is_some_and(|address| network.contains(&address)),
            Hosts::Domain(domain) => (host.strip_suffix(domain))
                .is_some_and(|labels| labels.is_empty() || labels.ends_with('.')),
        };
        covers_host && (self.port.is_none() || self.port == port)
    }
}

/// What this machine's resolver says of the names that a proxy will resolve for itself.
///
/// Where only the proxy reaches the internet, the resolver knows no outside name, and may take
/// long to say so. The wait is therefore short, and its outcome is remembered.
pub(crate) struct ProxiedNames {
    resolver: Arc<dyn Resolver>,
    unknown_since: Mutex<LruCache<String, Instant>>,
}

impl ProxiedNames {
    const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
    const REMEMBERED_FOR: Duration = Duration::from_secs(60);
    const MAX_REMEMBERED: usize = 1024;

    pub(crate) fn new(resolver: Arc<dyn Resolver>) -> Self {
        Self { resolver, unknown_since: Mutex::new(LruCache::new(Self::MAX_REMEMBERED)) }
    }

    /// Empty if the name is not known here.
    pub(crate) async fn addresses(&self, name: &str) -> Vec<IpAddr> {
        let since = self.unknown_since.lock().get(name).copied();
        if since.is_some_and(|since| since.elapsed() < Self::REMEMBERED_FOR) {
            return Vec::new();
        }
        let lookup = tokio::time::timeout(Self::LOOKUP_TIMEOUT, self.resolver.lookup(name));
        let Ok(Ok(addresses)) = lookup.await else {
            self.unknown_since.lock().insert(name.to_owned(), Instant::now());
            return Vec::new();
        };
        addresses
    }
}
