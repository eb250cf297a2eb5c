//! An amount of euros as a person types it, with a decimal point or a decimal comma.

use neuron_host::policy::{Language, MicroEuros};
use neuron_host::{Error, Result};
use serde::Deserialize;

use crate::MESSAGES;

/// A number, or text that was typed.
#[derive(Deserialize)]
pub(super) struct Amount(serde_json::Value);

impl Amount {
    /// The reading does not depend on `language`, since people type as their keyboard has it.
    pub(super) fn read(self, language: Language) -> Result<MicroEuros> {
        let typed = self.0.as_str().unwrap_or_default();
        let euros = self.0.as_f64().map_or_else(|| euros(typed), Ok);
        let explain = |key| Error::usage(MESSAGES.text(language, key, &[("text", typed)]));
        MicroEuros::from_eur(euros.map_err(explain)?)
    }
}

/// The error is the key of a message.
fn euros(typed: &str) -> Result<f64, &'static str> {
    let text = typed.trim_matches(|letter: char| letter == '€' || letter.is_whitespace());
    let readings = [reading(text, '.', ','), reading(text, ',', '.')];
    match readings {
        // Such as `1,250`, which is a thousand times more in English than in Italian.
        [Some(one), Some(other)] if one != other => Err("budget.ambiguous"),
        [one, other] => one.or(other).ok_or("budget.not_an_amount"),
    }
}

/// The value, if `text` is a number with this decimal mark and this mark between thousands.
fn reading(text: &str, decimal: char, thousands: char) -> Option<f64> {
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let groups: Vec<_> = whole.split(thousands).collect();
    let (first, rest) = groups.split_first()?;
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.iter().all(|group| group.len() == 3);
    let whole = groups.concat();
    let is_number = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    (is_number && (rest.is_empty() || is_grouped))
        .then(|| format!("{whole}.{fraction}"))?
        .parse()
        .ok()
}
