//! Reads a bundle's files from a directory, refusing what is too large before reading it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::{
    BIRTH_YAML, BODY_JS, BODY_PY, BODY_TS, BODY_WASM, DERIVED, FIXTURES, MANIFEST,
    MAX_SOURCE_BYTES, NAMED_FILES, README, check_file_name, javascript, modules,
};
use crate::{Error, LOCK, Result};

const MAX_TOTAL_BYTES: u64 = 128 << 20;
const MAX_FILES: usize = 10_000;

/// What file managers leave in a directory that someone has looked at.
const LITTER: [&str; 2] = [".DS_Store", "Thumbs.db"];

pub(super) type Files = Vec<(String, Vec<u8>)>;

/// The files that have a fixed name, and the fixtures.
pub(super) fn named_files(dir: &Path, budget: &mut Budget) -> Result<Files> {
    if !dir.is_dir() {
        return Err(Error::not_found(format!("there is no directory `{}`", dir.display()))
            .hint("give the directory that holds manifest.yaml"));
    }
    let mut pending: Vec<String> =
        NAMED_FILES.into_iter().chain([README, FIXTURES]).map(str::to_owned).collect();
    if !is_javascript(dir) {
        pending.retain(|name| name != BODY_JS && name != BODY_TS);
    }
    let mut files = Vec::new();
    while let Some(name) = pending.pop() {
        let path = dir.join(&name);
        let unreadable = |cause| unreadable(&path, &cause);
        let metadata = match fs::symlink_metadata(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            found => found.map_err(unreadable)?,
        };
        if metadata.is_dir() && name.starts_with(FIXTURES) {
            budget.spend(&name, 0)?;
            for entry in fs::read_dir(&path).map_err(unreadable)? {
                let child =
                    entry.map_err(unreadable)?.file_name().into_string().map_err(|child| {
                        Error::manifest(format!(
                            "the name of `{}` is not UTF-8",
                            path.join(child).display()
                        ))
                    })?;
                if !LITTER.contains(&child.as_str()) {
                    let child = format!("{name}/{child}");
                    check_file_name(&child)?;
                    pending.push(child);
                }
            }
        } else if metadata.is_file() {
            let bytes = file(dir, &name, budget)?;
            files.push((name, bytes));
        } else if name != README {
            // A link could carry any of the operator's files into a birth test.
            return Err(Error::manifest(format!("`{}` is not a regular file", path.display()))
                .hint("put the file itself there, not a link"));
        }
    }
    Ok(files)
}

/// A `body.js` beside another kind of body is its author's own, such as a component's source.
fn is_javascript(dir: &Path) -> bool {
    ![BODY_PY, BODY_WASM].iter().any(|name| dir.join(name).exists())
}

/// The modules beside a body. Those beside a component are its author's own tools.
pub(super) fn modules(dir: &Path, budget: &mut Budget) -> Result<Files> {
    let names = match dir.join(BODY_PY).exists() {
        true => modules::find(dir, |_| true),
        false if is_javascript(dir) => javascript::find(dir),
        false => Vec::new(),
    };
    let read = |name: String| file(dir, &name, budget).map(|bytes| (name, bytes));
    names.into_iter().map(read).collect()
}

/// Reads a file that is known to be a regular one.
pub(crate) fn file(dir: &Path, name: &str, budget: &mut Budget) -> Result<Vec<u8>> {
    let path = dir.join(name);
    let unreadable = |cause| unreadable(&path, &cause);
    let file = File::open(&path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    budget.spend(name, length)?;
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::host(format!("cannot read `{}`: {cause}", path.display()))
}

/// Counts files against the limits of a bundle.
#[derive(Default)]
pub(crate) struct Budget {
    files: usize,
    bytes: u64,
}

impl Budget {
    pub(super) fn spend(&mut self, name: &str, bytes: u64) -> Result<()> {
        let most: u64 = match name {
            MANIFEST | DERIVED | LOCK => 1 << 20,
            BIRTH_YAML | README | BODY_JS | BODY_TS => MAX_SOURCE_BYTES,
            _ if name.ends_with(".py") && !name.starts_with("fixtures/") => MAX_SOURCE_BYTES,
            _ if javascript::is_module(name) => MAX_SOURCE_BYTES,
            _ => 64 << 20,
        };
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        let fault = if bytes > most {
            format!("`{name}` is too large: {bytes} bytes, and the limit is {} MiB", most >> 20)
        } else if self.bytes > MAX_TOTAL_BYTES {
            format!(
                "with `{name}` the neuron is too large: the limit is {} MiB in all",
                MAX_TOTAL_BYTES >> 20
            )
        } else if self.files > MAX_FILES {
            format!("the neuron has too many files: the limit is {MAX_FILES}")
        } else {
            return Ok(());
        };
        Err(Error::manifest(fault))
    }
}
