//! The sealed secrets: a tag, a version, a nonce, then JSON under ChaCha20-Poly1305.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use neuron_core::{Capability, Context, Error, HostPattern, Key, Result};
use parking_lot::Mutex;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use serde::Serialize;
use url::{Position, Url};

use super::file::SecretsFile;
use super::keyring::{Keyring, Secret};
use crate::hop::excerpt;

/// The shortest value. Scrubbing a shorter one would garble ordinary replies.
pub const MIN_SECRET_BYTES: usize = 4;
/// The longest value.
pub const MAX_SECRET_BYTES: usize = 16 << 10;

const TAG: &[u8] = b"neuron-secrets\n";
const VERSION: u8 = 1;

/// What may be shown of a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SecretInfo {
    /// As `secret:NAME` spells it.
    pub name: String,
    /// The only hosts that it is sent to.
    pub hosts: Vec<HostPattern>,
}

/// Turns the sealed secrets, if there are any yet, into those that replace them.
pub type Reseal<'a> = &'a dyn Fn(Option<&[u8]>) -> Result<Vec<u8>>;

/// Keeps the sealed secrets, for any number of processes. It never has the key.
#[async_trait]
pub trait SecretStore: Send + Sync {
    /// The bytes as they are now. It may wait.
    fn read(&self) -> Result<Option<Vec<u8>>>;

    /// The same, for an async worker.
    async fn read_async(&self) -> Result<Option<Vec<u8>>>;

    /// Replaces the bytes, and loses no other writer's change. It may call `change` more than once.
    fn update(&self, change: Reseal<'_>) -> Result<()>;

    /// Names the bytes in a message.
    fn place(&self) -> &'static str;
}

/// A workspace's secrets.
pub struct Secrets {
    store: Arc<dyn SecretStore>,
    key: Key,
    /// The bytes as last read, and what they decrypt to.
    opened: Mutex<(Vec<u8>, Arc<Keyring>)>,
}

impl Secrets {
    /// The secrets in a file. Touches nothing until it is used.
    pub fn new(path: impl Into<PathBuf>, key: Key) -> Self {
        Self::in_store(Arc::new(SecretsFile::new(path)), key)
    }

    /// The secrets in `store`.
    pub fn in_store(store: Arc<dyn SecretStore>, key: Key) -> Self {
        Self { store, key, opened: Mutex::default() }
    }

    /// Stores or replaces a secret. A byte-order mark and white space around `value` are dropped.
    pub fn set(&self, name: &str, value: &str, hosts: &[HostPattern]) -> Result<()> {
        if !matches!(format!("secret:{name}").parse(), Ok(Capability::Secret(parsed)) if parsed == name)
        {
            return Err(Error::usage(format!("`{}` is not a secret's name", excerpt(name)))
                .hint("use letters, digits, `_` and `-`"));
        }
        let value = value.trim_start_matches('\u{feff}').trim_ascii();
        if !(MIN_SECRET_BYTES..=MAX_SECRET_BYTES).contains(&value.len()) {
            return Err(Error::usage(format!(
                "the value of `{name}` must have {MIN_SECRET_BYTES} to {MAX_SECRET_BYTES} bytes"
            )));
        }
        if !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(Error::usage(format!("the value of `{name}` cannot go in a header"))
                .hint("give one line of printable ASCII"));
        }
        if hosts.is_empty() {
            return Err(
                Error::usage(format!("the secret `{name}` has no host")).hint("add `--host HOST`")
            );
        }
        self.update(|keyring| {
            keyring.secrets.insert(name.to_owned(), Secret::new(value, hosts));
            Ok(())
        })
    }

    /// Names and hosts, sorted by name.
    pub fn list(&self) -> Result<Vec<SecretInfo>> {
        let keyring = self.keyring()?;
        let secrets = keyring.secrets.iter();
        Ok(secrets
            .map(|(name, secret)| SecretInfo { name: name.clone(), hosts: secret.hosts.clone() })
            .collect())
    }

    /// A value that the host itself is about to send to `url`, if it is set. Never show it.
    pub fn value_for(&self, name: &str, url: &Url) -> Result<Option<String>> {
        let keyring = self.keyring()?;
        let Some(secret) = keyring.secrets.get(name) else { return Ok(None) };
        let default_port = if url.scheme() == "https" { 443 } else { 80 };
        let (host, port) = (url.host_str().unwrap_or_default(), url.port().unwrap_or(default_port));
        if !secret.hosts.iter().any(|bound| bound.matches(host, port, default_port)) {
            let site = &url[Position::BeforeHost..Position::AfterPort];
            return Err(Error::usage(format!("the secret `{name}` is not for `{site}`"))
                .hint(format!("run `neuron secret set {name} --host {site}`")));
        }
        Ok(Some(secret.value.clone()))
    }

    /// A function that makes a redactor for the secrets stored now, if there are any. It works out
    /// their spellings, which is too slow for an async worker.
    pub async fn prepare_redactor(
        &self,
    ) -> Result<Option<impl FnOnce() -> super::Redactor + Send + use<>>> {
        let keyring = self.current().await?;
        Ok((!keyring.secrets.is_empty()).then_some(move || {
            let mut scrubber = super::Scrubber::default();
            scrubber.watch(keyring.secrets.values().map(Secret::spellings));
            super::Redactor(scrubber)
        }))
    }

    /// Forgets a secret; `not_found` if there is none of that name.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.update(|keyring| match keyring.secrets.remove(name) {
            Some(_) => Ok(()),
            None => Err(Error::not_found(format!("there is no secret `{}`", excerpt(name)))
                .hint("see `neuron secret list`")),
        })
    }

    /// How many secrets these sealed bytes hold. It fails if they do not open under this key.
    pub fn count_in(&self, sealed: &[u8]) -> Result<usize> {
        Ok(self.decrypt(sealed)?.secrets.len())
    }

    /// The secrets as they are now, for an async worker.
    pub(crate) async fn current(&self) -> Result<Arc<Keyring>> {
        self.open(self.store.read_async().await?)
    }

    fn keyring(&self) -> Result<Arc<Keyring>> {
        self.open(self.store.read()?)
    }

    /// Comparing the few bytes notices changes that a timestamp would miss.
    fn open(&self, sealed: Option<Vec<u8>>) -> Result<Arc<Keyring>> {
        let Some(sealed) = sealed else { return Ok(Arc::default()) };
        let mut opened = self.opened.lock();
        if sealed.is_empty() || opened.0 != sealed {
            let keyring = self.decrypt(&sealed)?;
            *opened = (sealed, Arc::new(keyring));
        }
        Ok(opened.1.clone())
    }

    fn update(&self, change: impl Fn(&mut Keyring) -> Result<()>) -> Result<()> {
        self.store.update(&|sealed| {
            let mut keyring = sealed.map(|it| self.decrypt(it)).transpose()?.unwrap_or_default();
            change(&mut keyring)?;
            self.encrypt(&keyring)
        })
    }

    fn cipher(&self) -> Result<LessSafeKey> {
        let key =
            UnboundKey::new(&CHACHA20_POLY1305, &self.key.mac("neuron-host secrets", &[VERSION]));
        key.map(LessSafeKey::new).host_context(|| "cannot derive the secrets' key")
    }

    fn encrypt(&self, keyring: &Keyring) -> Result<Vec<u8>> {
        let failed = || "cannot encrypt the secrets";
        let mut nonce = [0; NONCE_LEN];
        SystemRandom::new().fill(&mut nonce).host_context(failed)?;
        let mut contents = serde_json::to_vec(keyring).host_context(failed)?;
        self.cipher()?
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(TAG),
                &mut contents,
            )
            .host_context(failed)?;
        Ok([TAG, &[VERSION], &nonce, &contents].concat())
    }

    fn decrypt(&self, sealed: &[u8]) -> Result<Keyring> {
        let place = self.store.place();
        let damaged = || {
            Error::host(format!("{place} is damaged, or was written under another key"))
                .hint("restore it, or delete it and set the secrets again")
        };
        let (&version, rest) =
            sealed.strip_prefix(TAG).and_then(<[u8]>::split_first).ok_or_else(damaged)?;
        if version > VERSION {
            return Err(Error::host(format!(
                "{place} has format {version}, and this release reads up to {VERSION}"
            ))
            .hint("upgrade neuron-host"));
        }
        let (&nonce, contents) =
            rest.split_first_chunk().filter(|_| version == VERSION).ok_or_else(damaged)?;
        let mut contents = contents.to_vec();
        let opened = self.cipher()?.open_in_place(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(TAG),
            &mut contents,
        );
        // A JSON error could quote a value, so its text is not passed on.
        serde_json::from_slice(opened.map_err(|_| damaged())?).map_err(|_| damaged())
    }
}
