//! Comparing paths as a file system that ignores letter case or Unicode form would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// How many entries of a directory are tried for one that has a letter in its name.
const MAX_PROBED_ENTRIES: usize = 64;

/// Whether `path` is `place` or lies beneath it. Two names that differ in letter case are the
/// same if `ignores_case` says so of their directory. Those that differ in Unicode form always are.
pub(super) fn is_within(path: &Path, place: &Path, ignores_case: impl Fn(&Path) -> bool) -> bool {
    // This runs for every file and place, and nearly always ends at an early byte.
    let bytes = path.as_os_str().as_bytes().iter().zip(place.as_os_str().as_bytes());
    let mut differing = bytes.filter(|(a, b)| !a.eq_ignore_ascii_case(b));
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric();
    if differing.next().is_some_and(|(a, b)| is_plain(a) && is_plain(b)) {
        return false;
    }
    let mut given = names(path);
    if path.has_root() != place.has_root()
        || !names(place).all(|name| given.next().is_some_and(|given| is_alike(given, name)))
    {
        return false;
    }
    let mut dir = PathBuf::from("/");
    names(path).zip(names(place)).all(|(given, name)| {
        let is_same = given == name
            || String::from_utf8_lossy(given).nfd().eq(String::from_utf8_lossy(name).nfd())
            || ignores_case(&dir);
        dir.push(OsStr::from_bytes(name));
        is_same
    })
}

/// Whether two names differ at most in letter case and Unicode form.
pub(super) fn is_alike(a: &[u8], b: &[u8]) -> bool {
    a.eq_ignore_ascii_case(b)
        || (!(a.is_ascii() && b.is_ascii())
            && matches!((str::from_utf8(a), str::from_utf8(b)), (Ok(a), Ok(b)) if fold(a) == fold(b)))
}

/// Going through upper case also joins such pairs as `ß` and `ss`, as file systems do.
pub(super) fn fold(name: &str) -> String {
    let upper = name.nfd().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase).nfd().collect()
}

/// Looks one entry of `dir` up under another case. Without an entry to try, the answer is yes.
/// A directory that does not exist yet will be like the nearest one that does.
pub(super) fn ignores_case(dir: &Path) -> bool {
    let Some(dir) = dir.ancestors().find(|dir| dir.is_dir()) else { return true };
    let probe = |entry: std::fs::DirEntry| {
        let name = entry.file_name();
        let other = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
        let other = other.into_iter().find(|other| *other != name)?;
        let found = dir.join(other).symlink_metadata();
        // An entry that has gone meanwhile proves nothing.
        let own = entry.metadata().ok()?;
        Some(found.is_ok_and(|found| found.ino() == own.ino()))
    };
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries.take(MAX_PROBED_ENTRIES).find_map(probe).unwrap_or(true)
}

fn names(path: &Path) -> impl Iterator<Item = &[u8]> {
    let names = path.as_os_str().as_bytes().split(|byte| *byte == b'/');
    names.filter(|name| !matches!(*name, b"" | b"."))
}
