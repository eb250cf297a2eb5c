//! Finding a neuron by what it does.

use neuron_core::{Error, Result};
use serde::Serialize;

use crate::{Registry, Status};

const MAX_QUERY_BYTES: usize = 4096;
const STOP_WORDS: [&str; 16] = [
    "a", "an", "and", "by", "for", "from", "in", "into", "is", "it", "of", "on", "or", "the", "to",
    "with",
];

/// A word counts this much in a name or a tag, which are chosen with care, and 1 in a purpose.
const LABEL_WEIGHT: f64 = 2.0;
/// The share that a word gets for being only part of another.
const PARTIAL: f64 = 0.5;

/// A neuron that fits a search.
#[derive(Clone, Debug, Serialize)]
pub struct Match {
    /// The neuron.
    #[serde(flatten)]
    pub status: Status,
    /// How well its words fit. It compares only with others of the same search.
    pub score: f64,
}

impl Registry {
    /// The callable neurons that fit `text`: the best fit first, and among equals the most proven.
    pub fn search(&self, text: &str) -> Result<Vec<Match>> {
        if text.len() > MAX_QUERY_BYTES {
            return Err(Error::usage(format!("a search has at most {MAX_QUERY_BYTES} bytes")));
        }
        let mut query = words(text);
        if query.iter().any(|word| !STOP_WORDS.contains(&word.as_str())) {
            query.retain(|word| !STOP_WORDS.contains(&word.as_str()));
        }
        let mut candidates: Vec<_> =
            (self.load_all()?.into_iter().filter(|status| status.callable))
                .map(|status| {
                    let labels = words(&format!("{} {}", status.name, status.tags.join(" ")));
                    (labels, words(&status.purpose), Match { status, score: 0.0 })
                })
                .collect();
        for word in &query {
            let fits: Vec<f64> = (candidates.iter())
                .map(|(labels, purpose, _)| LABEL_WEIGHT * fit(word, labels) + fit(word, purpose))
                .collect();
            let fitting = fits.iter().filter(|fit| **fit > 0.0).count().max(1);
            let rarity = (1.0 + fits.len() as f64 / fitting as f64).ln();
            for ((.., found), fit) in candidates.iter_mut().zip(fits) {
                // The root makes two of the words worth more than one of them found everywhere.
                found.score += rarity * fit.sqrt();
            }
        }
        let mut matches: Vec<_> = (candidates.into_iter().map(|(.., found)| found))
            .filter(|found| found.score > 0.0 || text.trim().is_empty())
            .collect();
        matches.sort_by(|left, right| {
            (right.score.total_cmp(&left.score))
                .then(track_record(&right.status).total_cmp(&track_record(&left.status)))
        });
        Ok(matches)
    }
}

/// The success rate, drawn toward a half while calls are few.
fn track_record(status: &Status) -> f64 {
    (status.successes as f64 + 1.0) / (status.calls as f64 + 2.0)
}

fn fit(word: &str, words: &[String]) -> f64 {
    // Some scripts put no spaces between words, so there a word may be anywhere in another.
    let is_part_of = |other: &String| {
        (word.len() >= 3 && other.starts_with(word)) || (!word.is_ascii() && other.contains(word))
    };
    if words.iter().any(|other| other == word) {
        1.0
    } else if words.iter().any(is_part_of) {
        PARTIAL
    } else {
        0.0
    }
}

/// The distinct stems of a text.
fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let words =
        text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut stems: Vec<String> = words.map(|word| stem(word).to_owned()).collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}

/// Drops a common ending, so that `parse`, `parses`, `parser` and `parsing` meet.
fn stem(word: &str) -> &str {
    const ENDINGS: [&str; 10] = ["ings", "ing", "ies", "ers", "er", "ed", "es", "s", "e", "y"];
    let without = |ending: &&str| {
        word.strip_suffix(ending).filter(|stem| stem.len() >= 3 && !word.ends_with("ss"))
    };
    ENDINGS.iter().find_map(without).unwrap_or(word)
}
