//! Learning which neurons have changed, so that a node reads only those again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use neuron_core::Result;
use neuron_registry::catalogue::Stamp;
use neuron_store::Version;
use parking_lot::RwLock;

use crate::{Database, Reading, Topic};

const SINCE: &str = "
    WITH since AS (
        SELECT coalesce((SELECT number FROM catalogue_revisions WHERE number = $1 AND nonce = $2), -1)
    )
    SELECT (SELECT revisions FROM all_revisions), (TABLE since) >= 0,
        array_agg(name), array_agg(number), array_agg(nonce)
    FROM neuron_names WHERE number > (TABLE since)";

/// What has happened to the catalogue since some revision.
pub(super) struct News {
    /// Its revision now.
    pub revision: Version,
    /// False if that revision is too old or was undone by a restore. All names are then listed.
    pub is_continuation: bool,
    /// Each name that changed, with the revision that last changed it.
    pub names: Vec<(String, Version)>,
}

impl News {
    pub fn since(database: &Database, known: Option<Version>) -> Result<Self> {
        let (number, nonce) = known.map(|it| (it.number, it.nonce)).unzip();
        let asked = Instant::now();
        let (reading, news) = database.wait(move |client| async move {
            let since = client.prepare_cached(SINCE).await?;
            let row = client.query_one(&since, &[&number, &nonce]).await?;
            let reading = Reading::from_sql(&row.try_get::<_, Vec<i64>>(0)?);
            let numbers =
                |at| row.try_get::<_, Option<Vec<i64>>>(at).map(Option::unwrap_or_default);
            let revisions = numbers(3)?.into_iter().zip(numbers(4)?);
            let names = row.try_get::<_, Option<Vec<String>>>(2)?.into_iter().flatten();
            let names = names.zip(revisions.map(|(number, nonce)| Version { number, nonce }));
            let (revision, is_continuation) = (reading.of(Topic::Catalogue), row.try_get(1)?);
            Ok((reading, Self { revision, is_continuation, names: names.collect() }))
        })?;
        database.observe(reading, asked);
        Ok(news)
    }
}

/// The names that have changed while this process has run.
pub(super) struct Changes {
    database: Database,
    seen: RwLock<Seen>,
}

struct Seen {
    /// Every change up to this one is in `names`.
    revision: Version,
    /// Rises when changes may have been missed, so that all that was read before is read again.
    epoch: u64,
    names: HashMap<String, i64>,
}

impl Changes {
    pub fn from_now(database: Database) -> Result<Self> {
        let revision = database.revision_blocking(Topic::Catalogue)?;
        Ok(Self { database, seen: RwLock::new(Seen { revision, epoch: 0, names: HashMap::new() }) })
    }

    /// To be asked before a read, for [`Self::stamp`].
    pub fn epoch(&self) -> u64 {
        self.seen.read().epoch
    }

    /// The stamp of a neuron that was last changed by the revision with this number.
    pub fn stamp(self: &Arc<Self>, name: &str, number: i64, epoch: u64) -> Box<dyn Stamp> {
        Box::new(RowStamp { changes: Arc::clone(self), name: name.to_owned(), number, epoch })
    }

    fn catch_up(&self) -> Result<()> {
        let now = self.database.revision_blocking(Topic::Catalogue)?;
        let Seen { revision, epoch, .. } = *self.seen.read();
        if revision == now {
            return Ok(());
        }
        let news = News::since(&self.database, Some(revision))?;
        // Other threads may have done the same meanwhile, and have later news.
        let mut seen = self.seen.write();
        if seen.epoch != epoch {
            return Ok(());
        }
        if !news.is_continuation {
            *seen = Seen { revision: news.revision, epoch: epoch + 1, names: HashMap::new() };
        } else if news.revision.number > seen.revision.number {
            seen.names.extend(news.names.into_iter().map(|(name, at)| (name, at.number)));
            seen.revision = news.revision;
        }
        Ok(())
    }
}

struct RowStamp {
    changes: Arc<Changes>,
    name: String,
    number: i64,
    epoch: u64,
}

impl RowStamp {
    fn fits(&self, seen: &Seen) -> bool {
        seen.epoch == self.epoch && seen.names.get(&self.name).is_none_or(|at| *at <= self.number)
    }
}

impl Stamp for RowStamp {
    fn is_current(&self) -> bool {
        let known = self.changes.database.known_revision(Topic::Catalogue);
        let seen = self.changes.seen.read();
        known == Some(seen.revision) && self.fits(&seen)
    }

    fn is_unchanged(&self) -> Result<bool> {
        self.changes.catch_up()?;
        Ok(self.fits(&self.changes.seen.read()))
    }
}
