//! One rule, and whether it matches.
//!
//! Matching is lopsided on purpose: a rule that restricts matches if any part of the call fits
//! it, and a rule that allows matches only if every part does.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use neuron_core::{Effect, ForbiddenPaths, server_tool};

use super::leaves::{Leaf, leaves};
use super::pattern::{Pattern, any_matches, any_names};
use crate::commands::{Command, CommandMatch};
use crate::file::MatchFile;
use crate::{IgnoresCase, Need, Provenance, Verdict};

#[derive(Debug)]
pub(crate) struct Rule {
    pub id: Arc<str>,
    pub line: u64,
    pub effect: Verdict,
    pub locked: bool,
    /// Empty for a rule about every tool.
    pub tools: Vec<Pattern>,
    pub provenances: Vec<Provenance>,
    pub args: Vec<ArgMatch>,
    pub command: Option<CommandMatch>,
    pub reason: Option<String>,
    pub written: MatchFile,
}

#[derive(Debug)]
pub(crate) struct ArgMatch {
    pub key: Pattern,
    pub values: Vec<Pattern>,
}

/// What rules are matched against.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub tool: &'a str,
    pub provenance: Provenance,
    pub input: Input<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    /// A callee's arguments before the run. Rules that depend on them wait for the nested call.
    Unknown,
    /// As `Unknown`, but a rule that may ask about the arguments asks now, since nobody can be
    /// asked later.
    Anticipated,
    Known(Arguments<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    /// Their JSON text.
    pub json: &'a str,
    /// Give the real paths of a neuron's `$FIELD` arguments.
    pub needs: &'a [Need],
    /// The real paths of a tool's arguments, by key.
    pub paths: &'a [(Rc<str>, PathBuf)],
    /// Paths that an undo changes. No argument holds them, so any entry about paths may match them.
    pub undone: &'a [PathBuf],
    pub ignores_case: IgnoresCase,
    /// Where a relative glob starts.
    pub anchors: &'a [PathBuf],
    pub command: Option<Command<'a>>,
}

impl Rule {
    /// Agents differ in letter case: `webfetch` is also `WebFetch`. But two tools of one MCP server
    /// may differ in nothing else, so allowing one does not allow the other.
    fn names(&self, tool: &str) -> bool {
        if self.tools.is_empty() || any_matches(&self.tools, tool) {
            return true;
        }
        let folded = ForbiddenPaths::fold_case(tool);
        match self.effect {
            Verdict::Allow => server_tool(tool).is_none() && any_matches(&self.tools, &folded),
            _ => self.tools.iter().any(|glob| glob.matches_folded(&folded)),
        }
    }

    pub(crate) fn matches(&self, subject: &Subject<'_>) -> bool {
        if !self.names(subject.tool)
            || !(self.provenances.is_empty() || self.provenances.contains(&subject.provenance))
        {
            return false;
        }
        let allows = self.effect == Verdict::Allow;
        match &subject.input {
            _ if self.args.is_empty() && self.command.is_none() => true,
            Input::Unknown => false,
            Input::Anticipated => self.effect == Verdict::Ask && !self.tools.is_empty(),
            Input::Known(arguments) => {
                let command_fits = |wanted: &CommandMatch| {
                    arguments
                        .command
                        .is_some_and(|found| found.fits(wanted, allows, arguments.ignores_case))
                };
                let arg_fits = |wanted: &ArgMatch| match allows {
                    true => wanted.fits_all(arguments),
                    false => wanted.fits_any(arguments),
                };
                self.command.as_ref().is_none_or(command_fits) && self.args.iter().all(arg_fits)
            }
        }
    }
}

impl ArgMatch {
    fn fits_any(&self, arguments: &Arguments<'_>) -> bool {
        let is_about_paths = || {
            self.key.matches("path") || self.values.iter().any(|glob| glob.prefix().contains('/'))
        };
        let undone = arguments.undone.iter().map(PathBuf::as_path).filter(|_| is_about_paths());
        let named = arguments.real_paths().filter(|(key, _)| self.key.matches(key));
        let path_fits = |path: &Path| {
            let inside =
                arguments.anchors.iter().filter_map(|anchor| path.strip_prefix(anchor).ok());
            let mut spellings = [path].into_iter().chain(inside);
            spellings.any(|each| any_names(&self.values, each, || (arguments.ignores_case)(path)))
        };
        self.command_in(arguments).is_some_and(|command| self.accepts(&command.text()))
            || named.map(|(_, path)| path).chain(undone).any(path_fits)
            || self.leaves(arguments).any(|leaf| self.accepts(&leaf.value.text()))
    }

    fn fits_all(&self, arguments: &Arguments<'_>) -> bool {
        let command = self.command_in(arguments);
        // `git *` is held against each command in turn, never against `git log; rm x` whole.
        let is_command = |leaf: &Leaf<'_>| command.is_some_and(|command| *leaf.key == *command.key);
        let mut selected = self.leaves(arguments).filter(|leaf| !is_command(leaf)).peekable();
        let is_met = match command {
            Some(command) => command.is_plain() && self.accepts(&command.text()),
            None => selected.peek().is_some(),
        };
        let paths: Vec<_> =
            arguments.real_paths().filter(|(key, _)| self.key.matches(key)).collect();
        // A list gives many leaves under one key, whose real paths are looked at once.
        let mut last: Option<(Rc<str>, Vec<_>, bool)> = None;
        is_met
            && selected.all(|leaf| {
                last.take_if(|(key, ..)| *key != leaf.key);
                let (_, real, lands_inside) = last.get_or_insert_with(|| {
                    let real: Vec<_> = paths.iter().filter(|(key, _)| **key == *leaf.key).collect();
                    let lands_inside = !real.is_empty()
                        && real.iter().all(|(_, path)| self.accepts(&path.to_string_lossy()));
                    (leaf.key.clone(), real, lands_inside)
                });
                *lands_inside || self.accepts_as_spelled(&leaf, real)
            })
    }

    fn leaves<'a>(&self, arguments: &Arguments<'a>) -> impl Iterator<Item = Leaf<'a>> {
        leaves(arguments.json, |key| self.key.matches(key))
    }

    fn command_in<'a>(&self, arguments: &Arguments<'a>) -> Option<Command<'a>> {
        arguments.command.filter(|command| self.key.matches(command.key))
    }

    /// A spelling counts only if it leads where it seems to: through no `..` and no link.
    fn accepts_as_spelled(&self, leaf: &Leaf<'_>, real: &[&(&str, &Path)]) -> bool {
        let text = leaf.value.text();
        let is_direct = match real {
            [] => !text.split(['/', '\\']).any(|part| part == ".."),
            _ => real.iter().any(|(_, path)| path.ends_with(&*text)),
        };
        is_direct && self.accepts(&text)
    }

    fn accepts(&self, text: &str) -> bool {
        any_matches(&self.values, text)
    }
}

impl<'a> Arguments<'a> {
    fn real_paths(&self) -> impl Iterator<Item = (&'a str, &'a Path)> {
        let of_needs = self.needs.iter().filter_map(|need| match (&need.field, &need.effect) {
            (Some(field), Effect::FsRead(path) | Effect::FsWrite(path)) => {
                Some((field.as_str(), path.as_path()))
            }
            _ => None,
        });
        of_needs.chain(self.paths.iter().map(|(key, path)| (&**key, path.as_path())))
    }
}
