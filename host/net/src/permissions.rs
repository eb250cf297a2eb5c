//! What one call may ask of the network, and where it has been.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use neuron_core::{Capability, ErrorClass, HostPattern};
use parking_lot::Mutex;

use crate::address;
use crate::error::{HttpError, HttpErrorKind};
use crate::hop::{Hop, excerpt};
use crate::message::{Contact, Request};
use crate::secrets::placeholder;

/// The most pairs of method and host in one call, so that the journal can list them all.
pub const MAX_CONTACTS: usize = 1024;

/// One call's `http`, `http-write` and `secret` capabilities. With none, everything is refused.
#[derive(Debug, Default)]
pub struct Permissions {
    read: Vec<HostPattern>,
    write: Vec<HostPattern>,
    secrets: Vec<String>,
    dry_run: bool,
    /// How many requests went to each.
    touched: Mutex<BTreeMap<Contact, u64>>,
    attached: Mutex<BTreeSet<String>>,
}

impl Permissions {
    /// Takes the capabilities that concern the network, and ignores the rest.
    pub fn new(capabilities: &[Capability]) -> Self {
        let mut permissions = Self::default();
        for capability in capabilities {
            match capability {
                Capability::Http(host) => permissions.read.push(host.clone()),
                Capability::HttpWrite(host) => permissions.write.push(host.clone()),
                Capability::Secret(name) => permissions.secrets.push(name.clone()),
                _ => {}
            }
        }
        permissions
    }

    /// In a dry run, every request that could change something is refused.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Judges a request as [`Client::send`](crate::Client::send) does before it looks at addresses or stored secrets.
    pub fn check(&self, request: &Request) -> Result<(), HttpError> {
        self.check_hop(&Hop::parse(request)?)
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
        if !self.patterns(change.is_some()).any(|pattern| hop.goes_to(pattern)) {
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
    pub(crate) fn named_addresses(&self, hop: &Hop) -> Vec<IpAddr> {
        let named: BTreeSet<_> = self
            .patterns(hop.changing_part().is_some())
            .filter(|pattern| !pattern.is_wildcard() && hop.would_match(pattern, pattern.host()))
            .flat_map(|pattern| address::named_by(pattern.host()))
            .map(|address| address.to_canonical())
            .collect();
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

    fn patterns(&self, changes: bool) -> impl Iterator<Item = &HostPattern> {
        self.write.iter().chain(self.read.iter().filter(move |_| !changes))
    }
}
