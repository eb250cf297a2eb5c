//! The call's library files. They belong to its program, so no tape or journal hears of them.

use neuron_files::{ErrorCode, FileKind, LibraryFile, OpenMode};
use wasmtime::component::Resource;

use super::descriptor::{Node, OpenDir};
use super::{Location, Outcome};
use crate::quota::Charge;
use crate::state::State;

pub(super) struct OpenLibraryFile {
    pub(super) file: LibraryFile,
    pub(super) path: String,
    _memory: Charge,
}

impl Location {
    /// The path in the library, if this is one.
    pub(crate) fn in_library(&self, state: &State) -> Option<String> {
        state.library.claim(&self.path, state.files.is_some())
    }
}

pub(super) fn open(
    state: &mut State,
    path: String,
    mode: OpenMode,
    wants_dir: bool,
) -> Outcome<Node> {
    if mode != OpenMode::READ {
        return Err(ErrorCode::ReadOnly.into());
    }
    state.afford_handle()?;
    if state.library.metadata(&path)?.kind == FileKind::Dir {
        return Ok(Node::Dir(state.hand_out(OpenDir { live: None, path })?.rep()));
    }
    if wants_dir {
        return Err(ErrorCode::NotDirectory.into());
    }
    let _memory = state.memory.charge_kept(state.library.open_cost(&path) as usize)?;
    let file = state.library.open(&path)?;
    Ok(Node::Library(state.hand_out(OpenLibraryFile { file, path, _memory })?.rep()))
}

pub(super) fn opened(state: &State, handle: u32) -> Outcome<&OpenLibraryFile> {
    Ok(state.handles.get(&Resource::new_borrow(handle))?)
}

/// As POSIX's `access`.
pub(crate) fn access(state: &State, path: &str, write: bool, execute: bool) -> Outcome<()> {
    match state.library.metadata(path)?.kind {
        _ if write => Err(ErrorCode::ReadOnly.into()),
        FileKind::File if execute => Err(ErrorCode::Access.into()),
        _ => Ok(()),
    }
}
