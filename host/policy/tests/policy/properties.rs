//! Seeded random calls under seeded random policies.

use fastrand::Rng;
use jiff::SignedDuration;
use neuron_core::EffectClass;
use neuron_policy::Verdict::{Allow, Ask, Deny};
use neuron_policy::*;
use serde_json::json;

use crate::naive::{Model, OPEN, digests, pick, some};
use crate::support::*;

const NAMES: [&str; 4] = ["log-read", "log-send", "mail-send", "sum"];
const FORBIDDEN: [&str; 6] = [
    "/etc/passwd",
    "~/.ssh",
    "a/.aws/config",
    "/srv/ws/state",
    "/srv/ws/policy.yaml",
    "~/private/a",
];

fn rarely(rng: &mut Rng) -> bool {
    rng.usize(..12) == 0
}

fn random_case(rng: &mut Rng) -> Case {
    let mut names = NAMES;
    rng.shuffle(&mut names);
    let random_neuron = |rng: &mut Rng, name| {
        let mut party = neuron(name, &some(rng, 2, |rng| pick(rng, &OPEN)));
        party.needs.iter_mut().for_each(|need| need.field = rarely(rng).then(|| "path".into()));
        party
    };
    let mut case = Case::of(random_neuron(rng, names[0]));
    if rng.bool() {
        case.callees.push(random_neuron(rng, names[1]));
    }
    if rng.usize(..4) == 0 {
        let reversibility = pick(rng, &[Reversibility::Reversible, Reversibility::Irreversible]);
        case.callees.push(tool(names[2], None, reversibility, rng.u64(..3)));
    }
    let yes = |rng: &mut Rng| {
        if rarely(rng) {
            effect(&format!("tool:{}", pick(rng, &NAMES)))
        } else {
            effect(pick(rng, &OPEN))
        }
    };
    case.sender = pick(rng, &["owner", "owner", "guest"]);
    case.provenance = pick(rng, Provenance::ALL);
    case.allow = some(rng, 1, |rng| Selector::Effect(yes(rng)));
    case.approved = some(rng, 1, yes);
    case.never = selectors(if rarely(rng) { &["fs-write"] } else { &[] });
    case.counts.trace = if rarely(rng) { 1000 } else { 999 };
    case.spending.today = MicroEuros(pick(rng, &[0, 4_999_999]));
    case.consents = some(rng, 2, |rng| Consent {
        id: "c".into(),
        kind: GrantKind::Shown,
        session: None,
        sender: pick(rng, &["owner", "guest"]).into(),
        name: case.target.name.clone(),
        digests: if rarely(rng) { vec![digest("old")] } else { digests(&case) },
        effects: some(rng, 3, yes),
        given_at: NOW,
        expires_at: rng.bool().then(|| NOW + SignedDuration::from_secs(rng.i64(-1..3))),
    });
    let score = |name| TrustScore {
        digest: digest(name),
        effect_class: EffectClass::FsRead,
        value: rng.f64(),
        samples: 9,
        last_outcome_at: NOW,
    };
    case.trust = NAMES.map(score).to_vec();
    let written = [&case.target].into_iter().chain(&case.callees).flat_map(|party| &party.needs);
    let written = written.filter(|need| need.effect.class() == EffectClass::FsWrite);
    let changed: Vec<_> = written.filter_map(|need| Some(need.effect.path()?.join("x"))).collect();
    case.changed = (rng.bool() && !changed.is_empty()).then_some(changed);
    case
}

#[test]
fn decisions_agree_with_the_naive_evaluator() {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let model = Model::random(rng);
        let policy = model.policy();
        for _ in 0..40 {
            let mut case = random_case(rng);
            let decision = case.ask(&policy, Policy::decide);
            assert_eq!(
                decision.verdict,
                model.verdict(&case),
                "seed {seed}: {decision:?}\n{model:?}"
            );
            assert_eq!(decision, case.ask(&policy, Policy::explain).decision);
            assert_eq!(decision.error().is_some(), decision.verdict == Deny);
            assert_eq!(decision.approval_draft.is_some(), decision.verdict == Ask);
            seen.insert(decision.via);

            case.approved.extend(decision.asks);
            let once_approved = case.ask(&policy, Policy::decide).verdict;
            assert_eq!(
                once_approved,
                if decision.verdict == Deny { Deny } else { Allow },
                "seed {seed}"
            );
        }
    }
    let unseen: Vec<_> = Via::ALL.iter().filter(|via| !seen.contains(via)).collect();
    assert_eq!(unseen, [&Via::Constitution, &Via::Forbidden, &Via::FailClosed]);
}

#[test]
fn no_rule_mode_grant_or_approval_opens_a_forbidden_path() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = Model::random(rng);
        model.green.extend(["fs-read:/", "fs-write"]);
        let policy = model.policy();
        for path in FORBIDDEN {
            let mut case = random_case(rng).at(pick(rng, Autonomy::ALL));
            let forbidden = effect(&format!("{}:{path}", pick(rng, &["fs-read", "fs-write"])));
            case.allow.push(Selector::Effect(forbidden.clone()));
            case.approved.push(forbidden.clone());
            case.consents.iter_mut().for_each(|consent| consent.effects.push(forbidden.clone()));
            if let Some(changed) = &mut case.changed {
                changed.push(resolve(path).unwrap());
                case.target.needs.push(Need::fixed(effect("fs-write:/")));
            } else {
                case.callees
                    .first_mut()
                    .unwrap_or(&mut case.target)
                    .needs
                    .push(Need::fixed(forbidden));
            }
            let decision = case.ask(&policy, Policy::decide);
            assert_eq!(
                (decision.verdict, decision.via),
                (Deny, Via::Forbidden),
                "seed {seed}: {path}"
            );
        }
        let path = pick(rng, &FORBIDDEN[1..]);
        assert!(
            judge(&policy, "owner", pick(rng, &NAMES), json!({"path": path})).blocks(),
            "seed {seed}"
        );
        let command = json!({"command": format!("cat {path}"), "cwd": FILES});
        assert_eq!(judge(&policy, "owner", "bash", command).via, Via::Forbidden, "seed {seed}");
    }
}
