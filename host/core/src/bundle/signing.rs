//! The bytes that stand for a bundle, and their digest and signature.

use std::collections::BTreeMap;

use hmac::Mac;
use sha2::{Digest as _, Sha256};

use super::Bundle;
use crate::{Digest, Key, text};

/// Starts the signed payload, and names its format's version.
const DOMAIN: &[u8] = b"neuron-host/bundle/v1\0";

impl Bundle {
    /// The content of `signature.hmac`: one line of hex.
    pub fn sign(&self, key: &Key) -> String {
        hex::encode(self.hmac(key).finalize().into_bytes()) + "\n"
    }

    /// Whether `signature` is this bundle's under `key`, compared in constant time.
    pub fn verify(&self, key: &Key, signature: impl AsRef<[u8]>) -> bool {
        let tag =
            text::decode(signature.as_ref()).ok().and_then(|line| hex::decode(line.trim()).ok());
        tag.is_some_and(|tag| self.hmac(key).verify_slice(&tag).is_ok())
    }

    fn hmac(&self, key: &Key) -> impl Mac {
        let mut hmac = key.hmac();
        feed_payload(self.files.iter(), |bytes| hmac.update(bytes));
        hmac
    }
}

/// Lengths come first, so that no two sets of files share a payload.
fn feed_payload<'a>(
    files: impl Iterator<Item = (&'a String, &'a Vec<u8>)>,
    mut feed: impl FnMut(&[u8]),
) {
    feed(DOMAIN);
    for part in files.flat_map(|(name, bytes)| [name.as_bytes(), bytes]) {
        feed(&(part.len() as u64).to_be_bytes());
        feed(part);
    }
}

pub(super) fn digest_without(left_out: &str, files: &BTreeMap<String, Vec<u8>>) -> Digest {
    let mut hasher = Sha256::new();
    feed_payload(files.iter().filter(|(name, _)| *name != left_out), |bytes| hasher.update(bytes));
    Digest(hasher.finalize().into())
}
