//! The `files` interface, over the call's [`View`].

use std::io::SeekFrom;
use std::mem;

use neuron_core::{Error, ErrorClass, Result};
use neuron_files::{File, FileError, FileErrorKind, OpenMode, View, Walker};
use wasmtime::component::Resource;

use super::{Answered, unless_exhausted};
use crate::bindings::files::{self, Entry};
use crate::quota::exceeded;
use crate::services::unavailable;
use crate::state::State;
use crate::tape::{Request, Taped};
use crate::{CtxError, ErrorKind, Reply};

/// The most that one read gives, which keeps it short and its buffer in the processor's cache.
const MAX_READ_BYTES: u32 = 256 << 10;

/// The host keeps a walk's `skip_dirs` for as long as the guest keeps the walk.
const MAX_SKIP_BYTES: usize = 64 << 10;

/// A file that the guest holds open.
pub struct OpenFile {
    /// None in a replay.
    live: Option<File>,
    /// With `offset`, how a tape knows this file's reads and writes.
    path: String,
    offset: u64,
}

/// A walk that the guest has begun.
pub struct OpenWalk {
    /// None in a replay.
    live: Option<Walker>,
    root: String,
    skip_dirs: Vec<String>,
    batches: u64,
}

impl State {
    /// One operation on the view.
    async fn on_files<T>(
        &mut self,
        request: impl FnOnce() -> Request,
        operation: impl FnOnce(&View) -> Result<T, FileError>,
    ) -> Answered<T>
    where
        Reply<T>: Taped,
    {
        self.meter.checkpoint().await?;
        let asked = self.deck.note(request);
        let files = &mut self.files;
        let reply = self.deck.answer(asked, async move { on(files.as_ref(), operation) }).await?;
        Ok(self.errors.deliver(reply))
    }

    fn afford_handle(&self) -> Result<()> {
        if self.open_files.remaining() == 0 {
            return Err(exceeded::open_files());
        }
        Ok(())
    }

    fn hand_out<T: Send + 'static>(&mut self, handle: T) -> wasmtime::Result<Resource<T>> {
        self.open_files.add(1);
        Ok(self.handles.push(handle)?)
    }

    fn take_back<T: 'static>(&mut self, handle: Resource<T>) -> wasmtime::Result<()> {
        self.handles.delete(handle)?;
        self.open_files.release(1);
        Ok(())
    }
}

impl files::Host for State {
    async fn open(&mut self, path: String, flags: files::OpenMode) -> Answered<Resource<OpenFile>> {
        self.afford_handle()?;
        let mode = OpenMode {
            read: flags.contains(files::OpenMode::READ),
            write: flags.contains(files::OpenMode::WRITE),
            append: flags.contains(files::OpenMode::APPEND),
            create: flags.contains(files::OpenMode::CREATE),
            exclusive: flags.contains(files::OpenMode::EXCLUSIVE),
            truncate: flags.contains(files::OpenMode::TRUNCATE),
        };
        let mut live = None;
        let opening = |view: &View| view.open(&path, mode).map(|file| live = Some(file));
        Ok(match self.on_files(|| Request::open(&path, mode), opening).await? {
            Ok(()) => Ok(self.hand_out(OpenFile { live, path, offset: 0 })?),
            Err(error) => Err(error),
        })
    }

    async fn list_dir(&mut self, path: String) -> Answered<Vec<String>> {
        self.on_files(|| Request::List { path: path.clone() }, |view| view.list(&path)).await
    }

    async fn walk(&mut self, root: String, skip_dirs: Vec<String>) -> Answered<Resource<OpenWalk>> {
        self.afford_handle()?;
        if skip_dirs.iter().map(|name| name.len() + size_of::<String>()).sum::<usize>()
            > MAX_SKIP_BYTES
        {
            let error = Error::new(ErrorClass::Neuron, "`skip_dirs` is too long")
                .hint("filter the entries as they come instead");
            return Ok(self.errors.deliver(Err(CtxError::new(ErrorKind::Invalid, error))));
        }
        let mut live = None;
        let request = || Request::Walk { root: root.clone(), skip_dirs: skip_dirs.clone() };
        let opening =
            |view: &View| view.walk(&root, skip_dirs.clone()).map(|walk| live = Some(walk));
        Ok(match self.on_files(request, opening).await? {
            Ok(()) => Ok(self.hand_out(OpenWalk { live, root, skip_dirs, batches: 0 })?),
            Err(error) => Err(error),
        })
    }

    async fn stat(&mut self, path: String) -> Answered<Entry> {
        let request = || Request::Stat { path: path.clone() };
        self.on_files(request, |view| view.stat(&path).map(entry)).await
    }

    async fn mkdir(&mut self, path: String, parents: bool, exist_ok: bool) -> Answered<()> {
        let request = || Request::Mkdir { path: path.clone(), parents, exist_ok };
        self.on_files(request, |view| view.mkdir(&path, parents, exist_ok)).await
    }

    async fn rename(&mut self, source: String, target: String, overwrite: bool) -> Answered<()> {
        let request =
            || Request::Rename { source: source.clone(), target: target.clone(), overwrite };
        self.on_files(request, |view| view.rename(&source, &target, overwrite)).await
    }

    async fn remove(&mut self, path: String) -> Answered<()> {
        self.on_files(|| Request::Remove { path: path.clone() }, |view| view.remove(&path)).await
    }
}

impl files::HostFile for State {
    async fn read(&mut self, file: Resource<OpenFile>, max: u32) -> Answered<Vec<u8>> {
        self.meter.checkpoint().await?;
        let max = max.min(MAX_READ_BYTES);
        let OpenFile { live, path, offset } = self.handles.get_mut(&file)?;
        let asked = self.deck.note(|| Request::Read { path: path.clone(), offset: *offset, max });
        let live = async { on(live.as_mut(), |file| file.read(max as usize)) };
        let reply = self.deck.answer(asked, live).await?;
        *offset = offset.saturating_add(reply.as_ref().map_or(0, |bytes| bytes.len() as u64));
        Ok(self.errors.deliver(reply))
    }

    async fn write(&mut self, file: Resource<OpenFile>, bytes: Vec<u8>) -> Answered<()> {
        self.meter.checkpoint().await?;
        let live = self.handles.get(&file)?.live.as_ref();
        let cost = live.map_or(bytes.len() as u64, |file| file.write_cost(bytes.len()));
        self.afford_write(cost)?;
        let OpenFile { live, path, offset } = self.handles.get_mut(&file)?;
        let asked = self.deck.note(|| Request::write(path, *offset, &bytes));
        let live = async { on(live.as_mut(), |file| file.write(&bytes)) };
        let reply = self.deck.answer(asked, live).await?;
        if reply.is_ok() {
            *offset = offset.saturating_add(bytes.len() as u64);
            self.charge_write(cost)?;
        }
        Ok(self.errors.deliver(reply))
    }

    async fn seek(&mut self, file: Resource<OpenFile>, to: files::SeekFrom) -> Answered<u64> {
        self.meter.checkpoint().await?;
        let OpenFile { live, path, offset } = self.handles.get_mut(&file)?;
        let to = match to {
            files::SeekFrom::Start(to) => SeekFrom::Start(to),
            files::SeekFrom::Current(by) => SeekFrom::Current(by),
            files::SeekFrom::End(by) => SeekFrom::End(by),
        };
        let asked = self.deck.note(|| Request::seek(path, *offset, to));
        let reply =
            self.deck.answer(asked, async { on(live.as_mut(), |file| file.seek(to)) }).await?;
        *offset = *reply.as_ref().unwrap_or(offset);
        Ok(self.errors.deliver(reply))
    }

    async fn set_size(&mut self, _: Resource<OpenFile>, _: u64) -> Answered<()> {
        Ok(self.errors.deliver(unavailable("`set-size`")))
    }

    async fn drop(&mut self, file: Resource<OpenFile>) -> wasmtime::Result<()> {
        self.take_back(file)
    }
}

impl files::HostWalker for State {
    async fn next(&mut self, walk: Resource<OpenWalk>) -> Answered<Vec<Entry>> {
        self.meter.checkpoint().await?;
        let OpenWalk { live, root, skip_dirs, batches } = self.handles.get_mut(&walk)?;
        let batch = mem::replace(batches, *batches + 1);
        let request =
            || Request::WalkOn { root: root.clone(), skip_dirs: skip_dirs.clone(), batch };
        let asked = self.deck.note(request);
        let (files, meter) = (&mut self.files, &self.meter);
        let live = async move {
            loop {
                let step =
                    on(files.as_ref().zip(live.as_mut()), |(view, walk)| view.walk_next(walk))?;
                match step {
                    Ok(Some(found)) if found.is_empty() => meter.checkpoint().await?,
                    step => {
                        return Ok(
                            step.map(|found| found.into_iter().flatten().map(entry).collect())
                        );
                    }
                }
            }
        };
        let reply = self.deck.answer(asked, live).await?;
        Ok(self.errors.deliver(reply))
    }

    async fn drop(&mut self, walk: Resource<OpenWalk>) -> wasmtime::Result<()> {
        self.take_back(walk)
    }
}

fn on<H, T>(
    handle: Option<H>,
    operation: impl FnOnce(H) -> Result<T, FileError>,
) -> Result<Reply<T>> {
    match handle {
        Some(handle) => unless_exhausted(operation(handle).map_err(CtxError::from)),
        None => Ok(unavailable("file access")),
    }
}

fn entry(found: neuron_files::Entry) -> Entry {
    let neuron_files::Entry { name, path, size, mtime, is_dir } = found;
    Entry { name, path, size, mtime, is_dir }
}

impl From<FileError> for CtxError {
    fn from(failed: FileError) -> Self {
        let kind = match failed.kind {
            FileErrorKind::Refused => ErrorKind::Refused,
            FileErrorKind::NotFound => ErrorKind::NotFound,
            FileErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
            FileErrorKind::NotADirectory => ErrorKind::NotADirectory,
            FileErrorKind::IsADirectory => ErrorKind::IsADirectory,
            FileErrorKind::NotEmpty => ErrorKind::NotEmpty,
            FileErrorKind::Permission => ErrorKind::Permission,
            FileErrorKind::Invalid => ErrorKind::Invalid,
            FileErrorKind::Io => ErrorKind::Io,
        };
        Self::new(kind, failed.error)
    }
}
