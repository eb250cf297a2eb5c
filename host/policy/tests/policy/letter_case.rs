//! On a file system that ignores letter case, no spelling gets round a refusal.

use neuron_policy::*;
use serde_json::json;

use crate::support::*;

#[test]
fn a_never_entry_holds_in_any_case_only_where_case_is_ignored() {
    for (disk, verdict) in [("mac", Verdict::Deny), ("linux", Verdict::Allow)] {
        let never = selectors(&[&format!("fs-write:~/{disk}/Tax/2027")]);
        let path = format!("~/{disk}/TAX/2027/a");
        for case in [
            Case::needing(&[&format!("fs-write:{path}")]),
            Case::needing(&[&format!("fs-write:~/{disk}/tax")]),
            Case::needing(&[]).undoing(&[&path]),
        ] {
            let case = Case { never: never.clone(), ..case.at(Autonomy::Full) };
            assert_eq!(case.decide().verdict, verdict, "{disk}");
        }
    }
}

#[test]
fn a_deny_holds_in_any_case_and_an_allow_only_as_written() {
    for (disk, is_denied) in [("mac", true), ("linux", false)] {
        let path = format!("/home/me/{disk}/CITTÀ/Key.PEM");
        for glob in [format!("~/{disk}/città/*"), "*.pem".into(), format!("~/{disk}/città/key.pem")]
        {
            let rule = |effect| {
                policy(&format!(
                    "rules: [{{ match: {{ args: {{ path: '{glob}' }} }}, effect: {effect} }}]"
                ))
            };
            let effect = |policy| judge(&policy, "owner", "read", json!({ "path": path })).effect;
            assert_eq!(effect(rule("deny")) == Verdict::Deny, is_denied, "{glob}");
            assert_eq!(effect(rule("allow")), Verdict::Ask, "{glob}");
        }
        for yaml in [
            format!(
                "rules: [{{ match: {{ command: {{ args_all_of: ['~/{disk}/città/*'] }} }}, effect: deny }}]"
            ),
            format!("forbidden: ['~/{disk}/città']"),
        ] {
            let is_deny = bash(&policy(&yaml), &format!("cat {path}")).effect == Verdict::Deny;
            assert!(is_deny || !is_denied, "{yaml}");
        }
    }
}
