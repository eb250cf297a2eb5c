//! The operator's changes to secrets, which the audit log names without their values.

use neuron_core::{HostPattern, Result};
use neuron_store::AuditEvent;
use serde_json::{Value, json};

use crate::Host;

impl Host {
    /// Stores or replaces a secret that may be sent to these hosts. `by` is named in the audit log.
    pub fn set_secret(
        &self,
        name: &str,
        value: &str,
        hosts: &[HostPattern],
        by: &str,
    ) -> Result<()> {
        self.secrets().set(name, value, hosts)?;
        self.audit_secret("secret.set", by, json!({ "name": name, "hosts": hosts }))
    }

    /// Forgets a secret. `by` is named in the audit log.
    pub fn remove_secret(&self, name: &str, by: &str) -> Result<()> {
        self.secrets().remove(name)?;
        self.audit_secret("secret.removed", by, json!({ "name": name }))
    }

    fn audit_secret(&self, event: &str, by: &str, detail: Value) -> Result<()> {
        let event = AuditEvent::new(event, self.clock().now()).sender(by).detail(detail);
        self.workspace().audit()?.record(event)
    }
}
