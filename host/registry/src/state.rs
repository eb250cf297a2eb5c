//! The five states, and what is stored of a version's own.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use neuron_core::{Context, Error, Result, text};
use serde::{Deserialize, Serialize};

use crate::random_id;

const FORMAT: u64 = 1;

/// Where a neuron is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum State {
    /// Installed, with no real success yet.
    Newborn,
    /// It has succeeded, and is in use.
    Active,
    /// Long idle: not offered to agents, but callable.
    Dormant,
    /// Stopped by a bad signature or by the operator.
    Quarantined,
    /// Archived by the operator.
    Extinct,
}

/// In the order of the variants.
const NAMES: [(State, &str, &str); 5] = [
    (State::Newborn, "newborn", "neonato"),
    (State::Active, "active", "attivo"),
    (State::Dormant, "dormant", "dormiente"),
    (State::Quarantined, "quarantined", "quarantena"),
    (State::Extinct, "extinct", "estinto"),
];

impl State {
    /// The English name.
    pub fn as_str(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// Whether a call may reach it.
    pub fn is_callable(self) -> bool {
        !matches!(self, Self::Quarantined | Self::Extinct)
    }

    /// Whether agents see it among their tools.
    pub fn is_offered(self) -> bool {
        matches!(self, Self::Newborn | Self::Active)
    }
}

impl FromStr for State {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = |(_, english, italian): &(State, &str, &str)| {
            name.eq_ignore_ascii_case(english) || name.eq_ignore_ascii_case(italian)
        };
        NAMES.into_iter().find(named).map(|(state, ..)| state).ok_or_else(|| {
            Error::usage(format!("unknown state `{}`", text::excerpt(name, 64)))
                .hint(text::suggest(name, NAMES.map(|(_, english, _)| english)))
        })
    }
}

impl TryFrom<String> for State {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// A version's state, with all that its next changes depend on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Life {
    pub(crate) format: u64,
    pub(crate) state: State,
    pub(crate) reason: String,
    pub(crate) since: Timestamp,
    /// This version has had a real success.
    pub(crate) proven: bool,
    /// A bad signature has been seen and audited.
    pub(crate) signature_invalid: bool,
    /// Only the operator can end this quarantine.
    pub(crate) held: bool,
    /// The latest call as of the last prune, which may have taken its row.
    pub(crate) last_call: Option<Timestamp>,
    /// Names the change that wrote this, so that recovery can tell whether that change was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) change_id: Option<String>,
    /// Set if this version was installed without anybody being asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unasked: Option<Unasked>,
    /// The sender whose agent created this version and every one before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) creator: Option<String>,
}

/// Whose share of the disk a version takes, and how much of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Unasked {
    pub(crate) sender: String,
    pub(crate) bytes: u64,
}

impl Life {
    pub(crate) fn newborn(reason: &str, now: Timestamp) -> Self {
        Self {
            format: FORMAT,
            state: State::Newborn,
            reason: reason.to_owned(),
            since: now,
            proven: false,
            signature_invalid: false,
            held: false,
            last_call: None,
            change_id: None,
            unasked: None,
            creator: None,
        }
    }

    /// A quarantine that only the operator can end.
    pub(crate) fn held(reason: &str, now: Timestamp) -> Self {
        Self { state: State::Quarantined, held: true, ..Self::newborn(reason, now) }
    }

    /// The same under a new [`Life::change_id`].
    pub(crate) fn for_new_change(&self) -> Result<Self> {
        Ok(Self { change_id: Some(random_id()?), ..self.clone() })
    }

    pub(crate) fn becoming(&self, state: State, reason: &str, now: Timestamp) -> Self {
        Self { state, reason: reason.to_owned(), since: now, ..self.clone() }
    }

    /// The state to return to from dormancy or quarantine.
    pub(crate) fn waking_state(&self) -> State {
        if self.proven { State::Active } else { State::Newborn }
    }

    /// A neuron in the archive is extinct, whatever its stored state says.
    #[must_use]
    pub fn extinct_if(self, archived: bool) -> Self {
        if archived { Self { state: State::Extinct, ..self } } else { self }
    }

    /// Reads a state that was stored at `location`. A damaged one may have held a quarantine, so
    /// it is one.
    pub fn decode(bytes: &[u8], location: impl fmt::Display, now: Timestamp) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_slice(bytes).unwrap_or_default();
        if let Some(format) = json["format"].as_u64().filter(|format| *format > FORMAT) {
            return Err(Error::host(format!(
                "`{location}` has format {format}, and this release reads up to {FORMAT}"
            ))
            .hint("upgrade neuron-host"));
        }
        let damaged = |_| Self::held("its state file is damaged", now);
        Ok(serde_json::from_value(json).unwrap_or_else(damaged))
    }

    /// The JSON that is stored.
    pub fn encode(&self) -> Result<String> {
        let json = serde_json::to_string_pretty(self).host_context(|| "cannot encode a state")?;
        Ok(json + "\n")
    }
}
