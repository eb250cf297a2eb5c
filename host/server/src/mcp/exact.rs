//! Carries a value through rmcp as text. Its `Value`s are slow to build, and round long integers.
//!
//! The value travels as a stand-in that holds its text, and the transport puts the text back.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::{Map, Value};

/// Random, and never sent, so that no neuron can pass its own data off as a stand-in.
static KEY: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().to_string());
static OPENING: LazyLock<Finder<'static>> =
    LazyLock::new(|| Finder::new(&format!("{{\"{}\":", *KEY)).into_owned());

/// `json` is one line of valid JSON.
pub(super) fn stand_in(json: String) -> Value {
    Map::from_iter([(KEY.clone(), json.into())]).into()
}

/// A serialised message with the text in place of its stand-in, if it has one.
pub(super) fn restore(message: &[u8]) -> Option<Vec<u8>> {
    let start = OPENING.find(message)?;
    let rest = &message[start + OPENING.needle().len()..];
    let mut strings = serde_json::Deserializer::from_slice(rest).into_iter::<String>();
    let text = strings.next()?.ok()?;
    let after = rest[strings.byte_offset()..].strip_prefix(b"}")?;
    Some([&message[..start], text.as_bytes(), after].concat())
}
