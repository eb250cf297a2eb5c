//! What a neuron's tool says of its structured content, in the form that each revision takes.

use rmcp::model::{JsonObject, ProtocolVersion};
use serde_json::{Value, json};

/// The field that holds a value which is not an object, for a client that takes only objects.
pub(crate) const WRAPPER_FIELD: &str = "result";
/// The field that carries warnings, for a client that shows only structured content.
pub(crate) const WARNINGS_FIELD: &str = "_warnings";

/// What a revision allows as structured output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Structured {
    Objects,
    Anything,
}

impl Structured {
    pub fn of(revision: Option<&ProtocolVersion>) -> Self {
        if revision.is_none_or(ProtocolVersion::has_initialize) {
            Self::Objects
        } else {
            Self::Anything
        }
    }
}

/// Clients hold every reply that is no error to this schema. So beside the `listed` schema of the
/// value, it has a branch for a pending or shortened result, and one for a value with warnings.
///
/// None if the schema says nothing, or if only the value can tell whether it will be wrapped.
pub(crate) fn output(listed: &Value, allowed: Structured) -> Option<JsonObject> {
    let mut value = listed.as_object().filter(|schema| !schema.is_empty())?.clone();
    let definitions = value.shift_remove("$defs");
    let (mut value, is_object) = (Value::from(value), listed["type"] == "object");
    if allowed == Structured::Objects && !is_object {
        if listed.get("type")?.as_array().is_some_and(|types| types.contains(&"object".into())) {
            return None;
        }
        value = json!({ "properties": { WRAPPER_FIELD: value }, "required": [WRAPPER_FIELD] });
    }
    let mut schema = JsonObject::new();
    if allowed == Structured::Objects || is_object {
        schema.insert("type".to_owned(), "object".into());
    }
    let having = |fields: &[&str]| json!({ "type": "object", "required": fields });
    let branches = vec![value, having(&["ok", "outcome"]), having(&[WARNINGS_FIELD])];
    schema.insert("anyOf".to_owned(), branches.into());
    schema.extend(definitions.map(|definitions| ("$defs".to_owned(), definitions)));
    Some(schema)
}
