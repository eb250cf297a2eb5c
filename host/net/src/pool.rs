//! Connections, kept apart by the route on which they were opened.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;

use hashlink::LruCache;
use neuron_core::Error;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolving};
use tokio::sync::OnceCell;
use url::Url;

use crate::address::{LOCALHOST, Reach, is_localhost};
use crate::error::HttpError;

const MAX_POOLS: usize = 32;
const MAX_IDLE_PER_HOST: usize = 32;

/// The answer of a [`Resolver`], to come.
pub type Lookup = Pin<Box<dyn Future<Output = io::Result<Vec<IpAddr>>> + Send>>;

/// Turns a host name into addresses. Its answers are judged, never trusted.
pub trait Resolver: Send + Sync {
    /// Called once for each new connection, and now and then for a host behind a proxy.
    fn lookup(&self, name: &str) -> Lookup;
}

pub(crate) struct SystemResolver;

impl Resolver for SystemResolver {
    fn lookup(&self, name: &str) -> Lookup {
        let name = name.to_owned();
        Box::pin(async move {
            Ok(tokio::net::lookup_host((name, 0)).await?.map(|found| found.ip()).collect())
        })
    }
}

/// How a request gets to its server. Requests share a connection only when their routes are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    pub(crate) reach: Reach,
    pub(crate) encrypted: bool,
    pub(crate) proxy: Option<Url>,
}

/// Hands the connector only addresses within reach, so that what was checked is what is dialled.
struct Checked {
    resolver: Arc<dyn Resolver>,
    route: Route,
}

impl reqwest::dns::Resolve for Checked {
    fn resolve(&self, name: Name) -> Resolving {
        let lookup = (!is_localhost(name.as_str())).then(|| self.resolver.lookup(name.as_str()));
        let reach = self.route.reach.clone();
        // The operator chose the proxy, which is usually on a private network.
        let is_proxy = self.route.proxy.as_ref().and_then(Url::host_str) == Some(name.as_str());
        Box::pin(async move {
            let mut addresses = match lookup {
                Some(lookup) => lookup.await?,
                None => LOCALHOST.to_vec(),
            };
            let barred = addresses.first().and_then(|&first| reach.bars(first));
            addresses.retain(|&address| is_proxy || reach.bars(address).is_none());
            match barred {
                Some(barred) if addresses.is_empty() => Err(barred.into()),
                _ => Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0)))
                    as Addrs),
            }
        })
    }
}

/// The client of one route. Requests that arrive together wait for the first to build it.
type Pool = Arc<OnceCell<reqwest::Client>>;

pub(crate) struct Pools {
    resolver: Arc<dyn Resolver>,
    pools: Mutex<LruCache<Route, Pool>>,
}

impl Pools {
    pub(crate) fn new(resolver: Arc<dyn Resolver>) -> Self {
        Self { resolver, pools: Mutex::new(LruCache::new(MAX_POOLS)) }
    }

    pub(crate) async fn get(&self, route: Route) -> Result<reqwest::Client, HttpError> {
        let pool = {
            let mut pools = self.pools.lock();
            pools.get(&route).cloned().unwrap_or_else(|| {
                let pool = Pool::default();
                pools.insert(route.clone(), pool.clone());
                pool
            })
        };
        let start = || async {
            let checked = Checked { resolver: self.resolver.clone(), route };
            // Building reads the system's certificates from disk.
            let built = tokio::task::spawn_blocking(move || build(checked)).await;
            built
                .map_err(|cause| cannot_start(&cause))?
                .map_err(|cause| cannot_start(root_cause(&cause)))
        };
        pool.get_or_try_init(start).await.cloned()
    }
}

fn build(checked: Checked) -> reqwest::Result<reqwest::Client> {
    builder_through(checked.route.proxy.as_ref(), checked.route.encrypted)?
        .dns_resolver(checked)
        // `response.rs` decompresses: the library stops after the first member of a gzip stream.
        .no_gzip()
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        .build()
}

pub(crate) fn builder_through(
    proxy: Option<&Url>,
    encrypted: bool,
) -> reqwest::Result<reqwest::ClientBuilder> {
    let Some(proxy) = proxy else { return Ok(client_builder(encrypted)) };
    let builder = client_builder(encrypted || proxy.scheme() == "https");
    Ok(builder.proxy(reqwest::Proxy::all(proxy.as_str())?))
}

/// Must be called before a library builds an HTTP client of its own.
pub fn install_tls_provider() {
    // This fails only when the process has a provider already, which then serves.
    #[allow(deprecated, reason = "only because ring has no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The start of any client of the host's: TLS if `encrypted`, and no redirects, proxy or address rules.
pub fn client_builder(encrypted: bool) -> reqwest::ClientBuilder {
    install_tls_provider();
    let builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .user_agent(concat!("neuron-host/", env!("CARGO_PKG_VERSION")));
    if encrypted { builder } else { builder.tls_certs_only([]) }
}

fn cannot_start(cause: &dyn std::error::Error) -> HttpError {
    HttpError::unusable(Error::host(format!("cannot start the HTTP client: {cause}")))
}

/// The innermost error. The outer ones only say which layer failed, and may quote the URL.
pub fn root_cause(error: &reqwest::Error) -> &(dyn std::error::Error + 'static) {
    let mut cause: &dyn std::error::Error = error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    cause
}
