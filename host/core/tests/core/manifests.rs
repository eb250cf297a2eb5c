use std::time::Duration;

use neuron_core::{Error, ErrorClass, Manifest, QuotaSpec, Schema, yaml};
use serde_json::{Value, json};

use crate::MINIMAL;

fn with(extra: &str) -> Result<Manifest, Error> {
    Manifest::parse(format!("{MINIMAL}{extra}").as_bytes())
}

#[test]
fn defaults_are_those_documented() {
    let quotas = with("").unwrap().quotas;
    assert_eq!(
        (quotas.wall_time, quotas.cpu_time),
        (Duration::from_secs(20), Duration::from_secs(10))
    );
    assert_eq!(
        (quotas.ram_bytes, quotas.output_bytes, quotas.write_bytes),
        (256 << 20, 512 << 10, 256 << 20)
    );
    assert_eq!((quotas.fuel, quotas.max_invocations_per_hour), (None, None));
}

#[test]
fn a_manifest_reads_alike_however_it_was_saved() {
    let text = format!(
        "{MINIMAL}capabilities:\n  - fs-read:~/città\ntags: [no, y]\ncreated_by: |\n  two\n  lines\n"
    );
    let read = |bytes: &[u8]| serde_json::to_value(Manifest::parse(bytes).unwrap()).unwrap();
    let clean = read(text.as_bytes());
    assert_eq!(
        (&clean["capabilities"], &clean["tags"]),
        (&json!(["fs-read:~/città"]), &json!(["no", "y"]))
    );
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(read(windows.as_bytes()), clean);
    assert_eq!(read(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), clean);
    assert_eq!(read(format!("---\n{}", text.replace("fs-read:", "fs-read: ")).as_bytes()), clean);
}

#[test]
fn empty_sections_are_absent() {
    let manifest = with("capabilities:\n  # none\nquotas:\nmay_call:\ntags:\n").unwrap();
    assert!(manifest.capabilities.is_empty() && manifest.may_call.is_empty());
}

#[test]
fn a_fault_names_its_line_and_cause() {
    for (extra, line, cause) in [
        ("capabilites: []\n", 6, "did you mean `capabilities`"),
        ("quotas:\n  walltime_s: 1\n", 7, "did you mean `wall_time_s`"),
        ("quotas: { ram_mb: -1 }\n", 6, "above zero"),
        ("capabilities:\n  - kv\n  - shell:ls\n", 8, "unknown capability `shell:ls`"),
        ("capabilities:\n  - http:https://example.com/\n", 7, "a scheme or a path"),
        ("may_call: [../up]\n", 6, "not a valid name"),
        ("entry: os:system\n", 6, "does not name a function"),
        ("purpose: again\n", 6, "duplicate"),
    ] {
        let error = with(extra).unwrap_err();
        assert_eq!(error.class, ErrorClass::Manifest);
        assert!(
            error.message.starts_with(&format!("manifest.yaml:{line}:"))
                && error.message.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_fault_that_is_hard_to_see_is_named() {
    for (extra, cause) in [
        ("quotas: { ram_mb: 64MB }\n", "a number, with no quotes or unit, in `quotas: {"),
        ("quotas: { fuel: 1.5 }\n", "a whole number"),
        ("quotas: 64\n", "`key: value` pairs in `quotas: 64`"),
        ("quotas:\n  ram_mb:\u{a0}64\n", "no-break space"),
        ("may_call: echo\n", "a list"),
    ] {
        let error = with(extra).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
    assert!(Manifest::parse(b"\n").unwrap_err().message.ends_with("the file is empty"));
}

#[test]
fn required_fields_are_checked() {
    for (from, to, cause) in [
        ("name: sample", "name: fs-read", "reserved"),
        ("name: sample", "name: Sample", "not a valid name"),
        ("1.0.0", "1.0", "semantic version"),
        ("purpose: A sample.", "purpose: ' '", "purpose"),
        ("type: object", "type: string", "is an object"),
        ("output_schema: {}", "output_schema: { type: thing }", "invalid schema"),
    ] {
        let error = Manifest::parse(MINIMAL.replace(from, to).as_bytes()).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
    let latin1 = Manifest::parse(b"name: sample\npurpose: citt\xe0\n").unwrap_err();
    assert!(latin1.message.contains("line 2 is not valid UTF-8"), "{latin1}");
}

#[test]
fn yaml_that_expands_or_nests_without_bound_is_refused() {
    let mut aliases = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        aliases +=
            &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 8].join(", "));
    }
    for text in [aliases, "[".repeat(10_000), " ".repeat(yaml::MAX_BYTES + 1)] {
        assert!(yaml::parse::<Value>("x.yaml", text.as_bytes(), ErrorClass::Manifest).is_err());
    }
}

#[test]
fn a_ceiling_refuses_what_is_written_and_lowers_what_is_not() {
    let ceilings = QuotaSpec { ram_mb: Some(64.0), fuel: Some(1000), ..QuotaSpec::default() };
    let greedy = with("quotas: { ram_mb: 65 }\n").unwrap();
    assert!(
        greedy.written_quotas.check_ceilings(&ceilings).unwrap_err().message.contains("ram_mb: 65")
    );
    let silent = with("quotas: { wall_time_s: 0.25 }\n").unwrap();
    silent.written_quotas.check_ceilings(&ceilings).unwrap();
    let quotas = silent.quotas.capped(&ceilings);
    assert_eq!(
        (quotas.ram_bytes, quotas.fuel, quotas.wall_time),
        (64 << 20, Some(1000), Duration::from_millis(250))
    );
}

#[test]
fn schemas_assert_formats_and_reach_for_nothing() {
    let schema = Schema::new(json!({"properties": {"at": {"format": "date-time"}}})).unwrap();
    schema.check(&json!({"at": "2026-01-01T00:00:00Z"}).into(), ErrorClass::InputSchema).unwrap();
    let error =
        schema.check(&json!({"at": "x".repeat(9999)}).into(), ErrorClass::InputSchema).unwrap_err();
    assert!(
        error.message.contains("`/at`")
            && error.message.contains("date-time")
            && error.message.len() < 300,
        "{error}"
    );

    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("other.json"), "{}").unwrap();
    assert!(
        Schema::new(json!({"$ref": format!("file://{}/other.json", dir.path().display())}))
            .is_err()
    );
    assert!(Schema::new(json!({"pattern": r"(a+)+\1"})).is_err());
}

#[test]
fn a_schema_that_refers_to_itself_cannot_exhaust_the_stack() {
    let cycle = json!({"$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"allOf": [{"$ref": "#/$defs/a"}]}}, "$ref": "#/$defs/a", "type": "object"});
    let verdict = Schema::new(cycle)
        .and_then(|schema| schema.check(&json!(1).into(), ErrorClass::InputSchema));
    assert!(verdict.is_err());
}

fn with_input(schema: &str) -> Manifest {
    Manifest::parse(MINIMAL.replace("{ type: object }", schema).as_bytes()).unwrap()
}

#[test]
fn scalars_in_a_schema_are_those_of_yaml_1_2() {
    let manifest = with_input(
        "\n  # città\n  properties:\n    010: { enum: [010, -007, 00, 2027_01, 0b1, 0x1F, -0x1, '010', 1.0, 0] }\n    \
         n: { type: integer, maximum: 1_000, default: 1_0 }\ntags: [007, 2027_01]\nquotas: { fuel: 1_000 }",
    );
    assert_eq!(
        manifest.input_schema.source()["properties"].to_string(),
        r#"{"010":{"enum":[10,-7,0,"2027_01","0b1",31,"-0x1","010",1.0,0]},"n":{"type":"integer","maximum":1000,"default":10}}"#
    );
    assert_eq!(manifest.tags, ["007", "2027_01"]);
    assert_eq!(manifest.quotas.fuel, Some(1000));
}

#[test]
fn a_declared_dialect_is_used() {
    let dialect = |name: &str, rest: &str| {
        with_input(&format!("{{ $schema: 'http://json-schema.org/{name}/schema#', {rest} }}"))
            .input_schema
    };
    let misfit = |schema: &Schema, value: Value| {
        schema.check(&value.into(), ErrorClass::InputSchema).unwrap_err().message
    };
    let pair = dialect(
        "draft-07",
        "properties: { a: { items: [{ type: string }], additionalItems: false } }",
    );
    pair.check_dialect().unwrap();
    pair.check(&json!({"a": ["x"]}).into(), ErrorClass::InputSchema).unwrap();
    assert!(misfit(&pair, json!({"a": [1]})).contains("`/a/0`"));
    assert!(misfit(&pair, json!({"a": ["x", 2]})).contains("`/a/1`"));
    let above = dialect("draft-04", "properties: { n: { minimum: 0, exclusiveMinimum: true } }");
    assert!(misfit(&above, json!({"n": 0})).contains("`/n`"));

    // These still load, as 2020-12, so that an installed neuron keeps working.
    let mixed = dialect("draft-04", "properties: { n: { exclusiveMinimum: 0 } }");
    assert!(misfit(&mixed, json!({"n": 0})).contains("`/n`"));
    assert!(mixed.check_dialect().unwrap_err().message.contains("invalid schema"));
    let unknown = dialect("draft-03", "type: object").check_dialect().unwrap_err();
    assert!(unknown.message.contains("not a known dialect"), "{unknown}");
}
