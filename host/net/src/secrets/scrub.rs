//! Removing secrets from what a server sends back.

use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::Finder;

use super::Spellings;
use crate::error::HttpError;

const REDACTED: &[u8] = b"[secret]";

/// The secrets that one exchange must not give away.
#[derive(Default)]
pub(crate) struct Scrubber {
    watched: Vec<Arc<Spellings>>,
}

impl Scrubber {
    pub(crate) fn watch(&mut self, secrets: impl IntoIterator<Item = Arc<Spellings>>) {
        for secret in secrets {
            if !self.watched.iter().any(|known| Arc::ptr_eq(known, &secret)) {
                self.watched.push(secret);
            }
        }
    }

    pub(crate) fn is_watching(&self) -> bool {
        !self.watched.is_empty()
    }

    pub(crate) fn finds(&self, bytes: &[u8]) -> bool {
        self.finders().any(|finder| finder.find(bytes).is_some())
    }

    pub(crate) fn text(&self, text: &[u8]) -> String {
        String::from_utf8_lossy(&self.redact(text, text.len(), &mut 0)).into_owned()
    }

    /// As [`Self::text`], with one character for each byte, so that none is lost.
    pub(crate) fn latin1(&self, text: &[u8]) -> String {
        self.redact(text, text.len(), &mut 0).into_iter().map(char::from).collect()
    }

    pub(crate) fn error(&self, mut failure: HttpError) -> HttpError {
        let error = &mut failure.error;
        error.message = self.text(error.message.as_bytes());
        error.hint = error.hint.as_ref().map(|hint| self.text(hint.as_bytes()));
        failure
    }

    fn finders(&self) -> impl Iterator<Item = &Finder<'static>> {
        self.watched.iter().flat_map(|spellings| &spellings.0)
    }

    /// Gives `bytes[..end]` with a mark in place of each secret that starts there. `hidden` says
    /// how far into `bytes` the last mark reaches, before and after.
    ///
    /// Matches that overlap get one mark, so that removing one cannot expose a part of another.
    fn redact(&self, bytes: &[u8], end: usize, hidden: &mut usize) -> Vec<u8> {
        let mut places: Vec<_> = self.finders().flat_map(|finder| matches(finder, bytes)).collect();
        places.retain(|place| place.start < end);
        places.sort_unstable_by_key(|place| place.start);
        let mut redacted = Vec::with_capacity(end);
        for place in places {
            if place.start >= *hidden {
                redacted.extend_from_slice(&bytes[*hidden..place.start]);
                redacted.extend_from_slice(REDACTED);
            }
            *hidden = place.end.max(*hidden);
        }
        redacted.extend_from_slice(&bytes[end.min(*hidden)..end]);
        redacted
    }
}

/// Every match, also one that starts inside the one before.
fn matches(finder: &Finder<'_>, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + finder.find(bytes.get(from..)?)?;
        from = start + 1;
        Some(start..start + finder.needle().len())
    })
}

/// Scrubs a body that arrives in pieces, with the same result wherever it is cut.
pub(crate) struct BodyScrubber {
    pub(crate) scrubber: Scrubber,
    longest_spelling: usize,
    /// The last bytes so far, in which a secret could begin.
    held: Vec<u8>,
    /// How many of those belong to a secret whose mark has been given out.
    hidden: usize,
}

impl BodyScrubber {
    pub(crate) fn new(scrubber: Scrubber) -> Self {
        let longest = scrubber.finders().map(|finder| finder.needle().len()).max();
        Self { scrubber, longest_spelling: longest.unwrap_or(0), held: Vec::new(), hidden: 0 }
    }

    /// Takes the next piece, and gives all that is now safe to show.
    ///
    /// What is held back must not depend on how much it resembles a secret. A guest that has its
    /// own text echoed could otherwise guess the value letter by letter. No secret holds a line
    /// break, so whole lines, such as the events of a stream, pass at once.
    pub(crate) fn push(&mut self, piece: Vec<u8>) -> Vec<u8> {
        if !self.scrubber.is_watching() {
            return piece;
        }
        self.held.extend(piece);
        let decided = (self.held.len() + 1).saturating_sub(self.longest_spelling);
        let whole_lines = memchr::memrchr(b'\n', &self.held).map_or(0, |at| at + 1);
        self.release(decided.max(whole_lines))
    }

    /// Gives the rest of a body that has arrived whole.
    pub(crate) fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, end: usize) -> Vec<u8> {
        let released = self.scrubber.redact(&self.held, end, &mut self.hidden);
        self.held.drain(..end);
        self.hidden = self.hidden.saturating_sub(end);
        released
    }
}
