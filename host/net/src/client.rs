//! Sending a request: check, attach, connect, follow, read, scrub.

use std::net::IpAddr;
use std::sync::Arc;

use http::{HeaderValue, Method, header};
use neuron_core::ErrorClass;
use parking_lot::RwLock;

use crate::address::{self, Barred, Reach};
use crate::error::{HttpError, HttpErrorKind};
use crate::hop::{Hop, parse_url};
use crate::message::{Contact, Limits, Request, Response};
use crate::permissions::Permissions;
use crate::pool::{Pools, Resolver, SystemResolver, root_cause};
use crate::secrets::{Keyring, Scrubber, Secrets};

/// The most redirects that one request follows.
pub const MAX_REDIRECTS: usize = 10;

/// The HTTP client that all calls share. It holds no permission of its own, and builds nothing until it is used.
pub struct Client {
    pools: Pools,
    secrets: Arc<Secrets>,
    own_ports: RwLock<Vec<u16>>,
}

impl Client {
    /// A client that asks the system's resolver.
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self::with_resolver(secrets, Arc::new(SystemResolver))
    }

    /// A client that asks `resolver`.
    pub fn with_resolver(secrets: Arc<Secrets>, resolver: Arc<dyn Resolver>) -> Self {
        Self { pools: Pools::new(resolver), secrets, own_ports: RwLock::default() }
    }

    /// Puts this machine's `port` beyond every capability, because the host itself listens there.
    pub fn reserve_port(&self, port: u16) {
        self.own_ports.write().push(port);
    }

    /// Sends `request` and reads the whole reply. Dropping the future cancels it.
    pub async fn send(
        &self,
        request: Request,
        permissions: &Permissions,
        limits: Limits,
    ) -> Result<Response, HttpError> {
        let mut hop = Hop::parse(&request)?;
        if request.body.len() as u64 > limits.request_bytes {
            return Err(HttpError::invalid(format!(
                "the request's body is larger than {} bytes",
                limits.request_bytes
            )));
        }
        hop.body = request.body.into();
        permissions.check_hop(&hop)?;

        let keyring = self
            .secrets
            .keyring()
            .map_err(|error| HttpError { kind: HttpErrorKind::Network, error })?;
        let mut scrubber = Scrubber::default();
        let exchange = self.follow(&mut hop, permissions, &keyring, &mut scrubber, limits);
        let result = match request.timeout {
            None => exchange.await,
            Some(timeout) => tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
                let message =
                    format!("`{}` did not answer in full within {timeout:?}", hop.authority());
                Err(HttpError::new(HttpErrorKind::Timeout, ErrorClass::Neuron, message))
            }),
        };
        let response = scrubber.response(result.map_err(|error| scrubber.error(error))?);
        if response.body.len() as u64 > limits.response_bytes {
            return Err(too_large(&hop, limits));
        }
        Ok(response)
    }

    async fn follow<'k>(
        &self,
        hop: &mut Hop,
        permissions: &Permissions,
        keyring: &'k Keyring,
        scrubber: &mut Scrubber<'k>,
        limits: Limits,
    ) -> Result<Response, HttpError> {
        for _ in 0..=MAX_REDIRECTS {
            scrubber.watch(keyring.at_stake(hop, permissions));
            if scrubber.is_watching() && hop.asks_for_bytes() {
                return Err(HttpError::refused(format!(
                    "a byte range from `{}` could hold a piece of a secret",
                    hop.authority()
                ))
                .hint("leave out the `range` header, and use the API's paging"));
            }
            let reply = self.transmit(hop, permissions, keyring).await?;
            let is_redirect = matches!(reply.status().as_u16(), 301..=303 | 307 | 308);
            let Some(location) = reply.headers().get(header::LOCATION).filter(|_| is_redirect)
            else {
                return read(reply, hop, scrubber, limits).await;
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
            hop.authority()
        )))
    }

    /// Sends one hop that its capabilities permit, and waits for the head of the reply.
    async fn transmit(
        &self,
        hop: &Hop,
        permissions: &Permissions,
        keyring: &Keyring,
    ) -> Result<reqwest::Response, HttpError> {
        let own_port = self.own_ports.read().contains(&hop.port());
        let reach = Reach { named: permissions.named_addresses(hop), own_port };
        // An address in the URL never reaches the resolver.
        if let Some(barred) =
            address::named_by(hop.host()).into_iter().find_map(|address| reach.bars(address))
        {
            return Err(refusal(hop, barred));
        }

        let mut request = reqwest::Request::new(hop.method.clone(), hop.url.clone());
        *request.headers_mut() = keyring.attach(hop)?;
        if hop.headers.contains_key(header::RANGE) {
            // A slice of a compressed body cannot be decompressed.
            request
                .headers_mut()
                .insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        if !hop.body.is_empty() {
            *request.body_mut() = Some(hop.body.clone().into());
        } else if matches!(hop.method, Method::POST | Method::PUT | Method::PATCH) {
            // Many servers answer 411 otherwise.
            request.headers_mut().insert(header::CONTENT_LENGTH, HeaderValue::from(0));
        }

        let client = self.pools.get(reach, hop.is_encrypted()).await?;
        let contact = Contact { method: hop.method.to_string(), host: hop.authority().to_owned() };
        let is_new = permissions.touch(&contact)?;
        permissions.note_secrets(hop);
        client.execute(request).await.map_err(|error| {
            match root_cause(&error).downcast_ref::<Barred>() {
                Some(&barred) => {
                    if is_new {
                        permissions.untouch(&contact);
                    }
                    refusal(hop, barred)
                }
                None => failure(hop, error),
            }
        })
    }
}

async fn read(
    mut reply: reqwest::Response,
    hop: &Hop,
    scrubber: &Scrubber<'_>,
    limits: Limits,
) -> Result<Response, HttpError> {
    let announced = reply.content_length().unwrap_or(0);
    if announced > limits.response_bytes {
        return Err(too_large(hop, limits));
    }
    let mut body = Vec::with_capacity(announced as usize);
    while let Some(chunk) = reply.chunk().await.map_err(|error| failure(hop, error))? {
        if (body.len() + chunk.len()) as u64 > limits.response_bytes {
            return Err(too_large(hop, limits));
        }
        body.extend_from_slice(&chunk);
    }
    // Decompression removes the header, so what still has one could hide a secret.
    let mut encodings = reply.headers().get_all(header::CONTENT_ENCODING).iter();
    if scrubber.is_watching()
        && !body.is_empty()
        && encodings.any(|encoding| encoding != "identity")
    {
        return Err(HttpError::network(format!(
            "the reply of `{}` has a content encoding that cannot be searched for secrets",
            hop.authority()
        )));
    }
    let headers = reply.headers().iter();
    let headers = headers.map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    Ok(Response { status: reply.status().as_u16(), headers: headers.collect(), body })
}

fn refusal(hop: &Hop, barred: Barred) -> HttpError {
    let message = format!("`{}` {barred}", hop.authority());
    let address = match barred {
        Barred::OwnPort => {
            return HttpError::new(HttpErrorKind::Refused, ErrorClass::Forbidden, message);
        }
        Barred::Unnamed(IpAddr::V4(address)) => address.to_string(),
        Barred::Unnamed(IpAddr::V6(address)) => format!("[{address}]"),
    };
    let capability = if hop.changing_part().is_some() { "http-write" } else { "http" };
    HttpError::refused(message)
        .hint(format!("if that is meant, also declare `{capability}:{address}:{}`", hop.port()))
}

fn failure(hop: &Hop, error: reqwest::Error) -> HttpError {
    let error = error.without_url();
    HttpError::network(format!(
        "the request to `{}` failed: {}",
        hop.authority(),
        root_cause(&error)
    ))
}

fn too_large(hop: &Hop, limits: Limits) -> HttpError {
    HttpError::network(format!(
        "the reply of `{}` is larger than {} bytes",
        hop.authority(),
        limits.response_bytes
    ))
    .hint("ask for a part of it, with a `range` header or the API's paging")
}
