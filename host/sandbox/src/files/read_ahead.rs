//! Completes the recording of a failed call, so that a repaired neuron can read on.

use neuron_files::{ErrorCode, FileResult, OpenMode, View};

use super::{MAX_READ_BYTES, step};
use crate::tape::{Deck, Request};

/// The most that is added to one recording.
const MAX_BYTES: usize = 16 << 20;
/// The most steps that this takes, each of about a millisecond at most.
const MAX_STEPS: usize = 1000;

/// Records the rest of each file that the call opened and did not finish reading, latest first.
pub(crate) async fn read_ahead(deck: &mut Deck, view: &mut View) {
    let (mut bytes_left, mut steps_left) = (MAX_BYTES, MAX_STEPS);
    for (path, mut offset) in deck.unfinished_reads() {
        let open = || step(view, |view| view.open(&path, OpenMode::READ));
        let Some(mut file) = attempt(&mut steps_left, open).await else { continue };
        let max = MAX_READ_BYTES;
        while let Some(bytes) =
            attempt(&mut steps_left, || file.read_at(offset, max as usize)).await
        {
            let length = bytes.len();
            let request = Request::Read { path: path.clone(), offset, max };
            if length > bytes_left || !deck.add_if_room(request, Ok(bytes)) {
                return;
            }
            if length == 0 {
                break;
            }
            bytes_left -= length;
            offset += length as u64;
        }
    }
}

/// A file that cannot be read now is only left out.
async fn attempt<T>(
    steps_left: &mut usize,
    mut operation: impl FnMut() -> FileResult<T>,
) -> Option<T> {
    loop {
        *steps_left = steps_left.checked_sub(1)?;
        tokio::task::yield_now().await;
        match operation() {
            Err(unfinished) if unfinished.code == ErrorCode::Again => {}
            done => return done.ok(),
        }
    }
}
