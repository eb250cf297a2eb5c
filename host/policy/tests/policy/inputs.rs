//! Rules and previews read an input's text, and must see what a parser sees.

use fastrand::Rng;
use neuron_core::Json;
use neuron_policy::*;
use serde_json::{Value, json};

use crate::support::*;

fn random_value(rng: &mut Rng, depth: u32) -> Value {
    const TEXTS: [&str; 7] = ["", "a", "x\"]", "\\", "\\\"", "é,:{", "needle"];
    let text = |rng: &mut Rng| TEXTS[rng.usize(..TEXTS.len())].to_owned();
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => Value::Null,
        1 => json!(rng.i32(..)),
        2 | 3 => text(rng).into(),
        4 | 5 => (0..rng.u8(..4)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (text(rng), random_value(rng, depth - 1))).collect(),
    }
}

fn holds_needle(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_needle),
        Value::Object(fields) => fields.values().any(holds_needle),
        scalar => scalar == "needle",
    }
}

#[test]
fn the_text_is_read_as_a_parser_reads_it() {
    let policy = policy("rules: [{ match: { args: { top: needle } }, effect: deny }]");
    let mut rng = Rng::with_seed(7);
    for _ in 0..2000 {
        let value = json!({ "other": random_value(&mut rng, 3), "top": random_value(&mut rng, 3) });
        let text = if rng.bool() { format!("{value:#}") } else { value.to_string() };
        let input = Json::parse(text.replace("needle", r"n\u0065edle")).unwrap();
        assert_eq!(preview(&input), value);
        assert_eq!(display_input(input.text(), true), (value.to_string(), 0));
        let decision = Case { input, ..Case::needing(&[]) }.ask(&policy, Policy::decide);
        assert_eq!(decision.verdict == Verdict::Deny, holds_needle(&value["top"]), "{value}");
    }
}
