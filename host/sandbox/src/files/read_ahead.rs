//! Completes the recording of a failed call, so that a repaired neuron can read on.

use std::time::Duration;

use neuron_files::{OpenMode, View};
use tokio::task::yield_now;

use super::{MAX_READ_BYTES, step, until_done};
use crate::alarm::Alarm;
use crate::tape::{Deck, Request};

/// The most that is added to one recording.
const MAX_BYTES: usize = 16 << 20;
/// The longest that this delays the call's result.
const MAX_TIME: Duration = Duration::from_secs(5);

/// Records the rest of each file that the call opened and did not finish reading, latest first.
pub(crate) async fn read_ahead(deck: &mut Deck, view: &mut View) {
    tokio::select! {
        () = read_rests(deck, view) => {}
        () = Alarm::after(MAX_TIME) => {}
    }
}

/// A file that cannot be read now is only left out.
async fn read_rests(deck: &mut Deck, view: &mut View) {
    let (mut room, max) = (MAX_BYTES, MAX_READ_BYTES);
    for (path, mut offset) in deck.unfinished_reads() {
        yield_now().await;
        let opened = until_done(|| step(view, |view| view.open(&path, OpenMode::READ))).await;
        let Ok(mut file) = opened else { continue };
        while let Ok(bytes) = until_done(|| file.read_at(offset, max as usize)).await {
            let length = bytes.len();
            let request = Request::Read { path: path.clone(), offset, max };
            if length > room || !deck.add_if_room(request, Ok(bytes)) {
                return;
            }
            if length == 0 {
                break;
            }
            room -= length;
            offset += length as u64;
            yield_now().await;
        }
    }
}
