//! `neuron exec`.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{assert_holds, column, fed, text};
use crate::harness::World;

const APPEND: &str = "with open('notes/tally', 'a') as f:\n    f.write('more\\n')\nprint('done')\n";

/// A world with `~/job.py`, and a file for it to change.
fn with_script(source: impl AsRef<[u8]>) -> World {
    let world = World::new();
    world.write("home/job.py", source);
    world.write("home/notes/tally", "first\n");
    world
}

#[track_caller]
fn proposal(world: &World, arguments: &[&str]) -> String {
    let (status, asked) = world.json(arguments);
    assert_eq!(status, 4, "{asked}");
    asked["proposal"]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_script_runs_as_main_in_the_callers_directory() {
    let world = with_script(
        "import asyncio, os, sys\nimport helper\nawait asyncio.sleep(0)\n\
         print(__name__, sys.argv, end='\\r\\n\\n')\nsys.stderr.write('careful')\nctx.log('noted')\n\
         {'cwd': os.getcwd(), 'big': helper.BIG}\n",
    );
    world.write("home/helper.py", "BIG = 2 ** 80\n");
    let printed = "__main__ ['job.py', '-3', '--json']\r\n\n";
    let output = world.cli(&["exec", "job.py", "-3", "--json", "--", "--json"]);
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    let value = &result["value"];
    assert_eq!(
        (&value["stdout"], &value["stderr"]),
        (&json!(printed), &json!("careful")),
        "{result}"
    );
    assert_eq!(value["result"]["cwd"], json!(world.path("home")));
    assert_holds(text(&output.stdout), &["1208925819614629174706176"]);
    assert_eq!(column(&result["logs"], "message"), ["noted"]);

    let plain = world.cli(&["exec", "job.py", "-3", "--", "--json"]);
    assert_eq!((text(&plain.stdout), plain.status.code()), (printed.to_owned(), Some(0)));
    assert_holds(text(&plain.stderr), &["careful", "[info] noted"]);
}

#[test]
fn an_exception_or_an_exit_status_fails_the_call_and_keeps_what_was_printed() {
    for (ending, cause) in [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "status 3"),
        ("import os; os._exit(4)", "status 4"),
        ("import requests", "No module named 'requests'"),
    ] {
        let world =
            with_script(format!("{APPEND}{ending}\n").replace("'done'", "'done', flush=True"));
        let output = world.cli(&["exec", "job.py", "--allow", "fs-write:notes"]);
        assert_eq!(
            (text(&output.stdout), output.status.code()),
            ("done\n".into(), Some(1)),
            "{output:?}"
        );
        assert_holds(text(&output.stderr), &["error[neuron]", cause]);
        assert_eq!(world.tally(), "first\n");
    }
    let world = with_script("print('never')\nx = = 1\n");
    let (status, result) = world.json(&["exec", "job.py"]);
    assert_eq!((status, column(&result["logs"], "level")), (1, vec!["stderr"]), "{result}");
    assert_holds(
        result["logs"][0]["message"].as_str().unwrap(),
        &["\"job.py\", line 2", "SyntaxError"],
    );
    let ended =
        with_script("print('a')\nraise SystemExit\nprint('b')").succeeds(&["exec", "job.py"]);
    assert_eq!(ended["value"], json!({ "stdout": "a\n", "stderr": "", "result": null }));
}

#[test]
fn a_refusal_names_what_to_add() {
    let notes =
        |world: &World, kind| format!("`{kind}:{}`", world.path("home/notes/tally").display());
    for (source, kind) in [("open('notes/tally')", "fs-read"), (APPEND, "fs-write")] {
        let world = with_script(source);
        let error = world.fails(&["exec", "job.py"], 3, "capability");
        let hint =
            error["hint"].as_str().unwrap().replace('~', world.path("home").to_str().unwrap());
        assert_holds(hint, &[&notes(&world, kind), "--capability"]);
    }
    for (source, status, class, wanted) in [
        (
            "await ctx.http('GET', 'https://example.test/')",
            3,
            "capability",
            "`http:example.test` with `--capability`",
        ),
        ("ctx.secret('token')", 3, "capability", "`secret:token` with `--capability`"),
        ("await ctx.kv.get('a')", 3, "capability", "`kv` with `--capability`"),
        ("await ctx.call('echo')", 3, "undeclared_synapse", "`tool:echo` with `--capability`"),
        ("while True: print('x' * 999)", 5, "output", "--quota max_stdout_kb=N"),
    ] {
        let error = with_script(source).fails(&["exec", "job.py"], status, class);
        assert_holds(&error["hint"], &[wanted]);
    }
}

#[test]
fn a_change_is_shown_approved_later_journalled_and_undone() {
    let world = with_script(APPEND);
    let command =
        ["exec", "job.py", "--capability", "fs-read:notes", "--capability", "fs-write:notes"];
    let tried = world.succeeds(&[&command[..], &["--dry-run", "--autonomy", "full"]].concat());
    assert_holds(&tried["changes"], &["+more"]);

    let to_run = proposal(&world, &command);
    assert_holds(world.shows(&["approvals", "show", &to_run]), &["job.py", "f.write('more\\n')"]);
    // What was shown is what runs.
    world.write("home/job.py", "print('another')");
    let to_commit = proposal(&world, &["approvals", "approve", &to_run]);
    assert_holds(world.shows(&["approvals", "show", &to_commit]), &["+more", "f.write('more\\n')"]);
    assert_eq!(world.tally(), "first\n");
    let result = world.succeeds(&["approvals", "approve", &to_commit]);
    assert_eq!(
        (&result["value"]["stdout"], world.tally()),
        (&json!("done\n"), "first\nmore\n".into())
    );

    let rows = world.succeeds(&["journal", "_script"]);
    let sha256 = "6150807bd28f03fd596e639fc3929f465e6bee3853318085c3e650d7825d1b8d";
    assert_eq!(
        (&rows[0]["digest"], &rows[0]["outcome"]),
        (&json!(sha256), &json!("success")),
        "{rows}"
    );
    world.succeeds(&["undo", result["invocation_id"].as_str().unwrap()]);
    assert_eq!(world.tally(), "first\n");
}

#[test]
fn allow_declares_and_says_yes_but_opens_no_forbidden_path() {
    let world = with_script(APPEND);
    world.fails(&["exec", "job.py", "--allow", "fs-write"], 3, "capability");
    world.fails(
        &["exec", "job.py", "--allow", "fs-write:notes", "--autonomy", "read_only"],
        3,
        "policy",
    );
    world.fails(&["exec", "job.py", "--allow", "fs-read:~/.ssh"], 3, "forbidden");
    assert_eq!(world.shows(&["exec", "job.py", "--allow", "fs-write:notes/*"]), "done\n");
    assert_eq!(world.tally(), "first\nmore\n");
}

#[test]
fn a_recorded_script_replays_without_its_file_or_its_data() {
    let world = with_script("import random\nprint(open('notes/tally').read(), random.random())");
    let result = world.succeeds(&["exec", "job.py", "--allow", "fs-read:notes", "--record"]);
    std::fs::remove_file(world.path("home/job.py")).unwrap();
    world.write("home/notes/tally", "changed\n");
    let id = result["invocation_id"].as_str().unwrap();
    let replay = world.succeeds(&["replay", id]);
    assert_eq!((&replay["value"], &replay["same_result"]), (&result["value"], &json!(true)));
    world.fails(&["replay", id, "--as-test"], 2, "usage");
}

#[test]
fn scripts_share_neither_kv_nor_grants() {
    let count = "n = await ctx.kv.get('n', 0) + 1\nawait ctx.kv.set('n', n)\nn\n";
    let world = with_script(count);
    world.write("home/other.py", format!("# Another script.\n{count}"));
    let run = |file, sender| {
        world.succeeds(&["exec", file, "--capability", "kv", "--sender", sender])["value"]["result"]
            .take()
    };
    let counts =
        [run("job.py", "ada"), run("job.py", "ada"), run("other.py", "ada"), run("job.py", "bob")];
    assert_eq!(counts, [1, 2, 1, 1]);

    let reading = |file| ["exec", file, "--capability", "kv", "--capability", "fs-read:notes"];
    let (first, second) =
        (proposal(&world, &reading("job.py")), proposal(&world, &reading("other.py")));
    world.succeeds(&["approvals", "approve", &first, "--always"]);
    world.succeeds(&reading("job.py"));
    assert_eq!(column(&world.succeeds(&["approvals", "list"]), "id"), [second]);
    proposal(&world, &reading("other.py"));
}

#[test]
fn a_script_means_the_same_however_it_was_saved() {
    let clean = "#!/usr/bin/env python3\n# /// script\n# [tool.neuron]\n# capabilities = ['kv']\n# ///\n\
                 await ctx.kv.get('a', '''é\n''')\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let declared = clean.replacen('\n', "\n# -*- coding: latin-1 -*-\n", 1);
    let latin1: Vec<u8> = declared.chars().map(|character| character as u8).collect();
    let world = World::new();
    for saved in
        [clean.into(), clean.replace('\n', "\r").into(), windows.into_bytes(), utf16, latin1]
    {
        let output = fed(world.command(&["exec", "-", "--json"]), &saved);
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(result["value"]["result"], "é\n", "{result}");
    }
    let disguised = with_script("# coding: utf-7\n# +AAo-print('hidden')\n");
    assert_holds(disguised.fails(&["exec", "job.py"], 1, "neuron"), &["could hide code"]);
}

#[test]
fn a_module_is_utf8_or_has_one_byte_for_each_character() {
    let world = with_script(
        "for n in range(99):\n    try: __import__(f'pack.m{n}'); print('ran')\n    \
         except SyntaxError as error: print('could hide code' in error.msg)\n    \
         except ImportError: break\nimport pack\n",
    );
    let refused = "shift_jis cp932 gbk gb18030 big5 johab cp949 euc_jp iso2022_jp hz utf-7 \
                   unicode_escape raw_unicode_escape idna punycode cp037 mac_arabic";
    let accepted = "utf-8 ascii latin-1 cp1252 koi8-r cp437";
    let mut expected = String::new();
    for (encodings, outcome) in [(refused, "True\n"), (accepted, "ran\n")] {
        for encoding in encodings.split(' ') {
            let file = format!("home/pack/m{}.py", expected.lines().count());
            world.write(&file, format!("# coding: {encoding}\n"));
            expected += outcome;
        }
    }
    assert_eq!(world.shows(&["exec", "job.py"]), expected);

    let world = with_script("import hiding");
    world.write("home/hiding.py", "# coding: shift_jis\nx='ぁ\\';print(3)#'\n");
    assert_holds(world.fails(&["exec", "job.py"], 1, "neuron"), &["`shift_jis`", "as UTF-8"]);
}

#[test]
fn a_missing_file_names_the_one_that_looks_the_same() {
    for (source, near) in [
        ("open('notes/1 PM.png')", Some("1\\u{202f}PM.png")),
        ("os.rename('notes/1 PM.png', 'notes/b')", Some("1\\u{202f}PM.png")),
        ("os.chdir('notes'); os.stat('../notes/1 PM.png')", Some("1\\u{202f}PM.png")),
        ("pathlib.Path('notes/caf\\xe9').read_text()", Some("cafe\\u{301}")),
        ("os.path.exists('notes/1 PM.png'); open('notes/other')", None),
    ] {
        let world = with_script(format!("import os, pathlib\n{source}"));
        world.write("home/notes/1\u{202f}PM.png", "");
        world.write("home/notes/cafe\u{301}", "");
        let arguments = ["exec", "job.py", "--allow", "fs-read:notes", "--allow", "fs-write:notes"];
        let error = world.fails(&arguments, 1, "neuron");
        let hint = error["hint"].as_str().unwrap_or_default();
        assert!(near.map_or(hint.is_empty(), |near| hint.contains(near)), "{source}: {error}");
    }
}

#[test]
fn a_module_that_was_not_read_with_the_script_says_why() {
    for (source, why) in [
        ("import importlib; importlib.import_module('util')", "`import util`"),
        ("import link", "symbolic link"),
    ] {
        let world = with_script(source);
        let module = world.write("home/util.py", "");
        std::os::unix::fs::symlink(module, world.path("home/link.py")).unwrap();
        assert_holds(&world.fails(&["exec", "job.py"], 1, "neuron")["hint"], &[why]);
    }
}

#[test]
fn standard_input_reaches_a_script_and_a_silent_pipe_does_not_hang_it() {
    let world = with_script("import sys\nprint(sum(map(int, sys.stdin)))");
    assert_eq!(text(&fed(world.command(&["exec", "job.py"]), b"1\n2\n").stdout), "3\n");

    let mut silent = world.command(&["exec", "job.py"]);
    let mut child = silent.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_holds(text(&output.stderr), &["--stdin"]);
}

#[test]
fn quotas_come_from_the_header_and_the_flags_within_the_ceilings() {
    let world = with_script(
        "# /// script\n# [tool.neuron.quotas]\n# wall_time_s = 0.2\n# ///\nimport time\ntime.sleep(0.4)\n",
    );
    world.fails(&["exec", "job.py"], 5, "wall_time");
    world.succeeds(&["exec", "job.py", "--quota", "wall_time_s=60"]);
    assert_holds(
        world.fails(&["exec", "job.py", "--quota", "wall_time_s=601"], 2, "manifest"),
        &["ceiling"],
    );
    assert_holds(
        world.fails(&["exec", "job.py", "--quota", "walltime=1"], 2, "usage"),
        &["wall_time_s"],
    );
}

#[test]
fn what_cannot_run_is_refused_with_its_cause() {
    let world = with_script("# /// script\n# dependencies = ['./rich']\n# ///\n");
    assert_holds(world.fails(&["exec", "job.py"], 2, "manifest"), &["`./rich`", "no URL, path"]);
    world.fails(&["exec", "absent.py"], 2, "not_found");
    world.write("home/job.js", "import os");
    assert_holds(
        world.fails(&["exec", "job.js", "--lang", "ruby"], 2, "usage"),
        &["not supported"],
    );
    world.succeeds(&["exec", "job.js", "--lang", "python"]);

    world.policy("writing_rules: strict\n");
    let error = world.fails(&["exec", "job.js", "--lang", "python"], 2, "manifest");
    assert_holds(error, &["job.js:1:", "`os`", "strict"]);
}

#[test]
fn a_long_print_arrives_whole() {
    let world = with_script("print('x' * 300_000)");
    assert_eq!(world.shows(&["exec", "job.py"]).len(), 300_001);
}
