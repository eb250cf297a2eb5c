//! Where a path beneath a descriptor leads.

use std::borrow::Cow;
use std::sync::Arc;

use neuron_core::{Error, ErrorClass, text};
use neuron_files::{Dir, ErrorCode, FileError, FileErrorKind, FileResult, View};
use wasmtime::component::Resource;

use super::descriptor::{Node, OpenDir};
use super::{Fd, Outcome};
use crate::state::State;

/// A path that the guest named, beneath one of its directories.
pub(crate) struct Location {
    /// Absolute. It begins as the directory's path did when that was opened.
    pub(super) path: String,
    /// The directory, which may have been renamed since, and the length of its part of `path`.
    dir: Option<(Arc<Dir>, usize)>,
    /// Whether the operation would make the last name.
    is_new: bool,
}

impl Location {
    pub(crate) fn absolute(path: String) -> Outcome<Self> {
        match path.as_bytes().first() {
            Some(b'/') => Ok(Self { path, dir: None, is_new: false }),
            Some(_) => Err(ErrorCode::Invalid.into()),
            None => Err(ErrorCode::NoEntry.into()),
        }
    }

    /// The directory itself.
    pub(super) fn of(state: &State, dir: &Fd) -> Outcome<Self> {
        match state.handles.get(dir)?.node {
            Node::Root => Self::absolute("/".into()),
            Node::Dir(dir) => {
                let OpenDir { live, path } = state.handles.get(&Resource::new_borrow(dir))?;
                let dir = live.clone().map(|live| (live, path.len()));
                Ok(Self { path: path.clone(), dir, is_new: false })
            }
            Node::File(_) | Node::Library(_) | Node::Device(_) => {
                Err(ErrorCode::NotDirectory.into())
            }
        }
    }

    /// As in POSIX, `..` may lead out of the directory: the view judges where it lands.
    pub(super) fn beneath(state: &State, dir: &Fd, relative: &str) -> Outcome<Self> {
        let mut location = Self::of(state, dir)?;
        if let Some(started) = &state.started
            && matches!(state.handles.get(dir)?.node, Node::Root)
        {
            location.path = started.paths.start_of(relative).to_owned();
        }
        match relative.as_bytes() {
            [] => return Err(ErrorCode::NoEntry.into()),
            [b'/', ..] => return Err(ErrorCode::NotPermitted.into()),
            // This is how the C library spells `/`.
            b"." if location.path == "/" => return Ok(location),
            _ if location.path == "/" && location.dir.is_none() => {}
            _ => location.path.push('/'),
        }
        location.path.push_str(relative);
        Ok(location)
    }

    pub(super) fn creating(self, is_new: bool) -> Self {
        Self { is_new, ..self }
    }

    /// Runs an operation on the path as it is now.
    pub(super) fn resolved<T>(
        &self,
        view: &View,
        operation: impl FnOnce(&str) -> FileResult<T>,
    ) -> FileResult<T> {
        let path = match &self.dir {
            Some((dir, length)) => Cow::Owned(view.dir_path(dir)? + &self.path[*length..]),
            None => Cow::Borrowed(&*self.path),
        };
        operation(&path).map_err(|failed| {
            let makes_top = self.is_new && !path.trim_matches('/').contains('/');
            let is_ungranted = failed.error.class == ErrorClass::Capability;
            if is_ungranted && !makes_top && view.lacks_top_directory(&path) {
                return missing(&path);
            }
            failed
        })
    }
}

/// Programs try made-up paths such as `/no/such/file`, and expect them to be missing. Saying so
/// reveals only which names are in `/`.
fn missing(path: &str) -> FileError {
    let message = format!("`{}`: no such file or directory", text::excerpt(path, 512));
    let error = Error::new(ErrorClass::Neuron, message);
    FileError { kind: FileErrorKind::NotFound, code: ErrorCode::NoEntry, error }
}

/// One spelling for a tape, without `.` and doubled slashes.
pub(super) fn tidy(path: &str) -> String {
    if !path.ends_with('/') && !path.as_bytes().windows(2).any(|pair| matches!(pair, b"//" | b"/."))
    {
        return path.into();
    }
    let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
    let tidied: String = names.flat_map(|name| ["/", name]).collect();
    if tidied.is_empty() { "/".into() } else { tidied }
}
