//! Bearer tokens and idempotency keys.

use neuron_core::{ErrorClass, Role};
use neuron_governance::{Admission, Claim, Governance, KeyClaim, TokenSpec};
use neuron_policy::{Autonomy, Call, Stage};
use serde_json::json;

use crate::support::*;

fn spec(sender: &str) -> TokenSpec {
    TokenSpec {
        sender: sender.into(),
        role: Role::Agent,
        autonomy: Some(Autonomy::ReadOnly),
        elicitation: true,
    }
}

#[track_caller]
fn fresh(governance: &Governance, sender: &str, key: &str) -> KeyClaim {
    let Claim::Fresh(claim) = governance.claim_key(sender, key, b"request").wait().unwrap() else {
        panic!("not fresh")
    };
    claim
}

#[test]
fn a_running_server_sees_a_token_come_and_go_at_once() {
    let workspace = Workspace::new("");
    let (server, elsewhere) = (workspace.open(), workspace.open());
    assert_eq!(server.authenticate("").wait().unwrap(), None);

    let [new, other] = ["ada", "bob"]
        .map(|sender| elsewhere.create_token(spec(sender), &operator()).wait().unwrap());
    assert_eq!(*server.authenticate(&new.token).wait().unwrap().unwrap(), new.info);
    assert_eq!(
        server.authenticate(&new.token).wait().unwrap().unwrap().autonomy,
        Some(Autonomy::ReadOnly)
    );
    for wrong in [&new.info.id, &new.token[..new.token.len() - 1], ""] {
        assert_eq!(server.authenticate(wrong).wait().unwrap(), None);
    }

    elsewhere.revoke_token(&new.info.id, &operator()).wait().unwrap();
    assert_eq!(server.authenticate(&new.token).wait().unwrap(), None);
    assert_eq!(server.tokens().wait().unwrap(), [other.info]);
    assert_eq!(
        class_of(elsewhere.revoke_token(&new.info.id, &operator()).wait()),
        ErrorClass::NotFound
    );
    assert_eq!(workspace.audited("token").len(), 3);
    assert!(!workspace.state_holds(&other.token[4..]));
}

#[test]
fn a_token_needs_a_sender_that_reads_as_what_it_is() {
    let workspace = Workspace::new("");
    for sender in ["", "owner ", "own\u{200b}er", "a\nb", &"x".repeat(129)] {
        assert_eq!(
            workspace.open().create_token(spec(sender), &operator()).wait().err().unwrap().class,
            ErrorClass::Usage
        );
    }
}

#[test]
fn a_key_gives_its_first_result_for_a_day() {
    let workspace = Workspace::new("");
    let (first, second) = (workspace.open(), workspace.open());
    let claim = fresh(&first, "ada", "k");
    assert_eq!(class_of(second.claim_key("ada", "k", b"request").wait()), ErrorClass::Conflict);
    first.complete_key(claim, &json!({ "ok": true })).wait().unwrap();

    workspace.advance(24 * 3600 - 1);
    let again = second.claim_key("ada", "k", b"request").wait().unwrap();
    assert!(matches!(again, Claim::Done(result) if result == json!({ "ok": true })));
    assert_eq!(class_of(second.claim_key("ada", "k", b"another").wait()), ErrorClass::Conflict);
    drop(fresh(&second, "bob", "k"));
    workspace.advance(1);
    drop(fresh(&second, "ada", "k"));
}

#[test]
fn a_released_key_is_free_and_one_cut_off_is_not() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    governance.release_key(fresh(&governance, "ada", "k")).wait().unwrap();
    drop(fresh(&governance, "ada", "k"));
    assert_eq!(
        class_of(workspace.open().claim_key("ada", "k", b"request").wait()),
        ErrorClass::Conflict
    );
    for key in ["", &"k".repeat(256)] {
        assert_eq!(
            class_of(governance.claim_key("ada", key, b"request").wait()),
            ErrorClass::Usage
        );
    }
}

#[test]
fn no_token_has_the_operators_role() {
    let (workspace, spec) = (Workspace::new(""), TokenSpec { role: Role::Operator, ..spec("ada") });
    let refused = workspace.open().create_token(spec, &operator()).wait();
    assert_eq!(refused.err().unwrap().class, ErrorClass::Usage);
}

#[test]
fn a_call_whose_token_was_revoked_is_denied_at_every_stage() {
    let workspace = Workspace::new("");
    let (server, echo) = (workspace.open(), Neuron::new("echo"));
    let id = agent_token(&server, "ada").info.id;
    let verdicts = || {
        [Stage::Run, Stage::Nested, Stage::Commit(&[]), Stage::Undo(&[])].map(|stage| {
            let admission = Admission { token: Some(&id), ..Admission::default() };
            is_allowed(server.admit(&Call { stage, ..echo.call("ada") }, admission).wait())
        })
    };
    assert_eq!((verdicts(), server.token_is_valid(&id).wait()), ([true; 4], Ok(true)));
    workspace.open().revoke_token(&id, &operator()).wait().unwrap();
    assert_eq!((verdicts(), server.token_is_valid(&id).wait()), ([false; 4], Ok(false)));
}
