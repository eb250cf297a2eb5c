//! Reading and changing what an open file holds.

use neuron_files::{File, FileResult, View};
use wasmtime::Result;
use wasmtime::component::Resource;

use super::perform;
use crate::Reply;
use crate::state::State;
use crate::tape::{Request, Taped};

/// The most that one read gives, which keeps it short and its buffer in the processor's cache.
pub(crate) const MAX_READ_BYTES: u32 = 256 << 10;

/// A file that the guest holds open, through `neuron:host/files` or `wasi:filesystem`.
pub struct OpenFile {
    /// None in a replay.
    pub(crate) live: Option<File>,
    /// How a tape knows this file.
    pub(crate) path: String,
    /// Where `neuron:host/files` reads and writes next. WASI names an offset each time.
    pub(crate) position: u64,
}

impl State {
    /// Opens a file with `open`, and counts it until [`State::take_back`].
    pub(crate) async fn open_file(
        &mut self,
        path: String,
        request: impl FnOnce(&str) -> Request,
        mut open: impl FnMut(&View, &str) -> FileResult<File>,
    ) -> Result<Reply<Resource<OpenFile>>> {
        self.afford_handle()?;
        let mut live = None;
        let opened = self
            .on_view(|| request(&path), |view| open(view, &path).map(|file| live = Some(file)))
            .await?;
        Ok(match opened {
            Ok(()) => Ok(self.hand_out(OpenFile { live, path, position: 0 })?),
            Err(failed) => Err(failed),
        })
    }

    /// One operation on an open file. A replay answers `request` instead.
    pub(crate) async fn on_file<T>(
        &mut self,
        file: &Resource<OpenFile>,
        request: impl FnOnce(&str) -> Request,
        operation: impl FnMut(&mut File) -> FileResult<T>,
    ) -> Result<Reply<T>>
    where
        Reply<T>: Taped,
    {
        let OpenFile { live, path, .. } = self.handles.get_mut(file)?;
        let asked = self.deck.note(|| request(path)).map(Box::new);
        Ok(perform(&mut self.deck, asked, live.as_mut(), operation).await?)
    }

    /// An operation that stages bytes, and ends the call if the write quota does not cover them.
    /// A replay has no file to ask, and charges `replayed_cost`.
    pub(crate) async fn change_file(
        &mut self,
        file: &Resource<OpenFile>,
        request: impl FnOnce(&str) -> Request,
        (cost, replayed_cost): (impl FnOnce(&File) -> u64, usize),
        change: impl FnMut(&mut File) -> FileResult<()>,
    ) -> Result<Reply<()>> {
        let cost = self.handles.get(file)?.live.as_ref().map_or(replayed_cost as u64, cost);
        self.afford_write(cost)?;
        let reply = self.on_file(file, request, change).await?;
        if reply.is_ok() {
            self.charge_write(cost)?;
        }
        Ok(reply)
    }

    /// Cuts a file, or pads it with zeros.
    pub(crate) async fn resize_file(
        &mut self,
        file: &Resource<OpenFile>,
        size: u64,
    ) -> Result<Reply<()>> {
        let request = |path: &str| Request::SetSize { path: path.into(), size };
        let cost = |file: &File| file.set_len_cost(size);
        self.change_file(file, request, (cost, 0), |file| file.set_len(size)).await
    }
}
