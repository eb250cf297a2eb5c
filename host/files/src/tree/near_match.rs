//! Finding the name that a missing one was probably meant to be.
//!
//! Names that look the same can differ in Unicode form, or in their kind of space, as those of
//! macOS screenshots do.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::{Found, Tree};
use crate::overlay::Spot;
use crate::path;

/// The most entries that one call reads for the sake of hints.
const MAX_SEARCHED_ENTRIES: usize = 20_000;

#[derive(Default)]
pub(super) struct NearMatches {
    /// For each directory searched, its names that can have a near match, by their appearance.
    dirs: HashMap<String, HashMap<String, String>>,
    searched: usize,
}

impl Tree {
    /// An existing path that looks like the first missing one on the way to `missing`.
    pub fn near_match(&mut self, missing: &str) -> Option<String> {
        if !can_be_mistaken(missing) {
            return None;
        }
        let first = (std::iter::once(missing).chain(path::ancestors(missing)))
            .take_while(|path| matches!(self.lookup(path), Ok(Found::Missing)))
            .last()?;
        let (dir, name) = path::split(first);
        let Spot::Disk(origin) = self.overlay.locate(dir) else { return None };
        let NearMatches { dirs, searched } = &mut self.near_matches;
        if can_be_mistaken(name) && !dirs.contains_key(&*origin) && *searched < MAX_SEARCHED_ENTRIES
        {
            let entries = self.disk.dir(&origin).ok()?.entries().ok()?.map_while(Result::ok);
            let entries =
                entries.take(MAX_SEARCHED_ENTRIES - *searched).inspect(|_| *searched += 1);
            let names = entries.map(|entry| entry.name).filter(|name| can_be_mistaken(name));
            dirs.insert(origin.to_string(), names.map(|name| (appearance(&name), name)).collect());
        }
        let near = path::join(dir, dirs.get(&*origin)?.get(&appearance(name))?);
        self.lookup(&near).is_ok_and(|found| found.kind().is_some()).then_some(near)
    }
}

fn can_be_mistaken(name: &str) -> bool {
    !name.is_ascii() || name.contains(' ')
}

fn appearance(name: &str) -> String {
    name.nfd().map(|c| if c.is_whitespace() { ' ' } else { c }).collect()
}
