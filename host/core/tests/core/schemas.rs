//! A schema is untrusted, and runs outside every quota.

use neuron_core::{ErrorClass, Schema};
use serde_json::{Map, Value, json};

fn misfit(schema: Value, value: Value) -> String {
    Schema::new(schema).unwrap().check(&value.into(), ErrorClass::InputSchema).unwrap_err().message
}

#[test]
fn faults_that_double_at_each_level_are_not_all_collected() {
    for (keyword, told) in [("allOf", "\"string\""), ("anyOf", "too many"), ("oneOf", "too many")] {
        let level = |n: u32| {
            let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
            (n.to_string(), json!({keyword: [next, next]}))
        };
        let last = ("40".to_owned(), json!({"type": "string"}));
        let levels: Map<_, _> = (0..40).map(level).chain([last]).collect();
        let message = misfit(json!({"$defs": levels, "$ref": "#/$defs/0"}), json!({}));
        assert!(message.contains(told), "{message}");
    }
}

#[test]
fn a_large_value_is_told_its_first_fault() {
    let mut items = vec![json!("fits"); 60_000];
    items.extend([json!(1), json!(2)]);
    let message = misfit(json!({"items": {"type": "string"}}), items.into());
    assert!(message.contains("`/60000`") && !message.contains("`/60001`"), "{message}");
}

#[test]
fn only_real_faults_are_told() {
    let schema = json!({
        "properties": {"a": {"const": {"b": 1}}, "c": {"enum": [{"d": 2}]}, "e": {"type": "null"}},
        "dependentRequired": {"a": ["c"]},
        "additionalProperties": false,
    });
    let message = misfit(schema, json!({"a": {"b": 1}, "c": {"d": 2}, "e": 3}));
    assert!(message.ends_with("`input_schema`: at `/e`, 3 is not of type \"null\""), "{message}");
}

#[test]
fn patterns_share_one_allowance() {
    let with = |count: u32, pattern: &str| {
        let each = |n| (format!("p{n}"), json!({"pattern": format!("{pattern}{n}")}));
        Schema::new(json!({"properties": (0..count).map(each).collect::<Map<_, _>>()}))
    };
    with(1, r"\p{L}{1,30}").unwrap();
    with(100, r"^[\w.-]{1,64}@[a-z]+").unwrap();
    assert!(with(3000, r"\p{L}{1,30}").is_err());
}
