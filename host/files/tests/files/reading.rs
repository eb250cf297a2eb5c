//! Paths, listings and walks, and the scratch tree.

use neuron_core::ErrorClass;
use neuron_files::FileErrorKind::{Invalid, IsADirectory, NotADirectory, NotFound};
use neuron_files::{Access, Grant, Scratch, limits};

use crate::support::*;

#[test]
fn paths_start_at_their_anchor_and_resolve_once() {
    let world = World::new();
    world.put("real/a", "").link("link", "real").link("loop", "loop");
    assert_eq!(world.anchors.resolve_declared("x").unwrap(), world.path("files/x"));
    assert_eq!(world.anchors.resolve_declared("~/link/new/../b/").unwrap(), world.path("real/b"));
    assert_eq!(world.anchors.resolve_given("~x").unwrap(), world.path("~x"));
    assert_eq!(
        world.anchors.with_cwd(&world.path("link")).resolve_given("a").unwrap(),
        world.path("real/a")
    );
    assert_eq!(world.anchors.resolve_given("loop/x").unwrap_err().class, ErrorClass::Usage);
}

#[test]
fn ordinary_failures_are_the_neurons_own() {
    let world = World::new();
    world.put("in/a", "");
    let view = world.view(&["rw:in"]);
    let long_name = format!("in/{}", "n".repeat(256));
    let deep = format!("in{}", "/d".repeat(limits::MAX_DEPTH));
    for (path, expected) in [
        ("in/missing", NotFound),
        ("in/missing/a", NotFound),
        ("", NotFound),
        ("in/a/b", NotADirectory),
        ("in/a/", NotADirectory),
        ("in", IsADirectory),
        ("in/a\0", Invalid),
        (&long_name, Invalid),
        (&deep, Invalid),
    ] {
        let failure = read(&view, path).unwrap_err();
        assert_eq!((failure.kind, failure.error.class), (expected, ErrorClass::Neuron), "{path}");
    }
    assert_eq!(kind(view.list("in/a")), NotADirectory);
    assert_eq!(kind(view.walk("in/missing", vec![])), NotFound);
}

#[test]
fn a_walk_is_sorted_depth_first_and_keeps_the_spelling() {
    let world = World::new();
    for path in ["t/b", "t/a/z", "t/a/m/x", "t/a.txt", "t/.git/y", "t/c/.git/y", "t/c/d"] {
        world.put(path, "12");
    }
    world.link("t/c/again", "..");
    let view = world.view(&["r:t"]);
    assert_eq!(
        walk(&view, "./t/", &[".git"]),
        ["./t/a/m/x", "./t/a/z", "./t/a.txt", "./t/b", "./t/c/d"]
    );
    let entry = view.stat("~/t/b").unwrap();
    assert_eq!((&*entry.name, &*entry.path, entry.size, entry.is_dir), ("b", "~/t/b", 2, false));
    assert!((entry.mtime - world.clock.now().as_second() as f64).abs() < 600.0);
    assert!(view.stat("t/c/again").unwrap().is_dir);
}

#[test]
fn a_walk_comes_in_steps_and_the_touched_paths_are_bounded() {
    let world = World::new();
    for n in 0..300 {
        world.put(&format!("t/{n:03}"), "");
    }
    let view = world.view(&["r:t"]);
    let mut walker = view.walk("t", vec![]).unwrap();
    assert!(view.walk_next(&mut walker).unwrap().unwrap().len() < 300);
    assert_eq!(Vec::from_iter(view.touched().read), [world.path("t").to_str().unwrap()]);
    let paths = walk(&view, "t", &[]);
    assert_eq!(paths.iter().filter(|path| read(&view, path).is_ok()).count(), 300);
    let touched = view.touched();
    assert_eq!((touched.read.len(), touched.truncated), (limits::MAX_TOUCHED_PATHS, true));
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_can_be_listed_read_and_moved() {
    use std::os::unix::ffi::OsStrExt;
    let world = World::new();
    world.put("t/\u{10FEE9}", "lookalike");
    std::fs::write(world.path("t").join(std::ffi::OsStr::from_bytes(b"caf\xe9")), "latin").unwrap();
    let view = world.view(&["rw:t"]);
    let paths = walk(&view, "t", &[]);
    assert_eq!(
        paths.iter().map(|path| read(&view, path).unwrap()).collect::<Vec<_>>(),
        ["latin", "lookalike"]
    );
    view.rename(&paths[0], "t/café", false).unwrap();
    world.commit(view).unwrap();
    assert_eq!(world.text("t/café"), "latin");
}

#[test]
fn a_scratch_tree_stands_for_the_whole_machine() {
    let world = World::new();
    let before = world.put("logs/a", "real").put("logs/only-real", "").snapshot();
    let scratch = Scratch::new(&world.anchors).unwrap();
    scratch.write("~/logs/a", b"canned").unwrap();
    scratch.write("/../../var/log/x", b"system").unwrap();
    let logs = scratch.anchors().resolve_declared("~/logs").unwrap();
    let grants = vec![Grant::new(Access::Read, "/"), Grant::new(Access::Write, logs)];
    let view = scratch.view(world.forbidden.clone(), grants);
    assert_eq!(view.list("logs").unwrap(), ["a"]);
    assert_eq!(read(&view, "/var/log/x").unwrap(), "system");
    assert_eq!(class(write(&view, "/var/log/x", "")), ErrorClass::Capability);
    append(&view, "logs/a", "!").unwrap();
    assert_eq!(scratch.read(&view, "~/logs/a").unwrap().unwrap(), b"canned!");
    assert_eq!(scratch.read(&view, "~/logs/b").unwrap(), None);

    let setup = scratch.setup_view(world.forbidden.clone());
    write(&setup, "/srv/new/file", "x").unwrap();
    assert_eq!(read(&setup, "/srv/new/file").unwrap(), "x");
    assert_eq!(world.snapshot(), before);
}
