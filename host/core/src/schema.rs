//! A neuron's input or output schema.

mod aliases;
mod arguments;
mod defaults;
mod faults;
mod listing;
pub(crate) mod numbers;
mod references;

use std::fmt;
use std::sync::{Arc, OnceLock};

use jsonschema::json::JsonText;
use jsonschema::{Draft, PatternOptions, Retrieve, ValidationError, ValidationOptions, Validator};
use serde::Serialize;
use serde_json::Value;

use self::aliases::Aliases;
use self::arguments::{Repair, repair};
use self::defaults::Defaults;
use self::faults::FaultFinder;
pub use self::listing::ListedInput;
use crate::json::scan;
use crate::{Error, ErrorClass, Json, Result, text};

const DEFAULT_DRAFT: Draft = Draft::Draft202012;
/// The longest path that Linux takes.
const MAX_PATH_BYTES: usize = 4096;
/// Enough faults to repair in one go.
const FAULTS_SHOWN: usize = 3;
/// What a schema's compiled patterns may take, in equal shares.
const MAX_PATTERN_BYTES: usize = 64 << 20;

/// A compiled JSON Schema, with formats asserted. Its dialect is 2020-12 unless it declares another.
///
/// It never fetches a `$ref`, and its patterns run in linear time.
#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    source: Value,
    draft: Draft,
    validator: Validator<JsonText>,
    dialect_fault: Option<Error>,
    /// Made when a value first fails.
    finder: OnceLock<Option<FaultFinder>>,
    /// Found when first needed, so that a listing does not pay for them.
    defaults: OnceLock<Defaults>,
    aliases: OnceLock<Aliases>,
}

impl Schema {
    /// Compiles a schema. One that its declared dialect cannot read is read as 2020-12, so that an
    /// installed neuron keeps working; [`Schema::check_dialect`] then fails.
    pub fn new(source: Value) -> Result<Self> {
        let declared = DEFAULT_DRAFT.detect(&source);
        let (draft, validator, dialect_fault) = match compile(&source, declared) {
            Ok(validator) => (declared, validator, None),
            Err(fault) if declared == DEFAULT_DRAFT => return Err(fault),
            Err(fault) => match compile(&source, DEFAULT_DRAFT) {
                Ok(validator) => (DEFAULT_DRAFT, validator, Some(fault)),
                Err(_) => return Err(fault),
            },
        };
        let (finder, defaults, aliases) = Default::default();
        let compiled =
            Compiled { source, draft, validator, dialect_fault, finder, defaults, aliases };
        Ok(Self(Arc::new(compiled)))
    }

    /// Refuses a schema whose `$schema` is unknown, or that is not valid in that dialect.
    pub fn check_dialect(&self) -> Result<()> {
        self.0.dialect_fault.clone().map_or(Ok(()), Err)
    }

    /// The schema as written.
    pub fn source(&self) -> &Value {
        &self.0.source
    }

    /// The names under `properties`.
    pub fn properties(&self) -> impl Iterator<Item = &str> {
        let properties = self.source().get("properties").and_then(Value::as_object);
        properties.into_iter().flat_map(|map| map.keys().map(String::as_str))
    }

    /// Checks a value. The error has `class`, `input_schema` or `output_schema`, and names it.
    pub fn check(&self, value: &Json, class: ErrorClass) -> Result<()> {
        let Compiled { source, draft, validator, finder, .. } = &*self.0;
        let verdict = value.with_root(|root| {
            if validator.is_valid(root) {
                return Ok(());
            }
            let finder = finder.get_or_init(|| FaultFinder::new(source, *draft));
            let faults: Vec<_> = finder.iter().flat_map(|it| it.find(root, FAULTS_SHOWN)).collect();
            let misfit =
                |why: &str| Error::new(class, format!("the value does not fit `{class}`: {why}"));
            let Some(first) = faults.first() else {
                return Err(misfit("there are too many faults to list"));
            };
            let described: Vec<_> =
                faults.iter().map(|fault| describe(fault, text_at(value, fault))).collect();
            let hint = format!("satisfy `{class}{}`", first.schema_path());
            Err(misfit(&described.join("; ")).hint(hint))
        });
        verdict.map_err(|error| error.with_class(class))?
    }

    /// Checks a call's input, and returns it with the defaults of the fields that it leaves out.
    /// With them it may be `max_bytes` long. A field may come under the name that it is listed by.
    pub fn accept(&self, mut input: Json, max_bytes: usize) -> Result<Json> {
        let class = ErrorClass::InputSchema;
        if !self.aliases().is_empty() {
            input = repair(self.source(), &input, Repair::Names(self.aliases())).unwrap_or(input);
        }
        let filled = self.defaults().fill(&input, max_bytes);
        let Some(filled) = filled.map_err(|error| error.with_class(class))? else {
            return self.check(&input, class).map(|()| input);
        };
        match self.check(&filled, class) {
            Ok(()) => Ok(filled),
            // A default can clash with what was given, as under `oneOf`. It then gives way.
            Err(misfit) => self.check(&input, class).map(|()| input).map_err(|_| misfit),
        }
    }

    /// As [`Schema::accept`], for a model's arguments: an input that does not fit as it was sent
    /// is [converted](Schema::convert) first.
    pub fn accept_from_model(&self, input: Json, max_bytes: usize) -> Result<Json> {
        self.accept(input.clone(), max_bytes).or_else(|misfit| {
            let named = || Repair::Names(self.aliases());
            // Converting can reveal fields that go by an alias, and those may need converting too.
            let steps = [named(), Repair::Types, named(), Repair::Types];
            let repaired = steps.into_iter().fold(None, |repaired: Option<Json>, step| {
                repair(self.source(), repaired.as_ref().unwrap_or(&input), step).or(repaired)
            });
            self.accept(repaired.ok_or(misfit)?, max_bytes)
        })
    }

    /// Converts the parts of a model's arguments that `schema` does not take as they are.
    ///
    /// A string becomes the JSON that it spells, if that is of a kind that is taken there. A `null`
    /// for an optional field is dropped. Nothing is validated.
    pub fn convert(schema: &Value, arguments: Json) -> Json {
        repair(schema, &arguments, Repair::Types).unwrap_or(arguments)
    }

    /// Says which defaults [`Schema::accept`] leaves out, and why.
    pub fn ignored_defaults(&self) -> &[String] {
        &self.defaults().ignored
    }

    fn aliases(&self) -> &Aliases {
        self.0.aliases.get_or_init(|| Aliases::of(&self.0.source))
    }

    fn defaults(&self) -> &Defaults {
        self.0.defaults.get_or_init(|| Defaults::of(&self.0.source, self.0.draft))
    }
}

fn compile(schema: &Value, draft: Draft) -> Result<Validator<JsonText>> {
    if draft == Draft::Unknown {
        let declared = text::excerpt(schema["$schema"].as_str().unwrap_or_default(), 100);
        return Err(Error::manifest(format!("`$schema: {declared}` is not a known dialect"))
            .hint("leave it out, or name JSON Schema draft 4, 6, 7, 2019-09 or 2020-12"));
    }
    options(schema, draft).build(schema).map_err(|fault| {
        Error::manifest(format!("invalid schema: {}", describe(&fault, &fault.instance().to_string())))
            .hint("use JSON Schema 2020-12 or the dialect in `$schema`, with no outside `$ref` and no look-around, back-reference or huge repetition in a pattern")
    })
}

fn options<'a>(schema: &Value, draft: Draft) -> ValidationOptions<'a, Arc<dyn Retrieve>, JsonText> {
    let share = MAX_PATTERN_BYTES / count_patterns(schema).max(8);
    jsonschema::options_for()
        .with_draft(draft)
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

/// The part of `value` that is at fault. Asking the fault for it would build a tree of that part.
fn text_at<'a>(value: &'a Json, fault: &ValidationError<'_>) -> &'a str {
    let mut steps = fault.instance_path().as_str().split('/').skip(1);
    let descend = |text, step: &str| scan::child(text, &step.replace("~1", "/").replace("~0", "~"));
    steps.try_fold(value.text().trim(), descend).unwrap_or("the value")
}

fn describe(fault: &ValidationError<'_>, value: &str) -> String {
    // A long value would push the reason out of the message.
    let shown = text::excerpt(value, 80).into_owned();
    let reason = fault.masked_with(shown).to_string();
    let reason = text::excerpt(&reason, 400);
    match fault.instance_path().as_str() {
        "" => reason.into_owned(),
        place => format!("at `{}`, {reason}", text::excerpt(place, 200)),
    }
}

impl Serialize for Schema {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.source().serialize(serializer)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source().fmt(f)
    }
}
