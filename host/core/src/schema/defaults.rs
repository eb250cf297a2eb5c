//! Writes a schema's defaults into a value's text. What the caller wrote is copied, never reparsed,
//! so its numbers keep every digit.

use std::collections::HashMap;

use jsonschema::{Draft, PatternCache, Registry};
use serde_json::Value;

use crate::json::scan;
use crate::{Error, Json, Result};

/// The most defaults in one schema. Each is compiled, to see that it fits its own place.
const MAX_DEFAULTS: usize = 1000;
/// Each may refer to the whole schema, so a large schema gets fewer: this divided by its length.
const MAX_COMPILED_BYTES: usize = 32 << 20;
/// The most subschemas that the search for defaults visits.
const MAX_VISITS: usize = 20_000;
const MAX_DEPTH: usize = 64;
/// The name under which a schema's parts are looked up.
const BASE: &str = "urn:neuron:schema";
/// From here on the YAML parser rounds integers to floats.
const FIRST_ROUNDED_INTEGER: f64 = 1.7e38;

/// Where a schema has defaults: in `properties`, through `$ref`, `allOf` and `items`.
#[derive(Default)]
pub(super) struct Defaults {
    /// The root is first. Places refer to each other by index, since a schema may be recursive.
    places: Vec<Place>,
    /// Why each default that is not applied is not.
    pub ignored: Vec<String>,
}

/// A place in a value.
#[derive(Default)]
struct Place {
    /// The name of each field with a default, and the two as they are written in an object.
    defaults: Vec<(String, String)>,
    fields: HashMap<String, usize>,
    items: Option<usize>,
    /// Whether there is a default here or anywhere beneath.
    matters: bool,
}

impl Defaults {
    pub fn of(schema: &Value, draft: Draft) -> Self {
        if !mentions_default(schema) {
            return Self::default();
        }
        let resource = draft.create_resource_ref(schema);
        let Ok(registry) = Registry::new().add(BASE, resource).and_then(|all| all.prepare()) else {
            return Self::default();
        };
        let options = super::options(schema, draft)
            .with_registry(&registry)
            .with_pattern_cache(PatternCache::new());
        let fits = |pointer: &str, default: &Json| {
            let validator = options.build_at(BASE, pointer);
            validator.is_ok_and(|it| default.with_root(|root| it.is_valid(root)).unwrap_or(false))
        };
        let mut search = Search {
            schema,
            fits: &fits,
            found: Self::default(),
            known: HashMap::new(),
            visits: 0,
            compiled: 0,
            max_defaults: MAX_DEFAULTS.min(MAX_COMPILED_BYTES / schema.to_string().len()),
        };
        search.place("", 0);
        search.finish()
    }

    /// The value with its defaults, or None if it lacks none. It may grow to `max_bytes`.
    pub fn fill(&self, value: &Json, max_bytes: usize) -> Result<Option<Json>> {
        if !self.places.first().is_some_and(|root| root.matters) {
            return Ok(None);
        }
        let text = value.text().trim();
        let mut writer = Writer { whole: text, filled: String::new(), copied: 0, max_bytes };
        self.fill_place(0, text, &mut writer)?;
        if writer.copied == 0 {
            return Ok(None);
        }
        Json::parse(writer.filled + &text[writer.copied..]).map(Some)
    }

    /// Recurses only as deep as the value, which `Json` bounds.
    fn fill_place(&self, index: usize, text: &str, writer: &mut Writer<'_>) -> Result<()> {
        let place = &self.places[index];
        if !place.matters {
            return Ok(());
        }
        let mut outcome = Ok(());
        let mut descend = |child: Option<usize>, text: &str| {
            if let (Some(child), Ok(())) = (child, &outcome) {
                outcome = self.fill_place(child, text, writer);
            }
        };
        if !text.starts_with('{') {
            scan::elements(text, |item| descend(place.items, item));
            return outcome;
        }
        let (mut missing, mut is_empty) = (Vec::from_iter(&place.defaults), true);
        scan::members(text, |name, member| {
            is_empty = false;
            missing.retain(|(field, _)| field != name);
            descend(place.fields.get(name).copied(), member);
        });
        outcome?;
        for (position, (_, member)) in missing.into_iter().enumerate() {
            let separator = if is_empty && position == 0 { "" } else { "," };
            writer.append_to(text, [separator, member])?;
        }
        Ok(())
    }
}

struct Writer<'a> {
    whole: &'a str,
    filled: String,
    copied: usize,
    max_bytes: usize,
}

impl Writer<'_> {
    /// Adds text before the closing brace of `object`, which is a part of the whole.
    fn append_to(&mut self, object: &str, added: [&str; 2]) -> Result<()> {
        let brace = object.as_ptr().addr() - self.whole.as_ptr().addr() + object.len() - 1;
        self.filled.push_str(&self.whole[self.copied..brace]);
        self.filled.extend(added);
        self.copied = brace;
        if self.filled.len() + self.whole.len() - brace <= self.max_bytes {
            return Ok(());
        }
        let limit = self.max_bytes >> 20;
        Err(Error::usage(format!(
            "with the schema's defaults, the input is larger than {limit} MiB"
        ))
        .hint("send fewer items in one call"))
    }
}

struct Search<'a> {
    schema: &'a Value,
    fits: &'a dyn Fn(&str, &Json) -> bool,
    found: Defaults,
    /// The place of each subschema that has been visited, by its JSON pointer.
    known: HashMap<String, usize>,
    visits: usize,
    compiled: usize,
    max_defaults: usize,
}

impl<'a> Search<'a> {
    fn place(&mut self, pointer: &str, depth: usize) -> usize {
        if let Some(&index) = self.known.get(pointer) {
            return index;
        }
        let index = self.found.places.len();
        self.found.places.push(Place::default());
        self.known.insert(pointer.to_owned(), index);
        if depth > MAX_DEPTH {
            return index;
        }
        let mut place = Place::default();
        for (at, part) in self.parts(pointer) {
            let properties = part.get("properties").and_then(Value::as_object);
            for name in properties.into_iter().flat_map(|map| map.keys()) {
                if place.fields.contains_key(name) {
                    continue;
                }
                let field =
                    format!("{at}/properties/{}", name.replace('~', "~0").replace('/', "~1"));
                if let Some(default) = self.default_at(&field) {
                    let member = format!("{}:{default}", Value::from(name.as_str()));
                    place.defaults.push((name.clone(), member));
                }
                place.fields.insert(name.clone(), self.place(&field, depth + 1));
            }
            // Beside `prefixItems`, `items` is about the later items alone.
            if part.get("items").is_some_and(Value::is_object) && part.get("prefixItems").is_none()
            {
                place.items = Some(self.place(&format!("{at}/items"), depth + 1));
            }
        }
        self.found.places[index] = place;
        index
    }

    /// The subschema at `pointer` and all that always apply with it, each with its pointer.
    fn parts(&mut self, pointer: &str) -> Vec<(String, &'a Value)> {
        let mut parts: Vec<(String, &Value)> = Vec::new();
        let mut pending = vec![pointer.to_owned()];
        while self.visits < MAX_VISITS
            && let Some(at) = pending.pop()
        {
            self.visits += 1;
            let is_new = parts.iter().all(|(seen, _)| *seen != at);
            let Some(part) = self.schema.pointer(&at).filter(|_| is_new) else { continue };
            let reference = part.get("$ref").and_then(Value::as_str);
            pending.extend(reference.and_then(|to| to.strip_prefix('#')).map(str::to_owned));
            let joined = part.get("allOf").and_then(Value::as_array).map_or(0, Vec::len);
            pending.extend((0..joined).rev().map(|index| format!("{at}/allOf/{index}")));
            parts.push((at, part));
        }
        parts
    }

    fn default_at(&mut self, pointer: &str) -> Option<Json> {
        let default = self.parts(pointer).into_iter().find_map(|(_, part)| part.get("default"))?;
        self.compiled += 1;
        let json = Json::from(default.clone());
        let fault = if self.compiled > self.max_defaults {
            "the schema has too many defaults"
        } else if may_be_rounded(default) {
            "its number is too large to keep exactly"
        } else if !(self.fits)(pointer, &json) {
            "it does not fit its own schema"
        } else {
            return Some(json);
        };
        if self.compiled <= self.max_defaults + 1 {
            self.found.ignored.push(format!("the default at `{pointer}` is not applied: {fault}"));
        }
        None
    }

    fn finish(mut self) -> Defaults {
        if self.visits >= MAX_VISITS {
            self.found
                .ignored
                .push("some defaults are not applied: the schema is too large".into());
        }
        let places = &mut self.found.places;
        let mut parents = vec![Vec::new(); places.len()];
        for (parent, place) in places.iter().enumerate() {
            place
                .fields
                .values()
                .chain(&place.items)
                .for_each(|&child| parents[child].push(parent));
        }
        let mut pending: Vec<_> =
            (0..places.len()).filter(|&index| !places[index].defaults.is_empty()).collect();
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut places[index].matters, true) {
                pending.extend(&parents[index]);
            }
        }
        self.found
    }
}

fn mentions_default(schema: &Value) -> bool {
    match schema {
        Value::Array(parts) => parts.iter().any(mentions_default),
        Value::Object(map) => map.contains_key("default") || map.values().any(mentions_default),
        _ => false,
    }
}

fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(may_be_rounded),
        Value::Object(map) => map.values().any(may_be_rounded),
        _ => value.as_f64().is_some_and(|number| number.abs() >= FIRST_ROUNDED_INTEGER),
    }
}
