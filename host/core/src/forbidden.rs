//! The forbidden paths, which no manifest, rule or approval opens.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// On macOS, `/etc` and `/var` are links into `/private`.
const SYSTEM_PLACES: [&str; 8] = [
    "/etc",
    "/proc",
    "/sys",
    "/dev",
    "/boot",
    "/var/backups",
    "/private/etc",
    "/private/var/backups",
];

const ROOT_HOME: &str = "/root";

/// The one list of forbidden places. It compares real paths, component by component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForbiddenPaths {
    home: PathBuf,
    places: Vec<(PathBuf, Origin)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Host,
    System,
    /// Another user's home, beneath which this user's may lie.
    RootHome,
    Policy,
}

impl ForbiddenPaths {
    /// Folders that hold credentials, wherever they are.
    pub const CREDENTIAL_FOLDERS: [&str; 3] = [".ssh", ".gnupg", ".aws"];

    /// The fixed places, with the host's own files and what the policy adds. All are real paths.
    pub fn new(
        home: impl Into<PathBuf>,
        host_paths: impl IntoIterator<Item = PathBuf>,
        extra: impl IntoIterator<Item = PathBuf>,
    ) -> Self {
        let home = home.into();
        let root_home =
            (home != Path::new(ROOT_HOME)).then(|| (ROOT_HOME.into(), Origin::RootHome));
        let places = (host_paths.into_iter().map(|path| (path, Origin::Host)))
            .chain(SYSTEM_PLACES.map(|path| (path.into(), Origin::System)))
            .chain(root_home)
            .chain(extra.into_iter().map(|path| (path, Origin::Policy)))
            .map(|(path, origin)| (path.components().collect(), origin))
            .collect();
        Self { home, places }
    }

    /// The rule that forbids `path`, if one does.
    pub fn forbids(&self, path: &Path) -> Option<String> {
        self.rule(path, |_| true)
    }

    /// As [`ForbiddenPaths::forbids`], for the host's own files and credential folders alone.
    pub fn forbids_own(&self, path: &Path) -> Option<String> {
        self.rule(path, |origin| origin == Origin::Host)
    }

    /// Whether a listed place is `dir` or lies beneath it. Credential folders can be anywhere,
    /// so finding those takes a walk with [`ForbiddenPaths::is_credential_folder`].
    pub fn shelters(&self, dir: &Path) -> bool {
        self.places().any(|place| place.starts_with(dir))
    }

    /// The listed places: all but the credential folders.
    pub fn places(&self) -> impl Iterator<Item = &Path> {
        self.places.iter().map(|(place, _)| place.as_path())
    }

    /// The host's own files.
    pub fn own_places(&self) -> impl Iterator<Item = &Path> {
        self.places
            .iter()
            .filter(|(_, origin)| *origin == Origin::Host)
            .map(|(place, _)| place.as_path())
    }

    /// The user's home.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Whether a file name is forbidden everywhere, in any letter case.
    pub fn is_credential_folder(name: &OsStr) -> bool {
        Self::CREDENTIAL_FOLDERS.iter().any(|folder| name.eq_ignore_ascii_case(folder))
    }

    fn rule(&self, path: &Path, applies: impl Fn(Origin) -> bool) -> Option<String> {
        // On bytes, since parsing components would be most of a decision's cost.
        let bytes = path.as_os_str().as_bytes();
        let mut is_normal = true;
        for name in bytes.strip_prefix(b"/").unwrap_or(bytes).split(|byte| *byte == b'/') {
            if Self::is_credential_folder(OsStr::from_bytes(name)) {
                return Some(format!("`{}` folders hold credentials", name.escape_ascii()));
            }
            is_normal &= !matches!(name, b"" | b".");
        }
        let path = if is_normal { path.into() } else { Cow::Owned(path.components().collect()) };
        let at_home = || self.home.starts_with(ROOT_HOME) && path.starts_with(&self.home);
        let (place, origin) = self.places.iter().find(|(place, origin)| {
            applies(*origin)
                && is_within(&path, place)
                && !(*origin == Origin::RootHome && at_home())
        })?;
        let why = match origin {
            Origin::Host => "holds the host's own files or credentials",
            Origin::System | Origin::RootHome => "belongs to the system",
            Origin::Policy => "is on the policy's `forbidden` list",
        };
        Some(format!("`{}` {why}", place.display()))
    }
}

/// `Path::starts_with` for normalised paths, at a tenth of the cost: it runs for every file.
fn is_within(path: &Path, place: &Path) -> bool {
    let place = place.as_os_str().as_encoded_bytes();
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(place);
    rest.is_some_and(|rest| place.ends_with(b"/") || matches!(rest, [] | [b'/', ..]))
}
