//! Schemas as they are listed, and arguments as clients send them.

use fastrand::Rng;
use neuron_core::{ErrorClass, Json, Schema};
use serde_json::{Value, json};

fn schema(source: Value) -> Schema {
    Schema::new(source).unwrap()
}

fn takes(schema: &Schema, value: &Value) -> bool {
    schema.check(&value.clone().into(), ErrorClass::OutputSchema).is_ok()
}

fn accepted(source: Value, sent: &str) -> Option<String> {
    let accepted = schema(source).accept_from_model(Json::parse(sent).unwrap(), 1 << 20);
    accepted.ok().map(Json::into_text)
}

#[test]
fn an_ordinary_schema_is_listed_as_written() {
    let source = json!({
        "type": "object",
        "required": ["path"],
        "additionalProperties": false,
        "properties": {
            "path": {"type": "string", "description": "A file.", "pattern": r"^[\w./\-]+\.csv$"},
            "limit": {"type": "integer", "minimum": 1, "default": 10},
            "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
            "mode": {"oneOf": [{"const": "a"}, {"const": "b"}]},
        },
        "$defs": {"row": {"type": "object", "properties": {"n": {"type": "number"}}}},
    });
    let listed = schema(source.clone()).listed_input();
    assert_eq!((listed.schema, listed.note), (source, None));
}

#[test]
fn a_pattern_that_a_client_cannot_read_moves_to_the_description() {
    let unreadable =
        [r"a\-b", "(?i)a", "(?P<x>a)", r"\p{Greek}", r"\Aa\z", "[[:alpha:]]", "a]", "a**", r"\ "];
    for pattern in unreadable {
        let source = json!({"properties": {"a": {"pattern": pattern}}});
        let Ok(source) = Schema::new(source) else { continue };
        let field = source.listed_input().schema["properties"]["a"].take();
        assert!(field["pattern"].is_null(), "{pattern}");
        assert!(field["description"].as_str().unwrap().contains(pattern));
    }
}

#[test]
fn the_fields_of_top_level_branches_are_lifted() {
    let listed = schema(json!({
        "$ref": "#/$defs/base",
        "anyOf": [
            {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
            {"properties": {"id": {"type": "null"}, "tags": {"type": "array"}}},
        ],
        "$defs": {"base": {"properties": {"user": {"type": "string"}}, "required": ["user"]}},
    }))
    .listed_input();
    let fields = json!({
        "user": {"type": "string"},
        "id": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {}},
    });
    assert_eq!(listed.schema["properties"], fields);
    assert_eq!(listed.schema["required"], json!(["user"]));
    assert!(listed.schema["anyOf"].is_null() && listed.schema["$ref"].is_null());
    assert!(listed.note.unwrap().contains("anyOf"));
}

#[test]
fn a_huge_schema_is_listed_in_brief() {
    let codes = Vec::from_iter(0..20_000);
    let listed = schema(json!({"properties": {"code": {"type": "integer", "enum": codes}}}));
    let listed = listed.listed_input();
    assert_eq!(listed.schema["properties"], json!({"code": {"type": "integer"}}));
    assert!(listed.note.is_some());
}

#[test]
fn a_field_with_an_unusual_name_is_listed_and_accepted_under_a_plain_one() {
    let source = json!({
        "required": ["città"],
        "properties": {
            "città": {"type": "string"},
            "citta": {"type": "string"},
            "名前": {"type": "array", "items": {"properties": {"età": {"type": "integer"}}}},
            "ages": {"additionalProperties": {"type": "integer"}},
        },
    });
    let listed = schema(source.clone()).listed_input().schema;
    let names = Vec::from_iter(listed["properties"].as_object().unwrap().keys());
    assert_eq!(names, ["citta_2", "citta", "field", "ages"]);
    assert_eq!(listed["required"], json!(["citta_2"]));
    let sent = r#"{"citta_2":"a","citta":"b","field":"[{\"eta\":\"3\"}]","ages":{"eta":4}}"#;
    let read = r#"{"città":"a","citta":"b","名前":[{"età":3}],"ages":{"eta":4}}"#;
    assert_eq!(accepted(source.clone(), sent).unwrap(), read);
    assert_eq!(accepted(source, read).unwrap(), read);
}

#[test]
fn only_what_does_not_fit_is_converted() {
    let integer = json!({"type": "integer"});
    let tagged = |tag: &str, n: &Value| json!({"properties": {"kind": {"const": tag}, "n": n}});
    let union = json!({"oneOf": [tagged("a", &integer), tagged("b", &json!({"type": "string"}))]});
    for (field, sent, read) in [
        (integer.clone(), r#""20""#, Some("20")),
        (integer.clone(), r#""123456789012345678901234""#, Some("123456789012345678901234")),
        (integer.clone(), r#""1.5""#, None),
        (integer.clone(), r#""007""#, None),
        (integer.clone(), r#""""#, None),
        (integer.clone(), "null", None),
        (json!({"type": "boolean"}), r#""False""#, Some("false")),
        (json!({"type": "boolean"}), r#""1""#, None),
        (json!({"type": "string"}), r#""{\"a\": 1}""#, Some(r#""{\"a\": 1}""#)),
        (json!({"type": "string"}), "5", None),
        (json!({"type": ["string", "integer"]}), r#""20""#, Some(r#""20""#)),
        (json!({"anyOf": [{"const": "all"}, integer]}), r#""20""#, Some("20")),
        (json!({"enum": [1, 2]}), r#""2""#, Some("2")),
        (json!({}), r#""20""#, Some(r#""20""#)),
        (json!({"type": "array", "items": integer}), r#""[1, \"2\"]""#, Some("[1,2]")),
        (json!({"properties": {"a": integer}}), r#"{"a":null,"b":null}"#, Some(r#"{"b":null}"#)),
        (json!({"additionalProperties": integer}), r#"{"a":1,"b":null}"#, None),
        (union.clone(), r#"{"kind":"a","n":"1"}"#, Some(r#"{"kind":"a","n":1}"#)),
        (union, r#"{"kind":"b","n":"1"}"#, Some(r#"{"kind":"b","n":"1"}"#)),
    ] {
        // The other field never fits, so the first is always looked at.
        let source = json!({"required": ["x"], "properties": {"x": field, "y": integer}});
        let expected = read.map(|read| format!(r#"{{"x":{read},"y":1}}"#));
        assert_eq!(accepted(source, &format!(r#"{{"x":{sent},"y":"1"}}"#)), expected, "{sent}");
    }
}

#[test]
fn a_null_gives_way_to_the_default() {
    let source = json!({"properties": {"n": {"type": "integer", "default": 10}}});
    assert_eq!(accepted(source, r#"{"n":null}"#).unwrap(), r#"{"n":10}"#);
}

#[test]
fn whatever_fits_a_schema_fits_its_listed_forms() {
    let (mut rng, mut fitting) = (Rng::with_seed(1), 0);
    for _ in 0..400 {
        let mut source = json!({"properties": {"a": random_schema(&mut rng, 3)}});
        source["$defs"] = json!({"d": {"items": random_schema(&mut rng, 2)}});
        let original = schema(source.clone());
        let mut draft_7 = original.listed_output();
        draft_7["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        let forms = [original.listed_input().schema, original.listed_output(), draft_7].map(schema);
        for _ in 0..20 {
            let value = json!({"a": random_value(&mut rng, 2)});
            if takes(&original, &value) {
                fitting += 1;
                for form in &forms {
                    assert!(takes(form, &value), "{value} fits {source} but not {form:?}");
                }
            }
        }
    }
    assert!(fitting > 2000, "{fitting}");
}

fn random_schema(rng: &mut Rng, depth: usize) -> Value {
    let mut schema = json!({});
    for _ in 0..rng.usize(1..4) {
        let choice = rng.usize(..if depth == 0 { 5 } else { 17 });
        let kind = ["string", "integer", "array", "object"][rng.usize(..4)];
        let mut inner = || random_schema(rng, depth - 1);
        let (keyword, value) = match choice {
            0 => ("type", json!(kind)),
            1 => ("pattern", json!("(?i)^a")),
            2 => ("multipleOf", json!(2)),
            3 => ("required", json!(["a"])),
            4 => ("$ref", json!("#/$defs/d")),
            5 => ("not", inner()),
            6 => ("oneOf", json!([inner(), inner()])),
            7 => ("anyOf", json!([inner(), inner()])),
            8 => ("if", inner()),
            9 => ("then", inner()),
            10 => ("else", inner()),
            11 => ("items", inner()),
            12 => ("prefixItems", json!([inner()])),
            13 => ("properties", json!({"a": inner()})),
            14 => ("patternProperties", json!({"(?i)B": inner()})),
            15 => ("additionalProperties", json!(false)),
            _ => ("unevaluatedProperties", json!(false)),
        };
        schema[keyword] = value;
    }
    schema
}

fn random_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 2 } else { 5 }) {
        0 => json!(rng.u8(..4)),
        1 => json!(["A", "b"][rng.usize(..2)]),
        2 => (0..rng.usize(..3)).map(|_| random_value(rng, depth - 1)).collect(),
        3 => json!({"a": random_value(rng, depth - 1)}),
        _ => json!({"b": random_value(rng, depth - 1)}),
    }
}
