//! An ask, put into words: for the caller, and for the person who decides.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use neuron_core::text::visible;
use neuron_core::{Capability, Effect, ErrorClass};

use super::flow;
use super::refusals::Writable;
use super::summary::{limits_passed, listing, pairs_answered, summary};
use super::weighing::Ask;
use super::zone::{self, Zone};
use crate::trail::Refusal;
use crate::{
    Autonomy, Call, Decision, Draft, Language, Policy, Reversibility, Risk, Stage, Verdict, Via,
    preview,
};

pub(super) fn decision(
    policy: &Policy,
    call: &Call<'_>,
    autonomy: Autonomy,
    mut asks: Vec<Ask>,
) -> Decision {
    // The weightiest come first, so that a shortened list never hides them.
    asks.sort_by_key(|ask| Reverse((ask.zone, matches!(ask.effect, Effect::Flow(_)))));
    let hit = asks.iter().find_map(|ask| ask.hit.clone());
    let pairs = flow::answered_by_install(policy, call);
    let may_leak =
        !pairs.is_empty() || asks.iter().any(|ask| matches!(ask.effect, Effect::Flow(_)));
    let (reversibility, risk) = match may_leak {
        true => (Reversibility::Irreversible, Risk::High),
        false => stakes(policy, call, &asks),
    };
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
            let limits = limits_passed(Language::English, call);
            (Via::Direct, format!("approval is needed at the level {autonomy} for {named}{limits}"))
        }
    };
    let draft = effects.first().map(|weightiest| Draft {
        tool_name: visible(call.target.name).to_string(),
        effect_class: weightiest.class(),
        summary: summary(policy.language, call, &effects)
            + &pairs_answered(policy.language, &pairs),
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

/// The denial of a nested call that a rule asks about, when the ask could not be foreseen before
/// the run.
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
    let sides = effects.iter().flat_map(|effect| match effect {
        Effect::Flow(flow) => vec![&flow.source, &flow.destination],
        other => vec![other],
    });
    let flags = sides.map(|effect| match effect {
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
    // The risk of a change to files is settled later, by whoever knows what it would lose.
    match call.stage {
        Stage::Commit(_) => return (Reversibility::Reversible, Risk::Medium),
        Stage::Undo(_) => return (Reversibility::Irreversible, Risk::Medium),
        // Undo does not cover an install.
        Stage::Install { capabilities, .. } => {
            let is_grave = capabilities.iter().any(|capability| {
                matches!(capability, Capability::HttpWrite(_) | Capability::Secret(_))
            });
            return (Reversibility::Irreversible, if is_grave { Risk::High } else { Risk::Medium });
        }
        Stage::Run | Stage::Nested => {}
    }
    let tools = call.reach().filter_map(|party| party.tool());
    let effects = call.reach().flat_map(|party| party.needs).map(|need| &need.effect);
    let zones = effects.clone().map(|effect| zone::of_effect(effect, &policy.files));
    let zones = zones.chain(asks.iter().map(|ask| ask.zone));
    let weightiest = zones.chain(tools.clone().map(zone::of_tool)).max();
    if weightiest == Some(Zone::Grave) {
        return (Reversibility::Irreversible, Risk::High);
    }
    // No request can be called back.
    let stays_here = |effect: &Effect| {
        matches!(effect, Effect::FsRead(_) | Effect::FsWrite(_) | Effect::Kv | Effect::Tool(_))
    };
    let mut all = effects.clone().chain(asks.iter().map(|ask| &ask.effect));
    let reversibility = match all.any(|effect| !stays_here(effect)) {
        true => Reversibility::Irreversible,
        false => tools.map(|tool| tool.reversibility).max().unwrap_or(Reversibility::Reversible),
    };
    // Such as a whole home directory, `/home/me`.
    let reads_widely = effects.filter_map(Effect::path).any(|path| {
        path.parent()
            .is_none_or(|above| ["/", "/home", "/Users"].iter().any(|it| above == Path::new(it)))
    });
    let is_low = weightiest <= Some(Zone::Read) && !reads_widely;
    (reversibility, if is_low { Risk::Low } else { Risk::Medium })
}
