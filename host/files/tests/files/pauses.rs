//! Slow operations pause, and go on where they stopped.

use std::fs;

use neuron_files::{ErrorCode, FileResult, OpenMode};

use crate::support::*;

/// Far more than any machine handles in one step.
const MANY: usize = 10_000;

/// The result of an operation that must pause at least once.
#[track_caller]
fn after_pauses<T>(mut operation: impl FnMut() -> FileResult<T>) -> T {
    assert_eq!(code(operation()), ErrorCode::Again);
    finish(operation).unwrap()
}

fn fill(world: &World, dir: &str) {
    fs::create_dir_all(world.path(dir)).unwrap();
    (0..MANY).for_each(|n| drop(fs::File::create(world.path(dir).join(n.to_string())).unwrap()));
}

#[test]
fn listings_walks_and_renames_of_large_directories_pause() {
    let world = World::new();
    fill(&world, "top/big");
    let view = world.view(&["rw:."]).in_steps();
    assert_eq!(after_pauses(|| view.read_dir("top/big")).len(), MANY);
    after_pauses(|| view.replace("top", "moved"));
    let mut walker = finish(|| view.walk("moved", vec![])).unwrap();
    assert_eq!(std::iter::from_fn(|| view.walk_next(&mut walker).unwrap()).flatten().count(), MANY);
}

#[test]
fn the_copy_before_a_first_write_pauses_and_can_be_given_up() {
    let world = World::new();
    let content = vec![b'x'; 64 << 20];
    let view = world.put("a", &content).put("b", &content).view(&["rw:."]).in_steps();
    assert_eq!(code(view.open("a", UPDATE).unwrap().write(b"y")), ErrorCode::Again);
    let mut file = view.open("b", UPDATE).unwrap();
    after_pauses(|| file.write_at(Some(1), b"y"));
    let changes = view.into_changes();
    assert_eq!(changes.paths(), [world.path("b")]);
    world.ledger.commit_now(changes, "call", "owner").unwrap();
    assert!(world.text("b") == format!("xy{}", "x".repeat(content.len() - 2)));
}

#[test]
fn the_search_for_a_hard_links_other_names_pauses_and_leaves_no_file_out() {
    let world = World::new();
    fill(world.put("store/blob", "").put("in/plain", ""), "docs/private/big");
    fs::hard_link(world.path("store/blob"), world.path("in/linked")).unwrap();
    let view = world.view(&["r:in"]).in_steps();
    assert_eq!(code(view.open("in/linked", OpenMode::READ)), ErrorCode::Again);
    let mut walker = finish(|| view.walk("in", vec![])).unwrap();
    let found = std::iter::from_fn(|| view.walk_next(&mut walker).unwrap()).flatten();
    assert_eq!(found.map(|entry| entry.name).collect::<Vec<_>>(), ["linked", "plain"]);
}
