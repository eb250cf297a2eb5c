//! An ask, put into words: for the caller, and for the person who decides.

use std::cmp::Reverse;
use std::collections::HashSet;

use neuron_core::text::visible;
use neuron_core::{Capability, Effect, ErrorClass};

use super::refusals::Writable;
use super::weighing::Ask;
use super::zone::{self, Zone};
use crate::trail::Refusal;
use crate::{
    Autonomy, Call, Decision, Draft, Language, PROMPTS, Policy, Reversibility, Risk, Stage,
    Verdict, Via, preview,
};

/// How many effects a line names before it counts the rest.
const MAX_NAMED: usize = 6;

pub(super) fn decision(
    policy: &Policy,
    call: &Call<'_>,
    autonomy: Autonomy,
    mut asks: Vec<Ask>,
) -> Decision {
    // The weightiest come first, so that a shortened list never hides them.
    asks.sort_by_key(|ask| Reverse(ask.zone));
    let hit = asks.iter().find_map(|ask| ask.hit.clone());
    let (reversibility, risk) = stakes(policy, call, &asks);
    let mut seen = HashSet::new();
    let effects: Vec<_> = asks
        .into_iter()
        .map(|ask| ask.effect)
        .filter(|effect| seen.insert(effect.clone()))
        .collect();

    let (via, reason) = match &hit {
        Some(hit) => (Via::Rule, hit.reason.clone()),
        None => {
            let named =
                listing(Language::English, effects.iter().map(|effect| format!("`{effect}`")));
            (Via::Direct, format!("approval is needed at the level {autonomy} for {named}"))
        }
    };
    let draft = effects.first().map(|weightiest| Draft {
        tool_name: visible(call.target.name).to_string(),
        effect_class: weightiest.class(),
        summary: summary(policy.language, call, &effects),
        args_preview: preview(call.input),
        reversibility,
        risk,
    });
    Decision {
        hint: Some(format!(
            "to go ahead without asking, call again with {}",
            visible(&allow_flags(call, &effects))
        )),
        effect_class: effects.first().map(Effect::class),
        rule: hit.and_then(|hit| hit.rule),
        approval_draft: draft.map(Box::new),
        asks: effects,
        ..Decision::new(Verdict::Ask, via, visible(&reason).to_string())
    }
}

/// A rule asks about a nested call in a way that could not be foreseen.
pub(super) fn too_late(call: &Call<'_>, asks: &[Ask]) -> Refusal {
    let hit = asks.iter().find_map(|ask| ask.hit.as_ref());
    let why = hit.map_or("it needs approval", |hit| &hit.reason);
    let reason =
        format!("`{}`: {why}, and nobody can be asked while a neuron runs", call.target.name);
    let mut denial = Decision::deny(Via::Rule, ErrorClass::Policy, reason);
    denial.rule = hit.and_then(|hit| hit.rule.clone());
    let effect = Effect::Tool(call.target.name.to_owned());
    denial
        .about(effect.class())
        .hinting(format!("call again with {}", allow_flags(call, &[effect])))
}

/// For a commit these name the declared places, since the next run may write other files there.
fn allow_flags(call: &Call<'_>, effects: &[Effect]) -> String {
    let writable = Writable::of(call.reach());
    let mut seen = HashSet::new();
    let flags = effects.iter().map(|effect| match effect {
        Effect::FsWrite(path) => {
            Effect::FsWrite(writable.holding(path).unwrap_or(path).to_owned()).to_string()
        }
        other => other.to_string(),
    });
    let flags: Vec<_> = flags
        .filter(|flag| seen.insert(flag.clone()))
        .map(|flag| format!("--allow {}", quoted(&flag)))
        .collect();
    format!("`{}`", flags.join(" "))
}

/// `word` as one word of a shell command.
pub(crate) fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@+,".contains(c))
    {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A yes before the run lets the whole call go, so all that it reaches counts, asked or not.
fn stakes(policy: &Policy, call: &Call<'_>, asks: &[Ask]) -> (Reversibility, Risk) {
    match call.stage {
        Stage::Commit(_) => return (Reversibility::Reversible, Risk::Medium),
        Stage::Install { capabilities, .. } => {
            let is_grave = capabilities.iter().any(|capability| {
                matches!(capability, Capability::HttpWrite(_) | Capability::Secret(_))
            });
            return (Reversibility::Reversible, if is_grave { Risk::High } else { Risk::Medium });
        }
        Stage::Run | Stage::Nested => {}
    }
    let tools = call.reach().filter_map(|party| party.tool());
    let zones = call
        .reach()
        .flat_map(|party| party.needs)
        .map(|need| zone::of_effect(&need.effect, &policy.files));
    let weightiest = zones.chain(tools.clone().map(zone::of_tool)).max();
    if weightiest == Some(Zone::Grave) {
        return (Reversibility::Irreversible, Risk::High);
    }
    let is_low =
        weightiest <= Some(Zone::Read) && asks.iter().all(|ask| ask.low_risk_for.is_some());
    let reversibility =
        tools.map(|tool| tool.reversibility).max().unwrap_or(Reversibility::Reversible);
    (reversibility, if is_low { Risk::Low } else { Risk::Medium })
}

fn summary(language: Language, call: &Call<'_>, effects: &[Effect]) -> String {
    let (key, slot, items): (_, _, Vec<String>) = match call.stage {
        Stage::Commit(_) => ("summary.commit", "paths", effects.iter().map(target_of).collect()),
        Stage::Install { capabilities, may_call, name_is_new } => {
            let callees =
                may_call.iter().map(|name| describe(language, &Effect::Tool(name.clone())));
            let declared = capabilities.iter().map(ToString::to_string).chain(callees).collect();
            (if name_is_new { "summary.install" } else { "summary.replace" }, "declared", declared)
        }
        Stage::Run | Stage::Nested => {
            let beyond_itself = effects
                .iter()
                .filter(|effect| !matches!(effect, Effect::Tool(name) if name == call.target.name));
            let described: Vec<_> =
                beyond_itself.map(|effect| describe(language, effect)).collect();
            (
                if described.is_empty() { "summary.run_only" } else { "summary.run" },
                "effects",
                described,
            )
        }
    };
    // An install is one effect, so its summary is the only place that shows what it declares.
    let list = match call.stage {
        Stage::Install { .. } if !items.is_empty() => items.join(", "),
        _ => listing(language, items.into_iter()),
    };
    PROMPTS.text(
        language,
        key,
        &[("sender", call.sender), ("name", call.target.name), (slot, &list)],
    )
}

/// An effect in a person's words, such as "read /home/me/logs".
pub fn describe(language: Language, effect: &Effect) -> String {
    let text = effect.to_string();
    let class = text.split(':').next().unwrap_or(&text);
    PROMPTS.text(language, &format!("effect.{class}"), &[("target", &target_of(effect))])
}

fn target_of(effect: &Effect) -> String {
    effect.to_string().split_once(':').map(|(_, target)| target.to_owned()).unwrap_or_default()
}

fn listing(language: Language, items: impl ExactSizeIterator<Item = String>) -> String {
    let total = items.len();
    let shown = items.take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    match total {
        0 => PROMPTS.text(language, "summary.nothing", &[]),
        1..=MAX_NAMED => shown,
        _ => PROMPTS.text(
            language,
            "summary.more",
            &[("shown", &shown), ("count", &(total - MAX_NAMED).to_string())],
        ),
    }
}
