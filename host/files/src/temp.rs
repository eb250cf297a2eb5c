//! The private temporary directory that each call has.
//!
//! It exists only in the overlay, under a key that begins with `/` and NUL. No guest can spell
//! that, so no call reaches another's, and no real path is like it.

use crate::overlay::Frame;
use crate::path;

/// Where every call finds its own temporary directory. All of `/dev` is forbidden, so this name
/// hides nothing that a call could have reached.
pub const TEMP_DIR: &str = "/dev/tmp";

const PREFIX: &str = "/\0";

/// Whether a path of the overlay is in some call's private space.
pub(crate) fn contains(key: &str) -> bool {
    key.starts_with(PREFIX)
}

pub(crate) fn root(frame: Frame) -> String {
    format!("{PREFIX}{frame}")
}

/// Where the frame's SQLite journals are kept. The guest cannot name this place.
pub(crate) fn journals(frame: Frame) -> String {
    format!("{PREFIX}{frame}j")
}

/// The overlay's key for a path, if that is in the frame's temporary directory.
pub(crate) fn key(frame: Frame, visible: &str) -> Option<String> {
    path::is_within(visible, TEMP_DIR).then(|| root(frame) + &visible[TEMP_DIR.len()..])
}

/// The path under which a call knows a key.
pub(crate) fn visible(key: String) -> String {
    match key.strip_prefix(PREFIX) {
        Some(rest) => format!("{TEMP_DIR}{}", rest.find('/').map_or("", |slash| &rest[slash..])),
        None => key,
    }
}
