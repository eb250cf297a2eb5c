//! How much is kept of decisions.

use crate::DecisionRecord;

/// How many records each sender keeps.
pub const KEPT: i64 = 100_000;

/// Longer texts are cut short.
const MAX_TEXT_BYTES: usize = 512;

/// The record as it is stored.
pub fn shortened(mut record: DecisionRecord) -> DecisionRecord {
    let texts = [&mut record.sender, &mut record.tool, &mut record.reason];
    for text in texts.into_iter().chain(&mut record.trace) {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    }
    record
}
