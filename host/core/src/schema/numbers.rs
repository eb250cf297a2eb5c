//! Reads `1_000` as a number where a schema can only mean one. To YAML 1.2 it is text.

use serde_json::Value;

const BOUNDS: [&str; 13] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "minContains",
    "maxContains",
];
/// Keywords that hold values of the schema's own type.
const VALUES: [&str; 4] = ["default", "const", "enum", "examples"];

pub(crate) fn read_grouped_digits(schema: &mut Value) {
    match schema {
        Value::Array(parts) => parts.iter_mut().for_each(read_grouped_digits),
        Value::Object(map) => {
            let allows = |kind: &str| match map.get("type") {
                Some(Value::Array(kinds)) => kinds.iter().any(|each| each == kind),
                single => single.is_some_and(|single| single == kind),
            };
            let is_numeric = (allows("integer") || allows("number")) && !allows("string");
            for (key, value) in map {
                let holds_values = VALUES.contains(&key.as_str());
                if BOUNDS.contains(&key.as_str()) || (holds_values && is_numeric) {
                    ungroup(value);
                }
                // A property may itself be named `default`; its schema has a type.
                if !holds_values || value.get("type").is_some() {
                    read_grouped_digits(value);
                }
            }
        }
        _ => {}
    }
}

fn ungroup(value: &mut Value) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(ungroup),
        Value::String(text) if text.contains('_') => {
            if let Ok(number) = text.trim_start_matches('+').replace('_', "").parse() {
                *value = Value::Number(number);
            }
        }
        _ => {}
    }
}
