//! One rule, and whether it matches.
//!
//! Matching is lopsided on purpose: a rule that restricts matches if any part of the call fits
//! it, and a rule that allows matches only if every part does.

use std::borrow::Borrow;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use neuron_core::Effect;
use neuron_shell::{Invocation, Script};
use serde_json::Value;

use super::leaves::{Leaf, leaves};
use super::pattern::{Pattern, any_matches};
use crate::file::MatchFile;
use crate::{Need, Provenance, Verdict};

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

/// Each list that is not empty must be met.
#[derive(Debug)]
pub(crate) struct CommandMatch {
    pub programs: Vec<Pattern>,
    pub args_all_of: Vec<CommandArg>,
    pub args_any_of: Vec<CommandArg>,
    pub pipes_into: Vec<Pattern>,
}

/// An entry of `args_all_of` or `args_any_of`.
#[derive(Debug)]
pub(crate) struct CommandArg {
    pub text: String,
    /// The entry as a glob, as written and with its directories resolved.
    pub globs: Vec<Pattern>,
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
    /// A callee's, before the run: rules that depend on it wait for the nested call.
    Unknown,
    /// The same, but an ask about this callee's arguments counts: later nobody can be asked.
    Anticipated,
    Known(Arguments<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    /// Built only if a rule looks into it.
    pub value: &'a dyn Borrow<Value>,
    /// Give the real paths of a neuron's `$FIELD` arguments.
    pub needs: &'a [Need],
    /// The real paths of a tool's arguments, by key.
    pub paths: &'a [(Rc<str>, PathBuf)],
    /// Where a relative glob starts.
    pub anchors: &'a [PathBuf],
    pub command: Option<Command<'a>>,
}

/// One of the commands that the argument `key` holds.
#[derive(Clone, Copy)]
pub(crate) struct Command<'a> {
    pub key: &'a str,
    pub script: &'a Script,
    pub invocation: &'a Invocation,
}

impl Rule {
    pub(crate) fn matches(&self, subject: &Subject<'_>) -> bool {
        if !(self.tools.is_empty() || any_matches(&self.tools, subject.tool))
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
                    arguments.command.is_some_and(|found| wanted.fits(found, allows))
                };
                self.command.as_ref().is_none_or(command_fits)
                    && self.args.iter().all(|wanted| wanted.fits(arguments, allows))
            }
        }
    }
}

impl CommandMatch {
    fn fits(&self, Command { script, invocation, .. }: Command<'_>, allows: bool) -> bool {
        let is_sink = |next: &Invocation| any_matches(&self.pipes_into, next.program());
        (self.programs.is_empty() || any_matches(&self.programs, invocation.program()))
            && (!allows || invocation.is_plain())
            && self.args_all_of.iter().all(|arg| arg.fits(invocation, allows))
            && (self.args_any_of.is_empty()
                || self.args_any_of.iter().any(|arg| arg.fits(invocation, allows)))
            && (self.pipes_into.is_empty() || script.pipes_into(invocation).any(is_sink))
    }
}

impl CommandArg {
    fn fits(&self, invocation: &Invocation, allows: bool) -> bool {
        let fits_glob = |text: &str| any_matches(&self.globs, text);
        let might = || {
            invocation.may_have_arg(&self.text)
                || (self.text.trim().contains(' ')
                    && self.text.split_whitespace().all(|word| invocation.has_arg(word)))
                || invocation.args().iter().any(|arg| fits_glob(arg))
                || (self.text.starts_with(['/', '~'])
                    && invocation.paths().any(|path| fits_glob(&path.to_string_lossy())))
        };
        invocation.has_arg(&self.text) || (!allows && might())
    }
}

impl ArgMatch {
    fn fits(&self, arguments: &Arguments<'_>, allows: bool) -> bool {
        let mut selected = leaves(arguments.value.borrow(), &|key| self.key.matches(key));
        let command = arguments.command.filter(|command| self.key.matches(command.key));
        let command_fits = command.map(|command| self.accepts(&command.invocation.to_string()));
        let paths: Vec<_> =
            arguments.real_paths().filter(|(key, _)| self.key.matches(key)).collect();
        let path_fits = |(_, path): &(&str, &Path)| self.accepts(&path.to_string_lossy());
        if !allows {
            let fits_from = |anchor: &PathBuf| {
                paths.iter().any(|&(key, path)| {
                    path.strip_prefix(anchor).is_ok_and(|inside| path_fits(&(key, inside)))
                })
            };
            return command_fits == Some(true)
                || selected.iter().any(|leaf| self.accepts(&leaf.text()))
                || paths.iter().any(path_fits)
                || arguments.anchors.iter().any(fits_from);
        }

        if let Some(command) = command {
            // `git *` is held against each command in turn, never against `git log; rm x` whole.
            selected.retain(|leaf| *leaf.key != *command.key);
            if command_fits == Some(false) || !command.invocation.is_plain() {
                return false;
            }
        } else if selected.is_empty() {
            return false;
        }
        selected.chunk_by(|a, b| a.key == b.key).all(|group| {
            let real: Vec<_> = paths.iter().filter(|(key, _)| **key == *group[0].key).collect();
            let lands_inside = !real.is_empty() && real.iter().copied().all(path_fits);
            lands_inside || group.iter().all(|leaf| self.accepts_as_spelled(leaf, &real))
        })
    }

    /// A spelling counts only if it leads where it seems to: through no `..` and no link.
    fn accepts_as_spelled(&self, leaf: &Leaf<'_>, real: &[&(&str, &Path)]) -> bool {
        let text = leaf.text();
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
