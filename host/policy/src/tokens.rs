//! Reads an input as a stream of tokens, since a tree of it can take a hundred times its size.

use std::borrow::Cow;

use neuron_core::Json;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    OpenObject,
    OpenArray,
    Close,
    /// A key or a value.
    Scalar(Scalar<'a>),
}

/// A string, a number, a boolean or null, as it is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Scalar<'a>(pub &'a str);

impl<'a> Scalar<'a> {
    /// What it says, if it is a string.
    pub(crate) fn as_str(self) -> Option<Cow<'a, str>> {
        let quoted = self.0.strip_prefix('"')?.strip_suffix('"')?;
        match quoted.contains('\\') {
            true => serde_json::from_str::<String>(self.0).ok().map(Cow::Owned),
            false => Some(quoted.into()),
        }
    }

    /// A string's content, or the usual spelling of anything else.
    pub(crate) fn text(self) -> Cow<'a, str> {
        let is_exact = |text: &str| !text.contains(['.', 'e', 'E']);
        self.as_str().unwrap_or_else(|| match self.0.parse::<Value>() {
            Ok(number @ Value::Number(_)) if !is_exact(self.0) => number.to_string().into(),
            _ => self.0.into(),
        })
    }
}

/// The tokens of valid JSON text.
pub(crate) struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        const BETWEEN: [char; 6] = [' ', '\t', '\n', '\r', ',', ':'];
        let text = self.0.trim_start_matches(BETWEEN);
        let scalar = |length| Some((Token::Scalar(Scalar(text.get(..length)?)), length));
        let (token, length) = match text.as_bytes().first()? {
            b'{' => (Token::OpenObject, 1),
            b'[' => (Token::OpenArray, 1),
            b'}' | b']' => (Token::Close, 1),
            b'"' => scalar(string_length(text.as_bytes())?)?,
            _ => {
                let ends = |c| BETWEEN.contains(&c) || c == '}' || c == ']';
                scalar(text.find(ends).unwrap_or(text.len()))?
            }
        };
        self.0 = &text[length..];
        Some(token)
    }
}

impl Tokens<'_> {
    /// Passes over the rest of the value that begins with `first`.
    pub(crate) fn skip_value(&mut self, first: Token<'_>) {
        let mut depth = 0_usize;
        for token in [first].into_iter().chain(self.map(|token| token as Token<'_>)) {
            match token {
                Token::OpenObject | Token::OpenArray => depth += 1,
                Token::Close => depth = depth.saturating_sub(1),
                Token::Scalar(_) => {}
            }
            if depth == 0 {
                return;
            }
        }
    }
}

/// With both quotes.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// A top-level field, if it is a string.
pub(crate) fn string_field<'a>(object: &'a Json, name: &str) -> Option<Cow<'a, str>> {
    Scalar(object.field_text(name)?).as_str()
}
