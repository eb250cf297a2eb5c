//! Keeping the policy in force in step with its stored text.

mod file;
mod stamp;
mod text;

use std::sync::Arc;

use neuron_core::{Error, ErrorClass, ForbiddenPaths, Result};
use neuron_policy::{Overview, Policy};
use neuron_store::{AuditEvent, PolicyStamp, StoredPolicy};
use parking_lot::RwLock;
use serde_json::json;
use tokio::sync::Mutex;

pub use self::file::PolicyFile;
use self::stamp::Stamp;
pub use self::text::PolicyText;
use crate::{Governance, Setup};

/// The policy and the forbidden paths of one moment.
#[derive(Debug)]
pub struct InForce {
    /// If no version of the text has parsed yet, this denies everything.
    pub policy: Arc<Policy>,
    /// The forbidden places.
    pub forbidden: Arc<ForbiddenPaths>,
    /// Why the text as it stands was refused, if it was.
    pub rejected: Option<Error>,
}

/// Which files to look at for a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Watch {
    /// Enough for a call that can reach no file.
    Policy,
    PolicyAndOwnPaths,
}

#[derive(Default)]
pub(crate) struct Loader {
    loaded: RwLock<Option<Loaded>>,
    /// Held while loading, so that each edit is reported once and readers are not kept waiting.
    loading: Mutex<()>,
}

#[derive(Clone)]
struct Loaded {
    in_force: Arc<InForce>,
    /// None if the text could not be read.
    revision: Option<String>,
    policy_stamp: Option<PolicyStamp>,
    has_stray_file: bool,
    own_paths_stamp: Option<Stamp>,
}

impl Loader {
    fn unchanged(&self, setup: &Setup, stamp: PolicyStamp, watch: Watch) -> Option<Arc<InForce>> {
        let loaded = self.loaded.read();
        let loaded = loaded.as_ref()?;
        let is_current = loaded.policy_stamp == Some(stamp)
            && loaded.has_stray_file == setup.stray_file().is_some()
            && (watch == Watch::Policy
                || loaded.own_paths_stamp == Some(Stamp::of(&setup.own_paths_source)));
        is_current.then(|| loaded.in_force.clone())
    }
}

impl Governance {
    /// The policy and the forbidden paths, as of the latest edit.
    pub async fn in_force(&self) -> Result<Arc<InForce>> {
        self.in_force_for(Watch::PolicyAndOwnPaths).await
    }

    /// Fails if the policy is kept in a database, and this node has a `policy.yaml` all the same.
    pub fn check_no_stray_policy(&self) -> Result<()> {
        self.setup.stray_file().map_or(Ok(()), Err)
    }

    /// The effective settings, rules and mode of each scope.
    pub async fn overview(&self) -> Result<Overview> {
        let snapshot = self.snapshot(Watch::Policy).await?;
        Ok(snapshot.in_force.policy.overview(&snapshot.standing.escalated))
    }

    pub(crate) async fn in_force_for(&self, watch: Watch) -> Result<Arc<InForce>> {
        let stamp = self.setup.policy.stamp().await?;
        if let Some(in_force) = self.loader.unchanged(&self.setup, stamp, watch) {
            return Ok(in_force);
        }
        let loading = self.loader.loading.lock().await;
        let stamp = self.setup.policy.stamp().await?;
        if let Some(in_force) = self.loader.unchanged(&self.setup, stamp, watch) {
            return Ok(in_force);
        }
        let last = self.loader.loaded.read().clone();
        let last_revision = last.as_ref().map(|last| last.revision.clone());
        let stored =
            self.setup.policy.read(last.as_ref().and_then(|last| last.policy_stamp)).await?;
        let loaded = self.blocking(move |setup| setup.load(stored, last.as_ref())).await?;
        *self.loader.loaded.write() = Some(loaded.clone());
        drop(loading);

        if last_revision.is_some_and(|last| last != loaded.revision) {
            self.report_edit(&loaded.in_force, loaded.revision.as_deref()).await;
        }
        Ok(loaded.in_force)
    }

    async fn report_edit(&self, in_force: &InForce, revision: Option<&str>) {
        let event = match &in_force.rejected {
            None => AuditEvent::new("policy.reloaded", self.now())
                .detail(json!({ "revision": revision })),
            Some(error) => {
                let effect = match in_force.policy.broken() {
                    Some(_) => "everything is denied",
                    None => "the last good policy stays in force",
                };
                tracing::error!("{error:#}; {effect}");
                let detail =
                    json!({ "revision": revision, "error": error.message, "effect": effect });
                AuditEvent::new("policy.rejected", self.now()).detail(detail)
            }
        };
        self.record_or_log(event).await;
    }
}

impl Setup {
    fn load(&self, stored: StoredPolicy, last: Option<&Loaded>) -> Result<Loaded> {
        let Setup { own_paths_source, own_paths, home, .. } = self;
        let (own_paths_stamp, own_paths) =
            Stamp::settle(own_paths_source, last.and_then(|last| last.own_paths_stamp), own_paths);
        let own_paths = own_paths?;
        let (policy_stamp, stray_file) = (stored.stamp, self.stray_file());
        let has_stray_file = stray_file.is_some();
        let bytes = stray_file.map_or(stored.text, Err);
        let revision = bytes.as_ref().ok().map(|bytes| self.revision(bytes));

        let (policy, rejected) = match bytes.and_then(|bytes| self.parse(&bytes)) {
            Ok(policy) => (Arc::new(policy), None),
            Err(error) => match last.map(|last| &last.in_force.policy) {
                Some(good) if good.broken().is_none() && !has_stray_file => {
                    (good.clone(), Some(error))
                }
                _ => (Arc::new(Policy::deny_all(error.clone())), Some(error)),
            },
        };
        let forbidden =
            Arc::new(ForbiddenPaths::new(home, own_paths, policy.forbidden().iter().cloned()));
        let in_force = Arc::new(InForce { policy, forbidden, rejected });
        Ok(Loaded { in_force, revision, policy_stamp, has_stray_file, own_paths_stamp })
    }

    /// The error that denies every call while an unused `policy.yaml` exists. Whoever wrote that
    /// file would otherwise rely on rules that are not in force.
    fn stray_file(&self) -> Option<Error> {
        let path = self.unused_policy_file.as_ref().filter(|it| it.symlink_metadata().is_ok())?;
        let path = path.display();
        let message = format!("`{path}` has no effect, since the policy is kept in the database");
        let hint = format!("delete it; to keep its rules, first run `neuron policy set {path}`");
        Some(Error::new(ErrorClass::Policy, message).hint(hint))
    }

    fn parse(&self, bytes: &[u8]) -> Result<Policy> {
        Policy::parse(bytes, &*self.resolve)
    }

    fn revision(&self, bytes: &[u8]) -> String {
        hex::encode(&self.key.mac("policy revision", bytes)[..8])
    }
}
