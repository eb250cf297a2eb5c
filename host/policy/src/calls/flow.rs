//! The asks about private data that a call could send away. They hold at every level.

use neuron_core::{Effect, EffectClass, Flow, Source};

use super::refusals::never_listed;
use super::weighing::Ask;
use super::zone::Zone;
use crate::selector::EffectSet;
use crate::trail::{Refusal, Trail};
use crate::{Call, Facts, Policy, Reached, Selector, Stage, Verdict};

/// One ask for each pair of a source and a destination that has no answer in advance.
pub(super) fn asks(
    policy: &Policy,
    call: &Call<'_>,
    facts: &Facts<'_>,
    trail: &mut Trail,
) -> Result<Vec<Ask>, Refusal> {
    let mut asks = Vec::new();
    if call.sources.is_empty() {
        return Ok(asks);
    }
    // Another server's tool is asked about at each use, where the person sees what would leave.
    let is_asked_now = |party: &&Reached<'_>| match call.stage {
        Stage::Run => !party.is_server_tool(),
        Stage::Nested => party.is_server_tool(),
        _ => false,
    };
    for party in call.reach().filter(is_asked_now) {
        for (destination, is_fixed) in destinations(party) {
            let is_package = matches!(destination, Effect::Package(_));
            // Sending a tool's own results back to that tool reveals nothing.
            for source in call.sources.iter().filter(|source| source.effect != destination) {
                let effect = Flow::effect(source.effect.clone(), destination.clone());
                if let Some(entry) = facts.never.iter().find(|entry| entry.overlaps(&effect)) {
                    return Err(never_listed(entry, call.sender).about(EffectClass::Flow));
                }
                let (verdict, why) = if policy.trusts(&destination) {
                    (Verdict::Allow, "the policy trusts the destination")
                } else if policy.green.iter().any(|entry| entry.covers(&effect)) {
                    (Verdict::Allow, "`green` covers the pair")
                } else if is_package
                    && policy.green.contains(&Selector::Effect(destination.clone()))
                {
                    (Verdict::Allow, "the operator chose the package's name")
                } else if is_fixed && was_installed_to_read(call, party, source) {
                    (Verdict::Allow, "its install was approved with both")
                } else {
                    (Verdict::Ask, "private data could leave")
                };
                trail.note("data_flow", Some(verdict), || format!("`{effect}`: {why}"));
                if verdict == Verdict::Ask {
                    asks.push(ask(effect));
                    // Also ask about the package itself, since that yes is what permits looking up
                    // its name.
                    asks.extend(is_package.then(|| ask(destination.clone())));
                }
            }
        }
    }
    Ok(asks)
}

fn ask(effect: Effect) -> Ask {
    Ask { effect, zone: Zone::Grave, hit: None, low_risk_for: None }
}

/// Where `party` can send data, and whether its manifest spells each place out.
fn destinations<'a>(party: &Reached<'a>) -> impl Iterator<Item = (Effect, bool)> + 'a {
    let sends = |effect: &Effect| effect.host().is_some() || matches!(effect, Effect::Package(_));
    let hosts = party.needs.iter().filter(move |need| sends(&need.effect));
    let tool = party.is_outward_tool().then(|| (Effect::Tool(party.name.to_owned()), false));
    hosts.map(|need| (need.effect.clone(), need.field.is_none())).chain(tool)
}

fn was_installed_to_read(call: &Call<'_>, party: &Reached<'_>, source: &Source) -> bool {
    party.digest().is_some_and(|digest| call.reviewed.contains(&digest))
        && party.needs.iter().any(|need| need.field.is_none() && need.effect.covers(&source.effect))
}

/// The pairs that a yes to this install would answer for all the neuron's calls.
pub(super) fn answered_by_install(policy: &Policy, call: &Call<'_>) -> Vec<Effect> {
    let mut pairs = Vec::new();
    if matches!(call.stage, Stage::Install { .. }) {
        let paths = policy.private_sources(&call.target).into_iter();
        for source in paths.filter(|source| source.path().is_some()) {
            let hosts = destinations(&call.target).map(|(destination, _)| destination);
            let untrusted = hosts.filter(|host| !policy.trusts(host));
            pairs.extend(untrusted.map(|host| Flow::effect(source.clone(), host)));
        }
    }
    pairs
}

/// Whether `effect` is a pair, and one yes showed both of its sides.
pub(super) fn both_shown(shown: &EffectSet<'_>, effect: &Effect) -> bool {
    matches!(effect, Effect::Flow(flow) if shown.covers(&flow.source) && shown.covers(&flow.destination))
}

/// Whether `effect` is a pair, and the operator's `--allow` named both of its sides.
pub(super) fn both_allowed(call: &Call<'_>, effect: &Effect) -> bool {
    let Effect::Flow(flow) = effect else { return false };
    let allows = |side| call.allow.iter().any(|entry| entry.covers(side));
    let mut sources = call.sources.iter().filter(|source| source.effect == flow.source);
    allows(&flow.destination) && (allows(&flow.source) || sources.all(|source| source.was_allowed))
}
