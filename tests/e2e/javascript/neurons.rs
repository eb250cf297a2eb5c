//! Installed neurons with a `body.js` or a `body.ts`, and the tools that an agent has for them.

use neuron_host::{CallOptions, ErrorClass, Role};
use serde_json::json;

use crate::harness::{World, bundle, class, manifest, value};

const PASSES: &[u8] = b"- { name: runs, input: {}, expect: { value: null } }\n";

#[test]
fn a_new_neuron_passes_its_test_and_runs_with_its_modules() {
    let world = World::new();
    for language in ["js", "ts"] {
        let name = format!("count-{language}");
        assert!(world.cli(&["new", &name, "--lang", language]).status.success());
        assert!(world.read(&format!("home/{name}/typings/neuron.d.ts")).is_some());
        let body = format!("home/{name}/body.{language}");
        world.write(&format!("home/{name}/lib/count.{language}"), world.read(&body).unwrap());
        world.write(&format!("home/{name}/unused.test.js"), "import 'vitest';");
        world.write(&body, "export { run } from './lib/count.js';");
        let (status, installed) = world.json(&["install", &name]);
        assert_eq!(status, 0, "{installed:#}");
        let (_, result) = world.json(&["invoke", &name, "--input", r#"{"text": "a b"}"#]);
        assert_eq!(result["value"], json!({ "words": 2 }), "{result:#}");
    }
}

#[tokio::test]
async fn a_body_that_cannot_run_or_fails_its_test_is_not_installed() {
    let world = World::new();
    for (body, class, wanted) in [
        ("\nexport function run( {", ErrorClass::Manifest, "body.js:2: "),
        ("\n\nimport 'zod';", ErrorClass::Manifest, "body.js:3: cannot import `zod`"),
        ("export const other = 1;", ErrorClass::BirthTest, "does not export `run`"),
        (
            "export function run() {\n  throw new Error('no');\n}",
            ErrorClass::BirthTest,
            "body.js:2",
        ),
    ] {
        let manifest = manifest("broken", "");
        let files = [("manifest.yaml", manifest.as_bytes()), ("body.js", body.as_bytes())];
        let neuron = bundle(&[files[0], files[1], ("birth.yaml", PASSES)]);
        let error = world.operator().install(neuron).await.unwrap_err();
        assert!(error.class == class && error.message.contains(wanted), "{error:?}");
    }
}

#[tokio::test]
async fn ctx_keeps_values_logs_and_calls_and_nothing_else_lasts() {
    let world = World::new();
    let body = "let calls = 0;
        export async function run(ctx, { step }) {
          if (!step) return;
          await ctx.kv.set('sum', (await ctx.kv.get('sum', 0)) + step);
          ctx.log.warning('step %d', step);
          const [good, bad] = await Promise.all([{}, { step: 1 }].map((it) => ctx.call('inner', it)));
          setTimeout(() => {}, 1e6);
          return [++calls, await ctx.kv.get('sum'), good.ok, bad.error, ctx.quotaRemaining().ram_mb > 0];
        }";
    let inner = "exports.run = (ctx, { step }) => { if (step) throw 'no' }";
    for (name, extra, body) in
        [("inner", "", inner), ("outer", "capabilities: [kv]\nmay_call: [inner]", body)]
    {
        let manifest = manifest(name, extra);
        let files = [("manifest.yaml", manifest.as_bytes()), ("body.js", body.as_bytes())];
        let neuron = bundle(&[files[0], files[1], ("birth.yaml", PASSES)]);
        world.operator().install(neuron).await.unwrap();
    }
    for sum in [2, 4] {
        let result = world.host().invoke("outer", json!({ "step": 2 })).await;
        assert_eq!(result.logs[0].message, "step 2");
        assert_eq!(value(result), json!([1, sum, true, "neuron: Uncaught 'no'", true]));
    }
}

#[tokio::test]
async fn an_agent_runs_typescript_and_creates_a_neuron_that_is_tested_on_canned_replies() {
    let world = World::new();
    let agent = world.token("ada", Role::Agent).await;
    let call = async |tool: &str, arguments: serde_json::Value| {
        agent.call_fixed(tool, arguments.into(), CallOptions::default()).await
    };
    let code = "console.log('hi'); [1, 2].map((n: number) => n * 2)";
    let result = call("run_code", json!({ "code": code, "language": "ts" })).await;
    assert_eq!(value(result), json!({ "stdout": "hi\n", "stderr": "", "result": [2, 4] }));
    let kept = call("run_code", json!({ "code": "1", "language": "js", "keep": true })).await;
    assert_eq!(class(&kept), ErrorClass::Usage);

    let source = "import { writeFile } from 'node:fs/promises';
        export async function run(ctx: unknown, { path }: { path: string }) {
          await writeFile(path, (await (await fetch('https://api.example.com/a')).json()).name);
        }";
    let tests = json!([{
        "name": "saves the name",
        "input": { "path": "name.txt" },
        "http": { "https://api.example.com/a": { "json": { "name": "Ada" } } },
        "expect": { "value": null, "files": { "name.txt": "Ada" } },
    }]);
    let manifest = manifest("saver", "capabilities: ['fs-write:$path', 'http:api.example.com']");
    let arguments =
        json!({ "manifest": manifest, "language": "ts", "source": source, "tests": tests });
    let created = call("create_neuron", arguments).await;
    assert!(created.error.is_none(), "{created:?}");
}
