//! Starts a WASI program's relative paths in the caller's directory.
//!
//! The C library of such a program takes `/` for its working directory, so `a/b` and `/a/b` reach
//! the host as the same text. That text is taken as absolute if it begins like an absolute path
//! that the program was told of, and otherwise as relative. The guess grants nothing: the view
//! judges the path that comes of it.

use std::collections::BTreeSet;

use neuron_core::{CommandLine, Error, ErrorClass, Result, text};
use neuron_files::TEMP_DIR;

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/random", "/dev/urandom", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

pub(crate) struct PathGuesser {
    cwd: String,
    /// Of the absolute paths that the program is sure to use.
    known: Beginnings,
    /// Of its arguments and variables that look like absolute paths, but could be patterns.
    mentioned: Beginnings,
    /// First names of those paths that the program has also met in its working directory.
    local: BTreeSet<String>,
}

/// The first two names of some paths. The second is empty if a path has only one.
struct Beginnings(BTreeSet<(String, String)>);

impl Beginnings {
    fn of<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let names = paths.filter(|path| path.starts_with('/')).map(first_names);
        Self(names.map(|(first, second)| (first.to_owned(), second.to_owned())).collect())
    }

    fn has(&self, first: &str, second: &str) -> bool {
        self.0.contains(&(first.to_owned(), second.to_owned()))
    }

    fn has_first(&self, name: &str) -> bool {
        let mut from_there = self.0.range((name.to_owned(), String::new())..);
        from_there.next().is_some_and(|(first, _)| first == name)
    }

    /// Whether a path that begins so is one of these, or lies above or beneath one.
    fn meets(&self, first: &str, second: &str) -> bool {
        self.has(first, second)
            || self.has(first, "")
            || (second.is_empty() && self.has_first(first))
    }
}

fn first_names(path: &str) -> (&str, &str) {
    let mut names = path.split('/').filter(|name| !name.is_empty());
    (names.next().unwrap_or_default(), names.next().unwrap_or_default())
}

fn first_local_names(path: &str) -> Option<(&str, &str)> {
    (!path.starts_with('/')).then(|| first_names(path.trim_start_matches("./")))
}

impl PathGuesser {
    /// Fails if a relative path of the input would be taken for an absolute one.
    pub(crate) fn new(cwd: String, home: &str, line: &CommandLine) -> Result<Self> {
        let declared = line.paths.iter().map(String::as_str);
        let known = [cwd.as_str(), home, TEMP_DIR].into_iter().chain(DEVICES).chain(declared);
        let known = Beginnings::of(known);

        let arguments = line.arguments.iter().skip(1).map(|it| match it.split_once('=') {
            Some((option, value)) if !option.contains('/') => value,
            _ => it,
        });
        let words = arguments.chain(line.variables.iter().map(|(_, value)| value.as_str()));
        let relative = words.clone().filter_map(first_local_names).map(|(first, _)| first);
        let relative = BTreeSet::from_iter(relative);
        let mentioned = Beginnings::of(words.filter(|it| !relative.contains(first_names(it).0)));

        let mut guesser = Self { cwd, known, mentioned, local: BTreeSet::new() };
        for path in &line.paths {
            let Some((first, second)) = first_local_names(path) else { continue };
            if !second.is_empty() && guesser.known.has(first, second) && guesser.cwd != "/" {
                let path = text::excerpt(path, 512);
                let message = format!("the program would take `{path}` for an absolute path");
                return Err(Error::new(ErrorClass::InputSchema, message).hint("spell it in full"));
            }
            guesser.note_local(first);
        }
        Ok(guesser)
    }

    /// Notes the names that the program is about to be shown in `dir`.
    pub(super) fn note_listing<'a>(&mut self, dir: &str, names: impl Iterator<Item = &'a str>) {
        if dir == self.cwd {
            names.for_each(|name| self.note_local(name));
        }
    }

    fn note_local(&mut self, name: &str) {
        if self.known.has_first(name) || self.mentioned.has_first(name) {
            self.local.insert(name.to_owned());
        }
    }

    /// The directory in which `path` starts.
    pub(super) fn start_of(&self, path: &str) -> &str {
        let (first, second) = first_names(path);
        let is_certain = !second.is_empty() && self.known.has(first, second);
        let is_likely = self.known.meets(first, second) || self.mentioned.meets(first, second);
        if is_certain || (is_likely && !self.local.contains(first)) { "/" } else { &self.cwd }
    }
}
