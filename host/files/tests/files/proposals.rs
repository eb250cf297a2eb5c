//! Previews, and changes that wait for an approval.

use std::fs;

use jiff::SignedDuration;
use neuron_core::ErrorClass;
use neuron_files::limits::PreviewLimits;
use neuron_files::{Action, Ledger};

use crate::support::*;

#[test]
fn a_preview_has_diffs_for_text_sizes_for_binary_and_moves_as_moves() {
    let world = World::new();
    world
        .put("edit", "one\ntwo\n")
        .put("gone", "bye\n")
        .put("image", [0, 1, 2])
        .put("log", "1\n")
        .put("old", "same");
    let view = world.view(&["rw:."]);
    write(&view, "edit", "one\n2\x1b[2J\n").unwrap();
    view.remove("gone").unwrap();
    write(&view, "image", "\0").unwrap();
    append(&view, "log", "2\n").unwrap();
    view.mkdir("new", false, false).unwrap();
    write(&view, "new/file", "hi\n").unwrap();
    view.rename("old", "new/name", false).unwrap();
    let changes = view.into_changes();
    assert_eq!(changes.paths().len(), 8);
    let shown = changes.preview().unwrap().to_string().replace(world.home.to_str().unwrap(), "~");
    let expected = [
        "modify ~/edit (8 -> 10 bytes)\n--- ~/edit\n+++ ~/edit\n@@ -1,2 +1,2 @@\n one\n-two\n+2\\u{1b}[2J\n",
        "remove ~/gone (4 bytes)\n--- ~/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n",
        "modify ~/image (3 -> 1 bytes)\n",
        "append ~/log (2 -> 4 bytes)\n--- ~/log\n+++ ~/log\n@@ -1 +1,2 @@\n 1\n+2\n",
        "mkdir ~/new\n",
        "create ~/new/file (3 bytes)\n--- /dev/null\n+++ ~/new/file\n@@ -0,0 +1 @@\n+hi\n",
        "move ~/old -> ~/new/name (4 bytes)\n",
    ];
    assert_eq!(shown, expected.concat());
}

#[test]
fn a_move_over_a_file_shows_the_loss() {
    let world = World::new();
    world.put("a", "a\n").put("b", "b\n");
    let view = world.view(&["rw:."]);
    view.rename("a", "b", true).unwrap();
    let preview = view.into_changes().preview().unwrap();
    assert_eq!(
        preview.changes.iter().map(|it| it.action).collect::<Vec<_>>(),
        [Action::Remove, Action::Move]
    );
}

#[test]
fn a_preview_is_bounded_and_no_flood_hides_a_removal() {
    let world = World::new();
    world.put("z", "precious\n");
    let view = world.view(&["rw:."]);
    write(&view, "a", &"line\n".repeat(PreviewLimits::FIRST.diff_bytes / 5)).unwrap();
    for n in 0..PreviewLimits::FIRST.changes {
        write(&view, &format!("b{n}"), "").unwrap();
    }
    view.remove("z").unwrap();
    let preview = view.into_changes().preview().unwrap();
    assert_eq!((preview.changes.len(), preview.omitted), (PreviewLimits::FIRST.changes, 2));
    assert!(preview.changes.last().unwrap().diff.as_ref().unwrap().contains("-precious"));
    let cut = preview.changes[0].diff.as_ref().unwrap();
    assert!(cut.len() < PreviewLimits::FIRST.diff_bytes + 100 && cut.ends_with("are not shown\n"));
}

fn park(world: &World) -> String {
    let view = world.view(&["rw:."]);
    write(&view, "a", "new\n").unwrap();
    append(&view, "log", "more\n").unwrap();
    world.ledger.park(view.into_changes()).unwrap()
}

#[test]
fn a_parked_change_is_committed_once_by_another_ledger() {
    let world = World::new();
    let ticket = park(world.put("a", "old\n").put("log", "first\n"));
    let other = Ledger::without_attachments(&world.state, world.clock.clone());
    other.wait_for_lock().prune().unwrap();
    assert_eq!(world.text("a"), "old\n");
    let changes = other.unpark(&ticket).unwrap();
    assert!(changes.preview().unwrap().to_string().contains("-old\n+new\n"));
    assert!(world.ledger.unpark(&ticket).is_err());
    other.commit_now(changes, "call", "owner").unwrap();
    assert_eq!([world.text("a"), world.text("log")], ["new\n", "first\nmore\n"]);
}

#[test]
fn a_file_changed_between_the_diff_and_the_approval_is_a_conflict() {
    let world = World::new();
    let ticket = park(world.put("a", "old\n").put("log", ""));
    // Not even the size or the time gives this edit away.
    let time = world.meta("a").modified().unwrap();
    fs::File::open(world.put("a", "OLD\n").path("a")).unwrap().set_modified(time).unwrap();
    let before = world.snapshot();
    let outcome = world.ledger.commit_now(world.ledger.unpark(&ticket).unwrap(), "call", "owner");
    assert_eq!(outcome.unwrap_err().class, ErrorClass::Conflict);
    assert_eq!(world.snapshot(), before);
}

#[test]
fn parked_changes_are_discarded_or_expire() {
    let world = World::new();
    let (rejected, forgotten) = (park(&world), park(&world));
    world.ledger.discard(&rejected).unwrap();
    world.ledger.discard("../parked").unwrap();
    assert_eq!(world.kept("parked"), 1);
    world.clock.advance(SignedDuration::from_hours(26));
    assert_eq!(world.ledger.unpark(&forgotten).err().unwrap().class, ErrorClass::Approval);
    assert_eq!((world.kept("parked"), world.kept("staging")), (0, 0));
}

#[test]
fn a_change_from_a_later_release_is_refused() {
    let world = World::new();
    let ticket = park(&world);
    let file = world.state.join("file-changes/parked").join(&ticket).join("change.json");
    fs::write(file, r#"{"format": 3, "content": []}"#).unwrap();
    assert!(world.ledger.unpark(&ticket).err().unwrap().message.contains("format 3"));
}

#[test]
fn a_large_diff_hides_no_small_one() {
    let world = World::new();
    let view = world.put("settings.conf", "safe\n").view(&["rw:."]);
    write(&view, "data.csv", &"1,2\n".repeat(PreviewLimits::FIRST.diff_bytes / 2)).unwrap();
    write(&view, "settings.conf", "unsafe\n").unwrap();
    let changes = view.into_changes();
    assert!(changes.staged_bytes() > 2 * PreviewLimits::FIRST.diff_bytes as u64);
    assert!(world.shown(changes.preview()).ends_with("-safe\n+unsafe\n"));
}
