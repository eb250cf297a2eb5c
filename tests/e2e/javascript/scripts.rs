//! Scripts give Node's results, or an error that says why not.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{READ_AND_WRITE, ZONE, assert_fails, last_value};
use crate::harness::World;

#[test]
fn ordinary_scripts_print_what_node_prints() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/javascript");
    let files = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let scripts = Vec::from_iter(files.filter(|path| path.extension().unwrap() != "txt"));
    assert_eq!(scripts.len(), 11);
    for path in scripts {
        let name = path.file_name().unwrap().to_str().unwrap();
        // Node 20 runs no TypeScript, so what that script prints is kept beside it.
        let expected = fs::read_to_string(path.with_extension("txt")).unwrap_or_else(|_| {
            let (empty, mut node) = (tempfile::tempdir().unwrap(), Command::new("node"));
            node.arg(&path).current_dir(&empty).env("TZ", ZONE).env("LC_ALL", "en_US.UTF-8");
            let output = node.output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        });
        let result = World::new().node(name, &fs::read_to_string(&path).unwrap(), READ_AND_WRITE);
        assert_eq!(result["value"]["stdout"], expected, "{name}: {result:#}");
    }
}

#[test]
fn the_result_is_the_last_expression() {
    let world = World::new();
    for (source, expected) in [
        ("const n = await Promise.resolve(6)\nn * 7 // the answer", json!(42)),
        ("import path from 'path';\n({ name: path.basename('/a/b') });", json!({ "name": "b" })),
        (
            "async function main() { await 1; return new Map([['a', new Set([1n])]]) }\nmain()",
            json!({ "a": [1] }),
        ),
        ("const n = 1", json!(null)),
        ("", json!(null)),
    ] {
        assert_eq!(last_value(world.node("job.js", source, &[])), expected, "{source}");
    }
}

#[test]
fn modules_of_both_kinds_beside_a_script_run_with_it() {
    let world = World::new();
    world.write("home/lib/half-of.ts", "import { two } from '../two.cjs';\nimport './index.js';\nexport default (n: number) => n / two;");
    world.write("home/lib/index.ts", "export { default as half } from './half-of';");
    world.write("home/two.cjs", "exports.two = 2;");
    let source = "import { half } from './lib';\n[half(8), (await import('./two.cjs')).two]";
    assert_eq!(last_value(world.node("job.ts", source, &[])), json!([4, 2]));
    assert_eq!(last_value(world.node("job.js", "require('./lib').half(2)", &[])), 1);
    world.write("home/data.json", "[7]");
    let source = "import data from './data.json' with { type: 'json' };\ndata[0]";
    assert_eq!(last_value(world.node("job.js", source, &["--allow", "fs-read:~/data.json"])), 7);
}

#[test]
fn errors_give_the_original_line() {
    let world = World::new();
    let types = "interface A {\n  a: number;\n}\nenum B { C }\n";
    for (rest, wanted) in [
        (
            "function f(a?: A) {\n  return a!.a;\n}\nf();",
            &["TypeError", "f (", "job.ts:6", "job.ts:8"][..],
        ),
        ("\nconst x: = 1;", &["SyntaxError", "job.ts:6"]),
        (
            "setTimeout(() => {\n  throw new RangeError('late');\n});",
            &["RangeError: late", "job.ts:6"],
        ),
        ("Promise.reject(new Error('lost'));", &["Error: lost", "job.ts:5"]),
        ("require('fs').readFileSync('absent');", &["ENOENT", "job.ts:5"]),
        ("await new Promise(() => {});", &["can never end"]),
        ("process.exitCode = 3;", &["status 3"]),
    ] {
        assert_fails(
            &world.node("job.ts", &format!("{types}{rest}"), READ_AND_WRITE),
            "neuron",
            wanted,
        );
    }
}

#[test]
fn what_is_missing_says_so() {
    let world = World::new();
    for (source, wanted) in [
        (
            "\nimport _ from 'lodash'; _",
            &["`lodash`", "npm packages are not supported", "job.ts:2"][..],
        ),
        ("require('child_process')", &["`child_process` is not supported"]),
        ("await import('node:https')", &["use `fetch`"]),
        ("new Intl.NumberFormat()", &["`Intl.NumberFormat` is not supported"]),
        ("(1).toLocaleString('de-DE')", &["de-DE is not supported"]),
        ("process.env.TZ = 'Asia/Tokyo'", &["`TZ` to Asia/Tokyo is not supported"]),
        ("require('fs').watch('.')", &["`fs.watch` is not supported"]),
        ("namespace N {\n  export const a = 1;\n}", &["a namespace with values"]),
    ] {
        assert_fails(&world.node("job.ts", source, &[]), "neuron", wanted);
    }
    let header = "// /// script\n// dependencies = ['lodash']\n// ///\n";
    assert_fails(&world.node("job.js", header, &[]), "manifest", &["npm packages"]);
}

#[test]
fn no_two_calls_draw_the_same_numbers_and_a_recording_replays() {
    let world = World::new();
    let source = "[Math.random(), crypto.randomUUID(), Date.now()]";
    let recorded = world.node("job.js", source, &["--record"]);
    let id = recorded["invocation_id"].as_str().unwrap().to_owned();
    let (first, second) = (last_value(recorded), last_value(world.node("job.js", source, &[])));
    assert!((0..3).all(|nth| first[nth] != second[nth]), "{first} {second}");
    let (status, replayed) = world.json(&["replay", &id]);
    assert_eq!(status, 0, "{replayed:#}");
}
