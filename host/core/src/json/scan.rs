//! Walks valid JSON text one level at a time, in constant memory.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Gives `each` the name and the text of every member, if `text` is an object.
pub(crate) fn members<'a>(text: &'a str, each: impl FnMut(&str, &'a str)) {
    if text.trim_start().starts_with('{') {
        let _ = serde_json::Deserializer::from_str(text).deserialize_map(Children(each));
    }
}

/// Gives `each` the text of every item, if `text` is an array.
pub(crate) fn elements<'a>(text: &'a str, mut each: impl FnMut(&'a str)) {
    if text.trim_start().starts_with('[') {
        let children = Children(|_: &str, item| each(item));
        let _ = serde_json::Deserializer::from_str(text).deserialize_seq(children);
    }
}

/// The text of the member with this name, or of the item with this index.
pub(crate) fn child<'a>(text: &'a str, step: &str) -> Option<&'a str> {
    let (mut found, mut index, wanted) = (None, 0, step.parse::<usize>().ok());
    members(text, |name, member| found = found.or((name == step).then_some(member)));
    elements(text, |item| {
        found = found.or((Some(index) == wanted).then_some(item));
        index += 1;
    });
    found
}

/// Borrows from the text unless the name has an escape.
#[derive(Deserialize)]
pub(super) struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

struct Children<F>(F);

impl<'de, F: FnMut(&str, &'de str)> Visitor<'de> for Children<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some((Name(name), value)) = entries.next_entry::<_, &RawValue>()? {
            self.0(&name, value.get());
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.0("", item.get());
        }
        Ok(())
    }
}
