//! Rules about neurons; scopes, modes and locks.

use neuron_policy::Verdict::{Allow, Ask, Deny};
use neuron_policy::*;
use serde_json::json;

use crate::support::*;

const COMPANY_TREE: &str = "
rules:
  - { id: c-ask, match: { tool: [deploy, mail] }, effect: ask }
  - { id: c-lock, match: { tool: drop }, effect: deny, locked: true }
  - { id: c-sign, match: { tool: pay }, effect: ask, locked: true }
scopes:
  engineering:
    rules:
      - { id: e-all, match: { tool: '*' }, effect: allow }
      - { id: e-mail, match: { tool: mail }, effect: deny }
  backend: { parent: engineering }
  lab: { parent: engineering, mode: off }
  pilot: { parent: engineering, mode: dry_run, escalation: true }
senders:
  dev: { scope: backend }
  lead:
    scope: backend
    rules:
      - { id: l-ok, match: { tool: [mail, drop] }, effect: allow }
      - { id: l-pay, match: { tool: pay }, effect: deny }
  tinkerer: { scope: lab }
  novice: { scope: pilot }
";

#[test]
fn the_most_specific_scope_wins_except_over_a_lock() {
    let policy = policy(COMPANY_TREE);
    for (sender, tool, effect, rule) in [
        ("stranger", "deploy", Ask, "c-ask"),
        ("dev", "deploy", Allow, "e-all"),
        ("dev", "mail", Deny, "e-mail"),
        ("lead", "mail", Allow, "l-ok"),
        ("lead", "drop", Deny, "c-lock"),
        ("dev", "pay", Ask, "c-sign"),
        ("lead", "pay", Deny, "l-pay"),
        ("tinkerer", "drop", Deny, "c-lock"),
        ("novice", "pay", Ask, "c-sign"),
    ] {
        let decision = judge(&policy, sender, tool, json!({}));
        assert_eq!((decision.effect, decision.matched_rule.as_deref()), (effect, Some(rule)));
        assert!(decision.enforced, "{sender} {tool}");
        let call = Case { sender, ..Case::of(neuron(tool, &["http:example.com"])) };
        assert_eq!(call.ask(&policy, Policy::decide).verdict, effect, "{sender} {tool}");
    }
}

#[test]
fn dry_run_reports_until_the_scope_is_escalated() {
    let mut case = Case { sender: "novice", ..Case::of(neuron("mail", &[])) };
    let decision = case.under(COMPANY_TREE);
    let held_back = decision.would_block.unwrap();
    assert_eq!((decision.verdict, held_back.effect, held_back.escalates), (Allow, Deny, true));

    case.escalated.push(held_back.scope.to_string());
    assert_eq!(case.under(COMPANY_TREE).verdict, Deny);
    let opted_out = case.under(&COMPANY_TREE.replace("escalation: true", "escalation: false"));
    assert_eq!((opted_out.verdict, opted_out.would_block.unwrap().escalates), (Allow, false));
}

#[test]
fn no_mode_opens_a_zone() {
    let case = Case::needing(&["http:example.com"]);
    let under = |mode, effect| {
        case.under(&format!(
            "{{ mode: {mode}, rules: [{{ match: {{ tool: job }}, effect: {effect} }}] }}"
        ))
        .verdict
    };
    assert_eq!(["off", "dry_run", "enforce"].map(|mode| under(mode, "allow")), [Ask, Allow, Allow]);
    assert_eq!(["off", "dry_run", "enforce"].map(|mode| under(mode, "deny")), [Ask, Ask, Deny]);
}

#[test]
fn every_kind_of_tool_glob_is_found() {
    for (glob, tool, matches) in [
        ("git", "git", true),
        ("git", "github", false),
        ("git*", "git", true),
        ("*_delete", "mcp_db_delete", true),
        ("*_delete", "mcp_db_deleted", false),
        ("m*_delete", "mcp_db_delete", true),
        ("*db*", "mcp_db_delete", true),
        ("{read,write}", "write", true),
        ("*[0-9]", "v2", true),
        ("**/x", "x", true),
        ("?{long,b}*", "ab", true),
        ("*[]long]", "l", true),
        (r"a\*b", "a*b", true),
        (r"a\*b", "axb", false),
        ("*é", "café", true),
        ("a*z", "a/\n/z", true),
    ] {
        let policy = policy(&format!("rules: [{{ match: {{ tool: '{glob}' }}, effect: deny }}]"));
        assert_eq!(
            judge(&policy, "owner", tool, json!({})).effect == Deny,
            matches,
            "{glob} {tool}"
        );
    }
}

#[test]
fn an_allow_rule_lifts_only_the_asks_of_what_it_names() {
    let allowing = |tools| format!("rules: [{{ match: {{ tool: {tools} }}, effect: allow }}]");
    let case = Case::needing(&["fs-read:~/logs", "fs-write:~/a"])
        .calling(neuron("helper", &["http:example.com", "fs-write:~/b"]));
    assert_eq!(case.under(&allowing("job")).asks, effects(&["http:example.com"]));
    assert_eq!(case.under(&allowing("[job, helper]")).via, Via::Rule);
    assert_eq!(case.clone().at(Autonomy::ReadOnly).under(&allowing("'*'")).verdict, Deny);
    let commit = case.committing(&["~/a/x", "~/b/x"]);
    assert_eq!(commit.under(&allowing("job")).asks, effects(&["fs-write:~/b/x"]));
}

#[test]
fn a_callee_is_no_way_round_a_rule() {
    let rules = "rules:
      - { match: { tool: banned }, effect: deny }
      - { match: { tool: mail, args: { to: '*@rival.example' } }, effect: deny }
      - { match: { tool: post, args: { public: true } }, effect: ask }
      - { match: { args: { force: true } }, effect: ask }";
    let calling = |name| Case::needing(&[]).calling(neuron(name, &[])).under(rules);
    assert_eq!(["banned", "mail", "post"].map(|name| calling(name).verdict), [Deny, Allow, Ask]);

    let nested = |name, input| Case {
        stage: Stage::Nested,
        input: neuron_core::Json::from(input),
        ..Case::of(neuron(name, &["secret:a"]))
    };
    assert_eq!(nested("mail", json!({"to": "a@rival.example"})).under(rules).verdict, Deny);
    assert_eq!(nested("mail", json!({"to": "a@example.com"})).under(rules).verdict, Allow);
    assert_eq!(nested("post", json!({"public": true})).under(rules).verdict, Allow);
    let mut unforeseen = nested("mail", json!({"force": true}));
    assert!(unforeseen.under(rules).error().unwrap().hint.unwrap().contains("--allow tool:mail"));
    unforeseen.allow = selectors(&["tool:mail"]);
    assert_eq!(unforeseen.under(rules).verdict, Allow);
}

#[test]
fn a_rule_sees_where_the_path_of_a_field_leads() {
    let case = Case {
        input: json!({"path": "src/out/tax.pdf"}).into(),
        ..Case::needing(&["path=fs-read:~/Documents/tax.pdf"])
    };
    let under = |glob, effect| {
        case.under(&format!(
            "rules: [{{ match: {{ args: {{ path: '{glob}' }} }}, effect: {effect} }}]"
        ))
        .verdict
    };
    assert_eq!(under("~/Documents/*", "deny"), Deny);
    assert_eq!(under("~/Documents/*", "allow"), Allow);
    assert_eq!(under("src/*", "allow"), Ask);
}
