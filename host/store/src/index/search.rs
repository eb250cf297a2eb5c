//! Ranking the indexed neurons by how well they fit some words.

use neuron_core::Result;
use rusqlite::Transaction;

use super::words::{EVERY_NEURON, Posting, list_of};
use super::{Index, highest_id};

/// A word counts this much in a name or a tag, which are chosen with care, and 1 in a purpose.
const LABEL_WEIGHT: f32 = 2.0;
/// The share that a word gets for being only part of another.
const PARTIAL: f32 = 0.5;

impl Index {
    /// The names and scores of the callable neurons that fit these [stems](super::stems) best, in
    /// no order. Track records decide among equals. With no stems, every neuron fits equally.
    pub fn search(&self, stems: &[String], limit: usize) -> Result<Vec<(String, f64)>> {
        self.read(|db| {
            let mut name_of = db.prepare_cached("SELECT name FROM neurons WHERE id = ?")?;
            let named = |(id, score)| Ok((name_of.query_row([id], |row| row.get(0))?, score));
            best(db, fitting(db, stems)?, limit)?.into_iter().map(named).collect()
        })
    }

    /// How many neurons [`Self::search`] would find without a limit.
    pub fn count_matches(&self, stems: &[String]) -> Result<usize> {
        self.read(|db| Ok(fitting(db, stems)?.len()))
    }
}

/// The id and score of each callable neuron that fits at all.
fn fitting(db: &Transaction<'_>, stems: &[String]) -> rusqlite::Result<Vec<(u32, f64)>> {
    let everyone: Vec<_> = Posting::decode_all(&list_of(db, EVERY_NEURON)?).collect();
    let mut scores = vec![0.0; highest_id(db)? as usize + 1];
    for stem in stems {
        add_scores(db, stem, everyone.len(), &mut scores)?;
    }
    let scored = everyone.iter().filter_map(|it| Some((it.id, *scores.get(it.id as usize)?)));
    Ok(scored.filter(|(_, score)| *score > 0.0 || stems.is_empty()).collect())
}

/// Adds to each neuron's score what one word is worth to it. A rare word is worth more.
fn add_scores(
    db: &Transaction<'_>,
    stem: &str,
    neurons: usize,
    scores: &mut [f64],
) -> rusqlite::Result<()> {
    let mut select = db.prepare_cached(match stem {
        // Some scripts put no spaces between words, so there a word may be anywhere in another.
        _ if !stem.is_ascii() => {
            "SELECT word = ?1, postings FROM words WHERE NOT is_ascii AND instr(word, ?1)"
        }
        _ if stem.len() >= 3 => {
            "SELECT word = ?1, postings FROM words WHERE word >= ?1 AND word < ?1 || char(0x10ffff)"
        }
        _ => "SELECT 1, postings FROM words WHERE word = ?1",
    })?;
    let mut fits = vec![(0.0_f32, 0.0_f32); scores.len()];
    let mut rows = select.query([stem])?;
    while let Some(row) = rows.next()? {
        let share = if row.get(0)? { 1.0 } else { PARTIAL };
        for posting in Posting::decode_all(&row.get::<_, Vec<u8>>(1)?) {
            if let Some((labels, purpose)) = fits.get_mut(posting.id as usize) {
                *labels = if posting.in_labels { labels.max(share) } else { *labels };
                *purpose = if posting.in_purpose { purpose.max(share) } else { *purpose };
            }
        }
    }
    let fitting = fits.iter().filter(|fit| **fit != (0.0, 0.0)).count().max(1);
    let rarity = (1.0 + neurons as f64 / fitting as f64).ln();
    for (score, (labels, purpose)) in scores.iter_mut().zip(fits) {
        // With the square root, matching two of the words beats matching one of them everywhere.
        *score += rarity * f64::from((LABEL_WEIGHT * labels + purpose).sqrt());
    }
    Ok(())
}

/// The `limit` highest scores. Of those that tie for the last places, the most proven get them.
fn best(
    db: &Transaction<'_>,
    mut scored: Vec<(u32, f64)>,
    limit: usize,
) -> rusqlite::Result<Vec<(u32, f64)>> {
    if scored.len() <= limit {
        return Ok(scored);
    }
    let (_, &mut (_, cut), _) =
        scored.select_nth_unstable_by(limit, |left, right| right.1.total_cmp(&left.1));
    let mut is_tied = vec![false; highest_id(db)? as usize + 1];
    for (id, _) in scored.iter().filter(|(_, score)| *score == cut) {
        is_tied[*id as usize] = true;
    }
    scored.retain(|(_, score)| *score > cut);
    let mut select =
        db.prepare_cached("SELECT id FROM neurons ORDER BY track_record DESC, name")?;
    let mut rows = select.query([])?;
    while scored.len() < limit
        && let Some(row) = rows.next()?
    {
        let id: u32 = row.get(0)?;
        if is_tied.get(id as usize) == Some(&true) {
            scored.push((id, cut));
        }
    }
    Ok(scored)
}
