//! The columns that hold lists, and how much they may hold.

use std::collections::HashMap;

use neuron_core::Effect;

/// A row names at most this many touched things of one effect class, and counts the rest.
pub const MAX_TOUCHED_PER_CLASS: usize = 200;

/// Long paths are counted rather than named once a class's take this much.
const MAX_TOUCHED_BYTES_PER_CLASS: usize = 64 << 10;

/// The effects that a row names.
pub fn listed(touched: &[Effect]) -> Vec<String> {
    if touched.is_empty() {
        return Vec::new();
    }
    let mut used_by_class = HashMap::new();
    let named = |effect: &Effect| {
        let (count, bytes) = used_by_class.entry(std::mem::discriminant(effect)).or_insert((0, 0));
        *count += 1;
        let name = (*count <= MAX_TOUCHED_PER_CLASS).then(|| effect.to_string())?;
        *bytes += name.len();
        (*bytes <= MAX_TOUCHED_BYTES_PER_CLASS).then_some(name)
    };
    touched.iter().filter_map(named).collect()
}

/// The text of a column that holds a JSON list, or nothing for an empty one.
pub fn json_list(items: Vec<String>) -> Option<String> {
    (!items.is_empty()).then(|| serde_json::Value::from(items).to_string())
}

/// Reads what [`json_list`] wrote.
pub fn parse_list(text: Option<&str>) -> Vec<String> {
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}
