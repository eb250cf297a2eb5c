//! Scopes, their modes, and which of the matching rules wins.

use std::cmp::Reverse;
use std::iter;
use std::sync::Arc;

use jiff::SignedDuration;

use super::index::Index;
use super::rule::{Arguments, Input, Rule, Subject};
use crate::trail::Trail;
use crate::{Mode, Verdict, WouldBlock};

/// The name of the outermost scope, which the top of `policy.yaml` describes.
pub const COMPANY: &str = "company";
/// How many would-be denials escalate a scope that opted in.
pub const ESCALATION_DENIALS: u64 = 3;
/// The time within which they must fall.
pub const ESCALATION_WINDOW: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug)]
pub(crate) struct Scope {
    pub name: Arc<str>,
    pub parent: Option<usize>,
    pub mode: Option<Mode>,
    pub escalation: Option<bool>,
    pub rules: Vec<Rule>,
    by_tool: Index,
    /// The rules about commands, which no other call can match.
    by_program: Index,
}

impl Scope {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            parent: None,
            mode: None,
            escalation: None,
            rules: Vec::new(),
            by_tool: Index::default(),
            by_program: Index::default(),
        }
    }

    pub(crate) fn add(&mut self, rule: Rule) {
        match &rule.command {
            Some(command) => self.by_program.insert(self.rules.len(), &command.programs),
            None => self.by_tool.insert(self.rules.len(), &rule.tools),
        }
        self.rules.push(rule);
    }

    fn candidates(&self, subject: &Subject<'_>, mut visit: impl FnMut(usize)) {
        self.by_tool.candidates(subject.tool, &mut visit);
        if let Input::Known(Arguments { command: Some(command), .. }) = subject.input {
            self.by_program.candidates(command.program(), visit);
        }
    }
}

/// A scope among all the others, at a moment when some may be escalated.
#[derive(Clone, Copy)]
pub(crate) struct ActiveScope<'a> {
    pub scopes: &'a [Scope],
    pub at: usize,
    pub escalated: &'a [String],
}

impl<'a> ActiveScope<'a> {
    pub(crate) fn scope(&self) -> &'a Scope {
        &self.scopes[self.at]
    }

    /// This scope, then each one around it.
    pub(crate) fn chain(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |inner| inner.scope().parent.map(|at| Self { at, ..*inner }))
    }

    pub(crate) fn mode(self) -> Mode {
        let own_mode =
            |each: Self| if each.is_escalated() { Some(Mode::Enforce) } else { each.scope().mode };
        self.chain().find_map(own_mode).unwrap_or(Mode::Enforce)
    }

    /// The mode of the built-in rules about commands. Like a locked rule, they are never looser
    /// than the company's mode.
    pub(crate) fn baseline_mode(self) -> Mode {
        self.mode().max(Self { at: 0, ..self }.mode())
    }

    pub(crate) fn may_escalate(self) -> bool {
        self.chain().find_map(|each| each.scope().escalation) == Some(true)
            && self.chain().find_map(|each| each.scope().mode) == Some(Mode::DryRun)
    }

    pub(crate) fn is_escalated(self) -> bool {
        self.escalated.iter().any(|name| **name == *self.scope().name) && self.may_escalate()
    }

    /// Adds to `ruling` the strictest match of the innermost scope that has one, and every
    /// locked match. Tells whether there was any.
    pub(crate) fn apply(
        self,
        subject: &Subject<'_>,
        ruling: &mut Ruling,
        trail: &mut Trail,
    ) -> bool {
        let mut matched = false;
        for owner in self.chain() {
            let scope = owner.scope();
            let (mut strictest, mut locked) = (None, None);
            scope.candidates(subject, |number| {
                let rule = &scope.rules[number];
                if rule.matches(subject) {
                    let rank = Some((rule.effect, Reverse(number)));
                    strictest = strictest.max(rank);
                    locked =
                        locked.max(rank.filter(|_| rule.locked && rule.effect != Verdict::Allow));
                }
            });
            let Some((_, Reverse(strictest))) = strictest else { continue };
            let mut count = |rule: &Rule, mode: Mode, standing: &str| {
                trail.note("rules", Some(rule.effect), || {
                    format!(
                        "`{}` (line {}, scope `{}`, {mode}) {standing}",
                        rule.id, rule.line, scope.name
                    )
                });
                ruling.add(mode, || Hit::of(rule));
            };
            if matched {
                count(
                    &scope.rules[strictest],
                    Mode::Off,
                    "matches, but a more specific scope wins",
                );
            } else {
                count(&scope.rules[strictest], self.mode(), "is the strictest match");
            }
            if let Some((_, Reverse(locked))) = locked {
                count(&scope.rules[locked], self.mode().max(owner.mode()), "is locked");
            }
            matched = true;
        }
        matched
    }

    pub(crate) fn would_block(self, hit: &Hit) -> WouldBlock {
        WouldBlock {
            effect: hit.effect,
            rule: hit.rule.clone(),
            reason: hit.reason.clone(),
            scope: self.scope().name.clone(),
            escalates: hit.effect == Verdict::Deny && self.may_escalate(),
        }
    }
}

/// What a rule, the baseline or `default_effect` says.
#[derive(Clone, Debug)]
pub(crate) struct Hit {
    pub effect: Verdict,
    pub rule: Option<Arc<str>>,
    pub reason: String,
}

impl Hit {
    fn of(rule: &Rule) -> Self {
        let verb = match rule.effect {
            Verdict::Allow => "allows this",
            Verdict::Ask => "asks for approval",
            Verdict::Deny => "denies this",
        };
        let mut reason = format!("rule `{}` (policy.yaml line {}) {verb}", rule.id, rule.line);
        if let Some(why) = &rule.reason {
            reason.extend([": ", why]);
        }
        Self { effect: rule.effect, rule: Some(rule.id.clone()), reason }
    }
}

/// The strictest of several hits, apart for those that count and those that are only reported.
#[derive(Default)]
pub(crate) struct Ruling {
    binding: Option<Box<Hit>>,
    advisory: Option<Box<Hit>>,
}

impl Ruling {
    pub(crate) fn add(&mut self, mode: Mode, hit: impl FnOnce() -> Hit) {
        if mode == Mode::Off {
            return;
        }
        let hit = hit();
        // An allow counts in `dry_run` too, which must never block more than `enforce` would.
        let is_binding = mode == Mode::Enforce || hit.effect == Verdict::Allow;
        let slot = if is_binding { &mut self.binding } else { &mut self.advisory };
        if slot.as_ref().is_none_or(|held| hit.effect > held.effect) {
            *slot = Some(Box::new(hit));
        }
    }

    pub(crate) fn drop_allow(&mut self) {
        self.binding.take_if(|hit| hit.effect == Verdict::Allow);
    }

    /// The hit that takes effect. An allow does not, if a stricter rule in `dry_run` also matched.
    pub(crate) fn binding(&self) -> Option<&Hit> {
        self.binding
            .as_deref()
            .filter(|hit| hit.effect != Verdict::Allow || self.advisory.is_none())
    }

    /// The hit that `dry_run` holds back, if it would have changed anything.
    pub(crate) fn advisory(&self) -> Option<&Hit> {
        self.advisory
            .as_deref()
            .filter(|hit| self.binding().is_none_or(|binding| hit.effect > binding.effect))
    }

    pub(crate) fn effect(&self) -> Option<Verdict> {
        self.binding().map(|hit| hit.effect)
    }
}
