//! What one call may ask of the network, and where it has been.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use neuron_core::{Capability, Effect, ErrorClass, HostPattern, HostSpec};
use parking_lot::Mutex;

use crate::address::{self, AddressClass, Reach};
use crate::error::{HttpError, HttpErrorKind};
use crate::hop::{Hop, excerpt};
use crate::message::{Contact, Request};
use crate::secrets::placeholder;

/// The most pairs of method and host in one call, so that the journal can list them all.
pub const MAX_CONTACTS: usize = 1024;

/// One call's `http`, `http-write` and `secret` capabilities. With none, everything is refused.
#[derive(Debug, Default)]
pub struct Permissions {
    hosts: Vec<Allowed>,
    secrets: Vec<String>,
    dry_run: bool,
    /// How many requests went to each.
    touched: Mutex<BTreeMap<Contact, u64>>,
    attached: Mutex<BTreeSet<String>>,
}

/// One entry of the allowlist.
#[derive(Debug)]
struct Allowed {
    pattern: HostPattern,
    may_change: bool,
    is_from_input: bool,
}

impl Permissions {
    /// Takes the capabilities that concern the network and are the same for every call.
    pub fn new(capabilities: &[Capability]) -> Self {
        let mut permissions = Self::default();
        for capability in capabilities {
            match capability {
                Capability::Http(HostSpec::Fixed(host))
                | Capability::HttpWrite(HostSpec::Fixed(host)) => permissions.hosts.push(Allowed {
                    pattern: host.clone(),
                    may_change: matches!(capability, Capability::HttpWrite(_)),
                    is_from_input: false,
                }),
                Capability::Secret(name) => permissions.secrets.push(name.clone()),
                _ => {}
            }
        }
        permissions
    }

    /// Adds the hosts that `$FIELD` capabilities took from this call's input. Other effects are
    /// ignored.
    #[must_use]
    pub fn with_input<'a>(mut self, effects: impl IntoIterator<Item = &'a Effect>) -> Self {
        for effect in effects {
            if let Effect::Http(host) | Effect::HttpWrite(host) = effect {
                let may_change = matches!(effect, Effect::HttpWrite(_));
                self.hosts.push(Allowed { pattern: host.clone(), may_change, is_from_input: true });
            }
        }
        self
    }

    /// As much of an HTTP effect as this call has itself, and so may hand to a callee.
    pub fn shared_part(&self, wanted: &Effect) -> Vec<Effect> {
        let (Effect::Http(host) | Effect::HttpWrite(host)) = wanted else { return Vec::new() };
        let changes = matches!(wanted, Effect::HttpWrite(_));
        let part = |host: HostPattern| {
            let has = |changes| self.allowed(changes).any(|own| own.pattern.covers(&host));
            match changes && has(true) {
                true => Some(Effect::HttpWrite(host)),
                false => has(false).then_some(Effect::Http(host)),
            }
        };
        // A caller may have spelled out the port that a URL leaves to its scheme.
        let on_own_ports = host.port().is_none().then(|| [80, 443].map(|port| host.on_port(port)));
        [host.clone()]
            .into_iter()
            .chain(on_own_ports.into_iter().flatten())
            .filter_map(part)
            .collect()
    }

    /// In a dry run, every request that could change something is refused.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Judges a request as [`Client::send`](crate::Client::send) does before it resolves a name or reads the stored secrets.
    pub fn check(&self, request: &Request) -> Result<(), HttpError> {
        let hop = Hop::parse(request)?;
        self.check_hop(&hop)?;
        let reach = Reach { named: self.named_addresses(&hop), own_port: false };
        let barred = address::named_by(hop.host()).into_iter().find_map(|named| reach.bars(named));
        barred.map_or(Ok(()), |barred| Err(barred.refusal(&hop)))
    }

    /// The text that stands for a declared secret inside a header value.
    pub fn placeholder(&self, name: &str) -> Result<String, HttpError> {
        self.check_secret(name).map(|()| placeholder::of(name))
    }

    /// Every host that a request was sent to, redirects included, whether or not it answered. Sorted.
    pub fn touched(&self) -> Vec<Contact> {
        self.touched.lock().keys().cloned().collect()
    }

    /// The names of the secrets that were attached to a request. Sorted.
    pub fn attached(&self) -> Vec<String> {
        self.attached.lock().iter().cloned().collect()
    }

    /// Notes the secrets of a request that is about to leave.
    pub(crate) fn note_secrets(&self, hop: &Hop) {
        let names = hop.headers.values().flat_map(|value| placeholder::names(value.as_bytes()));
        self.attached.lock().extend(names.map(str::to_owned));
    }

    pub(crate) fn check_hop(&self, hop: &Hop) -> Result<(), HttpError> {
        let (change, host) = (hop.changing_part(), hop.authority());
        if !self.allowed(change.is_some()).any(|allowed| hop.goes_to(&allowed.pattern)) {
            let (message, capability) = match change {
                Some(change) => (
                    format!("no `http-write` capability permits {change} to `{host}`"),
                    "http-write",
                ),
                None => (format!("no `http` capability covers `{host}`"), "http"),
            };
            return Err(HttpError::refused(message)
                .hint(format!("add `{capability}:{host}` to the manifest's capabilities")));
        }
        if let Some(change) = change.filter(|_| self.dry_run) {
            let message = format!("a dry run does not send {change} to `{host}`");
            return Err(HttpError::new(HttpErrorKind::Refused, ErrorClass::Policy, message)
                .hint("call it without `--dry-run`"));
        }
        let mut wanted =
            hop.headers.values().flat_map(|value| placeholder::names(value.as_bytes()));
        wanted.try_for_each(|name| self.check_secret(name))
    }

    fn check_secret(&self, name: &str) -> Result<(), HttpError> {
        if self.declares(name) {
            return Ok(());
        }
        let name = excerpt(name);
        Err(HttpError::refused(format!("the manifest does not declare the secret `{name}`"))
            .hint(format!("add `secret:{name}` to the manifest's capabilities")))
    }

    pub(crate) fn declares(&self, secret: &str) -> bool {
        self.secrets.iter().any(|declared| declared == secret)
    }

    /// The addresses that capabilities name outright, for this request's method and port.
    ///
    /// An input cannot name a link-local or reserved one: cloud machines keep their credentials
    /// there, and the input is often a model's.
    pub(crate) fn named_addresses(&self, hop: &Hop) -> Vec<IpAddr> {
        let mut named = BTreeSet::new();
        for Allowed { pattern, is_from_input, .. } in self.allowed(hop.changing_part().is_some()) {
            if !pattern.is_wildcard() && hop.would_match(pattern, pattern.host()) {
                let may_name = |address: &IpAddr| {
                    let class = AddressClass::of(*address);
                    !is_from_input
                        || matches!(class, AddressClass::Loopback | AddressClass::Private)
                };
                let addresses = address::named_by(pattern.host()).into_iter().filter(may_name);
                named.extend(addresses.map(|address| address.to_canonical()));
            }
        }
        named.into_iter().collect()
    }

    /// Notes a request before it leaves, so that a cancelled one is on record too.
    pub(crate) fn touch(&self, contact: &Contact) -> Result<(), HttpError> {
        let mut touched = self.touched.lock();
        if touched.len() >= MAX_CONTACTS && !touched.contains_key(contact) {
            return Err(HttpError::refused(format!(
                "one call reaches at most {MAX_CONTACTS} hosts"
            )));
        }
        *touched.entry(contact.clone()).or_default() += 1;
        Ok(())
    }

    /// Takes back one request whose address turned out to be barred. Others may have got through.
    pub(crate) fn untouch(&self, contact: &Contact) {
        let mut touched = self.touched.lock();
        match touched.get_mut(contact) {
            Some(requests @ 2..) => *requests -= 1,
            _ => drop(touched.remove(contact)),
        }
    }

    fn allowed(&self, changes: bool) -> impl Iterator<Item = &Allowed> {
        self.hosts.iter().filter(move |allowed| allowed.may_change || !changes)
    }
}
