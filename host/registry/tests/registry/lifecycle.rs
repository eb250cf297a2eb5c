//! Every change of state.

use jiff::SignedDuration;
use neuron_core::{ErrorClass, Outcome};
use neuron_registry::State::{self, Active, Dormant, Extinct, Newborn, Quarantined};
use neuron_registry::journal::InvocationId;

use super::support::{OPERATOR, OWNER, Site, body, bundle};

const ALL: [State; 5] = [Newborn, Active, Dormant, Quarantined, Extinct];

fn changes(site: &Site) -> Vec<String> {
    let describe = |detail: &serde_json::Value| {
        ["from", "to", "reason"].map(|field| detail[field].as_str().unwrap()).join(" > ")
    };
    site.audited("neuron.state.changed").iter().map(|entry| describe(&entry.detail)).collect()
}

#[test]
fn use_and_idleness_move_a_neuron_and_each_move_is_audited_once() {
    let site = Site::with(&["echo"]);
    site.fail("echo");
    assert_eq!(site.state("echo"), Newborn);
    site.call("echo");
    site.pass_days(20);
    site.call("echo");

    site.clock.advance(SignedDuration::from_hours(30 * 24) - SignedDuration::from_secs(1));
    assert_eq!(site.state("echo"), Active);
    site.clock.advance(SignedDuration::from_secs(1));
    assert_eq!(site.another_host().load_all().unwrap()[0].state, Dormant);
    assert_eq!(site.state("echo"), Dormant);

    site.fail("echo");
    assert_eq!(site.state("echo"), Active);
    assert_eq!(
        changes(&site),
        [
            "newborn > active > first successful call",
            "active > dormant > no call for 30 days",
            "dormant > active > woken by a call"
        ]
    );
}

#[test]
fn only_neurons_in_use_are_awake() {
    let site = Site::with(&["edited", "idle", "stopped", "used"]);
    site.set("stopped", Quarantined);
    site.edit("edited/body.py", body(2));
    assert_eq!(site.another_host().awake(usize::MAX).unwrap(), ["idle", "used"]);

    site.call("used");
    site.pass_days(20);
    site.call("used");
    site.pass_days(20);
    assert_eq!(site.another_host().awake(usize::MAX).unwrap(), ["used"]);
    assert_eq!(changes(&site).last().unwrap(), "newborn > dormant > no call for 30 days");
    site.pass_days(10);
    assert!(site.another_host().awake(usize::MAX).unwrap().is_empty());
}

#[test]
fn waking_does_not_make_an_unproven_neuron_active() {
    let site = Site::with(&["echo"]);
    for (succeeds, woken) in [(false, Newborn), (true, Active)] {
        site.pass_days(30);
        assert_eq!(site.state("echo"), Dormant);
        if succeeds {
            site.call("echo");
        } else {
            site.fail("echo");
        }
        assert_eq!(site.state("echo"), woken);
    }
}

#[test]
fn pruning_the_last_call_does_not_age_a_neuron() {
    let site = Site::with(&["echo"]);
    site.call("echo");
    site.pass_days(25);
    site.call("echo");
    site.pass_days(10);
    assert_eq!(site.registry.prune("echo", site.clock.now(), &OPERATOR).unwrap(), 2);
    assert_eq!(site.state("echo"), Active);
    site.pass_days(20);
    assert_eq!(site.state("echo"), Dormant);
}

#[test]
fn the_operator_can_go_from_any_state_to_any_other() {
    let site = Site::with(&["echo"]);
    site.call("echo");
    let running = site.another_host();
    for (from, to) in
        ALL.into_iter().flat_map(|from| ALL.map(|to| (from, to))).filter(|(from, to)| from != to)
    {
        site.set("echo", from);
        site.set("echo", to);
        assert_eq!(changes(&site).last().unwrap(), &format!("{from} > {to} > because"));
        let expected = if to.is_callable() { Ok(to) } else { Err(ErrorClass::State) };
        assert_eq!(
            running.get("echo").map(|neuron| neuron.state()).map_err(|error| error.class),
            expected
        );
        assert_eq!(site.registry.is_installed("echo").unwrap(), to != Extinct);
        assert_eq!(running.load_all().unwrap()[0].calls, 1);
    }
    assert_eq!(site.audited("neuron.state.changed").pop().unwrap().sender.unwrap(), OWNER);
    assert_eq!(
        site.registry.set_state("echo", Active, " ", &OPERATOR).unwrap_err().class,
        ErrorClass::Usage
    );
}

#[test]
fn states_have_italian_names_too() {
    let italian = ["neonato", "attivo", "dormiente", "quarantena", "estinto"];
    assert_eq!(italian.map(|name| name.parse::<State>().unwrap()), ALL);
    assert_eq!(ALL.map(|state| state.as_str().parse::<State>().unwrap()), ALL);
    assert_eq!("dormnt".parse::<State>().unwrap_err().hint.unwrap(), "did you mean `dormant`?");
}

#[test]
fn nothing_leaves_quarantine_without_verifying() {
    let site = Site::with(&["echo"]);
    site.call("echo");
    site.edit("echo/body.py", "tampered");
    assert_eq!(site.refusal("echo"), ErrorClass::Signature);
    assert_eq!(site.another_host().verify("echo").unwrap().state, Quarantined);
    assert_eq!(site.audited("neuron.signature.invalid").len(), 1);
    for state in [Newborn, Active, Dormant] {
        assert_eq!(
            site.registry.set_state("echo", state, "please", &OPERATOR).unwrap_err().class,
            ErrorClass::Signature
        );
    }

    site.edit("echo/body.py", body(1));
    assert_eq!(site.refusal("echo"), ErrorClass::State);
    assert_eq!(site.registry.verify("echo").unwrap().state, Active);

    site.edit("echo/body.py", "again");
    site.set("echo", Extinct);
    assert_eq!(site.audited("neuron.signature.invalid").len(), 2);
    assert_eq!(
        site.registry.set_state("echo", Active, "please", &OPERATOR).unwrap_err().class,
        ErrorClass::Signature
    );
    assert_eq!(site.state("echo"), Extinct);
}

#[test]
fn the_operators_quarantine_outlasts_all_but_the_operator() {
    let site = Site::with(&["echo"]);
    let in_flight = site.registry.get("echo").unwrap();
    site.set("echo", Quarantined);
    site.registry.note_call(&in_flight, Outcome::Success).unwrap();
    site.edit("echo/body.py", "tampered");
    assert_eq!(site.refusal("echo"), ErrorClass::Signature);
    site.edit("echo/body.py", body(1));
    site.pass_days(40);
    assert_eq!(site.registry.verify("echo").unwrap().state, Quarantined);
    assert_eq!(site.registry.install(&bundle("echo", 1), &OPERATOR).unwrap().state, Quarantined);
    assert_eq!(site.registry.install(&bundle("echo", 2), &OPERATOR).unwrap().state, Newborn);
    assert_eq!(site.registry.rollback("echo", &OPERATOR).unwrap().state, Quarantined);
    assert_eq!(site.refusal("echo"), ErrorClass::State);
}

#[test]
fn an_old_versions_success_does_not_prove_the_new() {
    let site = Site::with(&["echo"]);
    let in_flight = site.registry.get("echo").unwrap();
    site.install(&bundle("echo", 2));
    site.registry.note_call(&in_flight, Outcome::Success).unwrap();
    assert_eq!(site.state("echo"), Newborn);
}

#[test]
fn a_call_in_flight_is_journalled_where_its_neuron_went() {
    let site = Site::with(&["echo"]);
    let in_flight = site.another_host().get("echo").unwrap();
    site.set("echo", Extinct);
    let id = InvocationId::new(site.clock.now());
    in_flight.journal().record_blocking(&in_flight.record(id, "trace", OWNER)).unwrap();
    assert_eq!(site.insight().find_invocation(id).unwrap().unwrap().neuron, "echo");
    assert_eq!(
        site.registry.install(&bundle("echo", 2), &OPERATOR).unwrap_err().class,
        ErrorClass::State
    );
}

#[test]
fn a_damaged_state_file_denies_and_a_newer_one_is_left_alone() {
    let site = Site::with(&["echo"]);
    site.edit("echo/state.json", r#"{"format": 2}"#);
    assert!(site.registry.get("echo").unwrap_err().message.contains("format 2"));
    assert_eq!(site.stored_state("echo"), r#"{"format": 2}"#);
    site.edit("echo/state.json", "{");
    assert_eq!(site.refusal("echo"), ErrorClass::State);
    site.set("echo", Active);
    site.call("echo");
}
