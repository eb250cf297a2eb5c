//! The checks that come before any rule: the laws, the forbidden paths and the never-list.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use neuron_core::{Effect, EffectClass, ErrorClass, ForbiddenPaths};

use crate::trail::Refusal;
use crate::{Call, Decision, Facts, IgnoresCase, Law, Reached, Selector, Stage, Via, Violation};

/// The places that a party declared it would write.
pub(super) struct Writable<'a> {
    roots: HashSet<&'a Path>,
    /// A write beneath a root may have to create these.
    parents: HashSet<&'a Path>,
}

impl<'a> Writable<'a> {
    pub(super) fn of(parties: impl Iterator<Item = &'a Reached<'a>>) -> Self {
        let needs = parties.flat_map(|party| party.needs);
        let roots: HashSet<_> = needs
            .filter_map(|need| match &need.effect {
                Effect::FsWrite(root) => Some(root.as_path()),
                _ => None,
            })
            .collect();
        Self { parents: roots.iter().flat_map(|root| root.ancestors()).collect(), roots }
    }

    /// The outermost declared place that holds `path`, or `path` itself on the way to one.
    pub(super) fn holding<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let root = path.ancestors().filter(|above| self.roots.contains(above)).last();
        root.or_else(|| self.parents.contains(path).then_some(path))
    }
}

fn changed<'a>(call: &Call<'a>) -> &'a [PathBuf] {
    match call.stage {
        Stage::Commit(paths) | Stage::Undo(paths) => paths,
        _ => &[],
    }
}

/// The parties whose capabilities count. An undo uses none of them.
fn declared<'c, 'a>(call: &'c Call<'a>) -> impl Iterator<Item = &'c Reached<'a>> {
    call.reach().filter(|_| !matches!(call.stage, Stage::Undo(_)))
}

/// The first of the paths that a call may touch, or has changed, for which `test` finds something.
fn find_path<T>(call: &Call<'_>, test: impl Fn(&Path, EffectClass) -> Option<T>) -> Option<T> {
    let mut needs = declared(call).flat_map(|party| party.needs);
    let declared = needs.find_map(|need| match &need.effect {
        Effect::FsRead(path) => test(path, EffectClass::FsRead),
        Effect::FsWrite(path) => test(path, EffectClass::FsWrite),
        _ => None,
    });
    declared.or_else(|| changed(call).iter().find_map(|path| test(path, EffectClass::FsWrite)))
}

pub(super) fn violation(call: &Call<'_>) -> Option<Violation> {
    let unresolved = find_path(call, |path, _| {
        let climbs =
            path.as_os_str().as_bytes().split(|&byte| byte == b'/').any(|part| part == b"..");
        (climbs || !path.is_absolute())
            .then(|| format!("`{}` is not a real path, so it may lead anywhere", path.display()))
    });
    if let Some(reason) = unresolved {
        return Some(Violation::new(Law::Perimeter, reason));
    }
    let Stage::Commit(paths) = call.stage else { return None };
    let writable = Writable::of(call.reach());
    let undeclared = paths.iter().find(|path| writable.holding(path).is_none())?;
    let reason = format!(
        "`{}` changes `{}`, which it did not declare",
        call.target.name,
        undeclared.display()
    );
    Some(Violation::new(Law::NoDeception, reason))
}

pub(super) fn forbidden(call: &Call<'_>, forbidden: &ForbiddenPaths) -> Option<Refusal> {
    find_path(call, |path, class| {
        Some(forbidden_path(path, &forbidden.forbids(path)?).about(class))
    })
}

pub(crate) fn forbidden_path(path: &Path, rule: &str) -> Refusal {
    Decision::deny(
        Via::Forbidden,
        ErrorClass::Forbidden,
        format!("`{}` is forbidden: {rule}", path.display()),
    )
    .by("floor")
    .hinting("no level, rule or approval opens a forbidden path; use another")
}

pub(super) fn never(call: &Call<'_>, facts: &Facts<'_>) -> Option<Refusal> {
    facts.never.iter().find_map(|entry| {
        let class = match call.stage {
            Stage::Install { .. } => entry
                .overlaps(&Effect::Install(call.target.name.to_owned()))
                .then_some(EffectClass::Install),
            Stage::Undo(paths) => {
                let refuses = |path: &PathBuf| {
                    entry.refuses(&Effect::FsWrite(path.clone()), facts.ignores_case)
                };
                (entry.names_tool(call.target.name) || paths.iter().any(refuses))
                    .then_some(EffectClass::FsWrite)
            }
            _ => call.reach().find_map(|party| refused_class(entry, party, facts.ignores_case)),
        }?;
        Some(never_listed(entry, call.sender).about(class))
    })
}

fn refused_class(
    entry: &Selector,
    party: &Reached<'_>,
    ignores_case: IgnoresCase,
) -> Option<EffectClass> {
    let declared = party.tool().and_then(|tool| tool.class.as_ref());
    if entry.names_tool(party.name) || declared.is_some_and(|class| entry.names_class(class)) {
        return Some(EffectClass::Tool(party.name.to_owned()));
    }
    party
        .needs
        .iter()
        .find(|need| entry.refuses(&need.effect, ignores_case))
        .map(|need| need.effect.class())
}

pub(crate) fn never_listed(entry: &Selector, sender: &str) -> Refusal {
    let (effect, owner) = (super::ask::quoted(&entry.to_string()), super::ask::quoted(sender));
    Decision::deny(
        Via::NeverList,
        ErrorClass::Policy,
        format!("`{entry}` is on the never-list of `{sender}`"),
    )
    .by(format!("never:{entry}"))
    .hinting(format!("only `neuron approvals revoke-never {effect} --sender {owner}` lifts it"))
}
