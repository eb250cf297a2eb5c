//! Batches, standing grants, the never-list and trust.

use neuron_core::{Digest, Effect, ErrorClass};
use neuron_governance::Answer;
use neuron_policy::Via;
use serde_json::json;

use crate::support::*;

#[test]
fn a_batch_covers_other_inputs_for_ten_minutes() {
    let workspace = Workspace::new("");
    let (running, reader) = (workspace.open(), workspace.reader());
    approve(&workspace.open(), &propose(&running, &reader.call("ada")), Answer::Batch);

    let next = Neuron { input: json!({ "n": 2 }).into(), ..reader };
    workspace.advance(599);
    assert_eq!(allowed(decide(&running, &next.call("ada"))).decision.via, Via::Batch);
    assert!(running.try_admit(&next.call("ada"), None).is_some(), "a batch is served inline");
    workspace.advance(1);
    assert!(asks(&running, &next.call("ada")));
    assert!(running.grants(None).unwrap().is_empty());
}

#[test]
fn a_standing_grant_binds_the_version_and_the_place_until_revoked() {
    let workspace = Workspace::new("");
    let (running, reader) = (workspace.open(), workspace.reader());
    approve(&running, &propose(&running, &reader.call("ada")), Answer::Always);
    workspace.advance(365 * 24 * 3600);
    assert_eq!(allowed(decide(&running, &reader.call("ada"))).decision.via, Via::Grant);

    let upgraded = Neuron { digest: Digest([2; 32]), ..reader.clone() };
    let elsewhere =
        Neuron::new("reader").needing(Effect::FsRead(workspace.root.join("home/logs2")));
    assert!(asks(&running, &upgraded.call("ada")) && asks(&running, &elsewhere.call("ada")));

    let operator = workspace.open();
    operator.revoke_grant(&operator.grants(None).unwrap()[0].id, None).unwrap();
    assert!(asks(&running, &reader.call("ada")));
    assert_eq!(workspace.audited("approval.grant.revoked").len(), 1);
}

#[test]
fn never_denies_what_was_shown_until_revoked() {
    let workspace = Workspace::new("");
    let (running, operator, reader) = (workspace.open(), workspace.open(), workspace.reader());
    let proposal = propose(&running, &reader.call("ada"));
    operator.answer(&proposal.id, "ada", Answer::Never, "cli").unwrap();

    let upgraded = Neuron { digest: Digest([2; 32]), ..reader.clone() };
    denied(decide(&running, &upgraded.call("ada")));
    assert_eq!(workspace.audited("policy.denied")[0].detail["via"], "never_list");
    let elsewhere =
        Neuron::new("reader").needing(Effect::FsRead(workspace.root.join("home/notes")));
    assert!(asks(&running, &elsewhere.call("ada")));

    assert_eq!(class_of(operator.revoke_never("bob", "fs-read:~/logs")), ErrorClass::NotFound);
    operator.revoke_never("ada", "fs-read:~/logs").unwrap();
    assert!(asks(&running, &reader.call("ada")));
}

#[test]
fn the_never_list_beats_a_grant_at_the_next_call() {
    let workspace = Workspace::new("");
    let (running, operator, reader) = (workspace.open(), workspace.open(), workspace.reader());
    approve(&running, &propose(&running, &reader.call("ada")), Answer::Always);
    allowed(decide(&running, &reader.call("ada")));

    operator.add_never("ada", "fs-read", Some("too nosy")).unwrap();
    operator.add_never("ada", "fs-read", None).unwrap();
    denied(decide(&running, &reader.call("ada")));
    let listed = operator.never_list(Some("ada")).unwrap();
    assert_eq!((listed.len(), listed[0].reason.as_deref()), (1, Some("too nosy")));
    assert_eq!(class_of(operator.add_never("ada", "fs-raed", None)), ErrorClass::Usage);
}

#[test]
fn every_kind_of_entry_reads_back_from_the_never_list() {
    let workspace = Workspace::new("autonomy: full");
    for effect in
        ["kv", "http:example.com:8080", "http-write:*.example.com", "secret:api", "fs-write:/x/a:b"]
    {
        let neuron = Neuron::new("needy").needing(effect.parse().unwrap());
        workspace.open().add_never(effect, effect, None).unwrap();
        denied(decide(&workspace.open(), &neuron.call(effect)));
    }
}

#[test]
fn trust_lifts_an_ask_only_where_the_policy_says() {
    let workspace = Workspace::new("");
    let (governance, untrusted) = (workspace.open(), workspace.reader());
    let trusted = Neuron { digest: TRUSTED, ..untrusted.clone() };
    assert!(asks(&governance, &trusted.call("ada")));

    workspace.write_policy("trust: { supervised: { fs-read: 0.9 } }");
    assert_eq!(allowed(decide(&governance, &trusted.call("ada"))).decision.via, Via::TrustPromoted);
    assert!(asks(&governance, &untrusted.call("ada")));
}
