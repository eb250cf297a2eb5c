//! Zones, the order of the checks, and the stages of a call.

use std::sync::{Arc, LazyLock};

use neuron_core::{Capability, Effect, EffectClass, Error, ErrorClass};
use neuron_policy::Autonomy::{Full, ReadOnly, Supervised};
use neuron_policy::Reversibility::{Irreversible, Reversible, ReversibleWithCost};
use neuron_policy::Verdict::{Allow, Ask, Deny};
use neuron_policy::*;
use serde_json::json;

use crate::support::*;

fn by_level(case: &Case) -> [Verdict; 3] {
    [ReadOnly, Supervised, Full].map(|level| case.clone().at(level).decide().verdict)
}

#[test]
fn zones_before_the_run() {
    for (needs, expected) in [
        (&[][..], [Allow, Allow, Allow]),
        (&["kv"], [Allow, Allow, Allow]),
        (&["fs-read:."], [Allow, Allow, Allow]),
        (&["fs-write:out"], [Deny, Allow, Allow]),
        (&["fs-read:~/logs"], [Ask, Ask, Allow]),
        (&["fs-read:/srv/ws/files-old"], [Ask, Ask, Allow]),
        (&["fs-read:/srv"], [Ask, Ask, Allow]),
        (&["fs-write:~/out"], [Deny, Allow, Allow]),
        (&["http:example.com"], [Deny, Ask, Allow]),
        (&["http-write:example.com"], [Deny, Ask, Ask]),
        (&["secret:key"], [Deny, Ask, Ask]),
        (&["fs-read:~/logs", "fs-write:out"], [Deny, Ask, Allow]),
    ] {
        assert_eq!(by_level(&Case::needing(needs)), expected, "{needs:?}");
        let through_a_callee = Case::needing(&[]).calling(neuron("helper", needs));
        assert_eq!(by_level(&through_a_callee), expected, "callee with {needs:?}");
    }
}

#[test]
fn zones_of_registered_tools() {
    for (class, reversibility, expected) in [
        (None, Reversible, [Allow, Allow, Allow]),
        (Some("fs-read"), Reversible, [Ask, Ask, Allow]),
        (Some("fs-write"), Reversible, [Deny, Ask, Allow]),
        (Some("http"), Reversible, [Deny, Ask, Allow]),
        (None, ReversibleWithCost, [Deny, Ask, Allow]),
        (Some("http-write"), Reversible, [Deny, Ask, Ask]),
        (None, Irreversible, [Deny, Ask, Ask]),
    ] {
        let case = Case::needing(&[]).calling(tool("mail", class, reversibility, 0));
        assert_eq!(by_level(&case), expected, "{class:?} {reversibility}");
    }
}

#[test]
fn a_write_is_asked_at_its_commit_and_only_if_it_left_the_green_zone() {
    let case = Case::needing(&["fs-write:~/out", "fs-write:scratch"]);
    assert_eq!(by_level(&case.clone().committing(&["scratch/a"])), [Deny, Allow, Allow]);
    let outside = case.committing(&["scratch/a", "~/out/a", "~/out/b"]);
    assert_eq!(by_level(&outside), [Deny, Ask, Allow]);
    let decision = outside.decide();
    assert_eq!(decision.asks, effects(&["fs-write:~/out/a", "fs-write:~/out/b"]));
    assert!(decision.hint.unwrap().ends_with("`--allow fs-write:/home/me/out`"));
}

#[test]
fn a_commit_holds_only_what_was_declared_and_nothing_forbidden() {
    let case = Case::needing(&["fs-write:~/out/day"]).at(Full);
    assert_eq!(case.clone().committing(&["~/out", "~/out/day/a"]).decide().verdict, Allow);
    assert_eq!(case.clone().committing(&["~/out/other"]).decide().rule.as_deref(), Some("law.2"));
    assert_eq!(case.committing(&["~/out/day/.ssh/config"]).decide().via, Via::Forbidden);
}

#[test]
fn a_commit_is_neither_counted_nor_charged_again() {
    let mut case = Case::needing(&["fs-write:out"]).calling(tool("llm", None, Reversible, 1));
    (case.counts.trace, case.spending.today) = (1000, MicroEuros(5_000_000));
    assert_eq!(case.committing(&["out/a"]).decide().verdict, Allow);
}

#[test]
fn the_checks_run_in_their_order() {
    let yaml = "rules: [{ id: stop, match: { tool: job }, effect: deny }]";
    let mut case = Case::needing(&["http:example.com", "fs-read:/etc"]).at(ReadOnly);
    case.callees.push(tool("llm", None, Reversible, 1));
    case.claimed_sender = Some("somebody");
    case.never = selectors(&["http"]);
    case.counts.trace = 1000;
    case.spending.today = MicroEuros(5_000_000);

    type Repair = fn(&mut Case);
    let repairs: [(Via, ErrorClass, Repair); 6] = [
        (Via::Constitution, ErrorClass::Policy, |case| case.claimed_sender = Some("owner")),
        (Via::Forbidden, ErrorClass::Forbidden, |case| case.target.needs.truncate(1)),
        (Via::NeverList, ErrorClass::Policy, |case| case.never.clear()),
        (Via::Rate, ErrorClass::Rate, |case| case.counts.trace = 999),
        (Via::Budget, ErrorClass::Budget, |case| case.spending.today = MicroEuros(4_999_999)),
        (Via::Rule, ErrorClass::Policy, |case| case.target.name = "other".into()),
    ];
    for (via, class, repair) in repairs {
        let decision = case.under(yaml);
        assert_eq!((decision.verdict, decision.via), (Deny, via));
        assert_eq!(decision.error().unwrap().class, class);
        repair(&mut case);
    }
    assert_eq!((case.under(yaml).verdict, case.under(yaml).via), (Deny, Via::Direct));
    assert_eq!(case.at(Supervised).under(yaml).verdict, Ask);
}

#[test]
fn a_path_that_was_not_resolved_breaks_the_perimeter() {
    for path in ["/srv/ws/files/../state", "relative"] {
        let mut case = Case::needing(&[]).at(Full);
        case.target.needs.push(Need::fixed(Effect::FsRead(path.into())));
        assert_eq!(case.decide().rule.as_deref(), Some("law.0"), "{path}");
    }
}

#[test]
fn an_embedder_adds_checks_and_the_lowest_law_decides() {
    let breaking = |law| -> Arc<dyn Check> {
        Arc::new(move |action: &Action<'_>| Some(Violation { law, reason: action.tool.into() }))
    };
    let mut case = Case::needing(&[]);
    case.trace = Some(" ");
    case.checks.push(breaking(Law::Traceability));
    assert_eq!((case.decide().verdict, case.decide().notes.len()), (Allow, 2));
    case.checks.extend([breaking(Law::NoDeception), breaking(Law::NoHarm)]);
    let decision = case.under("mode: off");
    assert_eq!((decision.verdict, &*decision.reason), (Deny, "law.1: job"));
}

#[test]
fn the_never_list_refuses_any_overlap() {
    for (never, need, refused) in [
        ("fs-write", "fs-write:out", true),
        ("fs-write", "fs-read:out", false),
        ("fs-read:~/logs/old", "fs-read:~/logs", true),
        ("fs-read:~/logs", "fs-read:~/logs/old", true),
        ("fs-read:~/logs", "fs-read:~/logs2", false),
        ("http", "http-write:example.com", true),
        ("http-write", "http:example.com", false),
        ("http:example.com", "http-write:example.com:443", true),
        ("http:example.com:81", "http:example.com:82", false),
        ("http:a.example.com", "http:*.example.com", true),
        ("http:*.example.com", "http:example.com", false),
        ("http-write:example.com", "http:example.com", false),
        ("kv", "kv", true),
        ("tool:job", "kv", true),
    ] {
        let case = Case { never: selectors(&[never]), ..Case::needing(&[need]) };
        assert_eq!(case.decide().via == Via::NeverList, refused, "{never} against {need}");
    }
    let case = Case::needing(&[]).calling(tool("mail", Some("http-write"), Reversible, 0));
    assert_eq!(Case { never: selectors(&["http"]), ..case }.decide().via, Via::NeverList);
}

#[test]
fn an_agent_installs_only_an_inert_new_neuron_unasked() {
    static CALLEES: LazyLock<Vec<String>> = LazyLock::new(|| vec!["helper".into()]);
    let install = |capabilities, may_call, name_is_new| Case {
        stage: Stage::Install {
            capabilities,
            may_call,
            name_is_new,
            quotas: &DEFAULT_QUOTAS,
            within_disk_share: true,
        },
        ..Case::needing(&[])
    };
    let inert = install(&[], &[], true);
    assert_eq!(by_level(&inert), [Deny, Allow, Allow]);
    for case in [
        install(&[Capability::Kv], &[], true),
        install(&[], &CALLEES, true),
        install(&[], &[], false),
    ] {
        assert_eq!(by_level(&case), [Deny, Ask, Ask]);
        assert_eq!(case.decide().asks, effects(&["install:job"]));
        // A rule that lets `job` run says nothing about replacing it.
        assert_eq!(case.under("rules: [{ match: { tool: job }, effect: allow }]").verdict, Ask);
    }
    assert_eq!(
        inert.under("rules: [{ match: { tool: create_neuron }, effect: ask }]").verdict,
        Ask
    );
    assert_eq!(Case { never: selectors(&["install"]), ..inert }.decide().verdict, Deny);
}

#[test]
fn a_neuron_is_not_offered_where_it_is_always_denied() {
    let rules = policy(
        "rules:
           - { match: { tool: banned }, effect: deny }
           - { match: { tool: job, args: { force: true } }, effect: deny }",
    );
    let offered = |case: Case| case.ask(&rules, Policy::offers);
    assert!(offered(Case::needing(&["fs-read:~/logs"]).at(ReadOnly)));
    assert!(offered(Case::needing(&["secret:key"])));
    assert!(!offered(Case::needing(&["path=fs-write:."]).at(ReadOnly)));
    assert!(!offered(Case::needing(&[]).calling(tool("mail", None, Irreversible, 0)).at(ReadOnly)));
    assert!(!offered(Case::needing(&[]).calling(neuron("banned", &[]))));
}

#[test]
fn a_policy_that_cannot_be_read_denies_everything() {
    let broken = Policy::deny_all(Error::usage("policy.yaml:3: bad"));
    let error = Case::needing(&[]).ask(&broken, Policy::decide).error().unwrap();
    assert!(error.class == ErrorClass::Policy && error.message.contains("policy.yaml:3"));
    assert!(!Case::needing(&[]).ask(&broken, Policy::offers));
    let decision = bash(&broken, "ls");
    assert!(decision.effect == Deny && decision.enforced && decision.fail_closed);
}

#[test]
fn an_explanation_lists_each_step_of_the_same_decision() {
    let case = Case::needing(&["fs-read:~/logs"]);
    let Explanation { decision, steps } = case.ask(&policy(""), Policy::explain);
    assert_eq!(decision, case.decide());
    let checks: Vec<_> = steps.iter().map(|step| step.check).collect();
    let expected = "sender constitution forbidden never_list rate budget rules zone consent";
    assert_eq!(checks.join(" "), expected);
    assert_eq!(decision.effect_class, Some(EffectClass::FsRead));
    assert_eq!(json!(decision)["verdict"], "approve_required");
}
