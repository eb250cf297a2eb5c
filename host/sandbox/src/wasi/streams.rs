//! Streams: standard input, two outputs that the call keeps, and those over files and HTTP bodies.
//!
//! Every operation is over when it returns, so only a response's body is ever not ready.

use neuron_files::ErrorCode;
use wasmtime::Result;
use wasmtime::component::{Linker, LinkerInstance, Resource, ResourceType};
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, ErrorCode as WasiCode};
use wasmtime_wasi::p2::bindings::io::streams::StreamError;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, IoError};

use super::filesystem::{Descriptor, Fd, Outcome, for_wasi, read_at, write_at};
use super::http::{Exchange, Part, write_body};
use super::{define, interface};
use crate::Level;
use crate::state::State;

// Wasmtime's types, which the socket interfaces mention. The first two name a `Stream`, and
// the third a `WasiCode`.
type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;
type Failure = Resource<IoError>;

type Streamed<T> = Result<Result<T, StreamError>>;

/// What a guest is told that it may print at once.
const PRINT_PERMIT: u64 = 64 << 10;
/// What it is told that it may write to a file at once.
const WRITE_PERMIT: u64 = 1 << 20;

#[derive(Clone, Copy)]
enum Stream {
    Stdin,
    Print(Level),
    File(FileStream),
    /// These two hold the handle of an [`Exchange`].
    RequestBody(u32),
    ResponseBody(u32),
}

#[derive(Clone, Copy)]
struct FileStream {
    descriptor: u32,
    access: DescriptorFlags,
    /// None for a stream that appends.
    offset: Option<u64>,
    was_used: bool,
    /// The stream in the other direction that moves with this one.
    partner: Option<u32>,
}

pub(super) async fn reader(state: &mut State, fd: Fd, offset: u64) -> Outcome<Input> {
    open(state, &fd, DescriptorFlags::READ, Some(offset)).map(Input::new_own)
}

pub(super) async fn writer(state: &mut State, fd: Fd, offset: u64) -> Outcome<Output> {
    open(state, &fd, DescriptorFlags::WRITE, Some(offset)).map(Output::new_own)
}

pub(super) async fn appender(state: &mut State, fd: Fd) -> Outcome<Output> {
    open(state, &fd, DescriptorFlags::WRITE, None).map(Output::new_own)
}

pub(super) fn request_body(state: &mut State, exchange: u32) -> Result<Output> {
    Ok(Output::new_own(state.handles.push(Stream::RequestBody(exchange))?.rep()))
}

pub(super) fn response_body(state: &mut State, exchange: u32) -> Result<Input> {
    Ok(Input::new_own(state.handles.push(Stream::ResponseBody(exchange))?.rep()))
}

/// The C library keeps one stream for reading a file and one for writing it, and expects them to
/// share the file's position. So a stream that begins where its opposite has got to moves with it.
fn open(state: &mut State, fd: &Fd, access: DescriptorFlags, offset: Option<u64>) -> Outcome<u32> {
    let descriptor = state.handles.get(fd)?;
    descriptor.require(access)?;
    let latest = descriptor.latest_stream;
    let partner = latest.filter(|&latest| {
        file_stream(state, latest).is_some_and(|other| {
            let is_free = other.was_used && other.partner.is_none();
            is_free && other.access != access && offset.is_some() && other.offset == offset
        })
    });
    let stream = FileStream { descriptor: fd.rep(), access, offset, was_used: false, partner };
    let handle = state.handles.push(Stream::File(stream))?.rep();
    if let Some(partner) = partner.and_then(|partner| file_stream(state, partner)) {
        partner.partner = Some(handle);
    }
    let descriptor = state.handles.get_mut(fd)?;
    descriptor.users += 1;
    descriptor.latest_stream = Some(handle);
    Ok(handle)
}

fn close(state: &mut State, handle: u32) -> Result<()> {
    let stream = match state.handles.delete(Resource::<Stream>::new_own(handle))? {
        Stream::File(stream) => stream,
        Stream::RequestBody(id) | Stream::ResponseBody(id) => return Exchange::release(state, id),
        Stream::Stdin | Stream::Print(_) => return Ok(()),
    };
    if let Some(partner) = stream.partner.and_then(|partner| file_stream(state, partner)) {
        partner.partner = None;
    }
    let descriptor = state.handles.get_mut(&Fd::new_borrow(stream.descriptor))?;
    descriptor.latest_stream.take_if(|latest| *latest == handle);
    Descriptor::release(state, stream.descriptor)
}

fn stream(state: &State, handle: u32) -> Result<Stream> {
    Ok(*state.handles.get(&Resource::new_borrow(handle))?)
}

fn file_stream(state: &mut State, handle: u32) -> Option<&mut FileStream> {
    match state.handles.get_mut(&Resource::new_borrow(handle)) {
        Ok(Stream::File(stream)) => Some(stream),
        _ => None,
    }
}

fn advance(state: &mut State, handle: u32, count: usize) {
    let Some(stream) = file_stream(state, handle) else { return };
    stream.offset = stream.offset.map(|offset| offset.saturating_add(count as u64));
    stream.was_used = true;
    let FileStream { offset, partner, .. } = *stream;
    if let Some(partner) = partner.and_then(|partner| file_stream(state, partner)) {
        partner.offset = offset;
    }
}

/// The end of a file does not close its stream for good: the file may grow.
async fn read(state: &mut State, input: Input, length: u64) -> Streamed<Vec<u8>> {
    let outcome = match stream(state, input.rep())? {
        Stream::File(FileStream { descriptor, offset, .. }) => {
            read_at(state, &Fd::new_borrow(descriptor), offset.unwrap_or(0), length).await
        }
        Stream::ResponseBody(id) => Box::pin(Exchange::read(state, id, length)).await,
        Stream::Stdin if state.started.is_some() => Ok(state.read_stdin(length)),
        _ => return Ok(Err(StreamError::Closed)),
    };
    Ok(streamed(state, outcome)?.and_then(|bytes| {
        advance(state, input.rep(), bytes.len());
        if bytes.is_empty() && length > 0 { Err(StreamError::Closed) } else { Ok(bytes) }
    }))
}

/// As [`read`], but gives nothing rather than wait for a server.
async fn read_now(state: &mut State, input: Input, length: u64) -> Streamed<Vec<u8>> {
    if let Stream::ResponseBody(id) = stream(state, input.rep())?
        && Box::pin(Exchange::would_block(state, id)).await?
    {
        return Ok(Ok(Vec::new()));
    }
    read(state, input, length).await
}

async fn skip(state: &mut State, input: Input, length: u64) -> Streamed<u64> {
    Ok(read(state, input, length).await?.map(|bytes| bytes.len() as u64))
}

async fn write(state: &mut State, output: Output, bytes: Vec<u8>) -> Streamed<()> {
    let outcome = match stream(state, output.rep())? {
        Stream::Print(level) => Ok(state.output.print(level, &bytes)?),
        Stream::File(FileStream { descriptor, offset, .. }) => {
            let written = write_at(state, &Fd::new_borrow(descriptor), offset, &bytes).await;
            written.inspect(|()| advance(state, output.rep(), bytes.len()))
        }
        Stream::RequestBody(id) => write_body(state, id, &bytes),
        Stream::Stdin | Stream::ResponseBody(_) => Err(ErrorCode::BadDescriptor.into()),
    };
    streamed(state, outcome)
}

async fn write_zeroes(state: &mut State, output: Output, mut count: u64) -> Streamed<()> {
    while count > 0 {
        let piece = count.min(PRINT_PERMIT);
        let output = Output::new_borrow(output.rep());
        if let Err(failed) = write(state, output, vec![0; piece as usize]).await? {
            return Ok(Err(failed));
        }
        count -= piece;
        state.meter.checkpoint().await?;
    }
    Ok(Ok(()))
}

async fn splice(state: &mut State, output: Output, input: Input, length: u64) -> Streamed<u64> {
    let bytes = match read(state, input, length).await? {
        Ok(bytes) => bytes,
        Err(failed) => return Ok(Err(failed)),
    };
    let count = bytes.len() as u64;
    Ok(write(state, output, bytes).await?.map(|()| count))
}

fn streamed<T>(state: &mut State, outcome: Outcome<T>) -> Streamed<T> {
    Ok(match for_wasi(outcome)? {
        Ok(value) => Ok(value),
        Err(code) => {
            let failure = Failure::new_own(state.handles.push(code)?.rep());
            Err(StreamError::LastOperationFailed(failure))
        }
    })
}

/// Why a stream's operation failed.
pub(super) fn code_of(state: &State, failure: &Failure) -> Result<WasiCode> {
    Ok(*state.handles.get(&Resource::new_borrow(failure.rep()))?)
}

/// Defines a method of a stream under its plain name and its blocking one.
macro_rules! both {
    ($streams:ident, $resource:literal, $names:expr, $method:ident [$($argument:ident),*]) => {
        for name in $names {
            let name = format!("[method]{}.{name}", $resource);
            $streams.func_wrap_async(&name, |mut store, ($($argument,)*)| {
                Box::new(async move {
                    let state = store.data_mut();
                    state.meter.checkpoint().await?;
                    Ok(($method(state, $($argument),*).await?,))
                })
            })?;
        }
    };
}

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut errors = interface(linker, "io/error")?;
    errors.resource("error", ResourceType::host::<IoError>(), |mut store, handle| {
        store.data_mut().handles.delete(Resource::<WasiCode>::new_own(handle))?;
        Ok(())
    })?;
    define(&mut errors, "[method]error.to-debug-string", |state, (failure,): (Failure,)| {
        Ok((code_of(state, &failure)?.name(),))
    })?;

    define(&mut interface(linker, "cli/stdin")?, "get-stdin", |state, ()| {
        Ok((Input::new_own(state.handles.push(Stream::Stdin)?.rep()),))
    })?;
    define(&mut interface(linker, "cli/stdout")?, "get-stdout", |state, ()| {
        Ok((Output::new_own(state.handles.push(Stream::Print(Level::Stdout))?.rep()),))
    })?;
    define(&mut interface(linker, "cli/stderr")?, "get-stderr", |state, ()| {
        Ok((Output::new_own(state.handles.push(Stream::Print(Level::Stderr))?.rep()),))
    })?;
    let mut streams = interface(linker, "io/streams")?;
    link_input(&mut streams)?;
    link_output(&mut streams)
}

fn link_input(streams: &mut LinkerInstance<'_, State>) -> Result<()> {
    let inputs = ResourceType::host::<DynInputStream>();
    streams
        .resource("input-stream", inputs, |mut store, handle| close(store.data_mut(), handle))?;
    both!(streams, "input-stream", ["read"], read_now[input, length]);
    both!(streams, "input-stream", ["blocking-read"], read[input, length]);
    both!(streams, "input-stream", ["skip", "blocking-skip"], skip[input, length]);
    define(streams, "[method]input-stream.subscribe", |state, (input,): (Input,)| {
        match stream(state, input.rep())? {
            Stream::ResponseBody(id) => state.pollable_for(id, Part::Body),
            _ => state.timer(0),
        }
    })
}

fn link_output(streams: &mut LinkerInstance<'_, State>) -> Result<()> {
    let outputs = ResourceType::host::<DynOutputStream>();
    streams
        .resource("output-stream", outputs, |mut store, handle| close(store.data_mut(), handle))?;
    define(streams, "[method]output-stream.check-write", |state, (output,): (Output,)| {
        let is_file = matches!(stream(state, output.rep())?, Stream::File(_));
        Ok((Ok::<_, StreamError>(if is_file { WRITE_PERMIT } else { PRINT_PERMIT }),))
    })?;
    let zeroes = ["write-zeroes", "blocking-write-zeroes-and-flush"];
    both!(streams, "output-stream", ["write", "blocking-write-and-flush"], write[output, bytes]);
    both!(streams, "output-stream", zeroes, write_zeroes[output, count]);
    both!(streams, "output-stream", ["splice", "blocking-splice"], splice[output, input, length]);
    for name in ["[method]output-stream.flush", "[method]output-stream.blocking-flush"] {
        define(streams, name, |_, _: (Output,)| Ok((Ok::<_, StreamError>(()),)))?;
    }
    define(streams, "[method]output-stream.subscribe", |state, _: (Output,)| state.timer(0))
}
