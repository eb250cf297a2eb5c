//! Reading and writing through a descriptor.

use neuron_files::{ErrorCode, File};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{Advice, DescriptorFlags};

use super::descriptor::Node;
use super::{Device, Fd, Outcome, library};
use crate::Reply;
use crate::files::{MAX_READ_BYTES, OpenFile};
use crate::state::State;
use crate::tape::Request;

/// The most that one positioned write takes, so that it stays short.
const MAX_WRITE_BYTES: usize = 1 << 20;

/// A tape's offset for a write at the end of a file, wherever that is.
const AT_THE_END: u64 = u64::MAX;

/// At most `length` bytes, and none at the end of the file.
pub(crate) async fn read_at(
    state: &mut State,
    fd: &Fd,
    offset: u64,
    length: u64,
) -> Outcome<Vec<u8>> {
    let descriptor = state.handles.get(fd)?;
    descriptor.require(DescriptorFlags::READ)?;
    let max = length.min(MAX_READ_BYTES.into()) as u32;
    match descriptor.node {
        Node::File(file) => {
            let file = Resource::new_borrow(file);
            let request = |path: &str| Request::Read { path: path.into(), offset, max };
            let reply = state.on_file(&file, request, |file| file.read_at(offset, max as usize));
            let reply = reply.await?;
            settle(state, &file, reply)
        }
        Node::Library(file) => {
            Ok(library::opened(state, file)?.file.read_at(offset, max as usize)?)
        }
        Node::Device(Device::Stdin) => Ok(state.read_stdin(max.into())),
        Node::Device(Device::Random) => Ok(Box::pin(state.random(max.into())).await?),
        _ => Ok(Vec::new()),
    }
}

/// Writes all of `bytes` at an offset, or else at the end.
pub(crate) async fn write_at(
    state: &mut State,
    fd: &Fd,
    offset: Option<u64>,
    bytes: &[u8],
) -> Outcome<()> {
    let descriptor = state.handles.get(fd)?;
    descriptor.require(DescriptorFlags::WRITE)?;
    match descriptor.node {
        Node::File(file) => {
            let file = Resource::new_borrow(file);
            let request = |path: &str| Request::write(path, offset.unwrap_or(AT_THE_END), bytes);
            let cost = (|file: &File| file.write_at_cost(offset, bytes.len()), bytes.len());
            let reply =
                state.change_file(&file, request, cost, |file| file.write_at(offset, bytes));
            let reply = reply.await?;
            settle(state, &file, reply)
        }
        Node::Device(Device::Output(stream)) => Ok(state.output.print(stream, bytes)?),
        _ => Err(ErrorCode::BadDescriptor.into()),
    }
}

/// As [`State::settle`], which needs the file's path only for a failure.
pub(super) fn settle<T>(
    state: &mut State,
    file: &Resource<OpenFile>,
    reply: Reply<T>,
) -> Outcome<T> {
    let path = if reply.is_err() { state.handles.get(file)?.path.clone() } else { String::new() };
    state.settle(&path, reply)
}

pub(super) async fn read(
    state: &mut State,
    fd: Fd,
    length: u64,
    offset: u64,
) -> Outcome<(Vec<u8>, bool)> {
    let bytes = read_at(state, &fd, offset, length).await?;
    let is_at_end = bytes.is_empty() && length > 0;
    Ok((bytes, is_at_end))
}

pub(super) async fn write(state: &mut State, fd: Fd, bytes: Vec<u8>, offset: u64) -> Outcome<u64> {
    let taken = &bytes[..bytes.len().min(MAX_WRITE_BYTES)];
    write_at(state, &fd, Some(offset), taken).await?;
    Ok(taken.len() as u64)
}

pub(super) async fn set_size(state: &mut State, fd: Fd, size: u64) -> Outcome<()> {
    let descriptor = state.handles.get(&fd)?;
    match descriptor.node {
        Node::File(file) if descriptor.flags.contains(DescriptorFlags::WRITE) => {
            let file = Resource::new_borrow(file);
            let reply = state.resize_file(&file, size).await?;
            settle(state, &file, reply)
        }
        Node::Root | Node::Dir(_) => Err(ErrorCode::BadDescriptor.into()),
        _ => Err(ErrorCode::Invalid.into()),
    }
}

pub(super) async fn advise(state: &mut State, fd: Fd, _: u64, _: u64, _: Advice) -> Outcome<()> {
    state.handles.get(&fd)?.require(DescriptorFlags::empty())
}

/// Writes are staged, and the commit flushes them.
pub(super) async fn sync(_: &mut State, _: Fd) -> Outcome<()> {
    Ok(())
}
