//! A `postgres://` address, and how a connection to it is protected.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Context, Error, Result, text};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

const DEFAULT_POOL_SIZE: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a silent peer keeps a connection alive, on either side.
const SILENCE: Duration = Duration::from_secs(10);
/// The last four keep a node that has frozen or vanished from holding locks.
const SESSION_SETTINGS: &str = "-c search_path=neuron_host -c jit=off \
    -c default_transaction_isolation=read\\ committed -c statement_timeout=15s \
    -c idle_in_transaction_session_timeout=10s -c tcp_keepalives_idle=5 \
    -c tcp_keepalives_interval=2 -c tcp_keepalives_count=3";

/// Where the database is. It is shown without its password.
#[derive(Clone)]
pub struct Address {
    pub(crate) config: Box<Config>,
    pub(crate) pool_size: usize,
    root_certificates: Option<PathBuf>,
}

impl FromStr for Address {
    type Err = Error;

    /// Reads an address as `psql` does. Without a password in it, `PGPASSWORD` gives one.
    fn from_str(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(invalid("it does not start with `postgres://`"));
        }
        // The client library lacks these three parameters, so they are taken out for it.
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut root_certificates, mut pool_size) = (None, None, DEFAULT_POOL_SIZE);
        let mut others = Vec::new();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", path)) => {
                    root_certificates = Some(percent_decode_str(path).decode_utf8_lossy());
                }
                Some(("pool_size", size)) => {
                    pool_size = (size.parse().ok().filter(|size| *size >= 4))
                        .ok_or_else(|| invalid("`pool_size` must be a number from 4 up"))?;
                }
                _ => others.push(parameter),
            }
        }
        let mut config: Config = (format!("{base}?{}", others.join("&")).parse())
            .map_err(|cause| invalid(&crate::fault::describe(&cause)))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid("it names no host"));
        }
        let mode = ssl_mode(mode, &config)?;
        complete(config.ssl_mode(mode));
        let root_certificates = root_certificates.map(|path| PathBuf::from(&*path));
        Ok(Self { config: Box::new(config), pool_size, root_certificates })
    }
}

impl Address {
    /// Checks the server's certificate and name whenever TLS is used.
    pub(crate) fn tls(&self) -> Result<MakeRustlsConnect> {
        #[allow(deprecated, reason = "only because ring has no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = (ClientConfig::builder_with_provider(provider))
            .with_safe_default_protocol_versions()
            .host_context(|| "cannot set up TLS")?;
        let mut roots = RootCertStore::empty();
        let builder = match &self.root_certificates {
            _ if self.config.get_ssl_mode() == SslMode::Disable => {
                builder.with_root_certificates(roots)
            }
            None => builder.with_platform_verifier().host_context(|| "cannot set up TLS")?,
            Some(path) => {
                let reading = || format!("cannot read the certificates in `{}`", path.display());
                for certificate in CertificateDer::pem_file_iter(path).host_context(reading)? {
                    roots.add(certificate.host_context(reading)?).host_context(reading)?;
                }
                builder.with_root_certificates(roots)
            }
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

/// Only this machine is reached without TLS, unless the address itself says `disable`.
fn ssl_mode(given: Option<&str>, config: &Config) -> Result<SslMode> {
    let is_local = |host: &Host| match host {
        Host::Unix(_) => true,
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
    };
    let stays_here = config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
    match given {
        Some("disable") => Ok(SslMode::Disable),
        None | Some("allow" | "prefer") if stays_here => Ok(SslMode::Disable),
        None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => {
            Ok(SslMode::Require)
        }
        Some(other) => Err(invalid(&format!("`{}` is no `sslmode`", text::excerpt(other, 32)))),
    }
}

/// Adds the settings that the address left open.
fn complete(config: &mut Config) {
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("neuron-host");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(SILENCE).keepalives_idle(SILENCE);
    }
    let options = format!("{SESSION_SETTINGS} {}", config.get_options().unwrap_or_default());
    config.options(options);
}

/// The address is not quoted, since it may hold a password.
fn invalid(why: &str) -> Error {
    Error::usage(format!("the store's address is not valid: {why}"))
        .hint("write it as postgres://USER@HOST:PORT/DATABASE, with special characters as %XX")
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { config, .. } = self;
        let name = |host: &Host| match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(path) => path.display().to_string(),
        };
        let hosts: Vec<_> = config.get_hosts().iter().map(name).collect();
        let port = config.get_ports().first().unwrap_or(&5432);
        let database = config.get_dbname().or(config.get_user()).unwrap_or_default();
        write!(out, "postgres://{}:{port}/{database}", hosts.join(","))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
