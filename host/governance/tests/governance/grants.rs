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
    workspace.advance(1);
    assert!(asks(&running, &next.call("ada")));
    assert!(running.grants(None).wait().unwrap().is_empty());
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

    let elsewhere = workspace.open();
    elsewhere
        .revoke_grant(&elsewhere.grants(None).wait().unwrap()[0].id, None, &operator())
        .wait()
        .unwrap();
    assert!(asks(&running, &reader.call("ada")));
    assert_eq!(workspace.audited("approval.grant.revoked").len(), 1);
}

#[test]
fn never_denies_what_was_shown_until_revoked() {
    let workspace = Workspace::new("");
    let (running, elsewhere, reader) = (workspace.open(), workspace.open(), workspace.reader());
    let proposal = propose(&running, &reader.call("ada"));
    elsewhere.answer(&proposal.id, "ada", Answer::Never, &operator()).wait().unwrap();

    let upgraded = Neuron { digest: Digest([2; 32]), ..reader.clone() };
    denied(decide(&running, &upgraded.call("ada")));
    assert_eq!(workspace.audited("policy.denied")[0].detail["via"], "never_list");
    let other_place =
        Neuron::new("reader").needing(Effect::FsRead(workspace.root.join("home/notes")));
    assert!(asks(&running, &other_place.call("ada")));

    assert_eq!(
        class_of(elsewhere.revoke_never("bob", "fs-read:~/logs", &operator()).wait()),
        ErrorClass::NotFound
    );
    elsewhere.revoke_never("ada", "fs-read:~/logs", &operator()).wait().unwrap();
    assert!(asks(&running, &reader.call("ada")));
}

#[test]
fn the_never_list_beats_a_grant_at_the_next_call() {
    let workspace = Workspace::new("");
    let (running, elsewhere, reader) = (workspace.open(), workspace.open(), workspace.reader());
    approve(&running, &propose(&running, &reader.call("ada")), Answer::Always);
    allowed(decide(&running, &reader.call("ada")));

    elsewhere.add_never("ada", "fs-read", Some("too nosy"), &operator()).wait().unwrap();
    elsewhere.add_never("ada", "fs-read", None, &operator()).wait().unwrap();
    denied(decide(&running, &reader.call("ada")));
    let listed = elsewhere.never_list(Some("ada")).wait().unwrap();
    assert_eq!((listed.len(), listed[0].reason.as_deref()), (1, Some("too nosy")));
    assert_eq!(
        class_of(elsewhere.add_never("ada", "fs-raed", None, &operator()).wait()),
        ErrorClass::Usage
    );
}

#[test]
fn every_kind_of_entry_reads_back_from_the_never_list() {
    let workspace = Workspace::new("autonomy: full");
    for effect in
        ["kv", "http:example.com:8080", "http-write:*.example.com", "secret:api", "fs-write:/x/a:b"]
    {
        let neuron = Neuron::new("needy").needing(effect.parse().unwrap());
        workspace.open().add_never(effect, effect, None, &operator()).wait().unwrap();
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
