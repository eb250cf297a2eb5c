//! What turns an ask into an allow. Nothing here ever sees a deny.

use std::sync::Arc;

use neuron_core::{Digest, Effect, EffectClass};

use super::flow;
use super::weighing::Ask;
use crate::selector::EffectSet;
use crate::trail::Trail;
use crate::{
    Autonomy, Call, Consent, Decision, Facts, GrantKind, Policy, Stage, TrustScore, Verdict, Via,
};

/// The allow, credited to whatever lifted the last ask; or the asks that are left.
pub(super) fn lift(
    policy: &Policy,
    call: &Call<'_>,
    facts: &Facts<'_>,
    autonomy: Autonomy,
    mut asks: Vec<Ask>,
    trail: &mut Trail,
) -> Result<Decision, Vec<Ask>> {
    let effect_class = asks.iter().max_by_key(|ask| ask.zone).map(|ask| ask.effect.class());
    let allow = |via, reason: String| Decision {
        effect_class: effect_class.clone(),
        ..Decision::new(Verdict::Allow, via, reason)
    };
    let mut settle = |reason: &str, covers: &dyn Fn(&Ask) -> bool| {
        for ask in asks.extract_if(.., |ask| covers(ask)) {
            trail.note("consent", Some(Verdict::Allow), || format!("`{}`: {reason}", ask.effect));
        }
        asks.is_empty()
    };

    let approved: EffectSet<'_> = call.approved.iter().collect();
    let reason = "a person approved it";
    if settle(reason, &|ask| {
        approved.covers(&ask.effect) || flow::both_shown(&approved, &ask.effect)
    }) {
        return Ok(allow(Via::Approval, reason.to_owned()));
    }
    // Grants do not apply to an undo, which could reverse a change that a person approved.
    let consents = if matches!(call.stage, Stage::Undo(_)) { &[] } else { facts.consents };
    for (via, noun) in [(Via::Batch, "batch"), (Via::Grant, "grant")] {
        let is_batch = |it: &Consent| it.kind == GrantKind::Shown && it.expires_at.is_some();
        let of_kind = consents.iter().filter(|consent| is_batch(consent) == (via == Via::Batch));
        for consent in of_kind.filter(|consent| consent.binds(call, facts.now)) {
            let shown: EffectSet<'_> = consent.effects.iter().collect();
            let reason = format!("the {noun} `{}` covers it", consent.id);
            if settle(&reason, &|ask| grant_covers(consent.kind, &shown, call, ask)) {
                return Ok(Decision { rule: Some(Arc::from(&*consent.id)), ..allow(via, reason) });
            }
        }
    }
    let reason = "`--allow` covers it";
    let is_allowed = |effect: &Effect| call.allow.iter().any(|entry| entry.covers(effect));
    if settle(reason, &|ask| is_allowed(&ask.effect) || flow::both_allowed(call, &ask.effect)) {
        return Ok(allow(Via::AllowFlag, reason.to_owned()));
    }

    let Some((score, threshold)) = earned_trust(policy, call, facts, autonomy, &asks) else {
        trail.note("consent", Some(Verdict::Ask), || {
            "no approval, batch, grant, `--allow` or trust covers the rest".into()
        });
        return Err(asks);
    };
    let reason = format!("its trust of {:.2} reaches the threshold of {threshold:.2}", score.value);
    trail.note("consent", Some(Verdict::Allow), || reason.clone());
    Ok(Decision {
        trust_snapshot: Some(Box::new(score.clone())),
        ..allow(Via::TrustPromoted, reason)
    })
}

fn grant_covers(kind: GrantKind, granted: &EffectSet<'_>, call: &Call<'_>, ask: &Ask) -> bool {
    match (kind, &ask.effect) {
        // A first-call grant counts only after governance has used it up, and then as an approval.
        (GrantKind::FirstCall, _) => false,
        (GrantKind::Shown, effect) => granted.covers(effect) || flow::both_shown(granted, effect),
        _ if ask.hit.is_some() || call.may_have_no_undo => false,
        // A grant covers a secret only if the same grant covers every host that the call can reach.
        (_, secret @ Effect::Secret(_)) => {
            let needs = call.reach().flat_map(|party| party.needs);
            let mut requests = needs.filter(|need| need.effect.host().is_some());
            granted.covers(secret) && requests.all(|need| granted.covers(&need.effect))
        }
        (_, effect) => granted.covers(effect),
    }
}

/// The lowest trust score and its threshold, if every ask is low risk and every neuron that would
/// see the data meets the threshold.
fn earned_trust<'a>(
    policy: &Policy,
    call: &Call<'_>,
    facts: &Facts<'a>,
    autonomy: Autonomy,
    asks: &[Ask],
) -> Option<(&'a TrustScore, f64)> {
    let threshold = *policy.trust.get(&autonomy)?;
    let passing = |digest: Option<Digest>| {
        let score = facts.trust.iter().find(|score| {
            Some(score.digest) == digest && score.effect_class == EffectClass::FsRead
        });
        score.filter(|score| score.value >= threshold)
    };
    let lowest = asks.iter().try_fold(passing(call.target.digest())?, |lowest, ask| {
        passing(ask.low_risk_for)
            .map(|score| if score.value < lowest.value { score } else { lowest })
    })?;
    Some((lowest, threshold))
}
