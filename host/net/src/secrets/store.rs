//! The secrets file: a tag, a version, a nonce, then JSON under ChaCha20-Poly1305.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neuron_core::{Capability, Context, Error, HostPattern, Key, Result};
use parking_lot::Mutex;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use serde::Serialize;
use url::{Position, Url};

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

/// The secrets in one file, which any number of processes may share.
pub struct Secrets {
    path: PathBuf,
    key: Key,
    /// The file as last read, and what it decrypts to.
    opened: Mutex<(Vec<u8>, Arc<Keyring>)>,
}

impl Secrets {
    /// Touches nothing until it is used. Writers also use `PATH.lock` and `PATH.new`.
    pub fn new(path: impl Into<PathBuf>, key: Key) -> Self {
        Self { path: path.into(), key, opened: Mutex::default() }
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

    /// The text with a mark in place of each secret, in any of its usual spellings.
    pub fn scrub(&self, text: &str) -> Result<String> {
        let mut scrubber = super::Scrubber::default();
        scrubber.watch(self.keyring()?.secrets.values().map(Secret::spellings));
        Ok(scrubber.text(text.as_bytes()))
    }

    /// Forgets a secret; `not_found` if there is none of that name.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.update(|keyring| match keyring.secrets.remove(name) {
            Some(_) => Ok(()),
            None => Err(Error::not_found(format!("there is no secret `{}`", excerpt(name)))
                .hint("see `neuron secret list`")),
        })
    }

    /// The secrets as they are now. Comparing the small file's bytes notices changes that a timestamp would miss.
    pub(crate) fn keyring(&self) -> Result<Arc<Keyring>> {
        let Some(sealed) = self.read()? else {
            return Ok(Arc::default());
        };
        let mut opened = self.opened.lock();
        if sealed.is_empty() || opened.0 != sealed {
            let keyring = self.decrypt(&sealed)?;
            *opened = (sealed, Arc::new(keyring));
        }
        Ok(opened.1.clone())
    }

    fn read(&self) -> Result<Option<Vec<u8>>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).host_context(|| "cannot read the secrets file"),
        }
    }

    fn update(&self, change: impl FnOnce(&mut Keyring) -> Result<()>) -> Result<()> {
        let failed = || format!("cannot write `{}`", self.path.display());
        let _lock = self.lock().host_context(failed)?;
        let mut keyring =
            self.read()?.map(|sealed| self.decrypt(&sealed)).transpose()?.unwrap_or_default();
        change(&mut keyring)?;
        self.replace(&self.encrypt(&keyring)?).host_context(failed)
    }

    fn directory(&self) -> &Path {
        self.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
    }

    fn lock(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.directory())?;
        let file = create_private(&self.path.with_added_extension("lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// Readers take no lock: they see the old file or the new one.
    fn replace(&self, sealed: &[u8]) -> io::Result<()> {
        let staged = self.path.with_added_extension("new");
        let mut file = create_private(&staged)?;
        file.write_all(sealed)?;
        file.sync_all()?;
        fs::rename(staged, &self.path)?;
        File::open(self.directory())?.sync_all()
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
        let damaged = || {
            Error::host("the secrets file is damaged, or was written under another key")
                .hint("restore it, or delete it and set the secrets again")
        };
        let (&version, rest) =
            sealed.strip_prefix(TAG).and_then(<[u8]>::split_first).ok_or_else(damaged)?;
        if version > VERSION {
            return Err(Error::host(format!(
                "the secrets file has format {version}, and this release reads up to {VERSION}"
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

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}
