//! The operator's view of the installed neurons, and their acts on them.

use jiff::Timestamp;
use neuron_core::{Bundle, Result, Role};
use neuron_insight::{Graph, Match, Stats};
use neuron_registry::{Installed, Removed, Rollback, Rotation, State, Status, Version};

use super::Caller;
use crate::Host;

impl Caller {
    /// Operator: every neuron, by name, in whatever state.
    pub async fn neurons(&self) -> Result<Vec<Status>> {
        self.query(Role::Operator, |host| host.0.registry.load_all()).await
    }

    /// Operator: the callable neurons that best fit `words`, whoever may call them.
    pub async fn search_all(&self, words: &str, limit: usize) -> Result<Vec<Match>> {
        self.about(words, move |host, words| host.insight().search(words, limit)).await
    }

    /// Operator: one neuron, in whatever state.
    pub async fn status(&self, name: &str) -> Result<Status> {
        self.about(name, |host, name| host.0.registry.status(name)).await
    }

    /// Operator: a neuron's track record.
    pub async fn stats(&self, name: &str, since: Option<Timestamp>) -> Result<Stats> {
        self.about(name, move |host, name| host.insight().stats(name, since)).await
    }

    /// Operator: the versions that a neuron can be rolled back to, the latest first.
    pub async fn versions(&self, name: &str) -> Result<Vec<Version>> {
        self.about(name, |host, name| host.0.registry.versions(name)).await
    }

    /// Operator: a neuron's files, which need not verify.
    pub async fn source(&self, name: &str) -> Result<Bundle> {
        self.about(name, |host, name| host.0.registry.source(name)).await
    }

    /// Operator: which neurons call which.
    pub async fn graph(&self) -> Result<Graph> {
        self.query(Role::Operator, |host| host.insight().graph()).await
    }

    /// Operator: reads a neuron from the disk again.
    pub async fn reload(&self, name: &str) -> Result<Status> {
        self.about(name, |host, name| host.0.registry.reload(name)).await
    }

    /// Operator: checks a neuron's signature. A mismatch quarantines it.
    pub async fn verify(&self, name: &str) -> Result<Status> {
        self.about(name, |host, name| host.0.registry.verify(name)).await
    }

    /// Operator: checks every neuron's signature.
    pub async fn verify_all(&self) -> Result<Vec<Status>> {
        self.query(Role::Operator, |host| host.0.registry.verify_all()).await
    }

    /// Operator: changes a neuron's state. For [`Caller::having_seen`], the version is a
    /// [`Status::revision`].
    pub async fn set_state(&self, name: &str, state: State, reason: &str) -> Result<Status> {
        let (name, reason, seen) = (name.to_owned(), reason.to_owned(), self.seen.version.clone());
        self.change(Role::Operator, move |host, by| {
            host.0.registry.set_state_as_seen(&name, state, &reason, by, seen.as_deref())
        })
        .await
    }

    /// Operator: what [`Caller::rollback`] would do, or why it would fail.
    pub async fn preview_rollback(&self, name: &str) -> Result<Rollback> {
        self.about(name, |host, name| host.0.registry.preview_rollback(name)).await
    }

    /// Operator: returns a neuron to the version before. For [`Caller::having_seen`], the version
    /// is a [`Rollback::revision`].
    pub async fn rollback(&self, name: &str) -> Result<Installed> {
        let seen = self.seen.version.clone();
        self.withdraw_version(Role::Operator, name, move |host, name, by| {
            host.0.registry.rollback_as_seen(name, by, seen.as_deref())
        })
        .await
    }

    /// Operator: uninstalls a neuron. Its directory is kept aside, unless `purge` deletes it.
    pub async fn remove(&self, name: &str, purge: bool) -> Result<Removed> {
        self.withdraw_version(Role::Operator, name, move |host, name, by| {
            host.0.registry.remove(name, purge, by)
        })
        .await
    }

    /// Operator: deletes a neuron's calls that started before `time`, and says how many there were.
    pub async fn prune_journal(&self, name: &str, time: Timestamp) -> Result<u64> {
        let name = name.to_owned();
        self.change(Role::Operator, move |host, by| host.0.registry.prune(&name, time, by)).await
    }

    /// Operator: signs all that verifies with a new key, in every workspace, and destroys the old one.
    pub async fn rotate_key(&self) -> Result<Rotation> {
        self.change(Role::Operator, |host, by| host.0.registry.rotate_key(by)).await
    }

    async fn about<T: Send + 'static>(
        &self,
        text: &str,
        read: impl FnOnce(&Host, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let text = text.to_owned();
        self.query(Role::Operator, move |host| read(host, &text)).await
    }
}
