//! Commands are only ever judged here, as text. None is run.

mod arguments;
mod limits;
mod reduction;
mod verdicts;

use std::path::Path;

use neuron_core::{ForbiddenPaths, Result};
use neuron_shell::{Context, Script, analyze};

const HOME: &str = "/home/dev";

fn try_script(command: &str) -> Result<Script> {
    analyze(command, &Context { home: Path::new(HOME), cwd: Some(Path::new("/home/dev/project")) })
}

fn script(command: &str) -> Script {
    try_script(command).unwrap_or_else(|error| panic!("{command:.200}: {error}"))
}

fn forbidden_paths() -> ForbiddenPaths {
    let own = [
        ".config/neuron-host",
        ".config/neuron-host/neuron.key",
        ".cache/neuron-host",
        ".local/share/neuron-host/policy.yaml",
        ".local/share/neuron-host/state",
        ".local/share/neuron-host/neurons",
    ];
    ForbiddenPaths::new(HOME, own.map(|path| Path::new(HOME).join(path)), [])
}

/// Each command of a table, with the label above it.
fn table(text: &'static str) -> Vec<(&'static str, String)> {
    let sections = text.split("\n## ").skip(1).filter_map(|section| section.split_once('\n'));
    let rows = sections
        .flat_map(|(label, rows)| rows.lines().map(move |row| (label, row.replace('⏎', "\n"))));
    rows.filter(|(_, command)| !command.is_empty()).collect()
}

fn destructive() -> Vec<(&'static str, String)> {
    table(include_str!("commands/destructive.txt"))
}

fn everyday() -> Vec<(&'static str, String)> {
    table(include_str!("commands/everyday.txt"))
}
