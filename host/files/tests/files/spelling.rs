//! Names that differ only in letter case, Unicode form or kind of space.

use std::fs;
use std::path::Path;

use neuron_core::{ErrorClass, ForbiddenPaths};

use crate::support::*;

#[test]
fn a_place_covers_its_other_spellings() {
    for (place, path, expected) in [
        ("/ws/policy.yaml", "/ws/Policy.YAML", true),
        ("/ws/state", "/WS/State/x", true),
        ("/ws/caf\u{e9}", "/ws/CAFE\u{301}/x", true),
        ("/ws/stra\u{df}e", "/ws/STRASSE", true),
        ("/ws/keys", "/ws/\u{212a}eys", true),
        ("/ws/state/", "/ws//state", true),
        ("/", "/ws", true),
        ("/ws/state", "/ws/State2", false),
        ("/ws/state", "/ws", false),
        ("/ws/caf\u{e9}", "/ws/cafe", false),
    ] {
        assert_eq!(
            ForbiddenPaths::may_cover(Path::new(place), Path::new(path)),
            expected,
            "{path}"
        );
    }
    assert!(ForbiddenPaths::is_credential_folder(".\u{17f}sh".as_ref()));
}

#[test]
fn an_absent_forbidden_file_cannot_be_made_in_another_case_where_case_is_ignored() {
    let world = World::new();
    let create = || write(&world.view(&["w:."]), "config/host/Neuron.KEY", "chosen");
    world.put("config/host/readme", "");
    if !world.path("config/host/README").exists() {
        create().unwrap();
        // To a lookup, this is what a file system that ignores case looks like.
        fs::hard_link(world.path("config/host/readme"), world.path("config/host/README")).unwrap();
    }
    assert_eq!(class(create()), ErrorClass::Forbidden);
}

#[test]
fn a_file_can_be_renamed_to_another_case() {
    let world = World::new();
    let view = world.put("a.txt", "a").view(&["rw:."]);
    view.rename("a.txt", "A.txt", false).unwrap();
    world.commit(view).unwrap();
    assert_eq!(world.view(&["r:."]).list(".").unwrap(), ["A.txt"]);
    world.ledger.undo_now("call", "owner").unwrap();
    assert_eq!(world.view(&["r:."]).list(".").unwrap(), ["a.txt"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_missing_name_that_looks_like_an_existing_one_has_a_hint() {
    let world = World::new();
    world.put("shots/at 9.41\u{202f}AM.png", "").put("cafe\u{301}/menu", "");
    let hint = |grant: &str, path| {
        let failure = read(&world.view(&[grant]), path).unwrap_err();
        assert_eq!(failure.kind, neuron_files::FileErrorKind::NotFound);
        failure.error.hint.unwrap_or_default()
    };
    for grant in ["r:.", "r:shots/at 9.41 AM.png"] {
        assert!(hint(grant, "shots/at 9.41 AM.png").contains(r"`~/shots/at 9.41\u{202f}AM.png`"));
    }
    assert!(hint("r:.", "caf\u{e9}/menu").contains(r"`~/cafe\u{301}`"));
    assert_eq!(hint("r:.", "shots/at 9.42 AM.png"), "");
}
