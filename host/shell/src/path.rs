//! Paths as marked text: resolved by spelling alone, and matched as the shell matches patterns.

use crate::marks::{ANY, CLASS, GLOBS, HOLES, STAR};

/// The system opens no longer path.
pub(crate) const MAX_PATH_BYTES: usize = 4096;
/// A longer component is not matched as a pattern.
const MAX_PATTERN_BYTES: usize = 128;

pub(crate) fn is_too_long_to_match(component: &str) -> bool {
    component.len() > MAX_PATTERN_BYTES && component.contains(GLOBS)
}

pub(crate) fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

pub(crate) fn file_name(path: &str) -> &str {
    components(path).next_back().unwrap_or(path)
}

/// `path` from `cwd`, without `.` and `..`. It starts with `/`, or with a hole if its start is unknown.
pub(crate) fn resolve(cwd: &str, path: &str) -> String {
    let base = if path.starts_with('/') || path.starts_with(HOLES) { "" } else { cwd };
    let rooted = if base.is_empty() { path } else { base }.starts_with('/');
    let mut parts = Vec::new();
    for part in components(base).chain(components(path)) {
        match (part, parts.as_slice()) {
            ("..", [.., last]) if !str::contains(last, HOLES) && *last != ".." => drop(parts.pop()),
            ("..", []) => {}
            ("root", ["proc", _]) if rooted => parts.clear(),
            ("cwd", ["proc", "self"]) if rooted && cwd.starts_with('/') => {
                parts = components(cwd).collect()
            }
            _ => parts.push(part),
        }
    }
    if rooted { format!("/{}", parts.join("/")) } else { parts.join("/") }
}

/// `text` with a leading `~` or `~user` replaced.
pub(crate) fn expand_tilde(text: &str, home: &str) -> String {
    let Some(rest) = text.strip_prefix('~') else {
        return text.to_owned();
    };
    match rest.split_at(rest.find('/').unwrap_or(rest.len())) {
        (user, tail) if user.is_empty() || user == file_name(home) => format!("{home}{tail}"),
        ("root", tail) => format!("/root{tail}"),
        (user, tail) if user.starts_with(char::is_alphabetic) => format!("/home/{user}{tail}"),
        _ => text.to_owned(),
    }
}

/// Whether one component's `pattern` matches `name`. Case is ignored, as some file systems ignore it.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    if pattern.len() > MAX_PATTERN_BYTES || !pattern.contains(GLOBS) {
        return pattern.eq_ignore_ascii_case(name);
    }
    if name.starts_with('.') && !pattern.starts_with('.') {
        return false;
    }
    let (mut pattern, mut name) = (pattern, name);
    let mut last_star = None;
    loop {
        if let Some(rest) = pattern.strip_prefix(STAR) {
            pattern = rest;
            last_star = Some((rest, name));
            continue;
        }
        let Some(c) = name.chars().next() else {
            return pattern.is_empty();
        };
        if let Some(rest) = match_one(pattern, c) {
            (pattern, name) = (rest, &name[c.len_utf8()..]);
        } else if let Some((after_star, tried)) = last_star {
            (pattern, name) = (after_star, &tried[tried.ceil_char_boundary(1)..]);
            last_star = Some((pattern, name));
        } else {
            return false;
        }
    }
}

/// The rest of `pattern`, if its first element matches `c`.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    let first = pattern.chars().next()?;
    let rest = &pattern[first.len_utf8()..];
    if first != CLASS {
        return (first == ANY || first.eq_ignore_ascii_case(&c)).then_some(rest);
    }
    if let Some((_, rest)) = rest.split_once(":]]") {
        return Some(rest);
    }
    let (class, rest) = rest.split_once(']')?;
    let members: Vec<char> = class.trim_start_matches(['!', '^']).chars().collect();
    let in_range =
        members.windows(3).any(|range| range[1] == '-' && (range[0]..=range[2]).contains(&c));
    ((in_range || members.contains(&c)) != class.starts_with(['!', '^'])).then_some(rest)
}

/// Whether a component selects by no name at all, as `*`, `.*`, `*.*` and `.[!.]*` do.
pub(crate) fn selects_all(pattern: &str) -> bool {
    let mut in_class = false;
    pattern.contains(STAR)
        && pattern.chars().all(|c| {
            let was_in_class = in_class;
            in_class = c == CLASS || (in_class && c != ']');
            was_in_class || matches!(c, STAR | ANY | CLASS | '.')
        })
}

/// Strips trailing wildcards that select everything, since `/usr/*` is as harmful as `/usr`.
pub(crate) fn without_contents(mut pattern: &str) -> &str {
    while let Some((parent, _)) = pattern.rsplit_once('/').filter(|(_, name)| selects_all(name)) {
        pattern = if parent.is_empty() { "/" } else { parent };
    }
    pattern
}

/// Where a path or pattern lies, seen from a place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relation {
    Apart,
    Above,
    Same,
    Beneath,
}

/// A `*` component in `place` stands for any name.
pub(crate) fn relation(pattern: &str, place: &str) -> Relation {
    if !pattern.starts_with('/') {
        return Relation::Apart;
    }
    let (mut patterns, mut names) = (components(pattern), components(place));
    loop {
        match (patterns.next(), names.next()) {
            (Some(pattern), Some(name)) if name == "*" || matches(pattern, name) => {}
            (Some(_), Some(_)) => return Relation::Apart,
            (None, Some(_)) => return Relation::Above,
            (None, None) => return Relation::Same,
            (Some(_), None) => return Relation::Beneath,
        }
    }
}
