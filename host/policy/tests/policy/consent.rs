//! What lifts an ask, and what it binds.

use jiff::SignedDuration;
use neuron_core::EffectClass;
use neuron_policy::Verdict::{Allow, Ask, Deny};
use neuron_policy::*;

use crate::support::*;

const TRUSTING: &str = "trust: { supervised: { fs-read: 0.9 } }";

fn batch() -> Consent {
    Consent {
        id: "b1".into(),
        kind: GrantKind::Shown,
        session: None,
        sender: "owner".into(),
        name: "job".into(),
        digests: vec![digest("helper"), digest("job")],
        effects: effects(&["fs-read:~/logs"]),
        given_at: NOW,
        expires_at: Some(NOW + SignedDuration::from_mins(10)),
    }
}

fn score(name: &str, value: f64) -> TrustScore {
    TrustScore {
        digest: digest(name),
        effect_class: EffectClass::FsRead,
        value,
        samples: 50,
        last_outcome_at: NOW,
    }
}

#[test]
fn green_and_allow_lift_what_they_cover_and_never_a_deny() {
    for (entry, need, lifted) in [
        ("fs-read:~/logs", "fs-read:~/logs/a", true),
        ("fs-read:~/logs", "fs-read:~/logs2", false),
        ("fs-read:~/logs/a", "fs-read:~/logs", false),
        ("fs-write:~/logs", "fs-read:~/logs", false),
        ("fs-read:~/data", "fs-read:/mnt/data/a", true),
        ("http:*.example.com", "http:a.example.com", true),
        ("http:example.com", "http-write:example.com", false),
        ("http", "http:example.com", true),
        ("http", "http-write:example.com", false),
        ("secret:a", "secret:b", false),
    ] {
        let expected = |via| if lifted { (Allow, via) } else { (Ask, Via::Direct) };
        let green = Case::needing(&[need]).under(&format!("green: ['{entry}']"));
        assert_eq!((green.verdict, green.via), expected(Via::GreenZone), "{entry} for {need}");
        let flag = Case { allow: selectors(&[entry]), ..Case::needing(&[need]) }.decide();
        assert_eq!((flag.verdict, flag.via), expected(Via::AllowFlag), "{entry} for {need}");
    }
    let denied = Case { allow: selectors(&["http"]), ..Case::needing(&["http:example.com"]) };
    assert_eq!(denied.under("{ autonomy: read_only, green: [http] }").verdict, Deny);
}

#[test]
fn the_hint_is_the_allow_that_is_still_missing() {
    let mut case = Case::needing(&["fs-read:~/Ann's logs", "http:example.com", "secret:key"]);
    case.allow = selectors(&["secret:key"]);
    let decision = case.decide();
    let flags = r"`--allow http:example.com --allow 'fs-read:/home/me/Ann'\''s logs'`";
    assert!(decision.hint.as_ref().unwrap().ends_with(flags), "{:?}", decision.hint);
    case.approved = decision.asks;
    assert_eq!(case.decide().verdict, Allow);
}

#[test]
fn an_approval_covers_only_what_was_shown() {
    let mut case = Case::needing(&["fs-read:~/logs"]);
    case.approved = case.decide().asks;
    assert_eq!(case.decide().via, Via::Approval);
    let stricter = case.under("rules: [{ match: { tool: job }, effect: ask }]");
    assert_eq!(stricter.asks, effects(&["tool:job"]));
    assert_eq!(case.under("forbidden: [~/logs]").verdict, Deny);
}

#[test]
fn a_batch_binds_sender_digests_effects_and_time() {
    let decide = |consent| {
        let case = Case::needing(&["path=fs-read:~/logs/a"]).calling(neuron("helper", &[]));
        Case { consents: vec![consent], ..case }.decide()
    };
    assert_eq!((decide(batch()).via, decide(batch()).rule.as_deref()), (Via::Batch, Some("b1")));
    assert_eq!(decide(Consent { expires_at: None, ..batch() }).via, Via::Grant);
    for unfit in [
        Consent { sender: "guest".into(), ..batch() },
        Consent { name: "helper".into(), ..batch() },
        Consent { digests: vec![digest("job")], ..batch() },
        Consent { digests: vec![digest("job"), digest("helper 2")], ..batch() },
        Consent { digests: ["job", "helper", "gone"].map(digest).to_vec(), ..batch() },
        Consent { effects: effects(&["fs-read:~/logs/b"]), ..batch() },
        Consent { expires_at: Some(NOW), ..batch() },
        // Given while the clock ran a day ahead.
        Consent {
            given_at: NOW + SignedDuration::from_mins(1440),
            expires_at: Some(NOW + SignedDuration::from_mins(1450)),
            ..batch()
        },
    ] {
        assert_eq!(decide(unfit.clone()).verdict, Ask, "{unfit:?}");
    }
}

#[test]
fn thousands_of_changed_paths_are_approved_at_once() {
    let paths: Vec<_> = (0..5000).map(|n| format!("~/out/{n}")).collect();
    let paths: Vec<_> = paths.iter().map(String::as_str).collect();
    let mut case = Case::needing(&["fs-write:~/out"]).committing(&paths);
    let decision = case.decide();
    assert!(decision.approval_draft.unwrap().summary.ends_with("and 4994 more"));
    case.approved = decision.asks;
    assert_eq!(case.decide().verdict, Allow);
}

#[test]
fn trust_lifts_only_fixed_reads_at_a_written_threshold() {
    let trusted = |needs| Case { trust: vec![score("job", 0.9)], ..Case::needing(needs) };
    let reader = trusted(&["fs-read:~/logs"]);
    let decision = reader.under(TRUSTING);
    assert_eq!(decision.via, Via::TrustPromoted);
    assert_eq!(decision.trust_snapshot.as_deref(), Some(&score("job", 0.9)));

    assert_eq!(reader.decide().verdict, Ask);
    let ruled = format!("{TRUSTING}\nrules: [{{ match: {{ tool: job }}, effect: ask }}]");
    assert_eq!(reader.under(&ruled).verdict, Ask);
    for case in [
        reader.clone().at(Autonomy::ReadOnly),
        Case { trust: vec![score("job", 0.89)], ..reader.clone() },
        Case { trust: vec![score("job", f64::NAN)], ..reader.clone() },
        Case { trust: vec![score("job 2", 1.0)], ..reader.clone() },
        trusted(&["path=fs-read:~/logs"]),
        trusted(&["fs-read:~/logs", "http:example.com"]),
        trusted(&[]).calling(neuron("helper", &["fs-read:~/logs"])),
        Case { trust: vec![score("job", 1.0)], ..Case::of(neuron("new", &[])) }
            .calling(reader.target.clone()),
    ] {
        assert_eq!(case.under(TRUSTING).verdict, Ask, "{:?} {:?}", case.target, case.trust);
    }
}
