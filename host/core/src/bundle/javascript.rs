//! The JavaScript and TypeScript modules that may lie beside a body or a script.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::Path;

use super::modules::is_package;
use super::{BODY_JS, BODY_TS, MAX_DEPTH, read};
use crate::Result;

const EXTENSIONS: [&str; 6] = ["js", "mjs", "cjs", "ts", "mts", "cts"];

/// Whether `name` is the path of a module, such as `util.js` or `lib/date-utils.ts`.
pub(crate) fn is_module(name: &str) -> bool {
    let Some((path, extension)) = name.rsplit_once('.') else { return false };
    let is_plain = |part: &str| {
        (1..=250).contains(&part.len())
            && !part.starts_with('.')
            && part.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    // Compared without case, since the file system may do so.
    let is_own = match path.split_once('/') {
        Some((dir, _)) => is_package(dir),
        None => ![BODY_JS, BODY_TS, "__main__.js", "__main__.ts"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name)),
    };
    EXTENSIONS.contains(&extension)
        && is_own
        && !path.ends_with(".d")
        && path.split('/').all(is_plain)
        && path.split('/').count() <= MAX_DEPTH
}

/// All the modules beneath `dir`. Links and unreadable directories are left alone.
pub(super) fn find(dir: &Path) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(prefix) = pending.pop() {
        for entry in fs::read_dir(dir.join(&prefix)).into_iter().flatten().flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                continue;
            };
            let name = format!("{prefix}{name}");
            if kind.is_file() && is_module(&name) {
                found.push(name);
            } else if kind.is_dir() && is_module(&format!("{name}/index.js")) {
                pending.push(name + "/");
            }
        }
    }
    found
}

/// The modules beneath `dir` that `source` imports, directly or through one another, by path.
///
/// This reads quotes, not JavaScript: an import in a comment brings in a module that never runs,
/// and that is harmless. `dir` must be canonical, so that a link beneath it can be told.
pub(crate) fn imported(dir: &Path, source: &[u8]) -> Result<BTreeMap<String, Vec<u8>>> {
    let (mut found, mut budget) = (BTreeMap::new(), read::Budget::default());
    let mut pending = imports("", source);
    while let Some(wanted) = pending.pop() {
        let is_there = |name: &String| {
            let path = dir.join(name);
            is_module(name) && path.is_file() && path.canonicalize().is_ok_and(|real| real == path)
        };
        let Some(name) = spellings(&wanted).find(is_there) else { continue };
        if let Entry::Vacant(unread) = found.entry(name.clone()) {
            let bytes = read::file(dir, &name, &mut budget)?;
            pending.extend(imports(&name, &bytes));
            unread.insert(bytes);
        }
    }
    Ok(found)
}

/// The files that an import may mean, in the order in which the runtime's `modules.js` tries them.
fn spellings(path: &str) -> impl Iterator<Item = String> {
    let typescript = path.strip_suffix("js").map(|stem| format!("{stem}ts"));
    let completed = ["", ".js", ".ts", "/index.js", "/index.ts"].map(|it| format!("{path}{it}"));
    completed.into_iter().chain(typescript)
}

/// The paths that the relative imports of the module `name` lead to.
fn imports(name: &str, source: &[u8]) -> Vec<String> {
    let source = String::from_utf8_lossy(source);
    let pieces = Vec::from_iter(source.split(['"', '\'', '`']));
    let path_of = |pair: &[&str]| {
        let before = pair[0].trim_end_matches(|c: char| c.is_whitespace() || c == '(');
        let is_import = ["from", "import", "require"].iter().any(|word| before.ends_with(word));
        if !is_import || !pair[1].starts_with('.') {
            return None;
        }
        let mut path = Vec::from_iter(name.split('/'));
        path.pop();
        for part in pair[1].split('/') {
            match part {
                "" | "." => {}
                ".." => _ = path.pop()?,
                _ => path.push(part),
            }
        }
        Some(path.join("/"))
    };
    pieces.windows(2).filter_map(path_of).collect()
}
