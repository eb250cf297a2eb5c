//! Decrypted secrets, and the rules for putting one in a request.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderValue};
use neuron_core::HostPattern;
use serde::{Deserialize, Serialize};

use super::placeholder;
use super::spellings::Spellings;
use crate::address::{self, AddressClass};
use crate::error::HttpError;
use crate::hop::{Hop, MAX_HEADER_BYTES};
use crate::permissions::Permissions;

/// Has no `Debug`, so that it cannot reach a log.
#[derive(Serialize, Deserialize)]
pub(super) struct Secret {
    pub(super) value: String,
    pub(super) hosts: Vec<HostPattern>,
    #[serde(skip)]
    spellings: OnceLock<Arc<Spellings>>,
}

impl Secret {
    pub(super) fn new(value: &str, hosts: &[HostPattern]) -> Self {
        Self { value: value.to_owned(), hosts: hosts.to_vec(), spellings: OnceLock::new() }
    }

    pub(super) fn spellings(&self) -> Arc<Spellings> {
        self.spellings.get_or_init(|| Spellings::of(&self.value)).clone()
    }
}

/// All secrets at one moment.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Keyring {
    pub(super) secrets: BTreeMap<String, Secret>,
}

impl Keyring {
    /// The secrets that a reply to `hop` could hold: the call's own, and those its host may have kept from other calls.
    pub(crate) fn at_stake(&self, hop: &Hop, permissions: &Permissions) -> Vec<Arc<Spellings>> {
        self.secrets
            .iter()
            .filter(|(name, secret)| {
                permissions.declares(name) || secret.hosts.iter().any(|host| hop.goes_to(host))
            })
            .map(|(_, secret)| secret.spellings())
            .collect()
    }

    /// The headers of `hop` with each placeholder replaced. That they are declared has been checked.
    pub(crate) fn attach(&self, hop: &Hop) -> Result<HeaderMap, HttpError> {
        let mut headers = hop.headers.clone();
        let mut attached_bytes = 0;
        for (header, value) in headers.iter_mut() {
            let (mut filled, mut rest) = (Vec::new(), value.as_bytes());
            while let Some((place, name)) = placeholder::find(rest) {
                let secret = self.value_for(name, hop)?;
                attached_bytes += secret.len();
                if attached_bytes > MAX_HEADER_BYTES {
                    return Err(HttpError::invalid(format!(
                        "a request holds at most {MAX_HEADER_BYTES} bytes of secrets"
                    )));
                }
                filled.extend_from_slice(&rest[..place.start]);
                filled.extend_from_slice(secret.as_bytes());
                rest = &rest[place.end..];
            }
            if !filled.is_empty() {
                filled.extend_from_slice(rest);
                *value = HeaderValue::try_from(filled).map_err(|_| {
                    HttpError::invalid(format!("header `{header}` cannot hold its secret"))
                })?;
                value.set_sensitive(true);
            }
        }
        Ok(headers)
    }

    fn value_for(&self, name: &str, hop: &Hop) -> Result<&str, HttpError> {
        let host = hop.authority();
        let refusal = |message: String| {
            HttpError::refused(message)
                .hint(format!("the operator can run `neuron secret set {name} --host {host}`"))
        };
        let secret = self
            .secrets
            .get(name)
            .ok_or_else(|| refusal(format!("the secret `{name}` is not set")))?;
        let mut bindings = secret.hosts.iter().filter(|host| hop.goes_to(host)).peekable();
        if bindings.peek().is_none() {
            return Err(refusal(format!("the secret `{name}` is not for `{host}`")));
        }
        let is_loopback = || {
            address::named_by(hop.host())
                .into_iter()
                .any(|ip| AddressClass::of(ip) == AddressClass::Loopback)
        };
        // A secret that is bound to port 443 is meant for TLS, so that port does not allow clear
        // text.
        let mut names_port =
            || bindings.any(|binding| binding.port().is_some_and(|port| port != 443));
        if hop.is_encrypted() || is_loopback() || names_port() {
            Ok(&secret.value)
        } else {
            Err(HttpError::refused(format!(
                "the secret `{name}` is not sent to `{host}` in clear text"
            ))
            .hint("use `https`"))
        }
    }
}
