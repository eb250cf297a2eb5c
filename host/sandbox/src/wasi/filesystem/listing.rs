//! Listing a directory.

use neuron_files::DirEntry;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::DirectoryEntry;

use super::metadata::descriptor_type;
use super::{Fd, Location, Outcome, on_path};
use crate::quota::Charge;
use crate::state::State;
use crate::tape::Request;

/// A listing in progress. It can be large, so it counts as an open file, and as memory.
pub(super) struct Listing {
    dir: u32,
    entries: std::vec::IntoIter<DirEntry>,
    _memory: Charge,
}

pub(super) async fn begin(state: &mut State, dir: Fd) -> Outcome<Resource<Listing>> {
    state.afford_handle()?;
    let at = Location::of(state, &dir)?;
    let request = |path| Request::ReadDir { path };
    let entries = match at.in_library(state) {
        Some(path) => state.library.read_dir(&path)?,
        None => on_path(state, &at, request, |view, path| view.read_dir(path)).await?,
    };
    if let Some(started) = &mut state.started {
        started.paths.note_listing(&at.path, entries.iter().map(|entry| entry.name.as_str()));
    }
    let bytes = entries.iter().map(|entry| DirEntry::held_bytes(&entry.name)).sum();
    let _memory = state.memory.charge_kept(bytes)?;
    Ok(state.hand_out(Listing { dir: dir.rep(), entries: entries.into_iter(), _memory })?)
}

pub(super) async fn next(
    state: &mut State,
    listing: Resource<Listing>,
) -> Outcome<Option<DirectoryEntry>> {
    let Listing { dir, entries, .. } = state.handles.get_mut(&listing)?;
    Ok(entries.next().map(|DirEntry { name, kind, inode }| {
        state.filesystem.listed = Some((*dir, name.clone(), inode));
        DirectoryEntry { type_: descriptor_type(kind), name }
    }))
}
