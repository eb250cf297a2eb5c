//! Entries that wait outside the log. They are signed, so that only the key's holder can add one.

use neuron_core::Result;
use rusqlite::params;
use subtle::ConstantTimeEq;

use super::{Audit, AuditEvent};

const DOMAIN: &str = "neuron-host waiting audit entry v1";

impl Audit {
    /// The entry, with the id of the latest one before it, under a signature.
    pub(crate) fn seal(&self, event: &AuditEvent) -> Vec<u8> {
        // An act, such as a revocation, goes ahead even when the log cannot be read.
        let latest = "SELECT coalesce(max(id), 0) FROM audit";
        let after: i64 = self
            .db
            .read(|transaction| transaction.query_row(latest, [], |row| row.get(0)))
            .unwrap_or_default();
        let body = serde_json::json!((after, event)).to_string().into_bytes();
        [&self.chain.key.mac(DOMAIN, &body)[..], &body].concat()
    }

    /// Appends a sealed entry, unless another process has done so since it was sealed.
    pub(crate) fn record_sealed(&self, sealed: &[u8]) -> Result<()> {
        let opened = sealed
            .split_first_chunk::<32>()
            .filter(|(signature, body)| {
                self.chain.key.mac(DOMAIN, body).ct_eq(&signature[..]).into()
            })
            .and_then(|(_, body)| serde_json::from_slice::<(i64, AuditEvent)>(body).ok());
        let Some((after, event)) = opened else {
            return self.record(AuditEvent::new("audit.entry.forged", jiff::Timestamp::now()));
        };
        self.write(&event, |transaction| {
            let same = "SELECT 1 FROM audit WHERE id > ? AND at = ? AND event = ? AND detail = ?";
            let values = params![after, event.at.as_microsecond(), event.name, event.detail_text()];
            transaction.prepare(same)?.exists(values)
        })
    }
}
