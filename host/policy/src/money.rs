//! Amounts of money, kept exact.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;

use neuron_core::{Error, Result};
use serde::{Deserialize, Serialize};

const PER_EURO: u64 = 1_000_000;

/// The largest amount that can be written in euros; a float still holds its every micro-euro.
pub const MAX_EUR: f64 = 1e9;

/// Millionths of a euro. Sums saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MicroEuros(pub u64);

impl MicroEuros {
    /// No money.
    pub const ZERO: Self = Self(0);

    /// The nearest amount to `eur`, which must lie between 0 and [`MAX_EUR`].
    pub fn from_eur(eur: f64) -> Result<Self> {
        if !(0.0..=MAX_EUR).contains(&eur) {
            return Err(Error::usage(format!(
                "`{eur}` is not an amount between 0 and {MAX_EUR} euros"
            )));
        }
        Ok(Self((eur * PER_EURO as f64).round() as u64))
    }

    /// The amount in euros, for display.
    pub fn eur(self) -> f64 {
        self.0 as f64 / PER_EURO as f64
    }
}

impl Add for MicroEuros {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for MicroEuros {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for MicroEuros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:06}", self.0 % PER_EURO);
        write!(f, "€{}.{:0<2}", self.0 / PER_EURO, fraction.trim_end_matches('0'))
    }
}
