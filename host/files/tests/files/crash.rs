//! Kills a real process at each point of a commit, an undo and a recovery.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use neuron_core::{Error, ErrorClass, Result};
use neuron_files::{Attachments, Changes, Ledger, OpenMode, Receipt};
use rustix::process::{Signal, getpid, kill_process};

use crate::support::*;

/// Tells a copy of this test binary what to do, and at which point to die.
const ORDERS: &str = "NEURON_FILES_TEST_ORDERS";

/// Keeps its value in a file among the others, so that one snapshot covers both. Its data
/// is `OLD>NEW`.
struct Register(PathBuf);

impl Attachments for Register {
    fn check(&self, data: &str) -> Result<String> {
        let (old, new) = data.split_once('>').unwrap();
        if fs::read_to_string(&self.0).unwrap() != old {
            return Err(Error::new(ErrorClass::Conflict, "the register has changed"));
        }
        Ok(format!("{new}>{old}"))
    }

    fn apply(&self, data: &str) -> Result<()> {
        fs::write(&self.0, data.split_once('>').unwrap().1).unwrap();
        Ok(())
    }

    fn is_atomic(&self, _: &str) -> bool {
        true
    }
}

fn ledger(world: &World) -> Ledger {
    Ledger::new(&world.state, world.clock.clone(), Arc::new(Register(world.path("register"))))
}

fn populate(world: World) -> World {
    for path in ["register", "edit", "log", "gone", "left", "right", "dir/inner"] {
        world.put(path, path);
    }
    world.chmod("edit", 0o600);
    world
}

fn stage(world: &World) -> Changes {
    let view = world.view(&["rw:."]);
    write(&view, "edit", "edited").unwrap();
    append(&view, "log", " and more").unwrap();
    view.remove("gone").unwrap();
    for (from, to) in [("left", "x"), ("right", "left"), ("x", "right"), ("dir", "moved")] {
        view.rename(from, to, false).unwrap();
    }
    view.mkdir("dir", false, false).unwrap();
    view.rename("moved/inner", "dir/inner", false).unwrap();
    view.open("dir/empty", OpenMode::WRITE).unwrap();
    view.symlink("edit", "link").unwrap();
    for (path, bits) in [("left", 0o640), ("log", 0o604), ("moved", 0o710), ("dir", 0o750)] {
        view.set_attributes(path, true, mode(bits)).unwrap();
    }
    let mut changes = view.into_changes();
    changes.attach("register>attached".into());
    changes
}

fn obey(orders: &str) {
    let [task, point, home, state] = orders.lines().collect::<Vec<_>>()[..] else {
        panic!("{orders}")
    };
    let world = World::at(Path::new(home), Path::new(state));
    let left = AtomicUsize::new(point.parse().unwrap());
    let pass_point = move || {
        if left.fetch_sub(1, Ordering::Relaxed) == 0 {
            kill_process(getpid(), Signal::KILL).unwrap();
        }
    };
    let ledger = ledger(&world).observed(move |_| pass_point());
    match task {
        "commit" => ledger.commit_now(stage(&world), "call", "owner").unwrap(),
        "undo" => drop(ledger.undo_now("call", "owner").unwrap()),
        "attach" => {
            let mut changes = world.view(&[]).into_changes();
            changes.attach("register>alone".into());
            ledger.commit_now(changes, "call", "owner").unwrap();
        }
        "recover" => ledger.recover().unwrap(),
        _ => {
            let _staged = stage(&world);
            kill_process(getpid(), Signal::KILL).unwrap();
        }
    }
}

/// Whether the child was killed, rather than finishing before that point.
fn dies(world: &World, task: &str, point: usize) -> bool {
    let status = Command::new(env::current_exe().unwrap())
        .args(["--exact", "crash::a_killed_commit_is_all_or_nothing"])
        .env(
            ORDERS,
            format!("{task}\n{point}\n{}\n{}", world.home.display(), world.state.display()),
        )
        .stdout(Stdio::null())
        .status()
        .unwrap();
    assert!(status.success() || status.signal() == Some(9), "{task} at {point}: {status}");
    !status.success()
}

/// Closes the abandoned receipts, and returns each one's note and whether it was applied.
fn settle(world: &World) -> Vec<(String, bool)> {
    let receipts = world.ledger.abandoned_receipts().unwrap();
    let found = receipts.iter().map(|it| (it.note().to_owned(), it.is_applied())).collect();
    receipts.into_iter().for_each(Receipt::close);
    found
}

fn kill_at_every_point(new_world: fn() -> World, task: &str) {
    let reference = populate(new_world());
    let old = reference.snapshot();
    ledger(&reference).commit_now(stage(&reference), "call", "owner").unwrap();
    let new = reference.snapshot();
    let mut outcomes = Vec::new();
    for point in 0.. {
        let world = populate(new_world());
        if task == "undo" {
            ledger(&world).commit_now(stage(&world), "call", "owner").unwrap();
        }
        if !dies(&world, task, point) {
            break;
        }
        // Until recovery has decided, the receipt is withheld or already says what will stand.
        let early: Vec<_> =
            world.ledger.abandoned_receipts().unwrap().iter().map(Receipt::is_applied).collect();
        dies(&world, "recover", point / 2);
        ledger(&world).recover().unwrap();
        let stands = world.snapshot() == new;
        assert!(early.iter().all(|applied| *applied == (stands == (task == "commit"))));
        assert_eq!(settle(&world), [(task.to_owned(), stands == (task == "commit"))], "at {point}");
        assert_eq!(ledger(&world).undo_now("call", "owner").is_ok(), stands, "{task} at {point}");
        assert_eq!(world.snapshot(), old, "{task} at {point}");
        assert_eq!(["pending", "staging", "history"].map(|dir| world.kept(dir)), [0; 3]);
        outcomes.push(stands);
    }
    assert!(outcomes.len() > 12, "{outcomes:?}");
    outcomes.dedup();
    assert_eq!(outcomes, [task == "undo", task == "commit"]);
}

/// This test is also the child of all the others.
#[test]
fn a_killed_commit_is_all_or_nothing() {
    match env::var(ORDERS) {
        Ok(orders) => obey(&orders),
        Err(_) => kill_at_every_point(World::new, "commit"),
    }
}

#[test]
fn a_killed_undo_is_all_or_nothing() {
    kill_at_every_point(World::new, "undo");
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_commit_across_file_systems_is_all_or_nothing() {
    kill_at_every_point(World::split, "commit");
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_undo_across_file_systems_is_all_or_nothing() {
    kill_at_every_point(World::split, "undo");
}

#[test]
fn recovery_sweeps_a_dead_calls_staging_and_spares_a_live_ones() {
    let world = populate(World::new());
    let live = stage(&world);
    assert!(dies(&world, "stage", 0));
    assert_eq!(world.kept("staging"), 2);
    world.ledger.recover().unwrap();
    assert_eq!(world.kept("staging"), 1);
    ledger(&world).commit_now(live, "call", "owner").unwrap();
}

#[test]
fn recovery_destroys_nothing_that_was_written_after_the_crash() {
    for point in 1..14 {
        let world = populate(World::new());
        assert!(dies(&world, "commit", point));
        world
            .put("edit", "a person's edit")
            .put("log", "log, a person's")
            .put("left", "a person's");
        ledger(&world).recover().unwrap();
        assert_eq!(
            ["edit", "log", "left"].map(|it| world.text(it)),
            ["a person's edit", "log, a person's", "a person's"]
        );
        assert_eq!([world.text("gone"), world.text("dir/inner")], ["gone", "dir/inner"]);
    }
}

#[test]
fn an_append_that_was_cut_short_is_taken_back() {
    let appended = |world: &World| world.text("log") != "log";
    let killed_at =
        |point| Some(populate(World::new())).filter(|world| dies(world, "commit", point));
    let world = (0..).map_while(killed_at).find(appended).unwrap();
    fs::File::options().write(true).open(world.path("log")).unwrap().set_len(6).unwrap();
    ledger(&world).recover().unwrap();
    assert_eq!(world.snapshot(), populate(World::new()).snapshot());
}

#[test]
fn the_receipt_of_a_killed_attachment_without_files_says_whether_it_stands() {
    for (point, stands) in [(0, false), (1, true)] {
        let world = populate(World::new());
        assert!(dies(&world, "attach", point));
        assert_eq!(settle(&world), []);
        ledger(&world).recover().unwrap();
        assert_eq!(world.text("register") == "alone", stands);
        assert_eq!(settle(&world), [("commit".to_owned(), stands)]);
        assert_eq!(world.kept("receipts"), 0);
    }
}

#[test]
fn a_held_lock_stalls_no_recovery_and_a_held_receipt_is_not_abandoned() {
    let world = populate(World::new());
    assert!(dies(&world, "commit", 3));
    let (lock, held) = (world.ledger.wait_for_lock(), world.ledger.open_receipt("held").unwrap());
    assert!(world.ledger.try_lock().unwrap().is_none());
    ledger(&world).recover().unwrap();
    assert_eq!(settle(&world), []);
    drop((lock, held));
    ledger(&world).recover().unwrap();
    assert_eq!(settle(&world), [("commit".to_owned(), false), ("held".to_owned(), false)]);
}

#[test]
fn a_recovery_that_cannot_finish_blocks_only_its_own_paths() {
    let appended = |world: &World| world.text("log") != "log";
    let killed_at =
        |point| Some(populate(World::new())).filter(|world| dies(world, "commit", point));
    let world = (0..).map_while(killed_at).find(appended).unwrap();
    // Taking the append back reads the staged bytes, which a socket in their place prevents.
    let pending = world.state.join("file-changes/pending");
    fs::rename(pending.join("1"), pending.join("intact")).unwrap();
    std::os::unix::net::UnixListener::bind(pending.join("1")).unwrap();

    let error = ledger(&world).recover().unwrap_err();
    assert!(error.message.contains("/log`") && error.hint.is_some(), "{error}");
    assert_eq!(settle(&world), []);
    let put = |path: &str| {
        let view = world.view(&["w:."]);
        write(&view, path, "later").unwrap();
        ledger(&world).commit_now(view.into_changes(), path, "owner")
    };
    assert_eq!(put("dir/later"), Err(error));
    put("unrelated").unwrap();

    let stuck = fs::read_dir(world.state.join("file-changes/stuck")).unwrap().next();
    let stuck = stuck.unwrap().unwrap().path();
    fs::rename(stuck.join("intact"), stuck.join("1")).unwrap();
    ledger(&world).recover().unwrap();
    assert_eq!(world.snapshot(), populate(World::new()).put("unrelated", "later").snapshot());
    assert_eq!(settle(&world), [("commit".to_owned(), false)]);
}
