//! Connections, kept apart by the reach under which they were opened.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;

use neuron_core::ErrorClass;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolving};

use crate::address::{LOCALHOST, Reach, is_localhost};
use crate::error::{HttpError, HttpErrorKind};

const MAX_POOLS: usize = 32;
const MAX_IDLE_PER_HOST: usize = 8;

/// The answer of a [`Resolver`], to come.
pub type Lookup = Pin<Box<dyn Future<Output = io::Result<Vec<IpAddr>>> + Send>>;

/// Turns a host name into addresses. Its answers are judged, never trusted.
pub trait Resolver: Send + Sync {
    /// Called once for each new connection.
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

/// Hands the connector only addresses within reach, so that what was checked is what is dialled.
struct Checked {
    resolver: Arc<dyn Resolver>,
    reach: Reach,
}

impl reqwest::dns::Resolve for Checked {
    fn resolve(&self, name: Name) -> Resolving {
        let lookup = (!is_localhost(name.as_str())).then(|| self.resolver.lookup(name.as_str()));
        let reach = self.reach.clone();
        Box::pin(async move {
            let mut addresses = match lookup {
                Some(lookup) => lookup.await?,
                None => LOCALHOST.to_vec(),
            };
            let barred = addresses.first().and_then(|&first| reach.bars(first));
            addresses.retain(|&address| reach.bars(address).is_none());
            match barred {
                Some(barred) if addresses.is_empty() => Err(barred.into()),
                _ => Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0)))
                    as Addrs),
            }
        })
    }
}

pub(crate) struct Pools {
    resolver: Arc<dyn Resolver>,
    clients: Mutex<HashMap<(Reach, bool), reqwest::Client>>,
}

impl Pools {
    pub(crate) fn new(resolver: Arc<dyn Resolver>) -> Self {
        Self { resolver, clients: Mutex::default() }
    }

    pub(crate) async fn get(
        &self,
        reach: Reach,
        encrypted: bool,
    ) -> Result<reqwest::Client, HttpError> {
        let key = (reach, encrypted);
        if let Some(client) = self.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        let checked = Checked { resolver: self.resolver.clone(), reach: key.0.clone() };
        // Building reads the system's certificates from disk.
        let built = tokio::task::spawn_blocking(move || build(checked, encrypted)).await;
        let client = built
            .map_err(|cause| cannot_start(&cause))?
            .map_err(|cause| cannot_start(root_cause(&cause)))?;
        let mut clients = self.clients.lock();
        if clients.len() >= MAX_POOLS {
            clients.clear();
        }
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

fn build(resolver: Checked, encrypted: bool) -> reqwest::Result<reqwest::Client> {
    client_builder(encrypted)
        .dns_resolver(resolver)
        .no_proxy()
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        .build()
}

/// The start of any client of the host's: TLS if `encrypted`, no redirects, and no address rules.
pub fn client_builder(encrypted: bool) -> reqwest::ClientBuilder {
    // This fails only when the process has a provider already, which then serves.
    #[allow(deprecated, reason = "only because ring has no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("neuron-host/", env!("CARGO_PKG_VERSION")));
    if encrypted { builder } else { builder.tls_certs_only([]) }
}

fn cannot_start(cause: &dyn std::error::Error) -> HttpError {
    HttpError::new(
        HttpErrorKind::Network,
        ErrorClass::Host,
        format!("cannot start the HTTP client: {cause}"),
    )
}

/// The innermost error. The outer ones only say which layer failed, and may quote the URL.
pub fn root_cause(error: &reqwest::Error) -> &(dyn std::error::Error + 'static) {
    let mut cause: &dyn std::error::Error = error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    cause
}
