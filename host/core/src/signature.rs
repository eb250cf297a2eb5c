//! Keys, and the digest that identifies a neuron's exact files.

use std::fmt;
use std::str::FromStr;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Error, Result, serde_as_text};

/// A secret HMAC-SHA256 key.
#[derive(Clone)]
pub struct Key {
    bytes: [u8; 32],
    /// Keyed once: the two padding blocks are half the cost of hashing a small input.
    keyed: Hmac<Sha256>,
}

impl Key {
    /// A key of these bytes.
    pub fn new(bytes: [u8; 32]) -> Self {
        Self { bytes, keyed: Hmac::new_from_slice(&bytes).expect("HMAC takes a key of any length") }
    }

    /// The secret itself.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.bytes
    }

    /// A keyed hash of `bytes`, unrelated to their hash under any other `domain`.
    pub fn mac(&self, domain: &str, bytes: &[u8]) -> [u8; 32] {
        self.hmac()
            .chain_update(domain)
            .chain_update([0])
            .chain_update(bytes)
            .finalize()
            .into_bytes()
            .into()
    }

    pub(crate) fn hmac(&self) -> Hmac<Sha256> {
        self.keyed.clone()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}

/// The SHA-256 of the files of a neuron or a script that its author wrote.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|cause| Error::usage(format!("`{text}` is not a digest: {cause}")))?;
        Ok(Self(bytes))
    }
}

serde_as_text!(Digest);
