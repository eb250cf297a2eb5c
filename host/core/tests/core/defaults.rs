//! A schema's defaults are written into the input, and nothing else in it changes.

use neuron_core::{Error, Json, Schema};
use serde_json::{Value, json};

fn accept(schema: &Value, input: &str) -> Result<String, Error> {
    let schema = Schema::new(schema.clone()).unwrap();
    schema.accept(Json::parse(input).unwrap(), 1 << 20).map(Json::into_text)
}

#[test]
fn a_field_that_is_left_out_gets_its_default() {
    let schema = json!({
        "required": ["limit"],
        "properties": {"limit": {"type": "integer", "default": 10}, "a/b c%": {"default": [1.5]}, "n": {}},
    });
    let huge = "7".repeat(400);
    for (input, wanted) in [
        ("{ }", r#"{ "limit":10,"a/b c%":[1.5]}"#.to_owned()),
        (r#"{"\u006cimit": 3, "a/b c%": null}"#, r#"{"\u006cimit": 3, "a/b c%": null}"#.to_owned()),
        (&format!(r#" {{"n": {huge}}} "#), format!(r#"{{"n": {huge},"limit":10,"a/b c%":[1.5]}}"#)),
    ] {
        assert_eq!(accept(&schema, input).unwrap(), wanted);
    }
    assert!(accept(&schema, r#"{"limit": "x"}"#).unwrap_err().message.contains("`/limit`"));
}

#[test]
fn defaults_are_found_through_references_and_in_what_is_nested() {
    let schema = json!({
        "$id": "https://example.com/tree",
        "$defs": {
            "colour": {"type": "string", "default": "red"},
            "node": {"properties": {
                "colour": {"$ref": "#/$defs/colour"},
                "children": {"items": {"$ref": "#/$defs/node"}},
            }},
        },
        "allOf": [{"$ref": "#/$defs/node"}],
    });
    assert_eq!(
        accept(&schema, r#"{"children":[{"children":[{}]},7,{"colour":"blue"}]}"#).unwrap(),
        r#"{"children":[{"children":[{"colour":"red"}],"colour":"red"},7,{"colour":"blue"}],"colour":"red"}"#
    );
}

#[test]
fn a_default_never_makes_a_valid_input_invalid() {
    let loose =
        json!({"properties": {"a": {"type": "string", "default": null}, "b": {"default": 1}}});
    assert_eq!(accept(&loose, "{}").unwrap(), r#"{"b":1}"#);
    assert!(Schema::new(loose).unwrap().ignored_defaults()[0].contains("`/properties/a`"));

    let either = json!({
        "properties": {"path": {"default": "a"}},
        "oneOf": [{"required": ["path"]}, {"required": ["url"]}],
    });
    assert_eq!(accept(&either, "{}").unwrap(), r#"{"path":"a"}"#);
    assert_eq!(accept(&either, r#"{"url":"u"}"#).unwrap(), r#"{"url":"u"}"#);
}

#[test]
fn defaults_cannot_multiply_an_input_without_bound() {
    let item = json!({"properties": {"pad": {"default": "x".repeat(1000)}}});
    let input = format!(r#"{{"rows": [{}{{}}]}}"#, "{},".repeat(2000));
    let error = accept(&json!({"properties": {"rows": {"items": item}}}), &input).unwrap_err();
    assert!(error.message.contains("larger than 1 MiB"), "{error}");
}
