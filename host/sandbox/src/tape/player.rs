//! Answers from a tape.
//!
//! Equal requests get their answers in the recorded order, which for the recorded program is all
//! that is needed. Another version may also ask in another order, ask again, read in other
//! pieces and write other bytes. It is never given a guess.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Error, Result};

use super::deduction::Facts;
use super::{Answer, Request, Tape};
use crate::Allowance;
use crate::engine::Key;
use crate::quota::exceeded;

/// How far a clock moves with each reading beyond those recorded.
const TICK_NS: u64 = 1000;

pub(crate) struct Player {
    pub(super) tape: Arc<Tape>,
    /// The recorded program, given the recorded input.
    pub(super) is_same_call: bool,
    /// The recorded neuron, though perhaps on another interpreter.
    pub(super) is_same_neuron: bool,
    wall_time: Duration,
    answers: HashMap<Request, Answers>,
    facts: Facts,
    /// What the recorded call wrote to, and this one therefore may.
    writable: HashSet<Place>,
    /// What this call wrote differently, of which the tape knows nothing any more.
    rewritten: HashSet<Place>,
    wall_clock: Hand,
    elapsed: Hand,
}

/// Positions on the tape.
#[derive(Default)]
struct Answers {
    unplayed: VecDeque<usize>,
    last: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Place {
    File(String),
    Key(String),
}

/// A clock's position among its readings, and what it last showed.
struct Hand {
    played: usize,
    shown: u64,
}

impl Player {
    pub(super) fn new(
        tape: Arc<Tape>,
        program: Key,
        input: &str,
        is_rerun: bool,
        allowance: &mut Allowance,
    ) -> Self {
        let is_same_call = tape.program == program.hex() && tape.input == input;
        let wall_time = allowance.wall_time;
        if is_same_call || (is_rerun && tape.cut_short.is_none()) {
            // The tape says how the call ends, also on a slower or busier machine.
            let generous =
                |limit: Duration| limit.saturating_mul(4).saturating_add(Duration::from_secs(5));
            allowance.wall_time = generous(allowance.wall_time);
            allowance.cpu_time = generous(allowance.cpu_time);
        }
        let mut answers = HashMap::<_, Answers>::new();
        let mut writable = HashSet::new();
        for (position, exchange) in tape.exchanges.iter().enumerate() {
            let same = answers.entry(exchange.request.clone().content()).or_default();
            same.unplayed.push_back(position);
            same.last = position;
            if matches!(exchange.answer, Answer::Done(Ok(()))) {
                writable.extend(match &exchange.request {
                    Request::Open { path, mode } if mode.contains(['w', 'a']) => {
                        Some(Place::File(path.clone()))
                    }
                    request => written_place(request),
                });
            }
        }
        Self {
            is_same_call,
            is_same_neuron: is_same_call || is_rerun,
            wall_time,
            answers,
            facts: Facts::of(&tape),
            writable,
            rewritten: HashSet::new(),
            wall_clock: Hand { played: 0, shown: tape.started },
            elapsed: Hand { played: 0, shown: 0 },
            tape,
        }
    }

    pub(super) fn answer(&mut self, request: Request) -> Option<Answer> {
        let request = request.content();
        if !self.rewritten.is_empty()
            && read_place(&request).is_some_and(|place| self.rewritten.contains(&place))
        {
            return None;
        }
        if let Some(same) = self.answers.get_mut(&request) {
            if let Some(position) = same.unplayed.pop_front() {
                return Some(self.tape.exchanges[position].answer.clone());
            }
            if request.is_repeatable() && written_place(&request).is_none() {
                return Some(self.tape.exchanges[same.last].answer.clone());
            }
        }
        match written_place(&request) {
            Some(place) if self.writable.contains(&place) => {
                self.rewritten.insert(place);
                Some(Answer::Done(Ok(())))
            }
            _ => self.facts.deduce(&self.tape, &request),
        }
    }

    /// The error for a request that has no answer.
    pub(super) fn unanswered(&self, request: &Request) -> Error {
        match &self.tape.cut_short {
            // Another interpreter burns other fuel, so the end of the tape marks the stop instead.
            Some(end) if self.is_same_neuron => end.error.clone(),
            _ => Error::not_found(format!(
                "the neuron asked to {request}, and the recording has no answer to that"
            ))
            .hint(
                "a replay touches nothing real; record a call of this version with \
                 `neuron invoke --record`",
            ),
        }
    }

    pub(super) fn wall_clock(&mut self) -> u64 {
        self.wall_clock.shown = self.wall_clock.next(&self.tape.wall_clock);
        self.wall_clock.shown
    }

    pub(super) fn elapsed(&mut self) -> u64 {
        self.elapsed.shown = self.elapsed.next(&self.tape.elapsed).max(self.elapsed.shown);
        self.elapsed.shown
    }

    pub(super) fn skip_to(&mut self, elapsed: Duration) -> Result<()> {
        if elapsed >= self.wall_time {
            return Err(exceeded::wall_time(self.wall_time));
        }
        let skipped = (elapsed.as_nanos() as u64).saturating_sub(self.elapsed.shown);
        self.elapsed.shown += skipped;
        self.wall_clock.shown = self.wall_clock.shown.saturating_add(skipped);
        Ok(())
    }
}

impl Hand {
    fn next(&mut self, readings: &[u64]) -> u64 {
        self.played += 1;
        readings.get(self.played - 1).copied().unwrap_or(self.shown.saturating_add(TICK_NS))
    }
}

fn written_place(request: &Request) -> Option<Place> {
    match request {
        Request::Write { path, .. } | Request::SetSize { path, .. } => {
            Some(Place::File(path.clone()))
        }
        Request::KvSet { key, .. } | Request::KvDelete { key } => Some(Place::Key(key.clone())),
        _ => None,
    }
}

fn read_place(request: &Request) -> Option<Place> {
    match request {
        Request::Read { path, .. }
        | Request::Stat { path }
        | Request::Metadata { path, .. }
        | Request::Seek { path, from: None, .. } => Some(Place::File(path.clone())),
        Request::KvGet { key } => Some(Place::Key(key.clone())),
        _ => None,
    }
}
