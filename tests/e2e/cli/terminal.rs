//! Prompts and colours, on a pseudo-terminal.

use std::process::Command;

use serde_json::json;

use super::{append, assert_holds, column, text};
use crate::harness::World;

const QUESTION: &str = "/N]";
const CTRL_C: &str = "\u{3}";
const CTRL_D: &str = "\u{4}";

/// `inner` at a terminal, where each of `typed` is typed at a question.
fn at_terminal(inner: &Command, typed: &[&str]) -> Command {
    let mut command = Command::new("python3");
    command.args(["-I", "-c", include_str!("terminal.py"), QUESTION, &json!(typed).to_string()]);
    command.arg(inner.get_program()).args(inner.get_args());
    command.current_dir(inner.get_current_dir().unwrap());
    command.envs(inner.get_envs().map(|(name, value)| (name, value.unwrap())));
    command.env("TERM", "xterm").env("NO_COLOR", "1").env_remove("CLICOLOR_FORCE");
    command
}

/// The exit status, and all that the terminal showed.
fn converse(world: &World, arguments: &[&str], typed: &[&str]) -> (i32, String) {
    let output = at_terminal(&world.command(arguments), typed).output().unwrap();
    assert_eq!(text(&output.stderr), "");
    (output.status.code().unwrap(), text(&output.stdout))
}

fn scribble(world: &World, command: &str, typed: &[&str]) -> (i32, String) {
    converse(world, &[command, "scribe", "--input", &append()], typed)
}

#[test]
fn a_write_is_asked_with_its_diff_until_the_answer_is_clear() {
    let world = World::new();
    world.install_scribe();
    for command in ["invoke", "run"] {
        let (status, shown) = scribble(&world, command, &["perhaps\n", "y\n"]);
        assert_eq!((status, shown.matches(QUESTION).count()), (0, 2), "{shown}");
        assert_holds(shown, &["Approval needed", "+more", "[1] Allow", "[d] Show everything"]);
    }
    assert_eq!(world.tally(), "first\nmore\nmore\n");
    assert_eq!(world.succeeds(&["approvals", "grants"]), json!([]));
}

#[test]
fn anything_but_a_yes_leaves_nothing_changed_or_pending() {
    let world = World::new();
    world.install_scribe();
    for (command, typed, status, class) in [
        ("invoke", "n\n", 3, "approval"),
        ("invoke", "\n", 3, "approval"),
        ("invoke", CTRL_D, 3, "approval"),
        ("invoke", CTRL_C, 1, "cancelled"),
        ("run", "n\n", 3, "approval"),
        ("run", CTRL_C, 1, "cancelled"),
    ] {
        let (exited, shown) = scribble(&world, command, &[typed]);
        assert_eq!(exited, status, "{command} {typed:?}: {shown}");
        assert_holds(shown, &[&format!("error[{class}]")]);
        assert_eq!(world.succeeds(&["approvals", "list"]), json!([]));
    }
    assert_eq!(world.tally(), "first\n");
}

#[test]
fn lasting_answers_are_remembered() {
    let world = World::new();
    world.install_scribe();
    for (typed, expires) in [("t\n", true), ("A\n", false)] {
        assert_eq!(scribble(&world, "invoke", &[typed]).0, 0);
        assert_eq!(scribble(&world, "invoke", &[]).0, 0);
        let grants = world.succeeds(&["approvals", "grants"]);
        assert_eq!(grants[0]["expires_at"].is_string(), expires);
        world.succeeds(&["approvals", "revoke", column(&grants, "id")[0]]);
    }
    let (status, shown) = scribble(&world, "invoke", &["m\n", "1\n"]);
    assert_holds(shown, &["[x] Never: owner is denied"]);
    let grants = world.succeeds(&["approvals", "grants"]);
    assert_eq!((status, column(&grants, "id").len()), (0, 1));
    world.succeeds(&["approvals", "revoke", column(&grants, "id")[0]]);
    assert_eq!(scribble(&world, "invoke", &["x\n"]).0, 3);
    assert_holds(scribble(&world, "invoke", &[]).1, &["error[policy]", "revoke-never"]);
}

#[test]
fn a_masked_value_is_opened_or_confirmed_by_a_word() {
    let world = World::new();
    world.write("home/job.py", "print('it ran')\n");
    let command = ["exec", "--capability", "fs-read:notes", "job.py", "--", "--password=hunter2"];
    for (typed, status, is_opened) in [
        (&["y\ny\n", "n\n"][..], 3, false),
        (&["y\nunseen\n"], 0, false),
        (&["d\n", "y\n"], 0, true),
    ] {
        let (exited, shown) = converse(&world, &command, typed);
        assert_eq!((exited, shown.contains("hunter2")), (status, is_opened), "{shown}");
    }
}

#[test]
fn the_prompt_speaks_the_instances_language() {
    let world = World::new();
    world.install_scribe();
    world.policy("language: it");
    let (status, shown) = scribble(&world, "invoke", &["sì\n"]);
    assert_holds(shown, &["Serve un'approvazione", "Estesi", "Altre risposte"]);
    assert_eq!((status, world.tally()), (0, "first\nmore\n".into()));
}

#[test]
fn the_key_is_rotated_only_after_a_yes() {
    let world = World::embedded();
    world.install_echo();
    let key = || std::fs::read(world.path("config/neuron-host/neuron.key")).unwrap();
    let old = key();
    assert_holds(world.fails(&["rotate-key"], 2, "usage"), &["--yes"]);
    assert_eq!((converse(&world, &["rotate-key"], &["\n"]).0, key()), (1, old.clone()));

    assert_eq!(converse(&world, &["rotate-key"], &["y\n"]).0, 0);
    assert_ne!(key(), old);
    assert_eq!(world.succeeds(&["rotate-key", "--yes"])["resigned"], 1);
    world.succeeds(&["invoke", "echo"]);
}

#[test]
fn colour_is_for_a_terminal_that_wants_it() {
    let world = World::new();
    let arguments = ["invoke", "gone"];
    let coloured = at_terminal(&world.command(&arguments), &[]).env_remove("NO_COLOR").output();
    assert_holds(text(&coloured.unwrap().stdout), &["\u{1b}[31m"]);
    assert!(!converse(&world, &arguments, &[]).1.contains('\u{1b}'));
    assert!(!world.cli(&arguments).stderr.contains(&0x1b));
}

#[test]
fn a_table_fits_the_terminal_but_never_splits_an_id() {
    let world = World::new();
    world.install_echo();
    let called = world.succeeds(&["invoke", "echo"]);
    let listed = converse(&world, &["list"], &[]).1;
    assert!(listed.lines().count() > 2 && listed.lines().all(|line| line.len() <= 60), "{listed}");
    let journal = converse(&world, &["journal", "echo"], &[]).1;
    assert_holds(journal, &[called["trace_id"].as_str().unwrap()]);
}

#[test]
fn json_at_a_terminal_hides_nothing() {
    let world = World::new();
    world.install_echo();
    let input = json!({ "text": "\u{202e}\u{9b}" });
    let (_, shown) =
        converse(&world, &["invoke", "echo", "--json", "--input", &input.to_string()], &[]);
    assert_holds(&shown, &[r"\u202e\u009b"]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&shown).unwrap()["value"], input);
}

#[test]
fn a_script_is_asked_about_and_cannot_control_the_terminal() {
    let world = World::new();
    world.write("home/job.py", "open('out', 'w').write('new')\nprint('\\x1b[2Jdone')\n");
    let (status, shown) =
        converse(&world, &["exec", "job.py", "--capability", "fs-write:out"], &["y\n"]);
    assert_eq!((status, world.read("home/out").as_deref()), (0, Some("new")), "{shown}");
    assert_holds(&shown, &["+new", "open('out', 'w')", "\\u{1b}[2Jdone", "invocation"]);
    assert!(!shown.contains("\u{1b}[2J"), "{shown}");
}
