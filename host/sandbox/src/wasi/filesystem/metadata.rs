//! A file's kind, size, inode, mode and times.

use neuron_files::{Attributes, ErrorCode, FileKind, Metadata};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorStat, DescriptorType, MetadataHashValue, NewTimestamp, PathFlags,
};

use super::contents::settle;
use super::descriptor::Node;
use super::{Device, Fd, Location, Outcome, for_wasi, library, on_path};
use crate::files::OpenFile;
use crate::state::State;
use crate::tape::Request;
use crate::wasi::clocks::datetime;

/// What an operation is about.
pub(crate) enum Subject {
    Path { at: Location, follow: bool },
    File(Resource<OpenFile>),
    Device,
}

impl Subject {
    pub(crate) fn path(at: Location, follow: bool) -> Self {
        Device::at(&at.path).map_or(Self::Path { at, follow }, |_| Self::Device)
    }

    pub(crate) fn descriptor(state: &State, fd: &Fd) -> Outcome<Self> {
        Ok(match state.handles.get(fd)?.node {
            Node::File(file) => Self::File(Resource::new_borrow(file)),
            Node::Library(file) => {
                Self::path(Location::absolute(library::opened(state, file)?.path.clone())?, true)
            }
            Node::Device(_) => Self::Device,
            Node::Root | Node::Dir(_) => Self::Path { at: Location::of(state, fd)?, follow: true },
        })
    }

    fn beneath(state: &State, dir: &Fd, flags: PathFlags, path: &str) -> Outcome<Self> {
        let follow = flags.contains(PathFlags::SYMLINK_FOLLOW);
        Ok(Self::path(Location::beneath(state, dir, path)?, follow))
    }

    /// Whether this is the check that `chdir` makes after `enter-cwd`.
    fn is_being_entered(&self, state: &State) -> bool {
        matches!(self, Self::Path { at, .. } if state.filesystem.entering.as_ref() == Some(&at.path))
    }
}

pub(crate) async fn describe(state: &mut State, subject: &Subject) -> Outcome<Metadata> {
    match subject {
        &Subject::Path { ref at, follow } => {
            if let Some(path) = at.in_library(state) {
                return Ok(state.library.metadata(&path)?);
            }
            let request = |path| Request::Metadata { path, follow };
            on_path(state, at, request, |view, path| view.metadata(path, follow)).await
        }
        Subject::File(file) => {
            let request = |path: &str| Request::Metadata { path: path.into(), follow: true };
            let reply = state.on_file(file, request, |file| file.metadata()).await?;
            settle(state, file, reply)
        }
        Subject::Device => Ok(blank(FileKind::CharDevice, 0o666)),
    }
}

/// As [`describe`], for a C library, whose `chdir` may be the one that asks.
pub(crate) async fn stat_path(state: &mut State, subject: &Subject) -> Outcome<Metadata> {
    if subject.is_being_entered(state) {
        state.filesystem.entering = None;
        return Ok(blank(FileKind::Dir, 0o755));
    }
    describe(state, subject).await
}

/// A request of its own, which a replay can also answer from a recorded `stat`.
async fn inode(state: &mut State, subject: &Subject) -> Outcome<u64> {
    match subject {
        &Subject::Path { ref at, follow } => {
            if let Some(path) = at.in_library(state) {
                return Ok(state.library.metadata(&path)?.inode);
            }
            let request = |path| Request::Inode { path, follow };
            on_path(state, at, request, |view, path| Ok(view.metadata(path, follow)?.inode)).await
        }
        Subject::File(file) => {
            let request = |path: &str| Request::Inode { path: path.into(), follow: true };
            let reply = state.on_file(file, request, |file| Ok(file.metadata()?.inode)).await?;
            settle(state, file, reply)
        }
        Subject::Device => Ok(0),
    }
}

pub(crate) async fn set_attributes(
    state: &mut State,
    subject: &Subject,
    attributes: Attributes,
) -> Outcome<()> {
    let request = |path| Request::SetAttributes { path, mode: attributes.mode };
    match subject {
        &Subject::Path { ref at, follow } => {
            on_path(state, at, request, |view, path| view.set_attributes(path, follow, attributes))
                .await
        }
        Subject::File(file) => {
            let request = |path: &str| request(path.into());
            let reply =
                state.on_file(file, request, |file| file.set_attributes(attributes)).await?;
            settle(state, file, reply)
        }
        Subject::Device => Err(ErrorCode::NotPermitted.into()),
    }
}

pub(super) async fn stat(state: &mut State, fd: Fd) -> Outcome<DescriptorStat> {
    let subject = Subject::descriptor(state, &fd)?;
    describe(state, &subject).await.map(descriptor_stat)
}

pub(super) async fn stat_at(
    state: &mut State,
    dir: Fd,
    flags: PathFlags,
    path: String,
) -> Outcome<DescriptorStat> {
    let subject = Subject::beneath(state, &dir, flags, &path)?;
    stat_path(state, &subject).await.map(descriptor_stat)
}

pub(super) async fn hash(state: &mut State, fd: Fd) -> Outcome<MetadataHashValue> {
    let subject = Subject::descriptor(state, &fd)?;
    let inode = inode(state, &subject).await?;
    // Only these are limited in number, which keeps the list short.
    if let Node::File(_) | Node::Library(_) | Node::Dir(_) = state.handles.get(&fd)?.node {
        state.filesystem.inodes.retain(|&(_, handle)| handle != fd.rep());
        state.filesystem.inodes.push((inode, fd.rep()));
    }
    Ok(MetadataHashValue { lower: inode, upper: 0 })
}

pub(super) async fn hash_at(
    state: &mut State,
    dir: Fd,
    flags: PathFlags,
    path: String,
) -> Outcome<MetadataHashValue> {
    let follow = flags.contains(PathFlags::SYMLINK_FOLLOW);
    let lower = match state.filesystem.listed.take() {
        Some((listed, name, inode)) if listed == dir.rep() && name == path && !follow => inode,
        _ => match Subject::beneath(state, &dir, flags, &path)? {
            subject if subject.is_being_entered(state) => 0,
            subject => inode(state, &subject).await?,
        },
    };
    Ok(MetadataHashValue { lower, upper: 0 })
}

pub(super) async fn is_same(state: &mut State, one: Fd, other: Fd) -> wasmtime::Result<bool> {
    state.meter.checkpoint().await?;
    if one.rep() == other.rep() {
        return Ok(true);
    }
    let one = for_wasi(hash(state, one).await)?.map_or(0, |hash| hash.lower);
    let other = for_wasi(hash(state, other).await)?.map_or(0, |hash| hash.lower);
    // What the call may not look at has the inode 0.
    Ok(one == other && one != 0)
}

pub(super) async fn set_times(
    state: &mut State,
    fd: Fd,
    accessed: NewTimestamp,
    modified: NewTimestamp,
) -> Outcome<()> {
    let (subject, times) = (Subject::descriptor(state, &fd)?, times(state, accessed, modified)?);
    set_attributes(state, &subject, times).await
}

pub(super) async fn set_times_at(
    state: &mut State,
    dir: Fd,
    flags: PathFlags,
    path: String,
    accessed: NewTimestamp,
    modified: NewTimestamp,
) -> Outcome<()> {
    let subject = Subject::beneath(state, &dir, flags, &path)?;
    let times = times(state, accessed, modified)?;
    set_attributes(state, &subject, times).await
}

fn times(state: &mut State, accessed: NewTimestamp, modified: NewTimestamp) -> Outcome<Attributes> {
    let wants_now = [accessed, modified].iter().any(|time| matches!(time, NewTimestamp::Now));
    let now = if wants_now { state.deck.wall_clock() } else { 0 };
    let nanoseconds = |time| {
        let since_epoch = match time {
            NewTimestamp::NoChange => return Ok(None),
            NewTimestamp::Now => u128::from(now),
            NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => {
                u128::from(seconds) * 1_000_000_000 + u128::from(nanoseconds)
            }
        };
        i64::try_from(since_epoch).map(Some).map_err(|_| ErrorCode::Invalid)
    };
    Ok(Attributes {
        mode: None,
        accessed_ns: nanoseconds(accessed)?,
        modified_ns: nanoseconds(modified)?,
    })
}

fn blank(kind: FileKind, mode: u32) -> Metadata {
    let [accessed_ns, modified_ns, changed_ns] = [0; 3];
    Metadata { kind, mode, size: 0, links: 1, inode: 0, accessed_ns, modified_ns, changed_ns }
}

fn descriptor_stat(about: Metadata) -> DescriptorStat {
    // WASI has no times before 1970.
    let time = |nanoseconds: i64| u64::try_from(nanoseconds).ok().map(datetime);
    DescriptorStat {
        type_: descriptor_type(about.kind),
        link_count: about.links,
        size: about.size,
        data_access_timestamp: time(about.accessed_ns),
        data_modification_timestamp: time(about.modified_ns),
        status_change_timestamp: time(about.changed_ns),
    }
}

pub(super) fn descriptor_type(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Dir => DescriptorType::Directory,
        FileKind::Link => DescriptorType::SymbolicLink,
        FileKind::Fifo => DescriptorType::Fifo,
        FileKind::Socket => DescriptorType::Socket,
        FileKind::CharDevice => DescriptorType::CharacterDevice,
        FileKind::BlockDevice => DescriptorType::BlockDevice,
    }
}
