//! The policy in force, with defaults and inheritance spelled out, for `policy show`.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use neuron_core::{Error, QuotaSpec};
use serde::Serialize;
use serde_json::Value;

use crate::rules::{ActiveScope, Rule};
use crate::{
    Autonomy, Caps, DataFlowView, Language, Mode, Policy, Purpose, Rates, Selector, Telegram, Tier,
    Verdict, WritingRules,
};

/// Every setting in force.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Overview {
    /// Why everything is denied, if the file could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broken: Option<Error>,
    /// The level of senders that have none of their own.
    pub autonomy: Autonomy,
    /// The company's mode.
    pub mode: Mode,
    /// What holds for a runtime's other tools where no rule matches.
    pub default_effect: Verdict,
    /// The language of prompts.
    pub language: Language,
    /// The time zone of remote senders that have none of their own.
    pub time_zone: Option<String>,
    /// Which Python a neuron may be written in.
    pub writing_rules: WritingRules,
    /// What is allowed without asking, with real paths.
    pub green: Vec<Selector>,
    /// The real paths that the policy forbids.
    pub forbidden: Vec<String>,
    /// Which tools are private, and what may receive private data.
    pub data_flow: DataFlowView,
    /// How long a proposal can be answered.
    pub proposal_minutes: u32,
    /// The rate limits.
    pub rates: Rates,
    /// The spending caps, before any raise.
    pub budget: Caps,
    /// The most that a manifest may ask for.
    pub quota_ceilings: QuotaSpec,
    /// The tier of each purpose.
    pub tiers: BTreeMap<Purpose, Tier>,
    /// The trust thresholds, by level and effect class.
    pub trust: BTreeMap<Autonomy, BTreeMap<&'static str, f64>>,
    /// The arguments that are paths, by tool glob.
    pub path_args: BTreeMap<String, Vec<String>>,
    /// How to reach Telegram.
    pub telegram: Telegram,
    /// The program or the site of each other MCP server.
    pub mcp_servers: BTreeMap<String, String>,
    /// Every rule, once.
    pub rules: Vec<RuleView>,
    /// The company, then the other scopes.
    pub scopes: Vec<ScopeView>,
    /// The senders that the policy names.
    pub senders: Vec<SenderView>,
}

/// A rule as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RuleView {
    /// Its own, or `SCOPE#POSITION`.
    pub id: String,
    /// The scope that holds it.
    pub scope: String,
    /// Where it starts in `policy.yaml`.
    pub line: u64,
    /// What it matches, in the nested form.
    #[serde(rename = "match")]
    pub matches: Value,
    /// What it says.
    pub effect: Verdict,
    /// No inner scope loosens it.
    pub locked: bool,
    /// The operator's words.
    pub reason: Option<String>,
}

/// A scope with what it inherits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ScopeView {
    /// Its name; `sender:NAME` for a sender's own.
    pub name: String,
    /// The scopes whose rules apply, from this one out to the company.
    pub chain: Vec<String>,
    /// The mode in force.
    pub mode: Mode,
    /// Whether would-be denials can switch it from `dry_run` to `enforce`.
    pub escalation: bool,
    /// Whether that switch has happened.
    pub escalated: bool,
}

/// A sender with what it inherits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SenderView {
    /// Its name.
    pub name: String,
    /// Its level.
    pub autonomy: Autonomy,
    /// Its innermost scope.
    pub scope: String,
    /// The mode in force for it.
    pub mode: Mode,
    /// The Telegram user who decides for it.
    pub telegram: Option<i64>,
    /// Whether the costs that its tokens report count against the budget.
    pub reports_costs: bool,
    /// The time zone of its remote calls.
    pub time_zone: Option<String>,
}

impl Policy {
    /// Every setting in force while these scopes are escalated.
    pub fn overview(&self, escalated: &[String]) -> Overview {
        let active_scope = |at| ActiveScope { scopes: &self.scopes, at, escalated };
        let mut path_args = BTreeMap::<_, Vec<_>>::new();
        for entry in &self.path_args {
            path_args.entry(entry.glob.clone()).or_default().extend_from_slice(&entry.keys);
        }
        Overview {
            broken: self.broken.clone(),
            autonomy: self.autonomy,
            mode: active_scope(0).mode(),
            default_effect: self.default_effect,
            language: self.language,
            time_zone: zone_name(self.time_zone.as_ref()),
            writing_rules: self.writing_rules,
            green: self.green.clone(),
            forbidden: self.forbidden.iter().map(|path| path.display().to_string()).collect(),
            data_flow: self.data_flow.written.clone(),
            proposal_minutes: self.proposal_minutes,
            rates: self.rates,
            budget: self.caps,
            quota_ceilings: self.quota_ceilings,
            tiers: Purpose::ALL
                .iter()
                .map(|&purpose| (purpose, self.routed_tier(purpose)))
                .collect(),
            trust: self
                .trust
                .iter()
                .map(|(&level, &threshold)| (level, [("fs-read", threshold)].into()))
                .collect(),
            path_args,
            telegram: self.telegram.clone(),
            mcp_servers: (self.mcp_servers.iter())
                .map(|(name, server)| (name.clone(), format!("{:?}", server.endpoint)))
                .collect(),
            rules: self
                .scopes
                .iter()
                .flat_map(|scope| scope.rules.iter().map(|rule| rule_view(rule, &scope.name)))
                .collect(),
            scopes: (0..self.scopes.len()).map(active_scope).map(scope_view).collect(),
            senders: self.senders.keys().map(|name| self.sender_view(name, escalated)).collect(),
        }
    }

    /// What holds for one sender, whether or not the policy names it.
    pub fn sender_view(&self, sender: &str, escalated: &[String]) -> SenderView {
        let (autonomy, active_scope) = self.place(sender, None, escalated);
        SenderView {
            name: sender.to_owned(),
            autonomy,
            scope: active_scope.scope().name.to_string(),
            mode: active_scope.mode(),
            telegram: self.telegram_user(sender),
            reports_costs: self.reports_costs(sender),
            time_zone: zone_name(self.time_zone(sender)),
        }
    }
}

fn zone_name(zone: Option<&TimeZone>) -> Option<String> {
    zone?.iana_name().map(str::to_owned)
}

fn rule_view(rule: &Rule, scope: &str) -> RuleView {
    RuleView {
        id: rule.id.to_string(),
        scope: scope.to_owned(),
        line: rule.line,
        matches: serde_json::json!(rule.written),
        effect: rule.effect,
        locked: rule.locked,
        reason: rule.reason.clone(),
    }
}

fn scope_view(active_scope: ActiveScope<'_>) -> ScopeView {
    ScopeView {
        name: active_scope.scope().name.to_string(),
        chain: active_scope.chain().map(|each| each.scope().name.to_string()).collect(),
        mode: active_scope.mode(),
        escalation: active_scope.may_escalate(),
        escalated: active_scope.is_escalated(),
    }
}
