//! What a WASI descriptor stands for.

use std::sync::Arc;

use neuron_files::{Dir, ErrorCode};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, DescriptorType};

use super::library::{self, OpenLibraryFile};
use super::{Location, Outcome};
use crate::Level;
use crate::files::OpenFile;
use crate::state::State;
use crate::tape::Request;

pub(crate) type Fd = Resource<Descriptor>;

pub(crate) struct Descriptor {
    pub(super) node: Node,
    pub(super) flags: DescriptorFlags,
    /// The guest's handle and its streams. The last of them to go closes the file.
    pub(crate) users: u32,
    /// The stream that was made last, while it lives.
    pub(crate) latest_stream: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) enum Node {
    Root,
    /// The handle of an [`OpenDir`].
    Dir(u32),
    /// The handle of an [`OpenFile`].
    File(u32),
    /// The handle of an [`OpenLibraryFile`].
    Library(u32),
    Device(Device),
}

pub(crate) struct OpenDir {
    /// None in a replay, and in the library.
    pub(crate) live: Option<Arc<Dir>>,
    /// How a tape knows this directory.
    pub(super) path: String,
}

/// A file under `/dev` that stands for something which every call has anyway.
#[derive(Clone, Copy)]
pub(crate) enum Device {
    Stdin,
    Output(Level),
    Random,
}

impl Device {
    pub(super) fn at(path: &str) -> Option<Self> {
        match path.strip_prefix("/dev/")? {
            "stdin" => Some(Self::Stdin),
            "stdout" => Some(Self::Output(Level::Stdout)),
            "stderr" => Some(Self::Output(Level::Stderr)),
            "urandom" | "random" => Some(Self::Random),
            _ => None,
        }
    }
}

impl Descriptor {
    pub(super) fn new(node: Node, flags: DescriptorFlags) -> Self {
        Self { node, flags, users: 1, latest_stream: None }
    }

    pub(super) fn root() -> Self {
        Self::new(Node::Root, DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY)
    }

    /// Fails unless this is a file or a device that was opened for `access`.
    pub(crate) fn require(&self, access: DescriptorFlags) -> Outcome<()> {
        match self.node {
            Node::Root | Node::Dir(_) => Err(ErrorCode::BadDescriptor.into()),
            _ if self.flags.contains(access) => Ok(()),
            _ => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    /// Ends one use of a descriptor.
    pub(crate) fn release(state: &mut State, handle: u32) -> wasmtime::Result<()> {
        let descriptor = state.handles.get_mut(&Fd::new_borrow(handle))?;
        descriptor.users = descriptor.users.saturating_sub(1);
        if descriptor.users > 0 {
            return Ok(());
        }
        state.filesystem.inodes.retain(|&(_, other)| other != handle);
        state.filesystem.listed.take_if(|(dir, ..)| *dir == handle);
        match state.handles.delete(Fd::new_own(handle))?.node {
            Node::Dir(dir) => state.take_back(Resource::<OpenDir>::new_own(dir)),
            Node::File(file) => state.take_back(Resource::<OpenFile>::new_own(file)),
            Node::Library(file) => state.take_back(Resource::<OpenLibraryFile>::new_own(file)),
            Node::Root | Node::Device(_) => Ok(()),
        }
    }

    /// The descriptor for which `fstat` last gave this inode.
    pub(crate) fn with_inode(state: &State, inode: u64) -> Outcome<Fd> {
        let found = state.filesystem.inodes.iter().rfind(|&&(known, _)| known == inode);
        Ok(Fd::new_borrow(found.ok_or(ErrorCode::BadDescriptor)?.1))
    }

    /// Where a descriptor leads now. A file's path is the one that opened it.
    pub(crate) async fn path(state: &mut State, fd: &Fd) -> Outcome<String> {
        if let Node::File(file) = state.handles.get(fd)?.node {
            return Ok(state.handles.get(&Resource::<OpenFile>::new_borrow(file))?.path.clone());
        }
        if let Node::Library(file) = state.handles.get(fd)?.node {
            return Ok(library::opened(state, file)?.path.clone());
        }
        let dir = Location::of(state, fd)?;
        if let Some(path) = dir.in_library(state) {
            return Ok(path);
        }
        super::on_path(state, &dir, |path| Request::PathOf { path }, |_, path| Ok(path.into()))
            .await
    }
}

pub(super) async fn flags(state: &mut State, fd: Fd) -> Outcome<DescriptorFlags> {
    Ok(state.handles.get(&fd)?.flags)
}

pub(super) async fn kind(state: &mut State, fd: Fd) -> Outcome<DescriptorType> {
    Ok(match state.handles.get(&fd)?.node {
        Node::Root | Node::Dir(_) => DescriptorType::Directory,
        Node::File(_) | Node::Library(_) => DescriptorType::RegularFile,
        Node::Device(_) => DescriptorType::CharacterDevice,
    })
}
