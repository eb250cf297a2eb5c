//! An undo is judged as a write of its paths.

use neuron_policy::Verdict::{Allow, Ask, Deny};
use neuron_policy::*;

use crate::support::*;

fn undo(path: &str) -> Case {
    Case::needing(&[]).undoing(&[path])
}

#[test]
fn an_undo_meets_the_level_and_the_green_zone() {
    let by_level = |case: Case| -> Vec<_> {
        Autonomy::ALL.iter().map(|&level| case.clone().at(level).decide().verdict).collect()
    };
    assert_eq!(by_level(undo("a.txt")), [Deny, Allow, Allow]);
    assert_eq!(by_level(undo("~/docs/a")), [Deny, Ask, Allow]);
    assert_eq!(undo("~/docs/a").under("green: ['fs-write:~/docs']").verdict, Allow);
    assert_eq!(
        undo("~/docs/a").decide().approval_draft.unwrap().summary,
        "owner wants to undo what job changed in: /home/me/docs/a"
    );
}

#[test]
fn what_denies_a_write_denies_even_a_persons_undo() {
    let own = Case { allow: selectors(&["fs-write"]), ..undo("~/docs/a") };
    assert_eq!(own.decide().via, Via::AllowFlag);
    assert_eq!(own.under("rules: [{ match: { tool: job }, effect: ask }]").verdict, Allow);
    for (yaml, via) in [
        ("forbidden: ['~/docs']", Via::Forbidden),
        ("rates: { sender_per_minute: 0 }", Via::Rate),
        ("rules: [{ match: { tool: job }, effect: deny }]", Via::Rule),
        ("rules: [{ match: { tool: fs-write }, effect: deny }]", Via::Rule),
        ("rules: [{ match: { args: { target: '~/docs/*' } }, effect: deny }]", Via::Rule),
    ] {
        let decision = own.under(yaml);
        assert_eq!((decision.verdict, decision.via), (Deny, via), "{yaml}");
    }
    for never in ["fs-write", "fs-write:~/docs", "tool:job"] {
        assert_eq!(Case { never: selectors(&[never]), ..own.clone() }.decide().via, Via::NeverList);
    }
    assert_eq!(
        own.under("rules: [{ match: { args: { key: '*' } }, effect: deny }]").verdict,
        Allow
    );
}

#[test]
fn an_undo_takes_no_grant_and_no_account_of_other_capabilities() {
    let grant = Consent {
        id: "g".into(),
        kind: GrantKind::Shown,
        session: None,
        sender: "owner".into(),
        name: "job".into(),
        digests: vec![digest("job")],
        effects: effects(&["fs-write:~/docs"]),
        given_at: NOW,
        expires_at: None,
    };
    assert_eq!(Case { consents: vec![grant], ..undo("~/docs/a") }.decide().verdict, Ask);

    let nosy = Case::needing(&["http:example.com", "fs-read:/etc"]).undoing(&["a.txt"]);
    assert_eq!(Case { never: selectors(&["http"]), ..nosy }.decide().verdict, Allow);
}
