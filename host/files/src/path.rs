//! Absolute paths as text, and following the links in them.
//!
//! Guests and stored plans speak UTF-8 and file names need not, so each stray byte stands as one
//! private-use character. The mapping is reversible: a name from a listing can always be opened.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use neuron_core::ForbiddenPaths;

use crate::error::Fault;
use crate::limits::{MAX_DEPTH, MAX_LINK_HOPS};

/// Byte `b`, from 0x80 up, stands as this code point plus `b`.
const ESCAPES: u32 = 0x10_FE00;
/// The first byte of every escape in UTF-8.
const ESCAPE_LEAD: u8 = 0xF4;

pub(crate) fn to_text(path: &(impl AsRef<OsStr> + ?Sized)) -> String {
    let bytes = path.as_ref().as_bytes();
    let escape = |byte: u8| char::from_u32(ESCAPES + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().as_bytes().contains(&ESCAPE_LEAD) {
            for c in chunk.valid().chars() {
                match escaped_byte(c) {
                    Some(_) => text.extend(c.encode_utf8(&mut [0; 4]).bytes().filter_map(escape)),
                    None => text.push(c),
                }
            }
        } else {
            text.push_str(chunk.valid());
        }
        text.extend(chunk.invalid().iter().copied().filter_map(escape));
    }
    text
}

pub(crate) fn to_os(text: &str) -> Cow<'_, Path> {
    if !text.as_bytes().contains(&ESCAPE_LEAD) {
        return Cow::Borrowed(Path::new(text));
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match escaped_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Cow::Owned(OsString::from_vec(bytes).into())
}

/// The one spelling of a path that could be written with needless escapes.
pub(crate) fn canonical_text(text: &str) -> Cow<'_, str> {
    match to_os(text) {
        Cow::Borrowed(_) => Cow::Borrowed(text),
        Cow::Owned(path) => Cow::Owned(to_text(&path)),
    }
}

fn escaped_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(ESCAPES)?).ok().filter(|byte| !byte.is_ascii())
}

/// The parent and the last name. The root is its own parent, and has an empty name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    match path.bytes().rposition(|byte| byte == b'/') {
        Some(0) => ("/", &path[1..]),
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => ("/", path),
    }
}

pub(crate) fn parent(path: &str) -> &str {
    split(path).0
}

pub(crate) fn join(dir: &str, name: &str) -> String {
    let mut path = String::with_capacity(dir.len() + 1 + name.len());
    path.push_str(dir);
    push(&mut path, name);
    path
}

pub(crate) fn push(dir: &mut String, name: &str) {
    if !dir.ends_with('/') {
        dir.push('/');
    }
    dir.push_str(name);
}

/// The directories above `path`, nearest first, without the root.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(parent(path)), |dir| Some(parent(dir))).take_while(|dir| *dir != "/")
}

/// Whether `path` is `dir` or lies beneath it, comparing whole names.
pub(crate) fn is_within(path: &str, dir: &str) -> bool {
    path.strip_prefix(dir)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || dir == "/")
}

/// Whether two paths differ only in the letter case or Unicode form of their last names.
pub(crate) fn is_respelling(a: &str, b: &str) -> bool {
    let ((a_dir, a_name), (b_dir, b_name)) = (split(a), split(b));
    a_dir == b_dir
        && a_name != b_name
        && ForbiddenPaths::may_cover(a_name.as_ref(), b_name.as_ref())
}

pub(crate) fn names(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// Where a path leads.
#[derive(Default)]
pub(crate) struct Landing {
    pub path: String,
    /// The links went round in circles or too deep, and `path` is where they were given up.
    pub lost: bool,
    /// The first few places that `..` stepped back out of, which were taken for directories.
    pub left: Vec<String>,
}

impl Landing {
    /// The real path, if the links led to one.
    pub(crate) fn real_path(self) -> Result<PathBuf, Fault> {
        if self.lost {
            return Err(Fault::Invalid("it leads through too many links".into()));
        }
        Ok(to_os(&self.path).into_owned())
    }
}

/// A link that a path leads through.
pub(crate) struct Hop {
    pub target: String,
    /// If a guest wrote the target, how many of its first names spell an anchor.
    pub anchored: Option<usize>,
    /// A guest could have put it in the way of another link, whose other names then prove nothing.
    pub is_movable: bool,
}

/// Who supplied a name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Anchor,
    Link,
    Guest,
}

impl Source {
    fn at(position: usize, anchored: Option<usize>) -> Self {
        match anchored {
            Some(anchored) if position < anchored => Self::Anchor,
            Some(_) => Self::Guest,
            None => Self::Link,
        }
    }
}

/// Resolves `..` and links, one name at a time. What does not exist counts as a directory.
pub(crate) fn follow(
    absolute: &str,
    follow_last: bool,
    mut read_link: impl FnMut(&str) -> Option<String>,
) -> Landing {
    follow_chosen(absolute, 0, follow_last, |path, _| {
        Some(Hop { target: read_link(path)?, anchored: None, is_movable: false })
    })
}

/// As [`follow`], for a guest's path whose first `anchored` names spell an anchor.
///
/// `read_link` is also told whether a guest may have chosen the last name.
pub(crate) fn follow_chosen(
    absolute: &str,
    anchored: usize,
    follow_last: bool,
    mut read_link: impl FnMut(&str, bool) -> Option<Hop>,
) -> Landing {
    let mut ahead: Vec<_> = (names(absolute).enumerate())
        .map(|(position, name)| (Cow::Borrowed(name), Source::at(position, Some(anchored))))
        .collect();
    ahead.reverse();
    let mut path = String::from("/");
    let (mut hops, mut left) = (0, Vec::new());
    while let Some((name, source)) = ahead.pop() {
        if name == ".." {
            left.extend((left.len() < MAX_LINK_HOPS).then(|| path.clone()));
            path.truncate(parent(&path).len());
            continue;
        }
        push(&mut path, &name);
        if hops > MAX_LINK_HOPS || names(&path).count() > MAX_DEPTH {
            return Landing { path, lost: true, left };
        }
        if (follow_last || !ahead.is_empty())
            && let Some(hop) = read_link(&path, source == Source::Guest)
        {
            hops += 1;
            path.truncate(if hop.target.starts_with('/') { 1 } else { parent(&path).len() });
            for (_, source) in &mut ahead {
                if hop.is_movable && *source == Source::Link {
                    *source = Source::Guest;
                }
            }
            let behind = ahead.len();
            ahead.extend(names(&hop.target).enumerate().map(|(position, name)| {
                (Cow::Owned(name.to_owned()), Source::at(position, hop.anchored))
            }));
            ahead[behind..].reverse();
        }
    }
    Landing { path, lost: false, left }
}

/// `absolute` with its `..` folded, as if there were no links.
pub(crate) fn fold(absolute: &str) -> String {
    follow(absolute, false, |_| None).path
}
