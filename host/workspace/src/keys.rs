//! The keys: one that signs neurons and can be rotated, and three that outlive it.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use neuron_core::disk::absent_as_none;
use neuron_core::{Bundle, Context, Error, Key, Result};

use crate::{Lock, Workspace, disk};

pub(crate) const SIGNING_KEY: &str = "neuron.key";
pub(crate) const AUDIT_KEY: &str = "audit.key";
const SECRETS_KEY: &str = "secrets.key";
const INPUT_KEY: &str = "input.key";
pub(crate) const LASTING_KEYS: [&str; 3] = [AUDIT_KEY, SECRETS_KEY, INPUT_KEY];
/// The signing key's successor, which exists only while a rotation is unfinished.
pub(crate) const NEXT_KEY: &str = "neuron.key.next";
/// The fingerprints of earlier signing keys, one a line.
const RETIRED: &str = "retired-keys";
const KEY_BYTES: usize = 32;

/// The keys that never change, read on first use.
#[derive(Debug, Default)]
pub(crate) struct LastingKeys {
    secrets: OnceLock<Key>,
    input: OnceLock<Key>,
    audit: OnceLock<Key>,
}

/// The keys under which a signature counts: two during a rotation, else one.
pub struct SigningKeys {
    /// The key in `neuron.key`.
    pub current: Key,
    /// Its successor, while a rotation is unfinished.
    pub next: Option<Key>,
}

impl SigningKeys {
    pub(crate) fn read(config: &Path) -> Result<Self> {
        // Read the successor first, so that a rotation which ends between the two reads still
        // yields the new key.
        let next = read(&config.join(NEXT_KEY))?;
        Ok(Self { current: read_required(config, SIGNING_KEY)?, next })
    }

    /// The one that new signatures are made with.
    pub fn newest(self) -> Key {
        self.next.unwrap_or(self.current)
    }

    /// Whether either key made this signature of the bundle.
    pub fn verify(&self, bundle: &Bundle, signature: &[u8]) -> bool {
        [&self.current].into_iter().chain(&self.next).any(|key| bundle.verify(key, signature))
    }
}

impl Workspace {
    /// The key that new signatures are made with. It is read each time, so a rotation is followed.
    pub fn signing_key(&self) -> Result<Key> {
        self.signing_keys().map(SigningKeys::newest)
    }

    /// The key that encrypts secrets.
    pub fn secrets_key(&self) -> Result<Key> {
        self.lasting_key(&self.keys.secrets, SECRETS_KEY)
    }

    /// The key of the journals' input and goal hashes.
    pub fn input_key(&self) -> Result<Key> {
        self.lasting_key(&self.keys.input, INPUT_KEY)
    }

    /// The key of the audit log's chain.
    pub fn audit_key(&self) -> Result<Key> {
        self.lasting_key(&self.keys.audit, AUDIT_KEY)
    }

    /// Where the signing key is kept.
    pub fn signing_key_file(&self) -> PathBuf {
        self.config().join(SIGNING_KEY)
    }

    /// Where the signing key's successor is kept during a rotation.
    pub fn next_key_file(&self) -> PathBuf {
        self.config().join(NEXT_KEY)
    }

    /// Whether a rotation was interrupted. Until it is run again, both keys are accepted.
    pub fn rotation_pending(&self) -> bool {
        self.next_key_file().exists()
    }

    /// The keys that signatures are checked with.
    pub fn signing_keys(&self) -> Result<SigningKeys> {
        SigningKeys::read(self.config())
    }

    /// Whether the key with this [`fingerprint`] is the signing key, or once was.
    pub fn has_signed_with(&self, key: &str) -> Result<bool> {
        Ok(fingerprint(&self.signing_keys()?.current) == key || is_retired(self.config(), key)?)
    }

    /// The successor of the signing key: a new one, or that of an interrupted rotation.
    pub fn begin_rotation(&self, _: &Lock) -> Result<Key> {
        read_or_create(self.config(), NEXT_KEY)
    }

    /// Puts the successor in the signing key's place, and overwrites the old key's bytes.
    pub fn end_rotation(&self, _: &Lock) -> Result<()> {
        // Remember the old key's fingerprint: a workspace that is out of reach now still names it,
        // and must open later.
        let mut retired = disk::read(&self.config().join(RETIRED))?.unwrap_or_default();
        retired.extend((fingerprint(&self.signing_keys()?.current) + "\n").bytes());
        disk::replace(&self.config().join(RETIRED), &retired)?;

        let path = self.signing_key_file();
        // A key that its owner made read-only, or linked elsewhere, is unlinked but not overwritten.
        let old = OpenOptions::new().write(true).open(&path).ok();
        disk::rename(&self.config().join(NEXT_KEY), &path)?;
        disk::sync_dir(self.config())?;
        let Some(mut old) = old.filter(|old| old.metadata().is_ok_and(|old| old.nlink() == 0))
        else {
            return Ok(());
        };
        // Random bytes, not zeros: a reader that opened the file a moment ago must not get a known key.
        old.write_all(&random_bytes()?)
            .and_then(|()| old.sync_all())
            .host_context(|| "cannot overwrite the old key")
    }

    pub(crate) fn create_keys(&self) -> Result<()> {
        let paths =
            [SIGNING_KEY].into_iter().chain(LASTING_KEYS).map(|name| self.config().join(name));
        paths
            .filter(|path| !path.exists())
            .try_for_each(|path| disk::create_once(&path, &random_bytes()?))
    }

    fn lasting_key(&self, slot: &OnceLock<Key>, name: &str) -> Result<Key> {
        if let Some(key) = slot.get() {
            return Ok(key.clone());
        }
        let key = read_required(self.config(), name)?;
        Ok(slot.get_or_init(|| key).clone())
    }
}

/// Tells one key from another, and reveals nothing of it.
pub fn fingerprint(key: &Key) -> String {
    hex::encode(&key.mac("key fingerprint", &[])[..16])
}

pub(crate) fn is_retired(config: &Path, fingerprint: &str) -> Result<bool> {
    let retired = disk::read(&config.join(RETIRED))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&retired).lines().any(|line| line == fingerprint))
}

pub(crate) fn read_or_create(config: &Path, name: &str) -> Result<Key> {
    let path = config.join(name);
    if !path.exists() {
        disk::create_once(&path, &random_bytes()?)?;
    }
    read_required(config, name)
}

pub(crate) fn read_required(config: &Path, name: &str) -> Result<Key> {
    let path = config.join(name);
    read(&path)?.ok_or_else(|| {
        Error::host(format!("the key `{}` is missing", path.display()))
            .hint("restore it from a backup, or start over with `neuron init --adopt-keys`")
    })
}

pub(crate) fn is_whole(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() == KEY_BYTES as u64)
}

pub(crate) fn read(path: &Path) -> Result<Option<Key>> {
    let shown = path.display();
    let cannot_read = || format!("cannot read the key `{shown}`");
    let Some(mut file) = absent_as_none(File::open(path)).host_context(cannot_read)? else {
        return Ok(None);
    };
    let metadata = file.metadata().host_context(cannot_read)?;
    let mode = metadata.mode() & 0o777;
    if mode & !0o600 != 0 {
        return Err(Error::host(format!(
            "the key `{shown}` has mode {mode:04o}, which is looser than 0600"
        ))
        .hint(format!("run `chmod 600 {shown}`")));
    }
    if metadata.len() != KEY_BYTES as u64 {
        return Err(Error::host(format!("the key `{shown}` has {} bytes, not {KEY_BYTES}", metadata.len()))
            .hint("restore it from a backup; to start over instead, delete it and run `neuron init --adopt-keys`"));
    }
    let mut bytes = [0; KEY_BYTES];
    file.read_exact(&mut bytes).host_context(cannot_read)?;
    Ok(Some(Key::new(bytes)))
}

fn random_bytes() -> Result<[u8; KEY_BYTES]> {
    let mut bytes = [0; KEY_BYTES];
    getrandom::fill(&mut bytes).host_context(|| "cannot get random bytes for a key")?;
    Ok(bytes)
}
