use neuron_core::{ErrorClass, Json, Schema};
use serde_json::{Value, json};

#[test]
fn text_survives_exactly_and_on_one_line() {
    let json = Json::from_bytes(
        "\u{feff}{\r\n  \"z\": 123456789012345678901234567890,\r\n  \"a\": \" x\\n \"\r\n}\r\n"
            .as_bytes(),
    )
    .unwrap();
    assert_eq!(
        serde_json::to_string(&json).unwrap(),
        r#"{"z": 123456789012345678901234567890,"a": " x\n "}"#
    );
}

#[test]
fn ambiguous_or_malformed_text_is_refused_with_its_place() {
    for (text, cause) in [
        (r#"{"a": {"p": 1, "p": 2}}"#, "`p` appears twice"),
        (r#"{"\u0070": "\"", "\\": "\\\"", "p": 2}"#, "`p` appears twice"),
        (r#"[{"$serde_json::private::RawValue": 1}]"#, "is reserved"),
        ("{\n\"a\": }", "line 2"),
        (&"[".repeat(200), "recursion"),
    ] {
        let error = Json::parse(text).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn equal_values_share_a_canonical_spelling() {
    let mut spelling = Vec::new();
    Json::parse(r#"{ "b": [{"y": 1, "x": "\u0041"}], "a": null }"#)
        .unwrap()
        .write_canonical(&mut spelling);
    assert_eq!(spelling, br#"{"a":null,"b":[{"x":"A","y":1}]}"#);
}

#[test]
fn an_integer_of_any_length_passes_through() {
    let digits = "9".repeat(400);
    let text = format!(r#"{{"n":-{digits},"s":"\"{digits}"}}"#);
    let json = Json::parse(text.clone()).unwrap();
    assert_eq!((json.text(), json["n"].as_f64()), (text.as_str(), Some(-1e308)));
    assert_eq!(json["s"], format!("\"{digits}"));
    assert!(
        Json::parse(format!("[{digits},]")).is_err() && Json::parse(format!("0{digits}")).is_err()
    );
}

#[test]
fn a_value_too_deep_to_parse_fits_no_schema() {
    let deep = Json::from((0..200).fold(json!(1), |inner, _| json!([inner])));
    let error = Schema::new(json!({})).unwrap().check(&deep, ErrorClass::InputSchema).unwrap_err();
    assert_eq!(error.class, ErrorClass::InputSchema);
    assert!(error.message.contains("recursion"), "{error}");
}

/// A text, and whether an object in it repeats a key.
fn random_text(random: &mut fastrand::Rng, depth: u32) -> (String, bool) {
    // Spellings of one string stand together.
    const STRINGS: [[&str; 2]; 6] = [
        [r#""a""#, r#""\u0061""#],
        [r#""b""#, r#""b""#],
        [r#""\"""#, r#""\u0022""#],
        [r#""\\""#, r#""\u005c""#],
        [r#""\\\":""#, r#""\\\u0022:""#],
        [r#""😀""#, r#""\ud83d\ude00""#],
    ];
    const SCALARS: &str = "null true false 0 -0 1 1.0 -7 2.5 1e2 1E-3 18446744073709551615 \
        18446744073709551616 -9223372036854775808 -9223372036854775809";
    let kind = random.u8(if depth == 0 { 0..2 } else { 0..5 });
    let (mut parts, mut keys, mut repeats) = (Vec::new(), Vec::new(), false);
    for _ in 0..if kind < 2 { 0 } else { random.usize(0..4) } {
        let (text, inner_repeats) = random_text(random, depth - 1);
        let key = random.usize(..STRINGS.len());
        repeats |= inner_repeats || (kind > 2 && keys.contains(&key));
        keys.push(key);
        let key = STRINGS[key][random.usize(..2)];
        parts.push(if kind > 2 { format!("{key} :{text}") } else { text });
    }
    let text = match kind {
        0 => random.choice(Vec::from_iter(SCALARS.split_whitespace())).unwrap().to_owned(),
        1 => random.choice(STRINGS.as_flattened()).unwrap().to_string(),
        2 => format!("[{}]", parts.join(", ")),
        _ => format!("{{{}}}", parts.join(",\n")),
    };
    (text, repeats)
}

#[test]
fn the_text_is_judged_and_hashed_as_its_tree_would_be() {
    let schemas = [
        json!({ "type": "object", "required": ["a"], "additionalProperties": { "type": "integer" } }),
        json!({ "items": { "minimum": 1, "maxLength": 1 }, "uniqueItems": true, "minItems": 1 }),
        json!({ "enum": [1, "\"", [], { "a": 0 }, 100] }),
        json!({ "propertyNames": { "pattern": "^[a\"😀]$" }, "additionalProperties": { "$ref": "#" } }),
    ]
    .map(|source| (jsonschema::validator_for(&source).unwrap(), Schema::new(source).unwrap()));
    let mut random = fastrand::Rng::with_seed(9);
    let (mut refused, mut fitted) = (0, 0);
    for _ in 0..5000 {
        let (text, repeats) = random_text(&mut random, 3);
        let parsed = Json::parse(&text);
        assert_eq!(parsed.is_err(), repeats, "{text}");
        let Ok(json) = parsed else {
            refused += 1;
            continue;
        };
        let mut tree: Value = serde_json::from_str(&text).unwrap();
        assert_eq!((json.value(), &json.field("a")), (&tree, &tree["a"]), "{text}");
        assert_eq!(json.is_object(), tree.is_object());
        for (of_trees, schema) in &schemas {
            let fits = schema.check(&json, ErrorClass::InputSchema).is_ok();
            assert_eq!(fits, of_trees.is_valid(&tree), "{text} under {schema:?}");
            fitted += usize::from(fits);
        }
        let mut spelling = Vec::new();
        json.write_canonical(&mut spelling);
        tree.sort_all_objects();
        assert_eq!(String::from_utf8(spelling).unwrap(), tree.to_string());
    }
    assert!(refused > 100 && fitted > 100, "{refused} refused, {fitted} fitted");
}

#[test]
fn a_text_of_many_values_is_judged_and_read_like_any_other() {
    let huge = "9".repeat(400);
    let with = |last: &str| {
        format!(r#"{{"rows": [{}{last}], "n": {huge}}}"#, r#"{"a":0},"#.repeat(70_000))
    };
    let json = Json::parse(with("{}")).unwrap();
    assert_eq!((json.field_text("n"), json.field_text("a")), (Some(&*huge), None));
    let schema = neuron_core::Schema::new(
        serde_json::json!({"properties": {"rows": {"items": {"required": ["a"]}}}}),
    );
    let misfit = schema.unwrap().check(&json, neuron_core::ErrorClass::InputSchema).unwrap_err();
    assert!(misfit.message.contains("`/rows/70000`"), "{misfit}");
    for (last, cause) in [
        (r#"{"b":1,"\u0062":2}"#, "twice"),
        (r#"{"a":1,"b":1,"b":2}"#, "twice"),
        ("{", "invalid JSON"),
    ] {
        assert!(Json::parse(with(last)).unwrap_err().message.contains(cause), "{last}");
    }
}
