//! Reads arguments as models and their clients really send them.
//!
//! Only the parts that change are written anew, so every other number keeps its digits.

use std::cell::Cell;

use serde_json::Value;

use super::aliases::Aliases;
use super::references::{References, list};
use crate::Json;
use crate::json::scan;

const MAX_DEPTH: usize = 32;
/// The most work for one value, in bytes scanned. Past it, the rest stays as it was sent.
const MAX_WORK: usize = 256 << 20;
/// What a look at one schema counts for.
const VISIT: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Repair<'a> {
    /// Gives fields their own names back.
    Names(&'a Aliases),
    /// Reads JSON that came as text, and drops a `null` that means "not given".
    Types,
}

/// None if nothing had to change.
pub(super) fn repair(schema: &Value, input: &Json, repair: Repair<'_>) -> Option<Json> {
    let walk = Walk { references: References::of(schema), repair, work: Cell::new(0) };
    Json::parse(walk.value(&[schema], input.text().trim(), 0)?).ok()
}

struct Walk<'a> {
    references: References<'a>,
    repair: Repair<'a>,
    work: Cell<usize>,
}

impl<'a> Walk<'a> {
    /// The new text of a value to which one of `schemas` applies.
    fn value(&self, schemas: &[&'a Value], text: &str, depth: usize) -> Option<String> {
        if schemas.is_empty() || depth > MAX_DEPTH || !self.spend(text.len()) {
            return None;
        }
        match text.as_bytes().first()? {
            b'{' => self.object(&self.applying(schemas, text), text, depth),
            b'[' => self.array(&self.applying(schemas, text), text, depth),
            b'"' if self.must_change(schemas, text) => {
                let sent: String = serde_json::from_str(text).ok()?;
                let read = Json::parse(match sent.trim() {
                    "True" => "true",
                    "False" => "false",
                    other => other,
                });
                let read = read.ok()?.into_text();
                let fits = !read.starts_with('"') && self.fit(schemas, &read) == Some(true);
                fits.then(|| self.value(schemas, &read, depth + 1).unwrap_or(read))
            }
            _ => None,
        }
    }

    fn object(&self, schemas: &[&'a Value], text: &str, depth: usize) -> Option<String> {
        let is_required =
            |name: &str| schemas.iter().any(|it| list(it, "required").iter().any(|it| it == name));
        let is_declared = |name: &str| {
            is_required(name) || schemas.iter().any(|it| it["properties"].get(name).is_some())
        };
        let (mut members, mut has_changed) = (String::new(), false);
        scan::members(text, |sent_name, member| {
            let own_name = match self.repair {
                Repair::Names(aliases) => aliases.field(sent_name),
                Repair::Types => None,
            };
            let own_name = own_name.filter(|name| is_declared(name) && !self.has(text, name));
            let name = own_name.unwrap_or(sent_name);
            let fields = self.children(schemas, |schema| field_schema(schema, name));
            // In a map, an entry is data: without it the call would mean something else.
            let is_entry = || !is_declared(name) && fields.iter().any(|it| it.is_object());
            if member == "null"
                && self.must_change(&fields, member)
                && !is_required(name)
                && !is_entry()
            {
                has_changed = true;
                return;
            }
            let new = self.value(&fields, member, depth + 1);
            has_changed |= new.is_some() || own_name.is_some();
            let name = Value::from(name).to_string();
            members.extend([",", &name, ":", new.as_deref().unwrap_or(member)]);
        });
        has_changed.then(|| format!("{{{}}}", members.get(1..).unwrap_or_default()))
    }

    fn array(&self, schemas: &[&'a Value], text: &str, depth: usize) -> Option<String> {
        let (mut items, mut index, mut has_changed) = (String::new(), 0, false);
        scan::elements(text, |item| {
            let schemas = self.children(schemas, |schema| item_schema(schema, index));
            let new = self.value(&schemas, item, depth + 1);
            has_changed |= new.is_some();
            items.extend([",", new.as_deref().unwrap_or(item)]);
            index += 1;
        });
        has_changed.then(|| format!("[{}]", &items[1..]))
    }

    fn children(
        &self,
        schemas: &[&'a Value],
        child: impl Fn(&'a Value) -> Option<&'a Value>,
    ) -> Vec<&'a Value> {
        if !self.spend(VISIT * schemas.len()) {
            return Vec::new();
        }
        schemas.iter().filter_map(|schema| child(schema)).collect()
    }

    /// All that applies to a value, less the branches that it was plainly not meant for.
    fn applying(&self, schemas: &[&'a Value], text: &str) -> Vec<&'a Value> {
        let is_meant = |branch: &'a Value| {
            let branch = self.references.target(branch).unwrap_or(branch);
            let has_other_tag = |(name, field): (&String, &Value)| {
                (field["const"].is_string() || field["enum"][0].is_string())
                    && self.spend(text.len())
                    && scan::child(text, name).is_some_and(|tag| {
                        tag.starts_with('"') && own_fit(field, tag) == Some(false)
                    })
            };
            let mut required = list(branch, "required").iter().filter_map(Value::as_str);
            // Until the names are repaired, a field may only seem to be missing.
            let is_naming = matches!(self.repair, Repair::Names(_));
            self.spend(VISIT)
                && !branch["properties"].as_object().into_iter().flatten().any(has_other_tag)
                && (is_naming || text.starts_with('[') || required.all(|it| self.has(text, it)))
        };
        let mut found = Vec::new();
        for schema in schemas {
            let applied = self.references.in_place(schema, is_meant);
            if self.spend(VISIT * applied.len() * applied.len()) {
                found.extend(applied);
            }
        }
        found
    }

    fn must_change(&self, schemas: &[&'a Value], text: &str) -> bool {
        matches!(self.repair, Repair::Types) && self.fit(schemas, text) == Some(false)
    }

    /// Whether any of the schemas takes this kind of value. None if they do not say.
    fn fit(&self, schemas: &[&'a Value], text: &str) -> Option<bool> {
        schemas.iter().filter_map(|schema| self.fit_one(schema, text, 0)).max()
    }

    fn fit_one(&self, schema: &'a Value, text: &str, depth: usize) -> Option<bool> {
        if depth > MAX_DEPTH || !self.spend(VISIT * (1 + list(schema, "enum").len())) {
            return None;
        }
        let fit = |inner: &'a Value| self.fit_one(inner, text, depth + 1);
        let choices = ["anyOf", "oneOf"].map(|keyword| {
            list(schema, keyword).iter().map(|branch| fit(branch).unwrap_or(true)).max()
        });
        let applied = self.references.target(schema).into_iter().chain(list(schema, "allOf"));
        applied.map(fit).chain(choices).chain([own_fit(schema, text)]).flatten().min()
    }

    fn has(&self, object: &str, name: &str) -> bool {
        !self.spend(object.len()) || scan::child(object, name).is_some()
    }

    fn spend(&self, work: usize) -> bool {
        self.work.set(self.work.get().saturating_add(work));
        self.work.get() <= MAX_WORK
    }
}

/// What `type`, `enum` and `const` say of a value.
fn own_fit(schema: &Value, text: &str) -> Option<bool> {
    const LONGEST_LISTED: usize = 4096;
    let kind = match text.as_bytes().first()? {
        b'{' => "object",
        b'[' => "array",
        b'"' => "string",
        b't' | b'f' => "boolean",
        b'n' => "null",
        _ if text
            .parse::<f64>()
            .is_ok_and(|number| number.fract() > 0.0 || number.fract() < 0.0) =>
        {
            "number"
        }
        _ => "integer",
    };
    let takes = |name: &Value| name == kind || (name == "number" && kind == "integer");
    let by_type =
        schema.get("type").map(|one| takes(one) || list(schema, "type").iter().any(takes));
    let listed = schema.get("const").map_or(list(schema, "enum"), std::slice::from_ref);
    let by_value = (!listed.is_empty() && text.len() <= LONGEST_LISTED).then(|| {
        let sent: Value = serde_json::from_str(text).unwrap_or_default();
        listed.iter().any(|it| *it == sent || (it.is_number() && it.as_f64() == sent.as_f64()))
    });
    [schema.as_bool(), by_type, by_value].into_iter().flatten().min()
}

fn field_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let is_by_pattern = schema.get("patternProperties").is_some();
    let other = || schema.get("additionalProperties").filter(|_| !is_by_pattern);
    schema["properties"].get(name).or_else(other)
}

fn item_schema(schema: &Value, index: usize) -> Option<&Value> {
    let (leading, rest) = match schema["items"].is_array() {
        true => ("items", "additionalItems"),
        false => ("prefixItems", "items"),
    };
    list(schema, leading).get(index).or_else(|| schema.get(rest))
}
