//! A JSON text with the place of each token, which schemas and hashes read without building a tree.

use jsonschema::json::{JsonText, JsonTextDocument, JsonTextNode};
use self_cell::self_cell;

use super::keys;
use crate::{Error, Result};

struct Texts {
    written: String,
    /// What is judged in its place, if it has an integer too long for a float.
    clamped: Option<String>,
}

type Tokens<'a> = Result<JsonTextDocument<'a>>;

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
        let cell = Cell::new(Texts { written, clamped: None }, Texts::tokens);
        if cell.borrow_dependent().is_err()
            && let Some(clamped) = clamp_integers(&cell.borrow_owner().written)
        {
            let texts = Texts { clamped: Some(clamped), ..cell.into_owner() };
            return Self(Cell::new(texts, Texts::tokens));
        }
        Self(cell)
    }

    pub fn root(&self) -> Result<JsonTextNode<'_>> {
        self.0.borrow_dependent().as_ref().map(JsonTextDocument::root).map_err(Error::clone)
    }

    pub fn text(&self) -> &str {
        &self.0.borrow_owner().written
    }

    pub fn into_text(self) -> String {
        self.0.into_owner().written
    }
}

impl Texts {
    fn tokens(&self) -> Tokens<'_> {
        let text = self.clamped.as_ref().unwrap_or(&self.written);
        JsonText::parse(text.as_bytes())
            .and_then(|tokens| keys::check(text, tokens.root()).map(|()| tokens))
            .map_err(|cause| Error::usage(format!("invalid JSON: {cause}")))
    }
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
