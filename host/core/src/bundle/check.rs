//! Which files a bundle may hold.

use std::collections::BTreeMap;
use std::path::Path;

use super::modules::is_module;
use super::read::Budget;
use super::{
    BIRTH_PY, BODY_JS, BODY_PY, BODY_TS, BODY_WASM, DERIVED, FIXTURES, MAX_DEPTH, NAMED_FILES,
    README, javascript,
};
use crate::{Error, Result, text};

/// There is one body, and the modules and tests beside it are in its language.
pub(super) fn check_body(files: &BTreeMap<String, Vec<u8>>) -> Result<()> {
    let all = [BODY_PY, BODY_JS, BODY_TS, BODY_WASM];
    let mut bodies = all.into_iter().filter(|name| files.contains_key(*name));
    let Some(body) = bodies.next() else {
        return Err(Error::manifest(format!(
            "there is no {BODY_PY} or {BODY_WASM}, nor a {BODY_JS} or {BODY_TS}"
        ))
        .hint("for a Rust neuron, run `neuron build`"));
    };
    if let Some(other) = bodies.next() {
        return Err(
            Error::manifest(format!("there is both a {body} and a {other}")).hint("keep one")
        );
    }
    let is_javascript = [BODY_JS, BODY_TS].contains(&body);
    for name in files.keys() {
        let needs = if (is_module(name) && body != BODY_PY) || (name == BIRTH_PY && is_javascript) {
            BODY_PY
        } else if javascript::is_module(name) && !is_javascript {
            "body.js or a body.ts"
        } else {
            continue;
        };
        return Err(Error::manifest(format!("`{name}` needs a {needs}")).hint(match body {
            BODY_WASM => "a component holds all of its own code",
            _ => "write the modules in the body's language, and the tests in birth.yaml",
        }));
    }
    Ok(())
}

pub(super) fn check_files(
    files: &BTreeMap<String, Vec<u8>>,
    check_name: impl Fn(&str) -> Result<()>,
) -> Result<()> {
    let mut budget = Budget::default();
    for (name, bytes) in files {
        check_name(name)?;
        budget.spend(name, bytes.len() as u64)?;
        let mut directories = Path::new(name).ancestors().skip(1).filter_map(Path::to_str);
        if let Some(clash) = directories.find(|dir| files.contains_key(*dir)) {
            return Err(Error::manifest(format!("`{clash}` is both a file and a directory")));
        }
    }
    Ok(())
}

pub(super) fn check_file_name(name: &str) -> Result<()> {
    let is_plain =
        |part: &str| !matches!(part, "" | "." | "..") && part.len() <= 255 && !part.contains('\0');
    let is_fixture = name
        .split_once('/')
        .is_some_and(|(dir, rest)| dir == FIXTURES && rest.split('/').all(is_plain));
    if is_fixture && name.split('/').count() > MAX_DEPTH {
        return Err(Error::manifest(format!("`{name}` is nested more than {MAX_DEPTH} deep")));
    }
    if is_fixture
        || is_module(name)
        || javascript::is_module(name)
        || [README, DERIVED].contains(&name)
        || NAMED_FILES.contains(&name)
    {
        return Ok(());
    }
    Err(Error::manifest(format!("`{}` is not a file of a neuron", text::excerpt(name, 200))).hint(
        text::suggest(name, NAMED_FILES.into_iter().chain([README, "MODULE.py", "fixtures/NAME"])),
    ))
}
