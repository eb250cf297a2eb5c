//! Checks one written rule. Whatever is unclear is an error, since a guess could widen it.

use neuron_core::yaml::Spanned;
use neuron_core::{Error, Result};

use super::shape::{CommandFile, MatchFile, Matcher, RuleFile, Words};
use super::{at_line, each_word};
use crate::commands::{CommandArg, CommandMatch, program_name};
use crate::rules::pattern::{Pattern, escape, literal_prefix};
use crate::rules::{ArgMatch, Rule};
use crate::{Resolve, Verdict};

pub(super) fn compile(
    rule: Spanned<RuleFile>,
    unnamed: impl FnOnce() -> String,
    resolve: Resolve<'_>,
) -> Result<Rule> {
    let line = rule.referenced.line();
    let RuleFile { id, matcher, effect, reason, locked, command, args_contain } = rule.value;
    let id = id.unwrap_or_else(unnamed);
    let fault = |message: &str, hint: &str| {
        at_line(line, Error::usage(format!("rule `{id}` {message}")).hint(hint))
    };
    if id.trim().is_empty() {
        return Err(fault("has a blank `id`", "name it, or leave `id` out"));
    }
    let written = match matcher {
        Matcher::Nested(written) if command.is_none() && args_contain.is_none() => *written,
        Matcher::Nested(_) => {
            return Err(fault(
                "has `command` or `args_contain` beside its `match`",
                "move it into `match.command`",
            ));
        }
        Matcher::Flat if command.is_none() => {
            return Err(fault("has no `command`", "name the program that it is about"));
        }
        Matcher::Flat => {
            // Ignore an empty `args_contain`, which generated rules carry, unless the rule allows:
            // there it would widen the rule.
            let args_all_of =
                args_contain.filter(|args| !args.value.0.is_empty() || effect == Verdict::Allow);
            let command = CommandFile { program: command, args_all_of, ..CommandFile::default() };
            MatchFile { command: Some(command), ..MatchFile::default() }
        }
    };

    let MatchFile { tool, args, provenance, command } = &written;
    if tool.is_none() && args.is_none() && provenance.is_none() && command.is_none() {
        return Err(fault(
            "has an empty `match`",
            "to match every call, write `match: { tool: \"*\" }`",
        ));
    }
    if args.as_ref().is_some_and(|args| args.is_empty()) {
        return Err(fault(
            "has an empty `args`",
            "name an argument and its values, or leave `args` out",
        ));
    }
    Ok(Rule {
        tools: each_word("tool", tool.as_ref(), tool_glob)?,
        provenances: each_word("provenance", provenance.as_ref(), str::parse)?,
        args: args
            .iter()
            .flatten()
            .map(|(key, values)| argument(key, values, resolve))
            .collect::<Result<_>>()?,
        command: command
            .as_ref()
            .map(|command| command_match(command, &fault, resolve))
            .transpose()?,
        id: id.into(),
        line,
        effect,
        locked,
        reason,
        written,
    })
}

fn tool_glob(glob: &str) -> Result<Pattern> {
    match glob.strip_prefix("tool:") {
        Some(name) => Err(Error::usage(format!("`{glob}` is an effect, not the name of a tool"))
            .hint(format!("write `{name}`"))),
        None => Pattern::new(glob),
    }
}

fn argument(key: &str, values: &Spanned<Words>, resolve: Resolve<'_>) -> Result<ArgMatch> {
    let spellings = each_word(key, Some(values), |glob| spellings(glob, resolve))?;
    let key = Pattern::new(key).map_err(|error| at_line(values.referenced.line(), error))?;
    Ok(ArgMatch { key, values: spellings.into_iter().flatten().collect() })
}

fn spellings(glob: &str, resolve: Resolve<'_>) -> Result<Vec<Pattern>> {
    let real = real_spelling(glob, resolve).filter(|real| real != glob);
    [glob].into_iter().chain(real.as_deref()).map(Pattern::new).collect()
}

fn command_arg(text: &str, resolve: Resolve<'_>) -> Result<CommandArg> {
    // The exceptions stand for the shell's own wildcard, as in `rm -rf /*`. As globs they would
    // match nearly anything.
    let is_glob = text.contains('*') && !matches!(text, "*" | ".*" | "/*" | "./*" | "~/*");
    let globs = if is_glob { spellings(text, resolve)? } else { Vec::new() };
    Ok(CommandArg { text: text.to_owned(), globs })
}

/// A glob over paths, with the directories before its first wildcard resolved.
fn real_spelling(glob: &str, resolve: Resolve<'_>) -> Option<String> {
    if !(glob.starts_with('/') || glob.starts_with("~/")) {
        return None;
    }
    let literal = literal_prefix(glob);
    let (fixed, rest) =
        glob.split_at(if literal == glob { glob.len() } else { literal.rfind('/')? });
    let real = resolve(Some(fixed).filter(|fixed| !fixed.is_empty())?).ok()?;
    Some(escape(real.to_str()?) + rest)
}

fn command_match(
    written: &CommandFile,
    fault: &dyn Fn(&str, &str) -> Error,
    resolve: Resolve<'_>,
) -> Result<CommandMatch> {
    let CommandFile { program, any_program, args_all_of, args_any_of, pipes_into } = written;
    if [program, any_program, args_all_of, args_any_of, pipes_into].iter().all(|key| key.is_none())
    {
        return Err(fault(
            "has an empty `command`",
            "to match every command, write `command: { program: \"*\" }`",
        ));
    }
    if program.is_some() && any_program.is_some() {
        return Err(fault(
            "has both `program` and `any_program`",
            "list all the programs in `any_program`",
        ));
    }
    if [any_program, pipes_into]
        .into_iter()
        .flatten()
        .any(|words| matches!(&words.value.0[..], [word] if word == "true" || word == "false"))
    {
        return Err(fault(
            "has `true` or `false` where programs belong",
            "list the programs, or write `\"*\"` for all",
        ));
    }
    let program_glob = |name: &str| {
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(Error::usage(format!("`{name}` is not the name of a program"))
                .hint("put its arguments in `args_all_of`"));
        }
        Pattern::new(&program_name(name))
    };
    let as_written = |arg: &str| command_arg(arg, resolve);
    Ok(CommandMatch {
        programs: each_word("program", program.as_ref().or(any_program.as_ref()), program_glob)?,
        args_all_of: each_word("args_all_of", args_all_of.as_ref(), as_written)?,
        args_any_of: each_word("args_any_of", args_any_of.as_ref(), as_written)?,
        pipes_into: each_word("pipes_into", pipes_into.as_ref(), program_glob)?,
    })
}
