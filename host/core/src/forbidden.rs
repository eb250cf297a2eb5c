//! The forbidden paths, which no manifest, rule or approval opens.

mod spelling;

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
        self.places().any(|place| Self::covers(dir, place))
    }

    /// Whether `path` is `place` or lies beneath it, also under another spelling that the file
    /// system takes for the same name. It looks at the disk only on such a near match.
    ///
    /// In doubt it says yes, so use it for what denies and never for what allows.
    pub fn covers(place: &Path, path: &Path) -> bool {
        spelling::is_within(path, place, spelling::ignores_case)
    }

    /// As [`ForbiddenPaths::covers`], with no look at the disk: letter case never matters.
    pub fn may_cover(place: &Path, path: &Path) -> bool {
        spelling::is_within(path, place, |_| true)
    }

    /// Whether any directory on the way to `path` ignores letter case, or may do so.
    pub fn ignores_case(path: &Path) -> bool {
        path.ancestors().skip(1).filter(|dir| dir.is_dir()).any(spelling::ignores_case)
    }

    /// The spelling that a name shares with all that differ from it only in case or Unicode form.
    pub fn fold_case(name: &str) -> String {
        spelling::fold(name)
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
        let is_named = |folder: &&str| spelling::is_alike(name.as_bytes(), folder.as_bytes());
        name.as_bytes().starts_with(b".") && Self::CREDENTIAL_FOLDERS.iter().any(is_named)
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
                && Self::covers(place, &path)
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
