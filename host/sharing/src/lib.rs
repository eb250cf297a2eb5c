//! Signed archives of neurons, and the OCI registries that hold them.

mod archive;
mod oci;
mod publisher;

pub use archive::{Archive, MAX_ARCHIVE_BYTES, Sealed};
pub use oci::{Pulled, Reference};
pub use publisher::{Publisher, PublisherKey};
