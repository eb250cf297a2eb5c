//! JSON that reaches its reader exactly as its writer spelled it.

mod index;
mod keys;
pub(crate) mod scan;

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use jsonschema::json::{Array, JsonTextNode, Node, Object};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;
use serde_json::value::RawValue;

use self::index::Index;
use crate::{Result, text};

/// A JSON value with its text. Clones share both.
///
/// The host judges the text and passes it on, so integers beyond 64 bits survive.
/// A repeated key is refused, since the host and a guest might each pick another of its values.
/// The text is always one line.
#[derive(Clone)]
pub struct Json(Arc<Shared>);

struct Shared {
    index: Index,
    /// Built on first use: it takes ten times as long as the index, and a call needs none.
    value: OnceLock<Value>,
}

impl Json {
    /// Parses a value nested at most 128 deep.
    pub fn parse(text: impl Into<String>) -> Result<Self> {
        let mut index = Index::new(text.into());
        index.validity()?;
        if memchr::memchr2(b'\n', b'\r', index.text().as_bytes()).is_some() {
            // Valid JSON has line breaks between tokens only.
            index = Index::new(index.text().split(['\n', '\r']).map(str::trim).collect());
        }
        Ok(Self(Arc::new(Shared { index, value: OnceLock::new() })))
    }

    /// Parses a file's or a request's bytes, which may start with a byte-order mark.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(text::decode(bytes)?)
    }

    /// The text.
    pub fn text(&self) -> &str {
        self.0.index.text()
    }

    /// The parsed value, which may take a hundred times the memory of the text. For a caller's
    /// input, prefer [`Json::field_text`] and [`Json::members`].
    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| self.with_root(to_value).unwrap_or_default())
    }

    /// Whether it is an object.
    pub fn is_object(&self) -> bool {
        self.text().trim_start().starts_with('{')
    }

    /// The value of one top-level field, or null, without parsing the others.
    pub fn field(&self, name: &str) -> Value {
        let found = self.field_text(name).and_then(|text| Self::parse(text).ok());
        found.map(Self::into_value).unwrap_or_default()
    }

    /// The text of one top-level field. It takes no memory, however large the field is.
    pub fn field_text(&self, name: &str) -> Option<&str> {
        self.is_object().then(|| scan::child(self.text(), name)).flatten()
    }

    /// Gives `each` the name and the text of every top-level field, in order.
    pub fn members<'a>(&'a self, each: impl FnMut(&str, &'a str)) {
        scan::members(self.text(), each);
    }

    /// As [`Json::members`], if `text` is a field's text and holds an object.
    pub fn members_in<'a>(text: &'a str, each: impl FnMut(&str, &'a str)) {
        scan::members(text, each);
    }

    /// Gives `each` the text of every item, if `text` is a field's text and holds an array.
    pub fn items_in<'a>(text: &'a str, each: impl FnMut(&'a str)) {
        scan::elements(text, each);
    }

    /// Gives up the text.
    pub fn into_text(self) -> String {
        Arc::try_unwrap(self.0)
            .map_or_else(|shared| shared.index.text().to_owned(), |own| own.index.into_text())
    }

    /// Gives up the parsed value.
    pub fn into_value(mut self) -> Value {
        self.value();
        let own = Arc::get_mut(&mut self.0).and_then(|own| own.value.take());
        own.unwrap_or_else(|| self.value().clone())
    }

    /// Appends a spelling with sorted keys and no spaces, which equal values share.
    pub fn write_canonical(&self, out: &mut Vec<u8>) {
        match self.with_root(|root| serde_json::to_writer(&mut *out, &Sorted(root))) {
            Ok(written) => written.expect("a vector takes any JSON"),
            Err(_) => out.extend(self.text().bytes()),
        }
    }

    /// Fails only for one made from a `Value` whose text [`Json::parse`] would refuse.
    pub(crate) fn with_root<T>(&self, read: impl FnOnce(JsonTextNode<'_>) -> T) -> Result<T> {
        self.0.index.with_root(read)
    }
}

fn to_value(node: JsonTextNode<'_>) -> Value {
    node.to_value().into_owned()
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(Arc::new(Shared { index: Index::new(value.to_string()), value: value.into() }))
    }
}

impl Deref for Json {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value()
    }
}

impl Borrow<Value> for Json {
    fn borrow(&self) -> &Value {
        self.value()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.value() == other.value()
    }
}

impl PartialEq<Value> for Json {
    fn eq(&self, other: &Value) -> bool {
        self.value() == other
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Json").field(&format_args!("{self}")).finish()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

/// Writes the text as it is. For `serde_json` only.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue =
            serde_json::from_str(self.text()).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

/// For `serde_json` only, and not inside flattened or tagged types.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Self::parse(Box::<str>::from(raw)).map_err(de::Error::custom)
    }
}

struct Sorted<'a>(JsonTextNode<'a>);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(object) = self.0.as_object() {
            let mut entries = Vec::with_capacity(object.len());
            entries.extend(object.members().map(|(key, value)| (key, Sorted(value))));
            entries.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
            serializer.collect_map(entries)
        } else if let Some(array) = self.0.as_array() {
            serializer.collect_seq(array.elements().map(Sorted))
        } else if let Some(text) = self.0.as_string() {
            serializer.serialize_str(&text)
        } else if let Some(number) = self.0.as_number() {
            number.serialize(serializer)
        } else {
            self.0.as_boolean().serialize(serializer)
        }
    }
}
