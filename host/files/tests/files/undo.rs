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
    assert_eq!(world.ledger.undo_now("call", "other").unwrap_err().class, ErrorClass::NotFound);
    assert!(world.ledger.can_undo("call", "owner") && !world.ledger.can_undo("call", "other"));
    let paths = world.ledger.undo_now("call", "owner").unwrap();
    assert!(!world.ledger.can_undo("call", "owner"));
    assert_eq!(paths, ["a", "from", "gone", "log", "made", "made/to"].map(|it| world.path(it)));
    assert_eq!(["a", "log", "from", "gone"].map(|it| world.text(it)), ["old", "1", "moved", "bye"]);
    assert_eq!(world.ledger.undo_now("call", "owner").unwrap_err().class, ErrorClass::NotFound);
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
            world.ledger.undo_now("call", "owner").unwrap_err().class,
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
    world.put("gone", "again").ledger.undo_now("call", "owner").unwrap_err();
    fs::remove_file(world.path("gone")).unwrap();
    world.ledger.undo_now("call", "owner").unwrap();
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
    assert_eq!(world.ledger.undo_now("huge", "owner").unwrap_err().class, ErrorClass::NotFound);
    world.ledger.undo_now("small", "owner").unwrap();
    world.clock.advance(SignedDuration::from_hours(7 * 24 + 1));
    world.ledger.wait_for_lock().prune().unwrap();
    assert_eq!(world.kept("history"), 0);
}

/// Commits the removal of a sparse file, which keeps `size` bytes for undo.
fn remove_as(world: &World, sender: &str, name: &str, size: u64) {
    fs::File::create(world.path(name)).unwrap().set_len(size).unwrap();
    let view = world.view(&["w:."]);
    view.remove(name).unwrap();
    world.clock.advance(SignedDuration::from_secs(1));
    world.ledger.commit_now(view.into_changes(), name, sender).unwrap();
}

#[test]
fn one_senders_commits_never_evict_anothers() {
    let world = World::new();
    remove_as(&world, "ada", "early", 1);
    remove_as(&world, "ada", "late", 1);
    for n in 0..=limits::MAX_UNDO_COMMITS {
        remove_as(&world, "bob", &n.to_string(), 1);
    }
    assert!(!world.ledger.can_undo("0", "bob") && world.ledger.can_undo("1", "bob"));
    for name in ["huge", "huger"] {
        remove_as(&world, "bob", name, 2 * limits::MAX_TOTAL_UNDO_BYTES);
    }
    assert!(!world.ledger.can_undo("huge", "bob"));
    world.ledger.undo_now("early", "ada").unwrap();
}

#[test]
fn in_a_full_history_a_sender_keeps_the_assured_share() {
    let world = World::new();
    let share = limits::MAX_UNDO_BYTES - 4096;
    let senders = limits::MAX_TOTAL_UNDO_BYTES / limits::MAX_UNDO_BYTES;
    for sender in (0..=senders).map(|n| n.to_string()) {
        for (name, size) in [("small", 1), ("large", share), ("latest", 1)] {
            remove_as(&world, &sender, name, size);
        }
    }
    let kept = |name| (0..=senders).filter(|n| world.ledger.can_undo(name, &n.to_string())).count();
    assert_eq!([kept("large") as u64, kept("small") as u64], [senders, senders + 1]);
    assert!(world.ledger.can_undo("large", "0"));
}

#[test]
fn an_undo_can_be_judged_and_seen_while_another_holds_the_lock() {
    let world = World::new();
    commit_a_mix(&world);
    let lock = world.ledger.wait_for_lock();
    let paths = world.ledger.undo_paths("call", "owner").unwrap();
    let preview = world.ledger.preview_undo("call", "owner").unwrap();
    let lines = preview.changes.iter().map(|change| change.to_string());
    assert_eq!(
        lines.map(|line| line.replace(world.home.to_str().unwrap(), "~")).collect::<Vec<_>>(),
        [
            "modify ~/a (3 -> 3 bytes)",
            "move ~/made/to -> ~/from (5 bytes)",
            "create ~/gone (3 bytes)",
            "modify ~/log (2 -> 1 bytes)",
            "remove ~/made",
        ]
    );
    let shown = preview.to_string();
    assert!(
        ["-new", "+old", "+bye", "-12", "+1"].iter().all(|line| shown.contains(line)),
        "{shown}"
    );
    assert_eq!(world.ledger.undo_paths("call", "other").unwrap_err().class, ErrorClass::NotFound);
    drop(lock);
    assert_eq!(world.ledger.undo_now("call", "owner").unwrap(), paths);
}

#[test]
fn an_undo_follows_no_link() {
    let mut worlds = vec![World::new()];
    #[cfg(target_os = "linux")]
    worlds.push(World::split());
    for world in worlds {
        let view = world.put("dir/a", "old").put("elsewhere/b", "").view(&["w:dir"]);
        view.remove("dir/a").unwrap();
        world.commit(view).unwrap();
        fs::remove_dir(world.path("dir")).unwrap();
        let before = world.link("dir", "elsewhere").snapshot();
        world.ledger.undo_now("call", "owner").unwrap_err();
        assert_eq!(world.snapshot(), before);
        assert!(world.ledger.can_undo("call", "owner"));
    }
}

#[test]
fn a_commit_of_format_1_can_be_undone() {
    use std::os::unix::fs::MetadataExt;
    let world = World::new();
    let key = "aa2cdf090450b752797f6b264993db65";
    let name = format!("{}-3-1-2-0-{key}", world.clock.now().as_microsecond());
    let kept = world.state.join("file-changes/history").join(&name);
    fs::create_dir_all(&kept).unwrap();
    fs::write(kept.join("0"), "old").unwrap();
    let item = |file: fs::Metadata| {
        let (inode, mode, size) = (file.ino(), file.mode(), file.size());
        let time = file.mtime() * 1_000_000_000 + file.mtime_nsec();
        format!(
            r#"{{"stamp":{{"inode":{inode},"mode":{mode},"size":{size},"mtime_ns":{time},"ctime_ns":0}}}}"#
        )
    };
    let (new, old) =
        (item(world.put("a", "new").meta("a")), item(kept.join("0").metadata().unwrap()));
    let path = world.path("a");
    let swap =
        format!(r#"{{"swap":{{"slot":"0","path":{path:?},"incoming":{new},"outgoing":{old}}}}}"#);
    let record = format!(
        r#"{{"format":1,"content":{{"name":"{name}","holdings":[],"steps":[{swap}],"attachment":null,"inverse_attachment":null}}}}"#
    );
    fs::write(kept.join("record.json"), record).unwrap();

    remove_as(&world, "owner", "later", 2 * limits::MAX_UNDO_BYTES);
    assert!(!world.ledger.can_undo("call", "other"));
    world.ledger.undo_now("call", "owner").unwrap();
    assert_eq!(world.text("a"), "old");
}
