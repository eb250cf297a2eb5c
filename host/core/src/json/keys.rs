//! Refuses the keys that would let two readers see different values in one text.

use std::collections::HashSet;
use std::fmt;

use jsonschema::json::{Array, JsonTextNode, Node, Object};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::scan::Name;
use crate::text;

/// `serde_json` takes an object that starts with this key for the JSON text that it holds.
const RESERVED: &str = "$serde_json::private::RawValue";

/// `root` is that of `text`.
pub(super) fn check(text: &str, root: JsonTextNode<'_>) -> serde_json::Result<()> {
    // The index shows a repeated key once, so it then has fewer strings than the text.
    if strings_indexed(root) == Some(strings_written(text)) {
        return Ok(());
    }
    check_streaming(text)
}

/// Checks the syntax too, and needs no index.
pub(super) fn check_streaming(text: &str) -> serde_json::Result<()> {
    serde_json::from_str(text).map(|SoundKeys| ())
}

/// Keys included. None if one is reserved.
fn strings_indexed(node: JsonTextNode<'_>) -> Option<usize> {
    if let Some(object) = node.as_object() {
        let member = |(key, value)| (key != RESERVED).then_some(strings_indexed(value)? + 1);
        object.members().map(member).sum()
    } else if let Some(array) = node.as_array() {
        array.elements().map(strings_indexed).sum()
    } else {
        Some(node.is_string().into())
    }
}

fn strings_written(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut quotes = memchr::memchr_iter(b'"', bytes).count();
    let mut escaped_at = None;
    for at in memchr::memchr_iter(b'\\', bytes) {
        if escaped_at != Some(at) {
            escaped_at = Some(at + 1);
            quotes -= usize::from(bytes.get(at + 1) == Some(&b'"'));
        }
    }
    quotes / 2
}

/// Reading one is slower than counting in an index, but its error names the key and the place.
struct SoundKeys;

impl<'de> Deserialize<'de> for SoundKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept_scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, _: $type) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for SoundKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    accept_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self) = items.next_element()? {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        // Most objects in a large text are small, and a set for each would double the time.
        let (mut first, mut seen) = (None, HashSet::new());
        while let Some((Name(key), Self)) = entries.next_entry()? {
            if key == RESERVED {
                return Err(de::Error::custom(format_args!("the key `{key}` is reserved")));
            }
            let repeated = match &first {
                None => first.replace(key),
                Some(first) if *first == key => Some(key),
                Some(_) => seen.replace(key),
            };
            if let Some(key) = repeated {
                let key = text::excerpt(&key, 64);
                return Err(de::Error::custom(format_args!("the key `{key}` appears twice")));
            }
        }
        Ok(self)
    }
}
