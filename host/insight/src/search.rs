//! Finding a neuron by what it does.

use std::collections::HashMap;

use neuron_core::{Error, Result};
use neuron_registry::Status;
use neuron_store::index::stems;
use serde::Serialize;

use crate::Insight;

const MAX_QUERY_BYTES: usize = 4096;
const STOP_WORDS: [&str; 16] = [
    "a", "an", "and", "by", "for", "from", "in", "into", "is", "it", "of", "on", "or", "the", "to",
    "with",
];

/// The index's track records may be old, so at least this many neurons have theirs counted afresh.
const MIN_CANDIDATES: usize = 10;

/// A neuron that fits a search.
#[derive(Clone, Debug, Serialize)]
pub struct Match {
    /// The neuron.
    #[serde(flatten)]
    pub status: Status,
    /// How well its words fit. It compares only with others of the same search.
    pub score: f64,
}

impl Insight<'_> {
    /// At most `limit` callable neurons that fit `text`, verified: the best fit first, and among
    /// equals the most proven.
    pub fn search(&self, text: &str, limit: usize) -> Result<Vec<Match>> {
        let Some(query) = query_of(text)? else { return Ok(Vec::new()) };
        let mut wanted = limit.max(MIN_CANDIDATES);
        let mut matches = loop {
            let found = self.registry.with_index(|index| index.search(&query, wanted))?;
            let scores: HashMap<_, _> = found.into_iter().collect();
            let statuses = self.registry.statuses(&Vec::from_iter(scores.keys().cloned()));
            let matches: Vec<_> = (statuses.into_iter().filter(|status| status.callable))
                .map(|status| Match { score: scores[&status.name], status })
                .collect();
            // Some may have been edited by hand, and so have turned out not to be callable.
            if matches.len() >= limit || scores.len() < wanted {
                break matches;
            }
            wanted = wanted.saturating_mul(2);
        };
        matches.sort_by(|left, right| {
            (right.score.total_cmp(&left.score))
                .then(track_record(&right.status).total_cmp(&track_record(&left.status)))
                .then_with(|| left.status.name.cmp(&right.status.name))
        });
        matches.truncate(limit);
        Ok(matches)
    }

    /// How many neurons fit `text`, by the index alone: none of them is verified for this.
    pub fn count_matches(&self, text: &str) -> Result<usize> {
        let Some(query) = query_of(text)? else { return Ok(0) };
        self.registry.with_index(|index| index.count_matches(&query))
    }
}

/// The stems to look for. A blank text has none and fits every neuron; mere punctuation fits none.
fn query_of(text: &str) -> Result<Option<Vec<String>>> {
    if text.len() > MAX_QUERY_BYTES {
        return Err(Error::usage(format!("a search has at most {MAX_QUERY_BYTES} bytes")));
    }
    let mut query = stems(text);
    if query.iter().any(|word| !STOP_WORDS.contains(&word.as_str())) {
        query.retain(|word| !STOP_WORDS.contains(&word.as_str()));
    }
    Ok((!query.is_empty() || text.trim().is_empty()).then_some(query))
}

/// The success rate, drawn toward a half while calls are few.
fn track_record(status: &Status) -> f64 {
    (status.successes as f64 + 1.0) / (status.calls as f64 + 2.0)
}
