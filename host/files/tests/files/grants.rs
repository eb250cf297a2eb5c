//! What a call cannot reach, by any name.

use std::fs;
use std::os::unix::fs::MetadataExt;

use neuron_core::ErrorClass::{Capability, Forbidden};
use neuron_files::{Access, Anchors, FileErrorKind, OpenMode};

use crate::support::*;

#[test]
fn a_grant_is_not_a_string_prefix() {
    let world = World::new();
    world.put("logs/a", "in").put("logs-old/a", "out");
    let view = world.view(&["rw:logs"]);
    assert_eq!(read(&view, "logs/a").unwrap(), "in");
    assert_eq!(class(read(&view, "logs-old/a")), Capability);
    assert_eq!(class(read(&view, "logs/../logs-old/a")), Capability);
    assert_eq!(class(write(&view, "logs2", "")), Capability);
    assert!(view.reaches(Access::Read, &world.path("logs/b")));
    assert!(!view.reaches(Access::Read, &world.path("logs-old")));
}

#[test]
fn a_refusal_names_the_path_and_the_line_that_would_permit_it() {
    let world = World::new();
    let refusal = read(&world.view(&[]), "notes/a.txt").unwrap_err();
    assert_eq!(refusal.kind, FileErrorKind::Refused);
    assert!(refusal.error.message.contains("`notes/a.txt`"), "{refusal}");
    assert!(refusal.error.hint.unwrap().contains("`fs-read:~/notes/a.txt`"));
}

#[test]
fn a_refusal_is_the_same_whatever_exists_outside() {
    let world = World::new();
    world.put("in/a", "");
    let refusals = || {
        let view = world.view(&["rw:in"]);
        ["out/x", "out/x/y", "out/x/../z"].map(|path| {
            [
                read(&view, path).map(drop),
                view.stat(path).map(drop),
                view.list(path).map(drop),
                view.mkdir(path, true, true),
                view.remove(path),
                view.metadata(path, true).map(drop),
                view.metadata(path, false).map(drop),
                view.access(path, false, false, false),
                view.open_dir(path, true).map(drop),
                view.create_dir(path),
                view.remove_dir(path),
                view.read_link(path).map(drop),
                view.symlink("a", path),
                view.symlink(
                    world.path(path).to_str().unwrap().trim_end_matches("/../z"),
                    "in/link",
                ),
                view.set_attributes(path, true, mode(0o600)),
                view.attach_database(path),
                view.rename("in/a", path, true),
                view.rename(path, "in/b", true),
                view.open(path, OpenMode { exclusive: true, ..OpenMode::WRITE }).map(drop),
            ]
            .map(Result::unwrap_err)
        })
    };
    let missing = refusals();
    world.put("out/x", "a file");
    assert_eq!(refusals(), missing);
    for target in [world.path(".ssh"), "x".into(), world.path("elsewhere"), world.path("in")] {
        fs::remove_file(world.path("out/x")).unwrap();
        world.link("out/x", target);
        assert_eq!(refusals(), missing);
    }
}

#[test]
fn a_home_that_is_a_link_and_a_link_that_leads_through_another_are_followed() {
    let mut world = World::new();
    world.put("real/in/a", "a").link("moved", "real").link("other", "real");
    world.link("real/in/absolute", world.path("other/in/a"));
    let home = world.path("moved");
    world.anchors = Anchors::new(&home, &home, &home);
    let view = world.view(&[&format!("r:{}", world.path("real/in").display())]);
    assert_eq!(read(&view, "~/in/a").unwrap(), "a");
    assert_eq!(read(&view, "in/absolute").unwrap(), "a");
    assert_eq!(class(read(&view, "~/../other/in/a")), Capability);
}

#[test]
fn a_link_put_in_a_grants_place_redirects_nothing() {
    let world = World::new();
    world.put("in/a", "in").put("out/a", "out");
    let view = world.view(&["rw:in"]);
    fs::rename(world.path("in"), world.path("was")).unwrap();
    world.link("in", "out");
    assert_eq!(class(read(&view, "in/a")), Capability);
    assert_eq!(class(write(&view, "in/a", "x")), Capability);
}

#[test]
fn a_directory_swapped_for_a_link_before_the_commit_gets_nothing() {
    let world = World::new();
    world.put("in/sub/a", "").put("out/a", "");
    let view = world.view(&["w:in"]);
    write(&view, "in/sub/new", "x").unwrap();
    fs::remove_dir_all(world.path("in/sub")).unwrap();
    world.link("in/sub", world.path("out"));
    assert_eq!(world.commit(view).unwrap_err().class, neuron_core::ErrorClass::Conflict);
    assert!(!world.path("out/new").exists());
}

#[test]
fn links_are_judged_by_where_they_land() {
    let world = World::new();
    world.put("in/a", "a").put("other/b", "b").put("out/c", "c").put("in/.ssh/id", "key");
    world.link("in/relative", "a").link("in/absolute", world.path("in/a"));
    world
        .link("in/across", "../other")
        .link("in/leaves", "../out/c")
        .link("in/dangles", "../out/new");
    world.link("in/key", ".ssh/id").link("in/loop", "loop").link("alias", "in");
    let view = world.view(&["rw:alias", "r:other"]);
    for path in ["in/relative", "in/absolute", "alias/a", "in/across/../in/a"] {
        assert_eq!(read(&view, path).unwrap(), "a", "{path}");
    }
    assert_eq!(read(&view, "in/across/b").unwrap(), "b");
    assert_eq!(class(write(&view, "in/across/b", "")), Capability);
    assert_eq!(class(read(&view, "in/leaves")), Capability);
    assert_eq!(class(write(&view, "in/dangles", "")), Capability);
    assert_eq!(class(read(&view, "in/key")), Forbidden);
    assert_eq!(kind(read(&view, "in/loop")), FileErrorKind::Io);
    assert_eq!(walk(&view, "alias", &[]), ["alias/a", "alias/absolute", "alias/relative"]);

    write(&view, "in/relative", "through").unwrap();
    view.remove("in/leaves").unwrap();
    world.commit(view).unwrap();
    assert_eq!((world.text("in/a"), world.text("out/c")), ("through".into(), "c".into()));
    assert!(world.meta("in/relative").is_symlink());
}

#[test]
fn a_moved_link_is_judged_from_its_new_place() {
    let world = World::new();
    world.put("in/sub/x", "").put("in/a", "inside").put("a", "outside").link("in/sub/up", "../a");
    let view = world.view(&["rw:in"]);
    assert_eq!(class(view.rename("in/sub/up", "in/up", false)), Capability);
    view.mkdir("in/sub/deeper", false, false).unwrap();
    view.rename("in/sub/up", "in/sub/deeper/up", false).unwrap();
    assert_eq!(kind(read(&view, "in/sub/deeper/up")), FileErrorKind::NotFound);
}

#[test]
fn forbidden_paths_hold_inside_a_grant() {
    let world = World::new();
    world.put("docs/a", "").put("docs/private/b", "").put("deep/er/.aws/credentials", "");
    world.put("config/host/neuron.key", "").put("plain/c", "");
    let view = world.view(&["rw:."]);
    for path in [
        "docs/private/b",
        "docs/private/missing",
        "deep/er/.aws/credentials",
        ".SSH/id",
        "config/host/neuron.key",
    ] {
        assert_eq!(class(read(&view, path)), Forbidden, "{path}");
        assert_eq!(class(view.stat(path)), Forbidden, "{path}");
        assert_eq!(class(view.metadata(path, false)), Forbidden, "{path}");
        assert_eq!(class(view.set_attributes(path, true, mode(0o777))), Forbidden, "{path}");
        assert_eq!(class(view.symlink(path, "link")), Forbidden, "{path}");
        assert_eq!(class(write(&view, path, "")), Forbidden, "{path}");
        assert_eq!(class(view.rename("docs/a", path, true)), Forbidden, "{path}");
    }
    assert_eq!(view.list("docs").unwrap(), ["a"]);
    assert_eq!(walk(&view, "~", &[]), ["~/docs/a", "~/plain/c"]);
    for ancestor in ["docs", "deep", "deep/er", "config"] {
        assert_eq!(class(view.rename(ancestor, "moved", false)), Forbidden, "{ancestor}");
    }
    assert_eq!(class(view.remove("deep/er")), Forbidden);
    assert_eq!(class(view.remove("config/host")), Forbidden);
    assert_eq!(class(view.mkdir("plain/.gnupg", false, false)), Forbidden);
    assert!(view.into_changes().is_empty());
}

#[test]
fn a_directory_cannot_be_moved_to_where_it_would_fill_a_forbidden_place() {
    let world = World::new();
    world.put("mine/host/neuron.key", "chosen");
    assert_eq!(class(world.view(&["rw:."]).rename("mine", "config", false)), Forbidden);
}

#[test]
fn another_name_for_a_forbidden_file_is_refused() {
    let world = World::new();
    world.put("config/host/neuron.key", "key").put("docs/private/deep/b", "b").put("in/ok", "ok");
    world.put("in/dotfiles/id", "id").link(".ssh", "in/dotfiles");
    for (name, original) in
        [("key", "config/host/neuron.key"), ("b", "docs/private/deep/b"), ("twin", "in/ok")]
    {
        fs::hard_link(world.path(original), world.path("in").join(name)).unwrap();
    }
    let view = world.view(&["rw:in"]);
    for path in ["in/key", "in/b", "in/dotfiles/id"] {
        assert_eq!(class(read(&view, path)), Forbidden, "{path}");
        assert_eq!(class(append(&view, path, "x")), Forbidden, "{path}");
    }
    assert_eq!(walk(&view, "in", &[]), ["in/ok", "in/twin"]);
}

#[test]
fn writing_a_hard_link_leaves_its_other_names_alone() {
    let world = World::new();
    world.put("out/original", "old").put("in/x", "");
    for name in ["in/written", "in/appended", "in/kept"] {
        fs::hard_link(world.path("out/original"), world.path(name)).unwrap();
    }
    let view = world.view(&["w:in"]);
    write(&view, "in/written", "new").unwrap();
    append(&view, "in/appended", "+").unwrap();
    let changes = view.into_changes();
    assert_eq!(changes.preview().unwrap().to_string().matches("other hard links").count(), 2);
    assert!(changes.warnings()[0].contains("in/appended` has other hard links"));
    world.ledger.commit_now(changes, "call", "owner").unwrap();
    assert_eq!(
        ["out/original", "in/written", "in/appended"].map(|it| world.text(it)),
        ["old", "new", "old+"]
    );
    // The copies kept for undo do not make it a forbidden file.
    assert!(world.meta("in/kept").nlink() > 1);
    assert_eq!(read(&world.view(&["r:in"]), "in/kept").unwrap(), "old");
}

#[test]
fn pipes_and_sockets_are_never_waited_for() {
    let world = World::new();
    world.put("in/a", "");
    assert!(
        std::process::Command::new("mkfifo").arg(world.path("in/pipe")).status().unwrap().success()
    );
    let _socket = std::os::unix::net::UnixListener::bind(world.path("in/socket")).unwrap();
    let view = world.view(&["rw:in"]);
    for path in ["in/pipe", "in/socket"] {
        assert!(all_modes().all(|mode| view.open(path, mode).is_err()));
        assert_eq!(kind(read(&view, path)), FileErrorKind::Invalid);
    }
    assert_eq!(walk(&view, "in", &[]), ["in/a"]);
}

#[test]
fn no_mode_changes_a_file_under_a_read_grant() {
    let world = World::new();
    let before = world.put("in/a", "kept").snapshot();
    let view = world.view(&["r:in"]);
    for (mode, path) in all_modes().flat_map(|mode| [(mode, "in/a"), (mode, "in/new")]) {
        if let Ok(mut file) = view.open(path, mode) {
            assert_eq!(OpenMode { create: false, ..mode }, OpenMode::READ);
            assert_eq!(kind(file.write(b"x")), FileErrorKind::Invalid);
        }
    }
    assert_eq!(class(view.remove("in/a")), Capability);
    assert_eq!(class(view.rename("in/a", "in/b", false)), Capability);
    assert_eq!(class(view.mkdir("in/d", false, false)), Capability);
    assert!(view.into_changes().is_empty());
    assert_eq!(world.snapshot(), before);
}

#[test]
fn a_write_grant_reads_back_only_what_the_call_supplied() {
    let world = World::new();
    world.put("out/old", "secret").put("open/x", "");
    for mode in all_modes() {
        let view = world.view(&["w:out"]);
        if let Ok(mut file) = view.open("out/old", mode) {
            let _ = file.write(b"S");
            file.seek(std::io::SeekFrom::Start(0)).unwrap();
            assert!(!rest(&mut file).unwrap_or_default().contains("ecret"), "{mode:?}");
        }
        assert!(!read(&view, "out/old").unwrap_or_default().contains("ecret"), "{mode:?}");
    }
    let view = world.view(&["w:out", "rw:open"]);
    assert_eq!(class(view.stat("out/old")), Capability);
    assert_eq!(class(view.list("out")), Capability);
    assert_eq!(class(view.rename("out/old", "open/old", false)), Capability);
    view.mkdir("out/new", false, false).unwrap();
    write(&view, "out/new/a", "mine").unwrap();
    assert_eq!(read(&view, "out/new/a").unwrap(), "mine");
    assert_eq!(view.list("out/new").unwrap(), ["a"]);
    assert_eq!(class(read(&view.nested(world.grants(&["w:out"])), "out/new/a")), Capability);
}

#[test]
fn a_grant_may_be_one_file_or_not_exist_yet() {
    let world = World::new();
    world.put("in/a", "a").put("in/b", "b");
    let view = world.view(&["r:in/a", "w:new/deep/report"]);
    assert_eq!(read(&view, "in/a").unwrap(), "a");
    assert_eq!(class(read(&view, "in/b")), Capability);
    assert_eq!(class(view.list("in")), Capability);
    assert_eq!(kind(write(&view, "new/deep/report", "")), FileErrorKind::NotFound);
    view.mkdir("new/deep", true, true).unwrap();
    write(&view, "new/deep/report", "done").unwrap();
    assert_eq!(class(write(&view, "new/deep/other", "")), Capability);
    assert_eq!(class(view.mkdir("new/other", true, true)), Capability);
    world.commit(view).unwrap();
    assert_eq!(world.text("new/deep/report"), "done");
}

#[test]
fn a_hard_link_is_judged_by_where_its_other_names_are_now() {
    let world = World::new();
    world.put("docs/private/deep/old", "").put("store/blob", "shared").put("in/plain", "");
    fs::hard_link(world.path("store/blob"), world.path("in/linked")).unwrap();
    // Stamps vouch for a directory only once it has been still for a moment.
    let read_settled = || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        read(&world.view(&["r:in"]), "in/linked")
    };
    assert_eq!(read_settled().unwrap(), "shared");
    fs::rename(world.path("store"), world.path("docs/private/deep/store")).unwrap();
    assert_eq!(class(read_settled()), Forbidden);
    fs::remove_file(world.path("docs/private/deep/store/blob")).unwrap();
    fs::hard_link(world.path("in/linked"), world.path("elsewhere")).unwrap();
    assert_eq!(read_settled().unwrap(), "shared");
}
