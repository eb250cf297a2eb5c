//! Shell commands reduced to what they run and touch.
//!
//! Everything here is a pure function of text: nothing is run, and no file is looked at.

mod budget;
mod flags;
mod hazards;
mod marks;
mod path;
mod programs;
mod script;
mod syntax;
mod walk;

use std::path::Path;

use neuron_core::{Error, ErrorClass, Result};

pub use budget::{MAX_COMMAND_BYTES, MAX_NESTING};
pub use hazards::{Finding, Hazard};
pub use script::{Invocation, PathUse, Script, program_name};

/// Where a command would run.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// What `~` and `$HOME` are.
    pub home: &'a Path,
    /// Where relative paths start. Without it, they are judged by their own components alone.
    pub cwd: Option<&'a Path>,
}

/// Reduces a bash command to its invocations. An error, of class `policy`, means that it cannot be judged.
pub fn analyze(command: &str, context: &Context<'_>) -> Result<Script> {
    if command.len() > MAX_COMMAND_BYTES {
        return Err(Error::new(
            ErrorClass::Policy,
            format!("the command is longer than {MAX_COMMAND_BYTES} bytes"),
        )
        .hint("put long text in a file"));
    }
    if let Some(c) = command.chars().find(|&c| c == '\0' || marks::is_mark(c)) {
        return Err(Error::new(
            ErrorClass::Policy,
            format!("the command holds U+{:04X}, which is not text", u32::from(c)),
        ));
    }
    let unknown = marks::HOLE.to_string();
    let absolute = |dir: &Path| path::resolve(&unknown, &dir.to_string_lossy());
    let cwd = context.cwd.map_or(unknown.clone(), absolute);
    Ok(walk::walk(command.trim_start_matches('\u{feff}'), &absolute(context.home), &cwd)?)
}
