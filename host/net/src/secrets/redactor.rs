//! Scrubbing for secrets that the host hands to something other than an HTTP request.

use serde_json::Value;

use super::{Scrubber, Spellings};

/// Replaces some values with `[secret]`, in each spelling that a reply is scrubbed of.
pub struct Redactor(pub(super) Scrubber);

impl Redactor {
    /// Watches for each line of these values.
    pub fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let lines = values.into_iter().flat_map(str::lines).map(str::trim);
        let mut scrubber = Scrubber::default();
        scrubber.watch(lines.filter(|it| it.len() >= super::MIN_SECRET_BYTES).map(Spellings::of));
        Self(scrubber)
    }

    /// `text` without the secrets.
    pub fn text(&self, text: &str) -> String {
        self.0.text(text.as_bytes())
    }

    /// `value` with no secret in any string, key or number.
    pub fn json(&self, value: Value) -> Value {
        match value {
            _ if !self.0.is_watching() => value,
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) if self.0.finds(number.to_string().as_bytes()) => {
                self.text(&number.to_string()).into()
            }
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(key, it)| (self.text(&key), self.json(it))).collect()
            }
            other => other,
        }
    }
}
