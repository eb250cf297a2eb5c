//! Answers that allow a folder or a host, the first call of an install, and the end of a grant.

use jiff::{SignedDuration, Timestamp};
use neuron_host::policy::Language;
use neuron_host::{
    Answer, CallOptions, CallResult, Caller, Clock, ErrorClass, Outcome, Proposal, Role, TokenSpec,
};
use serde_json::{Value, json};

use crate::harness::{World, class, probe_bundle, proposal_id, value};
use crate::network::mock::Mock;

const READER: &str = "capabilities: ['fs-read:$root']";
const EDITOR: &str = "capabilities: ['fs-read:$root', 'fs-write:$root']";

/// A new connection of the agent `ada`.
fn connect(world: &World) -> Caller {
    let spec =
        TokenSpec { sender: "ada".into(), role: Role::Agent, autonomy: None, elicitation: false };
    world.operator().delegate(spec).unwrap()
}

fn input(root: &str, step: Value) -> Value {
    json!({ "root": root, "steps": [step] })
}

async fn call(agent: &Caller, name: &str, root: &str, step: Value) -> CallResult {
    agent.invoke(name, input(root, step).into(), CallOptions::default()).await
}

async fn read(agent: &Caller, name: &str, path: &str) -> CallResult {
    call(agent, name, path, json!({ "op": "read", "path": path })).await
}

async fn write(agent: &Caller, name: &str, folder: &str, text: &str) -> CallResult {
    call(
        agent,
        name,
        folder,
        json!({ "op": "write", "path": format!("{folder}/new"), "text": text }),
    )
    .await
}

async fn answer(world: &World, asked: CallResult, word: &str) -> CallResult {
    let (person, id) = (world.operator().acting_for("ada").unwrap(), proposal_id(asked));
    person
        .having_seen(neuron_host::Seen::UNSEEN)
        .answer(&id, word.parse().unwrap())
        .await
        .unwrap()
        .unwrap()
}

fn proposal(result: &CallResult) -> &Proposal {
    &result.proposal.as_ref().unwrap_or_else(|| panic!("no proposal: {result:?}")).proposal
}

fn asks(result: CallResult) -> bool {
    assert!(result.error.is_none(), "{result:?}");
    result.outcome == Outcome::ApprovalRequired
}

async fn with_documents(clock: Clock) -> World {
    let world = World::on(clock);
    for file in ["docs/a", "docs/b", "docs2/a", "loose", "other"] {
        world.write(&format!("home/{file}"), "text");
    }
    world.probe("reader", READER).await;
    world.probe("editor", EDITOR).await;
    world
}

#[tokio::test]
async fn a_grant_for_a_session_covers_one_folder_and_ends_with_the_session() {
    let world = with_documents(Clock::system()).await;
    let agent = connect(&world);
    let asked = read(&agent, "reader", "~/docs/a").await;
    let offers = proposal(&asked).offers(Language::English);
    let offer = offers.iter().find(|it| it.answer.to_string() == "session_read_all").unwrap();
    let folder = world.path("home/docs").display().to_string();
    assert!(offer.is_primary && offer.detail.ends_with(&format!(": read {folder}")), "{offer:?}");
    assert!(offer.detail.contains("scripts included") && offer.detail.contains("this session"));
    assert!(offers.iter().filter(|offer| offer.is_primary).count() <= 5);
    value(answer(&world, asked, "session_read_all").await);

    assert!(!asks(read(&agent, "editor", "~/docs/b").await));
    assert!(asks(read(&agent, "reader", "~/docs2/a").await));
    assert!(asks(write(&agent, "editor", "~/docs", "x").await));
    assert!(asks(read(&connect(&world), "reader", "~/docs/a").await));
    agent.end_session().await.unwrap();
    assert_eq!(world.operator().grants(None).await.unwrap(), []);
    assert!(asks(read(&agent, "reader", "~/docs/a").await));
}

#[tokio::test]
async fn a_lasting_grant_covers_changes_of_one_neuron_and_one_sender() {
    let world = with_documents(Clock::system()).await;
    world.probe("second", EDITOR).await;
    let asked = write(&connect(&world), "editor", "~/docs", "one").await;
    let done = answer(&world, asked, "lasting_change_neuron").await;
    assert!(!asks(done));

    let agent = connect(&world);
    let done = write(&agent, "editor", "~/docs", "two").await;
    assert_eq!(world.read("home/docs/new").as_deref(), Some("two"));
    assert!(asks(agent.undo(&done.invocation_id).await));
    assert!(asks(write(&agent, "second", "~/docs", "x").await));
    assert!(asks(write(&world.token("bob", Role::Agent).await, "editor", "~/docs", "x").await));

    world.policy("rules: [{ match: { tool: editor }, effect: ask }]");
    assert!(asks(write(&agent, "editor", "~/docs", "three").await));
}

#[tokio::test]
async fn a_change_that_may_have_no_undo_is_asked_about_despite_a_grant() {
    let world = with_documents(Clock::system()).await;
    let effects = ["fs-read:~/docs".into(), "fs-write:~/docs".into()];
    world.operator().acting_for("ada").unwrap().grant(&effects).await.unwrap();
    std::fs::File::create(world.path("home/docs/disk")).unwrap().set_len(2 << 30).unwrap();
    let agent = connect(&world);
    let rename = json!({ "op": "rename", "from": "~/docs/disk", "to": "~/docs/image" });
    assert!(!asks(call(&agent, "editor", "~/docs", rename).await));
    let remove = json!({ "op": "remove", "path": "~/docs/image" });
    assert!(asks(call(&agent, "editor", "~/docs", remove).await));
}

#[tokio::test]
async fn a_file_in_the_home_does_not_stand_for_the_home() {
    let world = with_documents(Clock::system()).await;
    let agent = connect(&world);
    value(answer(&world, read(&agent, "reader", "~/loose").await, "lasting_read_all").await);
    assert!(!asks(read(&agent, "reader", "~/loose").await));
    assert!(asks(read(&agent, "reader", "~/other").await));
}

#[tokio::test]
async fn a_secret_that_was_allowed_for_fetching_is_asked_about_for_sending() {
    let (world, mock) = (World::new(), Mock::start());
    for (name, kind) in [("fetcher", "http"), ("poster", "http-write")] {
        world.probe(name, &format!("capabilities: ['{kind}:{}', 'secret:api']", mock.host)).await;
    }
    let (agent, nothing) = (connect(&world), json!({ "op": "value", "value": 1 }));
    let asked = call(&agent, "fetcher", "", nothing.clone()).await;
    value(answer(&world, asked, "lasting_read_all").await);
    assert!(!asks(call(&agent, "fetcher", "", nothing.clone()).await));

    let asked = call(&agent, "poster", "", nothing).await;
    assert_eq!(proposal(&asked).effects.len(), 2);
    let offers = proposal(&asked).offers(Language::English);
    assert!(offers.iter().all(|offer| !matches!(offer.answer, Answer::Allow(_))), "{offers:?}");
}

#[tokio::test]
async fn one_yes_covers_an_install_and_its_first_call_and_no_other() {
    let world = with_documents(Clock::system()).await;
    let agent = connect(&world);
    let step = json!({ "op": "write", "path": "~/docs/new", "text": "first" });
    let first_input = Some(input("~/docs", step).to_string());
    let options = CallOptions { first_input, ..CallOptions::default() };
    let asked = agent.create(probe_bundle("fresh", EDITOR), options).await;
    let (summary, docs) = (&proposal(&asked).summary, world.path("home/docs"));
    let covered = format!("read {0}; change {0}, which can be undone", docs.display());
    assert!(summary.contains("first call") && summary.ends_with(&covered), "{summary}");
    value(answer(&world, asked, "once").await);

    assert!(asks(write(&agent, "fresh", "~/docs2", "elsewhere").await));
    assert!(asks(write(&agent, "editor", "~/docs", "other code").await));
    value(write(&agent, "fresh", "~/docs", "first").await);
    assert_eq!(world.read("home/docs/new").as_deref(), Some("first"));
    assert!(asks(write(&agent, "fresh", "~/docs", "second").await));
}

#[tokio::test]
async fn revoking_a_grant_ends_its_twins_and_names_what_still_allows_the_call() {
    let world = with_documents(Clock::system()).await;
    let (agent, operator) = (connect(&world), world.operator());
    let mut waiting = Vec::new();
    for word in ["always", "always", "batch", "lasting_read_neuron", "lasting_read_all"] {
        waiting.push((read(&agent, "reader", "~/docs/a").await, word));
    }
    for (asked, word) in waiting {
        value(answer(&world, asked, word).await);
    }
    let grants = operator.grants(None).await.unwrap();
    let revoked = operator.revoke_grant(&grants[0].id, None).await.unwrap();
    assert_eq!((revoked.also_ended.len(), &revoked.still_allowed_by[..]), (3, &grants[4..]));
    operator.revoke_grant(&grants[4].id, None).await.unwrap();
    assert!(asks(read(&agent, "reader", "~/docs/a").await));
}

#[tokio::test]
async fn a_grant_ends_with_its_version_and_no_rollback_brings_it_back() {
    let world = with_documents(Clock::system()).await;
    let (agent, operator) = (connect(&world), world.operator());
    let caller = format!("{READER}\nmay_call: [editor]");
    world.probe("caller", &caller).await;
    let grant = async |name| {
        value(answer(&world, read(&agent, name, "~/docs/a").await, "always").await);
        assert_eq!(operator.grants(None).await.unwrap().len(), 1);
    };

    grant("caller").await;
    world.probe("editor", READER).await;
    operator.rollback("editor").await.unwrap();
    assert_eq!(operator.grants(None).await.unwrap(), []);

    world.probe("reader", EDITOR).await;
    grant("reader").await;
    operator.rollback("reader").await.unwrap();
    assert_eq!(operator.grants(None).await.unwrap(), []);

    grant("reader").await;
    operator.remove("reader", false).await.unwrap();
    assert_eq!(operator.grants(None).await.unwrap(), []);
}

#[tokio::test]
async fn a_stray_space_or_a_wrong_sender_never_makes_an_entry_that_protects_nothing() {
    let world = with_documents(Clock::system()).await;
    let (agent, operator) = (connect(&world), world.operator());
    world.policy("green: ['fs-read: ~/docs2 ']\nforbidden: [' ~/loose']\nsenders: { alice: {} }");
    assert!(!asks(read(&agent, "reader", "~/docs2/a").await));
    assert_eq!(class(&read(&agent, "reader", "~/loose").await), ErrorClass::Forbidden);
    let ada = operator.acting_for("ada").unwrap();
    for entry in ["fs-read: ~/docs", "fs-read:~/docs ", " fs-read :~/docs", " fs-read "] {
        ada.add_never(entry, None).await.unwrap();
        assert_eq!(class(&read(&agent, "reader", "~/docs/a").await), ErrorClass::Policy, "{entry}");
        ada.revoke_never(entry).await.unwrap();
    }

    for sender in [" ", "ada ", " ada"] {
        assert!(operator.acting_for(sender).unwrap().add_never("http", None).await.is_err());
        assert!(operator.check_known_sender(sender).await.is_err());
    }
    for sender in ["owner", "alice", "ada"] {
        operator.check_known_sender(sender).await.unwrap();
    }
    let hint = operator.check_known_sender("alicee").await.unwrap_err().hint.unwrap();
    assert!(hint.contains("`alice`"), "{hint}");
}

#[tokio::test]
async fn a_proposal_lasts_as_long_as_the_policy_says_and_a_session_half_a_day() {
    let clock = Clock::manual(Timestamp::now());
    let world = with_documents(clock.clone()).await;
    world.policy("proposal_minutes: 1440\ngreen: ['fs-read:~/docs']");
    let agent = world.token("ada", Role::Agent).await;
    let first = write(&agent, "editor", "~/docs", "late").await;
    let second = proposal_id(write(&agent, "editor", "~/docs", "too late").await);
    clock.advance(SignedDuration::from_mins(1439));
    value(answer(&world, first, "session_change_all").await);
    clock.advance(SignedDuration::from_mins(1));
    let person = world.operator().acting_for("ada").unwrap();
    assert!(person.answer(&second, Answer::Once).await.unwrap_err().message.contains("expired"));

    assert!(!asks(write(&agent, "editor", "~/docs", "covered").await));
    clock.advance(SignedDuration::from_hours(12));
    assert!(asks(write(&agent, "editor", "~/docs", "not covered").await));
}

#[tokio::test]
async fn the_command_line_gives_and_lists_grants() {
    let world = with_documents(Clock::system()).await;
    let invoke = |path: &str| {
        let input = input(path, json!({ "op": "read", "path": path })).to_string();
        world.json(&["invoke", "reader", "--input", &input])
    };
    let (status, asked) = invoke("~/docs/a");
    assert_eq!(status, 4);
    let id = asked["proposal"]["id"].as_str().unwrap();
    let approve = ["approvals", "approve", id, "--until", "session-ends", "--all-code"];
    assert_eq!(world.json(&approve).0, 0);
    assert_eq!((invoke("~/docs/b").0, invoke("~/docs2/a").0), (0, 4));

    assert_eq!(world.json(&["approvals", "allow", "fs-read:~/docs2"]).0, 0);
    assert_eq!(world.json(&["approvals", "allow", "http-write:example.com"]).0, 2);
    assert_eq!(invoke("~/docs2/a").0, 0);
    let listed = String::from_utf8(world.cli(&["approvals", "grants"]).stdout).unwrap();
    assert!(
        listed.contains("with its session") && listed.contains("when you revoke it"),
        "{listed}"
    );
}
