//! A neuron's input or output schema.

mod faults;

use std::fmt;
use std::sync::{Arc, OnceLock};

use jsonschema::json::JsonText;
use jsonschema::{Draft, PatternOptions, Retrieve, ValidationError, ValidationOptions, Validator};
use serde::Serialize;
use serde_json::Value;

use self::faults::FaultFinder;
use crate::{Error, ErrorClass, Json, Result, text};

/// The longest path that Linux takes.
const MAX_PATH_BYTES: usize = 4096;
/// Enough faults to repair in one go.
const FAULTS_SHOWN: usize = 3;
/// What a schema's compiled patterns may take, in equal shares.
const MAX_PATTERN_BYTES: usize = 64 << 20;

/// A compiled JSON Schema 2020-12, with formats asserted.
///
/// It never fetches a `$ref`, and its patterns run in linear time.
#[derive(Clone)]
pub struct Schema {
    source: Value,
    validator: Arc<Validator<JsonText>>,
    /// Made when a value first fails.
    finder: Arc<OnceLock<Option<FaultFinder>>>,
}

impl Schema {
    /// Compiles a schema.
    pub fn new(source: Value) -> Result<Self> {
        let validator = options(&source)
            .build(&source)
            .map_err(|fault| {
                Error::manifest(format!("invalid schema: {}", describe(&fault)))
                    .hint("use JSON Schema 2020-12, with no outside `$ref` and no look-around, back-reference or huge repetition in a pattern")
            })?;
        Ok(Self { source, validator: Arc::new(validator), finder: Arc::default() })
    }

    /// The schema as written.
    pub fn source(&self) -> &Value {
        &self.source
    }

    /// The names under `properties`.
    pub fn properties(&self) -> impl Iterator<Item = &str> {
        let properties = self.source.get("properties").and_then(Value::as_object);
        properties.into_iter().flat_map(|map| map.keys().map(String::as_str))
    }

    /// Checks a value. The error has `class`, `input_schema` or `output_schema`, and names it.
    pub fn check(&self, value: &Json, class: ErrorClass) -> Result<()> {
        let value = value.root().map_err(|error| error.with_class(class))?;
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let finder = self.finder.get_or_init(|| FaultFinder::new(&self.source));
        let faults: Vec<_> =
            finder.iter().flat_map(|finder| finder.find(value, FAULTS_SHOWN)).collect();
        let misfit =
            |why: &str| Error::new(class, format!("the value does not fit `{class}`: {why}"));
        let Some(first) = faults.first() else {
            return Err(misfit("there are too many faults to list"));
        };
        let described: Vec<_> = faults.iter().map(describe).collect();
        Err(misfit(&described.join("; ")).hint(format!("satisfy `{class}{}`", first.schema_path())))
    }
}

fn options(schema: &Value) -> ValidationOptions<'static, Arc<dyn Retrieve>, JsonText> {
    let share = MAX_PATTERN_BYTES / count_patterns(schema).max(8);
    jsonschema::options_for()
        .with_draft(Draft::Draft202012)
        .offline()
        .with_pattern_options(PatternOptions::regex().size_limit(share).dfa_size_limit(share))
        .should_validate_formats(true)
        .with_format("local-readable-path", is_path)
        .with_format("local-writable-path", is_path)
}

fn count_patterns(schema: &Value) -> usize {
    match schema {
        Value::Array(items) => items.iter().map(count_patterns).sum(),
        Value::Object(map) => {
            let named = map.get("patternProperties").and_then(Value::as_object);
            usize::from(map.contains_key("pattern"))
                + named.map_or(0, serde_json::Map::len)
                + map.values().map(count_patterns).sum::<usize>()
        }
        _ => 0,
    }
}

/// Syntax only: whether a path exists is not told before the policy has decided.
fn is_path(path: &str) -> bool {
    path.len() <= MAX_PATH_BYTES && !path.contains('\0')
}

fn describe(fault: &ValidationError<'_>) -> String {
    // A long value would push the reason out of the message.
    let shown = text::excerpt(&fault.instance().to_string(), 80).into_owned();
    let reason = fault.masked_with(shown).to_string();
    let reason = text::excerpt(&reason, 400);
    match fault.instance_path().as_str() {
        "" => reason.into_owned(),
        place => format!("at `{}`, {reason}", text::excerpt(place, 200)),
    }
}

impl Serialize for Schema {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.source.serialize(serializer)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}
