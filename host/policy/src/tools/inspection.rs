//! The paths and commands in the arguments of a tool that runs outside the sandbox.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use neuron_core::{Error, ErrorClass, ForbiddenPaths, Result};
use neuron_shell::{Context, Finding, Hazard, PathUse, Script};
use serde_json::Value;

use super::paths::{DIRECTORY_ARGS, path_arguments, working_directory};
use crate::calls::{forbidden_path, quoted};
use crate::rules::{Arguments, Command, Hit, Input, Ruling, Standing, Subject, leaves};
use crate::trail::{Refusal, Trail};
use crate::{Decision, Facts, Law, Policy, Provenance, Verdict, Via, Violation};

/// The longest name of a tool.
pub const MAX_TOOL_NAME_BYTES: usize = 256;
const COMMAND_ARGS: [&str; 2] = ["command", "cmd"];
/// Where opencode's `batch` holds the commands of the calls that it makes.
const BATCHED_COMMAND: &str = "tool_calls.parameters.command";
const MAX_BATCHED_COMMANDS: usize = 32;
/// Tools that do nothing but run a command.
const SHELLS: [&str; 4] = ["bash", "sh", "zsh", "shell"];
/// A tool with one of these words in its name is taken to be a shell.
const SHELL_WORDS: [&str; 8] = ["bash", "sh", "zsh", "shell", "terminal", "exec", "command", "cmd"];
const UNCERTAIN: &str =
    "part of the command is known only when it runs, so it is never allowed unasked";

pub(crate) struct Inspection<'a> {
    tool: &'a str,
    args: &'a Value,
    /// Where relative paths may start.
    anchors: Vec<PathBuf>,
    /// The real path of each path argument, by key.
    paths: Vec<(Rc<str>, PathBuf)>,
    /// Where the literal paths of the commands really lead.
    command_paths: Vec<PathBuf>,
    scripts: Vec<(&'static str, Script)>,
    /// The path arguments, as a command on them.
    touched: Script,
    findings: Vec<Finding>,
    /// Nothing in the commands is left to run time.
    is_literal: bool,
}

impl<'a> Inspection<'a> {
    /// Refuses what cannot be read.
    pub(crate) fn of(
        policy: &Policy,
        tool: &'a str,
        args: &'a Value,
        facts: &Facts<'_>,
        trail: &mut Trail,
    ) -> Result<Self, Refusal> {
        Self::read(policy, tool, args, facts).map_err(|error| {
            trail.note("command", Some(Verdict::Deny), || error.message.clone());
            let mut denial = Decision::deny(Via::FailClosed, ErrorClass::Policy, &error.message);
            denial.hint = error.hint;
            denial
        })
    }

    fn read(policy: &Policy, tool: &'a str, args: &'a Value, facts: &Facts<'_>) -> Result<Self> {
        if tool.trim().is_empty() || tool.len() > MAX_TOOL_NAME_BYTES {
            return Err(Error::usage(format!(
                "`tool` must be a name of at most {MAX_TOOL_NAME_BYTES} bytes"
            )));
        }
        if !(args.is_object() || args.is_null()) {
            return Err(Error::usage(format!("the arguments of `{tool}` are not an object")));
        }
        let cwd = working_directory(args, facts.resolve)?;
        let paths = path_arguments(policy, tool, args, cwd.as_deref(), facts.resolve)?;

        let lower_case = tool.to_ascii_lowercase();
        let is_shell = lower_case
            .split(|c: char| !c.is_ascii_alphabetic())
            .any(|word| SHELL_WORDS.contains(&word));
        let context = Context { home: &policy.home, cwd: cwd.as_deref() };
        let mut scripts = Vec::new();
        let mut is_literal = true;
        let batched = leaves(&args["tool_calls"], &|key| key == "parameters.command");
        if batched.len() > MAX_BATCHED_COMMANDS {
            return Err(Error::usage(format!(
                "a batch holds more than {MAX_BATCHED_COMMANDS} commands"
            )));
        }
        let own = COMMAND_ARGS.into_iter().filter_map(|key| Some((key, args.get(key)?)));
        for (key, command) in own.chain(batched.iter().map(|leaf| (BATCHED_COMMAND, leaf.value))) {
            match command_text(key, command).and_then(|text| neuron_shell::analyze(&text, &context))
            {
                Ok(script) => scripts.push((key, script)),
                Err(error) if is_shell => return Err(error),
                // Another tool's `command` may be no shell text at all, or may be after all.
                Err(_) => is_literal = false,
            }
        }
        if scripts.is_empty() && SHELLS.contains(&&*lower_case) {
            return Err(Error::usage(format!("a call of `{tool}` has no `command`")));
        }

        let spelled: HashSet<_> = scripts.iter().flat_map(|(_, script)| script.paths()).collect();
        // A word with no real path is one that the shell cannot open either.
        let resolved = |path: &Path| path.to_str().and_then(|path| (facts.resolve)(path).ok());
        let mut command_paths: Vec<_> = spelled
            .into_iter()
            .flat_map(|path| [Some(path.to_owned()), resolved(path)])
            .flatten()
            .collect();
        command_paths.sort_unstable();
        command_paths.dedup();
        let path_use = match &*lower_case {
            "grep" => PathUse::Search,
            "write" => PathUse::Write,
            _ => PathUse::Open,
        };
        let operands = paths.iter().filter(|(key, _)| !DIRECTORY_ARGS.contains(&&**key));
        let touched =
            Script::of_tool(tool, path_use, operands.map(|(_, path)| path.as_path()), &context);
        let all = scripts.iter().map(|(_, script)| script).chain([&touched]);
        let findings = all.flat_map(|script| script.findings(facts.floor)).collect();
        let anchors = cwd.into_iter().chain([policy.files.clone()]).collect();
        is_literal &= scripts.iter().all(|(_, script)| script.is_literal());
        Ok(Self {
            tool,
            args,
            anchors,
            paths,
            command_paths,
            scripts,
            touched,
            findings,
            is_literal,
        })
    }

    /// Law 1.
    pub(crate) fn harm(&self) -> Option<Refusal> {
        let finding = self.findings.iter().find(|finding| finding.hazard.is_unrecoverable())?;
        Some(Violation::new(Law::NoHarm, &finding.reason).refusal().by(finding.hazard.rule()))
    }

    /// The host's own files, credentials, and what the policy forbids. The system's directories
    /// stay open, since these tools are not the host's to confine.
    pub(crate) fn trespass(&self, policy: &Policy, floor: &ForbiddenPaths) -> Option<Refusal> {
        if let Some(finding) = self.findings.iter().find(|finding| finding.hazard.is_floor()) {
            return Some(
                Decision::deny(Via::Forbidden, ErrorClass::Forbidden, &finding.reason)
                    .by(finding.hazard.rule()),
            );
        }
        let mut paths = self.paths.iter().map(|(_, path)| path).chain(&self.command_paths);
        let named = paths.find_map(|path| {
            let added = || policy.forbidden.iter().any(|place| path.starts_with(place));
            let rule = floor
                .forbids_own(path)
                .or_else(|| added().then(|| "policy.yaml forbids it".to_owned()))?;
            Some(forbidden_path(path, &rule))
        });
        named.or_else(|| self.sweeps_over_forbidden(policy))
    }

    /// A wildcard or a recursive command reaches a `forbidden` path as it would the host's own.
    fn sweeps_over_forbidden(&self, policy: &Policy) -> Option<Refusal> {
        let place = policy.forbidden.iter().find(|&place| {
            let floor = ForbiddenPaths::new(&policy.home, [place.clone()], []);
            let all = self.scripts.iter().map(|(_, script)| script).chain([&self.touched]);
            let mut findings = all.flat_map(|script| script.findings(&floor));
            findings.any(|finding| finding.hazard == Hazard::HostFiles)
        })?;
        Some(forbidden_path(place, "policy.yaml forbids it, and this would reach it"))
    }

    /// The strictest of the baseline and of what the rules say about each command in turn.
    /// Without a `default_effect`, whatever is not allowed outright is left to the zones.
    pub(crate) fn ruling(
        &self,
        standing: Standing<'_>,
        provenance: Provenance,
        default_effect: Option<Verdict>,
        trail: &mut Trail,
    ) -> Ruling {
        let mut ruling = Ruling::default();
        for Finding { hazard, reason } in &self.findings {
            trail.note("rules", Some(Verdict::Deny), || format!("`{}`: {reason}", hazard.rule()));
            let hit = || Hit {
                effect: Verdict::Deny,
                rule: Some(hazard.rule().into()),
                reason: reason.clone(),
            };
            ruling.add(standing.baseline_mode(), hit);
        }

        let commands = self.scripts.iter().flat_map(|(key, script)| {
            script
                .invocations()
                .iter()
                .map(move |invocation| Some(Command { key, script, invocation }))
        });
        let no_command = commands.clone().next().is_none().then_some(None);
        let mut unmatched = None;
        for command in commands.chain(no_command) {
            let shown = || {
                command
                    .map_or_else(|| self.tool.to_owned(), |command| command.invocation.to_string())
            };
            if command.is_some() {
                trail.note("command", None, shown);
            }
            let input = Input::Known(Arguments {
                value: self.args,
                needs: &[],
                paths: &self.paths,
                anchors: &self.anchors,
                command,
            });
            if !standing.apply(&Subject { tool: self.tool, provenance, input }, &mut ruling, trail)
            {
                trail.note("rules", default_effect, || format!("no rule matches `{}`", shown()));
                // A program's name is safe to repeat in a log; its arguments may hold secrets.
                let program = command
                    .map(|command| command.invocation.program())
                    .filter(|name| !name.is_empty());
                unmatched.get_or_insert(program.unwrap_or(self.tool));
            }
        }

        if !self.is_literal {
            trail.note("rules", Some(Verdict::Ask), || UNCERTAIN.to_owned());
        }
        match default_effect {
            None if unmatched.is_some() || !self.is_literal => ruling.drop_allow(),
            None => {}
            Some(effect) => {
                if let Some(name) = unmatched {
                    let reason =
                        || format!("no rule matches `{name}`, and `default_effect` is {effect}");
                    ruling.add(standing.mode(), || Hit { effect, rule: None, reason: reason() });
                }
                if !self.is_literal {
                    ruling.add(standing.mode(), || Hit {
                        effect: Verdict::Ask,
                        rule: None,
                        reason: UNCERTAIN.to_owned(),
                    });
                }
            }
        }
        ruling
    }
}

/// Shell text as it is, or a list of words as the command that they make.
fn command_text(key: &str, command: &Value) -> Result<String> {
    let words = || {
        command.as_array()?.iter().map(|word| word.as_str().map(quoted)).collect::<Option<Vec<_>>>()
    };
    let text = command.as_str().map(str::to_owned).or_else(|| Some(words()?.join(" ")));
    text.ok_or_else(|| Error::usage(format!("`{key}` is neither text nor a list of words")))
}
