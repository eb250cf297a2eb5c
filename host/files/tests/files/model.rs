//! Does the same random things through a view and to a real directory, and compares.

mod native;
mod staged;

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use neuron_files::{ErrorCode, FileErrorKind, OpenMode, View};

use self::native::Native;
use self::staged::Staged;
use crate::support::*;

const PYTHON_MODES: [&str; 8] = ["r", "r+", "w", "w+", "a", "a+", "x", "x+"];
const HANDLES: usize = 3;
/// Begins a path in the temporary directory.
const TEMP: &str = "temp/";
/// Each call sets times from a span of its own, long before now.
const SPAN_NS: i64 = 100_000_000_000_000_000;
const CALLS: i64 = 3;

#[derive(Clone, Debug)]
enum Op {
    /// Opens a file as one of the handles, and writes the text unless the mode is `r`.
    Open {
        handle: usize,
        path: String,
        mode: &'static str,
        text: String,
    },
    Handle(usize, HandleOp),
    Mkdir(String),
    Rename(String, String),
    Unlink(String),
    Rmdir(String),
    Symlink {
        target: String,
        path: String,
    },
    ReadLink(String),
    Chmod(String, u32),
    SetTime {
        path: String,
        follow: bool,
        at_ns: i64,
    },
    List(String),
    Stat {
        path: String,
        follow: bool,
    },
    Callee {
        ops: Vec<Op>,
        succeeds: bool,
    },
}

#[derive(Clone, Debug)]
enum HandleOp {
    Read(u64),
    Write(u64, String),
    Truncate(u64),
    Chmod(u32),
    SetTime(i64),
    Stat,
}

struct Chooser {
    rng: Rng,
    call: i64,
}

impl Chooser {
    fn names(&mut self) -> String {
        let depth = [1, 1, 1, 1, 2, 2, 2, 3][self.rng.usize(..8)];
        let names = (0..depth).map(|_| ["a", "b", "a.b", "c"][self.rng.usize(..4)]);
        names.collect::<Vec<_>>().join("/")
    }

    /// Only the root call uses its temporary directory, since the model has just one.
    fn path(&mut self, depth: u32) -> String {
        let is_temporary = depth == 0 && self.rng.u32(..6) == 0;
        format!("{}{}", if is_temporary { TEMP } else { "" }, self.names())
    }

    fn op(&mut self, depth: u32) -> Op {
        let (path, handle, follow) = (self.path(depth), self.rng.usize(..HANDLES), self.rng.bool());
        let text = (0..self.rng.usize(..6)).map(|_| self.rng.alphabetic()).collect();
        let (offset, mode) = (self.rng.u64(..8), 0o700 | self.rng.u32(..0o100));
        let at_ns = self.call * SPAN_NS + self.rng.i64(0..SPAN_NS);
        match self.rng.u32(..44) {
            0..8 => Op::Open { handle, path, mode: PYTHON_MODES[self.rng.usize(..8)], text },
            8..10 => Op::Handle(handle, HandleOp::Read(offset)),
            10..13 => Op::Handle(handle, HandleOp::Write(offset, text)),
            13..15 => Op::Handle(handle, HandleOp::Truncate(offset)),
            15 => Op::Handle(handle, HandleOp::Chmod(mode)),
            16 => Op::Handle(handle, HandleOp::SetTime(at_ns)),
            17 => Op::Handle(handle, HandleOp::Stat),
            18..22 => Op::Mkdir(path),
            22..30 => Op::Rename(path, self.path(depth)),
            30..32 => Op::Unlink(path),
            32 => Op::Rmdir(path),
            33 | 34 => {
                let climbs = depth < 3 && path.contains('/') && follow;
                Op::Symlink {
                    target: format!("{}{}", if climbs { "../" } else { "" }, self.names()),
                    path,
                }
            }
            35 => Op::ReadLink(path),
            36 | 37 => Op::Chmod(path, mode),
            38 | 39 => Op::SetTime { path, follow, at_ns },
            40 => Op::List(path),
            41 if depth < 2 => {
                Op::Callee { ops: (0..8).map(|_| self.op(depth + 1)).collect(), succeeds: follow }
            }
            _ => Op::Stat { path, follow },
        }
    }
}

fn flags(mode: &str) -> OpenMode {
    OpenMode {
        read: mode.contains(['r', '+']),
        write: mode.contains(['w', 'x', '+']),
        append: mode.contains('a'),
        create: mode.contains(['w', 'a']),
        exclusive: mode.contains('x'),
        truncate: mode.contains('w'),
    }
}

/// The time if a call set it. A commit moves a directory's time when it replaces a file there, so
/// for a directory only the current call's counts.
fn set_time(modified_ns: i64, is_dir: bool, call: i64) -> Option<i64> {
    let first = if is_dir { call } else { 0 };
    (first * SPAN_NS..(call + 1) * SPAN_NS).contains(&modified_ns).then_some(modified_ns)
}

fn times(root: &Path, keep: impl Fn(i64, bool) -> Option<i64>) -> BTreeMap<PathBuf, Option<i64>> {
    let time = |path: &Path| {
        let found = root.join(path).symlink_metadata().unwrap();
        keep(found.mtime() * 1_000_000_000 + found.mtime_nsec(), found.is_dir())
    };
    snapshot(root).into_keys().map(|path| (path.clone(), time(&path))).collect()
}

/// Without a `model`, the operations are those of a callee that will fail.
fn perform(view: &View, ours: &mut Staged, mut model: Option<&mut Native>, op: &Op, seed: u64) {
    if let Op::Callee { ops, succeeds } = op {
        let callee = view.nested(view.grants().to_vec());
        let mut ours = Staged::new(ours.call);
        let mut model = model.filter(|_| *succeeds).map(|model| model.for_callee());
        ops.iter().for_each(|op| perform(&callee, &mut ours, model.as_mut(), op, seed));
        return if *succeeds { view.absorb(callee) } else { drop(callee) };
    }
    let result = ours.perform(view, op);
    let Some(model) = model.take() else { return };
    if let Err(failure) = &result {
        // The view keeps links within the grants, and directories of the disk out of `temp`.
        let is_temporary = format!("{op:?}").contains(TEMP);
        let is_deliberate = match failure.kind {
            FileErrorKind::Refused => {
                is_temporary || matches!(op, Op::Rename(..) | Op::Symlink { .. })
            }
            _ => is_temporary && failure.code == ErrorCode::CrossDevice,
        };
        if is_deliberate {
            return;
        }
    }
    let (result, expected) = (result.map_err(|failure| failure.code), model.perform(op));
    // With both paths of a rename at fault, the view names the source.
    if !matches!(
        (op, &result, &expected),
        (Op::Rename(..), Err(ErrorCode::NoEntry), Err(ErrorCode::NotDirectory | ErrorCode::Loop))
    ) {
        assert_eq!(result, expected, "seed {seed}: {op:?}");
    }
}

/// Fills `home` with a random tree, the same for each seed.
pub fn populate(home: &Path, seed: u64) {
    let (mut chooser, mut native) =
        (Chooser { rng: Rng::with_seed(!seed), call: 0 }, Native::new(home, home, 0));
    for op in (0..120)
        .map(|_| chooser.op(3))
        .filter(|op| !matches!(op, Op::SetTime { .. } | Op::Handle(_, HandleOp::SetTime(_))))
    {
        let _ = native.perform(&op);
    }
}

/// Runs three calls on a world that [`populate`] has filled, and then undoes them.
pub fn compare(world: &World, seed: u64) {
    let model = tempfile::tempdir().unwrap();
    let model = model.path().join("home");
    std::fs::create_dir(&model).unwrap();
    populate(&model, seed);
    let file_times = || times(&world.home, |time, is_dir| (!is_dir).then_some(time));
    let mut chooser = Chooser { rng: Rng::with_seed(seed), call: 0 };
    let mut history = Vec::new();
    for call in 0..CALLS {
        let (before, view) = ((world.snapshot(), file_times()), world.view(&["rw:."]).in_steps());
        let temp = tempfile::tempdir().unwrap();
        let (mut ours, mut theirs) = (Staged::new(call), Native::new(&model, temp.path(), call));
        chooser.call = call;
        for _ in 0..chooser.rng.usize(5..160) {
            perform(&view, &mut ours, Some(&mut theirs), &chooser.op(0), seed);
        }
        assert_eq!(
            (world.snapshot(), file_times()),
            before,
            "seed {seed}: staging changed the disk"
        );
        let (id, changes) = (call.to_string(), view.into_changes());
        assert_eq!(
            changes.preview().unwrap().changes.is_empty(),
            !changes.has_files(),
            "seed {seed}"
        );
        history.extend(changes.has_files().then_some((id.clone(), before)));
        let changes = world.ledger.unpark(&world.ledger.park(changes).unwrap()).unwrap();
        assert_eq!(world.ledger.commit_now(changes, &id, "owner"), Ok(()), "seed {seed}");
        assert_eq!(world.snapshot(), snapshot(&model), "seed {seed}");
        let set_times = |root| times(root, |time, is_dir| set_time(time, is_dir, call));
        assert_eq!(set_times(&world.home), set_times(&model), "seed {seed}");
    }
    for (call, before) in history.into_iter().rev() {
        assert_ne!(world.ledger.preview_undo(&call, "owner").unwrap().changes, [], "seed {seed}");
        assert_eq!(world.ledger.undo_now(&call, "owner").map(drop), Ok(()), "seed {seed}");
        assert_eq!((world.snapshot(), file_times()), before, "seed {seed}: undo of call {call}");
    }
}

/// `NEURON_TEST_SEEDS=FIRST..END` chooses other seeds, for a longer run or to repeat a failure.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(chosen) = std::env::var("NEURON_TEST_SEEDS") else { return usual };
    let (first, end) = chosen.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn compare_each(new_world: fn() -> World, usual: Range<u64>) {
    for seed in seeds(usual) {
        let world = new_world();
        populate(&world.home, seed);
        compare(&world, seed);
    }
}

#[test]
fn overlay_commit_and_undo_agree_with_a_real_directory() {
    compare_each(World::new, 0..60);
}

#[test]
fn they_agree_across_file_systems_too() {
    compare_each(World::split, 1000..1030);
}
