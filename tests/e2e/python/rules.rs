//! The writing rules, and sources as people save them.

use neuron_host::{Bundle, ErrorClass};
use serde_json::json;

use super::{assert_says, python_bundle, running};
use crate::harness::{World, bundle, manifest, value};

async fn refusal(world: &World, bundle: Bundle) -> String {
    let error = world.operator().install(bundle).await.unwrap_err();
    assert_eq!(error.class, ErrorClass::Manifest, "{error}");
    format!("{error:#}")
}

fn with_tests(body: &str, tests: &str) -> Bundle {
    let manifest = manifest("tested", "");
    let files = [("manifest.yaml", &*manifest), ("body.py", body), ("test_birth.py", tests)];
    bundle(&files.map(|(name, text)| (name, text.as_bytes())))
}

#[tokio::test]
async fn a_broken_rule_is_refused_with_its_line_and_repair() {
    let world = World::new();
    for (lines, wanted) in [
        ("import requests", ["body.py:2:", "`requests`", "# dependencies = [\"requests\"]"]),
        ("import tkinter", ["body.py:2:", "`tkinter`", "does not exist"]),
        ("import helper", ["body.py:2:", "`helper`", "put `helper.py` beside"]),
        ("import jsn", ["body.py:2:", "`jsn`", "did you mean `json`?"]),
        ("from neuron import ToolResults", ["body.py:2:", "has no", "`ToolResult`?"]),
        ("from . import helper", ["body.py:2:", "relative", "by its name"]),
        ("ctx.kv.set('a', 1)", ["body.py:2:", "never awaited", "await ctx.kv.set"]),
        ("if not ctx.exists('a'): pass", ["body.py:2:", "never awaited", "await ctx.exists"]),
        ("yield 1", ["body.py:1:", "yields", "return them"]),
        ("pass\nx = = 1", ["body.py:3:", "syntax error", "`x = = 1`"]),
    ] {
        let bundle = python_bundle(&manifest("ruled", ""), running(lines));
        assert_says(&refusal(&world, bundle).await, &wanted);
    }
    assert!(!world.host().registry().is_installed("ruled").unwrap());
}

#[tokio::test]
async fn the_entry_function_must_fit_the_schema() {
    let world = World::new();
    let schema = "{ type: object, allOf: [{ required: [a] }], properties: { a: {}, b: {} } }";
    let manifest = manifest("fitted", "entry: body:main").replacen("{ type: object }", schema, 1);
    for (body, wanted) in [
        ("async def run(ctx, a, b=1): ...", ["no function `main`", "def main"]),
        ("def main(c, a, b=1): ...", ["needs `c`", "rename"]),
        ("async def main(ctx, a): ...", ["has `b`", "`b=None`"]),
        ("async def main(ctx, a, b): ...", ["needs `b`", "give `b` a default"]),
        ("async def main(ctx, *, c, **rest): ...", ["needs `c`", "rename"]),
    ] {
        assert_says(&refusal(&world, python_bundle(&manifest, body)).await, &wanted);
    }
    let fitting = python_bundle(&manifest, "async def main(ctx, a, b=2): return a + b\nrun = main");
    world.operator().install(fitting).await.unwrap();
    assert_eq!(value(world.host().invoke("fitted", json!({"a": 1})).await), json!(3));
}

#[tokio::test]
async fn advice_does_not_stop_an_install() {
    let body = "import os, sys\ntry: import lzma\nexcept ImportError: pass\nseen = []\nUNITS = {'k': 1}\n\
                async def run(ctx): return os.path.join('a', 'b')\nBIG = sys.maxsize\n";
    let bundle = python_bundle(&manifest("advised", ""), body);
    let report = World::new().operator().install(bundle).await.unwrap();
    assert_eq!(report.warnings.len(), 3, "{:?}", report.warnings);
    assert_says(&report.warnings[0], &["body.py:4:", "`seen` is mutable"]);
    assert_says(&report.warnings[1], &["body.py:6:", "no annotation for `ctx`"]);
    assert_says(&report.warnings[2], &["body.py:7:", "`math.inf`"]);
}

#[tokio::test]
async fn checking_runs_none_of_the_neuron() {
    let body = format!("while True: pass\nimport requests\n{}", running("pass"));
    let bundle = python_bundle(&manifest("endless", ""), body);
    assert_says(&refusal(&World::new(), bundle).await, &["body.py:2:", "`requests`"]);
}

#[tokio::test]
async fn a_source_means_the_same_however_it_was_saved() {
    let world = World::new();
    let clean = "async def run(ctx):\n    return '''é\n'''\n";
    let crlf = clean.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = clean.chars().map(|character| character as u8).collect();
    let declared = [b"# -*- coding: latin-1 -*-\n", &latin1[..]].concat();
    for saved in [format!("\u{feff}{crlf}").into_bytes(), utf16, declared] {
        world.python("saved", "", saved).await;
        assert_eq!(value(world.host().invoke("saved", json!({})).await), json!("é\n"));
    }
    let undeclared = python_bundle(&manifest("saved", ""), latin1);
    assert_says(&refusal(&world, undeclared).await, &["body.py:2:", "UTF-8"]);
}

#[tokio::test]
async fn a_test_that_would_never_run_is_refused() {
    let world = World::new();
    for (tests, wanted) in [
        ("def test_a(): ...\ndef test_a(): ...", ["test_birth.py:2:", "two tests"]),
        ("class TestIt:\n  def test_a(self): ...", ["test_birth.py:1:", "never run"]),
        ("def test_a():\n  yield", ["test_birth.py:1:", "never run"]),
        ("def test_a(ctx, tmp_path): ...", ["test_birth.py:1:", "more than the context"]),
    ] {
        assert_says(&refusal(&world, with_tests(&running("pass"), tests)).await, &wanted);
    }
}

#[tokio::test]
async fn a_failed_assertion_shows_where_the_values_differ() {
    let tests = "from body import run\nasync def test_it(ctx):\n    \
                 assert ctx and await run(ctx) == {'a': [1, 3]}\n";
    let bundle = with_tests(&running("return {'a': [1, 2]}"), tests);
    let error = World::new().operator().install(bundle).await.unwrap_err();
    assert_eq!(error.class, ErrorClass::BirthTest);
    assert_says(&error.message, &["test_it", "at ['a'][1]: 2 != 3", "\"test_birth.py\", line 3"]);
}
