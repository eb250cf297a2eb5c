//! What each role may do and see, and whom the audit log names.

use neuron_host::policy::Provenance;
use neuron_host::{
    Answer, AuditFilter, Autonomy, CallOptions, Caller, ErrorClass, Idempotent, Outcome, Role,
    State, TokenSpec,
};
use serde_json::{Value, json};

use super::{install_writer, write};
use crate::harness::{World, bundle, class, manifest, probe_bundle, proposal_id, value};

/// The actor of the latest entry of this kind, as `[name, role]`.
async fn actor_of(world: &World, event: &str) -> Value {
    let filter = AuditFilter { event: Some(event.to_owned()), ..AuditFilter::default() };
    let entry = world.operator().audit_entries(&filter).await.unwrap().remove(0);
    json!([entry.sender, entry.detail["by"]["role"]])
}

#[tokio::test]
async fn only_the_operator_administers_the_host() {
    let world = World::new();
    world.probe("probe", "").await;
    for role in [Role::Agent, Role::Approver] {
        let caller = world.token("ada", role).await;
        let spec = TokenSpec { sender: "ada".into(), role, autonomy: None, elicitation: true };
        let refusals = [
            caller.install(probe_bundle("other", "")).await.err(),
            caller.set_state("probe", State::Quarantined, "because").await.err(),
            caller.remove("probe", true).await.err(),
            caller.source("probe").await.err(),
            caller.neurons().await.err(),
            caller.create_token(spec.clone()).await.err(),
            caller.delegate(spec).err(),
            caller.save_policy("autonomy: full", None).await.err(),
            caller.policy_text().await.err(),
            caller.secrets().await.err(),
            caller.audit_entries(&AuditFilter::default()).await.err(),
            caller.acting_for("bob").err(),
            caller.pending(Some("bob")).await.err(),
        ];
        assert_eq!(refusals.map(|error| error.map(|it| it.class)), [Some(ErrorClass::Policy); 13]);
    }
}

#[tokio::test]
async fn an_agent_cannot_choose_its_sender_level_or_permissions() {
    let world = World::new();
    install_writer(&world).await;
    world.policy("senders: { ada: { autonomy: read_only } }");
    let agent = world.token("ada", Role::Agent).await;
    let input = json!({ "root": "a", "steps": [{ "op": "write", "path": "a", "text": "x" }] });
    let attempts = [
        CallOptions::sent_by("owner"),
        CallOptions { autonomy: Some(Autonomy::Full), ..CallOptions::default() },
        CallOptions { allow: vec!["fs-write".to_owned()], ..CallOptions::default() },
        CallOptions { provenance: Provenance::Trusted, ..CallOptions::default() },
    ];
    for options in attempts {
        let result = agent.invoke("writer", input.clone().into(), options).await;
        assert_eq!(class(&result), ErrorClass::Policy);
    }
    assert_eq!(world.read("workspace/files/a"), None);
    world.probe("scribe", "capabilities: ['fs-write:.']").await;
    let hidden = agent.describe("scribe", CallOptions::default()).await.unwrap_err();
    assert_eq!(hidden.class, ErrorClass::Policy);
}

#[tokio::test]
async fn the_audit_log_names_who_acted_and_not_whose_call_it_was() {
    let world = World::new();
    install_writer(&world).await;
    let agent = world.token("ada", Role::Agent).await;
    let approver = world.token("ada", Role::Approver).await;
    let operator = world.operator().acting_for("ada").unwrap();
    let approve = async |by: &Caller, path, answer| {
        let id = proposal_id(write(&agent, path, "new").await);
        assert_eq!(agent.answer(&id, answer).await.unwrap_err().class, ErrorClass::Approval);
        by.answer(&id, answer).await.unwrap().unwrap()
    };

    approve(&approver, "~/a", Answer::Always).await;
    assert_eq!(actor_of(&world, "approval.approved").await, json!(["ada", "approver"]));
    let written = approve(&operator, "~/b", Answer::Once).await;
    value(operator.undo(&written.invocation_id).await);
    let grant = operator.grants(None).await.unwrap().remove(0);
    operator.revoke_grant(&grant.id, None).await.unwrap();
    operator.add_never("http", None).await.unwrap();
    operator.revoke_never("http").await.unwrap();
    let events = [
        "approval.approved",
        "invocation.undone",
        "approval.grant",
        "approval.never.added",
        "approval.never.revoked",
    ];
    for event in events {
        assert_eq!(actor_of(&world, event).await, json!(["owner", "operator"]), "{event}");
    }
    value(agent.create(probe_bundle("inert", ""), CallOptions::default()).await);
    assert_eq!(actor_of(&world, "neuron.installed").await, json!(["ada", "agent"]));
}

#[tokio::test]
async fn a_remote_senders_guest_has_the_policys_time_zone_and_its_callers_directory() {
    let world = World::new();
    world.policy("senders: { kenji: { time_zone: Asia/Tokyo } }");
    let body =
        b"import os, time\ndef run():\n    return [time.localtime(0).tm_hour, os.getcwd()]\n";
    let test = b"def test_loads():\n    import body\n    assert body.run\n";
    let manifest = manifest("local", "");
    let files: [(&str, &[u8]); _] =
        [("manifest.yaml", manifest.as_bytes()), ("body.py", body), ("test_birth.py", test)];
    world.operator().install(bundle(&files)).await.unwrap();
    let agent = world.token("kenji", Role::Agent).await;
    let remote = agent.invoke("local", json!({}).into(), CallOptions::default()).await;
    assert_eq!(value(remote), json!([9, world.path("workspace/files")]));

    let mut command = world.command(&["invoke", "local", "--sender", "kenji"]);
    let local = command.env("TZ", "Europe/Berlin").output().unwrap().stdout;
    assert_eq!(serde_json::from_slice::<Value>(&local).unwrap(), json!([1, world.path("home")]));
}

#[tokio::test]
async fn an_idempotency_key_is_freed_only_if_nothing_ran() {
    let world = World::new();
    let agent = world.token("ada", Role::Agent).await;
    let attempt = async || {
        let fail = super::steps(&agent, "probe", ".", json!([{ "op": "fail", "message": "no" }]));
        agent.idempotent("key", "probe", b"{}", fail).await.unwrap()
    };
    assert!(matches!(attempt().await, Idempotent::Fresh(it) if it.outcome == Outcome::Invalid));
    // With one unit of fuel, it fails before any is counted.
    world
        .host()
        .registry()
        .install(&probe_bundle("probe", "quotas: { fuel: 1 }"), world.operator().actor())
        .unwrap();
    assert!(
        matches!(attempt().await, Idempotent::Fresh(it) if it.outcome == Outcome::QuotaExceeded)
    );
    assert!(matches!(attempt().await, Idempotent::Replayed(_)));
}
