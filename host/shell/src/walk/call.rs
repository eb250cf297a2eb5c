//! One expanded command: recording it, and following it into whatever it runs.

use super::Walker;
use super::state::CWD;
use crate::budget::{ITEM_COST, Step};
use crate::hazards::{Hazard, operator};
use crate::marks::{DOWNLOAD, GLOBS, HOLE, HOLES, listed, plain};
use crate::path;
use crate::programs::find::Find;
use crate::programs::interpreters::{self, Source};
use crate::programs::touches::{self, Touch, Usage};
use crate::programs::{downloads, hooks, output, wrappers};
use crate::script::{Invocation, program_name};

const SYSTEM_BIN: &str =
    "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin";
/// A program spelled with wildcards is taken for the first of these that fits.
const WORTH_HIDING: &str = "rm dd mv cat sh bash chmod shred find curl wget neuron";

/// What a command inherits.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) input: &'a str,
    /// Its words are known for sure.
    pub(super) is_certain: bool,
    pub(super) is_plain: bool,
    /// Another program starts it, so it is no function of this shell.
    pub(super) is_wrapped: bool,
}

impl Walker {
    /// Returns what the command prints.
    pub(super) fn call(&mut self, words: &[String], setting: &Setting<'_>) -> Step<String> {
        let Some((spelling, args)) = words.split_first() else {
            return Ok(String::new());
        };
        let (index, program) = (self.script.invocations.len(), identify(spelling));
        self.record(spelling, args, setting)?;
        let is_changed = |name: &str| !self.state.agrees(&self.inherited, name);
        if let Some(reason) = operator::misuse(&program, args, is_changed) {
            self.report(Hazard::Operator, reason);
        }
        if spelling.chars().eq([DOWNLOAD])
            || (interpreters::runs_its_input(&program, args) && setting.input.contains(DOWNLOAD))
            || downloads::serves_a_program(&program, args)
        {
            self.report(Hazard::RemoteCode, "text from the network is run as a command".into());
        }
        let printed = if setting.is_wrapped {
            None
        } else {
            self.call_function(spelling, args, setting.input)?
        };
        // A function may not be defined when the time comes, so the program of its name is followed too.
        let output = self.follow(index, spelling, &program, args, setting)?;
        Ok(printed.unwrap_or(output))
    }

    pub(super) fn record(
        &mut self,
        spelling: &str,
        args: &[String],
        setting: &Setting<'_>,
    ) -> Step<()> {
        let size: usize = args.iter().map(|arg| arg.len() + ITEM_COST).sum();
        self.budget
            .spend(spelling.len() + size + setting.input.len() + self.state.weight() + ITEM_COST)?;
        let is_known = !spelling.contains(GLOBS)
            && !spelling.contains(HOLES)
            && !args.iter().any(|arg| arg.contains(HOLES));
        let directory = spelling.rsplit_once('/').map(|(directory, _)| directory);
        let touches =
            directory.map(|_| self.touch(spelling, Usage::Name)).transpose()?.into_iter().collect();
        self.script.invocations.push(Invocation {
            program: identify(spelling),
            args: args.iter().map(|arg| plain(arg)).collect(),
            patterns: args.iter().filter(|arg| arg.contains(GLOBS)).cloned().collect(),
            touches,
            is_literal: setting.is_certain && is_known,
            is_plain: setting.is_plain
                && directory.is_none_or(|directory| listed(SYSTEM_BIN, directory)),
            downstream: Vec::new(),
            home: self.home.clone(),
        });
        Ok(())
    }

    pub(super) fn touch(&mut self, spelling: &str, usage: Usage) -> Step<Touch> {
        let cwd = self.state.value(CWD);
        self.budget.spend(cwd.len() + spelling.len() + ITEM_COST)?;
        let path = path::resolve(&cwd, spelling);
        // A pattern will be matched against every protected place.
        self.budget.spend(if path.contains(GLOBS) { path.len() * 64 } else { 0 })?;
        self.script.is_opaque |= path::components(&path).any(path::is_too_long_to_match);
        Ok(Touch { path, usage })
    }

    pub(super) fn add_touch(&mut self, index: usize, spelling: &str, usage: Usage) -> Step<()> {
        // An empty argument names no file, and not the working directory.
        if !spelling.is_empty() {
            let touch = self.touch(spelling, usage)?;
            let linked = self.through_link(&touch)?;
            self.script.invocations[index].touches.extend([touch].into_iter().chain(linked));
        }
        Ok(())
    }

    fn add_touches(&mut self, index: usize, program: &str, args: &[String]) -> Step<()> {
        let fit = |arg: &String| {
            if arg.len() > path::MAX_PATH_BYTES { HOLE.to_string() } else { arg.clone() }
        };
        // A wildcard can shrink to a path that fits, and a flag may be as long as it likes.
        self.script.is_opaque |= args.iter().any(|arg| {
            arg.len() > path::MAX_PATH_BYTES && (arg.starts_with('-') || arg.contains(GLOBS))
        });
        let spelled =
            touches::spelled(program, &args.iter().map(fit).collect::<Vec<_>>(), &self.home);
        spelled.iter().try_for_each(|(spelling, usage)| self.add_touch(index, spelling, *usage))
    }

    fn follow(
        &mut self,
        index: usize,
        spelling: &str,
        program: &str,
        args: &[String],
        setting: &Setting<'_>,
    ) -> Step<String> {
        let inner = Setting { is_wrapped: true, ..*setting };
        if spelling.chars().eq([HOLE]) {
            // The program word could expand to nothing, as `$SUDO` may, so follow the rest as a
            // command.
            self.add_touches(index, program, args)?;
            return self.apart(|walker| walker.call(args, &inner));
        }
        if let Some(wrapped) = wrappers::unwrap(program, args) {
            self.add_touches(index, program, wrapped.own_args)?;
            let run = |walker: &mut Self| walker.wrapped(program, &wrapped, &inner);
            return if listed("command builtin time", program) {
                self.deeper(run)
            } else {
                self.apart(run)
            };
        }
        if let Some(interpreter) = interpreters::interpreter(program, args) {
            let is_code = |arg: &&String| matches!(interpreter.source, Source::Inline(code) if arg.ends_with(code));
            self.add_touches(
                index,
                program,
                &args.iter().filter(|arg| !is_code(arg)).cloned().collect::<Vec<_>>(),
            )?;
            return self.apart(|walker| walker.interpret(index, program, &interpreter, setting));
        }
        self.add_touches(index, program, args)?;
        if let Some(output) = self.builtin(program, args, setting)? {
            return Ok(output);
        }
        if spelling.contains('/') {
            self.apart(|walker| walker.run_file(spelling, args, setting))?;
        }
        for command in hooks::commands(program, args) {
            // Where and with what arguments the program runs this command is not tracked.
            self.script.is_opaque = true;
            self.apart(|walker| walker.run_code(&command, false, ""))?;
        }
        if program == "ln" {
            self.note_link(args)?;
        }
        if program == "find" {
            let find = Find::parse(args);
            let found: Vec<_> = find.found().collect();
            for command in &find.commands {
                self.apart(|walker| walker.call_for_each(command, "{}", &found, &inner))?;
            }
        }
        self.output(index, program, args, setting.input)
    }

    /// What an ordinary program prints, and what it leaves in files.
    fn output(
        &mut self,
        index: usize,
        program: &str,
        args: &[String],
        input: &str,
    ) -> Step<String> {
        let touches = self.script.invocations[index].touches.clone();
        let (written, named): (Vec<_>, Vec<_>) = touches
            .iter()
            .partition(|touch| matches!(touch.usage, Usage::Overwrite | Usage::Append));
        let mut read = String::new();
        for file in &named {
            read += &self.contents(&file.path)?.unwrap_or_else(|| HOLE.to_string());
        }
        if named.is_empty()
            || !listed("cat cp mv base64", program)
            || args.iter().any(|arg| arg == "-")
        {
            read.insert_str(0, input);
        }
        let printed =
            output::printed(program, args, &read, &self.state.value(CWD), &mut self.budget)?;
        for file in written {
            self.write(file, if listed("cp mv", program) { &read } else { &printed })?;
        }
        Ok(printed)
    }
}

/// The program's name, seeing through wildcards and variables that may be empty.
fn identify(spelling: &str) -> String {
    let name = path::file_name(spelling);
    let known = name.replace(HOLE, "");
    let hidden = || WORTH_HIDING.split(' ').find(|program| path::matches(&known, program));
    match name.contains(GLOBS).then(hidden).flatten() {
        Some(program) if !path::selects_all(name) => program.to_owned(),
        _ => program_name(if known.is_empty() { name } else { &known }),
    }
}
