//! An imaginary machine, and one builder for calls on it.

use std::path::{Component, PathBuf};
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use neuron_core::{Digest, Effect, ForbiddenPaths, Json, Quotas, Result};
use neuron_policy::*;
use serde_json::{Value, json};

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub const HOME: &str = "/home/me";
pub const FILES: &str = "/srv/ws/files";
const LINKS: [(&str, &str); 4] = [
    ("/home/me/.gnupg", "/home/me/dotfiles/gpg"),
    ("/home/me/repo/keys", "/home/me/.ssh"),
    ("/home/me/repo/src/out", "/home/me/Documents"),
    ("/home/me/data", "/mnt/data"),
];

pub static DEFAULT_QUOTAS: LazyLock<Quotas> = LazyLock::new(Quotas::default);

pub fn resolve(spelling: &str) -> Result<PathBuf> {
    let whole = match spelling.strip_prefix('~') {
        Some(rest) => PathBuf::from(format!("{HOME}{rest}")),
        None => PathBuf::from(FILES).join(spelling),
    };
    let mut real = PathBuf::new();
    for part in whole.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        if let Some((_, target)) = LINKS.iter().find(|(link, _)| real.as_os_str() == *link) {
            real = target.into();
        }
    }
    Ok(real)
}

pub fn policy(yaml: &str) -> Policy {
    Policy::parse(yaml.as_bytes(), &resolve).unwrap_or_else(|error| panic!("{error:#}\n{yaml}"))
}

pub fn forbidden_paths(policy: &Policy) -> ForbiddenPaths {
    let own =
        ["/srv/ws/policy.yaml", "/srv/ws/state", "/srv/ws/neurons", "/home/me/.config/neuron-host"];
    ForbiddenPaths::new(HOME, own.map(PathBuf::from), policy.forbidden().to_vec())
}

pub fn facts(forbidden: &ForbiddenPaths) -> Facts<'_> {
    // Only `~/mac` ignores letter case.
    let ignores_case = |path: &std::path::Path| path.starts_with("/home/me/mac");
    Facts { ignores_case, ..Facts::new(NOW, forbidden, &resolve) }
}

pub fn effect(text: &str) -> Effect {
    text.parse::<Effect>().unwrap().resolved(resolve).unwrap()
}

pub fn effects(texts: &[&str]) -> Vec<Effect> {
    texts.iter().copied().map(effect).collect()
}

pub fn selectors(texts: &[&str]) -> Vec<Selector> {
    texts.iter().map(|text| Selector::parse(text, &resolve).unwrap()).collect()
}

pub fn digest(name: &str) -> Digest {
    Digest(std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0)))
}

#[derive(Clone, Debug)]
pub struct Party {
    pub name: String,
    pub tool: Option<ToolTraits>,
    pub needs: Vec<Need>,
}

impl Party {
    fn reached(&self) -> Reached<'_> {
        let kind = self.tool.as_ref().map_or(Kind::Neuron(digest(&self.name)), Kind::Tool);
        Reached { name: &self.name, kind, needs: &self.needs }
    }
}

/// `FIELD=CAPABILITY` is a capability whose path came from that field.
pub fn neuron(name: &str, capabilities: &[&str]) -> Party {
    let need = |text: &&str| match text.split_once('=') {
        Some((field, text)) => Need::from_input(field, effect(text)),
        None => Need::fixed(effect(text)),
    };
    Party { name: name.into(), tool: None, needs: capabilities.iter().map(need).collect() }
}

pub fn tool(name: &str, class: Option<&str>, reversibility: Reversibility, cost: u64) -> Party {
    let class = class.map(|class| class.parse().unwrap());
    let traits = ToolTraits { class, reversibility, cost: MicroEuros(cost) };
    Party { name: name.into(), tool: Some(traits), needs: Vec::new() }
}

/// A call and its facts.
#[derive(Clone)]
pub struct Case {
    pub target: Party,
    pub callees: Vec<Party>,
    pub stage: Stage<'static>,
    pub changed: Option<Vec<PathBuf>>,
    pub unreviewed_quotas: Option<Quotas>,
    pub sender: &'static str,
    pub claimed_sender: Option<&'static str>,
    pub trace: Option<&'static str>,
    pub autonomy: Option<Autonomy>,
    pub provenance: Provenance,
    pub input: Json,
    pub allow: Vec<Selector>,
    pub approved: Vec<Effect>,
    pub checks: Vec<Arc<dyn Check>>,
    pub never: Vec<Selector>,
    pub counts: Counts,
    pub spending: Spending,
    pub escalated: Vec<String>,
    pub consents: Vec<Consent>,
    pub trust: Vec<TrustScore>,
}

impl Case {
    pub fn of(target: Party) -> Self {
        Self {
            target,
            callees: Vec::new(),
            stage: Stage::Run,
            changed: None,
            unreviewed_quotas: None,
            sender: "owner",
            claimed_sender: None,
            trace: None,
            autonomy: None,
            provenance: Provenance::Untrusted,
            input: json!({}).into(),
            allow: Vec::new(),
            approved: Vec::new(),
            checks: Vec::new(),
            never: Vec::new(),
            counts: Counts::default(),
            spending: Spending::default(),
            escalated: Vec::new(),
            consents: Vec::new(),
            trust: Vec::new(),
        }
    }

    /// A call of a neuron named `job`.
    pub fn needing(capabilities: &[&str]) -> Self {
        Self::of(neuron("job", capabilities))
    }

    pub fn calling(mut self, callee: Party) -> Self {
        self.callees.push(callee);
        self
    }

    pub fn at(self, autonomy: Autonomy) -> Self {
        Self { autonomy: Some(autonomy), ..self }
    }

    pub fn committing(self, paths: &[&str]) -> Self {
        Self { changed: Some(paths.iter().map(|path| resolve(path).unwrap()).collect()), ..self }
    }

    pub fn undoing(self, paths: &[&str]) -> Self {
        let paths: Vec<_> = paths.iter().map(|path| resolve(path).unwrap()).collect();
        Self { stage: Stage::Undo(paths.leak()), ..self }
    }

    pub fn ask<T>(&self, policy: &Policy, question: fn(&Policy, &Call<'_>, &Facts<'_>) -> T) -> T {
        let callees: Vec<_> = self.callees.iter().map(Party::reached).collect();
        let call = Call {
            stage: self.changed.as_deref().map_or(self.stage, Stage::Commit),
            claimed_sender: self.claimed_sender,
            trace: self.trace,
            autonomy: self.autonomy,
            provenance: self.provenance,
            callees: &callees,
            unreviewed_quotas: self.unreviewed_quotas.as_ref(),
            allow: &self.allow,
            approved: &self.approved,
            ..Call::new(self.sender, self.target.reached(), &self.input)
        };
        let forbidden = forbidden_paths(policy);
        let facts = Facts {
            checks: &self.checks,
            never: &self.never,
            counts: self.counts,
            spending: self.spending,
            escalated: &self.escalated,
            consents: &self.consents,
            trust: &self.trust,
            ..facts(&forbidden)
        };
        question(policy, &call, &facts)
    }

    pub fn under(&self, yaml: &str) -> Decision {
        self.ask(&policy(yaml), Policy::decide)
    }

    pub fn decide(&self) -> Decision {
        static DEFAULT: LazyLock<Policy> = LazyLock::new(|| policy(""));
        self.ask(&DEFAULT, Policy::decide)
    }
}

pub fn judge(policy: &Policy, sender: &str, tool: &str, args: Value) -> ToolDecision {
    policy.decide_tool(sender, &ToolRequest::new(tool, args), &facts(&forbidden_paths(policy)))
}

pub fn bash(policy: &Policy, command: &str) -> ToolDecision {
    judge(policy, "owner", "bash", json!({"command": command, "cwd": "/home/me/repo"}))
}
