//! The one normaliser: a schema in the form that every client and model API accepts.
//!
//! One schema that a client cannot read would cost the model all of its tools. The host still
//! holds every call to the schema as it was written.

mod copy;
mod pattern;

use serde_json::{Map, Value, json};

use self::copy::Copier;
use super::Schema;
use super::references::list;
use crate::text;

/// A larger schema is listed with only the types of its top-level fields, or else not at all.
const MAX_BYTES: usize = 32 << 10;
const DEPTHS: [usize; 2] = [16, 0];
/// Model APIs refuse a whole request for one of these at the top of an input schema.
const NOT_AT_THE_TOP: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "enum", "const", "$ref"];
const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";
const MAX_NOTE_CHARS: usize = 1000;
const SHORTENED: &str = "Its input schema is too large to list in full: see its manifest.";

/// An input schema as it is listed.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedInput {
    /// JSON Schema 2020-12, with `"type": "object"` and `properties`.
    pub schema: Value,
    /// What `schema` cannot say, for the tool's description.
    pub note: Option<String>,
}

impl Schema {
    /// This input schema, for a list of tools. A field whose name a model API would refuse is
    /// listed under a plain one, which [`Schema::accept`] takes too.
    pub fn listed_input(&self) -> ListedInput {
        let mut attempts = DEPTHS.into_iter().map(|depth| self.input_to(depth));
        attempts.find(|listed| is_small(&listed.schema)).unwrap_or_else(|| ListedInput {
            schema: json!({ "type": "object", "properties": {} }),
            note: Some(SHORTENED.to_owned()),
        })
    }

    /// This output schema, for a list of tools. Every result that fits the original fits it, in
    /// draft 7 as in 2020-12. Its references all lead into its own `$defs`.
    pub fn listed_output(&self) -> Value {
        let mut attempts = DEPTHS.into_iter().map(|depth| {
            let mut copier = Copier::new(self.source(), self.0.draft, None, depth);
            let root = copier.copy(self.source(), 0);
            Value::from(copier.finish(root))
        });
        attempts.find(is_small).unwrap_or_else(|| json!({}))
    }

    fn input_to(&self, depth: usize) -> ListedInput {
        let source = self.source();
        let mut copier = Copier::new(source, self.0.draft, Some(self.aliases()), depth);
        let mut root = copier.copy(source, 0);
        let mut moved: Map<_, _> =
            NOT_AT_THE_TOP.iter().filter_map(|it| root.shift_remove_entry(*it)).collect();
        // The fields of its target are lifted below, like those of the branches.
        moved.shift_remove("$ref");
        root.insert("type".to_owned(), "object".into());
        let fields = root.entry("properties").or_insert_with(|| json!({}));
        lift_fields(&mut copier, source, fields);
        let mut required = Vec::new();
        for part in copier.references.in_place(source, |_| false) {
            let names = list(part, "required").iter().filter_map(Value::as_str);
            required.extend(names.map(|name| copier.listed(name)));
        }
        let mut seen = std::collections::HashSet::new();
        required.retain(|name| seen.insert(name.clone()));
        // Some APIs refuse a required name that is not among the properties.
        for name in &required {
            if fields.get(name).is_none() {
                fields[name] = json!({});
            }
        }
        if !required.is_empty() {
            root.insert("required".to_owned(), required.into());
        }
        if source["$schema"] == DIALECT {
            root.insert("$schema".to_owned(), DIALECT.into());
        }
        let note = match depth {
            0 => Some(SHORTENED.to_owned()),
            _ if moved.is_empty() => None,
            _ => {
                let moved = Value::from(moved).to_string();
                let moved = text::excerpt(&moved, MAX_NOTE_CHARS);
                Some(format!("The input must also fit this JSON Schema: {moved}"))
            }
        };
        ListedInput { schema: copier.finish(root).into(), note }
    }
}

/// Adds to `fields` those that only the root's branches and references declare.
fn lift_fields<'a>(copier: &mut Copier<'a>, root: &'a Value, fields: &mut Value) {
    let mut lifted = Map::new();
    for part in copier.references.in_place(root, |_| true).into_iter().skip(1) {
        for (name, field) in part["properties"].as_object().into_iter().flatten() {
            let (name, field) = copier.field(name, field, 1);
            if fields.get(&name).is_none()
                && let Value::Array(forms) = lifted.entry(name).or_insert_with(|| json!([]))
                && !forms.contains(&field)
            {
                forms.push(field);
            }
        }
    }
    for (name, mut forms) in lifted {
        fields[name] = if forms[1].is_null() { forms[0].take() } else { json!({ "anyOf": forms }) };
    }
}

fn is_small(schema: &Value) -> bool {
    schema.to_string().len() <= MAX_BYTES
}
