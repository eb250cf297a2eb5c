//! `wasi:filesystem`, implemented on the call's view of the files.
//!
//! The guest gets one directory, `/`, which grants nothing by itself: each path is joined to its
//! directory's and judged by the view, just as a path given to `ctx.open` is.

mod contents;
mod descriptor;
mod error;
mod guess;
pub(crate) mod library;
mod listing;
mod location;
mod metadata;
mod paths;

use std::collections::VecDeque;

use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceType};

pub(crate) use self::contents::{read_at, write_at};
pub(crate) use self::descriptor::{Descriptor, Device, Fd, OpenDir};
pub(crate) use self::error::{Outcome, for_c, for_wasi};
pub(crate) use self::guess::PathGuesser;
use self::listing::Listing;
pub(crate) use self::location::Location;
pub(crate) use self::metadata::{Subject, describe, set_attributes, stat_path};
pub(crate) use self::paths::on_path;
use super::{define, interface, streams};
use crate::bindings::system::OsError;
use crate::state::State;

/// What `wasi:filesystem` remembers from one operation to the next.
#[derive(Default)]
pub(crate) struct Filesystem {
    /// The operations that failed with `EACCES`, newest first, then the latest hinted `ENOENT`.
    pub(crate) denials: VecDeque<OsError>,
    /// The working directory, while the guest's C library is about to check it for `chdir`.
    pub(crate) entering: Option<String>,
    /// The inode and handle of each descriptor that the guest has called `fstat` on, latest last.
    inodes: Vec<(u64, u32)>,
    /// The directory, name and inode of the entry that was listed last. `readdir` asks for that
    /// inode next, and so costs no look at the disk.
    listed: Option<(u32, String, u64)>,
}

/// Defines the methods of a resource. Each passes the checkpoint first.
macro_rules! methods {
    ($types:ident, $resource:literal: $($name:literal => $method:path [$($argument:ident),*],)*) => {
        $($types.func_wrap_async(
            concat!("[method]", $resource, ".", $name),
            |mut store, ($($argument,)*)| {
                Box::new(async move {
                    let state = store.data_mut();
                    state.meter.checkpoint().await?;
                    Ok((for_wasi($method(state, $($argument),*).await)?,))
                })
            },
        )?;)*
    };
}

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut types = interface(linker, "filesystem/types")?;
    types.resource("descriptor", ResourceType::host::<Descriptor>(), |mut store, handle| {
        Descriptor::release(store.data_mut(), handle)
    })?;
    methods! { types, "descriptor":
        "open-at" => paths::open [dir, follow, path, how, flags],
        "create-directory-at" => paths::create_dir [dir, path],
        "remove-directory-at" => paths::remove_dir [dir, path],
        "unlink-file-at" => paths::remove_file [dir, path],
        "rename-at" => paths::rename [dir, path, to_dir, to_path],
        "link-at" => paths::hard_link [dir, follow, path, to_dir, to_path],
        "symlink-at" => paths::symlink [dir, target, path],
        "readlink-at" => paths::read_link [dir, path],
        "stat" => metadata::stat [fd],
        "stat-at" => metadata::stat_at [dir, follow, path],
        "metadata-hash" => metadata::hash [fd],
        "metadata-hash-at" => metadata::hash_at [dir, follow, path],
        "set-times" => metadata::set_times [fd, accessed, modified],
        "set-times-at" => metadata::set_times_at [dir, follow, path, accessed, modified],
        "get-flags" => descriptor::flags [fd],
        "get-type" => descriptor::kind [fd],
        "read" => contents::read [fd, length, offset],
        "write" => contents::write [fd, bytes, offset],
        "set-size" => contents::set_size [fd, size],
        "advise" => contents::advise [fd, offset, length, advice],
        "sync" => contents::sync [fd],
        "sync-data" => contents::sync [fd],
        "read-via-stream" => streams::reader [fd, offset],
        "write-via-stream" => streams::writer [fd, offset],
        "append-via-stream" => streams::appender [fd],
        "read-directory" => listing::begin [dir],
    }
    types.func_wrap_async("[method]descriptor.is-same-object", |mut store, (one, other)| {
        Box::new(async move { Ok((metadata::is_same(store.data_mut(), one, other).await?,)) })
    })?;

    let listings = ResourceType::host::<Listing>();
    types.resource("directory-entry-stream", listings, |mut store, handle| {
        store.data_mut().take_back(Resource::<Listing>::new_own(handle))
    })?;
    methods! { types, "directory-entry-stream":
        "read-directory-entry" => listing::next [listing],
    }
    define(&mut types, "filesystem-error-code", |state, (failure,)| {
        Ok((Some(streams::code_of(state, &failure)?),))
    })?;

    define(&mut interface(linker, "filesystem/preopens")?, "get-directories", |state, ()| {
        if state.deck.replays_closed_wasi() {
            return Ok((Vec::new(),));
        }
        Ok((vec![(state.handles.push(Descriptor::root())?, "/")],))
    })
}
