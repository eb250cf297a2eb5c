//! Credentials and the record of their use: tokens, secrets, keys and the audit log.

use neuron_core::{Result, Role};
use neuron_governance::{NewToken, TokenInfo, TokenSpec};
use neuron_net::{SecretInfo, Secrets};
use neuron_store::{AuditEntry, AuditEvent, AuditFilter, AuditReport};
use neuron_workspace::Workspace;
use serde_json::{Value, json};

use super::Caller;
use crate::request::check_token;

impl Caller {
    /// Operator: the workspace's directories and keys.
    pub fn workspace(&self) -> Result<&Workspace> {
        self.require(Role::Operator).map(|()| &*self.host.0.workspace)
    }

    /// Anyone: fails if this caller's token has been revoked.
    pub async fn check_token(&self) -> Result<()> {
        check_token(&self.host, self.actor()).await
    }

    /// Anyone: a keyed hash that binds `bytes` to this caller's credential, for state that an
    /// interface hands to its client and takes back.
    pub fn seal(&self, bytes: &[u8]) -> [u8; 32] {
        let credential = json!(self.actor()).to_string();
        self.host.0.input_key.mac("interface state", &[credential.as_bytes(), bytes].concat())
    }

    /// Operator: makes a token. Only a hash of it is stored.
    pub async fn create_token(&self, spec: TokenSpec) -> Result<NewToken> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.create_token(spec, self.actor()).await
    }

    /// Operator: the tokens that are valid, oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.tokens().await
    }

    /// Operator: ends a token. Its calls that are queued or running change nothing more.
    pub async fn revoke_token(&self, id: &str) -> Result<()> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.revoke_token(id, self.actor()).await
    }

    /// Operator: the names and hosts of the secrets.
    pub async fn secrets(&self) -> Result<Vec<SecretInfo>> {
        self.query(Role::Operator, |host| host.0.secrets.list()).await
    }

    /// Operator: the value of a secret that may be sent to `url`, for an interface that needs it.
    pub async fn secret_for(&self, name: &str, url: &url::Url) -> Result<Option<String>> {
        let (name, url) = (name.to_owned(), url.clone());
        self.query(Role::Operator, move |host| host.0.secrets.value_for(&name, &url)).await
    }

    /// Operator: stores or replaces a secret that may be sent to its hosts.
    pub async fn set_secret(&self, secret: SecretInfo, value: String) -> Result<()> {
        let entry = self.entry("secret.set", json!(secret));
        self.change_secrets(entry, move |secrets| secrets.set(&secret.name, &value, &secret.hosts))
            .await
    }

    /// Operator: forgets a secret.
    pub async fn remove_secret(&self, name: &str) -> Result<()> {
        let (entry, name) =
            (self.entry("secret.removed", json!({ "name": name })), name.to_owned());
        self.change_secrets(entry, move |secrets| secrets.remove(&name)).await
    }

    /// Approver: audits an act that only the interface knows of, such as a sign-in.
    pub async fn audit_act(&self, event: &str, detail: Value) -> Result<()> {
        self.authorize(Role::Approver).await?;
        self.host.0.governance.record(self.entry(event, detail)).await
    }

    /// Operator: the audit entries that match, newest first.
    pub async fn audit_entries(&self, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.audit_entries(filter).await
    }

    /// Operator: looks for audit entries that were edited, added, deleted or reordered.
    pub async fn verify_audit(&self) -> Result<AuditReport> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.verify_audit().await
    }

    /// Operator: finishes any commit that a crash interrupted, or says what keeps it from that.
    pub async fn recover_commits(&self) -> Result<()> {
        self.change(Role::Operator, |host, _| host.0.ledger.recover()).await
    }

    async fn change_secrets(
        &self,
        entry: AuditEvent,
        change: impl FnOnce(&Secrets) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let unrecorded = self.change(Role::Operator, |host, _| {
            match host.0.storage.audited_secrets(&entry)? {
                Some(secrets) => change(&secrets).map(|()| None),
                None => change(&host.0.secrets).map(|()| Some(entry)),
            }
        });
        let Some(entry) = unrecorded.await? else { return Ok(()) };
        self.host.0.governance.record(entry).await
    }

    fn entry(&self, event: &str, detail: Value) -> AuditEvent {
        AuditEvent::new(event, self.now()).by(self.actor()).detail(detail)
    }
}
