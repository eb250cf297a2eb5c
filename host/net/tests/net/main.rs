//! The HTTP client and the secrets store, against loopback mocks and a fake resolver.

mod addresses;
mod exchange;
mod mock;
mod permissions;
mod proxies;
mod redirects;
mod secrets;
mod store;
mod streaming;
// Elsewhere the roots are the keychain's, to which a test cannot add.
#[cfg(target_os = "linux")]
mod tls;
