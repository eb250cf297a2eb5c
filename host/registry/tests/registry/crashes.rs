//! Stopping an operation at each of its changes to the disk.
//!
//! The registry traces every such step. A subscriber unwinds from the chosen one; as nothing
//! cleans up on the way, the disk is left as a killed process would leave it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use jiff::SignedDuration;
use neuron_core::{ErrorClass, Result};
use neuron_registry::{Registry, State};
use neuron_store::AuditFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::{OPERATOR, Site, bundle, version};

thread_local! {
    static STEPS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Crash;

impl<S: Subscriber> Layer<S> for Crash {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() == "neuron_workspace::disk"
            && let Some(left) = STEPS_LEFT.get()
        {
            STEPS_LEFT.set(left.checked_sub(1));
            if left == 0 {
                panic::resume_unwind(Box::new(Crash));
            }
        }
    }
}

/// For each step: prepares a site, crashes `operation` there in a host of its own, and checks.
fn at_each_step<T>(
    prepare: impl Fn() -> Site,
    operation: impl Fn(&Registry) -> Result<T>,
    mut check: impl FnMut(&Site),
) {
    static SUBSCRIBE: Once = Once::new();
    SUBSCRIBE.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Crash))
            .unwrap();
        tracing::callsite::rebuild_interest_cache();
    });
    for step in 0.. {
        let site = prepare();
        let doomed = site.another_host();
        doomed.awake(9).unwrap();
        site.clock.advance(SignedDuration::from_secs(1));
        STEPS_LEFT.set(Some(step));
        let ended = panic::catch_unwind(AssertUnwindSafe(|| operation(&doomed).map(drop)));
        STEPS_LEFT.set(None);
        drop(doomed);
        check(&site);
        assert!(site.audited("neuron.signature.invalid").is_empty(), "step {step}");
        assert!(site.registry.workspace().audit().unwrap().verify().unwrap().ok);
        match ended {
            Err(cause) => assert!(cause.is::<Crash>()),
            Ok(result) => {
                assert!(step > 4, "only {step} steps were seen");
                return result.unwrap();
            }
        }
    }
}

fn upgraded_and_called() -> Site {
    let site = Site::with(&["echo"]);
    site.install(&bundle("echo", 2));
    site.call("echo");
    site
}

/// How many entries of this kind the log has once the next host has started.
fn audited_after_restart(site: &Site, event: &str) -> usize {
    site.another_host();
    site.audited(event).len()
}

fn earlier(registry: &Registry) -> Vec<String> {
    registry.versions("echo").unwrap().into_iter().map(|earlier| earlier.version).collect()
}

#[test]
fn a_first_install_is_whole_or_absent() {
    at_each_step(
        Site::new,
        |registry| registry.install(&bundle("echo", 1), &OPERATOR),
        |site| {
            let audited = audited_after_restart(site, "neuron.installed");
            assert_eq!(site.registry.awake(9).unwrap().len(), audited);
            assert_eq!(site.registry.get("echo").is_ok(), audited == 1);
            match site.registry.get("echo") {
                Ok(neuron) => assert_eq!(neuron.digest(), bundle("echo", 1).digest()),
                Err(error) => assert!(
                    error.class == ErrorClass::NotFound
                        && site.registry.names().unwrap().is_empty()
                ),
            }
            site.install(&bundle("echo", 2));
            assert_eq!(site.registry.get("echo").unwrap().digest(), bundle("echo", 2).digest());
        },
    );
}

#[test]
fn an_upgrade_leaves_the_old_version_or_the_new() {
    let mut seen = Vec::new();
    at_each_step(
        upgraded_and_called,
        |registry| registry.install(&bundle("echo", 3), &OPERATOR),
        |site| {
            let audited = audited_after_restart(site, "neuron.installed");
            let next = site.another_host();
            assert_eq!(version(&next, "echo"), audited as u64);
            let status = next.status("echo").unwrap();
            seen.push(version(&next, "echo"));
            match status.version.unwrap().as_str() {
                "2.0.0" => assert_eq!(
                    (status.state, earlier(&next).join(" ")),
                    (State::Active, "1.0.0".into())
                ),
                _ => assert_eq!(
                    (status.state, earlier(&next).join(" ")),
                    (State::Newborn, "2.0.0 1.0.0".into())
                ),
            }
            assert_eq!(status.calls, 1);
        },
    );
    seen.dedup();
    assert_eq!(seen, [2, 3]);
}

#[test]
fn a_rollback_happens_once_or_not_at_all() {
    at_each_step(
        upgraded_and_called,
        |registry| registry.rollback("echo", &OPERATOR),
        |site| {
            let audited = audited_after_restart(site, "neuron.rolled_back");
            let next = site.another_host();
            assert_eq!(version(&next, "echo"), 2 - audited as u64);
            let found = (version(&next, "echo"), earlier(&next).len());
            assert!(found == (2, 1) || found == (1, 0), "{found:?}");
        },
    );
}

#[test]
fn a_neuron_half_archived_can_be_restored() {
    at_each_step(
        upgraded_and_called,
        |registry| registry.set_state("echo", State::Extinct, "done", &OPERATOR),
        |site| {
            let audited = audited_after_restart(site, "neuron.state.changed");
            let found = (site.state("echo"), audited, site.registry.awake(9).unwrap().len());
            assert!(matches!(found, (State::Active, 1, 1) | (State::Extinct, 2, 0)), "{found:?}");
            site.set("echo", State::Active);
            assert_eq!(site.registry.status("echo").unwrap().calls, 1);
        },
    );
}

#[test]
fn a_removal_is_audited_exactly_if_it_stands() {
    for purge in [false, true] {
        at_each_step(
            || Site::with(&["echo"]),
            |registry| registry.remove("echo", purge, &OPERATOR),
            |site| {
                let audited = audited_after_restart(site, "neuron.removed");
                assert_eq!(audited, usize::from(!site.path("echo").exists()));
                let kept = site.registry.workspace().state().join("removed/echo/1");
                assert_eq!(kept.exists(), audited == 1 && !purge);
                assert_eq!(site.registry.awake(9).unwrap().len(), 1 - audited);
            },
        );
    }
}

#[test]
fn a_change_that_the_log_cannot_take_stands_and_is_audited_later() {
    let site = Site::with(&["echo"]);
    let head = site.registry.workspace().state().join("audit.sqlite.head");
    let aside = head.with_extension("aside");
    std::fs::rename(&head, &aside).unwrap();
    std::fs::create_dir(&head).unwrap();
    for state in [State::Dormant, State::Quarantined] {
        let error = site.registry.set_state("echo", state, "now", &OPERATOR).unwrap_err();
        assert!(error.message.contains("took effect"), "{error}");
    }
    assert_eq!(site.refusal("echo"), ErrorClass::State);

    std::fs::remove_dir(&head).unwrap();
    std::fs::rename(&aside, &head).unwrap();
    assert_eq!(audited_after_restart(&site, "neuron.state.changed"), 2);
    assert_eq!(site.audited("neuron.state.changed")[1].detail["to"], "quarantined");
}

#[test]
fn everything_verifies_at_each_step_of_a_rotation_and_after_it_is_resumed() {
    let prepare = || {
        let site = upgraded_and_called();
        site.beside("other").install(&bundle("there", 1), &OPERATOR).unwrap();
        std::fs::copy(site.registry.workspace().signing_key_file(), site.dir.path().join("old"))
            .unwrap();
        site
    };
    let all_verify = |site: &Site| {
        let next = site.another_host();
        assert_eq!((version(&next, "echo"), version(&site.beside("other"), "there")), (2, 1));
        assert_eq!(earlier(&next), ["1.0.0"]);
    };
    at_each_step(
        prepare,
        |registry| registry.rotate_key(&OPERATOR),
        |site| {
            let key = std::fs::read(site.registry.workspace().signing_key_file()).unwrap();
            let rotated = usize::from(key != std::fs::read(site.dir.path().join("old")).unwrap());
            assert_eq!(audited_after_restart(site, "neuron.key.rotated"), rotated);
            let filter = AuditFilter { event: Some("neuron.key".into()), ..AuditFilter::default() };
            let other_log = site.beside("other").workspace().audit().unwrap();
            assert_eq!(other_log.entries(&filter).unwrap().len(), rotated);
            all_verify(site);
            site.install(&bundle("meanwhile", 1));
            let pending = site.registry.workspace().rotation_pending();
            let rotation = site.another_host().rotate_key(&OPERATOR).unwrap();
            assert_eq!((rotation.resumed, rotation.resigned), (pending, 4));
            assert!(!site.registry.workspace().rotation_pending());
            all_verify(site);
            assert_eq!(version(&site.another_host(), "meanwhile"), 1);
        },
    );
}
