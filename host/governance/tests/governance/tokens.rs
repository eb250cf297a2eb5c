//! Bearer tokens and idempotency keys.

use neuron_core::ErrorClass;
use neuron_governance::{Claim, Governance, KeyClaim, Role, TokenSpec};
use neuron_policy::Autonomy;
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
    let Claim::Fresh(claim) = governance.claim_key(sender, key, b"request").unwrap() else {
        panic!("not fresh")
    };
    claim
}

#[test]
fn a_running_server_sees_a_token_come_and_go_at_once() {
    let workspace = Workspace::new("");
    let (server, operator) = (workspace.open(), workspace.open());
    assert_eq!(server.authenticate("").unwrap(), None);

    let [new, other] =
        ["ada", "bob"].map(|sender| operator.create_token(spec(sender), "owner").unwrap());
    assert_eq!(*server.authenticate(&new.token).unwrap().unwrap(), new.info);
    assert_eq!(
        server.try_authenticate(&new.token).flatten().unwrap().autonomy,
        Some(Autonomy::ReadOnly)
    );
    for wrong in [&new.info.id, &new.token[..new.token.len() - 1], ""] {
        assert_eq!(server.try_authenticate(wrong), Some(None));
    }

    operator.revoke_token(&new.info.id, "owner").unwrap();
    assert_eq!(server.try_authenticate(&new.token), None);
    assert_eq!(server.authenticate(&new.token).unwrap(), None);
    assert_eq!(server.tokens().unwrap(), [other.info]);
    assert_eq!(class_of(operator.revoke_token(&new.info.id, "owner")), ErrorClass::NotFound);
    assert_eq!(workspace.audited("token").len(), 3);
    assert!(!workspace.state_holds(&other.token[4..]));
}

#[test]
fn a_token_needs_a_sender_that_reads_as_what_it_is() {
    let workspace = Workspace::new("");
    for sender in ["", "owner ", "own\u{200b}er", "a\nb", &"x".repeat(129)] {
        assert_eq!(
            workspace.open().create_token(spec(sender), "owner").err().unwrap().class,
            ErrorClass::Usage
        );
    }
}

#[test]
fn a_key_gives_its_first_result_for_a_day() {
    let workspace = Workspace::new("");
    let (first, second) = (workspace.open(), workspace.open());
    let claim = fresh(&first, "ada", "k");
    assert_eq!(class_of(second.claim_key("ada", "k", b"request")), ErrorClass::Conflict);
    first.complete_key(claim, &json!({ "ok": true })).unwrap();

    workspace.advance(24 * 3600 - 1);
    let again = second.claim_key("ada", "k", b"request").unwrap();
    assert!(matches!(again, Claim::Done(result) if result == json!({ "ok": true })));
    assert_eq!(class_of(second.claim_key("ada", "k", b"another")), ErrorClass::Conflict);
    drop(fresh(&second, "bob", "k"));
    workspace.advance(1);
    drop(fresh(&second, "ada", "k"));
}

#[test]
fn a_released_key_is_free_and_one_cut_off_is_not() {
    let workspace = Workspace::new("");
    let governance = workspace.open();
    governance.release_key(fresh(&governance, "ada", "k")).unwrap();
    drop(fresh(&governance, "ada", "k"));
    assert_eq!(class_of(workspace.open().claim_key("ada", "k", b"request")), ErrorClass::Conflict);
    for key in ["", &"k".repeat(256)] {
        assert_eq!(class_of(governance.claim_key("ada", key, b"request")), ErrorClass::Usage);
    }
}
