//! Finds the modules beside a script that it imports, so that they run, and are shown, with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::bundle::{modules, read};
use crate::{Result, text};

/// The modules in `dir` that `source` imports, directly or through one another, by path.
///
/// This reads lines, not Python: a line of a docstring that looks like an import brings in a
/// module that never runs, and that is harmless.
pub(super) fn imported(dir: &Path, source: &[u8]) -> Result<BTreeMap<String, Vec<u8>>> {
    let (mut found, mut sought) = (BTreeMap::new(), BTreeSet::new());
    let mut budget = read::Budget::default();
    let mut names = imports(source);
    while !names.is_empty() {
        let is_named = |entry: &str| names.contains(entry.strip_suffix(".py").unwrap_or(entry));
        let mut further = BTreeSet::new();
        for module in modules::find(dir, is_named) {
            let bytes = read::file(dir, &module, &mut budget)?;
            further.extend(imports(&bytes));
            found.insert(module, bytes);
        }
        sought.append(&mut names);
        names = &further - &sought;
    }
    Ok(found)
}

/// The top-level names in the lines that start with `import` or `from`.
fn imports(source: &[u8]) -> BTreeSet<String> {
    let source = text::source(source);
    let mut names = BTreeSet::new();
    for statement in source.split(['\n', '\r', ';', ':']).map(str::trim_start) {
        let listed = match statement.split_once(char::is_whitespace) {
            Some(("import", listed)) => listed,
            Some(("from", rest)) => rest.split_once(" import").map_or("", |(module, _)| module),
            _ => continue,
        };
        let first_words = listed.split(',').filter_map(|it| it.trim().split([' ', '.']).next());
        names.extend(first_words.filter(|it| modules::is_identifier(it)).map(str::to_owned));
    }
    names
}
