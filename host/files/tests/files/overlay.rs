//! Staged writes: what they cost, and how callees share them.

use std::io::SeekFrom;

use neuron_core::ErrorClass;
use neuron_files::{FileErrorKind, OpenMode, limits};

use crate::support::*;

#[test]
fn a_call_that_is_dropped_leaves_nothing() {
    let world = World::new();
    let before = world.put("a", "old").put("b", "").snapshot();
    let view = world.view(&["rw:."]);
    write(&view, "a", "new").unwrap();
    view.remove("b").unwrap();
    assert_eq!(world.snapshot(), before);
    drop(view);
    assert_eq!((world.snapshot(), world.kept("staging")), (before, 0));
}

#[test]
fn edits_that_cancel_out_are_no_change() {
    let world = World::new();
    world.put("d/a", "old");
    let view = world.view(&["rw:."]);
    view.open("d/a", UPDATE).unwrap();
    view.rename("d", "e", false).unwrap();
    view.rename("e", "d", false).unwrap();
    write(&view, "temporary", "x").unwrap();
    view.remove("temporary").unwrap();
    assert!(view.into_changes().is_empty());
}

#[test]
fn holes_and_copies_are_charged_and_appends_are_not() {
    let world = World::new();
    world.put("a", [b'x'; 1000]);
    let view = world.view(&["rw:."]);
    assert_eq!(view.open("a", OpenMode::APPEND).unwrap().write_cost(10), 10);
    let mut file = view.open("a", UPDATE).unwrap();
    assert_eq!(file.write_cost(10), 1010);
    file.write(b"y").unwrap();
    assert_eq!(file.write_cost(10), 10);
    file.seek(SeekFrom::End(1 << 40)).unwrap();
    assert_eq!(file.write_cost(10), (1 << 40) + 10);
    assert_eq!(kind(file.seek(SeekFrom::Start(u64::MAX))), FileErrorKind::Invalid);
    assert_eq!(kind(file.seek(SeekFrom::End(-1001))), FileErrorKind::Invalid);
    file.seek(SeekFrom::Start(i64::MAX as u64)).unwrap();
    assert_eq!(kind(file.write(b"y")), FileErrorKind::Invalid);
}

#[test]
fn a_handle_follows_its_file_and_sees_other_handles() {
    let world = World::new();
    world.put("a", "1");
    let view = world.view(&["rw:."]);
    let mut reader = view.open("a", OpenMode::READ).unwrap();
    let mut writer = view.open("a", OpenMode::APPEND).unwrap();
    view.rename("a", "b", false).unwrap();
    writer.write(b"2").unwrap();
    assert_eq!(rest(&mut reader).unwrap(), "12");
    world.commit(view).unwrap();
    assert_eq!(world.text("b"), "12");
}

#[test]
fn a_failed_callee_is_dropped_and_a_successful_one_joins() {
    let world = World::new();
    let view = world.view(&["rw:."]);
    let mut open = view.open("a", OpenMode::WRITE).unwrap();
    open.write(b"caller").unwrap();

    let failed = view.nested(view.grants().to_vec());
    append(&failed, "a", " failed").unwrap();
    let inner = failed.nested(view.grants().to_vec());
    inner.open("a", UPDATE).unwrap().write(b"C").unwrap();
    write(&inner, "b", "").unwrap();
    failed.absorb(inner);
    assert_eq!(read(&failed, "a").unwrap(), "Caller failed");
    drop(failed);
    assert_eq!(view.list(".").unwrap(), ["a"]);

    open.seek(SeekFrom::Current(2)).unwrap();
    open.write(b"!").unwrap();
    let succeeded = view.nested(world.grants(&["w:a"]));
    append(&succeeded, "a", " callee").unwrap();
    assert_eq!(class(write(&succeeded, "b", "")), ErrorClass::Capability);
    view.absorb(succeeded);
    world.commit(view).unwrap();
    assert_eq!(world.text("a"), "caller\0\0! callee");
}

/// The size of each file in the one directory beneath `area`.
fn kept_sizes(world: &World, area: &str) -> Vec<u64> {
    let only = std::fs::read_dir(world.state.join("file-changes").join(area)).unwrap().next();
    let files = std::fs::read_dir(only.unwrap().unwrap().path()).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().len()).collect()
}

#[test]
fn a_file_that_is_rewritten_often_is_staged_once_and_keeps_nothing_of_its_past() {
    let world = World::new();
    let view = world.view(&["rw:."]);
    for _ in 0..50 {
        write(&view, "a", &"earlier\n".repeat(10_000)).unwrap();
    }
    assert_eq!(kept_sizes(&world, "staging"), [80_000]);

    let mut file = view.open("a", OpenMode::WRITE).unwrap();
    assert_eq!(read(&view, "a").unwrap(), "");
    file.write_at(Some(2), b"x").unwrap();
    assert_eq!(read(&view, "a").unwrap(), "\0\0x");
    write(&view, "a", &"earlier\n".repeat(10_000)).unwrap();
    write(&view, "a", "last\n").unwrap();

    let failed = view.nested(view.grants().to_vec());
    write(&failed, "a", "one").unwrap();
    write(&failed, "a", "two").unwrap();
    drop(failed);

    let changes = view.into_changes();
    let shown = world.shown(changes.preview());
    assert!(shown.contains("+last") && !shown.contains("rlier"), "{shown}");
    let ticket = world.ledger.park(changes).unwrap();
    assert!(kept_sizes(&world, "parked").iter().all(|size| *size < 1000));
    world.ledger.commit_now(world.ledger.unpark(&ticket).unwrap(), "call", "owner").unwrap();
    assert_eq!(world.text("a"), "last\n");
}

#[test]
fn the_staged_entries_are_bounded() {
    let world = World::new();
    let view = world.view(&["rw:."]);
    view.mkdir("a", false, false).unwrap();
    let name = "n".repeat(250);
    let deep = format!("a/{}", [&*name; 15].join("/"));
    view.mkdir(&deep, true, false).unwrap();
    let mut renames = (0..limits::MAX_STAGED_ENTRIES).map(|n| match n % 2 {
        0 => view.rename("a", "b", false),
        _ => view.rename("b", "a", false),
    });
    assert_eq!(class(renames.find(Result::is_err).unwrap()), ErrorClass::Write);
}

#[test]
fn a_failed_callee_without_grants_takes_back_what_its_own_callee_wrote() {
    let world = World::new();
    let view = world.view(&[]);
    let (failed, grants) = (view.nested(Vec::new()), world.grants(&["w:."]));
    let writer = failed.nested(grants.clone());
    write(&writer, "a", "").unwrap();
    failed.absorb(writer);
    drop(failed);
    assert_eq!(class(write(&view.beside().nested(grants), "a", "")), ErrorClass::Capability);
    assert!(view.into_changes().is_empty());
}
