//! Recognising forbidden places by device and inode, since hard links, bind mounts and file systems
//! that ignore letter case give them other names.

mod index;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, fs, io};

use neuron_core::ForbiddenPaths;

use self::index::Search;
use crate::anchors::Anchors;
use crate::limits::MAX_FORBIDDEN_ENTRIES;
use crate::metadata::FileKind;
use crate::pace::Pace;
use crate::path;
use crate::stamp::Stamp;

/// Left out of the search: a whole home is too large, and this one may contain the user's own.
const ROOT_HOME: &str = "/root";

/// An entry is, or may be, a forbidden one.
#[derive(Debug)]
pub(crate) enum Alias {
    Certain,
    Possible,
}

impl fmt::Display for Alias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Certain => f.write_str("it is another name for a forbidden file"),
            Self::Possible => write!(
                f,
                "it has other hard links, and the forbidden places hold too many entries (over \
                 {MAX_FORBIDDEN_ENTRIES}) to tell whether one of them is there"
            ),
        }
    }
}

impl std::error::Error for Alias {}

struct Place {
    path: String,
    on_machine: PathBuf,
    identity: (u64, u64),
}

#[derive(Default)]
pub(crate) struct Identities {
    /// Until the first check: a call that only calls others should not pay for finding the places.
    unread: Option<(Arc<ForbiddenPaths>, Anchors)>,
    places: Vec<Place>,
    /// By device, from the first hard-linked file that the call meets there.
    searches: HashMap<u64, Search>,
}

impl Identities {
    pub fn of(forbidden: Arc<ForbiddenPaths>, anchors: Anchors) -> Self {
        Self { unread: Some((forbidden, anchors)), ..Self::default() }
    }

    fn find_places(forbidden: &ForbiddenPaths, anchors: &Anchors) -> Vec<Place> {
        let find = |path: String| {
            let on_machine = anchors.on_machine(&path);
            let metadata = fs::metadata(&on_machine).ok()?;
            Some(Place { path, on_machine, identity: (metadata.dev(), metadata.ino()) })
        };
        let home = path::to_text(forbidden.home());
        let credentials = ForbiddenPaths::CREDENTIAL_FOLDERS.map(|name| path::join(&home, name));
        // `/root` may be a link to the user's home, which is not forbidden.
        let home = find(home).map(|home| home.identity);
        (forbidden.places().map(path::to_text).chain(credentials))
            .filter_map(find)
            .filter(|place| Some(place.identity) != home)
            .collect()
    }

    /// Refuses an entry that is forbidden under another name. The view judges its own name.
    pub fn check(&mut self, path: &str, stamp: &Stamp, pace: Pace) -> io::Result<()> {
        if let Some((forbidden, anchors)) = self.unread.take() {
            self.places = Self::find_places(&forbidden, &anchors);
        }
        let renamed = |place: &Place| place.identity == stamp.identity() && place.path != path;
        if self.places.iter().any(renamed) {
            return Err(io::Error::other(Alias::Certain));
        }
        if stamp.kind() != FileKind::File || stamp.links <= 1 {
            return Ok(());
        }
        let Self { places, searches, .. } = self;
        let search = searches.entry(stamp.device).or_insert_with(|| {
            let roots = (places.iter())
                .filter(|place| place.identity.0 == stamp.device && place.path != ROOT_HOME);
            Search::begin(stamp.device, roots.map(|place| place.on_machine.clone()).collect())
        });
        search.find(stamp.inode, pace)?.map_or(Ok(()), |alias| Err(io::Error::other(alias)))
    }
}
