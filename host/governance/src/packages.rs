//! The packages that the workspace has used.

use neuron_core::Result;
use neuron_store::AuditEvent;
use serde_json::json;

use crate::Governance;

impl Governance {
    /// Those of these packages that the workspace has not used before.
    pub async fn new_packages(&self, mut names: Vec<String>) -> Result<Vec<String>> {
        if !names.is_empty() {
            let used = self.store().used_packages(names.clone()).await?;
            names.retain(|name| !used.contains(name));
        }
        Ok(names)
    }

    /// Notes that `sender` brought these packages into the workspace.
    pub async fn add_packages(&self, names: Vec<String>, sender: &str) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let entry = AuditEvent::new("package.added", self.now()).sender(sender);
        self.record_or_log(entry.detail(json!({ "packages": names }))).await;
        self.store().add_packages(names).await
    }
}
