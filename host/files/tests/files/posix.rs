//! What ordinary programs expect around their files.

use neuron_core::ErrorClass;
use neuron_files::{Anchors, ErrorCode, FileKind, OpenMode};

use crate::support::*;

#[test]
fn the_directories_on_the_way_to_a_grant_are_blank_and_the_rest_is_refused() {
    let world = World::new();
    world.put("a/b/in/file", "x").put("a/b/beside", "").put("a/other/x", "").chmod("a", 0o711);
    let view = world.view(&["r:a/b/in", "w:new/deep"]);
    for dir in world.path("a/b").ancestors().map(|dir| dir.to_str().unwrap()).chain(["/dev"]) {
        let found = view.metadata(dir, false).unwrap();
        assert_eq!((found.kind, found.size, found.modified_ns), (FileKind::Dir, 0, 0), "{dir}");
        assert_eq!(code(view.read_link(dir)), ErrorCode::Invalid);
        assert_eq!(code(view.create_dir(dir)), ErrorCode::Exist);
        assert_eq!(view.dir_path(&view.open_dir(dir, true).unwrap()).unwrap(), dir);
        assert_eq!(code(view.read_dir(dir)), ErrorCode::Access);
    }
    assert_ne!(view.metadata("a", true).unwrap().mode, 0o711);
    for path in ["a/b/beside", "a/b/missing", "a/other"] {
        assert_eq!(class(view.metadata(path, false)), ErrorClass::Capability, "{path}");
    }
    assert_eq!(code(view.metadata("new", true)), ErrorCode::NoEntry);
    view.create_dir("new").and_then(|()| view.create_dir("new/deep")).unwrap();
    assert_eq!(view.metadata("new", true).unwrap().kind, FileKind::Dir);
    assert!(view.lacks_top_directory("/no-such-directory/x") && !view.lacks_top_directory("a/x"));
}

#[test]
fn a_path_through_linked_anchors_and_grants_can_be_resolved_name_by_name() {
    let mut world = World::new();
    world
        .put("real/me/in/a", "")
        .link("users", "real")
        .link("alias", "real/me/in")
        .link("other", "real");
    let home = world.path("users/me");
    world.anchors = Anchors::new(&home, &home, &home);
    let spelled = |path| world.path(path).to_str().unwrap().to_owned();
    let view = world.view(&[&format!("r:{}", spelled("alias"))]);
    for (link, target) in [("users", "real"), ("alias", "real/me/in")] {
        assert_eq!(view.metadata(&spelled(link), false).unwrap().kind, FileKind::Link);
        assert_eq!(view.metadata(&spelled(link), true).unwrap().kind, FileKind::Dir);
        assert_eq!(view.read_link(&spelled(link)).unwrap(), target);
    }
    assert_eq!(class(view.read_link(&spelled("other"))), ErrorClass::Capability);
}

#[test]
fn a_handle_acts_on_its_file_and_not_on_its_old_name() {
    let world = World::new();
    let view = world.put("a", "AAA").put("b", "BBB").put("d/c", "CCC").view(&["rw:."]);
    let inode = view.metadata("a", true).unwrap().inode;
    let (mut a, mut c) = (view.open("a", UPDATE).unwrap(), view.open("d/c", UPDATE).unwrap());
    let dir = view.open_dir("d", true).unwrap();
    for (from, to) in [("a", "old"), ("b", "a"), ("d", "e")] {
        view.replace(from, to).unwrap();
    }
    assert_eq!([0, 2, 3, 10].map(|len| a.set_len_cost(len)), [0, 2, 0, 7]);
    a.set_len(0).unwrap();
    assert_eq!(
        [a.metadata().unwrap().inode, view.metadata("old", true).unwrap().inode],
        [inode; 2]
    );
    assert_eq!(view.read_dir(".").unwrap()[2].inode, inode);
    assert_eq!(view.dir_path(&dir).unwrap(), world.path("e").to_str().unwrap());
    view.remove_file("e/c").and_then(|()| view.remove_dir("e")).unwrap();
    c.write_at(None, b"!").unwrap();
    assert_eq!(
        (rest(&mut c).unwrap(), code(view.dir_path(&dir))),
        ("CCC!".into(), ErrorCode::NoEntry)
    );
    world.commit(view).unwrap();
    assert_eq!(
        ([world.text("a"), world.text("old")], world.snapshot().len()),
        (["BBB", ""].map(String::from), 2)
    );
}

#[test]
fn dev_null_takes_all_and_gives_nothing() {
    let world = World::new();
    let view = world.view(&[]);
    let mut null = view.open("/dev/null", OpenMode { read: true, ..OpenMode::WRITE }).unwrap();
    null.write(b"gone").unwrap();
    assert_eq!((null.write_cost(4), rest(&mut null).unwrap()), (0, String::new()));
    assert_eq!(null.metadata().unwrap(), view.metadata("/dev/null", true).unwrap());
    assert_eq!(class(view.remove("/dev/null")), ErrorClass::Forbidden);
    assert_eq!(class(read(&view, "/dev/zero")), ErrorClass::Forbidden);
    assert!(view.into_changes().is_empty());
}

#[test]
fn access_answers_for_the_grants_and_the_mode() {
    let world = World::new();
    world.put("in/tool", "").put("in/data", "").put("out/data", "").chmod("in/tool", 0o755);
    let view = world.view(&["r:in", "w:out"]);
    let answers = |path| {
        [(false, false, false), (true, false, false), (false, true, false), (false, false, true)]
            .map(|(read, write, execute)| view.access(path, read, write, execute).is_ok())
    };
    assert_eq!(answers("in/tool"), [true, true, false, true]);
    assert_eq!(answers("in/data"), [true, true, false, false]);
    assert_eq!(answers("out/data"), [true, false, true, false]);
    assert_eq!(answers("."), [true, false, false, true]);
    assert_eq!(code(view.access("out/missing", false, false, false)), ErrorCode::NoEntry);
    assert_eq!(
        code(view.open_no_follow(
            world.link("in/l", "data").path("in/l").to_str().unwrap(),
            OpenMode::READ
        )),
        ErrorCode::Loop
    );
}

#[test]
fn dot_dot_leaves_only_a_directory() {
    let world = World::new();
    let view = world.put("in/a", "a").put("in/dir/b", "").view(&["rw:in"]);
    assert_eq!(read(&view, "in/dir/../a").unwrap(), "a");
    assert_eq!(code(read(&view, "in/missing/../a")), ErrorCode::NoEntry);
    assert_eq!(code(view.metadata("in/a/..", false)), ErrorCode::NotDirectory);
    view.mkdir("in/missing/../made", true, false).unwrap();
    assert_eq!(view.list("in").unwrap(), ["a", "dir", "made"]);
}
