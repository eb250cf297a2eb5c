//! Random policies, and a second evaluator for them that is written to be obviously right.

use fastrand::Rng;
use neuron_core::{Effect, EffectClass};
use neuron_policy::Verdict::{Allow, Ask, Deny};
use neuron_policy::*;
use serde_json::{Value, json};

use crate::support::*;

const GLOBS: [&str; 8] = ["*", "log-*", "*-send", "l*d", "*a*", "sum", "mail-send", "other"];
pub const OPEN: [&str; 10] = [
    "kv",
    "fs-read:a",
    "fs-write:a",
    "fs-read:~/logs",
    "fs-read:~/logs/old",
    "fs-write:~/out",
    "fs-write:~/out/day",
    "http:example.com",
    "http-write:example.com",
    "secret:key",
];

#[derive(Debug)]
struct Rule {
    glob: &'static str,
    provenance: Option<Provenance>,
    effect: Verdict,
    locked: bool,
}

#[derive(Debug)]
struct Scope {
    mode: Option<Mode>,
    rules: Vec<Rule>,
}

#[derive(Debug)]
pub struct Model {
    autonomy: Autonomy,
    default_effect: Verdict,
    pub green: Vec<&'static str>,
    /// The company, a department, and the sender `owner`.
    scopes: [Scope; 3],
}

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

pub fn some<T>(rng: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..=most)).map(|_| make(rng)).collect()
}

impl Model {
    pub fn random(rng: &mut Rng) -> Self {
        let scopes = std::array::from_fn(|_| Scope {
            mode: rng.bool().then(|| pick(rng, Mode::ALL)),
            rules: some(rng, 3, |rng| Rule {
                glob: pick(rng, &GLOBS),
                provenance: rng.bool().then(|| pick(rng, Provenance::ALL)),
                effect: pick(rng, &[Allow, Allow, Ask, Deny]),
                locked: rng.usize(..4) == 0,
            }),
        });
        let green = some(rng, 2, |rng| pick(rng, &OPEN));
        Self {
            autonomy: pick(rng, Autonomy::ALL),
            default_effect: pick(rng, Verdict::ALL),
            green,
            scopes,
        }
    }

    pub fn policy(&self) -> Policy {
        let rule = |rule: &Rule| {
            let provenance = rule.provenance.map_or(json!(Provenance::ALL), |one| json!(one));
            json!({"match": {"tool": rule.glob, "provenance": provenance}, "effect": rule.effect, "locked": rule.locked})
        };
        let [company, department, agent] = &self.scopes;
        let rules = |scope: &Scope| scope.rules.iter().map(rule).collect::<Value>();
        let file = json!({
            "autonomy": self.autonomy, "default_effect": self.default_effect, "green": self.green,
            "forbidden": ["~/private"], "trust": {"supervised": {"fs-read": 0.5}},
            "mode": company.mode, "rules": rules(company),
            "scopes": {"team": {"mode": department.mode, "rules": rules(department)}},
            "senders": {"owner": {"scope": "team", "mode": agent.mode, "rules": rules(agent)}},
        });
        policy(&file.to_string())
    }

    /// What the rules say about `name`, once the modes have had their say.
    fn ruled(&self, case: &Case, name: &str) -> Option<Verdict> {
        let depth = if case.sender == "owner" { 2 } else { 0 };
        let mode = |depth: usize| {
            self.scopes[..=depth].iter().rev().find_map(|scope| scope.mode).unwrap_or(Mode::Enforce)
        };
        let matching = |at: usize| {
            self.scopes[at].rules.iter().filter(|rule| {
                wildcard(rule.glob, name)
                    && rule.provenance.is_none_or(|wanted| wanted == case.provenance)
            })
        };
        let winner = (0..=depth).rev().find_map(|at| matching(at).map(|rule| rule.effect).max());
        let mut said: Vec<_> = winner.map(|effect| (effect, mode(depth))).into_iter().collect();
        for at in 0..=depth {
            let locks = matching(at).filter(|rule| rule.locked && rule.effect != Allow);
            said.extend(locks.map(|rule| (rule.effect, mode(at).max(mode(depth)))));
        }
        said.retain(|(_, mode)| *mode != Mode::Off);
        if !said.is_empty() && said.iter().all(|(effect, _)| *effect == Allow) {
            return Some(Allow);
        }
        said.iter()
            .filter(|(effect, mode)| *mode == Mode::Enforce && *effect != Allow)
            .map(|said| said.0)
            .max()
    }

    fn zone(&self, effect: &Effect) -> Verdict {
        let row = match (effect.class(), effect.path().is_some_and(|path| path.starts_with(FILES)))
        {
            (EffectClass::Kv, _) | (EffectClass::FsRead, true) => [Allow, Allow, Allow],
            (EffectClass::FsWrite, true) => [Deny, Allow, Allow],
            (EffectClass::FsRead, false) => [Ask, Ask, Allow],
            (EffectClass::FsWrite | EffectClass::Http, _) => [Deny, Ask, Allow],
            _ => [Deny, Ask, Ask],
        };
        row[self.autonomy as usize]
    }

    pub fn verdict(&self, case: &Case) -> Verdict {
        let parties: Vec<_> = [&case.target].into_iter().chain(&case.callees).collect();
        let mut needs = parties.iter().flat_map(|party| &party.needs);
        let is_run = case.changed.is_none();
        let cost: u64 =
            parties.iter().filter_map(|party| party.tool.as_ref()).map(|tool| tool.cost.0).sum();
        if needs.any(|need| {
            case.never.iter().any(|never| *never == Selector::Class(need.effect.class()))
        }) || (is_run && case.counts.trace >= 1000)
            || (is_run && cost > 0 && case.spending.today.0 + cost > 5_000_000)
            || parties.iter().any(|party| self.ruled(case, &party.name) == Some(Deny))
        {
            return Deny;
        }

        // Each effect, its verdict, whether a rule allows it, and who holds it as a fixed read.
        let mut weighed = Vec::new();
        let is_allowed = |party: &Party| self.ruled(case, &party.name) == Some(Allow);
        for path in case.changed.iter().flatten() {
            let write = Effect::FsWrite(path.clone());
            let could_write =
                |need: &Need| need.effect.covers(&write) || write.covers(&need.effect);
            let allowed = parties
                .iter()
                .filter(|party| party.needs.iter().any(could_write))
                .all(|party| is_allowed(party));
            weighed.push((write.clone(), self.zone(&write), allowed, None));
        }
        for party in parties.iter().filter(|_| is_run) {
            let itself = Effect::Tool(party.name.clone());
            if self.ruled(case, &party.name) == Some(Ask) {
                weighed.push((itself.clone(), Ask, false, None));
            }
            if party
                .tool
                .as_ref()
                .is_some_and(|tool| tool.reversibility == Reversibility::Irreversible)
            {
                weighed.push((itself.clone(), self.zone(&itself), is_allowed(party), None));
            }
            for Need { effect, field } in &party.needs {
                let waits = effect.class() == EffectClass::FsWrite;
                let reader = (effect.class() == EffectClass::FsRead && field.is_none())
                    .then_some(&party.name);
                weighed.push((
                    effect.clone(),
                    self.zone(effect),
                    is_allowed(party) || waits,
                    reader,
                ));
            }
        }
        if weighed.iter().any(|(_, verdict, ..)| *verdict == Deny) {
            return Deny;
        }

        let mut yeses = [effects(&self.green), case.approved.clone()].concat();
        for consent in &case.consents {
            let is_live = consent.expires_at.is_none_or(|end| end > NOW);
            if is_live && consent.sender == case.sender && consent.digests == digests(case) {
                yeses.extend(consent.effects.clone());
            }
        }
        weighed.retain(|(effect, verdict, allowed, _)| {
            let is_lifted = yeses.iter().any(|yes| yes.covers(effect))
                || case.allow.iter().any(|yes| yes.covers(effect));
            *verdict == Ask && !allowed && !is_lifted
        });
        let trusts = |name: &String| {
            self.autonomy == Autonomy::Supervised
                && case.trust.iter().any(|score| score.digest == digest(name) && score.value >= 0.5)
        };
        let is_trusted =
            |reader: Option<&String>| reader.is_some_and(trusts) && trusts(&case.target.name);
        if weighed.iter().all(|(.., reader)| is_trusted(*reader)) { Allow } else { Ask }
    }
}

fn wildcard(glob: &str, text: &str) -> bool {
    match glob.split_once('*') {
        None => glob == text,
        Some((start, rest)) => text
            .strip_prefix(start)
            .is_some_and(|text| (0..=text.len()).any(|at| wildcard(rest, &text[at..]))),
    }
}

pub fn digests(case: &Case) -> Vec<neuron_core::Digest> {
    let neurons =
        [&case.target].into_iter().chain(&case.callees).filter(|party| party.tool.is_none());
    neurons.map(|party| digest(&party.name)).collect()
}
