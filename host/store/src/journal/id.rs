//! Invocation ids, and the place in a journal that each one leads to.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use jiff::Timestamp;
use neuron_core::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

/// A row's key is its start time, with room below the microsecond for calls that start together.
/// So one b-tree serves as the table, in order of time, and as the index by id.
const MILLISECOND_SHIFT: u32 = 20;
const MICROSECOND_SHIFT: u32 = 10;
const LAST_MILLISECOND: i64 = (i64::MAX >> MILLISECOND_SHIFT) - 1;
pub(super) const POSITIONS_PER_MICROSECOND: i64 = 1 << MICROSECOND_SHIFT;

/// A version 7 UUID that carries the call's start, to the microsecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InvocationId(Uuid);

impl InvocationId {
    /// A fresh id for a call that starts at the given time.
    pub fn new(started_at: Timestamp) -> Self {
        let (millisecond, microsecond) = split(started_at);
        let (_, variant_and_random) = Uuid::new_v4().as_u64_pair();
        let time = millisecond << 16 | 0x7000 | microsecond;
        Self(Uuid::from_u64_pair(time as u64, variant_and_random))
    }

    /// When the call started.
    pub fn started_at(self) -> Timestamp {
        time_at(self.position())
    }

    /// The row's position, unless another call started in the same microsecond.
    pub fn position(self) -> i64 {
        let (time, _) = self.0.as_u64_pair();
        join(((time >> 16) as i64).min(LAST_MILLISECOND), (time & 0xfff).min(999) as i64)
    }

    /// Every position that the row can have.
    pub(super) fn positions(self) -> Range<i64> {
        let first = self.position();
        first..((first >> MILLISECOND_SHIFT) + 1) << MILLISECOND_SHIFT
    }

    pub(super) fn encode(self, buffer: &mut [u8; 36]) -> &str {
        self.0.hyphenated().encode_lower(buffer)
    }
}

/// The start of the call at `position`.
fn time_at(position: i64) -> Timestamp {
    let microsecond = (position >> MICROSECOND_SHIFT & 0x3ff).min(999);
    Timestamp::from_microsecond((position >> MILLISECOND_SHIFT) * 1000 + microsecond)
        .unwrap_or(Timestamp::UNIX_EPOCH)
}

fn split(time: Timestamp) -> (i64, i64) {
    let microseconds = time.as_microsecond().clamp(0, LAST_MILLISECOND * 1000);
    (microseconds / 1000, microseconds % 1000)
}

fn join(millisecond: i64, microsecond: i64) -> i64 {
    millisecond << MILLISECOND_SHIFT | microsecond << MICROSECOND_SHIFT
}

impl fmt::Display for InvocationId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.encode(&mut [0; 36]))
    }
}

impl FromStr for InvocationId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Uuid::try_parse(text).map(Self).map_err(|_| {
            Error::not_found(format!(
                "`{}` is not an invocation id",
                neuron_core::text::visible(text)
            ))
            .hint("use the `invocation_id` of a result, or one that `neuron journal NAME` lists")
        })
    }
}

impl Serialize for InvocationId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.encode(&mut [0; 36]))
    }
}

impl<'de> Deserialize<'de> for InvocationId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
