//! The Python modules and packages that may lie beside a body.

use std::fs;
use std::path::Path;

use super::{BIRTH_PY, BODY_PY, FIXTURES, MAX_DEPTH};

/// Directories that are never a package: the host keeps the first three, and tools make the rest.
const NOT_PACKAGES: [&str; 9] = [
    FIXTURES,
    "versions",
    "withdrawn",
    "typings",
    "target",
    "venv",
    "node_modules",
    "__pycache__",
    "__pypackages__",
];
/// What marks a directory as an environment of installed packages.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];

/// Whether `name` is the path of a module, such as `util.py` or `report/tables.py`.
pub(crate) fn is_module(name: &str) -> bool {
    let Some(path) = name.strip_suffix(".py") else { return false };
    // Compared without case, since the file system may do so.
    let is_own = match path.split_once('/') {
        Some((package, _)) => is_package(package),
        None => ![BODY_PY, BIRTH_PY, "__main__.py"].iter().any(|it| it.eq_ignore_ascii_case(name)),
    };
    is_own && path.split('/').all(is_identifier) && path.split('/').count() <= MAX_DEPTH
}

/// Whether an entry of a neuron's directory could be a package.
pub(super) fn is_package(entry: &str) -> bool {
    is_identifier(entry) && !NOT_PACKAGES.iter().any(|name| name.eq_ignore_ascii_case(entry))
}

pub(crate) fn is_identifier(name: &str) -> bool {
    (1..=250).contains(&name.len())
        && !name.starts_with(char::is_numeric)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The modules in `dir` that are, or lie beneath, its entries that `wanted` accepts.
///
/// Links and unreadable directories are left alone, like any file that is no part of a neuron.
pub(crate) fn find(dir: &Path, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(prefix) = pending.pop() {
        for entry in fs::read_dir(dir.join(&prefix)).into_iter().flatten().flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                continue;
            };
            if prefix.is_empty() && !wanted(&name) {
                continue;
            }
            let name = format!("{prefix}{name}");
            if kind.is_file() && is_module(&name) {
                found.push(name);
            } else if kind.is_dir()
                && is_module(&format!("{name}/__init__.py"))
                && !ENVIRONMENT_MARKS.iter().any(|mark| entry.path().join(mark).exists())
            {
                pending.push(name + "/");
            }
        }
    }
    found
}
