//! The shell commands in a tool's arguments. Only this module knows whether the shell judge, the
//! cargo feature `shell`, is built in.

#[cfg(feature = "shell")]
mod judged;
#[cfg(not(feature = "shell"))]
mod unjudged;

#[cfg(feature = "shell")]
pub(crate) use judged::{Command, Commands, program_name};
#[cfg(not(feature = "shell"))]
pub(crate) use unjudged::{Command, Commands, program_name};

use crate::rules::pattern::Pattern;

/// What a rule's `command` asks for. Each list that is not empty must be met.
#[derive(Debug)]
#[cfg_attr(not(feature = "shell"), expect(dead_code, reason = "there is no command to match"))]
pub(crate) struct CommandMatch {
    pub programs: Vec<Pattern>,
    pub args_all_of: Vec<CommandArg>,
    pub args_any_of: Vec<CommandArg>,
    pub pipes_into: Vec<Pattern>,
}

/// An entry of `args_all_of` or `args_any_of`.
#[derive(Debug)]
#[cfg_attr(not(feature = "shell"), expect(dead_code, reason = "there is no command to match"))]
pub(crate) struct CommandArg {
    pub text: String,
    /// The entry as a glob, as written and with its directories resolved.
    pub globs: Vec<Pattern>,
}

/// One call of a tool that runs outside the sandbox.
#[cfg_attr(not(feature = "shell"), expect(dead_code, reason = "only the judge reads all of it"))]
pub(crate) struct ToolCall<'a> {
    pub tool: &'a str,
    /// The JSON text of each command, with the key that holds it.
    pub commands: &'a [(&'static str, &'a str)],
    /// The real paths that it works on, apart from its working directory.
    pub operands: &'a [&'a std::path::Path],
    pub cwd: Option<&'a std::path::Path>,
}
