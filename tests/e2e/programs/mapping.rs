//! From the input to a command line, and from the ending to a result.

use neuron_artifacts::PROBE;
use neuron_host::ErrorClass;
use serde_json::json;

use super::{COMPONENT, MODULE, PLAIN, both_kinds, run, stdout, tool, world_with};
use crate::harness::{World, class, value};

#[tokio::test]
async fn an_inputs_text_stays_one_argument_and_never_becomes_an_option() {
    let mapping = "capabilities: ['fs-read:$path']\nprogram:\n  args: [args, $$1, \
        { if: flag, then: -v }, [-e, $words], -x$text, $path, '--', $last]";
    for wasm in both_kinds() {
        let world = world_with(wasm, mapping).await;
        let input = json!({
            "flag": true, "words": ["a b; 'c'", "$last", 7], "text": "-é", "path": "-p", "last": "--help",
        });
        let wanted = [
            "$1", "-v", "-e", "a b; 'c'", "-e", "$last", "-e", "7", "-x-é", "./-p", "--", "--help",
        ];
        assert_eq!(stdout(run(&world, input).await), format!("{wanted:?}"));
        assert_eq!(stdout(run(&world, json!({ "flag": false })).await), r#"["$1", "--"]"#);
        for input in [
            json!({ "words": ["a", "--pre=x"] }),
            json!({ "words": -1 }),
            json!({ "text": "" }),
            json!({ "last": "a\0b" }),
            json!({ "last": "a".repeat(1 << 20) }),
            json!({ "last": vec![""; 70_000] }),
        ] {
            assert_eq!(class(&run(&world, input).await), ErrorClass::InputSchema);
        }
    }
}

#[tokio::test]
async fn standard_input_and_variables_go_in_and_output_comes_back_in_each_format() {
    for wasm in both_kinds() {
        let mapping = "program: { args: [$words], stdin: $text, env: { LANG: x-$last } }";
        let world = world_with(wasm, mapping).await;
        let text = "é\n".repeat(50_000);
        for words in [json!("cat"), json!(["cat", "/dev/stdin"])] {
            let result = value(run(&world, json!({ "words": words, "text": text })).await);
            assert!(result == json!({ "stdout": text, "stderr": "", "exit_status": 0 }));
        }
        let input = json!({ "words": ["env", "LANG"], "last": "y" });
        assert_eq!(stdout(run(&world, input).await), "x-y");
    }
    let world = world_with(&MODULE, "program: { args: [cat], stdin: $text, stdout: json }").await;
    assert_eq!(value(run(&world, json!({ "text": { "a": [1] } })).await), json!({ "a": [1] }));
    assert_eq!(class(&run(&world, json!({ "text": "oops" })).await), ErrorClass::OutputSchema);
    let world = world_with(&MODULE, "program: { args: [cat], stdin: $text, stdout: base64 }").await;
    assert_eq!(stdout(run(&world, json!({ "text": "hi" })).await), "aGk=");
}

#[tokio::test]
async fn output_that_is_not_text_gets_a_warning() {
    let world = world_with(&MODULE, PLAIN).await;
    let result = run(&world, json!({ "words": "latin-1" })).await;
    assert!(result.logs[0].message.contains("`stdout: base64`"), "{result:?}");
    assert_eq!(stdout(result), "caf\u{fffd}");
    assert!(run(&world, json!({ "words": ["args", "\u{fffd}"] })).await.logs.is_empty());
}

#[tokio::test]
async fn only_a_listed_exit_status_succeeds() {
    let exit = |status: &str| json!({ "words": ["exit", status] });
    let world = world_with(&MODULE, "program: { args: [$words], success: [0, 3] }").await;
    let wanted = json!({ "stdout": "", "stderr": "giving up\n", "exit_status": 3 });
    assert_eq!(value(run(&world, exit("3")).await), wanted);
    assert_eq!(class(&run(&world, exit("256")).await), ErrorClass::Neuron);
    let error = run(&world, exit("2")).await.error.unwrap();
    assert_eq!(error.message, "the program exited with status 2\ngiving up");

    let world = world_with(&COMPONENT, PLAIN).await;
    assert_eq!(value(run(&world, exit("0")).await)["exit_status"], 0);
    assert_eq!(class(&run(&world, exit("1")).await), ErrorClass::Neuron);
}

#[tokio::test]
async fn a_program_that_does_not_fit_its_manifest_is_refused_with_the_cause() {
    let world = World::new();
    let cases: [(&[u8], _, _); 9] = [
        (&MODULE, "", "needs `program`"),
        (&COMPONENT, "", "needs `program`"),
        (PROBE.wasm, PLAIN, "not a `wasi:cli`"),
        (b"\0asm\x01\0\0\0", PLAIN, "`_start`"),
        (&MODULE[..1000], PLAIN, "not a WASI preview-1 program"),
        (&MODULE, "program: { args: [$wrods] }", "does not list `wrods`"),
        (&MODULE, "program: { args: [$path/x] }", "must come last"),
        (&MODULE, "program: { args: [[$path, $last]] }", "only one field"),
        (&MODULE, "program: { secrets: { KEY: token } }", "`secret:token`"),
    ];
    for (wasm, extra, cause) in cases {
        let error = world.operator().install(tool(wasm, extra)).await.unwrap_err();
        assert_eq!(error.class, ErrorClass::Manifest, "{error:?}");
        assert!(format!("{error:?}").contains(cause), "{cause}: {error:?}");
    }
}
