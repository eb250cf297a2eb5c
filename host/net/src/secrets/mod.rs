//! Secrets: kept encrypted, attached by the host, and scrubbed from whatever comes back.

mod file;
mod keyring;
pub(crate) mod placeholder;
mod redactor;
mod scrub;
mod spellings;
mod store;

pub use file::SecretsFile;
pub(crate) use keyring::Keyring;
pub use redactor::Redactor;
pub(crate) use scrub::{BodyScrubber, Scrubber};
pub(crate) use spellings::Spellings;
pub use store::{MAX_SECRET_BYTES, MIN_SECRET_BYTES, Reseal, SecretInfo, SecretStore, Secrets};
