//! Commands as the shell judge reduces them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use neuron_core::{Error, ErrorClass, ForbiddenPaths, Result};
pub(crate) use neuron_shell::program_name;
use neuron_shell::{Context, Finding, Hazard, Invocation, PathUse, Script};

use super::{CommandArg, CommandMatch, ToolCall};
use crate::calls::{forbidden_path, quoted};
use crate::rules::Hit;
use crate::rules::pattern::{any_matches, any_names};
use crate::tokens::{Scalar, Token, Tokens};
use crate::trail::Refusal;
use crate::{Decision, Facts, IgnoresCase, Law, Policy, Verdict, Via, Violation};

/// A tool with one of these words in its name is taken to be a shell.
const SHELL_WORDS: [&str; 8] = ["bash", "sh", "zsh", "shell", "terminal", "exec", "command", "cmd"];

/// One of the commands that the argument `key` holds.
#[derive(Clone, Copy)]
pub(crate) struct Command<'a> {
    pub key: &'a str,
    script: &'a Script,
    invocation: &'a Invocation,
}

impl<'a> Command<'a> {
    pub(crate) fn program(self) -> &'a str {
        self.invocation.program()
    }

    pub(crate) fn text(self) -> String {
        self.invocation.to_string()
    }

    pub(crate) fn is_plain(self) -> bool {
        self.invocation.is_plain()
    }

    pub(crate) fn fits(
        self,
        wanted: &CommandMatch,
        allows: bool,
        ignores_case: IgnoresCase,
    ) -> bool {
        let has = |arg: &CommandArg| {
            self.invocation.has_arg(&arg.text) || (!allows && self.may_have(arg, ignores_case))
        };
        let is_sink = |next: &Invocation| any_matches(&wanted.pipes_into, next.program());
        (wanted.programs.is_empty() || any_matches(&wanted.programs, self.program()))
            && (!allows || self.is_plain())
            && wanted.args_all_of.iter().all(has)
            && (wanted.args_any_of.is_empty() || wanted.args_any_of.iter().any(has))
            && (wanted.pipes_into.is_empty()
                || self.script.pipes_into(self.invocation).any(is_sink))
    }

    fn may_have(self, CommandArg { text, globs }: &CommandArg, ignores_case: IgnoresCase) -> bool {
        let Self { invocation, .. } = self;
        let names = |path: &Path| {
            let is_respelled = || {
                let place = Path::new(text);
                ForbiddenPaths::may_cover(place, path) && ForbiddenPaths::may_cover(path, place)
            };
            any_names(globs, path, || ignores_case(path))
                || (globs.is_empty() && is_respelled() && ignores_case(path))
        };
        invocation.may_have_arg(text)
            || (text.trim().contains(' ')
                && text.split_whitespace().all(|word| invocation.has_arg(word)))
            || invocation.args().iter().any(|arg| any_matches(globs, arg))
            || (text.starts_with(['/', '~']) && invocation.paths().any(names))
    }
}

/// All the commands of one call.
pub(crate) struct Commands {
    /// Where their literal paths really lead.
    pub paths: Vec<PathBuf>,
    /// Nothing in them is left to run time.
    pub is_literal: bool,
    scripts: Vec<(&'static str, Script)>,
    /// The path arguments, as a command on them.
    touched: Script,
    findings: Vec<Finding>,
}

impl Commands {
    pub(crate) fn read(policy: &Policy, call: &ToolCall<'_>, facts: &Facts<'_>) -> Result<Self> {
        let lower_case = call.tool.to_ascii_lowercase();
        let is_shell = lower_case
            .split(|c: char| !c.is_ascii_alphabetic())
            .any(|word| SHELL_WORDS.contains(&word));
        let context = Context { home: &policy.home, cwd: call.cwd };
        let mut scripts = Vec::new();
        let mut is_literal = true;
        for &(key, json) in call.commands {
            match command_text(key, json).and_then(|text| neuron_shell::analyze(&text, &context)) {
                Ok(script) => scripts.push((key, script)),
                Err(error) if is_shell => return Err(error),
                // Another tool's `command` need not be shell text. It still might be, so it is not
                // taken as literal.
                Err(_) => is_literal = false,
            }
        }
        is_literal &= scripts.iter().all(|(_, script)| script.is_literal());

        let spelled: HashSet<_> = scripts.iter().flat_map(|(_, script)| script.paths()).collect();
        // A word with no real path is one that the shell cannot open either.
        let resolved = |path: &Path| path.to_str().and_then(|path| (facts.resolve)(path).ok());
        let both = |path: &Path| [Some(path.to_owned()), resolved(path)];
        let mut paths: Vec<_> = spelled.into_iter().flat_map(both).flatten().collect();
        paths.sort_unstable();
        paths.dedup();

        let path_use = match &*lower_case {
            "grep" => PathUse::Search,
            "write" => PathUse::Write,
            _ => PathUse::Open,
        };
        let touched = Script::of_tool(call.tool, path_use, call.operands.iter().copied(), &context);
        let mut commands = Self { paths, is_literal, scripts, touched, findings: Vec::new() };
        commands.findings = commands.findings_against(facts.forbidden).collect();
        Ok(commands)
    }

    pub(crate) fn each(&self) -> impl Iterator<Item = Command<'_>> + Clone {
        self.scripts.iter().flat_map(|(key, script)| {
            script.invocations().iter().map(move |invocation| Command { key, script, invocation })
        })
    }

    /// The denial of a command that does unrecoverable harm, which law 1 forbids.
    pub(crate) fn harm(&self) -> Option<Refusal> {
        let finding = self.findings.iter().find(|finding| finding.hazard.is_unrecoverable())?;
        Some(Violation::new(Law::NoHarm, &finding.reason).refusal().by(finding.hazard.rule()))
    }

    /// The denial of a command that uses the host's own files or credentials.
    pub(crate) fn trespass(&self) -> Option<Refusal> {
        let finding = self.findings.iter().find(|finding| finding.hazard.is_forbidden_path())?;
        let denial = Decision::deny(Via::Forbidden, ErrorClass::Forbidden, &finding.reason);
        Some(denial.by(finding.hazard.rule()))
    }

    /// The denial of a wildcard or a recursive command that would reach a path in the policy's
    /// `forbidden`. Such a path is judged like the host's own files.
    pub(crate) fn sweeps_over_forbidden(&self, policy: &Policy) -> Option<Refusal> {
        let place = policy.forbidden.iter().find(|&place| {
            let alone = ForbiddenPaths::new(&policy.home, [place.clone()], []);
            self.findings_against(&alone).any(|finding| finding.hazard == Hazard::HostFiles)
        })?;
        Some(forbidden_path(place, "policy.yaml forbids it, and this would reach it"))
    }

    /// The denials of the baseline, the built-in rules about commands.
    pub(crate) fn baseline(&self) -> impl Iterator<Item = Hit> {
        self.findings.iter().map(|Finding { hazard, reason }| Hit {
            effect: Verdict::Deny,
            rule: Some(hazard.rule().into()),
            reason: reason.clone(),
        })
    }

    fn findings_against(&self, forbidden: &ForbiddenPaths) -> impl Iterator<Item = Finding> {
        let all = self.scripts.iter().map(|(_, script)| script).chain([&self.touched]);
        all.flat_map(move |script| script.findings(forbidden))
    }
}

/// Shell text as it is, or a list of words as the command that they make.
fn command_text(key: &str, json: &str) -> Result<String> {
    let words = || {
        let mut tokens = Tokens(json);
        tokens.next().filter(|first| *first == Token::OpenArray)?;
        tokens.take_while(|token| *token != Token::Close).try_fold(String::new(), |text, token| {
            let Token::Scalar(word) = token else { return None };
            let space = if text.is_empty() { "" } else { " " };
            Some(text + space + &quoted(&word.as_str()?))
        })
    };
    let text = Scalar(json).as_str().map(String::from).or_else(words);
    text.ok_or_else(|| Error::usage(format!("`{key}` is neither text nor a list of words")))
}
