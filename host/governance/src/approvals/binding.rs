//! What exactly an approval covers.

use neuron_core::Key;
use neuron_policy::{Call, Reached, Stage};
use serde_json::{Value, json};

/// A keyed hash of all that the person said yes to: the stage, the sender and their level, every
/// reachable version with its real paths and hosts, and the input.
pub(super) fn of(call: &Call<'_>, key: &Key) -> [u8; 32] {
    let stage = match call.stage {
        Stage::Run => json!("run"),
        Stage::Nested => json!("nested"),
        Stage::Commit(paths) => {
            json!({ "commit": sorted(paths.iter().map(|path| format!("{path:?}"))) })
        }
        Stage::Install { capabilities, may_call, name_is_new } => {
            json!({ "install": [capabilities, may_call, name_is_new] })
        }
    };
    let callees = sorted(call.callees.iter().map(|callee| party(callee).to_string()));
    let terms = json!([stage, call.sender, call.autonomy, party(&call.target), callees]);
    key.mac("approval binding", format!("{terms}{}", call.input.value()).as_bytes())
}

fn party(reached: &Reached<'_>) -> Value {
    // `Debug`, unlike `Display`, tells apart paths that are not UTF-8.
    let effects = reached.needs.iter().map(|need| match need.effect.path() {
        Some(path) => format!("{}:{path:?}", need.effect.class()),
        None => need.effect.to_string(),
    });
    json!([reached.name, reached.digest(), reached.tool(), sorted(effects)])
}

fn sorted(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items
}
