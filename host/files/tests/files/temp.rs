//! Each call's private temporary directory.

use std::sync::Arc;

use neuron_core::ErrorClass;
use neuron_files::{Discarded, ErrorCode, OpenMode, TEMP_DIR, View};

use crate::support::*;

fn temp(name: &str) -> String {
    format!("{TEMP_DIR}/{name}")
}

#[test]
fn the_temporary_directory_needs_no_grant_and_is_never_committed() {
    let world = World::new();
    let view = world.view(&[]);
    view.mkdir(&temp("a/b"), true, false).unwrap();
    let mut file = view.open(&temp("a/b/c"), OpenMode::WRITE).unwrap();
    assert_eq!(file.write_cost(3), 3);
    file.write(b"abc").unwrap();
    assert_eq!(walk(&view, TEMP_DIR, &[]), [temp("a/b/c")]);
    assert_eq!(view.dir_path(&view.open_dir(&temp("a"), true).unwrap()).unwrap(), temp("a"));
    assert_eq!(class(read(&view, &temp("../zero"))), ErrorClass::Forbidden);
    assert_eq!(code(view.remove_dir(TEMP_DIR)), ErrorCode::Busy);
    assert_eq!(view.touched(), Default::default());
    assert!(view.into_changes().is_empty());
    assert_eq!((world.kept("staging"), world.view(&[]).list(TEMP_DIR).unwrap().len()), (0, 0));
}

#[test]
fn each_callee_has_its_own_and_readers_may_end_in_any_order() {
    let world = World::new();
    let view = world.put("a", "old").view(&["rw:."]);
    write(&view, &temp("x"), "caller").unwrap();
    let readers = [view.beside(), view.beside()];
    let failed = view.nested(view.grants().to_vec());
    for (n, callee) in readers.iter().chain([&failed]).enumerate() {
        assert_eq!(callee.list(TEMP_DIR).unwrap(), [""; 0]);
        write(callee, &temp("x"), &n.to_string()).unwrap();
    }
    drop(failed);
    write(&view, "a", "new").unwrap();
    let [first, second] = readers;
    assert_eq!(class(write(&first, "a", "")), ErrorClass::Capability);
    assert_eq!([read(&first, "a").unwrap(), read(&first, &temp("x")).unwrap()], ["new", "0"]);
    assert_eq!((first.touched().read.len(), second.touched().read.len()), (1, 0));
    drop(first);
    assert_eq!([&second, &view].map(|it| read(it, &temp("x")).unwrap()), ["1", "caller"]);
    drop(second);
    world.commit(view).unwrap();
    assert_eq!(world.text("a"), "new");
}

#[test]
fn files_move_between_it_and_granted_folders() {
    let world = World::new();
    let view = world
        .put("in/old", "old")
        .put("in/dir/a", "")
        .put("out/secret", "")
        .view(&["rw:in", "w:out"]);
    write(&view, &temp("new"), "new").unwrap();
    view.replace(&temp("new"), "out/new").unwrap();
    view.replace("out/new", "out/final").unwrap();
    view.replace("in/old", &temp("old")).unwrap();
    assert_eq!(read(&view, &temp("old")).unwrap(), "old");
    assert_eq!(class(view.replace("out/secret", &temp("secret"))), ErrorClass::Capability);
    assert_eq!(code(view.replace("in/dir", &temp("dir"))), ErrorCode::CrossDevice);
    let changes = view.into_changes();
    assert_eq!(changes.paths(), ["in/old", "out/final"].map(|it| world.path(it)));
    world.ledger.commit_now(changes, "call", "owner").unwrap();
    assert_eq!((world.text("out/final"), world.path("in/old").exists()), ("new".into(), false));
}

#[test]
fn dropped_files_wait_with_their_owner_or_go_at_once_if_it_is_gone() {
    let world = World::new();
    let staged = |discarded: &Arc<Discarded>| {
        let view = world.view(&["rw:."]).discarding_into(discarded);
        write(&view, &temp("x"), "temporary").unwrap();
        write(&view, "a", "staged").unwrap();
        view
    };
    let discarded = Arc::<Discarded>::default();
    for give_up in [drop, |view: View| drop(view.into_changes())] {
        give_up(staged(&discarded));
        assert_eq!(world.kept("staging"), 1);
        drop(discarded.take().unwrap());
        assert_eq!(world.kept("staging"), 0);
    }

    world.ledger.commit_now(staged(&discarded).into_changes(), "call", "owner").unwrap();
    assert!(discarded.take().is_none() && world.text("a") == "staged");

    let view = staged(&discarded);
    drop((discarded, view));
    assert_eq!(world.kept("staging"), 0);
}
