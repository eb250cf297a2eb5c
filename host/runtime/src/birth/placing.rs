//! Spells a recorded call's paths so that its test passes in any workspace.
//!
//! WASI gives each path in full, so a recording does not say whether the neuron started from
//! its working directory, which is another one in a test.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use neuron_core::Result;
use neuron_core::birth::BirthTest;
use neuron_files::Scratch;
use neuron_sandbox::{Tape, Taping};

use super::Bench;

/// Moves each of the test's files to where the neuron looks for it. A trial run, with the files
/// under both working directories, shows where that is.
pub(super) async fn place_files(
    bench: &Bench<'_>,
    test: &mut BirthTest,
    tape: &Tape,
) -> Result<()> {
    let relative = |path: &String| {
        let rest = tape.beneath_cwd(path).filter(|rest| !rest.is_empty())?;
        let slash = if path.ends_with('/') { "/" } else { "" };
        Some((path.clone(), format!("{}{slash}", literal(rest))))
    };
    let movable: Vec<_> = test.files.keys().filter_map(relative).collect();
    let anchors = &bench.host.0.anchors;
    if !movable.is_empty() {
        let mut trial = test.clone();
        for (absolute, relative) in &movable {
            trial.files.entry(relative.clone()).or_insert_with(|| test.files[absolute].clone());
        }
        let (scratch, logs) = (Scratch::new(anchors)?, &mut Vec::new());
        let after = Box::pin(bench.perform(&trial, &scratch, Taping::Record, logs)).await?;
        let used =
            after.tape.iter().flat_map(|it| it.files_read().into_keys().chain(it.directories()));
        let used: BTreeSet<_> = used.map(PathBuf::from).collect();
        for (absolute, relative) in movable {
            let moved = Path::new(anchors.cwd()).join(&relative);
            if used.contains(&moved) {
                test.files.insert(relative.clone(), trial.files[&relative].clone());
                if moved == Path::new(&absolute) || !used.contains(Path::new(&absolute)) {
                    test.files.remove(&absolute);
                }
            }
        }
    }
    let files = std::mem::take(&mut test.files).into_iter();
    test.files = files.map(|(path, file)| (from_home(path, anchors.home(), tape), file)).collect();
    Ok(())
}

/// A path that the test's own run wrote, as the test names it.
pub(super) fn portable(path: String, home: &str, tape: &Tape) -> String {
    match tape.beneath_cwd(&path) {
        Some(rest) if tape.cwd().is_some_and(|cwd| !tape.input().contains(cwd)) => literal(rest),
        _ => from_home(path, home, tape),
    }
}

/// Writes a path under the home directory with `~`, unless the input spells that directory out.
fn from_home(path: String, home: &str, tape: &Tape) -> String {
    match path.strip_prefix(home) {
        Some(rest) if rest.starts_with('/') && !tape.input().contains(home) => format!("~{rest}"),
        _ => path,
    }
}

/// Keeps a file that is named `~` from being taken for the home directory.
fn literal(relative: &str) -> String {
    if relative.starts_with('~') { format!("./{relative}") } else { relative.to_owned() }
}
