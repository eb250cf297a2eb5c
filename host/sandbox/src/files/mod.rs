//! The file operations that `neuron:host/files` and `wasi:filesystem` share.
//!
//! The [`View`] decides what a call may do. This layer adds what belongs to the call: its deadline,
//! its write quota, its count of open files and its recording (the tape).

mod contents;
mod read_ahead;

use neuron_core::Result;
use neuron_files::{ErrorCode, FileError, FileErrorKind, FileResult, View};
use tokio::task::yield_now;

pub(crate) use self::contents::MAX_READ_BYTES;
pub use self::contents::OpenFile;
pub(crate) use self::read_ahead::read_ahead;
use crate::ctx::unless_exhausted;
use crate::services::unavailable;
use crate::state::State;
use crate::tape::{Deck, Request, Taped};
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
        let asked = self.deck.note(request).map(Box::new);
        perform(&mut self.deck, asked, self.files.as_mut(), |view| step(view, &mut operation)).await
    }
}

/// Most operations are untaped and done at once. The rest wait in a future of their own, which
/// keeps the one that each host call allocates small.
async fn perform<H, T>(
    deck: &mut Deck,
    asked: Option<Box<Request>>,
    mut handle: Option<&mut H>,
    mut operation: impl FnMut(&mut H) -> FileResult<T>,
) -> Result<Reply<T>>
where
    Reply<T>: Taped,
{
    if let (None, Some(handle)) = (&asked, &mut handle) {
        match operation(handle) {
            Err(unfinished) if unfinished.code == ErrorCode::Again => {}
            done => return unless_exhausted(done.map_err(CtxError::from)),
        }
    }
    Box::pin(deck.answer(asked.map(|request| *request), in_steps(handle, operation))).await
}

/// Runs an operation that may stop part way with [`ErrorCode::Again`], as may the files that it
/// opens. The switch is off otherwise, since not every user of the view asks again.
pub fn step<T>(view: &mut View, operation: impl FnOnce(&View) -> T) -> T {
    view.set_in_steps(true);
    let outcome = operation(view);
    view.set_in_steps(false);
    outcome
}

/// Repeats a slow operation until it is done, and lets other tasks run between its steps.
pub async fn until_done<T>(mut operation: impl FnMut() -> FileResult<T>) -> FileResult<T> {
    loop {
        match operation() {
            Err(unfinished) if unfinished.code == ErrorCode::Again => yield_now().await,
            done => return done,
        }
    }
}

/// A guest's operation. Its meter checks the deadline each time that this yields.
pub(crate) async fn in_steps<H, T>(
    handle: Option<&mut H>,
    mut operation: impl FnMut(&mut H) -> FileResult<T>,
) -> Result<Reply<T>> {
    let Some(handle) = handle else { return Ok(unavailable("file access")) };
    unless_exhausted(until_done(|| operation(handle)).await.map_err(CtxError::from))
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
