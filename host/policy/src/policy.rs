//! A policy that has been read, and its settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use neuron_core::{Error, QuotaSpec};
use serde::Serialize;

use crate::data_flow::DataFlow;
use crate::rules::{ActiveScope, Scope};
use crate::tools::PathArgs;
use crate::{
    Autonomy, COMPANY, Caps, Language, Purpose, Rates, Selector, Tier, Verdict, WritingRules,
};

/// `policy.yaml`, checked and ready to decide.
#[derive(Debug)]
pub struct Policy {
    #[cfg_attr(not(feature = "shell"), expect(dead_code, reason = "only commands expand `~`"))]
    pub(crate) home: PathBuf,
    pub(crate) files: PathBuf,
    pub(crate) autonomy: Autonomy,
    pub(crate) default_effect: Verdict,
    pub(crate) language: Language,
    pub(crate) time_zone: Option<TimeZone>,
    pub(crate) writing_rules: WritingRules,
    pub(crate) green: Vec<Selector>,
    pub(crate) forbidden: Vec<PathBuf>,
    pub(crate) data_flow: DataFlow,
    pub(crate) proposal_minutes: u32,
    pub(crate) rates: Rates,
    pub(crate) caps: Caps,
    pub(crate) quota_ceilings: QuotaSpec,
    pub(crate) tiers: BTreeMap<Purpose, Tier>,
    /// The threshold for `fs-read`, the one class that trust can lift.
    pub(crate) trust: BTreeMap<Autonomy, f64>,
    pub(crate) path_args: Vec<PathArgs>,
    pub(crate) publishers: BTreeMap<String, String>,
    pub(crate) telegram: Telegram,
    pub(crate) mcp_servers: BTreeMap<String, crate::McpServer>,
    /// The company comes first.
    pub(crate) scopes: Vec<Scope>,
    pub(crate) senders: BTreeMap<String, Sender>,
    pub(crate) broken: Option<Error>,
}

#[derive(Debug)]
pub(crate) struct Sender {
    pub autonomy: Option<Autonomy>,
    pub scope: usize,
    pub telegram: Option<i64>,
    pub reports_costs: Option<bool>,
    pub time_zone: Option<TimeZone>,
}

/// How to reach Telegram. The bot's token is a secret, and is not kept in the policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Telegram {
    /// The Bot API's address, without a trailing slash.
    pub base_url: String,
}

impl Default for Telegram {
    fn default() -> Self {
        Self { base_url: "https://api.telegram.org".to_owned() }
    }
}

impl Policy {
    /// Stands in for a policy that could not be read, and denies everything with `error`.
    pub fn deny_all(error: Error) -> Self {
        Self { broken: Some(error), writing_rules: WritingRules::Strict, ..Self::blank() }
    }

    /// The defaults that need no path.
    pub(crate) fn blank() -> Self {
        Self {
            home: PathBuf::new(),
            files: PathBuf::new(),
            autonomy: Autonomy::Supervised,
            default_effect: Verdict::Ask,
            language: Language::English,
            time_zone: None,
            writing_rules: WritingRules::Ordinary,
            green: Vec::new(),
            forbidden: Vec::new(),
            data_flow: DataFlow::default(),
            proposal_minutes: 10,
            rates: Rates::default(),
            caps: Caps::default(),
            quota_ceilings: QuotaSpec::CEILINGS,
            tiers: BTreeMap::new(),
            trust: BTreeMap::new(),
            path_args: Vec::new(),
            publishers: BTreeMap::new(),
            telegram: Telegram::default(),
            mcp_servers: BTreeMap::new(),
            scopes: vec![Scope::new(COMPANY)],
            senders: BTreeMap::new(),
            broken: None,
        }
    }

    /// Why it denies everything, if it came from [`Policy::deny_all`].
    pub fn broken(&self) -> Option<&Error> {
        self.broken.as_ref()
    }

    /// The real path of the green zone.
    pub fn files(&self) -> &Path {
        &self.files
    }

    /// The real paths that the policy forbids.
    pub fn forbidden(&self) -> &[PathBuf] {
        &self.forbidden
    }

    /// How long a proposal can be answered.
    pub fn proposal_lifetime(&self) -> SignedDuration {
        SignedDuration::from_mins(self.proposal_minutes.into())
    }

    /// The rate limits.
    pub fn rates(&self) -> Rates {
        self.rates
    }

    /// The public keys of those whose neurons may be imported, by the operator's name for each.
    pub fn publishers(&self) -> &BTreeMap<String, String> {
        &self.publishers
    }

    /// The most that a manifest may ask for.
    pub fn quota_ceilings(&self) -> &QuotaSpec {
        &self.quota_ceilings
    }

    /// The language of every prompt and label.
    pub fn language(&self) -> Language {
        self.language
    }

    /// Which Python a neuron may be written in.
    pub fn writing_rules(&self) -> WritingRules {
        self.writing_rules
    }

    /// The time zone of a remote sender's calls: its own, or else the one for all senders.
    pub fn time_zone(&self, sender: &str) -> Option<&TimeZone> {
        let own = self.senders.get(sender).and_then(|sender| sender.time_zone.as_ref());
        own.or(self.time_zone.as_ref())
    }

    /// A sender's level, where neither a token nor `--autonomy` fixes one.
    pub fn autonomy(&self, sender: &str) -> Autonomy {
        self.place(sender, None, &[]).0
    }

    /// Whether a cost that this sender reports with a token counts against everyone's budget.
    pub fn reports_costs(&self, sender: &str) -> bool {
        self.senders.get(sender).and_then(|sender| sender.reports_costs).unwrap_or(true)
    }

    /// Whether trust scores can change any decision.
    pub fn uses_trust(&self) -> bool {
        !self.trust.is_empty()
    }

    /// How to reach Telegram.
    pub fn telegram(&self) -> &Telegram {
        &self.telegram
    }

    /// The Telegram user who decides for a sender.
    pub fn telegram_user(&self, sender: &str) -> Option<i64> {
        self.senders.get(sender)?.telegram
    }

    /// Whether any sender is bound to a Telegram user.
    pub fn uses_telegram(&self) -> bool {
        self.senders.values().any(|sender| sender.telegram.is_some())
    }

    /// The sender for whom a Telegram user decides.
    pub fn telegram_sender(&self, user: i64) -> Option<&str> {
        self.senders
            .iter()
            .find(|(_, sender)| sender.telegram == Some(user))
            .map(|(name, _)| name.as_str())
    }

    /// A sender's level and scope. One that the policy does not name gets the company's.
    pub(crate) fn place<'a>(
        &'a self,
        sender: &str,
        fixed: Option<Autonomy>,
        escalated: &'a [String],
    ) -> (Autonomy, ActiveScope<'a>) {
        let known = self.senders.get(sender);
        let autonomy = fixed.or(known.and_then(|sender| sender.autonomy)).unwrap_or(self.autonomy);
        (
            autonomy,
            ActiveScope {
                scopes: &self.scopes,
                at: known.map_or(0, |sender| sender.scope),
                escalated,
            },
        )
    }
}
