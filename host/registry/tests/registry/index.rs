//! Among many neurons, the index spares reading them all, and hides none.

use std::fs;

use neuron_core::ErrorClass;
use neuron_insight::Insight;
use neuron_registry::journal::InvocationId;
use neuron_registry::{InstallOptions, Registry, State};

use crate::support::{OPERATOR, Site, bundle, described, settle};

/// More neurons than are compared with the index one by one.
const MANY: usize = 70;

fn crowded() -> Site {
    let site = Site::new();
    for number in 0..MANY {
        site.plant(&described(
            &format!("n{number:02}"),
            2,
            &format!("purpose: checks item{number}"),
        ));
    }
    assert_eq!(site.registry.load_all().unwrap().len(), MANY);
    site
}

fn found(registry: &Registry, text: &str, limit: usize) -> Vec<String> {
    let matches = Insight::new(registry).search(text, limit).unwrap();
    matches.into_iter().map(|found| found.status.name).collect()
}

#[test]
fn creating_searching_and_offering_read_no_other_neuron() {
    let site = crowded();
    // Whoever read this neuron would quarantine it.
    site.edit("n69/manifest.yaml", "tampered");
    let only_new = InstallOptions { only_new: true, unasked: true, replaces: None };
    site.another_host().install_with(&bundle("fresh", 1), &OPERATOR, only_new).unwrap();
    site.call("fresh");
    site.registry.remove("n00", false, &OPERATOR).unwrap();
    site.set("n01", State::Extinct);
    assert!(site.another_host().unasked_bytes("owner").unwrap() > 0);
    assert_eq!(found(&site.another_host(), "checks", 3), ["n02", "n03", "n04"]);
    assert_eq!(found(&site.another_host(), "fresh", 3), ["fresh"]);
    assert_eq!(site.another_host().awake(2).unwrap(), ["fresh", "n02"]);
    assert!(site.audited("neuron.signature.invalid").is_empty());

    assert!(found(&site.another_host(), "item69", 3).is_empty());
    assert_eq!(site.audited("neuron.signature.invalid").len(), 1);
}

#[test]
fn neurons_moved_in_out_or_edited_by_hand_are_followed() {
    let site = crowded();
    let other = site.beside("other");
    other
        .install(&described("moved", 1, "purpose: sorts photos\nmay_call: [wanted]"), &OPERATOR)
        .unwrap();
    site.install(&bundle("just-before", 1));
    fs::rename(other.workspace().neurons().join("moved"), site.path("moved")).unwrap();
    assert!(site.registry.name_is_taken("wanted").unwrap());
    assert_eq!(found(&site.registry, "photos", 3), ["moved"]);

    fs::remove_dir_all(site.path("moved")).unwrap();
    site.plant(&described("moved", 1, "purpose: sends mail"));
    assert_eq!(found(&site.registry, "mail", 3), ["moved"]);
    assert!(found(&site.registry, "photos", 3).is_empty());

    (0..12).for_each(|number| site.edit(&format!("n{number:02}/body.py"), "tampered"));
    assert_eq!(found(&site.registry, "checks", 2), ["n12", "n13"]);
    assert_eq!(site.refusal("n00"), ErrorClass::Signature);

    site.plant(&described("n20", 2, "purpose: overwritten in place"));
    site.registry.reload("n20").unwrap();
    assert_eq!(found(&site.another_host(), "overwritten", 3), ["n20"]);
}

#[test]
fn an_index_that_is_lost_stale_damaged_or_unusable_gives_the_same_answers() {
    let site = crowded();
    let index = site.registry.workspace().state().join("index-1.sqlite");
    let old = fs::read(&index).unwrap();
    let faults: [&dyn Fn(); 5] = [
        &|| fs::remove_file(&index).unwrap(),
        &|| fs::write(&index, "").unwrap(),
        &|| fs::write(&index, [7; 9000]).unwrap(),
        &|| {
            fs::write(index.with_extension("copy"), &old).unwrap();
            fs::rename(index.with_extension("copy"), &index).unwrap();
        },
        &|| {
            fs::remove_file(&index).unwrap();
            fs::create_dir(&index).unwrap();
        },
    ];
    for (round, fault) in faults.into_iter().enumerate() {
        let fields = format!("purpose: round{round}\nmay_call: [callee{round}]");
        site.another_host()
            .install(&described("n05", 3 + round as u32, &fields), &OPERATOR)
            .unwrap();
        fault();
        for registry in [&site.registry, &site.another_host()] {
            assert_eq!(found(registry, &format!("round{round}"), 3), ["n05"]);
            assert_eq!(registry.awake(usize::MAX).unwrap().len(), MANY);
        }
    }
}

#[test]
fn a_limit_keeps_the_best_fits_and_the_most_used() {
    let site = crowded();
    site.pass_days(1);
    for name in ["n40", "n60", "n60"] {
        site.call(name);
    }
    site.fail("n00");
    site.registry.load_all().unwrap();
    let registry = site.another_host();
    assert_eq!(registry.awake(3).unwrap(), ["n60", "n40", "n00"]);
    assert_eq!(found(&registry, "checking item33", 4), ["n33", "n60", "n40", "n01"]);
    for text in ["checks", "item1", "item1 item22 checks", "", "?"] {
        let all = found(&registry, text, usize::MAX);
        assert_eq!(Insight::new(&registry).count_matches(text).unwrap(), all.len());
        for limit in [0, 1, 11, 30] {
            assert_eq!(found(&registry, text, limit), all[..limit.min(all.len())], "{text}");
        }
    }
}

#[test]
fn looking_up_an_id_opens_only_the_journals_that_may_hold_it() {
    let site = Site::with(&["one", "two", "three", "never-called"]);
    let ids = ["one", "two", "three"]
        .map(|name| site.call_with(name, |record| record.trace_id = name.into()));
    settle();
    let holders = |id: &str| {
        let journals = site.another_host().journals_that_may_hold(id).unwrap();
        Vec::from_iter(journals.into_iter().map(|named| named.neuron))
    };
    for _ in 0..2 {
        assert_eq!(holders(&ids[1].to_string()), ["two"]);
        assert_eq!(holders("three"), ["three"]);
        assert!(holders(&InvocationId::new(site.clock.now()).to_string()).is_empty());
    }
    site.call_with("one", |record| record.trace_id = "three".into());
    assert_eq!(Insight::new(&site.another_host()).trace("three", None).unwrap().len(), 2);
}
