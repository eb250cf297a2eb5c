//! The paths and commands in the arguments of a tool that runs outside the sandbox.

use std::path::PathBuf;
use std::rc::Rc;

use neuron_core::{Error, ErrorClass, ForbiddenPaths, Json, Result};

use super::paths::{DIRECTORY_ARGS, path_arguments, working_directory};
use crate::calls::forbidden_path;
use crate::commands::{Commands, ToolCall};
use crate::rules::{ActiveScope, Arguments, Hit, Input, Ruling, Subject, leaves};
use crate::trail::{Refusal, Trail};
use crate::{Decision, Facts, IgnoresCase, Policy, Provenance, Verdict, Via};

/// The longest name of a tool.
pub const MAX_TOOL_NAME_BYTES: usize = 256;
const COMMAND_ARGS: [&str; 2] = ["command", "cmd"];
/// Where opencode's `batch` holds the commands of the calls that it makes.
const BATCHED_COMMAND: &str = "tool_calls.parameters.command";
const MAX_BATCHED_COMMANDS: usize = 32;
/// Tools that do nothing but run a command.
const SHELLS: [&str; 4] = ["bash", "sh", "zsh", "shell"];
/// The tools of coding agents that always name a file or a pattern, in lower case.
const FILE_TOOLS: [&str; 9] = [
    "read",
    "write",
    "edit",
    "multiedit",
    "notebookread",
    "notebookedit",
    "patch",
    "apply_patch",
    "glob",
];
const UNCERTAIN: &str =
    "part of the command is known only when it runs, so it is never allowed unasked";

pub(crate) struct Inspection<'a> {
    tool: &'a str,
    args: &'a Json,
    /// Where relative paths may start.
    anchors: Vec<PathBuf>,
    /// The real path of each path argument, by key.
    paths: Vec<(Rc<str>, PathBuf)>,
    commands: Commands,
    ignores_case: IgnoresCase,
}

impl<'a> Inspection<'a> {
    /// Refuses what cannot be read.
    pub(crate) fn of(
        policy: &Policy,
        tool: &'a str,
        args: &'a Json,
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

    fn read(policy: &Policy, tool: &'a str, args: &'a Json, facts: &Facts<'_>) -> Result<Self> {
        if tool.trim().is_empty() || tool.len() > MAX_TOOL_NAME_BYTES {
            return Err(Error::usage(format!(
                "`tool` must be a name of at most {MAX_TOOL_NAME_BYTES} bytes"
            )));
        }
        if !(args.is_object() || args.text().trim() == "null") {
            return Err(Error::usage(format!("the arguments of `{tool}` are not an object")));
        }
        let cwd = working_directory(args, facts.resolve)?;
        let paths = path_arguments(policy, tool, args, cwd.as_deref(), facts.resolve)?;

        let commands = command_arguments(tool, args)?;
        let operands = paths.iter().filter(|(key, _)| !DIRECTORY_ARGS.contains(&&**key));
        let operands: Vec<_> = operands.map(|(_, path)| path.as_path()).collect();
        let call = ToolCall { tool, commands: &commands, operands: &operands, cwd: cwd.as_deref() };
        let commands = Commands::read(policy, &call, facts)?;
        let anchors = cwd.into_iter().chain([policy.files.clone()]).collect();
        Ok(Self { tool, args, anchors, paths, commands, ignores_case: facts.ignores_case })
    }

    /// A file tool without its path was not reported in full, so nothing is known of what it touches.
    pub(crate) fn require_path(&self, trail: &mut Trail) -> Result<(), Refusal> {
        let is = |name: &str| self.tool.eq_ignore_ascii_case(name);
        let is_missing = match is("grep") {
            // A search needs no path, since it may search its working directory.
            true => self.paths.is_empty() && self.args.field_text("pattern").is_none(),
            false => {
                FILE_TOOLS.into_iter().any(is)
                    && self.paths.iter().all(|(key, _)| DIRECTORY_ARGS.contains(&&**key))
            }
        };
        if !is_missing {
            return Ok(());
        }
        let reason = format!(
            "a call of `{}` names no path; send all its arguments, or list the right one in `path_args`",
            self.tool
        );
        trail.gate("forbidden", Some(Decision::deny(Via::FailClosed, ErrorClass::Policy, reason)))
    }

    /// The denial of a command that does unrecoverable harm, which law 1 forbids.
    pub(crate) fn harm(&self) -> Option<Refusal> {
        self.commands.harm()
    }

    /// The host's own files, credentials, and what the policy forbids. The system's directories
    /// stay open, since these tools are not the host's to confine.
    pub(crate) fn trespass(&self, policy: &Policy, forbidden: &ForbiddenPaths) -> Option<Refusal> {
        let named = || {
            let mut paths = self.paths.iter().map(|(_, path)| path).chain(&self.commands.paths);
            paths.find_map(|path| {
                let holds = |place: &PathBuf| {
                    path.starts_with(place)
                        || (ForbiddenPaths::may_cover(place, path) && (self.ignores_case)(path))
                };
                let added =
                    || policy.forbidden.iter().any(holds).then(|| "policy.yaml forbids it".into());
                Some(forbidden_path(path, &forbidden.forbids_own(path).or_else(added)?))
            })
        };
        self.commands
            .trespass()
            .or_else(named)
            .or_else(|| self.commands.sweeps_over_forbidden(policy))
    }

    /// The strictest of the baseline and of what the rules say about each command in turn.
    /// Without a `default_effect`, whatever is not allowed outright is left to the zones.
    pub(crate) fn ruling(
        &self,
        active_scope: ActiveScope<'_>,
        provenance: Provenance,
        default_effect: Option<Verdict>,
        trail: &mut Trail,
    ) -> Ruling {
        let mut ruling = Ruling::default();
        for hit in self.commands.baseline() {
            trail.note("rules", Some(hit.effect), || {
                format!("`{}`: {}", hit.rule.as_deref().unwrap_or_default(), hit.reason)
            });
            ruling.add(active_scope.baseline_mode(), || hit);
        }

        let commands = self.commands.each().map(Some);
        let no_command = commands.clone().next().is_none().then_some(None);
        let mut unmatched = None;
        for command in commands.chain(no_command) {
            let shown = || command.map_or_else(|| self.tool.to_owned(), |command| command.text());
            if command.is_some() {
                trail.note("command", None, shown);
            }
            let input = Input::Known(Arguments {
                json: self.args.text(),
                undone: &[],
                ignores_case: self.ignores_case,
                needs: &[],
                paths: &self.paths,
                anchors: &self.anchors,
                command,
            });
            if !active_scope.apply(
                &Subject { tool: self.tool, provenance, input },
                &mut ruling,
                trail,
            ) {
                trail.note("rules", default_effect, || format!("no rule matches `{}`", shown()));
                // A program's name is safe to repeat in a log; its arguments may hold secrets.
                let program =
                    command.map(|command| command.program()).filter(|name| !name.is_empty());
                unmatched.get_or_insert(program.unwrap_or(self.tool));
            }
        }

        if !self.commands.is_literal {
            trail.note("rules", Some(Verdict::Ask), || UNCERTAIN.to_owned());
        }
        match default_effect {
            None if unmatched.is_some() || !self.commands.is_literal => ruling.drop_allow(),
            None => {}
            Some(effect) => {
                if let Some(name) = unmatched {
                    let reason =
                        || format!("no rule matches `{name}`, and `default_effect` is {effect}");
                    ruling.add(active_scope.mode(), || Hit {
                        effect,
                        rule: None,
                        reason: reason(),
                    });
                }
                if !self.commands.is_literal {
                    ruling.add(active_scope.mode(), || Hit {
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

/// The JSON text of each command in `args`, with the key that holds it.
fn command_arguments<'a>(tool: &str, args: &'a Json) -> Result<Vec<(&'static str, &'a str)>> {
    let calls = args.field_text("tool_calls").unwrap_or_default();
    let batched = leaves(calls, |key| key == "parameters.command").take(MAX_BATCHED_COMMANDS + 1);
    let batched: Vec<_> = batched.map(|leaf| (BATCHED_COMMAND, leaf.value.0)).collect();
    if batched.len() > MAX_BATCHED_COMMANDS {
        return Err(Error::usage(format!(
            "a batch holds more than {MAX_BATCHED_COMMANDS} commands"
        )));
    }
    let own = COMMAND_ARGS.into_iter().filter_map(|key| Some((key, args.field_text(key)?)));
    let commands: Vec<_> = own.chain(batched).collect();
    if commands.is_empty() && SHELLS.iter().any(|shell| tool.eq_ignore_ascii_case(shell)) {
        return Err(Error::usage(format!("a call of `{tool}` has no `command`")));
    }
    Ok(commands)
}
