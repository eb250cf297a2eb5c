//! Operations on a path: opening, making, moving and removing.

use std::sync::Arc;

use neuron_files::{ErrorCode, FileResult, OpenMode, View};
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};

use super::descriptor::{Node, OpenDir};
use super::error::Failed;
use super::location::tidy;
use super::{Descriptor, Device, Fd, Location, Outcome, library};
use crate::Reply;
use crate::state::State;
use crate::tape::{Request, Taped};

/// One operation on a path. `request` gets the path as a tape knows it.
pub(crate) async fn on_path<T>(
    state: &mut State,
    at: &Location,
    request: impl FnOnce(String) -> Request,
    mut operation: impl FnMut(&View, &str) -> FileResult<T>,
) -> Outcome<T>
where
    Reply<T>: Taped,
{
    // Reads of the library were answered earlier, so this operation would change a library file.
    if at.in_library(state).is_some() {
        return Err(ErrorCode::ReadOnly.into());
    }
    require_files(state)?;
    let live = |view: &View| at.resolved(view, |path| operation(view, path));
    let reply = state.on_view(|| request(tidy(&at.path)), live).await?;
    state.settle(&at.path, reply)
}

/// A call that was recorded when WASI had no files found none.
fn require_files(state: &mut State) -> Outcome<()> {
    state.filesystem.entering = None;
    if state.deck.replays_no_wasi_files() { Err(ErrorCode::NoEntry.into()) } else { Ok(()) }
}

pub(super) async fn open(
    state: &mut State,
    dir: Fd,
    follow: PathFlags,
    path: String,
    how: OpenFlags,
    flags: DescriptorFlags,
) -> Outcome<Fd> {
    let follow = follow.contains(PathFlags::SYMLINK_FOLLOW);
    let (create, truncate) = (how.contains(OpenFlags::CREATE), how.contains(OpenFlags::TRUNCATE));
    let at = Location::beneath(state, &dir, &path)?.creating(create);
    let write = truncate || flags.contains(DescriptorFlags::WRITE);
    let mode = OpenMode {
        read: !write || flags.contains(DescriptorFlags::READ),
        write,
        append: false,
        create,
        exclusive: create && how.contains(OpenFlags::EXCLUSIVE),
        truncate,
    };
    let in_library = at.in_library(state).filter(|_| Device::at(&at.path).is_none());
    let node = if let Some(path) = in_library {
        library::open(state, path, mode, how.contains(OpenFlags::DIRECTORY))?
    } else if how.contains(OpenFlags::DIRECTORY) {
        match (create, write) {
            (true, _) => return Err(ErrorCode::Invalid.into()),
            (_, true) => return Err(ErrorCode::IsDirectory.into()),
            _ => open_dir(state, &at, follow).await?,
        }
    } else if let Some(device) = Device::at(&at.path) {
        Node::Device(device)
    } else {
        match open_file(state, &at, mode, follow).await {
            Err(Failed::Answer(ErrorCode::IsDirectory, _)) if mode == OpenMode::READ => {
                open_dir(state, &at, follow).await?
            }
            // A directory may be open without being readable, as programs do to flush it.
            Err(refused @ Failed::Answer(ErrorCode::Access, _)) if mode == OpenMode::READ => {
                let denials = state.filesystem.denials.clone();
                match open_dir(state, &at, follow).await {
                    Err(Failed::Answer(..)) => {
                        state.filesystem.denials = denials;
                        return Err(refused);
                    }
                    opened => opened?,
                }
            }
            opened => opened?,
        }
    };
    let flags = match node {
        Node::Dir(_) => flags | DescriptorFlags::MUTATE_DIRECTORY,
        _ => flags & !DescriptorFlags::MUTATE_DIRECTORY,
    };
    Ok(state.handles.push(Descriptor::new(node, flags))?)
}

async fn open_file(
    state: &mut State,
    at: &Location,
    mode: OpenMode,
    follow: bool,
) -> Outcome<Node> {
    require_files(state)?;
    let open = |view: &View, _: &str| {
        at.resolved(view, |path| match follow {
            true => view.open(path, mode),
            false => view.open_no_follow(path, mode),
        })
    };
    let request = |path: &str| Request::open(path, mode, follow);
    let reply = state.open_file(tidy(&at.path), request, open).await?;
    Ok(Node::File(state.settle(&at.path, reply)?.rep()))
}

async fn open_dir(state: &mut State, at: &Location, follow: bool) -> Outcome<Node> {
    state.afford_handle()?;
    let mut live = None;
    let open = |view: &View, path: &str| view.open_dir(path, follow).map(|dir| live = Some(dir));
    on_path(state, at, |path| Request::OpenDir { path, follow }, open).await?;
    let dir = OpenDir { live: live.map(Arc::new), path: tidy(&at.path) };
    Ok(Node::Dir(state.hand_out(dir)?.rep()))
}

pub(super) async fn create_dir(state: &mut State, dir: Fd, path: String) -> Outcome<()> {
    let at = Location::beneath(state, &dir, &path)?.creating(true);
    let request = |path| Request::Mkdir { path, parents: false, exist_ok: false };
    on_path(state, &at, request, |view, path| view.create_dir(path)).await
}

pub(super) async fn remove_dir(state: &mut State, dir: Fd, path: String) -> Outcome<()> {
    let at = Location::beneath(state, &dir, &path)?;
    on_path(state, &at, |path| Request::RemoveDir { path }, |view, path| view.remove_dir(path))
        .await
}

pub(super) async fn remove_file(state: &mut State, dir: Fd, path: String) -> Outcome<()> {
    let at = Location::beneath(state, &dir, &path)?;
    on_path(state, &at, |path| Request::RemoveFile { path }, |view, path| view.remove_file(path))
        .await
}

pub(super) async fn rename(
    state: &mut State,
    dir: Fd,
    path: String,
    to_dir: Fd,
    to_path: String,
) -> Outcome<()> {
    let from = Location::beneath(state, &dir, &path)?;
    let to = Location::beneath(state, &to_dir, &to_path)?.creating(true);
    let request = |source| Request::Rename { source, target: tidy(&to.path), overwrite: true };
    let rename = |view: &View, from: &str| to.resolved(view, |to| view.replace(from, to));
    on_path(state, &from, request, rename).await
}

pub(super) async fn hard_link(
    state: &mut State,
    dir: Fd,
    _: PathFlags,
    path: String,
    to_dir: Fd,
    to_path: String,
) -> Outcome<()> {
    let from = Location::beneath(state, &dir, &path)?;
    let to = Location::beneath(state, &to_dir, &to_path)?.creating(true);
    let request = |source| Request::HardLink { source, target: tidy(&to.path) };
    let link = |view: &View, from: &str| to.resolved(view, |to| view.hard_link(from, to));
    on_path(state, &from, request, link).await
}

pub(super) async fn symlink(
    state: &mut State,
    dir: Fd,
    target: String,
    path: String,
) -> Outcome<()> {
    let at = Location::beneath(state, &dir, &path)?.creating(true);
    let request = |path| Request::Symlink { path, target: target.clone() };
    on_path(state, &at, request, |view, path| view.symlink(&target, path)).await
}

pub(super) async fn read_link(state: &mut State, dir: Fd, path: String) -> Outcome<String> {
    let at = Location::beneath(state, &dir, &path)?;
    if let Some(path) = at.in_library(state) {
        return Err(state.library.metadata(&path).err().unwrap_or(ErrorCode::Invalid).into());
    }
    on_path(state, &at, |path| Request::ReadLink { path }, |view, path| view.read_link(path)).await
}
