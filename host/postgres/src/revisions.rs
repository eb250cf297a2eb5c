//! What this process knows of the changes in the database, and for how long it may rely on that.

use std::time::{Duration, Instant};

use neuron_store::Version;
use parking_lot::RwLock;

/// How long a reading is relied on. So a missed notification hides a change for no longer.
pub(crate) const LEASE: Duration = Duration::from_millis(750);
const TOPICS: usize = 5;

/// Something of which nodes keep a copy. They are in the order of their names, as in SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// The installed neurons.
    Catalogue,
    /// The marks on what holds private data.
    Marks,
    /// The policy's text.
    Policy,
    /// The secrets.
    Secrets,
    /// Tokens, grants, never-lists and escalations.
    Standing,
}

/// The revision of every topic at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading([Version; TOPICS]);

impl Reading {
    /// Reads the value of `(SELECT revisions FROM all_revisions)`.
    pub fn from_sql(values: &[i64]) -> Self {
        let value = |index| values.get(index).copied().unwrap_or_default();
        Self(std::array::from_fn(|at| Version { number: value(at), nonce: value(TOPICS + at) }))
    }

    /// The value that [`Self::from_sql`] reads.
    pub fn to_sql(self) -> Vec<i64> {
        [self.0.map(|it| it.number), self.0.map(|it| it.nonce)].concat()
    }

    /// One topic's revision.
    pub fn of(self, topic: Topic) -> Version {
        self.0[topic as usize]
    }
}

#[derive(Default)]
pub(crate) struct Revisions(RwLock<Option<Known>>);

#[derive(Clone, Copy)]
struct Known {
    reading: Reading,
    /// Every change that was committed before this is in the reading.
    asked: Instant,
    /// When the reading last changed.
    changed: Instant,
    is_doubted: bool,
}

impl Revisions {
    /// The latest reading, while it may be relied on.
    pub(crate) fn current(&self) -> Option<Reading> {
        let known = (*self.0.read())?;
        (!known.is_doubted && known.asked.elapsed() < LEASE).then_some(known.reading)
    }

    /// The latest reading, however old.
    pub(crate) fn last(&self) -> Reading {
        self.0.read().map(|known| known.reading).unwrap_or_default()
    }

    /// Ends the lease early, since something may have changed.
    pub(crate) fn doubt(&self) {
        if let Some(known) = self.0.write().as_mut() {
            (known.is_doubted, known.asked) = (true, Instant::now());
        }
    }

    /// Takes in the answer to a question sent at `asked`, and gives all that is then known.
    pub(crate) fn observe(&self, mut reading: Reading, asked: Instant) -> Reading {
        let (mut slot, now) = (self.0.write(), Instant::now());
        let known = slot.get_or_insert(Known { reading, asked, changed: now, is_doubted: false });
        // Answers can overtake each other. Only a later question can show a step back in time.
        if asked < known.changed {
            for (new, held) in reading.0.iter_mut().zip(known.reading.0) {
                *new = if held.number > new.number { held } else { *new };
            }
        }
        if reading != known.reading {
            (known.reading, known.changed) = (reading, now);
        }
        if asked >= known.asked {
            (known.asked, known.is_doubted) = (asked, false);
        }
        reading
    }
}
