//! Requests about a runtime's other tools.

use neuron_policy::Verdict::{Allow, Ask, Deny};
use neuron_policy::*;
use serde_json::json;

use crate::support::*;

#[test]
fn the_answer_has_its_public_shape() {
    let decision =
        json!(judge(&policy(""), "owner", "webfetch", json!({"url": "https://example.com"})));
    let expected = json!({
        "effect": "ask", "reason": "no rule matches `webfetch`, and `default_effect` is ask",
        "matched_rule": null, "mode": "enforce", "enforced": true, "fail_closed": false, "via": "direct",
    });
    assert_eq!(decision, expected);
}

#[test]
fn the_mode_says_whether_a_rule_is_enforced() {
    for (mode, effect, blocks) in
        [("enforce", Deny, true), ("dry_run", Deny, false), ("off", Allow, false)]
    {
        let policy = policy(&format!(
            "{{ mode: {mode}, rules: [{{ match: {{ tool: task }}, effect: deny }}] }}"
        ));
        let decision = judge(&policy, "owner", "task", json!({}));
        assert_eq!(
            (decision.effect, decision.blocks(), decision.mode.as_str()),
            (effect, blocks, mode)
        );
        assert_eq!(decision.would_block.is_some(), mode == "dry_run");
    }
}

#[test]
fn path_arguments_meet_forbidden_paths_in_every_mode() {
    let open = "{ default_effect: allow, forbidden: [~/private], path_args: { 'sftp_*': local },
                  rules: [{ match: { tool: '*' }, effect: allow }], mode: ";
    let patch = "*** Begin Patch\r\n*** Update File: a.txt\r\n*** Move to: /srv/ws/policy.yaml\r\n";
    for mode in Mode::ALL {
        let policy = policy(&format!("{open}{mode} }}"));
        for (tool, args, refused) in [
            ("read", json!({"filePath": "~/.ssh/id_ed25519"}), true),
            ("Read", json!({"file_path": "/home/me/.AWS/credentials"}), true),
            ("write", json!({"filePath": "policy.yaml", "cwd": "/srv/ws"}), true),
            ("edit", json!({"filePath": "../policy.yaml"}), true),
            ("read", json!({"filePath": "keys/id", "cwd": "~/repo"}), true),
            ("multiedit", json!({"edits": [{"filePath": "/srv/ws/state/x"}]}), true),
            ("read", json!({"filePath": "~/.gnupg/trustdb.gpg"}), true),
            ("list", json!({"cwd": "/srv/ws/neurons"}), true),
            ("glob", json!({"pattern": "**/.gnupg/*"}), true),
            ("grep", json!({"pattern": "x", "path": "~/private"}), true),
            ("apply_patch", json!({"patchText": patch}), true),
            ("sftp_put", json!({"local": ["a", "~/.config/neuron-host/neuron.key"]}), true),
            ("bash", json!({"command": "ls", "cwd": "/srv", "workdir": "ws/state"}), true),
            ("read", json!({"filePath": "~/.netrc"}), true),
            ("webfetch", json!({"url": "file:///srv/ws/policy.yaml"}), true),
            (
                "batch",
                json!({"tool_calls": [{"tool": "bash", "parameters": {"command": "cat ~/.ssh/a"}}]}),
                true,
            ),
            ("read", json!({"filePath": "/etc/shadow"}), true),
            ("glob", json!({"path": "~/.config", "pattern": "neuron-host/*"}), true),
            ("grep", json!({"pattern": "x", "path": "/srv/ws"}), true),
            ("grep", json!({"pattern": "x", "path": "~", "cwd": "~/repo"}), true),
            ("grep", json!({"pattern": "x", "path": ".", "cwd": "~"}), false),
            ("list", json!({"path": "~"}), false),
            ("read", json!({"filePath": "/etc/hosts"}), false),
            ("read", json!({"filePath": "policy.yaml", "cwd": "~/repo"}), false),
            ("grep", json!({"pattern": ".ssh", "path": "~/repo"}), false),
            ("write", json!({"filePath": "notes.md", "content": "~/.ssh/config"}), false),
        ] {
            let decision = judge(&policy, "owner", tool, args.clone());
            assert_eq!(
                (decision.blocks(), decision.via == Via::Forbidden),
                (refused, refused),
                "{mode} {args}"
            );
        }
    }
}

#[test]
fn restricting_needs_one_value_to_match_and_allowing_needs_all() {
    let with = |effect| {
        policy(&format!(
            "rules: [{{ match: {{ args: {{ 'to*': '*@example.com' }} }}, effect: {effect} }}]"
        ))
    };
    for (args, denied, allowed) in [
        (json!({"to": "a@example.com"}), true, true),
        (json!({"to": ["a@example.com", "b@other.example"]}), true, false),
        (json!({"to": "a@example.com", "to_copy": "b@other.example"}), true, false),
        (json!({"to": {"work": "a@example.com"}}), true, true),
        (json!({"to": []}), false, false),
        (json!({"from": "a@example.com"}), false, false),
    ] {
        assert_eq!(
            judge(&with("deny"), "owner", "mail", args.clone()).effect == Deny,
            denied,
            "{args}"
        );
        assert_eq!(
            judge(&with("allow"), "owner", "mail", args.clone()).effect == Allow,
            allowed,
            "{args}"
        );
    }
}

#[test]
fn a_path_rule_follows_the_path_and_not_its_spelling() {
    let policy = policy(
        "rules:
           - { match: { args: { filePath: ['~/repo/*', 'docs/*', '~/data/*'] } }, effect: allow }
           - { match: { args: { filePath: '~/repo/.env' } }, effect: deny }
           - { match: { args: { url: 'https://example.com/docs/*' } }, effect: allow }",
    );
    for (path, effect) in [
        ("src/main.rs", Allow),
        ("/mnt/data/a.csv", Allow),
        ("/home/me/repo/../.bashrc", Ask),
        ("~/repo/src/out/tax.pdf", Ask),
        ("docs/../../.bashrc", Ask),
        ("src/../.env", Deny),
    ] {
        let args = json!({"filePath": path, "cwd": "~/repo"});
        assert_eq!(judge(&policy, "owner", "edit", args).effect, effect, "{path}");
    }
    let fetch = |url| judge(&policy, "owner", "webfetch", json!({"url": url})).effect;
    assert_eq!(
        ["https://example.com/docs/a", "https://example.com/docs/../admin"].map(fetch),
        [Allow, Ask]
    );
}

#[test]
fn an_absent_provenance_is_untrusted_and_a_false_sender_is_denied() {
    let policy = policy("rules: [{ match: { provenance: trusted }, effect: allow }]");
    for (rest, effect) in [
        (r#""provenance": "trusted", "call_id": 7"#, Allow),
        (r#""provenance": null"#, Ask),
        (r#""session_ref": "s1""#, Ask),
        (r#""provenance": "trusted", "sender": "owner""#, Deny),
    ] {
        let request =
            ToolRequest::parse(format!("\u{feff}{{\"tool\": \"task\", {rest}}}").as_bytes())
                .unwrap();
        assert_eq!(
            policy.decide_tool("bot", &request, &facts(&forbidden_paths(&policy))).effect,
            effect,
            "{rest}"
        );
    }
}

#[test]
fn the_never_list_and_rates_hold_for_other_tools() {
    let policy = policy("mode: off");
    let (forbidden, never) = (forbidden_paths(&policy), selectors(&["tool:task"]));
    let via = |facts| policy.decide_tool("owner", &ToolRequest::new("task", json!({})), &facts).via;
    assert_eq!(via(Facts { never: &never, ..facts(&forbidden) }), Via::NeverList);
    assert_eq!(
        via(Facts { counts: Counts { trace: 1000, ..Counts::default() }, ..facts(&forbidden) }),
        Via::Rate
    );
}

#[test]
fn a_request_that_cannot_be_read_fails_closed() {
    for text in ["", "[]", "{}", r#"{"tool": 1}"#, r#"{"tool": "a", "provenance": "maybe"}"#] {
        assert!(ToolRequest::parse(text.as_bytes()).is_err(), "{text}");
    }
    let policy = policy("{ mode: off, default_effect: allow }");
    for (tool, args) in [
        ("", json!({})),
        (&"x".repeat(MAX_TOOL_NAME_BYTES + 1), json!({})),
        ("read", json!("~/.ssh/id")),
        ("bash", json!({})),
        ("bash", json!({"command": 5})),
        ("Shell_Run", json!({"command": "echo 'open"})),
        ("read", json!({"paths": vec!["a"; MAX_PATHS + 1]})),
    ] {
        let decision = judge(&policy, "owner", tool, args);
        assert!(
            decision.effect == Deny && decision.enforced && decision.fail_closed,
            "{decision:?}"
        );
    }
}

#[test]
fn a_path_is_found_beneath_a_huge_key() {
    let mut edits = vec![json!({"path": "a"}); 5000];
    edits.push(json!({"path": "~/.ssh/config"}));
    let args = json!({"k".repeat(4 << 20): edits});
    assert_eq!(judge(&policy(""), "owner", "batch", args).via, Via::Forbidden);
}

#[test]
fn a_writing_tool_meets_law_1() {
    let policy = policy("mode: off");
    let via = |tool, path| judge(&policy, "owner", tool, json!({"filePath": path})).via;
    assert_eq!([via("write", "/dev/sda"), via("Write", "/etc/passwd")], [Via::Constitution; 2]);
    assert_eq!([via("edit", "/etc/fstab"), via("write", "/etc/hosts")], [Via::Direct; 2]);
}

#[test]
fn a_relative_glob_restricts_every_spelling_of_its_paths() {
    let rules =
        "default_effect: allow\nrules: [{ match: { args: { path: 'keep/*' } }, effect: deny }]";
    for (path, effect) in [
        ("./keep/a", Deny),
        ("src/../keep/a", Deny),
        ("/home/me/repo/keep/a", Deny),
        ("/srv/ws/files/keep/a", Deny),
        ("/tmp/keep/a", Allow),
    ] {
        let args = json!({"path": path, "cwd": "~/repo"});
        assert_eq!(judge(&policy(rules), "owner", "edit", args).effect, effect, "{path}");
    }
    let call = Case {
        input: json!({"path": "./keep/a"}).into(),
        ..Case::needing(&["path=fs-read:keep/a"])
    };
    assert_eq!(call.under(rules).verdict, Deny);
}
