//! Taping what is asked at one moment and answered at another.
//!
//! A task takes its place on the tape when it starts, so equal requests that overlap keep their
//! own answers. How its steps fell in time is taped apart from that, and another version of the
//! neuron needs none of it.

use neuron_core::{Error, Result};

use super::Deck;
use crate::tape::{Answer, Exchange, MAX_TAPE_BYTES, PartialResponse, Request};
use crate::{CtxError, Usage};

/// Where on the tape an answer belongs, if one is being recorded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slot(Option<usize>);

pub(crate) enum Begun {
    /// The work is to be done, and its answer put here.
    Live(Slot),
    Replayed(Answer),
}

impl Deck {
    pub(crate) fn is_playing(&self) -> bool {
        matches!(self, Self::Playing(_))
    }

    /// Whether the tape that is playing is of this very program and input.
    pub(crate) fn is_same_call(&self) -> bool {
        matches!(self, Self::Playing(player) if player.is_same_call)
    }

    /// Begins a noted request. Until its slot is filled, the tape says that it was abandoned.
    pub(crate) fn begin(&mut self, asked: Option<Request>) -> Result<Begun> {
        let Some(request) = asked else { return Ok(Begun::Live(Slot(None))) };
        if let Self::Playing(player) = self {
            let answer = player.answer(request.clone());
            return answer.map(Begun::Replayed).ok_or_else(|| player.unanswered(&request));
        }
        Ok(Begun::Live(self.keep_exchange(|| (request, Answer::Abandoned(Usage::default())))))
    }

    /// In a replay, the next answer to `request`.
    pub(crate) fn recorded(&mut self, request: Request) -> Option<Answer> {
        if let Self::Playing(player) = self { player.answer(request) } else { None }
    }

    /// Adds an exchange to the recording, if one is being made.
    pub(crate) fn keep_exchange(&mut self, exchange: impl FnOnce() -> (Request, Answer)) -> Slot {
        let Self::Recording(recorder) = self else { return Slot(None) };
        let (request, answer) = exchange();
        let exchange = Exchange { request, answer };
        if !recorder.has_room_for(&exchange) {
            return Slot(None);
        }
        recorder.tape.exchanges.push(exchange);
        Slot(Some(recorder.tape.exchanges.len() - 1))
    }

    pub(crate) fn fill(&mut self, slot: Slot, answer: impl FnOnce() -> Answer) {
        if self.answer_in(slot).is_some() {
            let answer = answer();
            self.count(&answer);
            if let Some(place) = self.answer_in(slot) {
                *place = answer;
            }
        }
    }

    pub(crate) fn extend_response(&mut self, slot: Slot, bytes: &[u8]) {
        if let Some(Answer::PartialHttp(partial)) = self.answer_in(slot) {
            partial.response.body.extend_from_slice(bytes);
            self.count_bytes(bytes.len().div_ceil(3) * 4);
        }
    }

    /// Notes that the guest has read a body to its end, or up to a failure.
    pub(crate) fn end_response(&mut self, slot: Slot, failure: Option<&CtxError>) {
        let Some(answer) = self.answer_in(slot) else { return };
        let Answer::PartialHttp(PartialResponse { response, failure: ending @ None }) = answer
        else {
            return;
        };
        match failure {
            None => *answer = Answer::Http(Ok(std::mem::take(response))),
            Some(failure) => {
                *ending = Some(failure.clone());
                self.count(failure);
            }
        }
    }

    /// How many of the `available` bytes a read gives: in a replay, as many as it once did.
    pub(crate) fn piece_length(&mut self, task: u32, available: usize) -> usize {
        let request = Request::Piece { task };
        if let Some(Answer::Length(length @ 1..)) = self.recorded(request.clone()) {
            return length.min(available);
        }
        self.keep_exchange(|| (request, Answer::Length(available)));
        available
    }

    /// The guest has streamed more than a tape holds. A recording is given up, and a replay fails.
    pub(crate) fn outgrow(&mut self) -> Result<()> {
        if self.is_playing() {
            return Err(Error::not_found("the neuron sends more than the recorded call did"));
        }
        self.count_bytes(MAX_TAPE_BYTES);
        Ok(())
    }

    /// None too once the recording has been given up.
    fn answer_in(&mut self, slot: Slot) -> Option<&mut Answer> {
        let Self::Recording(recorder) = self else { return None };
        Some(&mut recorder.tape.exchanges.get_mut(slot.0?)?.answer)
    }

    fn count(&mut self, item: &impl serde::Serialize) {
        if let Self::Recording(recorder) = self {
            recorder.has_room_for(item);
        }
    }

    fn count_bytes(&mut self, bytes: usize) {
        if let Self::Recording(recorder) = self
            && recorder.tape.complete
        {
            recorder.bytes += bytes;
            recorder.has_room_for(&());
        }
    }
}
