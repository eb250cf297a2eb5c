//! Capability-scoped HTTP and the secrets it attaches.
//!
//! One [`Client`] serves every call; each call brings its own [`Permissions`].

mod address;
mod client;
mod error;
mod gzip;
mod hop;
mod message;
mod permissions;
mod pool;
mod proxy;
mod response;
mod secrets;
mod upload;

pub use address::AddressClass;
pub use client::{Client, MAX_REDIRECTS};
pub use error::{HttpError, HttpErrorKind};
pub use hop::{MAX_HEADER_BYTES, MAX_HEADERS, MAX_URL_BYTES};
pub use message::{Contact, Request, RequestBody};
pub use permissions::{MAX_CONTACTS, Permissions};
pub use pool::{Lookup, Resolver, client_builder, install_tls_provider, root_cause};
pub use proxy::Proxies;
pub use response::{Response, ResponseBody};
pub use secrets::{
    MAX_SECRET_BYTES, MIN_SECRET_BYTES, Redactor, Reseal, SecretInfo, SecretStore, Secrets,
    SecretsFile,
};
