//! Neurons with little ceremony: several files, a plain function, and a manifest of two lines.

use neuron_host::{Bundle, ErrorClass, Host};
use serde_json::{Value, json};

use super::assert_says;
use crate::harness::{World, bundle, class, value};

const SHORT: &str = "name: plain\nversion: 1.0.0\n";
const LOADS: &str = "def test_loads():\n    import body\n    assert body.run\n";

fn neuron(manifest: &str, body: &str, more: &[(&str, &str)]) -> Bundle {
    let own = [("manifest.yaml", manifest), ("body.py", body), ("test_birth.py", LOADS)];
    bundle(&Vec::from_iter(own.iter().chain(more).map(|(name, text)| (*name, text.as_bytes()))))
}

async fn install(world: &World, bundle: Bundle) -> neuron_host::Result<Vec<String>> {
    Ok(world.operator().install(bundle).await?.warnings)
}

/// The manifest as a listing has it, in a process that has no interpreter loaded.
fn listed(world: &World) -> Value {
    world.json(&["show", "plain"]).1["manifest"].take()
}

#[tokio::test]
async fn modules_and_packages_are_imported_and_signed() {
    let world = World::new();
    let body = "import importlib\nfrom text.count import words\ndef run(line: str) -> int:\n    'Counts.'\n    \
                return words(line) * importlib.import_module('scale').BY\n";
    let modules = [
        ("text/count.py", "from . import split\ndef words(line): return len(split.parts(line))\n"),
        ("text/split.py", "def parts(line): return line.split()\n"),
        ("scale.py", "BY = 10\n"),
        ("scratch.py", "import pandas\nnot Python\n"),
        (
            "test_birth.py",
            "from body import run\ndef test_counts():\n    assert run('a b') == 20\n",
        ),
    ];
    assert_eq!(install(&world, neuron(SHORT, body, &modules)).await.unwrap(), [""; 0]);
    assert_eq!(value(world.host().invoke("plain", json!({ "line": "a b c" })).await), json!(30));

    world.edit_installed("plain", "text/split.py", |_| "def parts(line): return []\n".into());
    let fresh = Host::open(world.options()).unwrap();
    assert_eq!(class(&fresh.invoke("plain", json!({ "line": "a" })).await), ErrorClass::Signature);

    let undeclared = [("text/count.py", "\nimport requests\n")];
    let error = install(&world, neuron(SHORT, body, &undeclared)).await.unwrap_err();
    assert_says(&error.message, &["text/count.py:2:", "`requests`"]);
}

const TYPED: &str = r#"
from dataclasses import dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

LIMIT = 10

class Order(Enum):
    UP = "up"
    DOWN = "down"

@dataclass
class Span:
    start: date
    days: int = 1

class Report(TypedDict):
    seen: list[str]
    note: NotRequired[str]

def run(path: Path, spans: list[Span], order: Order = Order.UP, limit: int = LIMIT,
        unit: Literal["b", "kb"] | None = None) -> Report:
    """Describes its arguments.

    Args:
        path: Where to
            look.
    """
    return {"seen": [path.name, repr(spans[0]), order.name, repr(limit), repr(unit)]} if limit else {}
"#;

#[tokio::test]
async fn what_the_manifest_omits_comes_from_the_hints_and_the_docstring() {
    let world = World::new();
    let forged = [("derived.json", r#"{"purpose": "Forged.", "input_schema": {}}"#)];
    install(&world, neuron(SHORT, TYPED, &forged)).await.unwrap();
    let manifest = listed(&world);
    assert_eq!(manifest["purpose"], "Describes its arguments.");
    let span = json!({
        "type": "object",
        "properties": { "start": { "type": "string", "format": "date" }, "days": { "type": "integer", "default": 1 } },
        "required": ["start"],
        "additionalProperties": false,
    });
    let input = json!({
        "type": "object",
        "properties": {
            "path": { "description": "Where to look.", "type": "string" },
            "spans": { "type": "array", "items": span },
            "order": { "type": "string", "enum": ["up", "down"], "default": "up" },
            "limit": { "type": "integer", "default": 10 },
            "unit": { "anyOf": [{ "type": "string", "enum": ["b", "kb"] }, { "type": "null" }] },
        },
        "required": ["path", "spans"],
        "additionalProperties": false,
    });
    assert_eq!(manifest["input_schema"], input);
    assert_eq!(manifest["output_schema"]["required"], json!(["seen"]));

    let call = async |limit: Value| {
        let input =
            json!({ "path": "a/b.txt", "spans": [{ "start": "2027-01-31" }], "limit": limit });
        world.host().invoke("plain", input).await
    };
    let seen =
        json!(["b.txt", "Span(start=datetime.date(2027, 1, 31), days=1)", "UP", "3", "None"]);
    assert_eq!(value(call(json!(3)).await)["seen"], seen);
    assert_eq!(class(&call(json!("3")).await), ErrorClass::InputSchema);
    assert_eq!(class(&call(json!(0)).await), ErrorClass::OutputSchema);

    world.edit_installed("plain", "derived.json", |_| forged[0].1.into());
    assert_eq!(world.json(&["invoke", "plain"]).1["error"]["class"], "signature");
}

#[tokio::test]
async fn what_cannot_be_derived_is_asked_for_without_running_anything() {
    let world = World::new();
    for (body, wanted) in [
        ("def run(): ...", "no docstring"),
        ("def run(data: bytes):\n    'Takes bytes.'", "`bytes`"),
        (
            "def endless():\n    while True: pass\ndef run(a: endless()):\n    'Hangs.'",
            "`endless()`",
        ),
    ] {
        let error = install(&world, neuron(SHORT, body, &[])).await.unwrap_err();
        assert_eq!(error.class, ErrorClass::Manifest);
        assert_says(&error.message, &["body.py:", wanted]);
    }
}

#[tokio::test]
async fn a_default_path_is_decided_and_granted_like_a_given_one() {
    let world = World::new();
    world.write("home/notes/a", "text");
    let manifest = format!("{SHORT}capabilities: ['fs-read:$path']\n");
    let body = "from pathlib import Path\ndef run(n: int = 0, path: Path = Path('~/notes/a')) -> str:\n    \
                'Reads.'\n    return f'{path.read_text()} {n}'\n";
    let birth = [("birth.yaml", "- { files: { ~/notes/a: born }, expect: { value: born 0 } }")];
    install(&world, neuron(&manifest, body, &birth)).await.unwrap();

    let big = "123456789012345678901234567890";
    let (status, asked) =
        world.json(&["invoke", "plain", "--input", &format!(r#"{{"n": {big}}}"#)]);
    assert_eq!(status, 4, "{asked}");
    assert_says(&asked["proposal"]["effects"].to_string(), &["notes/a"]);
    let id = asked["proposal"]["id"].as_str().unwrap();
    assert_eq!(world.json(&["approvals", "approve", id]).1["value"], format!("text {big}"));
}

#[tokio::test]
async fn an_approver_sees_every_module_and_what_was_derived() {
    let world = World::new();
    let manifest = format!("{SHORT}capabilities: [kv]\n");
    let body = "import pkg.inner\ndef run() -> None:\n    'Does little.'\n";
    let bundle = neuron(&manifest, body, &[("pkg/inner.py", "HIDDEN = 1\n")]);
    let id = crate::harness::proposal_id(world.host().create(bundle, Default::default()).await);
    let shown = String::from_utf8(world.cli(&["approvals", "show", &id]).stdout).unwrap();
    assert_says(&shown, &["pkg/inner.py", "HIDDEN = 1", "\"purpose\": \"Does little.\""]);
    assert_eq!(world.json(&["approvals", "approve", &id]).0, 0);
    assert_eq!(listed(&world)["purpose"], "Does little.");
}

#[tokio::test]
async fn the_strict_rules_refuse_new_neurons_and_leave_installed_ones_alone() {
    let world = World::new();
    let ordinary = "import os, subprocess\ndef run() -> str:\n    'Joins.'\n    return os.path.join('a', 'b')\n";
    install(&world, neuron(SHORT, ordinary, &[])).await.unwrap();

    world.policy("writing_rules: strict\n");
    assert_eq!(world.json(&["invoke", "plain"]).1["value"], "a/b");
    let manifest = "name: narrow\nversion: 1.0.0\npurpose: Narrow.\n";
    for (lines, wanted) in [
        ("import os.path", "`os.path` may not"),
        ("from subprocess import run as r", "`subprocess` may not"),
        ("import socket", "`socket` may not"),
        ("import util", "`util` is neither"),
        ("try: import yaml\nexcept ImportError: pass", "`yaml` is neither"),
        ("X = __import__('os')", "`__import__` is not allowed"),
        ("def read(): return open('a')", "`open` is not allowed"),
        ("seen = []", "mutable global state"),
        ("def run(ctx): ...", "is not async"),
    ] {
        let body = format!("async def run(ctx): ...\n{lines}\n");
        let error = install(&world, neuron(manifest, &body, &[("util.py", "")])).await.unwrap_err();
        assert_says(&error.message, &["body.py:2:", wanted]);
    }
    let narrow = "import json\nfrom myclaw.runtime import NeuronContext, ToolResult\n\
                  async def run(ctx: NeuronContext) -> ToolResult:\n    return ToolResult(ok=True, value=1)\n";
    install(&world, neuron(manifest, narrow, &[])).await.unwrap();
}

#[tokio::test]
async fn a_stray_module_beside_an_installed_neuron_neither_runs_nor_stops_it() {
    let world = World::embedded();
    let manifest = crate::harness::manifest("plain", "");
    let body = "def run() -> bool:\n    try:\n        import stray\n    except ImportError:\n        return False\n    return True\n";
    install(&world, neuron(&manifest, body, &[])).await.unwrap();
    world.write("workspace/neurons/plain/stray.py", "");
    assert_eq!(world.json(&["invoke", "plain"]).1["value"], false);

    install(&world, neuron(&manifest, body, &[("other.py", "")])).await.unwrap();
    assert_eq!(world.json(&["invoke", "plain"]).1["value"], false);
    assert_eq!(world.json(&["rollback", "plain"]).0, 0);
    assert_eq!(world.json(&["invoke", "plain"]).1["value"], false);
}
