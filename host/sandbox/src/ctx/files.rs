//! The `files` interface.

use std::io::SeekFrom;
use std::mem;

use neuron_core::{Error, ErrorClass};
use neuron_files::{File, FileResult, OpenMode, View, Walker};
use wasmtime::component::Resource;

use super::Answered;
use crate::bindings::files::{self, Entry};
use crate::files::{MAX_READ_BYTES, OpenFile, in_steps, step};
use crate::quota::Charge;
use crate::state::State;
use crate::tape::{Request, Taped};
use crate::{CtxError, ErrorKind, Reply};

/// The host keeps a walk's `skip_dirs` for as long as the guest keeps the walk.
const MAX_SKIP_BYTES: usize = 64 << 10;

/// A walk that the guest has begun.
pub struct OpenWalk {
    /// None in a replay.
    pub(crate) live: Option<Walker>,
    root: String,
    skip_dirs: Vec<String>,
    batches: u64,
    /// What its listings take of the call's memory.
    memory: Option<Charge>,
}

impl State {
    fn charge_listings(&mut self, walk: &Resource<OpenWalk>) -> wasmtime::Result<()> {
        let OpenWalk { live, memory, .. } = self.handles.get_mut(walk)?;
        // The old charge goes first, or the same listings would count twice.
        drop(memory.take());
        *memory = Some(self.memory.charge_kept(live.as_ref().map_or(0, Walker::held_bytes))?);
        Ok(())
    }

    async fn on_path<T>(
        &mut self,
        request: impl FnOnce() -> Request,
        operation: impl FnMut(&View) -> FileResult<T>,
    ) -> Answered<T>
    where
        Reply<T>: Taped,
    {
        self.meter.checkpoint().await?;
        let reply = self.on_view(request, operation).await?;
        Ok(self.errors.deliver(reply))
    }

    fn position(&mut self, file: &Resource<OpenFile>) -> wasmtime::Result<&mut u64> {
        Ok(&mut self.handles.get_mut(file)?.position)
    }
}

impl files::Host for State {
    async fn open(&mut self, path: String, flags: files::OpenMode) -> Answered<Resource<OpenFile>> {
        self.meter.checkpoint().await?;
        let mode = OpenMode {
            read: flags.contains(files::OpenMode::READ),
            write: flags.contains(files::OpenMode::WRITE),
            append: flags.contains(files::OpenMode::APPEND),
            create: flags.contains(files::OpenMode::CREATE),
            exclusive: flags.contains(files::OpenMode::EXCLUSIVE),
            truncate: flags.contains(files::OpenMode::TRUNCATE),
        };
        let request = |path: &str| Request::open(path, mode, true);
        let reply = self.open_file(path, request, |view, path| view.open(path, mode)).await?;
        Ok(self.errors.deliver(reply))
    }

    async fn list_dir(&mut self, path: String) -> Answered<Vec<String>> {
        self.on_path(|| Request::List { path: path.clone() }, |view| view.list(&path)).await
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
        Ok(match self.on_path(request, opening).await? {
            Ok(()) => {
                let walk = OpenWalk { live, root, skip_dirs, batches: 0, memory: None };
                let walk = self.hand_out(walk)?;
                self.charge_listings(&walk)?;
                Ok(walk)
            }
            Err(error) => Err(error),
        })
    }

    async fn stat(&mut self, path: String) -> Answered<Entry> {
        let request = || Request::Stat { path: path.clone() };
        self.on_path(request, |view| view.stat(&path).map(entry)).await
    }

    async fn mkdir(&mut self, path: String, parents: bool, exist_ok: bool) -> Answered<()> {
        let request = || Request::Mkdir { path: path.clone(), parents, exist_ok };
        self.on_path(request, |view| view.mkdir(&path, parents, exist_ok)).await
    }

    async fn rename(&mut self, source: String, target: String, overwrite: bool) -> Answered<()> {
        let request =
            || Request::Rename { source: source.clone(), target: target.clone(), overwrite };
        self.on_path(request, |view| view.rename(&source, &target, overwrite)).await
    }

    async fn remove(&mut self, path: String) -> Answered<()> {
        self.on_path(|| Request::Remove { path: path.clone() }, |view| view.remove(&path)).await
    }
}

impl files::HostFile for State {
    async fn read(&mut self, file: Resource<OpenFile>, max: u32) -> Answered<Vec<u8>> {
        self.meter.checkpoint().await?;
        let (offset, max) = (*self.position(&file)?, max.min(MAX_READ_BYTES));
        let request = |path: &str| Request::Read { path: path.into(), offset, max };
        let reply = self.on_file(&file, request, |file| file.read(max as usize)).await?;
        let count = reply.as_ref().map_or(0, Vec::len);
        *self.position(&file)? = offset.saturating_add(count as u64);
        Ok(self.errors.deliver(reply))
    }

    async fn write(&mut self, file: Resource<OpenFile>, bytes: Vec<u8>) -> Answered<()> {
        self.meter.checkpoint().await?;
        let offset = *self.position(&file)?;
        let request = |path: &str| Request::write(path, offset, &bytes);
        let cost = (|file: &File| file.write_cost(bytes.len()), bytes.len());
        let reply = self.change_file(&file, request, cost, |file| file.write(&bytes)).await?;
        if reply.is_ok() {
            *self.position(&file)? = offset.saturating_add(bytes.len() as u64);
        }
        Ok(self.errors.deliver(reply))
    }

    async fn seek(&mut self, file: Resource<OpenFile>, to: files::SeekFrom) -> Answered<u64> {
        self.meter.checkpoint().await?;
        let to = match to {
            files::SeekFrom::Start(to) => SeekFrom::Start(to),
            files::SeekFrom::Current(by) => SeekFrom::Current(by),
            files::SeekFrom::End(by) => SeekFrom::End(by),
        };
        let offset = *self.position(&file)?;
        let request = |path: &str| Request::seek(path, offset, to);
        let reply = self.on_file(&file, request, |file| file.seek(to)).await?;
        *self.position(&file)? = *reply.as_ref().unwrap_or(&offset);
        Ok(self.errors.deliver(reply))
    }

    async fn set_size(&mut self, file: Resource<OpenFile>, size: u64) -> Answered<()> {
        self.meter.checkpoint().await?;
        let reply = self.resize_file(&file, size).await?;
        Ok(self.errors.deliver(reply))
    }

    async fn drop(&mut self, file: Resource<OpenFile>) -> wasmtime::Result<()> {
        self.take_back(file)
    }
}

impl files::HostWalker for State {
    async fn next(&mut self, handle: Resource<OpenWalk>) -> Answered<Vec<Entry>> {
        self.meter.checkpoint().await?;
        let OpenWalk { live, root, skip_dirs, batches, .. } = self.handles.get_mut(&handle)?;
        let batch = mem::replace(batches, *batches + 1);
        let request =
            || Request::WalkOn { root: root.clone(), skip_dirs: skip_dirs.clone(), batch };
        let asked = self.deck.note(request);
        let (mut walk, meter) = (self.files.as_mut().zip(live.as_mut()), &self.meter);
        let live = async move {
            loop {
                let next =
                    in_steps(walk.as_mut(), |(view, walk)| step(view, |view| view.walk_next(walk)));
                match next.await? {
                    Ok(Some(found)) if found.is_empty() => meter.checkpoint().await?,
                    next => {
                        return Ok(
                            next.map(|found| found.into_iter().flatten().map(entry).collect())
                        );
                    }
                }
            }
        };
        let reply = self.deck.answer(asked, live).await?;
        self.charge_listings(&handle)?;
        Ok(self.errors.deliver(reply))
    }

    async fn drop(&mut self, walk: Resource<OpenWalk>) -> wasmtime::Result<()> {
        self.take_back(walk)
    }
}

fn entry(found: neuron_files::Entry) -> Entry {
    let neuron_files::Entry { name, path, size, mtime, is_dir } = found;
    Entry { name, path, size, mtime, is_dir }
}
