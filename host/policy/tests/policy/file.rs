//! Reading `policy.yaml`.

use neuron_core::ErrorClass;
use neuron_policy::*;
use serde_json::json;

use crate::support::*;

const EVERY_KEY: &str = r#"
version: 1
autonomy: full
mode: dry_run
escalation: true
default_effect: deny
language: tr
green: ["fs-read:~/logs", "tool:mail", http]
forbidden: ["~/data/private", drafts]
rates: { sender_per_minute: 10 }
budget: { soft_eur: 0.25, hard_eur: 1 }
quota_ceilings: { ram_mb: 64 }
tiers: { critic: local-fast }
trust: { supervised: { fs-read: 0.9 } }
path_args: { "sftp_*": [local] }
telegram: { base_url: "http://127.0.0.1:8081/" }
rules:
  - { id: no-push, match: { command: { program: git, args_all_of: [push] } }, effect: ask }
scopes:
  engineering:
  backend: { parent: engineering, mode: off }
senders:
  owner: { telegram: 42 }
  bot:
    autonomy: read_only
    scope: backend
    rules: [{ match: { tool: webfetch }, effect: deny, locked: true, reason: offline }]
"#;

#[test]
fn every_key_is_read() {
    let policy = policy(EVERY_KEY);
    let shown = json!(policy.overview(&[]));
    for (pointer, expected) in [
        ("/mode", json!("dry_run")),
        ("/default_effect", json!("deny")),
        ("/language", json!("tr")),
        ("/green", json!(["fs-read:/home/me/logs", "tool:mail", "http"])),
        ("/forbidden", json!(["/mnt/data/private", "/srv/ws/files/drafts"])),
        ("/rates/sender_per_minute", json!(10)),
        ("/budget", json!({"soft_eur": 0.25, "hard_eur": 1.0, "hourly_eur": 2.0})),
        ("/quota_ceilings/ram_mb", json!(64.0)),
        ("/tiers/critic", json!("local-fast")),
        ("/trust/supervised/fs-read", json!(0.9)),
        ("/path_args/sftp_*", json!(["local"])),
        ("/telegram/base_url", json!("http://127.0.0.1:8081")),
        ("/rules/0/line", json!(18)),
        ("/rules/0/match", json!({"command": {"program": ["git"], "args_all_of": ["push"]}})),
        ("/rules/1/id", json!("sender:bot#1")),
        ("/scopes/0/escalation", json!(true)),
        ("/scopes/3/chain", json!(["sender:bot", "backend", "engineering", "company"])),
        ("/senders/0/mode", json!("off")),
    ] {
        assert_eq!(shown.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(
        ["bot", "stranger"].map(|name| policy.autonomy(name)),
        [Autonomy::ReadOnly, Autonomy::Full]
    );
    assert_eq!(
        (policy.telegram_user("owner"), policy.telegram_sender(42)),
        (Some(42), Some("owner"))
    );
}

#[test]
fn an_empty_file_gives_the_defaults() {
    let defaults = policy("").overview(&[]);
    assert_eq!(
        (defaults.autonomy, defaults.mode, defaults.default_effect),
        (Autonomy::Supervised, Mode::Enforce, Verdict::Ask)
    );
    for yaml in [
        "\n\n",
        "# nothing yet\n",
        "---\n",
        "{}",
        "\u{feff}",
        "rules:\ngreen:\nsenders:\nrates:\nbudget:\n",
    ] {
        assert_eq!(policy(yaml).overview(&[]), defaults, "{yaml:?}");
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", EVERY_KEY.replace('\n', "\r\n"));
    assert_eq!(policy(&saved).overview(&[]), policy(EVERY_KEY).overview(&[]));
}

fn assert_refused(yaml: &str, line: usize, cause: &str) {
    let Err(error) = Policy::parse(yaml.as_bytes(), &resolve) else { panic!("accepted:\n{yaml}") };
    assert_eq!(error.class, ErrorClass::Policy);
    let is_placed = error.message.starts_with(&format!("policy.yaml:{line}:"));
    assert!(is_placed && format!("{error:#}").contains(cause), "{error:#}\n{yaml}");
}

#[test]
fn a_bad_setting_names_its_line() {
    for (setting, cause) in [
        ("autonmy: full", "did you mean `autonomy`"),
        ("autonomy: total", "total"),
        ("mode: false", "false"),
        ("language: it", "language"),
        ("version: 2", "version"),
        ("green: [fs-reed]", "fs-read"),
        ("green: ['fs-read:$path']", "input field"),
        ("green: ['fs-read:']", "fs-read"),
        ("green: ['http:https://example.com']", "not a host"),
        ("forbidden: ['']", "blank"),
        ("forbidden: ['~/*.pem']", "glob"),
        ("forbidden: ['$HOME/private']", "variable"),
        ("rates: { per_trace: -1 }", ""),
        ("rates: { per_minute: 1 }", "per_minute"),
        ("budget: { hard_eur: -1 }", "amount"),
        ("quota_ceilings: { ram_mb: 0 }", "ram_mb"),
        ("tiers: { chat: frontier }", "chat"),
        ("trust: { supervised: { fs-write: 0.9 } }", "low risk"),
        ("trust: { supervised: { fs-read: 0 } }", "threshold"),
        ("path_args: { '[': [a] }", "bad glob"),
        ("telegram: { base_url: example.com }", "base URL"),
        ("senders: { bot: { scope: sales } }", "unknown scope `sales`"),
        ("senders: { bot: { level: full } }", "level"),
        ("senders: { a: { telegram: 1 }, b: { telegram: 1 } }", "already bound"),
        ("senders: { a: { telegram: -100 } }", "user id"),
        ("scopes: { a: { parent: b } }", "unknown scope `b`"),
        ("scopes: { a: { parent: b }, b: { parent: a } }", "loop"),
        ("scopes: { a: , company: { parent: a } }", "outermost"),
        ("scopes: { 'sender:a': }", "kept for"),
    ] {
        assert_refused(&format!("language: en\n\n{setting}\n"), 3, cause);
    }
}

#[test]
fn a_rule_that_is_unclear_is_refused_and_never_widened() {
    for (rule, cause) in [
        ("match: {}", "empty `match`"),
        ("match: null", "empty `match`"),
        ("id: x", "match"),
        ("match: tool", "command"),
        ("match: { tol: bash }", "did you mean `tool`"),
        ("match: { tool: a }, unless: b", "unless"),
        ("match: { tool: null, provenance: trusted }", "`tool` is empty"),
        ("match: { tool: [] }", "`tool` is empty"),
        ("match: { tool: '{a' }", "bad glob"),
        ("match: { tool: a, args: {} }", "empty `args`"),
        ("match: { tool: a, args: null }", ""),
        ("match: { tool: a, args: { path: [] } }", "`path` is empty"),
        ("match: { tool: a, args: { '[': x } }", "bad glob"),
        ("match: { provenance: maybe }", "maybe"),
        ("match: { tool: a, command: {} }", "empty `command`"),
        ("match: { tool: a, command: null }", ""),
        ("match: { command: { program: git, args: [log] } }", "unknown field `args`"),
        ("match: { command: { program: git, args_any_of: [] } }", "`args_any_of` is empty"),
        ("match: { command: { program: git push } }", "args_all_of"),
        ("match: { command: { program: a, any_program: [b] } }", "both"),
        ("match: { tool: a }, args_contain: [b]", "beside"),
        ("match: command, args_contain: [b]", "no `command`"),
        ("match: command, command: git, args_contain: []", "empty"),
        ("id: first, match: { tool: b }", "also used on line 2"),
    ] {
        let first = "{ id: first, match: { tool: a }, effect: deny }";
        assert_refused(
            &format!("rules:\n  - {first}\n  - {{ {rule}, effect: allow }}\n"),
            3,
            cause,
        );
    }
}

#[test]
fn a_fault_inside_a_long_rule_names_its_own_line() {
    let rule = "rules:\n  - id: a\n    effect: deny\n    match:\n      tool: bash\n      args:\n        url: 'a[b'\n";
    assert_refused(rule, 7, "bad glob `a[b`");
    assert_refused(&rule.replace("args:", "argz:"), 6, "did you mean `args`");
}

#[test]
fn the_longest_glob_works_and_a_longer_one_is_refused() {
    let rule =
        |glob: &str| format!("rules: [{{ match: {{ args: {{ a: '{glob}' }} }}, effect: deny }}]");
    let longest =
        format!("{}{}{}", "{".repeat(32), "?".repeat(MAX_GLOB_BYTES - 64), "}".repeat(32));
    let value = "x".repeat(MAX_GLOB_BYTES - 64);
    assert_eq!(
        judge(&policy(&rule(&longest)), "owner", "task", json!({"a": value})).effect,
        Verdict::Deny
    );
    assert_refused(&rule(&format!("{longest}x")), 1, "may hold");
}

#[test]
fn the_examples_in_the_manual_are_policies() {
    let manual = include_str!("../../../../docs/policy.md");
    let examples: Vec<_> =
        manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(examples.len() >= 3);
    examples.into_iter().map(policy).for_each(drop);
}

#[test]
fn a_wrong_shape_is_shown_the_right_one() {
    for wrong in [
        "senders:\n  bot: read_only",
        "scopes:\n  departments:\n    engineering: {}",
        "trust: 0.9",
        "forbidden:\n- ~",
        "green: 'fs-read:~/logs'",
        "rates: { per_trace: -1 }",
        "budget: 5",
        "quota_ceilings: []",
        "tiers: { local-fast: [gate] }",
        "path_args: [path]",
        "rules:\n  - { match: { command: git push }, effect: deny }",
    ] {
        let error = Policy::parse(format!("mode: off\n{wrong}").as_bytes(), &resolve).unwrap_err();
        let hint = error.hint.unwrap();
        let example = hint.split("write it like `").nth(1).unwrap().trim_end_matches([')', '`']);
        assert_eq!(example.split(':').next(), wrong.split(':').next());
        policy(&format!(
            "{example}\n{}",
            if wrong.starts_with("senders") { "scopes: { backend: {} }" } else { "" }
        ));
    }
}

#[test]
fn what_could_never_match_is_refused() {
    for yaml in [
        "green: ['fs-read:~/logs/*.txt']",
        "rules: [{ match: { tool: 'tool:mail' }, effect: deny }]",
        "rules: [{ match: { command: { any_program: true, pipes_into: sh } }, effect: deny }]",
    ] {
        let error = Policy::parse(yaml.as_bytes(), &resolve).unwrap_err();
        assert!(error.message.starts_with("policy.yaml:1") && error.hint.is_some(), "{error}");
    }
    assert_eq!(selectors(&["fs-read:~/a/*", "fs-read:~/a/**"]), selectors(&["fs-read:~/a"; 2]));
}

#[test]
fn a_scope_governs_the_sender_of_its_name() {
    let scopes = "scopes: { team: {}, bot: { parent: team, rules: [{ match: { tool: task }, effect: deny }] } }";
    for (senders, effect) in [
        ("{}", Verdict::Deny),
        ("{ bot: { autonomy: full } }", Verdict::Deny),
        ("{ bot: { mode: enforce } }", Verdict::Deny),
        ("{ bot: { scope: team } }", Verdict::Ask),
    ] {
        let policy = policy(&format!("{scopes}\nsenders: {senders}"));
        assert_eq!(judge(&policy, "bot", "task", json!({})).effect, effect, "{senders}");
    }
}

#[test]
fn a_senders_time_zone_replaces_the_one_for_all() {
    let zoned = policy("time_zone: Europe/Berlin\nsenders: { kenji: { time_zone: Asia/Tokyo } }");
    let zones = ["kenji", "ada"].map(|sender| zoned.time_zone(sender).unwrap().iana_name());
    assert_eq!(zones, [Some("Asia/Tokyo"), Some("Europe/Berlin")]);
    assert!(policy("").time_zone("ada").is_none());

    let error = Policy::parse(b"\ntime_zone: Europe/Berln", &resolve).unwrap_err();
    assert!(error.message.starts_with("policy.yaml:2"), "{error}");
}

#[test]
fn writing_rules_are_strict_only_on_request() {
    assert_eq!(policy("").writing_rules(), WritingRules::Ordinary);
    assert_eq!(policy("writing_rules: strict").writing_rules(), WritingRules::Strict);
    assert!(Policy::parse(b"writing_rules: stricter", &resolve).is_err());
}
