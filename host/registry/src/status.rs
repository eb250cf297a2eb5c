//! What a listing says about each neuron.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Digest, Error, ErrorClass, Manifest, Result};
use serde::Serialize;

use crate::cache::Cached;
use crate::lookup::Keep;
use crate::totals::CountedAhead;
use crate::{Registry, State, parallel};

/// To rank the neurons in a tool list, a count of their calls may be this old.
const RANKING_MAX_AGE: SignedDuration = SignedDuration::from_mins(10);

/// How many neurons a listing reads ahead at a time.
const BATCH: usize = 512;

/// A neuron in any state. Unless `signature_ok`, what comes from its manifest is not to be trusted.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Its name.
    pub name: String,
    /// Its version, if the manifest can be read.
    pub version: Option<String>,
    /// Its state.
    pub state: State,
    /// Why it is in that state.
    pub reason: String,
    /// Since when.
    pub since: Timestamp,
    /// Whether its files verify.
    pub signature_ok: bool,
    /// Whether a call would reach it.
    pub callable: bool,
    /// What is wrong with its files or its journal.
    pub problem: Option<Error>,
    /// What it is for.
    pub purpose: String,
    /// Its tags.
    pub tags: Vec<String>,
    /// What identifies its files.
    pub digest: Option<Digest>,
    /// Its directory, or its row in a database.
    pub path: String,
    /// The calls in its journal.
    pub calls: u64,
    /// Those that succeeded.
    pub successes: u64,
    /// When the latest started.
    pub last_invocation: Option<Timestamp>,
    /// The whole manifest.
    #[serde(skip)]
    pub manifest: Option<Arc<Manifest>>,
}

impl Registry {
    /// One neuron's status. Its files are verified again if they have changed.
    pub fn status(&self, name: &str) -> Result<Status> {
        self.catalogue.catch_up()?;
        self.status_of(name, self.describe(name)?).inspect(|_| self.save_counts())
    }

    /// As [`Self::status`], reading and verifying the files whether or not they look changed.
    pub fn reload(&self, name: &str) -> Result<Status> {
        self.status_of(name, self.refresh(name, Keep::Description)?)
            .inspect(|_| self.note_reload(name))
    }

    /// The status of every neuron, by name. One that cannot be read is listed with its problem.
    pub fn load_all(&self) -> Result<Vec<Status>> {
        self.for_all(|names| self.describe_ahead(names), Self::current_status)
    }

    /// The status of each of these neurons that is still there.
    pub fn statuses(&self, names: &[String]) -> Vec<Status> {
        // Whatever fails here fails again for each neuron, and is then its problem.
        drop(self.describe_ahead(names));
        let statuses = self.for_each(names, Self::current_status);
        self.save_counts();
        statuses
    }

    /// The names of at most `limit` neurons to offer to agents, verified, the most useful first.
    pub fn awake(&self, limit: usize) -> Result<Vec<String>> {
        self.catalogue.signing_keys()?;
        let mut wanted = limit;
        loop {
            let names = self.with_index(|index| index.most_useful(wanted))?;
            self.describe_ahead(&names)?;
            let counted = Ok(self.count_ahead(&names)?);
            let awake = parallel::map(&names, |name| {
                self.is_awake(name, &counted).unwrap_or(false).then(|| name.clone())
            });
            self.save_counts();
            let awake: Vec<_> = awake.into_iter().flatten().take(limit).collect();
            if awake.len() == limit || names.len() < wanted {
                return Ok(awake);
            }
            wanted = wanted.saturating_mul(2);
        }
    }

    /// [`Self::verify`] for every neuron.
    pub fn verify_all(&self) -> Result<Vec<Status>> {
        self.for_all(|_| Ok(()), |this, name, _| this.verify_files(name))
    }

    /// Has the index follow a neuron that the operator may have overwritten in place.
    pub(crate) fn note_reload(&self, name: &str) {
        if let Err(error) = self.catalogue.reindex(name, self.catalogue.index()) {
            tracing::debug!(%error, "the index is left for the next scan");
        }
        self.save_counts();
    }

    fn is_awake(&self, name: &str, counted: &CountedAhead) -> Result<bool> {
        let cached = self.describe(name)?;
        let last_call = |max_age| {
            let totals = self.totals_of(name, &cached.place, counted, max_age);
            totals.map(|totals| totals.last_invocation.max(cached.life.last_call))
        };
        // Confirm idleness with a fresh count of the journal. If that is unreadable, the neuron is
        // not taken for idle.
        if last_call(Some(RANKING_MAX_AGE))
            .is_ok_and(|last_call| self.is_idle(&cached.life, last_call))
            && let Ok(last_call) = last_call(None)
            && self.is_idle(&cached.life, last_call)
        {
            self.retire_if_idle(name, &cached, last_call)?;
            return Ok(false);
        }
        Ok(cached.life.state.is_offered() && cached.problem.is_none())
    }

    fn current_status(&self, name: &str, counted: &CountedAhead) -> Result<Status> {
        self.counted_status(name, self.describe(name)?, counted)
    }

    fn for_all(
        &self,
        read_ahead: impl Fn(&[String]) -> Result<()>,
        status: fn(&Self, &str, &CountedAhead) -> Result<Status>,
    ) -> Result<Vec<Status>> {
        // A bad key is the workspace's problem, not each neuron's.
        self.catalogue.signing_keys()?;
        // First, so that the index has a row for each count to rank.
        self.rescan();
        let mut statuses = Vec::new();
        for names in self.names()?.chunks(BATCH) {
            read_ahead(names)?;
            let batch = self.for_each(names, status);
            // An outage of the store is not each neuron's problem either, so it fails the whole
            // listing.
            let mut problems = batch.iter().filter_map(|status| status.problem.as_ref());
            if let Some(outage) = problems.find(|it| it.class == ErrorClass::Unavailable) {
                return Err(outage.clone());
            }
            statuses.extend(batch);
        }
        self.save_counts();
        Ok(statuses)
    }

    fn for_each(
        &self,
        names: &[String],
        status: fn(&Self, &str, &CountedAhead) -> Result<Status>,
    ) -> Vec<Status> {
        let counted = self.count_ahead(names);
        let statuses = parallel::map(names, |name| match status(self, name, &counted) {
            Ok(status) => Some(status),
            Err(error) if error.class == ErrorClass::NotFound => None,
            Err(error) => Some(self.unreadable(name, error)),
        });
        statuses.into_iter().flatten().collect()
    }

    pub(crate) fn status_of(&self, name: &str, cached: Arc<Cached>) -> Result<Status> {
        self.counted_status(name, cached, &self.count_ahead(&[name.to_owned()]))
    }

    fn counted_status(
        &self,
        name: &str,
        mut cached: Arc<Cached>,
        ahead: &CountedAhead,
    ) -> Result<Status> {
        let counted = self.totals_of(name, &cached.place, ahead, None);
        let totals = counted.as_ref().copied().unwrap_or_default();
        let last_invocation = totals.last_invocation.max(cached.life.last_call);
        if counted.is_ok() && self.retire_if_idle(name, &cached, last_invocation)? {
            cached = self.refresh(name, Keep::Description)?;
        }
        let (life, manifest) = (&cached.life, cached.manifest.as_ref());
        Ok(Status {
            name: name.to_owned(),
            version: manifest.map(|manifest| manifest.version.to_string()),
            state: life.state,
            reason: life.reason.clone(),
            since: life.since,
            signature_ok: cached.signature_ok,
            callable: life.state.is_callable() && cached.problem.is_none(),
            problem: cached.problem.clone().or(counted.err()),
            purpose: manifest.map(|manifest| manifest.purpose.clone()).unwrap_or_default(),
            tags: manifest.map(|manifest| manifest.tags.clone()).unwrap_or_default(),
            digest: cached.digest,
            path: cached.place.to_string(),
            calls: totals.calls,
            successes: totals.successes,
            last_invocation,
            manifest: manifest.cloned(),
        })
    }

    /// It is shown as quarantined, but nothing is stored: the fault may pass.
    fn unreadable(&self, name: &str, error: Error) -> Status {
        Status {
            name: name.to_owned(),
            version: None,
            state: State::Quarantined,
            reason: "it cannot be read".to_owned(),
            since: self.clock.now(),
            signature_ok: false,
            callable: false,
            problem: Some(error),
            purpose: String::new(),
            tags: Vec::new(),
            digest: None,
            path: self.find(name).ok().flatten().map(|place| place.to_string()).unwrap_or_default(),
            calls: 0,
            successes: 0,
            last_invocation: None,
            manifest: None,
        }
    }
}
