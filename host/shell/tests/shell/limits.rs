//! Malformed, huge and mutated commands end in an answer.

use fastrand::Rng;
use neuron_core::ErrorClass;
use neuron_shell::{Hazard, MAX_COMMAND_BYTES, MAX_NESTING};

use crate::{destructive, everyday, forbidden_paths, script, try_script};

#[test]
fn what_cannot_be_parsed_is_an_error_that_names_the_place() {
    for (command, cause) in [
        ("ls\necho 'a", "unclosed `'` at line 2, column 6"),
        ("echo \"a", "unclosed `\"`"),
        ("echo $(a", "unclosed `(`"),
        ("echo ${a", "no `}`"),
        ("echo `a", "unclosed backquote"),
        ("ls | | cat", "line 1, column 6"),
        ("ls &&", "unexpected"),
        ("ls )", "unexpected `)`"),
        ("ls >", "`>` has no target"),
        ("if a; then b", "missing `fi`"),
        ("[[ a", "missing `]]`"),
        ("cat <<EOF", "has no text"),
        ("cat <<EOF\ntext", "no line `EOF`"),
        ("cat <<'' $(", "unclosed `(`"),
        ("cat <<$(a)\n$(a)", "delimiter"),
        ("sh -c 'echo \"'", "gives to a shell"),
        ("r\0m", "U+0000"),
    ] {
        let error = try_script(command).unwrap_err();
        assert_eq!(error.class, ErrorClass::Policy);
        assert!(error.message.contains(cause), "{command}: {error}");
    }
}

#[test]
fn nesting_is_bounded_in_every_form_on_a_small_stack() {
    let forms = [
        ("( ", " )"),
        ("((", "))"),
        ("{ ", "; }"),
        ("$(", ")"),
        ("\"$(", ")\""),
        ("$((", ") )"),
        ("${a:-", "}"),
        ("cat <(", ")"),
        ("a=(", ")"),
        ("{a,", "}"),
        ("@(", ")"),
        ("if a; then ", "; fi"),
        ("while a; do x=$x. && ", "; done"),
        ("case a in a) ", "\nesac"),
        ("f() { ", "; }; f"),
        ("sudo ", ""),
        ("eval ", ""),
        ("xargs ", ""),
        ("find -exec ", ""),
    ];
    let nest = |(open, close): (&str, &str), depth| {
        format!("{}a{}", open.repeat(depth), close.repeat(depth))
    };
    let check = move || {
        for form in forms {
            script(&nest(form, 3));
            // Just within the limit is where the stack is deepest; either answer will do.
            let _ = try_script(&nest(form, MAX_NESTING - 1));
            // Parentheses in arithmetic are counted, not descended into.
            assert!(
                try_script(&nest(form, 1000)).is_err() || form.0 == "((" || form.0 == "@(",
                "{form:?}"
            );
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn growth_is_refused_before_it_happens() {
    for command in [
        "a".repeat(MAX_COMMAND_BYTES + 1),
        "a;".repeat(MAX_COMMAND_BYTES / 2),
        format!("echo {}", "{a,b}".repeat(60)),
        format!("a=b;{}", "a=$a$a;".repeat(60)),
        format!("a=b;{}", "a+=$a;".repeat(60)),
        format!("echo a > f;{}", "cat f f > f;".repeat(60)),
        format!("printf '{}%s' {}", "a".repeat(100_000), "b ".repeat(1000)),
    ] {
        assert!(try_script(&command).is_err(), "{}", &command[..20]);
    }
}

#[test]
fn large_ordinary_commands_get_a_verdict() {
    let document = format!("cat > a <<'EOF'\n{}EOF\n", "it's a $(line) of text\n".repeat(40_000));
    let steps = "mkdir -p out && cp a b out/ | tee -a log\n".repeat(1000);
    let files = format!("git add {}\n", "src/some/file.rs ".repeat(5000));
    let calls: String =
        (0..25).map(|level| format!("f{}() {{ f{level}; f{level}; }};", level + 1)).collect();
    let branches = "if a; then x=$x/a; cd b; fi; for y in c d; do e $x $y; done\n".repeat(200);
    for command in [document, steps, files, calls, branches] {
        assert_eq!(script(&command).findings(&forbidden_paths()), []);
        assert_eq!(
            script(&(command + "rm -rf /")).findings(&forbidden_paths())[0].hazard,
            Hazard::Wipe
        );
    }
}

const FRAGMENTS: [&str; 40] = [
    "'",
    "\"",
    "`",
    "\\",
    "$",
    "$(",
    "${",
    "$((",
    "$'",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "[[ ",
    "<<",
    "<<-",
    "<<''",
    "<(",
    ">(",
    "\n",
    "\r\n",
    ";",
    ";;",
    "|",
    "&",
    "*",
    "~",
    "=",
    ",",
    "..",
    " -",
    "é",
    "\\x",
    "\\uFDD1",
    "99999999999999999999",
    " case a in ",
    " esac ",
    " eval ",
];

fn mutate(rng: &mut Rng, corpus: &[String]) -> String {
    let mut command = rng.choice(corpus).unwrap().clone();
    for _ in 0..rng.usize(1..6) {
        let start = command.floor_char_boundary(rng.usize(..=command.len()));
        let end = command.floor_char_boundary(start + rng.usize(..12));
        match rng.u8(..8) {
            0 | 1 => command.replace_range(start..end, ""),
            2 => command.insert_str(start, &command[start..end].repeat(rng.usize(1..40))),
            3 => command.insert_str(start, rng.choice(corpus).unwrap()),
            _ => command.insert_str(start, rng.choice(FRAGMENTS).unwrap()),
        }
    }
    command
}

/// `NEURON_FUZZ_RUNS` makes it longer.
#[test]
fn mutated_commands_never_panic_nor_hide_what_came_before() {
    let corpus: Vec<_> =
        destructive().into_iter().chain(everyday()).map(|(_, command)| command).collect();
    let runs = std::env::var("NEURON_FUZZ_RUNS").map_or(10_000, |runs| runs.parse().unwrap());
    let (mut rng, forbidden, mut judged) = (Rng::with_seed(runs), forbidden_paths(), 0);
    for _ in 0..runs {
        let command = format!("mkfs /dev/sda\n{}", mutate(&mut rng, &corpus));
        let findings = std::panic::catch_unwind(|| {
            let script = try_script(&command).ok()?;
            script.invocations().iter().for_each(|invocation| {
                _ = (invocation.has_arg("-rf"), invocation.has_arg("--a=é"))
            });
            Some(script.findings(&forbidden))
        });
        if let Some(findings) = findings.unwrap_or_else(|_| panic!("{command:?}")) {
            assert!(
                findings.iter().any(|finding| finding.hazard.rule() == "law1.disk"),
                "{command:?}"
            );
            judged += 1;
        }
    }
    assert!(judged > runs / 5, "only {judged} of {runs} could be parsed");
}
