//! File operations as both doors make them: `neuron:host/files` and `wasi:filesystem`.
//!
//! The [`View`] decides what a call may do. This layer adds what belongs to the call: its
//! deadline, its write quota, its count of open files and its tape.

mod contents;
mod read_ahead;

use neuron_core::Result;
use neuron_files::{ErrorCode, FileError, FileErrorKind, FileResult, View};

pub(crate) use self::contents::MAX_READ_BYTES;
pub use self::contents::OpenFile;
pub(crate) use self::read_ahead::read_ahead;
use crate::ctx::unless_exhausted;
use crate::quota::Meter;
use crate::services::unavailable;
use crate::state::State;
use crate::tape::{Request, Taped};
use crate::{CtxError, ErrorKind, Reply};

impl State {
    /// One operation on the view. A replay answers `request` instead.
    pub(crate) async fn on_view<T>(
        &mut self,
        request: impl FnOnce() -> Request,
        mut operation: impl FnMut(&View) -> FileResult<T>,
    ) -> Result<Reply<T>>
    where
        Reply<T>: Taped,
    {
        let asked = self.deck.note(request);
        let live = in_steps(&self.meter, self.files.as_mut(), |view| step(view, &mut operation));
        self.deck.answer(asked, live).await
    }
}

/// Lets an operation stop part way. The switch is off otherwise, since built-in tools and birth
/// tests use the same view and do not ask again.
pub(crate) fn step<T>(view: &mut View, operation: impl FnOnce(&View) -> T) -> T {
    view.set_in_steps(true);
    let outcome = operation(view);
    view.set_in_steps(false);
    outcome
}

/// Repeats a slow operation until it is done. Between its steps the deadline is checked, and
/// other tasks get the thread.
pub(crate) async fn in_steps<H, T>(
    meter: &Meter,
    handle: Option<&mut H>,
    mut operation: impl FnMut(&mut H) -> FileResult<T>,
) -> Result<Reply<T>> {
    let Some(handle) = handle else { return Ok(unavailable("file access")) };
    loop {
        match operation(handle) {
            Err(unfinished) if unfinished.code == ErrorCode::Again => {}
            done => return unless_exhausted(done.map_err(CtxError::from)),
        }
        meter.checkpoint().await?;
    }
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
        Self { code: Some(failed.code), ..Self::new(kind, failed.error) }
    }
}
