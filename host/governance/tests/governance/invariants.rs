//! What holds of every approval.

use neuron_core::{Digest, Effect, ErrorClass};
use neuron_governance::{Answer, ProposalStatus};
use neuron_policy::{Autonomy, Call, Stage, Via};
use serde_json::json;

use crate::support::*;

#[test]
fn only_the_requester_decides() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let proposal = propose(&governance, &reader.call("ada"));
    for answer in [Answer::Once, Answer::Batch, Answer::Always, Answer::Reject, Answer::Never] {
        assert_eq!(
            class_of(governance.answer(&proposal.id, "owner", answer, &operator()).wait()),
            ErrorClass::Approval
        );
    }
    assert_eq!(workspace.audited("approval.refused").len(), 5);
    assert!(
        governance.grants(None).wait().unwrap().is_empty()
            && governance.never_list(None).wait().unwrap().is_empty()
    );

    let approval = approve(&governance, &proposal, Answer::Once);
    let pass = allowed(governance.admit(&reader.call("ada"), approved(approval)).wait().unwrap());
    assert_eq!(pass.decision.via, Via::Approval);
}

#[test]
fn only_the_current_proposal_can_be_answered() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let other_neuron = Neuron { name: "other", ..reader.clone() };
    let old = propose(&governance, &reader.call("ada"));
    let unrelated =
        [reader.call("bob"), reader.call_in("ada", "another"), other_neuron.call("ada")];
    let mut waiting = unrelated.map(|call| propose(&governance, &call)).to_vec();
    waiting.push(propose(&governance, &reader.call("ada")));

    let error = governance.answer(&old.id, "ada", Answer::Once, &operator()).wait().unwrap_err();
    assert!(error.class == ErrorClass::Approval && error.message.contains("superseded"), "{error}");
    assert_eq!(governance.pending(None).wait().unwrap(), waiting);
}

#[test]
fn an_approval_is_spent_before_anything_runs() {
    let workspace = Workspace::new("");
    let proposal = propose(&workspace.open(), &workspace.reader().call("ada"));
    // The process dies with the approval in its hands.
    drop(approve(&workspace.open(), &proposal, Answer::Once));

    let restarted = workspace.open();
    for answer in [Answer::Once, Answer::Always, Answer::Reject] {
        assert_eq!(
            class_of(restarted.answer(&proposal.id, "ada", answer, &operator()).wait()),
            ErrorClass::Approval
        );
    }
    assert!(restarted.grants(None).wait().unwrap().is_empty());
    assert_eq!(workspace.audited("approval.approved").len(), 1);
}

#[test]
fn a_proposal_lasts_ten_minutes() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let [early, late] = ["a", "b"].map(|trace| propose(&governance, &reader.call_in("ada", trace)));
    workspace.advance(599);
    approve(&governance, &early, Answer::Once);
    workspace.advance(1);

    let error = governance.answer(&late.id, "ada", Answer::Once, &operator()).wait().unwrap_err();
    assert!(error.class == ErrorClass::Approval && error.message.contains("expired"), "{error}");
    assert!(governance.pending(None).wait().unwrap().is_empty());
    assert_eq!(
        governance.progress(&late.id, "ada").wait().unwrap().proposal.status,
        ProposalStatus::Expired
    );
}

#[test]
fn senders_share_a_language_and_nothing_else() {
    let workspace = Workspace::new("language: it");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let [of_ada, of_bob] = ["ada", "bob"].map(|sender| propose(&governance, &reader.call(sender)));
    assert_eq!(of_ada.summary.replace("ada", "bob"), of_bob.summary);
    assert_ne!(of_ada.summary, propose(&Workspace::new("").open(), &reader.call("ada")).summary);

    assert_eq!(governance.pending(Some("bob")).wait().unwrap(), std::slice::from_ref(&of_bob));
    assert_eq!(class_of(governance.review(&of_ada.id, Some("bob")).wait()), ErrorClass::NotFound);
    assert_eq!(class_of(governance.progress(&of_ada.id, "bob").wait()), ErrorClass::NotFound);

    approve(&governance, &of_ada, Answer::Always);
    assert!(asks(&governance, &reader.call("bob")));
    assert!(governance.grants(Some("bob")).wait().unwrap().is_empty());
    let grant = &governance.grants(Some("ada")).wait().unwrap()[0];
    assert_eq!(
        class_of(governance.revoke_grant(&grant.id, Some("bob"), &operator()).wait()),
        ErrorClass::NotFound
    );

    governance.add_never("bob", "fs-read", None, &operator()).wait().unwrap();
    allowed(decide(&governance, &reader.call("ada")));
}

#[test]
fn approving_often_grants_nothing() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    for _ in 0..10 {
        let proposal = propose(&governance, &reader.call("ada"));
        let approval = approve(&governance, &proposal, Answer::Once);
        allowed(governance.admit(&reader.call("ada"), approved(approval)).wait().unwrap());
    }
    assert!(asks(&governance, &reader.call("ada")));
    assert!(governance.grants(None).wait().unwrap().is_empty());
}

#[test]
fn an_approval_fits_no_other_call() {
    let workspace = Workspace::new("");
    let (governance, reader, helper) =
        (workspace.open(), workspace.reader(), Neuron::new("helper"));
    let callees = [helper.reached()];
    let shown = Call { callees: &callees, ..reader.call("ada") };

    let upgraded = Neuron { digest: Digest([2; 32]), ..reader.clone() };
    let upgraded_helper = Neuron { digest: Digest([3; 32]), ..helper.clone() };
    // A path beneath the approved one, where a link now leads.
    let redirected =
        Neuron::new("reader").needing(Effect::FsRead(workspace.root.join("home/logs/x")));
    for (change, call) in [
        ("input", Call { input: &json!({ "n": 2 }).into(), ..shown }),
        ("sender", Call { sender: "bob", ..shown }),
        ("level", Call { autonomy: Some(Autonomy::Full), ..shown }),
        ("stage", Call { stage: Stage::Commit(&[]), ..shown }),
        ("version", Call { target: upgraded.reached(), ..shown }),
        ("path", Call { target: redirected.reached(), ..shown }),
        ("callee's version", Call { callees: &[upgraded_helper.reached()], ..shown }),
        ("callees", Call { callees: &[], ..shown }),
    ] {
        let approval = approve(&governance, &propose(&governance, &shown), Answer::Once);
        let error = denied(governance.admit(&call, approved(approval)).wait().unwrap());
        assert_eq!(error.class, ErrorClass::Approval, "another {change}");
    }
}

#[test]
fn the_deny_checks_run_again_on_approval() {
    for (edit, class) in [
        ("forbidden: ['~/logs']", ErrorClass::Forbidden),
        ("rates: { sender_per_minute: 0 }", ErrorClass::Rate),
        ("rules: [{ match: { tool: reader }, effect: deny }]", ErrorClass::Policy),
    ] {
        let workspace = Workspace::new("");
        let (governance, reader) = (workspace.open(), workspace.reader());
        let proposal = propose(&governance, &reader.call("ada"));
        workspace.write_policy(edit);
        let approval = approve(&governance, &proposal, Answer::Once);
        assert_eq!(
            denied(governance.admit(&reader.call("ada"), approved(approval)).wait().unwrap()).class,
            class
        );
    }
}
