//! A trust score, which the journals give and the policy weighs.

use jiff::Timestamp;
use serde::Serialize;

use crate::{Digest, EffectClass};

/// The record of one digest with one class of effect.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrustScore {
    /// The version that earned it.
    pub digest: Digest,
    /// The kind of effect.
    pub effect_class: EffectClass,
    /// From 0 towards 1. With no new calls it falls back to 0.
    pub value: f64,
    /// How many outcomes it rests on.
    pub samples: u64,
    /// When the latest of them was.
    pub last_outcome_at: Timestamp,
}
