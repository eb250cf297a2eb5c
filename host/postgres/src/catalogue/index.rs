//! Keeping a node's index in step with the tables, without reading any neuron's files.

use std::collections::HashSet;

use neuron_core::Result;
use neuron_registry::catalogue::{Life, Place, Summary};
use neuron_store::Version;
use neuron_store::index::{Index, IndexUpdate, IndexedNeuron};
use tokio_postgres::Row;

use super::changes::News;
use super::{PostgresCatalogue, rows};
use crate::{Fault, Topic};

/// How many entries one statement reads.
const BATCH: usize = 2000;

const ENTRIES: &str = "
    SELECT name, neurons.id, neurons.shelf, kv_id, number, nonce, state, summary,
        array(SELECT state FROM neuron_versions WHERE neuron = neurons.id) AS states
    FROM neurons JOIN neuron_names USING (name)
    LEFT JOIN neuron_versions version ON neuron = neurons.id AND version.shelf = 'current'
    WHERE name = ANY($1) AND neurons.shelf <> 'removed'";

impl PostgresCatalogue {
    /// Enters the neurons that have changed since the index's stamp, and returns them.
    pub(super) fn follow_changes(&self, index: &Index) -> Result<Vec<(String, Place)>> {
        let based_on = index.stamp()?;
        let known = based_on.as_deref().and_then(revision_of);
        if known == Some(self.database.confirm_blocking()?.of(Topic::Catalogue)) {
            return Ok(Vec::new());
        }
        let News { revision, is_continuation, mut names } = News::since(&self.database, known)?;
        let mut gone = HashSet::new();
        if !is_continuation {
            let mut indexed = index.files_stamps(false)?;
            names.retain(|(name, changed)| indexed.remove(name) != Some(stamp_of(*changed)));
            gone.extend(indexed.into_keys());
        }
        let names = Vec::from_iter(names.into_iter().map(|(name, _)| name));
        gone.extend(names.iter().cloned());
        let (mut neurons, mut entered) = (Vec::new(), Vec::new());
        for batch in names.chunks(BATCH) {
            for row in self.query(ENTRIES, [Box::new(batch.to_vec())])? {
                let (name, place) = rows::place(&row)?;
                gone.remove(&name);
                neurons.push(self.entry(&name, &place, &row)?);
                entered.push((name, place));
            }
        }
        let (stamp, removed) = (Some(stamp_of(revision)), Vec::from_iter(gone));
        index.update(&IndexUpdate { based_on, stamp, neurons, removed })?;
        Ok(entered)
    }

    fn entry(&self, name: &str, place: &Place, row: &Row) -> Result<IndexedNeuron, Fault> {
        let decode = |state: &str| Life::decode(state.as_bytes(), place, self.clock.now()).ok();
        let summary = row.try_get::<_, Option<&str>>("summary")?;
        let summary = summary.and_then(|json| serde_json::from_str(json).ok());
        let lives = row.try_get::<_, Vec<&str>>("states")?.into_iter().filter_map(decode);
        let entry = match row.try_get::<_, Option<&str>>("state")?.and_then(decode) {
            Some(life) => Summary::entry(summary, name, &life.extinct_if(place.archived), lives),
            None => IndexedNeuron { name: name.to_owned(), is_broken: true, ..Default::default() },
        };
        let changed = Version { number: row.try_get("number")?, nonce: row.try_get("nonce")? };
        Ok(IndexedNeuron { files_stamp: stamp_of(changed), ..entry })
    }
}

fn stamp_of(revision: Version) -> String {
    format!("{} {}", revision.number, revision.nonce)
}

fn revision_of(stamp: &str) -> Option<Version> {
    let (number, nonce) = stamp.split_once(' ')?;
    Some(Version { number: number.parse().ok()?, nonce: nonce.parse().ok()? })
}
