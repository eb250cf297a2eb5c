//! JSON from JavaScript, whose strings can be cut in the middle of a character.

use std::borrow::Cow;

/// `json` with U+FFFD for each escaped half of a surrogate pair that stands alone. JavaScript
/// makes the same replacement when it hands such a string to a file or a program.
pub fn well_formed(json: &str) -> Cow<'_, str> {
    let unit_at =
        |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut repaired, mut from) = (Cow::Borrowed(json), 0);
    while let Some(found) = json.as_bytes().get(from..).and_then(|rest| memchr::memchr(b'\\', rest))
    {
        let at = from + found;
        from = at
            + match (unit_at(at), unit_at(at + 6)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 12,
                (Some(0xD800..=0xDFFF), _) => {
                    repaired.to_mut().replace_range(at..at + 6, "\\ufffd");
                    6
                }
                _ => 2,
            };
    }
    repaired
}
