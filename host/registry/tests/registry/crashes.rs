//! Stopping an operation at each of its changes to the disk.
//!
//! The registry traces every such step. A subscriber unwinds from the chosen one; as nothing
//! cleans up on the way, the disk is left as a killed process would leave it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use neuron_core::{ErrorClass, Result};
use neuron_registry::{Registry, State};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::{OWNER, Site, bundle, version};

thread_local! {
    static STEPS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Crash;

impl<S: Subscriber> Layer<S> for Crash {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() == "neuron_registry::disk"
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
        STEPS_LEFT.set(Some(step));
        let ended = panic::catch_unwind(AssertUnwindSafe(|| operation(&doomed).map(drop)));
        STEPS_LEFT.set(None);
        drop(doomed);
        check(&site);
        assert!(site.audited("neuron.signature.invalid").is_empty(), "step {step}");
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

fn earlier(registry: &Registry) -> Vec<String> {
    registry.versions("echo").unwrap().into_iter().map(|earlier| earlier.version).collect()
}

#[test]
fn a_first_install_is_whole_or_absent() {
    at_each_step(
        Site::new,
        |registry| registry.install(&bundle("echo", 1), OWNER),
        |site| {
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
        |registry| registry.install(&bundle("echo", 3), OWNER),
        |site| {
            let next = site.another_host();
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
        |registry| registry.rollback("echo", OWNER),
        |site| {
            let next = site.another_host();
            let found = (version(&next, "echo"), earlier(&next).len());
            assert!(found == (2, 1) || found == (1, 0), "{found:?}");
        },
    );
}

#[test]
fn a_neuron_half_archived_can_be_restored() {
    at_each_step(
        upgraded_and_called,
        |registry| registry.set_state("echo", State::Extinct, "done", OWNER),
        |site| {
            assert!(matches!(site.state("echo"), State::Active | State::Extinct));
            site.set("echo", State::Active);
            assert_eq!(site.registry.status("echo").unwrap().calls, 1);
        },
    );
}

#[test]
fn everything_verifies_at_each_step_of_a_rotation_and_after_it_is_resumed() {
    let prepare = || {
        let site = upgraded_and_called();
        site.beside("other").install(&bundle("there", 1), OWNER).unwrap();
        site
    };
    let all_verify = |site: &Site| {
        let next = site.another_host();
        assert_eq!((version(&next, "echo"), version(&site.beside("other"), "there")), (2, 1));
        assert_eq!(earlier(&next), ["1.0.0"]);
    };
    at_each_step(
        prepare,
        |registry| registry.rotate_key(OWNER),
        |site| {
            all_verify(site);
            site.install(&bundle("meanwhile", 1));
            let pending = site.registry.workspace().rotation_pending();
            let rotation = site.another_host().rotate_key(OWNER).unwrap();
            assert_eq!((rotation.resumed, rotation.resigned), (pending, 4));
            assert!(!site.registry.workspace().rotation_pending());
            all_verify(site);
            assert_eq!(version(&site.another_host(), "meanwhile"), 1);
        },
    );
}
