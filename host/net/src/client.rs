//! Sending a request: check it, attach its secrets, connect, and follow its redirects.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method, header};
use parking_lot::RwLock;

use crate::address::{self, AddressClass, Barred, Reach};
use crate::error::HttpError;
use crate::hop::{Hop, parse_url};
use crate::message::{Contact, Request};
use crate::permissions::Permissions;
use crate::pool::{Pools, Resolver, Route, SystemResolver, root_cause};
use crate::proxy::{self, ProxiedNames, Proxies};
use crate::response::{Deadline, Response};
use crate::secrets::{Keyring, Scrubber, Secrets};
use crate::upload::Upload;

/// The most redirects that one request follows.
pub const MAX_REDIRECTS: usize = 10;

/// The HTTP client that all calls share. It holds no permission of its own, and builds nothing until it is used.
pub struct Client {
    pools: Pools,
    proxies: Proxies,
    proxied_names: ProxiedNames,
    secrets: Arc<Secrets>,
    own_ports: RwLock<Vec<u16>>,
}

/// One request, from its first hop to the head of its reply.
struct Exchange<'a> {
    hop: Hop,
    upload: Upload,
    follow_redirects: bool,
    decompress: bool,
    permissions: &'a Permissions,
    keyring: &'a Keyring,
    scrubber: Scrubber,
}

impl Client {
    /// A client that asks the system's resolver, and uses the proxies that the environment names.
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self::with_network(secrets, Arc::new(SystemResolver), Proxies::from_env())
    }

    /// A client that asks `resolver`, and uses `proxies`.
    pub fn with_network(
        secrets: Arc<Secrets>,
        resolver: Arc<dyn Resolver>,
        proxies: Proxies,
    ) -> Self {
        Self {
            pools: Pools::new(resolver.clone()),
            proxies,
            proxied_names: ProxiedNames::new(resolver),
            secrets,
            own_ports: RwLock::default(),
        }
    }

    /// Puts this machine's `port` beyond every capability, because the host itself listens there.
    pub fn reserve_port(&self, port: u16) {
        self.own_ports.write().push(port);
    }

    /// Sends `request` and waits for the head of the reply. Dropping the future, or the reply,
    /// cancels it.
    pub async fn send(
        &self,
        request: Request,
        permissions: &Permissions,
    ) -> Result<Response, HttpError> {
        let hop = Hop::parse(&request)?;
        permissions.check_hop(&hop)?;
        let keyring = self.secrets.current().await.map_err(HttpError::unusable)?;
        let deadline = Deadline::after(request.timeout);
        let mut exchange = Exchange {
            hop,
            upload: request.body.into(),
            follow_redirects: request.follow_redirects,
            decompress: request.decompress,
            permissions,
            keyring: &keyring,
            scrubber: Scrubber::default(),
        };
        let reply = deadline.bound(self.follow(&mut exchange)).await;
        let Exchange { hop, scrubber, decompress, .. } = exchange;
        match reply.unwrap_or_else(|late| Err(late.error(hop.authority()))) {
            Ok(reply) => Response::new(reply, &hop, scrubber, decompress, deadline).await,
            Err(error) => Err(scrubber.error(error)),
        }
    }

    async fn follow(&self, exchange: &mut Exchange<'_>) -> Result<reqwest::Response, HttpError> {
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.transmit(exchange).await?;
            let Exchange { hop, scrubber, permissions, follow_redirects, .. } = exchange;
            let is_redirect = matches!(reply.status().as_u16(), 301..=303 | 307 | 308);
            let location = reply.headers().get(header::LOCATION);
            let Some(location) = location.filter(|_| is_redirect && *follow_redirects) else {
                return Ok(reply);
            };
            let from = hop.authority().to_owned();
            let redirected = |failed: HttpError| HttpError {
                error: failed.error.at(format_args!("redirected by `{from}`")),
                ..failed
            };
            let url = parse_url(&String::from_utf8_lossy(location.as_bytes()), Some(&hop.url))
                .map_err(redirected)?;
            if hop.leaves_for(&url) && scrubber.finds(location.as_bytes()) {
                return Err(redirected(HttpError::refused(
                    "the new address is elsewhere and holds a secret",
                )));
            }
            hop.redirect(reply.status(), url);
            permissions.check_hop(hop).map_err(redirected)?;
        }
        Err(HttpError::network(format!(
            "`{}` redirects more than {MAX_REDIRECTS} times",
            exchange.hop.authority()
        )))
    }

    /// Sends one hop that its capabilities permit, and waits for the head of the reply.
    async fn transmit(&self, exchange: &mut Exchange<'_>) -> Result<reqwest::Response, HttpError> {
        let Exchange { hop, upload, decompress, permissions, keyring, scrubber, .. } = exchange;
        scrubber.watch(keyring.at_stake(hop, permissions));
        let mut headers = keyring.attach(hop)?;
        let route = self.route(hop, permissions).await?;
        // Without TLS the proxy reads the request and may answer it, with a page that quotes it.
        if let Some(proxy) = route.proxy.as_ref().filter(|_| !route.encrypted) {
            scrubber.watch(proxy::credentials(proxy));
            headers.remove(header::PROXY_AUTHORIZATION);
        }
        if scrubber.is_watching() && hop.asks_for_bytes() {
            return Err(HttpError::refused(format!(
                "a byte range from `{}` could hold a piece of a secret",
                hop.authority()
            ))
            .hint(
                "leave out the `range` header: a reply that is read in pieces may be of any size",
            ));
        }
        choose_encoding(&mut headers, *decompress, scrubber.is_watching());

        let mut request = reqwest::Request::new(hop.method.clone(), hop.url.clone());
        if hop.has_body {
            *request.body_mut() = Some(upload.take(hop, &mut headers)?);
        } else if matches!(hop.method, Method::POST | Method::PUT | Method::PATCH) {
            // Many servers answer 411 otherwise.
            headers.insert(header::CONTENT_LENGTH, HeaderValue::from(0));
        }
        *request.headers_mut() = headers;

        let through = if route.proxy.is_some() { " (through the proxy)" } else { "" };
        let client = self.pools.get(route).await?;
        let contact = Contact { method: hop.method.to_string(), host: hop.authority().to_owned() };
        permissions.touch(&contact)?;
        permissions.note_secrets(hop);
        client.execute(request).await.map_err(|error| {
            let error = error.without_url();
            let cause = root_cause(&error);
            match cause.downcast_ref::<Barred>() {
                Some(&barred) => {
                    permissions.untouch(&contact);
                    barred.refusal(hop)
                }
                None => HttpError::failed(hop.authority(), format_args!("{cause}{through}")),
            }
        })
    }

    /// Chooses between the proxy and a direct connection, and applies the address rules that the
    /// connector cannot: it sees neither an address in the URL, nor one that a proxy will dial.
    async fn route(&self, hop: &Hop, permissions: &Permissions) -> Result<Route, HttpError> {
        let own_port = self.own_ports.read().contains(&hop.port());
        let reach = Reach { named: permissions.named_addresses(hop), own_port };
        let mut proxy = self.proxies.choose(&hop.url).map_err(HttpError::unusable)?.cloned();
        let mut addresses = address::named_by(hop.host());
        if proxy.is_some() && addresses.is_empty() {
            addresses = self.proxied_names.addresses(hop.host()).await;
            // Connect directly: the proxy would take a loopback address for its own machine.
            if addresses.iter().any(|&found| AddressClass::of(found) == AddressClass::Loopback) {
                (proxy, addresses) = (None, Vec::new());
            }
        }
        match addresses.into_iter().find_map(|address| reach.bars(address)) {
            Some(barred) => Err(barred.refusal(hop)),
            None => Ok(Route { reach, encrypted: hop.is_encrypted(), proxy }),
        }
    }
}

/// Asks only for what the host can decode, unless the reply goes to the guest untouched.
fn choose_encoding(headers: &mut HeaderMap, decompress: bool, is_scrubbed: bool) {
    // A slice of a compressed body cannot be decompressed.
    let encoding = match (decompress, headers.contains_key(header::RANGE)) {
        (true, false) => "gzip",
        (false, _) if !is_scrubbed => return,
        _ => "identity",
    };
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(encoding));
}
