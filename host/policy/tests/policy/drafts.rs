//! What an approver is shown.

use neuron_core::Capability;
use neuron_policy::Reversibility::{Irreversible, Reversible, ReversibleWithCost};
use neuron_policy::*;
use serde_json::json;

use crate::support::*;

fn draft(case: &Case, yaml: &str) -> Draft {
    *case.under(yaml).approval_draft.unwrap()
}

#[test]
fn summaries_name_the_real_target_in_the_policy_language() {
    let case = Case::needing(&["fs-read:~/data/gpj\u{202e}.exe"]);
    let target = r"/mnt/data/gpj\u{202e}.exe";
    assert_eq!(
        draft(&case, "").summary,
        format!("owner wants to run job, which can: read {target}")
    );
    assert_eq!(
        draft(&case, "language: it").summary,
        format!("owner vuole eseguire job, che può: leggere {target}")
    );
    assert!(draft(&case, "language: tr").summary.contains("okumak"));
    assert!(!json!([case.decide().reason, case.decide().hint]).to_string().contains('\u{202e}'));

    let stage = Stage::Install {
        capabilities: &[Capability::Kv],
        may_call: &[],
        name_is_new: true,
        quotas: &DEFAULT_QUOTAS,
        within_disk_share: true,
    };
    assert_eq!(
        draft(&Case { stage, ..case }, "").summary,
        "owner wants to install job, which declares: kv"
    );
}

#[test]
fn the_stakes_are_those_of_the_whole_call() {
    let paid = Case::needing(&[]).calling(tool("book", None, ReversibleWithCost, 0));
    for (case, stakes) in [
        (Case::needing(&["fs-read:~/logs"]), (Reversible, Risk::Low)),
        (Case::needing(&["path=fs-read:~/logs"]), (Reversible, Risk::Low)),
        (Case::needing(&["fs-read:/home"]), (Reversible, Risk::Medium)),
        (Case::needing(&["http:api.example"]), (Irreversible, Risk::Medium)),
        (
            Case::needing(&["fs-read:~/logs", "http-write:green.example"]),
            (Irreversible, Risk::High),
        ),
        (Case::needing(&["fs-write:~/out"]).committing(&["~/out/a"]), (Reversible, Risk::Medium)),
        (paid, (ReversibleWithCost, Risk::Medium)),
    ] {
        let draft = draft(&case, "green: ['http-write:green.example']");
        assert_eq!((draft.reversibility, draft.risk), stakes, "{:?}", case.target);
    }
}

#[test]
fn previews_hide_secrets_and_keep_the_rest() {
    let input = json!({"to": "a@example.com", "max_tokens": 5, "headers": {"X-Api-Key": "k"}, "rows": [{"password": 1}]});
    let expected = json!({"to": "a@example.com", "max_tokens": 5, "headers": {"X-Api-Key": "[redacted]"}, "rows": [{"password": "[redacted]"}]});
    assert_eq!(
        draft(&Case { input: input.into(), ..Case::needing(&["secret:a"]) }, "").args_preview,
        expected
    );

    for (text, shown) in [
        ("https://h.example/a?token=abc&page=2", "https://h.example/a?token=[redacted]&page=2"),
        ("postgres://me:hunter2@db:5432/x", "postgres://me:[redacted]@db:5432/x"),
        ("-H 'Authorization: Bearer abc' url", "-H 'Authorization: Bearer [redacted]' url"),
        ("login --password hunter2 --fast", "login --password [redacted] --fast"),
        (r#"{"api_key": "abc", "n": 1}"#, r#"{"api_key": "[redacted]", "n": 1}"#),
        ("use ghp_0123456789abcdefghij now", "use [redacted] now"),
        ("-----BEGIN PRIVATE KEY-----\nabc", "-----BEGIN PRIVATE KEY-----[redacted]"),
        (
            "a -----BEGIN EC PRIVATE KEY-----k-----END EC PRIVATE KEY----- b",
            "a -----BEGIN EC PRIVATE KEY-----[redacted]-----END EC PRIVATE KEY----- b",
        ),
        ("PRIVATE KEY----- is no key", "PRIVATE KEY----- is no key"),
        ("the token expired at http://h.example:80/", "the token expired at http://h.example:80/"),
        ("a\u{200b}b", r"a\u{200b}b"),
    ] {
        assert_eq!(preview(&json!(text).into()), shown);
    }
}

#[test]
fn previews_are_bounded_and_say_what_is_left_out() {
    let shown = preview(
        &json!({"text": "é".repeat(100_000), "rows": vec![vec![vec![0; 60]; 60]; 60]}).into(),
    )
    .to_string();
    assert!(shown.len() < 8000, "{}", shown.len());
    assert!(shown.contains("198000 more bytes") && shown.contains("… 10 more"));
}
