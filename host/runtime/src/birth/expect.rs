//! Compares what a test expects with what happened, and says where they differ.

use neuron_core::birth::Expect;
use neuron_core::{Error, ErrorClass, Json, Result, text};
use serde_json::Value;

const SHOWN_CHARS: usize = 300;

pub(super) fn ending(expect: &Expect, ending: Result<Json>) -> Result<()> {
    match (ending, expect.error) {
        (Ok(value), None) => {
            match expect.value.as_ref().and_then(|expected| difference(expected, &value, "")) {
                Some(difference) => {
                    Err(failure(difference).hint("repair the body, or the test's `expect.value`"))
                }
                None => Ok(()),
            }
        }
        (Ok(value), Some(class)) => Err(failure(format!(
            "expected the error `{class}`, but the call returned {}",
            shown(&value)
        ))),
        (Err(error), Some(class)) if error.class == class => Ok(()),
        (Err(error), expected) => {
            let expected = expected
                .map_or_else(|| "success".to_owned(), |class| format!("the error `{class}`"));
            Err(Error {
                message: format!(
                    "expected {expected}, but got the error `{}`: {}",
                    error.class, error.message
                ),
                ..error
            })
        }
    }
}

pub(super) fn file(path: &str, expected: Option<&[u8]>, found: Option<&[u8]>) -> Result<()> {
    let describe = |content: Option<&[u8]>| match content {
        Some(bytes) => format!("{:?}", text::excerpt(&String::from_utf8_lossy(bytes), SHOWN_CHARS)),
        None => "no file".to_owned(),
    };
    if expected == found {
        return Ok(());
    }
    Err(failure(format!(
        "at `{path}`, expected {} but found {}",
        describe(expected),
        describe(found)
    )))
}

pub(super) fn stored(key: &str, expected: &Value, found: &Value) -> Result<()> {
    difference(expected, found, "")
        .map_or(Ok(()), |difference| Err(failure(format!("in the kv key `{key}`, {difference}"))))
}

/// The first place at which two values differ. As in JSON Schema, `1` and `1.0` are equal.
fn difference(expected: &Value, found: &Value, place: &str) -> Option<String> {
    let at = if place.is_empty() { String::new() } else { format!("at `{place}`, ") };
    match (expected, found) {
        (Value::Object(wanted), Value::Object(got)) => {
            let differing = wanted.iter().find_map(|(key, value)| match got.get(key) {
                Some(other) => difference(value, other, &format!("{place}/{key}")),
                None => Some(format!("{at}the key `{key}` is missing from {}", shown(found))),
            });
            let extra = || got.iter().find(|(key, _)| !wanted.contains_key(*key));
            differing.or_else(|| {
                extra().map(|(key, value)| {
                    format!("{at}the key `{key}`, holding {}, was not expected", shown(value))
                })
            })
        }
        (Value::Array(wanted), Value::Array(got)) if wanted.len() == got.len() => {
            wanted.iter().zip(got).enumerate().find_map(|(index, (value, other))| {
                difference(value, other, &format!("{place}/{index}"))
            })
        }
        (Value::Number(wanted), Value::Number(got))
            if (wanted.is_f64() || got.is_f64()) && wanted.as_f64() == got.as_f64() =>
        {
            None
        }
        _ if expected == found => None,
        _ => Some(format!("{at}expected {} but got {}", shown(expected), shown(found))),
    }
}

fn shown(value: &Value) -> String {
    format!("`{}`", text::excerpt(&value.to_string(), SHOWN_CHARS))
}

fn failure(message: String) -> Error {
    Error::new(ErrorClass::BirthTest, message)
}
