//! Permissions and times.

use std::fs;
use std::os::unix::fs::MetadataExt;

use neuron_core::ErrorClass;
use neuron_files::{ErrorCode, OpenMode};

use crate::support::*;

#[test]
fn modes_times_and_links_are_previewed_and_undone() {
    let world = World::new();
    world.put("run", "x\n").put("old", "").chmod("run", 0o644);
    let before = (world.snapshot(), world.meta("old").modified().unwrap());
    let view = world.view(&["w:."]);
    view.set_attributes("run", true, mode(0o755)).unwrap();
    view.set_attributes("old", true, times(86_400_000_000_000)).unwrap();
    view.create_dir("private").unwrap();
    view.set_attributes("private", true, mode(0o700)).unwrap();
    view.symlink("run", "latest").unwrap();
    let changes = view.into_changes();
    assert_eq!(changes.paths(), ["latest", "old", "private", "run"].map(|it| world.path(it)));
    assert_eq!(
        world.shown(changes.preview()),
        "link ~/latest (links to run)\n\
         set ~/old (modified 1970-01-02T00:00:00Z; accessed 1970-01-02T00:00:00Z)\n\
         mkdir ~/private (mode 700)\n\
         set ~/run (mode 644 -> 755)\n"
    );
    world.ledger.commit_now(changes, "call", "owner").unwrap();
    assert_eq!((world.meta("run").mode() & 0o777, world.meta("old").mtime()), (0o755, 86_400));
    let undoing = world.shown(world.ledger.preview_undo("call", "owner"));
    assert!(undoing.ends_with("remove ~/private\nset ~/run (mode 755 -> 644)\n"), "{undoing}");
    world.ledger.undo_now("call", "owner").unwrap();
    assert_eq!((world.snapshot(), world.meta("old").modified().unwrap()), before);
}

#[test]
fn set_id_bits_are_never_set() {
    let world = World::new();
    let view = world.put("old", "").view(&["rw:."]);
    write(&view, "new", "").unwrap();
    view.create_dir("dir").unwrap();
    for path in ["old", "new", "dir"] {
        view.set_attributes(path, true, mode(0o6755)).unwrap();
        assert_eq!(view.metadata(path, true).unwrap().mode, 0o755);
    }
    world.commit(view).unwrap();
    assert_eq!(["old", "new", "dir"].map(|it| world.meta(it).mode() & 0o7777), [0o755; 3]);
}

#[test]
fn attributes_change_nothing_beyond_the_write_grant() {
    let world = World::new();
    world.put("in/a", "").put("out/a", "").put("docs/private/a", "");
    world.link("in/link", "../out/a");
    fs::hard_link(world.path("out/a"), world.path("in/twin")).unwrap();
    let view = world.view(&["r:.", "w:in", "w:docs"]);
    for path in ["out/a", "in/link", "."] {
        assert_eq!(class(view.set_attributes(path, true, mode(0o777))), ErrorClass::Capability);
    }
    let mut reader = view.open("out/a", OpenMode::READ).unwrap();
    assert_eq!(class(reader.set_attributes(times(0))), ErrorClass::Capability);
    assert_eq!(code(view.set_attributes("in/twin", true, mode(0o777))), ErrorCode::NotPermitted);
    let mut appender = view.open("in/twin", OpenMode::APPEND).unwrap();
    assert_eq!(code(appender.set_attributes(mode(0o777))), ErrorCode::NotPermitted);
    assert_eq!(class(view.set_attributes("docs", true, mode(0o777))), ErrorClass::Forbidden);
    assert!(view.into_changes().is_empty());
}

#[test]
fn a_file_edited_after_its_mode_was_staged_is_a_conflict() {
    let world = World::new();
    let view = world.put("a", "seen").view(&["rw:."]);
    view.set_attributes("a", true, mode(0o777)).unwrap();
    world.put("a", "a secret");
    assert_eq!(world.commit(view).unwrap_err().class, ErrorClass::Conflict);
}

#[test]
fn read_only_entries_can_be_opened_up_changed_and_restored() {
    opens_up_and_restores(&World::new());
    #[cfg(target_os = "linux")]
    opens_up_and_restores(&World::split());
}

fn opens_up_and_restores(world: &World) {
    fs::create_dir(world.path("empty")).unwrap();
    world.chmod("empty", 0o555);
    world.put("kept/log", "1").put("gone/a", "");
    for (path, bits) in [("kept/log", 0o444), ("kept", 0o555), ("gone", 0o555)] {
        world.chmod(path, bits);
    }
    let (before, view) = (world.snapshot(), world.view(&["rw:."]));
    let natively = fs::File::options().append(true).open(world.path("kept/log")).is_ok();
    let chmod = |path, bits| view.set_attributes(path, true, mode(bits)).unwrap();
    for (path, bits) in [("kept/log", 0o644), ("kept", 0o755), ("gone", 0o755)] {
        chmod(path, bits);
    }
    view.remove_dir("empty").unwrap();
    append(&view, "kept/log", "2").unwrap();
    view.create_dir("kept/new").unwrap();
    write(&view, "kept/new/secret", "x").unwrap();
    view.remove("gone/a").and_then(|()| view.remove("gone")).unwrap();
    for (path, bits) in [("kept/new/secret", 0o400), ("kept/new", 0o500), ("kept", 0o555)] {
        chmod(path, bits);
    }
    assert_eq!(view.access("kept", false, true, false).is_ok(), natively);
    assert_eq!(write(&view, "kept/new/secret", "y").is_ok(), natively);
    world.commit(view).unwrap();
    assert_eq!(["kept", "kept/new"].map(|it| world.meta(it).mode() & 0o777), [0o555, 0o500]);
    assert_eq!(world.text("kept/log"), "12");
    world.ledger.undo_now("call", "owner").unwrap();
    assert_eq!(world.snapshot(), before);
    ["kept", "gone"].iter().for_each(|dir| world.chmod(dir, 0o755));
}

#[test]
fn a_staged_mode_denies_what_a_real_one_would() {
    let world = World::new();
    for (dir_mode, file_mode) in
        [(0o700, 0o400), (0o700, 0), (0o500, 0o600), (0o600, 0o600), (0, 0)]
    {
        let view = world.put("real/a", "").put("disk/a", "").view(&["rw:disk"]);
        world.chmod("real/a", file_mode);
        world.chmod("real", dir_mode);
        let natively = [
            fs::read(world.path("real/a")).is_ok(),
            fs::File::options().append(true).open(world.path("real/a")).is_ok(),
            fs::metadata(world.path("real/a")).is_ok(),
            fs::read_dir(world.path("real")).is_ok(),
            fs::write(world.path("real/new"), "").is_ok(),
        ];
        world.chmod("real", 0o700);
        fs::remove_dir_all(world.path("real")).unwrap();
        for dir in ["disk", &format!("{}/dir", neuron_files::TEMP_DIR)] {
            let file = format!("{dir}/a");
            view.mkdir(dir, false, true).and_then(|()| append(&view, &file, "")).unwrap();
            view.set_attributes(&file, true, mode(file_mode)).unwrap();
            view.set_attributes(dir, true, mode(dir_mode)).unwrap();
            let staged = [
                read(&view, &file).is_ok(),
                append(&view, &file, "").is_ok(),
                view.metadata(&file, true).is_ok(),
                view.list(dir).is_ok(),
                write(&view, &format!("{dir}/new"), "").is_ok(),
            ];
            assert_eq!(staged, natively, "{dir} {dir_mode:o} {file_mode:o}");
        }
    }
}

#[test]
fn an_append_that_is_cut_off_again_still_moves_the_time() {
    let world = World::new();
    fs::File::open(world.put("a", "1").path("a"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    let view = world.view(&["rw:."]);
    let mut file = view.open("a", OpenMode::APPEND).unwrap();
    file.write(b"2").and_then(|()| file.set_len(1)).unwrap();
    world.commit(view).unwrap();
    assert_eq!((&*world.text("a"), world.meta("a").mtime() > 0), ("1", true));
}
