//! The links that a call makes.

use neuron_core::ErrorClass::{Capability, Forbidden};
use neuron_files::{ErrorCode, TEMP_DIR};

use crate::support::*;

#[test]
fn a_new_link_must_lead_to_a_granted_place() {
    let world = World::new();
    world.put("in/a", "a").put("photos/p", "p").put("out/x", "").link("in/exit", "../out");
    let view = world.view(&["rw:in", "r:photos"]);
    view.symlink("../photos/p", "in/relative").unwrap();
    view.symlink(world.path("photos/p").to_str().unwrap(), "in/absolute").unwrap();
    view.symlink("not/yet", "in/dangling").unwrap();
    assert_eq!(class(write(&view, "in/relative", "")), Capability);
    for target in ["../out/x", "..", "/usr", "exit/x"] {
        assert_eq!(class(view.symlink(target, "in/link")), Capability, "{target}");
    }
    assert_eq!(class(view.symlink(".ssh/id", "in/link")), Forbidden);
    for target in ["d/d/../../a", TEMP_DIR] {
        assert_eq!(code(view.symlink(target, "in/link")), ErrorCode::NotPermitted, "{target}");
    }
    world.commit(view).unwrap();
    assert_eq!([world.text("in/relative"), world.text("in/absolute")], ["p", "p"]);
    assert_eq!(class(read(&world.view(&["rw:in"]), "in/relative")), Capability);
}

#[test]
fn no_move_turns_a_link_into_a_way_out() {
    let world = World::new();
    world.put("in/a/b/x", "").link("in/a/b/up", "../../x").link("in/a/b/python", "/usr/bin/python");
    let view = world.view(&["rw:in"]);
    assert_eq!(class(view.replace("in/a/b", "in/b")), Capability);
    view.replace("in/a/b", "in/a/c").unwrap();
    view.replace("in/a/c/python", "in/python").unwrap();

    let temporary = format!("{TEMP_DIR}/dir");
    view.create_dir(&temporary).unwrap();
    view.symlink("/usr", &format!("{temporary}/link")).unwrap();
    assert_eq!(class(view.list(&format!("{temporary}/link"))), Capability);
    assert_eq!(class(view.replace(&temporary, "in/dir")), Capability);
}

#[test]
fn hard_links_are_refused_in_plain_words() {
    let world = World::new();
    let failure = world.put("a", "").view(&["rw:."]).hard_link("a", "b").unwrap_err();
    assert_eq!(failure.code, ErrorCode::NotPermitted);
    assert!(failure.error.message.contains("hard links are not supported"));
}
