//! Publishers' keys. They are OpenSSH keys, so that `ssh-keygen -Y` can check a signature.

use std::path::Path;
use std::{fmt, fs, io};

use neuron_core::disk::AtomicWrite;
use neuron_core::{Context, Error, ErrorClass, Result};
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::KeyData;
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

/// Keeps a signature that was made for another purpose, such as a git commit, from counting here.
const NAMESPACE: &str = "neuron";
/// The key that a host signs with by default, in its configuration directory.
const OWN_KEY: &str = "publisher.key";

/// The public key of someone who signs archives. It is displayed as `ssh-ed25519 AAAA…`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Publisher(KeyData);

impl Publisher {
    /// Reads one line of a `.pub` file.
    pub fn parse(line: &str) -> Option<Self> {
        PublicKey::from_openssh(line.trim()).ok().map(|key| Self(key.key_data().clone()))
    }

    /// Whoever made `signature` of `message`. It says nothing of whether they are trusted.
    pub(crate) fn of_signature(signature: &[u8], message: &[u8]) -> Result<Self> {
        let verified = SshSig::from_pem(signature).and_then(|signature| {
            let key = signature.public_key().clone();
            PublicKey::from(key.clone()).verify(NAMESPACE, message, &signature).map(|()| key)
        });
        verified.map(Self).map_err(|cause| {
            Error::new(ErrorClass::Signature, format!("its signature is not valid: {cause}"))
                .hint("get the file again from its publisher")
        })
    }
}

impl fmt::Display for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&PublicKey::from(self.0.clone()).to_openssh().map_err(|_| fmt::Error)?)
    }
}

/// A publisher's private key.
pub struct PublisherKey(PrivateKey);

impl PublisherKey {
    /// Reads an OpenSSH private key. `passphrase` is called only if the key is encrypted.
    pub fn read(path: &Path, passphrase: impl FnOnce() -> Result<String>) -> Result<Self> {
        let unusable = |why: &dyn fmt::Display| {
            Error::usage(format!("cannot use `{}`: {why}", path.display()))
        };
        let make_one = "give the private key that `ssh-keygen -t ed25519` makes";
        let text = fs::read(path).map_err(|cause| unusable(&cause))?;
        let key =
            PrivateKey::from_openssh(text).map_err(|cause| unusable(&cause).hint(make_one))?;
        if !key.algorithm().is_ed25519() {
            return Err(unusable(&"it is not an Ed25519 key").hint(make_one));
        }
        if !key.is_encrypted() {
            return Ok(Self(key));
        }
        key.decrypt(passphrase()?).map(Self).map_err(|_| unusable(&"the passphrase is wrong"))
    }

    /// The host's own key, if it has made one in the configuration directory `config`.
    pub fn own(config: &Path) -> Result<Option<Self>> {
        let path = config.join(OWN_KEY);
        let encrypted = || Err(Error::usage(format!("`{}` has a passphrase", path.display())));
        path.exists().then(|| Self::read(&path, encrypted)).transpose()
    }

    /// As [`Self::own`], but makes the key if there is none.
    pub fn own_or_new(config: &Path) -> Result<Self> {
        if let Some(key) = Self::own(config)? {
            return Ok(key);
        }
        let cannot_make = || format!("cannot make `{}`", config.join(OWN_KEY).display());
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).host_context(cannot_make)?;
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&seed));
        let text = key.to_openssh(LineEnding::LF).host_context(cannot_make)?;
        let only_new = AtomicWrite { overwrite: false, ..AtomicWrite::DURABLE };
        match only_new.write(&config.join(OWN_KEY), text.as_bytes()) {
            // Another process made one first.
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Self::own_or_new(config),
            written => written.map(|()| Self(key)).host_context(cannot_make),
        }
    }

    /// Its public half.
    pub fn publisher(&self) -> Publisher {
        Publisher(self.0.public_key().key_data().clone())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Result<String> {
        let signature = self.0.sign(NAMESPACE, HashAlg::Sha512, message);
        signature.and_then(|made| made.to_pem(LineEnding::LF)).host_context(|| "cannot sign")
    }
}
