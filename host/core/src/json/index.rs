//! A JSON text with the place of each token, which schemas and hashes read without building a tree.

use std::sync::{Mutex, PoisonError};

use jsonschema::json::{JsonText, JsonTextDocument, JsonTextNode};
use self_cell::self_cell;

use super::keys;
use crate::{Error, Result};

/// The most commas and opening brackets in a text whose tokens are kept. Each brings up to 96 bytes
/// of tokens, so a text of small values would be held at twenty times its size.
const MAX_KEPT_VALUES: usize = 1 << 16;

/// The tokens of a text with more values than this can take over 48 MiB.
const MAX_CONCURRENT_VALUES: usize = 1 << 19;

/// Held while such tokens exist, so that the process holds one set at a time.
static LARGE_INDEX: Mutex<()> = Mutex::new(());

struct Texts {
    written: String,
    /// The text to validate instead, if the original has an integer too long for a float.
    clamped: Option<String>,
}

/// None for a valid text whose tokens are too many to keep.
type Tokens<'a> = Result<Option<JsonTextDocument<'a>>>;

self_cell!(
    struct Cell {
        owner: Texts,
        #[covariant]
        dependent: Tokens,
    }
);

/// Any text, with its tokens or the reason why it has none.
pub(super) struct Index(Cell);

impl Index {
    pub fn new(written: String) -> Self {
        let cell = Cell::new(Texts { written, clamped: None }, Texts::check);
        if cell.borrow_dependent().is_err()
            && let Some(clamped) = clamp_integers(&cell.borrow_owner().written)
        {
            let texts = Texts { clamped: Some(clamped), ..cell.into_owner() };
            return Self(Cell::new(texts, Texts::check));
        }
        Self(cell)
    }

    pub fn validity(&self) -> Result<()> {
        self.0.borrow_dependent().as_ref().map(drop).map_err(Error::clone)
    }

    /// `read` must not call this again, since a large text's turn is held meanwhile.
    pub fn with_root<T>(&self, read: impl FnOnce(JsonTextNode<'_>) -> T) -> Result<T> {
        match self.0.borrow_dependent().as_ref().map_err(Error::clone)? {
            Some(tokens) => Ok(read(tokens.root())),
            None => {
                let text = self.0.borrow_owner().judged();
                let _turn = has_more_values(text, MAX_CONCURRENT_VALUES)
                    .then(|| LARGE_INDEX.lock().unwrap_or_else(PoisonError::into_inner));
                Ok(read(JsonText::parse(text.as_bytes()).map_err(invalid)?.root()))
            }
        }
    }

    pub fn text(&self) -> &str {
        &self.0.borrow_owner().written
    }

    pub fn into_text(self) -> String {
        self.0.into_owner().written
    }
}

impl Texts {
    fn judged(&self) -> &str {
        self.clamped.as_ref().unwrap_or(&self.written)
    }

    fn check(&self) -> Tokens<'_> {
        let text = self.judged();
        if has_more_values(text, MAX_KEPT_VALUES) {
            // To word a syntax error, `JsonText::parse` would build a tree of all that precedes it.
            return keys::check_streaming(text).map(|()| None).map_err(invalid);
        }
        JsonText::parse(text.as_bytes())
            .and_then(|tokens| keys::check(text, tokens.root()).map(|()| Some(tokens)))
            .map_err(invalid)
    }
}

fn has_more_values(text: &str, most: usize) -> bool {
    text.len() > most && memchr::memchr3_iter(b',', b'{', b'[', text.as_bytes()).nth(most).is_some()
}

fn invalid(cause: serde_json::Error) -> Error {
    Error::usage(format!("invalid JSON: {cause}"))
}

/// The text with each integer too long for a float, such as 200 factorial, replaced by a huge one
/// that fits. None if there is no such integer.
fn clamp_integers(text: &str) -> Option<String> {
    const MAX_DIGITS: usize = f64::MAX_10_EXP as usize;
    let (mut clamped, mut copied) = (String::new(), 0);
    let (mut at, bytes) = (0, text.as_bytes());
    while let Some(&byte) = bytes.get(at) {
        let token = &bytes[at..];
        let length = if byte == b'"' {
            let mut escaped = false;
            let end = token[1..].iter().position(|&c| {
                let ends = c == b'"' && !escaped;
                escaped = c == b'\\' && !escaped;
                ends
            });
            end? + 2
        } else if byte.is_ascii_digit() {
            token.iter().take_while(|c| c.is_ascii_digit() || b".eE+-".contains(c)).count()
        } else {
            1
        };
        if length > MAX_DIGITS && byte != b'0' && token[..length].iter().all(u8::is_ascii_digit) {
            // Padded, so that the place of any other fault stays true.
            clamped.extend([&text[copied..at], "1e308", &" ".repeat(length - 5)]);
            copied = at + length;
        }
        at += length;
    }
    (copied > 0).then(|| clamped + &text[copied..])
}
