//! Messages in three languages.

use neuron_policy::Language::{English, Italian, Turkish};
use neuron_policy::*;

use crate::support::*;

#[test]
fn every_prompt_is_translated() {
    assert_eq!(PROMPTS.faults(), [""; 0]);
    assert_eq!(ANSWERS.faults(), [""; 0]);
    let all = [
        "fs-read:/a",
        "fs-write:/a",
        "http:a",
        "http-write:a",
        "secret:a",
        "kv",
        "install:a",
        "tool:a",
        "flow:fs-read:/a -> http:a",
    ];
    for effect in effects(&all) {
        assert!(!describe(Turkish, &effect).starts_with("effect."), "{effect}");
    }
}

#[test]
fn a_missing_message_falls_back_to_english_then_italian() {
    let area = Catalogue::new("a: en\nb: en", "a: it\nb: it\nc: it", "a: tr");
    assert_eq!(
        ["a", "b", "c", "d"].map(|key| area.text(Turkish, key, &[])),
        ["tr", "en", "it", "d"]
    );
    assert_eq!(area.templates(Turkish), [("a", "tr"), ("b", "en"), ("c", "it")].into());
    assert_eq!(area.faults(), ["en: `c` is missing", "tr: `b` is missing", "tr: `c` is missing"]);
}

#[test]
fn values_stay_text() {
    let area = Catalogue::new("m: '{a} and {b}'", "m: '{a}'", "");
    let text = area.text(English, "m", &[("a", "{b}"), ("b", "x\u{202e}\n")]);
    assert_eq!(text, r"{b} and x\u{202e}\n");
    assert!(area.faults().contains(&"it: `m` has other placeholders".to_owned()));
}

#[test]
fn only_a_plain_yes_or_no_is_an_answer() {
    for (language, typed, answer) in [
        (English, " Yes!\n", Some(true)),
        (English, "n", Some(false)),
        (English, "", None),
        (English, "yes but not that", None),
        (English, "s", None),
        (Italian, "SÌ", Some(true)),
        (Italian, "y", Some(true)),
        (Turkish, "Evet", Some(true)),
        (Turkish, "HAYIR", Some(false)),
    ] {
        assert_eq!(read_answer(language, typed), answer, "{typed}");
    }
}
