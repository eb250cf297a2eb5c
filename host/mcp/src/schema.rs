//! A neuron's schemas, in the forms that each protocol revision takes.

use rmcp::model::{JsonObject, ProtocolVersion};
use serde_json::{Value, json};

/// The field that holds a value which is not an object, for a client that takes only objects.
pub(crate) const WRAPPER_FIELD: &str = "result";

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

pub(crate) fn input(source: &Value) -> JsonObject {
    let mut schema = source.clone();
    // It would have clients copy arguments into headers, which nothing here checks.
    each_subschema(&mut schema, &|schema| {
        schema.shift_remove("x-mcp-header");
        true
    });
    for_listing(schema)
}

/// None if the schema says nothing, or if only the value can tell whether it will be wrapped.
pub(crate) fn output(source: &Value, allowed: Structured) -> Option<JsonObject> {
    let schema = source.as_object().filter(|schema| !schema.is_empty())?;
    if allowed == Structured::Anything || source["type"] == "object" {
        return Some(for_listing(source.clone()));
    }
    let is_never_an_object = match schema.get("type")? {
        Value::Array(types) => types.iter().all(|name| name != "object"),
        _ => true,
    };
    is_never_an_object.then(|| for_listing(wrapped(source.clone())))
}

fn wrapped(mut inner: Value) -> Value {
    let dialect = inner.as_object_mut().and_then(|schema| schema.shift_remove("$schema"));
    each_subschema(&mut inner, &|schema| {
        // Beneath an `$id`, pointers start there, wherever it is moved.
        if schema.contains_key("$id") {
            return false;
        }
        for keyword in ["$ref", "$dynamicRef"] {
            if let Some(Value::String(target)) = schema.get_mut(keyword)
                && (target == "#" || target.starts_with("#/"))
            {
                target.insert_str(1, &format!("/properties/{WRAPPER_FIELD}"));
            }
        }
        true
    });
    let mut wrapper = json!({
        "type": "object",
        "properties": { WRAPPER_FIELD: inner },
        "required": [WRAPPER_FIELD],
    });
    if let Some(dialect) = dialect {
        wrapper["$schema"] = dialect;
    }
    wrapper
}

/// Clients refuse the whole list if one property's schema is `true` or `false`.
fn for_listing(schema: Value) -> JsonObject {
    let Value::Object(mut schema) = schema else { return JsonObject::new() };
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            if let Value::Bool(accepts) = *property {
                *property = if accepts { json!({}) } else { json!({ "not": {} }) };
            }
        }
    }
    schema
}

/// Visits schemas, not data or names that look like them. `visit` says whether to go deeper.
fn each_subschema(node: &mut Value, visit: &impl Fn(&mut JsonObject) -> bool) {
    match node {
        Value::Array(schemas) => schemas.iter_mut().for_each(|each| each_subschema(each, visit)),
        Value::Object(schema) => {
            if !visit(schema) {
                return;
            }
            for (keyword, value) in schema {
                match (keyword.as_str(), value) {
                    ("const" | "default" | "enum" | "examples" | "dependentRequired", _) => {}
                    (
                        "properties" | "patternProperties" | "dependentSchemas" | "$defs"
                        | "definitions",
                        Value::Object(named),
                    ) => named.values_mut().for_each(|each| each_subschema(each, visit)),
                    (_, value) => each_subschema(value, visit),
                }
            }
        }
        _ => {}
    }
}
