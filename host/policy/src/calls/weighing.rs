//! Rules, then zones, for everything that a call reaches. The strictest verdict wins.

use std::borrow::Cow;
use std::path::PathBuf;

use neuron_core::{Digest, Effect, EffectClass, ErrorClass};

use super::quotas;
use super::refusals::Writable;
use super::zone::{self, Zone};
use crate::rules::{ActiveScope, Arguments, Hit, Input, Ruling, Subject};
use crate::tools::Inspection;
use crate::trail::{Refusal, Trail};
use crate::{
    Autonomy, Call, Decision, IgnoresCase, Policy, Reached, Stage, Verdict, Via, WouldBlock,
};

/// The tool that rules see when an agent installs a neuron.
pub const INSTALL_TOOL: &str = "create_neuron";

/// The built-in whose rules an undo meets, besides those of the neuron that made the change.
const WRITE_TOOL: &str = "fs-write";

/// An effect that needs a yes.
pub(super) struct Ask {
    pub effect: Effect,
    pub zone: Zone,
    /// The rule that asks, where it is not the zone.
    pub hit: Option<Hit>,
    /// Set to the neuron's digest if the effect is a read of a fixed path, the only low-risk
    /// effect.
    pub low_risk_for: Option<Digest>,
}

pub(super) struct Weighing<'a> {
    policy: &'a Policy,
    call: &'a Call<'a>,
    ignores_case: IgnoresCase,
    autonomy: Autonomy,
    active_scope: ActiveScope<'a>,
    denial: Option<Refusal>,
    asks: Vec<Ask>,
    /// The weightiest effect that was let through.
    weightiest: Option<(Zone, EffectClass)>,
    is_green: bool,
    lifted_by: Option<Box<Hit>>,
    pub would_block: Option<Box<WouldBlock>>,
}

impl<'a> Weighing<'a> {
    pub(super) fn new(
        policy: &'a Policy,
        call: &'a Call<'a>,
        ignores_case: IgnoresCase,
        autonomy: Autonomy,
        active_scope: ActiveScope<'a>,
    ) -> Self {
        let (denial, weightiest, lifted_by, would_block) = (None, None, None, None);
        Self {
            policy,
            call,
            ignores_case,
            autonomy,
            active_scope,
            denial,
            asks: Vec::new(),
            weightiest,
            is_green: false,
            lifted_by,
            would_block,
        }
    }

    pub(super) fn weigh(&mut self, inspection: Option<&Inspection<'_>>, trail: &mut Trail) {
        let call = self.call;
        let target = &call.target;
        let (json, needs, undone) = match call.stage {
            Stage::Undo(paths) => ("null", &[][..], paths),
            _ => (call.input.text(), target.needs, &[][..]),
        };
        let known = Input::Known(Arguments {
            json,
            needs,
            undone,
            ignores_case: self.ignores_case,
            paths: &[],
            anchors: std::slice::from_ref(&self.policy.files),
            command: None,
        });
        let name =
            if matches!(call.stage, Stage::Install { .. }) { INSTALL_TOOL } else { target.name };
        let ruling = match inspection {
            Some(inspection) => inspection.ruling(self.active_scope, call.provenance, None, trail),
            None => self.ruling(name, known, trail),
        };
        self.heed(name, &ruling);

        match call.stage {
            Stage::Run => {
                self.before_run(target, &ruling, trail);
                if !quotas::raised(call).is_empty() {
                    let itself = Cow::Owned(Effect::Tool(name.to_owned()));
                    self.zone(itself, Zone::Grave, allowing(&ruling), None, trail);
                }
                for callee in call.callees {
                    let ruling = self.callee_ruling(callee.name, trail);
                    self.heed(callee.name, &ruling);
                    let asked = self.asks.len();
                    self.before_run(callee, &ruling, trail);
                    if callee.is_server_tool() {
                        // Drop these asks: a server's tool is asked about at each use, with the
                        // real arguments.
                        self.asks.truncate(asked);
                    }
                }
            }
            Stage::Nested if target.is_server_tool() => self.before_run(target, &ruling, trail),
            // Zones, and asks that could be foreseen, were settled before the root call ran.
            Stage::Nested => {
                if ruling.effect() == Some(Verdict::Ask)
                    && self.callee_ruling(name, &mut Trail::silent()).effect() != Some(Verdict::Ask)
                {
                    self.ask_if_ruled(|| Effect::Tool(name.to_owned()), &ruling);
                }
            }
            Stage::Commit(paths) => self.commit(paths, ruling, trail),
            Stage::Undo(paths) => {
                let as_write = self.ruling(WRITE_TOOL, known, trail);
                self.heed(WRITE_TOOL, &as_write);
                for effect in paths.iter().cloned().map(Effect::FsWrite) {
                    self.ask_if_ruled(|| effect.clone(), &ruling);
                    self.ask_if_ruled(|| effect.clone(), &as_write);
                    let zone = zone::of_effect(&effect, &self.policy.files);
                    self.zone(Cow::Owned(effect), zone, allowing(&ruling), None, trail);
                }
            }
            Stage::Install { capabilities, may_call, name_is_new, within_disk_share, .. } => {
                let is_inert = name_is_new
                    && capabilities.is_empty()
                    && may_call.is_empty()
                    && within_disk_share
                    && quotas::raised(call).is_empty();
                let effect = Effect::Install(target.name.to_owned());
                self.ask_if_ruled(|| effect.clone(), &ruling);
                let zone = if is_inert { Zone::GreenWrite } else { Zone::Grave };
                self.zone(Cow::Owned(effect), zone, allowing(&ruling), None, trail);
            }
        }
    }

    /// The denial; or the decision that holds if nothing is asked, and what is.
    pub(super) fn finish(self) -> Result<(Decision, Vec<Ask>), Refusal> {
        if let Some(denial) = self.denial {
            return Err(denial);
        }
        let mut allowed = match self.lifted_by {
            Some(hit) => {
                Decision { rule: hit.rule, ..Decision::new(Verdict::Allow, Via::Rule, hit.reason) }
            }
            None if self.is_green => {
                Decision::new(Verdict::Allow, Via::GreenZone, "it is in the green zone")
            }
            None => Decision::new(Verdict::Allow, Via::Direct, "the autonomy level permits it"),
        };
        allowed.effect_class = self.weightiest.map(|(_, class)| class);
        Ok((allowed, self.asks))
    }

    fn ruling(&self, tool: &str, input: Input<'_>, trail: &mut Trail) -> Ruling {
        let mut ruling = Ruling::default();
        if !self.active_scope.apply(
            &Subject { tool, provenance: self.call.provenance, input },
            &mut ruling,
            trail,
        ) {
            trail.note("rules", None, || format!("no rule matches `{tool}`"));
        }
        ruling
    }

    fn callee_ruling(&self, name: &str, trail: &mut Trail) -> Ruling {
        let certain = self.ruling(name, Input::Unknown, trail);
        if certain.effect() >= Some(Verdict::Ask) {
            return certain;
        }
        let anticipated = self.ruling(name, Input::Anticipated, &mut Trail::silent());
        if anticipated.effect() != Some(Verdict::Ask) {
            return certain;
        }
        trail.note("rules", Some(Verdict::Ask), || {
            format!("a rule may ask about the input of `{name}`")
        });
        anticipated
    }

    /// Keeps a rule's denial, and what `dry_run` holds back.
    fn heed(&mut self, name: &str, ruling: &Ruling) {
        if let Some(hit) = ruling.binding().filter(|hit| hit.effect == Verdict::Deny)
            && self.denial.as_ref().is_none_or(|held| held.via != Via::Rule)
        {
            let mut denial =
                Decision::deny(Via::Rule, ErrorClass::Policy, format!("`{name}`: {}", hit.reason));
            denial.rule.clone_from(&hit.rule);
            let denial =
                denial.hinting("no approval lifts a deny; only the operator can change the policy");
            self.denial = Some(denial.about(EffectClass::Tool(name.to_owned())));
        }
        // A commit would report again what was reported before the run.
        if let Some(hit) = ruling.advisory()
            && !matches!(self.call.stage, Stage::Commit(_))
            && self.would_block.as_ref().is_none_or(|held| hit.effect > held.effect)
        {
            self.would_block = Some(Box::new(self.active_scope.would_block(hit)));
        }
    }

    fn ask_if_ruled(&mut self, effect: impl FnOnce() -> Effect, ruling: &Ruling) {
        if let Some(hit) = ruling.binding().filter(|hit| hit.effect == Verdict::Ask) {
            self.asks.push(Ask {
                effect: effect(),
                zone: Zone::Pure,
                hit: Some(hit.clone()),
                low_risk_for: None,
            });
        }
    }

    fn before_run(&mut self, party: &Reached<'_>, ruling: &Ruling, trail: &mut Trail) {
        let itself = || Effect::Tool(party.name.to_owned());
        self.ask_if_ruled(itself, ruling);
        if let Some(zone) = party.tool().map(zone::of_tool).filter(|zone| *zone != Zone::Pure) {
            self.zone(Cow::Owned(itself()), zone, allowing(ruling), None, trail);
        }
        for need in party.needs {
            let is_fixed_read = need.field.is_none() && matches!(need.effect, Effect::FsRead(_));
            let zone = zone::of_effect(&need.effect, &self.policy.files);
            self.zone(
                Cow::Borrowed(&need.effect),
                zone,
                allowing(ruling),
                party.digest().filter(|_| is_fixed_read),
                trail,
            );
        }
    }

    fn commit(&mut self, paths: &[PathBuf], ruling: Ruling, trail: &mut Trail) {
        let call = self.call;
        let mut writers = vec![(Writable::of([&call.target].into_iter()), ruling)];
        for callee in call.callees {
            let ruling = self.callee_ruling(callee.name, trail);
            self.heed(callee.name, &ruling);
            writers.push((Writable::of([callee].into_iter()), ruling));
        }
        for path in paths {
            // Which neuron wrote the path is unknown, so a rule lifts the ask only if it allows
            // every neuron that could have.
            let could_have =
                writers.iter().filter(|(writable, _)| writable.holding(path).is_some());
            let allowed = could_have
                .map(|(_, ruling)| allowing(ruling))
                .reduce(|all, one| one.and(all))
                .flatten();
            let effect = Effect::FsWrite(path.clone());
            let zone = zone::of_effect(&effect, &self.policy.files);
            self.zone(Cow::Owned(effect), zone, allowed, None, trail);
        }
    }

    fn zone(
        &mut self,
        effect: Cow<'_, Effect>,
        zone: Zone,
        allowed: Option<&Hit>,
        low_risk_for: Option<Digest>,
        trail: &mut Trail,
    ) {
        let autonomy = self.autonomy;
        let mut note = |verdict, why: &str| {
            trail.note("zone", verdict, || format!("`{effect}` at {autonomy}: {why}"))
        };
        match zone.verdict(autonomy) {
            Verdict::Deny => {
                note(Some(Verdict::Deny), "the level denies it");
                self.denial
                    .get_or_insert_with(|| beyond_level(self.call.sender, &effect, autonomy));
                return;
            }
            Verdict::Allow => {
                note(Some(Verdict::Allow), "the level permits it");
                self.is_green |= matches!(zone, Zone::GreenRead | Zone::GreenWrite);
            }
            Verdict::Ask if let Some(hit) = allowed => {
                note(Some(Verdict::Allow), &hit.reason);
                self.lifted_by.get_or_insert_with(|| Box::new(hit.clone()));
            }
            Verdict::Ask if self.policy.green.iter().any(|entry| entry.covers(&effect)) => {
                note(Some(Verdict::Allow), "`green` covers it");
                self.is_green = true;
            }
            Verdict::Ask
                if matches!((&*effect, self.call.stage), (Effect::FsWrite(_), Stage::Run)) =>
            {
                note(None, "asked after the run, with the diff");
            }
            Verdict::Ask => {
                note(Some(Verdict::Ask), "the level asks");
                self.asks.push(Ask { effect: effect.into_owned(), zone, hit: None, low_risk_for });
                return;
            }
        }
        if self.weightiest.as_ref().is_none_or(|(held, _)| zone > *held) {
            self.weightiest = Some((zone, effect.class()));
        }
    }
}

fn allowing(ruling: &Ruling) -> Option<&Hit> {
    ruling.binding().filter(|hit| hit.effect == Verdict::Allow)
}

fn beyond_level(sender: &str, effect: &Effect, autonomy: Autonomy) -> Refusal {
    Decision::deny(
        Via::Direct,
        ErrorClass::Policy,
        format!("`{effect}` is denied at the level {autonomy}"),
    )
    .about(effect.class())
    .hinting(format!(
        "`{sender}` needs the level supervised, from `--autonomy`, its token or policy.yaml"
    ))
}
