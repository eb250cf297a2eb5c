//! What a proposal holds, for how long, and what follows an answer.

use neuron_core::{Actor, Capability, Effect, ErrorClass, Json, Quotas};
use neuron_governance::{Answer, Answered, Continuation, ProposalKind, ProposalStatus, Ruling};
use neuron_policy::{Call, Stage};
use serde_json::json;

use crate::support::*;

fn staging(name: &str) -> Continuation {
    Continuation { staged: Some(name.into()), ..Continuation::default() }
}

#[test]
fn a_commit_is_reviewed_approved_elsewhere_and_its_outcome_fetched() {
    let workspace = Workspace::new("");
    let (governance, docs) = (workspace.open(), workspace.root.join("home/docs"));
    let writer = Neuron::new("writer").needing(Effect::FsWrite(docs.clone()));
    allowed(decide(&governance, &writer.call("ada")));

    let paths = [docs.join("a.txt")];
    let commit = Call { stage: Stage::Commit(&paths), ..writer.call("ada") };
    let continuation = Continuation {
        payload: json!({ "result": 7 }),
        preview: json!("-private line"),
        requests_sent: vec!["GET example.com".into()],
        staged: Some("ticket".into()),
        staged_bytes: 12,
        ..Continuation::default()
    };
    let proposal = propose_with(&governance, &commit, continuation).unwrap();
    assert_eq!(proposal.kind, ProposalKind::Commit);
    assert_eq!(proposal.effects, [Effect::FsWrite(paths[0].clone())]);
    assert_eq!(proposal.requests_sent, ["GET example.com"]);
    let for_agent = json!(governance.progress(&proposal.id, "ada").wait().unwrap());
    assert!(!for_agent.to_string().contains("private line"));

    let elsewhere = workspace.open();
    let review = elsewhere.review(&proposal.id, Some("ada")).wait().unwrap();
    assert_eq!(
        (review.input, review.preview),
        (writer.input.value().clone(), json!("-private line"))
    );
    let approval = approve(&elsewhere, &proposal, Answer::Once);
    assert_eq!(approval.payload, json!({ "result": 7 }));
    allowed(elsewhere.admit(&commit, approved(approval)).wait().unwrap());
    assert_eq!(governance.progress(&proposal.id, "ada").wait().unwrap().outcome, None);
    let outcome = Json::parse(r#"["the result",123456789012345678901234567890]"#).unwrap();
    elsewhere.record_outcome(&proposal.id, &outcome).wait().unwrap();

    workspace.advance(23 * 3600);
    let progress = governance.progress(&proposal.id, "ada").wait().unwrap();
    assert_eq!(progress.proposal.status, ProposalStatus::Approved);
    assert_eq!(progress.outcome.unwrap().text(), outcome.text());
    workspace.advance(3600);
    assert_eq!(class_of(governance.progress(&proposal.id, "ada").wait()), ErrorClass::NotFound);
    assert!(governance.take_lapsed().wait().unwrap().is_empty());
    assert!(!workspace.state_holds("the result"));
}

#[test]
fn approving_a_new_neuron_does_not_approve_a_replacement() {
    let workspace = Workspace::new("");
    let (governance, neuron) = (workspace.open(), Neuron::new("fresh"));
    let quotas = Quotas::default();
    let install = |name_is_new| Call {
        stage: Stage::Install {
            capabilities: &[Capability::Kv],
            may_call: &[],
            name_is_new,
            quotas: &quotas,
            within_disk_share: true,
        },
        ..neuron.call("ada")
    };
    let proposal = propose(&governance, &install(true));
    assert_eq!(proposal.kind, ProposalKind::Install);
    allowed(
        governance
            .admit(&install(true), approved(approve(&governance, &proposal, Answer::Once)))
            .wait()
            .unwrap(),
    );

    let approval = approve(&governance, &propose(&governance, &install(true)), Answer::Once);
    assert_eq!(
        denied(governance.admit(&install(false), approved(approval)).wait().unwrap()).class,
        ErrorClass::Approval
    );
}

#[test]
fn however_a_proposal_closes_its_input_is_erased() {
    for ending in ["approved", "rejected", "superseded", "expired"] {
        let workspace = Workspace::new("");
        let (governance, plain) = (workspace.open(), workspace.reader());
        let input = json!({ "short": "canary", "long": "canary ".repeat(5000) });
        let reader = Neuron { input: input.clone().into(), ..plain.clone() };
        let continuation =
            Continuation { payload: input.clone(), preview: input, ..staging("ticket") };
        let proposal = propose_with(&governance, &reader.call("ada"), continuation).unwrap();
        assert!(workspace.state_holds("canary"));

        match ending {
            "approved" => drop(approve(&governance, &proposal, Answer::Once)),
            "rejected" => drop(
                governance.answer(&proposal.id, "ada", Answer::Reject, &operator()).wait().unwrap(),
            ),
            "superseded" => drop(propose(&governance, &plain.call("ada"))),
            _ => workspace.advance(600),
        }
        let lapsed = governance.take_lapsed().wait().unwrap();
        assert_eq!(lapsed.len(), usize::from(ending != "approved"), "{ending}");
        assert!(!workspace.state_holds("canary"), "{ending}");
        assert_eq!(class_of(governance.review(&proposal.id, None).wait()), ErrorClass::Approval);
        assert!(governance.take_lapsed().wait().unwrap().is_empty());
    }
}

#[test]
fn files_staged_for_a_commit_that_crashed_lapse_later() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    let proposal =
        propose_with(&governance, &workspace.reader().call("ada"), staging("ticket")).unwrap();
    assert!(governance.take_lapsed().wait().unwrap().is_empty());
    drop(approve(&governance, &proposal, Answer::Once));
    workspace.advance(48 * 3600);
    assert_eq!(workspace.open().take_lapsed().wait().unwrap(), ["ticket"]);
}

#[test]
fn a_sender_has_a_hundred_pending_at_most() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let Ruling::Ask(ask) = decide(&governance, &reader.call("ada")) else { panic!("not an ask") };
    let try_trace = |trace: u32| {
        governance
            .propose(&reader.call_in("ada", &trace.to_string()), &ask, Continuation::default())
            .wait()
    };
    for trace in 0..100 {
        try_trace(trace).unwrap();
    }
    assert_eq!(class_of(try_trace(100)), ErrorClass::Overloaded);
    try_trace(99).expect("one that supersedes needs no room");
    propose(&governance, &reader.call("bob"));
    workspace.advance(600);
    try_trace(100).unwrap();
}

#[test]
fn when_more_is_needed_than_was_approved_all_is_asked_again() {
    let workspace = Workspace::new("green: ['http:example.com']");
    let governance = workspace.open();
    let fetcher = workspace.reader().needing("http:example.com".parse().unwrap());
    let proposal = propose(&governance, &fetcher.call("ada"));
    assert_eq!(proposal.effects.len(), 1);

    workspace.write_policy("");
    let approval = approve(&governance, &proposal, Answer::Once);
    let ruling = governance.admit(&fetcher.call("ada"), approved(approval)).wait().unwrap();
    assert!(matches!(&ruling, Ruling::Ask(ask) if ask.asks.len() == 2), "{ruling:?}");
}

#[test]
fn a_rejection_is_audited_and_forbids_nothing() {
    let workspace = Workspace::new("");
    let (governance, reader) = (workspace.open(), workspace.reader());
    let proposal = propose(&governance, &reader.call("ada"));
    let answered = governance
        .answer(&proposal.id, "ada", Answer::Reject, &Actor::operator("telegram"))
        .wait()
        .unwrap();
    assert!(
        matches!(answered, Answered::Refused(closed) if closed.status == ProposalStatus::Rejected)
    );
    assert_eq!(workspace.audited("approval.rejected")[0].detail["channel"], "telegram");
    assert!(asks(&governance, &reader.call("ada")));
    assert_eq!(
        class_of(governance.answer("unknown", "ada", Answer::Once, &operator()).wait()),
        ErrorClass::NotFound
    );
}

#[test]
fn an_undo_is_approved_once_for_its_own_paths() {
    let workspace = Workspace::new("");
    let (governance, writer) = (workspace.open(), Neuron::new("writer"));
    let [paths, others] = ["home/a", "home/b"].map(|path| [workspace.root.join(path)]);
    let undo = |paths| Call { stage: Stage::Undo(paths), ..writer.call("ada") };
    let proposal = propose(&governance, &undo(&paths));
    assert_eq!(proposal.kind, ProposalKind::Undo);
    for answer in [Answer::Batch, Answer::Always] {
        let refused = governance.answer(&proposal.id, "ada", answer, &operator()).wait();
        assert_eq!(class_of(refused), ErrorClass::Usage);
    }
    let yes = approved(approve(&governance, &proposal, Answer::Once));
    allowed(governance.admit(&undo(&paths), yes).wait().unwrap());

    let yes = approved(approve(&governance, &propose(&governance, &undo(&paths)), Answer::Once));
    assert_eq!(
        denied(governance.admit(&undo(&others), yes).wait().unwrap()).class,
        ErrorClass::Approval
    );
}
