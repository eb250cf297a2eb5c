//! Copies the keywords of a schema that every client reads as the host does.
//!
//! The copy takes every value that the original takes. So a keyword that is left out also takes
//! with it any keyword that would become stricter without it.

use jsonschema::Draft;
use serde_json::{Map, Value, json};

use super::pattern::is_portable;
use crate::schema::aliases::{Aliases, is_plain};
use crate::schema::references::{References, list};
use crate::text;

/// Some clients compile a chain of references recursively.
const MAX_DEFINITIONS: usize = 64;
/// The most references to follow. Each is checked for a cycle, and counts toward `losses`.
const MAX_REFERENCES: usize = 1000;
const MAX_TEXT_CHARS: usize = 2000;
/// Names that every JavaScript object inherits, and so seems to have.
const INHERITED: [&str; 12] = [
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
    "__proto__",
    "__defineGetter__",
    "__defineSetter__",
    "__lookupGetter__",
    "__lookupSetter__",
];

type Object = Map<String, Value>;

pub(super) struct Copier<'a> {
    pub references: References<'a>,
    draft: Draft,
    /// There for an input schema. An output schema keeps its names, and gets fewer keywords,
    /// because clients refuse a result that their own validator dislikes.
    aliases: Option<&'a Aliases>,
    max_depth: usize,
    /// The targets of the references so far, with their names under `$defs`.
    definitions: Vec<(String, &'a Value)>,
    /// How often the copy may have become looser than the original.
    losses: usize,
}

impl<'a> Copier<'a> {
    pub fn new(
        root: &'a Value,
        draft: Draft,
        aliases: Option<&'a Aliases>,
        max_depth: usize,
    ) -> Self {
        let references = References::of(root);
        Self { references, draft, aliases, max_depth, definitions: Vec::new(), losses: 0 }
    }

    /// Adds the `$defs` that the copies so far refer to.
    pub fn finish(mut self, mut root: Object) -> Object {
        let mut definitions = Object::new();
        while let Some((name, target)) = self.definitions.get(definitions.len()).cloned() {
            definitions.insert(name, self.copy(target, 1).into());
        }
        if !definitions.is_empty() {
            root.insert("$defs".to_owned(), definitions.into());
        }
        root
    }

    /// Always an object, since clients refuse `true` and `false` in most places.
    pub fn copy(&mut self, node: &'a Value, depth: usize) -> Object {
        let mut copy = Object::new();
        let Some(keywords) = node.as_object() else {
            copy.extend((*node == false).then(|| ("not".to_owned(), json!({}))));
            return copy;
        };
        // Before 2019-09, a reference hides all that stands beside it.
        let is_only_a_reference = self.draft < Draft::Draft201909 && node["$ref"].is_string();
        for (keyword, value) in keywords {
            let copied = match keyword.as_str() {
                "title" | "description" => {
                    value.as_str().map(|it| text::excerpt(it, MAX_TEXT_CHARS).into())
                }
                "default" => Some(value.clone()),
                "examples" => value.is_array().then(|| value.clone()),
                "deprecated" | "readOnly" => value.as_bool().map(Value::from),
                _ if is_only_a_reference && keyword != "$ref" => None,
                _ if !self.draft.is_known_keyword(keyword) => None,
                // Each is copied with another keyword, or asserts nothing.
                "then" | "else" | "$defs" | "definitions" | "$schema" | "$id" | "id" => None,
                _ if depth > self.max_depth && keyword != "type" => self.lose(),
                _ => self.assertion(node, keyword, depth, &mut copy).or_else(|| self.lose()),
            };
            copy.extend(copied.map(|copied| (keyword.clone(), copied)));
        }
        let kind = copy.get("type").unwrap_or(&Value::Null);
        if kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into())) {
            copy.entry("items").or_insert_with(|| json!({}));
        }
        if let Some(pattern) = node["pattern"].as_str()
            && self.aliases.is_some()
            && !copy.contains_key("pattern")
        {
            let pattern = text::excerpt(pattern, MAX_TEXT_CHARS);
            describe(&mut copy, &format!("It must match the regular expression `{pattern}`."));
        }
        copy
    }

    /// The copy of one keyword's value, or none to leave it out. It may add others to `copy`.
    fn assertion(
        &mut self,
        node: &'a Value,
        keyword: &str,
        depth: usize,
        copy: &mut Object,
    ) -> Option<Value> {
        let (value, inner) = (&node[keyword], depth + 1);
        let same = |is_kept: bool| is_kept.then(|| value.clone());
        match keyword {
            "type" | "const" | "minimum" | "maximum" | "minLength" | "maxLength" | "minItems"
            | "maxItems" | "minProperties" | "maxProperties" => same(true),
            "enum" => same(!list(node, keyword).is_empty()),
            "required" => {
                let names = list(node, keyword).iter().filter_map(Value::as_str);
                Some(names.map(|name| self.listed(name)).collect())
            }
            "properties" => {
                let fields = value.as_object()?.iter();
                Some(fields.map(|(name, field)| self.field(name, field, inner)).collect())
            }
            "additionalProperties" => {
                let patterns = node.get("patternProperties");
                if patterns.is_some_and(|patterns| !self.keeps_patterns(patterns)) {
                    return None;
                }
                same(value.is_boolean()).or_else(|| Some(self.copy(value, inner).into()))
            }
            // Draft 7 would hold the leading items to `items` too.
            "items" if self.draft == Draft::Draft202012 && node["prefixItems"].is_array() => {
                if *value == false {
                    copy.entry("maxItems").or_insert(list(node, "prefixItems").len().into());
                }
                None
            }
            "items" if value.is_array() => {
                let leading = self.copy_all(list(node, keyword), inner);
                copy.insert("prefixItems".to_owned(), leading?);
                None
            }
            "items" => Some(self.copy(value, inner).into()),
            "prefixItems" | "allOf" | "anyOf" => self.copy_all(list(node, keyword), inner),
            "oneOf" => {
                let before = self.losses;
                let branches = self.copy_all(list(node, keyword), inner)?;
                if self.losses == before && self.aliases.is_some() {
                    return Some(branches);
                }
                // Two branches that became looser could both take a value.
                if node.get("anyOf").is_none() {
                    copy.insert("anyOf".to_owned(), branches);
                }
                None
            }
            "$ref" => self.reference(node),
            _ if self.aliases.is_none() => None,
            "format" | "multipleOf" | "uniqueItems" | "$anchor" => same(true),
            "exclusiveMinimum" | "exclusiveMaximum" => same(value.is_number()),
            "pattern" => same(value.as_str().is_some_and(is_portable)),
            "patternProperties" if self.keeps_patterns(value) => {
                let fields = value.as_object()?.iter();
                Some(fields.map(|(it, field)| (it.clone(), self.copy(field, inner))).collect())
            }
            "dependentRequired" | "propertyNames" if !self.aliases?.is_empty() => None,
            "dependentRequired" => same(true),
            "propertyNames" => Some(self.copy(value, inner).into()),
            "not" => self.copy_exactly(value, inner),
            "if" => {
                let condition = self.copy_exactly(value, inner)?;
                for outcome in ["then", "else"] {
                    if let Some(schema) = node.get(outcome) {
                        copy.insert(outcome.to_owned(), self.copy(schema, inner).into());
                    }
                }
                Some(condition)
            }
            _ => None,
        }
    }

    /// One of `properties`, under the name that it is listed by.
    pub fn field(&mut self, name: &str, schema: &'a Value, depth: usize) -> (String, Value) {
        if self.aliases.is_none() && INHERITED.contains(&name) {
            return (name.to_owned(), json!({}));
        }
        let (listed, mut copy) = (self.listed(name), self.copy(schema, depth));
        if listed != name {
            let name = text::excerpt(name, MAX_TEXT_CHARS);
            describe(&mut copy, &format!("This is the field `{name}`."));
        }
        (listed, copy.into())
    }

    pub fn listed(&self, name: &str) -> String {
        self.aliases.map_or(name, |aliases| aliases.listed(name)).to_owned()
    }

    fn keeps_patterns(&self, patterns: &Value) -> bool {
        self.aliases.is_some_and(Aliases::is_empty)
            && patterns.as_object().is_some_and(|all| all.keys().all(|it| is_portable(it)))
    }

    fn copy_all(&mut self, schemas: &'a [Value], depth: usize) -> Option<Value> {
        (!schemas.is_empty()).then(|| schemas.iter().map(|it| self.copy(it, depth)).collect())
    }

    /// Copies a schema only if nothing is lost, for a place where a looser schema would make the
    /// whole stricter.
    fn copy_exactly(&mut self, node: &'a Value, depth: usize) -> Option<Value> {
        let before = self.losses;
        let copy = self.copy(node, depth);
        (self.losses == before).then(|| copy.into())
    }

    /// Every target is copied to `$defs`, so no pointer depends on what else was kept.
    fn reference(&mut self, node: &'a Value) -> Option<Value> {
        let target = self.references.target(node).filter(|_| self.losses < MAX_REFERENCES)?;
        // One that leads back to itself without entering the value would never end.
        if self.references.in_place(target, |_| true).iter().any(|it| std::ptr::eq(*it, node)) {
            return None;
        }
        // Count a loss now, since what the target's copy will leave out is not known yet.
        self.losses += 1;
        if let Some((name, _)) = self.definitions.iter().find(|it| std::ptr::eq(it.1, target)) {
            return Some(format!("#/$defs/{name}").into());
        }
        if self.definitions.len() == MAX_DEFINITIONS {
            return None;
        }
        let last = node["$ref"].as_str()?.rsplit(['/', '#']).next();
        let is_usable = |name: &&str| is_plain(name) && !INHERITED.contains(name);
        let mut name = last.filter(is_usable).unwrap_or("schema").to_owned();
        while self.definitions.iter().any(|(taken, _)| *taken == name) {
            name.push('_');
        }
        self.definitions.push((name.clone(), target));
        Some(format!("#/$defs/{name}").into())
    }

    fn lose(&mut self) -> Option<Value> {
        self.losses += 1;
        None
    }
}

fn describe(schema: &mut Object, sentence: &str) {
    let description = match schema.get("description").and_then(Value::as_str) {
        Some(description) => format!("{} {sentence}", description.trim_end()),
        None => sentence.to_owned(),
    };
    schema.insert("description".to_owned(), description.into());
}
