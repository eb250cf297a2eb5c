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
