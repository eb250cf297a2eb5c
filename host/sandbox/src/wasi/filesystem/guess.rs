//! Starts a WASI program's relative paths in the caller's directory.
//!
//! The C library of such a program takes `/` for its working directory, so `a/b` and `/a/b` reach
//! the host as the same text. That text is taken as absolute if it begins like an absolute path
//! that the program was told of, and otherwise as relative. The guess grants nothing: the view
//! judges the path that comes of it.

use std::collections::BTreeSet;

use neuron_core::CommandLine;
use neuron_files::TEMP_DIR;

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/random", "/dev/urandom", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

pub(crate) struct PathGuesser {
    cwd: String,
    /// The first two names of each known absolute path. The second is empty if it has only one.
    known: BTreeSet<(String, String)>,
    /// First names of those paths that the program has also met in its working directory.
    local: BTreeSet<String>,
}

fn first_names(path: &str) -> (&str, &str) {
    let mut names = path.split('/').filter(|name| !name.is_empty());
    (names.next().unwrap_or_default(), names.next().unwrap_or_default())
}

impl PathGuesser {
    pub(crate) fn new(cwd: String, home: &str, line: &CommandLine) -> Self {
        let declared = line.paths.iter().map(String::as_str);
        let known = [cwd.as_str(), home, TEMP_DIR].into_iter().chain(DEVICES).chain(declared);
        let known = known.filter(|path| path.starts_with('/')).map(first_names);
        let known = known.map(|(first, second)| (first.to_owned(), second.to_owned())).collect();
        let mut guesser = Self { cwd, known, local: BTreeSet::new() };
        for path in line.paths.iter().filter(|path| !path.starts_with('/')) {
            guesser.note_local(first_names(path.trim_start_matches("./")).0);
        }
        guesser
    }

    /// Notes the names that the program is about to be shown in `dir`.
    pub(super) fn note_listing<'a>(&mut self, dir: &str, names: impl Iterator<Item = &'a str>) {
        if dir == self.cwd {
            names.for_each(|name| self.note_local(name));
        }
    }

    fn note_local(&mut self, name: &str) {
        if self.is_known_top(name) {
            self.local.insert(name.to_owned());
        }
    }

    fn is_known_top(&self, name: &str) -> bool {
        let mut from_there = self.known.range((name.to_owned(), String::new())..);
        from_there.next().is_some_and(|(first, _)| first == name)
    }

    /// The directory in which `path` starts.
    pub(super) fn start_of(&self, path: &str) -> &str {
        let (first, second) = first_names(path);
        let is_known = |second: &str| self.known.contains(&(first.to_owned(), second.to_owned()));
        let is_absolute = match second {
            "" => self.is_known_top(first) && !self.local.contains(first),
            _ => is_known(second) || (is_known("") && !self.local.contains(first)),
        };
        if is_absolute { "/" } else { &self.cwd }
    }
}
