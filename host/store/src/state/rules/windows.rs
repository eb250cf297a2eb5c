//! Sliding windows of calls, one small row each.
//!
//! A row holds up to 62 buckets, each a sixtieth of the window. A bucket is the second of its
//! latest call and a count, so a call is remembered for the whole window and at most one bucket
//! more. Buckets and rows are dropped to make room, never for their age alone, so a clock that
//! jumps erases nothing.

use std::borrow::Cow;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

/// How many buckets a row holds.
pub const MAX_BUCKETS: usize = 62;
/// How many rows a sender keeps. Only idle windows and the quietest traces are dropped.
pub const ROWS_KEPT: i64 = 2048;
/// A sender's rows are trimmed once in this many new ones.
pub const ROWS_BETWEEN_TRIMS: i64 = 256;
const MAX_NAME_BYTES: usize = 128;

/// What a window counts. The numbers are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    /// A sender's calls.
    Sender = 0,
    /// A sender's calls of a tool.
    ToolBySender = 1,
    /// Everyone's calls of a tool.
    Tool = 2,
    /// A sender's calls in a trace.
    Trace = 3,
    /// A sender's runs of a neuron with an hourly limit.
    HourlyBySender = 4,
    /// Everyone's runs of such a neuron.
    Hourly = 5,
    /// A sender's events of one name.
    Event = 6,
}

impl Axis {
    /// The length of its windows.
    pub fn seconds(self) -> i64 {
        match self {
            Self::Sender | Self::ToolBySender | Self::Tool | Self::Event => 60,
            Self::Trace | Self::HourlyBySender | Self::Hourly => 3600,
        }
    }
}

/// A long name is stored as its hash.
pub fn stored_name(name: &str) -> Cow<'_, str> {
    match name.len() {
        ..=MAX_NAME_BYTES => Cow::Borrowed(name),
        _ => Cow::Owned(hex::encode(Sha256::digest(name))),
    }
}

/// The second in which a call is counted. It is rounded up, so that no call is forgotten early.
pub fn second_of(now: Timestamp) -> i64 {
    now.as_second() + i64::from(now.subsec_nanosecond() > 0)
}
