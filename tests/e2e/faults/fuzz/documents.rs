//! What a neuron's author writes.

use std::fs;
use std::path::Path;

use neuron_core::{Capability, HostPattern};
use neuron_host::{ErrorClass, Json, Manifest};
use serde_json::json;

use super::fuzz;
use crate::harness::{bundle, manifest};

/// That file of each example neuron.
fn examples(file: &str) -> Vec<Vec<u8>> {
    let neurons = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../neurons"));
    let mut found: Vec<_> = (neurons.unwrap())
        .filter_map(|entry| fs::read(entry.unwrap().path().join(file)).ok())
        .collect();
    found.sort();
    found
}

#[test]
fn mutated_manifests_are_read_or_refused() {
    let mut corpus = examples("manifest.yaml");
    let quotas = "quotas: { wall_time_s: 1.5, cpu_time_s: 2, fuel: 3, ram_mb: 4, max_stdout_kb: 5, \
                  max_write_mb: 6, max_invocations_per_hour: 7 }";
    corpus.push(manifest("limits", quotas).into_bytes());
    fuzz(400, &corpus, |bytes| match Manifest::parse(bytes) {
        Ok(manifest) => {
            let _ =
                manifest.input_schema.check(&json!({ "path": 1 }).into(), ErrorClass::InputSchema);
            drop((manifest.warnings(), manifest.quotas.spec()));
            true
        }
        Err(error) => {
            assert_eq!(error.class, ErrorClass::Manifest, "{error}");
            false
        }
    });
}

#[test]
fn mutated_birth_tests_are_read_or_refused() {
    let manifest = manifest("tested", "");
    fuzz(400, &examples("birth.yaml"), |bytes| {
        let bundle = bundle(&[
            ("manifest.yaml", manifest.as_bytes()),
            ("body.py", b""),
            ("fixtures/sample.jsonl", b"{}"),
            ("birth.yaml", bytes),
        ]);
        bundle.birth_tests().is_ok()
    });
}

#[test]
fn capabilities_read_back_as_they_print() {
    let corpus = [
        "fs-read:~/logs/2024",
        "fs-write:$target",
        "fs-read:/var/../tmp/./x",
        "http:*.example.com:8443",
        "http-write:[::1]:80",
        "secret:token_1",
        "kv",
    ];
    fuzz(3000, &corpus, |bytes| {
        let Ok(capability) = String::from_utf8_lossy(bytes).parse::<Capability>() else {
            return false;
        };
        assert_eq!(capability.to_string().parse::<Capability>().unwrap(), capability);
        true
    });
}

#[test]
fn host_patterns_read_back_and_match_no_stranger() {
    let corpus =
        ["api.example.com", "*.example.com:8443", "127.0.0.1:80", "[::1]", "bücher.example"];
    fuzz(3000, &corpus, |bytes| {
        let Ok(pattern) = String::from_utf8_lossy(bytes).parse::<HostPattern>() else {
            return false;
        };
        assert_eq!(pattern.to_string().parse::<HostPattern>().unwrap(), pattern);
        let port = pattern.port().unwrap_or(443);
        assert!(pattern.covers(&pattern) && !pattern.matches("stranger.test", port, 443));
        assert_eq!(pattern.matches(pattern.host(), port, 443), !pattern.is_wildcard());
        true
    });
}

#[test]
fn json_keeps_its_value_through_its_text_and_its_canonical_form() {
    let corpus = [
        r#"{"b": [1, 2.50, -3e2, {"c": null}], "a": "x\n\u00e9\ud83d\ude00", "": true}"#,
        "[\n  123456789012345678901234567890,\n  0.1,\n  \"\\\"\"\n]",
    ];
    let canonical = |json: &Json| {
        let mut bytes = Vec::new();
        json.write_canonical(&mut bytes);
        bytes
    };
    fuzz(3000, &corpus, |bytes| {
        let Ok(json) = Json::from_bytes(bytes) else { return false };
        assert_eq!(Json::parse(json.text()).unwrap().value(), json.value());
        assert_eq!(canonical(&Json::from_bytes(&canonical(&json)).unwrap()), canonical(&json));
        true
    });
}
