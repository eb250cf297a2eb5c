//! The code of a neuron or a script, as its approver reads it.

use neuron_core::{BODY_WASM, Bundle, FIXTURES, Language, Manifest, ScriptSpec, text};
use serde_json::{Map, Value, json};

/// The name under which a script's declarations are listed among its files. No file can have it.
const DECLARED: &str = "(declared)";

/// The text of every file of a neuron but its fixtures, by name.
pub(crate) fn of_neuron(bundle: &Bundle) -> Value {
    let files = bundle.files().iter();
    let files = files.filter(|(name, _)| name.split('/').next() != Some(FIXTURES));
    Map::from_iter(files.map(|(name, bytes)| (name.clone(), shown_file(name, bytes).into()))).into()
}

/// What a script declares, and the text of each of its files.
pub(crate) fn of_script(bundle: &Bundle, script: &ScriptSpec, manifest: &Manifest) -> Value {
    let mut declared = Vec::from_iter(manifest.capabilities.iter().map(ToString::to_string));
    declared.extend(manifest.may_call.iter().map(|name| format!("tool:{name}")));
    let quotas = json!(manifest.written_quotas);
    let quotas = quotas.as_object().into_iter().flatten().filter(|(_, amount)| !amount.is_null());
    declared.extend(quotas.map(|(name, amount)| format!("{name} = {amount}")));

    if let Ok(Some(lock)) = bundle.lock() {
        declared.extend(lock.wheels.iter().map(|it| format!("package {it}, sha256 {}", it.sha256)));
    }

    let mut shown = Map::new();
    if !declared.is_empty() {
        shown.insert(DECLARED.to_owned(), declared.join("\n").into());
    }
    let main_file = Language::named(&script.language).ok().map(|it| it.main_file);
    // The script goes by its own name, unless that would hide something else.
    let is_free = bundle.file(&script.file_name).is_none() && script.file_name != DECLARED;
    for (name, bytes) in bundle.sources() {
        let label = if main_file == Some(name) && is_free { &script.file_name } else { name };
        shown.insert(label.to_owned(), shown_file(name, bytes).into());
    }
    shown.into()
}

fn shown_file(name: &str, bytes: &[u8]) -> String {
    if name == BODY_WASM {
        return format!("({} bytes)", bytes.len());
    }
    text::source(bytes).into_owned()
}
