//! Taking a commit back, and how long that stays possible.

use std::fs;

use jiff::SignedDuration;
use neuron_core::ErrorClass;
use neuron_files::limits;

use crate::support::*;

fn commit_a_mix(world: &World) {
    world.put("a", "old").put("log", "1").put("from", "moved").put("gone", "bye");
    let view = world.view(&["rw:."]);
    write(&view, "a", "new").unwrap();
    append(&view, "log", "2").unwrap();
    view.mkdir("made", false, false).unwrap();
    view.rename("from", "made/to", false).unwrap();
    view.remove("gone").unwrap();
    world.commit(view).unwrap();
}

#[test]
fn undo_is_the_senders_own_and_works_once() {
    let world = World::new();
    commit_a_mix(&world);
    assert_eq!(world.ledger.undo("call", "other").unwrap_err().class, ErrorClass::NotFound);
    assert!(world.ledger.can_undo("call", "owner") && !world.ledger.can_undo("call", "other"));
    let paths = world.ledger.undo("call", "owner").unwrap();
    assert!(!world.ledger.can_undo("call", "owner"));
    assert_eq!(paths, ["a", "from", "gone", "log", "made", "made/to"].map(|it| world.path(it)));
    assert_eq!(["a", "log", "from", "gone"].map(|it| world.text(it)), ["old", "1", "moved", "bye"]);
    assert_eq!(world.ledger.undo("call", "owner").unwrap_err().class, ErrorClass::NotFound);
}

#[test]
fn undo_refuses_when_a_file_has_changed_since() {
    let edits: [fn(&World); 7] = [
        |world| _ = world.put("a", "edited"),
        |world| {
            let time = world.meta("a").modified().unwrap();
            fs::File::open(world.put("a", "NEW").path("a")).unwrap().set_modified(time).unwrap();
        },
        |world| _ = world.put("log", "123"),
        |world| _ = world.put("made/to", "edited"),
        |world| _ = world.put("made/theirs", ""),
        |world| _ = world.put("gone", "again"),
        |world| fs::remove_file(world.path("a")).unwrap(),
    ];
    for (n, edit) in edits.into_iter().enumerate() {
        let world = World::new();
        commit_a_mix(&world);
        edit(&world);
        let before = world.snapshot();
        assert_eq!(
            world.ledger.undo("call", "owner").unwrap_err().class,
            ErrorClass::Conflict,
            "case {n}"
        );
        assert_eq!(world.snapshot(), before, "case {n}");
    }
}

#[test]
fn a_refused_undo_works_once_the_obstacle_is_gone() {
    let world = World::new();
    commit_a_mix(&world);
    world.put("gone", "again").ledger.undo("call", "owner").unwrap_err();
    fs::remove_file(world.path("gone")).unwrap();
    world.ledger.undo("call", "owner").unwrap();
    assert_eq!([world.text("gone"), world.text("log")], ["bye", "1"]);
}

#[test]
fn history_is_bounded_by_age_and_size() {
    let world = World::new();
    let remove = |name: &str, size: u64| {
        fs::File::create(world.path(name)).unwrap().set_len(size).unwrap();
        let view = world.view(&["w:."]);
        view.remove(name).unwrap();
        world.clock.advance(SignedDuration::from_secs(1));
        world.commit_as(name, view).unwrap();
    };
    remove("small", 1);
    remove("huge", limits::MAX_UNDO_BYTES + 1);
    assert_eq!(world.kept("history"), 2);
    remove("later", 1);
    assert_eq!(world.ledger.undo("huge", "owner").unwrap_err().class, ErrorClass::NotFound);
    world.ledger.undo("small", "owner").unwrap();
    world.clock.advance(SignedDuration::from_hours(7 * 24 + 1));
    world.ledger.prune().unwrap();
    assert_eq!(world.kept("history"), 0);
}
