//! What a commit keeps, and when it refuses.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use neuron_core::{Error, ErrorClass, Result};
use neuron_files::{Attachments, FileErrorKind, Ledger, Progress, View};

use crate::support::*;

fn keeps_permissions(world: &World) {
    for (path, mode) in
        [("written", 0o600), ("patched", 0o755), ("replaced", 0o640), ("setuid", 0o4755)]
    {
        world.put(path, "old").chmod(path, mode);
    }
    let view = world.view(&["rw:."]);
    write(&view, "written", "new").unwrap();
    write(&view, "setuid", "new").unwrap();
    view.open("patched", UPDATE).unwrap().write(b"O").unwrap();
    write(&view, "temporary", "new").unwrap();
    view.rename("temporary", "replaced", true).unwrap();
    world.commit(view).unwrap();
    let found = ["written", "patched", "replaced", "setuid"]
        .map(|it| (world.text(it), world.meta(it).mode() & 0o7777));
    assert_eq!(
        found,
        [("new", 0o600), ("Old", 0o755), ("new", 0o640), ("new", 0o755)]
            .map(|(text, mode)| (text.to_owned(), mode))
    );
    assert_eq!(world.snapshot().len(), 4);
}

#[test]
fn a_commit_keeps_permissions() {
    keeps_permissions(&World::new());
    #[cfg(target_os = "linux")]
    keeps_permissions(&World::split());
}

#[test]
fn a_rename_copies_nothing_and_an_append_stays_in_place() {
    let world = World::new();
    world.put("d/a", "a").put("log", "");
    let terabyte = 1 << 40;
    fs::File::options().write(true).open(world.path("log")).unwrap().set_len(terabyte).unwrap();
    let inodes = ["d", "d/a", "log"].map(|it| world.meta(it).ino());
    let view = world.view(&["rw:."]);
    view.rename("d", "e", false).unwrap();
    view.rename("e/a", "b", false).unwrap();
    append(&view, "log", "line").unwrap();
    world.commit(view).unwrap();
    assert_eq!(["e", "b", "log"].map(|it| world.meta(it).ino()), inodes);
    assert_eq!(world.meta("log").len(), terabyte + 4);
}

#[test]
fn a_target_that_changed_is_a_conflict_and_nothing_is_written() {
    type Case = (fn(&View), fn(&World));
    let edit: fn(&World) = |world| _ = world.put("a", "edited");
    let create: fn(&World) = |world| _ = world.put("new", "theirs");
    let cases: [Case; 9] = [
        (|view| write(view, "a", "x").unwrap(), edit),
        (|view| append(view, "a", "x").unwrap(), edit),
        (|view| view.remove("a").unwrap(), edit),
        (|view| view.rename("a", "new", false).unwrap(), edit),
        (|view| view.rename("a", "new", false).unwrap(), create),
        (|view| write(view, "new", "x").unwrap(), create),
        (|view| write(view, "a", "x").unwrap(), |world| world.chmod("a", 0o600)),
        (|view| view.remove("empty").unwrap(), |world| _ = world.put("empty/theirs", "")),
        (
            |view| write(view, "empty/x", "").unwrap(),
            |world| fs::remove_dir(world.path("empty")).unwrap(),
        ),
    ];
    for (n, (stage, meanwhile)) in cases.into_iter().enumerate() {
        let world = World::new();
        fs::create_dir(world.put("a", "old").put("z", "old").path("empty")).unwrap();
        let view = world.view(&["rw:."]);
        write(&view, "bystander", "x").unwrap();
        view.remove("z").unwrap();
        stage(&view);
        meanwhile(&world);
        let before = world.snapshot();
        assert_eq!(world.commit(view).unwrap_err().class, ErrorClass::Conflict, "case {n}");
        assert_eq!(world.snapshot(), before, "case {n}");
    }
}

#[test]
fn a_change_between_looking_and_writing_is_a_conflict() {
    type Look = fn(&View);
    let looks: [(&str, Look); 5] = [
        ("d/a", |view| drop(read(view, "d/a"))),
        ("d/a", |view| drop(walk(view, "d", &[]))),
        ("d/new", |view| drop(read(view, "d/new"))),
        ("d/new", |view| drop(view.stat("d/new"))),
        ("d/new", |view| drop(view.list("d"))),
    ];
    for (n, (path, look)) in looks.into_iter().enumerate() {
        let world = World::new();
        world.put("d/a", "0");
        let (slow, quick) = (world.view(&["rw:."]), world.view(&["rw:."]));
        look(&slow);
        write(&quick, path, "1").unwrap();
        world.commit(quick).unwrap();
        write(&slow, path, "2").unwrap();
        assert_eq!(world.commit(slow).unwrap_err().class, ErrorClass::Conflict, "case {n}");
        assert_eq!(world.text(path), "1");
    }
}

#[test]
fn an_edit_during_the_commit_takes_all_of_it_back() {
    let world = World::new();
    world.put("a", "old").put("b", "old");
    let view = world.view(&["rw:."]);
    write(&view, "a", "new").unwrap();
    write(&view, "b", "new").unwrap();
    let b = world.path("b");
    let ledger = world.ledger.clone().observed(move |progress| {
        if progress == Progress::Stepped {
            fs::write(&b, "an editor's").unwrap();
        }
    });
    assert_eq!(
        ledger.commit_now(view.into_changes(), "call", "owner").unwrap_err().class,
        ErrorClass::Conflict
    );
    assert_eq!([world.text("a"), world.text("b")], ["old", "an editor's"]);
}

#[test]
fn concurrent_increments_are_never_lost() {
    let world = World::new();
    world.put("counter", "000");
    let increment = || {
        let view = world.view(&["rw:."]);
        let count: u32 = read(&view, "counter").unwrap().parse().unwrap();
        write(&view, "counter", &format!("{:03}", count + 1)).unwrap();
        world.commit(view).inspect_err(|error| assert_eq!(error.class, ErrorClass::Conflict))
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| while increment().is_err() {}));
        }
    });
    assert_eq!(world.text("counter"), "040");
}

#[test]
fn two_calls_may_both_ensure_a_directory_but_not_both_claim_one() {
    let world = World::new();
    let stage = |dir: &str, exist_ok, name: &str| {
        let view = world.view(&["w:."]);
        view.mkdir(dir, true, exist_ok).unwrap();
        write(&view, &format!("{dir}/{name}"), "").unwrap();
        view
    };
    let calls = [
        stage("out/day", true, "a"),
        stage("out/day", true, "b"),
        stage("lock", false, "a"),
        stage("lock", false, "b"),
    ];
    assert_eq!(calls.map(|view| world.commit(view).is_ok()), [true, true, true, false]);
    assert!(world.path("out/day/a").exists() && world.path("out/day/b").exists());
}

/// Takes any value but `stale`, which fails its check, and `full`, which cannot be applied.
#[derive(Default)]
struct Register(Mutex<String>);

impl Attachments for Register {
    fn check(&self, data: &str) -> Result<String> {
        match data {
            "stale" => Err(Error::new(ErrorClass::Conflict, "stale")),
            _ => Ok(self.0.lock().unwrap().clone()),
        }
    }

    fn apply(&self, data: &str) -> Result<()> {
        *self.0.lock().unwrap() = data.to_owned();
        if data == "full" { Err(Error::host("disk full")) } else { Ok(()) }
    }
}

#[test]
fn files_and_attachment_commit_and_undo_as_one() {
    let world = World::new();
    world.put("a", "old");
    let register = Arc::new(Register::default());
    let ledger = Ledger::new(&world.state, world.clock.clone(), register.clone());
    let state = || [world.text("a"), register.0.lock().unwrap().clone()];
    let commit = |text: Option<&str>, data: &str| {
        let view = world.view(&["w:."]);
        text.inspect(|text| write(&view, "a", text).unwrap());
        let mut changes = view.into_changes();
        changes.attach(data.into());
        ledger.commit_now(changes, data, "owner").map_err(|error| error.class)
    };
    assert_eq!(commit(None, "alone"), Ok(()));
    assert_eq!(commit(Some("new"), "stale"), Err(ErrorClass::Conflict));
    assert_eq!(commit(Some("new"), "full"), Err(ErrorClass::Host));
    assert_eq!(state(), ["old", "alone"]);
    assert_eq!(commit(Some("new"), "both"), Ok(()));
    assert_eq!(state(), ["new", "both"]);
    ledger.undo_now("both", "owner").unwrap();
    assert_eq!(state(), ["old", "alone"]);
}

#[test]
fn a_file_is_writable_only_if_it_would_be_to_this_process() {
    let world = World::new();
    world.put("locked", "old").chmod("locked", 0o444);
    let natively = fs::File::options().append(true).open(world.path("locked"));
    let expected = natively.map(drop).map_err(|_| FileErrorKind::Permission);
    assert_eq!(write(&world.view(&["w:."]), "locked", "new").map_err(|it| it.kind), expected);
}
