//! Sits between a call and the outside. It passes requests through, records them, or replays them.

mod tasks;

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use neuron_core::{Error, ErrorClass, Result};
use serde::Serialize;

pub(crate) use self::tasks::{Begun, Slot};
use super::contents::Tree;
use super::player::Player;
use super::{CutShort, Exchange, MAX_TAPE_BYTES, Request, Tape, Taped, Taping, VERSION};
use crate::engine::Key;
use crate::process::Environment;
use crate::{Allowance, Reply, Usage};

pub(crate) enum Deck {
    Off,
    Recording(Box<Recorder>),
    Playing(Box<Player>),
}

pub(crate) struct Recorder {
    tape: Tape,
    bytes: usize,
    max_bytes: usize,
}

impl Deck {
    pub(crate) fn new(
        taping: Taping,
        program: Key,
        input: &str,
        allowance: &mut Allowance,
    ) -> Self {
        match taping {
            Taping::Off => Self::Off,
            Taping::Record => Self::Recording(Box::new(Recorder::new(program, input))),
            Taping::RecordUpTo(max_bytes) => {
                Self::Recording(Box::new(Recorder { max_bytes, ..Recorder::new(program, input) }))
            }
            Taping::Replay(tape) => {
                Self::Playing(Box::new(Player::new(tape, program, input, false, allowance)))
            }
            Taping::Rerun(tape) => {
                Self::Playing(Box::new(Player::new(tape, program, input, true, allowance)))
            }
        }
    }

    pub(crate) fn is_recording(&self) -> bool {
        matches!(self, Self::Recording(_))
    }

    /// How many clock readings and requests have been recorded.
    pub(crate) fn recorded_count(&self) -> usize {
        let Self::Recording(recorder) = self else { return 0 };
        let Tape { wall_clock, elapsed, exchanges, .. } = &recorder.tape;
        wall_clock.len() + elapsed.len() + exchanges.len()
    }

    /// The tape that is being played.
    pub(crate) fn playing(&self) -> Option<&Tape> {
        if let Self::Playing(player) = self { Some(&player.tape) } else { None }
    }

    /// Whether this replays the same neuron from a format 1 recording, when WASI had no files or
    /// variables.
    pub(crate) fn replays_no_wasi_files(&self) -> bool {
        matches!(self, Self::Playing(player) if player.is_same_neuron && player.tape.version == 1)
    }

    /// As `replays_no_wasi_files`, for the very same program, which then saw no directory either.
    pub(crate) fn replays_closed_wasi(&self) -> bool {
        matches!(self, Self::Playing(player) if player.is_same_call && player.tape.version == 1)
    }

    pub(crate) fn record_environment(&mut self, environment: Environment) {
        if let Self::Recording(recorder) = self
            && recorder.has_room_for(&environment)
        {
            recorder.tape.environment = Some(environment);
        }
    }

    /// Each file that the recorded call opened to read, latest first, with where it left off.
    pub(crate) fn unfinished_reads(&self) -> Vec<(String, u64)> {
        match self {
            Self::Recording(recorder) => Tree::of(&recorder.tape).unfinished_reads(),
            _ => Vec::new(),
        }
    }

    /// Records a read that the guest did not make, unless the tape would overflow.
    pub(crate) fn add_if_room(&mut self, request: Request, bytes: Reply<Vec<u8>>) -> bool {
        let Self::Recording(recorder) = self else { return false };
        let exchange = Exchange { request, answer: bytes.into_answer() };
        let fits = recorder.count(&exchange);
        if fits {
            recorder.tape.exchanges.push(exchange);
        }
        fits
    }

    /// Fails if the tape cannot be played.
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Playing(player) if !player.tape.complete => {
                let limit = MAX_TAPE_BYTES >> 20;
                Err(Error::usage(format!(
                    "the call outgrew the {limit} MiB that a recording holds"
                ))
                .hint("record it again on less data"))
            }
            _ => Ok(()),
        }
    }

    /// Where a replay of the same call has to stop.
    pub(crate) fn cut_short(&self) -> Option<&CutShort> {
        match self {
            Self::Playing(player) if player.is_same_call => player.tape.cut_short.as_ref(),
            _ => None,
        }
    }

    /// Builds a request only if a tape needs it.
    pub(crate) fn note(&self, request: impl FnOnce() -> Request) -> Option<Request> {
        match self {
            Self::Off => None,
            Self::Recording(recorder) => recorder.tape.complete.then(request),
            Self::Playing(_) => Some(request()),
        }
    }

    /// The answer to a noted request. A replay never polls `live`.
    pub(crate) async fn answer<T: Taped>(
        &mut self,
        asked: Option<Request>,
        live: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match (self, asked) {
            (Self::Playing(player), Some(request)) => {
                let answer = player.answer(request.clone()).and_then(T::from_answer);
                answer.ok_or_else(|| player.unanswered(&request))
            }
            (Self::Recording(recorder), Some(request)) => {
                let value = live.await?;
                let exchange = Exchange { request, answer: value.clone().into_answer() };
                if recorder.has_room_for(&exchange) {
                    recorder.tape.exchanges.push(exchange);
                }
                Ok(value)
            }
            _ => live.await,
        }
    }

    /// Like [`Deck::answer`], for what touches nothing and so may stand in for a missing answer.
    pub(crate) async fn answer_or_live<T: Taped>(
        &mut self,
        asked: Option<Request>,
        live: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Self::Playing(player) = self else { return self.answer(asked, live).await };
        match asked.and_then(|request| player.answer(request)).and_then(T::from_answer) {
            Some(recorded) => Ok(recorded),
            None => live.await,
        }
    }

    /// Nanoseconds since the Unix epoch.
    pub(crate) fn wall_clock(&mut self) -> u64 {
        match self {
            Self::Playing(player) => player.wall_clock(),
            _ => self.keep(wall_clock(), |tape| &mut tape.wall_clock),
        }
    }

    /// Nanoseconds since the call began.
    pub(crate) fn elapsed(&mut self, live: impl FnOnce() -> Duration) -> u64 {
        match self {
            Self::Playing(player) => player.elapsed(),
            _ => self.keep(live().as_nanos() as u64, |tape| &mut tape.elapsed),
        }
    }

    /// In a replay, moves the clocks on instead of sleeping, and returns true.
    pub(crate) fn skip_to(&mut self, elapsed: Duration) -> Result<bool> {
        match self {
            Self::Playing(player) => player.skip_to(elapsed).map(|()| true),
            _ => Ok(false),
        }
    }

    /// The call's result, and its recording if it made one.
    pub(crate) fn finish(
        self,
        result: Result<String>,
        usage: &mut Usage,
        callee_fuel: u64,
    ) -> (Result<String>, Option<Tape>) {
        if let Some(end) = self.cut_short() {
            usage.fuel = usage.fuel.saturating_add(end.callee_fuel);
            return (Err(end.error.clone()), None);
        }
        let Self::Recording(recorder) = self else { return (result, None) };
        let mut tape = recorder.tape;
        if let Err(error) = &result
            && matches!(error.class, ErrorClass::WallTime | ErrorClass::CpuTime | ErrorClass::Write)
        {
            let fuel = usage.fuel.saturating_sub(callee_fuel);
            tape.cut_short = Some(CutShort { fuel, callee_fuel, error: error.clone() });
        }
        (result, Some(tape))
    }

    fn keep(&mut self, reading: u64, track: fn(&mut Tape) -> &mut Vec<u64>) -> u64 {
        if let Self::Recording(recorder) = self
            && recorder.has_room_for(&reading)
        {
            track(&mut recorder.tape).push(reading);
        }
        reading
    }
}

impl Recorder {
    fn new(program: Key, input: &str) -> Self {
        let tape = Tape {
            version: VERSION,
            program: program.hex(),
            input: input.into(),
            environment: None,
            complete: true,
            started: wall_clock(),
            wall_clock: Vec::new(),
            elapsed: Vec::new(),
            exchanges: Vec::new(),
            cut_short: None,
        };
        Self { tape, bytes: input.len(), max_bytes: MAX_TAPE_BYTES }
    }

    /// Part of a recording would replay wrongly, so one that overflows is given up.
    fn has_room_for(&mut self, item: &impl Serialize) -> bool {
        if !self.count(item) {
            let tape = &mut self.tape;
            (tape.wall_clock, tape.elapsed, tape.exchanges) = Default::default();
            tape.complete = false;
        }
        self.tape.complete
    }

    /// Adds an item's stored size to the tape's, and says whether that is within the limit.
    fn count(&mut self, item: &impl Serialize) -> bool {
        let counted = self.tape.complete && serde_json::to_writer(&mut *self, item).is_ok();
        self.bytes += ",".len();
        counted && self.bytes <= self.max_bytes
    }
}

/// Counts the bytes that an item will take when stored.
impl io::Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn wall_clock() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}
