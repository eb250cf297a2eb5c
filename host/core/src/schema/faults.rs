//! Finds why a value does not fit, in bounded memory.
//!
//! The library collects every fault of every branch before it shows one, and a small schema or a
//! large value can have billions. So faults are sought with a copy of the schema in which each
//! subschema has one more keyword, which counts its visits and unwinds out of the search.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use jsonschema::json::{JsonText, JsonTextNode};
use jsonschema::{Draft, Keyword, ValidationError, Validator};
use serde_json::{Value, json};

/// About the most faults that one search collects.
const MAX_VISITS: usize = 50_000;
const COUNTER: &str = "x-neuron-visit";
/// Keywords whose objects are data, which must stay as it is.
const DATA: [&str; 3] = ["const", "enum", "dependentRequired"];

thread_local! {
    static VISITS: Cell<usize> = const { Cell::new(0) };
}

/// A schema's counting copy.
pub(super) struct FaultFinder(Validator<JsonText>);

impl FaultFinder {
    pub fn new(schema: &Value, draft: Draft) -> Option<Self> {
        let mut counting = schema.clone();
        add_counters(&mut counting, false);
        let options = super::options(schema, draft).with_keyword(COUNTER, |schema, _, _| {
            let required = schema.get("required").and_then(Value::as_array).map_or(0, Vec::len);
            Ok(Box::new(Counter { weight: 1 + required }))
        });
        options.build(&counting).ok().map(Self)
    }

    /// Up to `most` faults. If there are too many to collect, the first alone, or none.
    pub fn find<'a>(&'a self, value: JsonTextNode<'a>, most: usize) -> Vec<ValidationError<'a>> {
        within_budget(|| self.0.iter_errors(value).take(most).collect())
            .or_else(|| within_budget(|| self.0.validate(value).err().into_iter().collect()))
            .unwrap_or_default()
    }
}

fn within_budget<T>(search: impl FnOnce() -> T) -> Option<T> {
    VISITS.set(0);
    catch_unwind(AssertUnwindSafe(search)).ok()
}

fn add_counters(value: &mut Value, is_data: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| add_counters(item, is_data)),
        Value::Object(map) => {
            for (key, child) in map.iter_mut() {
                // The fault of a bare `false` would quote every extra item.
                if !is_data
                    && matches!(key.as_str(), "items" | "additionalItems")
                    && *child == false
                {
                    *child = json!({ "not": {} });
                }
                add_counters(child, is_data || DATA.contains(&key.as_str()));
            }
            // A reference can lead into data too.
            if !is_data || map.contains_key("$ref") || map.contains_key("$dynamicRef") {
                map.insert(COUNTER.to_owned(), json!({}));
            }
        }
        _ => {}
    }
}

/// Counts only where faults are collected.
struct Counter {
    weight: usize,
}

impl<'i> Keyword<'i, JsonText> for Counter {
    fn validate(&self, _: JsonTextNode<'i>) -> Result<(), ValidationError<'i>> {
        Ok(())
    }

    fn is_valid(&self, _: JsonTextNode<'i>) -> bool {
        true
    }

    fn iter_errors(
        &self,
        _: JsonTextNode<'i>,
    ) -> Box<dyn Iterator<Item = ValidationError<'i>> + 'i> {
        VISITS.set(VISITS.get() + self.weight);
        if VISITS.get() > MAX_VISITS {
            resume_unwind(Box::new(()));
        }
        Box::new(std::iter::empty())
    }
}
