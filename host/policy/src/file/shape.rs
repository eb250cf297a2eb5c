//! `policy.yaml` as it is written.

use std::collections::BTreeMap;
use std::fmt;

use neuron_core::QuotaSpec;
use neuron_core::yaml::Spanned;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Autonomy, Language, Mode, Purpose, Rates, Tier, Verdict, WritingRules};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PolicyFile {
    pub version: Option<Spanned<u32>>,
    pub autonomy: Option<Autonomy>,
    pub mode: Option<Mode>,
    pub escalation: Option<bool>,
    pub default_effect: Option<Verdict>,
    pub language: Option<Language>,
    pub time_zone: Option<Spanned<String>>,
    pub writing_rules: Option<WritingRules>,
    pub green: Option<Vec<Spanned<String>>>,
    pub forbidden: Option<Vec<Spanned<String>>>,
    pub data_flow: Option<DataFlowFile>,
    pub proposal_minutes: Option<Spanned<u32>>,
    pub rates: Option<Rates>,
    pub budget: Option<BudgetFile>,
    pub quota_ceilings: Option<Spanned<QuotaSpec>>,
    pub tiers: Option<BTreeMap<Purpose, Tier>>,
    pub trust: Option<BTreeMap<Autonomy, BTreeMap<String, Spanned<f64>>>>,
    pub path_args: Option<BTreeMap<String, Spanned<Words>>>,
    pub publishers: Option<BTreeMap<String, Spanned<String>>>,
    pub telegram: Option<TelegramFile>,
    pub mcp_servers: Option<BTreeMap<String, Spanned<super::servers::ServerFile>>>,
    pub rules: Option<Vec<Spanned<RuleFile>>>,
    pub scopes: Option<BTreeMap<String, Spanned<Option<ScopeFile>>>>,
    pub senders: Option<BTreeMap<String, Option<SenderFile>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DataFlowFile {
    pub private_tools: Option<Vec<Spanned<String>>>,
    pub trusted: Option<Vec<Spanned<String>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BudgetFile {
    pub soft_eur: Option<Spanned<f64>>,
    pub hard_eur: Option<Spanned<f64>>,
    pub hourly_eur: Option<Spanned<f64>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TelegramFile {
    pub base_url: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ScopeFile {
    pub parent: Option<Spanned<String>>,
    pub mode: Option<Mode>,
    pub escalation: Option<bool>,
    pub rules: Option<Vec<Spanned<RuleFile>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SenderFile {
    pub autonomy: Option<Autonomy>,
    pub scope: Option<Spanned<String>>,
    pub telegram: Option<Spanned<i64>>,
    pub reports_costs: Option<bool>,
    pub time_zone: Option<Spanned<String>>,
    pub mode: Option<Mode>,
    pub escalation: Option<bool>,
    pub rules: Option<Vec<Spanned<RuleFile>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleFile {
    pub id: Option<String>,
    #[serde(rename = "match")]
    pub matcher: Matcher,
    pub effect: Verdict,
    pub reason: Option<String>,
    #[serde(default)]
    pub locked: bool,
    /// With `args_contain`, the flat form of a `command` match.
    #[serde(default, deserialize_with = "present")]
    pub command: Option<Spanned<Words>>,
    #[serde(default, deserialize_with = "present")]
    pub args_contain: Option<Spanned<Words>>,
}

pub(super) enum Matcher {
    /// `match: command`.
    Flat,
    Nested(Box<MatchFile>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MatchFile {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub(super) tool: Option<Spanned<Words>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub(super) args: Option<BTreeMap<String, Spanned<Words>>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub(super) provenance: Option<Spanned<Words>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub(super) command: Option<CommandFile>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CommandFile {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub program: Option<Spanned<Words>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub any_program: Option<Spanned<Words>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub args_all_of: Option<Spanned<Words>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub args_any_of: Option<Spanned<Words>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub pipes_into: Option<Spanned<Words>>,
}

/// Keeps a key with no value apart from an absent one, which would widen its rule.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// One word, or a list of them.
#[derive(Debug, Serialize)]
pub(super) struct Words(pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(WordsVisitor).map(Self)
    }
}

struct WordsVisitor;

macro_rules! one_word {
    ($($method:ident($type:ty)),+) => {$(
        fn $method<E>(self, word: $type) -> Result<Self::Value, E> {
            Ok(vec![word.to_string()])
        }
    )+};
}

impl<'de> Visitor<'de> for WordsVisitor {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a word or a list of words")
    }

    one_word!(visit_str(&str), visit_bool(bool), visit_i64(i64), visit_u64(u64));

    fn visit_f64<E: serde::de::Error>(self, _: f64) -> Result<Self::Value, E> {
        Err(E::custom("this number is matched as text, so put it in quotes"))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect()
    }
}

impl<'de> Deserialize<'de> for Matcher {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(MatcherVisitor)
    }
}

struct MatcherVisitor;

impl<'de> Visitor<'de> for MatcherVisitor {
    type Value = Matcher;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of `tool`, `args`, `provenance` and `command`, or the word `command`")
    }

    fn visit_str<E: serde::de::Error>(self, word: &str) -> Result<Matcher, E> {
        match word {
            "command" => Ok(Matcher::Flat),
            _ => Err(E::invalid_value(serde::de::Unexpected::Str(word), &self)),
        }
    }

    fn visit_unit<E>(self) -> Result<Matcher, E> {
        Ok(Matcher::Nested(Box::default()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Matcher, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Matcher::Nested)
    }
}
