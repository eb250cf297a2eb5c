//! The packages that a workspace has used, and so fetches without asking.

use async_trait::async_trait;
use neuron_core::Result;

/// Keeps the names of those packages.
#[async_trait]
pub trait PackageStore: Send + Sync {
    /// Those of these names that the workspace has used.
    async fn used_packages(&self, names: Vec<String>) -> Result<Vec<String>>;

    /// Adds these names.
    async fn add_packages(&self, names: Vec<String>) -> Result<()>;
}
