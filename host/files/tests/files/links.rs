//! The links that a call makes.

use neuron_core::ErrorClass::{Capability, Forbidden};
use neuron_files::{Anchors, ErrorCode, FileResult, TEMP_DIR, View};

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

type Way<'a> = &'a dyn Fn(&View) -> FileResult<()>;

fn check(view: &View) -> FileResult<()> {
    finish(|| view.check_links())
}

#[test]
fn no_link_of_a_guest_shows_a_link_outside() {
    let world = World::new();
    world.put("in/a", "a").put("out/f", "").link("in/exit", "../out");
    let earlier = world.view(&["rw:in"]);
    earlier.symlink("door/x", "in/committed").unwrap();
    world.commit(earlier).unwrap();
    let refusals = || {
        let view = world.view(&["rw:in"]);
        view.symlink("door/x", "in/staged").unwrap();
        view.replace("in/exit", "in/door").unwrap();
        let mut refusals = vec![check(&view).unwrap_err()];
        let temporary = format!("{TEMP_DIR}/link");
        for path in
            ["out/x", "out/x/a", "out/x/../../in/a", "in/door/x", "in/staged", "in/committed"]
        {
            view.symlink(world.path(path).to_str().unwrap(), &temporary).unwrap();
            if path == "out/x/../../in/a" {
                assert_eq!(read(&view, &temporary).unwrap(), "a");
            } else {
                let refusal = read(&view, &temporary).unwrap_err();
                assert_eq!(refusal.error.hint, read(&view, path).unwrap_err().error.hint);
                refusals.extend([refusal, view.metadata(&temporary, true).unwrap_err()]);
                refusals.push(read(&view, path).unwrap_err());
            }
            view.remove(&temporary).unwrap();
        }
        refusals
    };
    let missing = refusals();
    for target in ["far/away", "../.ssh", "../in", "../in/a", "x"] {
        world.link("out/x", target);
        assert_eq!(refusals(), missing, "{target}");
        std::fs::remove_file(world.path("out/x")).unwrap();
    }
}

#[test]
fn a_new_link_may_be_spelled_through_a_home_that_is_a_link() {
    let mut world = World::new();
    world.put("real/in/a", "a").link("moved", "real");
    let home = world.path("moved");
    world.anchors = Anchors::new(&home, &home, &home);
    let view = world.view(&[&format!("rw:{}", world.path("real/in").display())]);
    view.symlink(home.join("in/a").to_str().unwrap(), "in/link").unwrap();
    assert_eq!(read(&view, "in/link").unwrap(), "a");
    check(&view).unwrap();
}

#[test]
fn a_link_is_judged_again_when_the_call_ends() {
    let world = World::new();
    world.put("in/sub/x", "").put("out/x", "").link("in/exit", "../out").link("in/sub/old", "b/x");
    let view = world.view(&["r:.", "w:in"]);
    view.symlink("b/docs/private/x", "in/a").unwrap();
    check(&view).unwrap();
    view.symlink("..", "in/b").unwrap();
    assert_eq!(class(check(&view)), Forbidden);
    view.replace("in/a", "in/renamed").unwrap();
    assert_eq!(class(check(&view)), Forbidden);
    view.remove("in/renamed").unwrap();
    check(&view).unwrap();

    let temporary = format!("{TEMP_DIR}/dir");
    let ways: [Way; 4] = [
        &|view| view.symlink("b/x", "in/a"),
        &|view| view.replace("in/sub/old", "in/old"),
        &|view| {
            view.symlink("../b/x", "in/sub/a")?;
            view.replace("in/sub", "in/moved")
        },
        &|view| {
            view.create_dir(&temporary)?;
            view.symlink("../b/x", &format!("{temporary}/a"))?;
            view.replace(&temporary, "in/dir")
        },
    ];
    for way in ways {
        let view = world.view(&["rw:in"]);
        way(&view).unwrap();
        check(&view).unwrap();
        view.replace("in/exit", "in/b").unwrap();
        assert_eq!(class(check(&view)), Capability);
    }
}

#[test]
fn a_moved_link_may_still_lead_where_it_did() {
    let world = World::new();
    world.put("in/env/x", "").put("out/python", "");
    world.link("in/env/python", world.path("out/python")).link("in/env/python3", "python");
    let view = world.view(&["rw:in"]);
    view.replace("in/env", "in/old").unwrap();
    view.replace("in/old", "in/older").unwrap();
    check(&view).unwrap();
}

#[test]
fn a_callees_link_stays_within_the_callees_grants() {
    let world = World::new();
    world.put("in/x", "").put("photos/p", "").put("other/p", "");
    let view = world.view(&["rw:in", "r:other"]);
    let callee = view.nested(world.grants(&["rw:in", "r:photos"]));
    callee.symlink("../photos/p", "in/photo").unwrap();
    callee.symlink("b/p", "in/a").unwrap();
    view.absorb(callee);
    check(&view).unwrap();
    view.symlink("../other", "in/b").unwrap();
    assert_eq!(class(check(&view)), Capability);
}

#[test]
fn hard_links_are_refused_in_plain_words() {
    let world = World::new();
    let failure = world.put("a", "").view(&["rw:."]).hard_link("a", "b").unwrap_err();
    assert_eq!(failure.code, ErrorCode::NotPermitted);
    assert!(failure.error.message.contains("hard links are not supported"));
}
