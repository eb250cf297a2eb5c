//! Does the same random things through a view and to a real directory, and compares.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use fastrand::Rng;
use neuron_files::{FileErrorKind, FileResult, OpenMode, View};

use crate::support::*;

const PYTHON_MODES: [&str; 8] = ["r", "r+", "w", "w+", "a", "a+", "x", "x+"];

#[derive(Clone, Debug)]
enum Op {
    Open { path: String, mode: &'static str, seek: Option<u64>, text: String },
    Mkdir(String, bool),
    Rename(String, String),
    Remove(String),
    List(String),
    Stat(String),
    Callee { ops: Vec<Op>, succeeds: bool },
}

fn random_path(rng: &mut Rng) -> String {
    let depth = [1, 1, 1, 2, 2, 2, 3][rng.usize(..7)];
    (0..depth).map(|_| ["a", "b", "a.b", "c"][rng.usize(..4)]).collect::<Vec<_>>().join("/")
}

fn random_op(rng: &mut Rng, depth: u32) -> Op {
    let path = random_path(rng);
    match rng.u32(..20) {
        0..6 => Op::Open {
            path,
            mode: PYTHON_MODES[rng.usize(..8)],
            seek: rng.bool().then(|| rng.u64(..8)),
            text: (0..rng.usize(..6)).map(|_| rng.alphabetic()).collect(),
        },
        6..9 => Op::Mkdir(path, rng.bool()),
        9..15 => Op::Rename(path, random_path(rng)),
        15..17 => Op::Remove(path),
        17 => Op::List(path),
        18 if depth < 2 => Op::Callee {
            ops: (0..6).map(|_| random_op(rng, depth + 1)).collect(),
            succeeds: rng.bool(),
        },
        _ => Op::Stat(path),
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

fn staged(view: &View, op: &Op) -> FileResult<String> {
    match op {
        Op::Open { path, mode, seek, text } => {
            let mode = flags(mode);
            let mut file = view.open(path, mode)?;
            seek.map(|to| file.seek(SeekFrom::Start(to))).transpose()?;
            if mode != OpenMode::READ {
                file.write(text.as_bytes())?;
                file.seek(SeekFrom::Start(0))?;
            }
            return if mode.read { rest(&mut file) } else { Ok(String::new()) };
        }
        Op::Mkdir(path, parents) => view.mkdir(path, *parents, *parents)?,
        Op::Rename(from, to) => view.rename(from, to, true)?,
        Op::Remove(path) => view.remove(path)?,
        Op::List(path) => return Ok(view.list(path)?.join(" ")),
        Op::Stat(path) => {
            return view.stat(path).map(|it| format!("{:?}", (!it.is_dir).then_some(it.size)));
        }
        Op::Callee { .. } => unreachable!(),
    }
    Ok(String::new())
}

fn native(root: &Path, op: &Op) -> io::Result<String> {
    let mut seen = String::new();
    match op {
        Op::Open { path, mode, seek, text } => {
            let mode = flags(mode);
            let mut file =
                (fs::File::options().read(mode.read).write(mode.write).append(mode.append))
                    .create(mode.create)
                    .create_new(mode.exclusive)
                    .truncate(mode.truncate)
                    .open(root.join(path))?;
            if file.metadata()?.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            seek.map(|to| file.seek(SeekFrom::Start(to))).transpose()?;
            if mode != OpenMode::READ {
                file.write_all(text.as_bytes())?;
                file.rewind()?;
            }
            if mode.read {
                file.read_to_string(&mut seen)?;
            }
        }
        Op::Mkdir(path, true) => fs::create_dir_all(root.join(path))?,
        Op::Mkdir(path, false) => fs::create_dir(root.join(path))?,
        Op::Rename(from, to) => fs::rename(root.join(from), root.join(to))?,
        Op::Remove(path) if root.join(path).is_dir() => fs::remove_dir(root.join(path))?,
        Op::Remove(path) => fs::remove_file(root.join(path))?,
        Op::List(path) => {
            let entries = fs::read_dir(root.join(path))?;
            let mut names: Vec<_> =
                entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
            names.sort();
            seen = names.join(" ");
        }
        Op::Stat(path) => {
            seen = root
                .join(path)
                .metadata()
                .map(|it| format!("{:?}", it.is_file().then_some(it.len())))?
        }
        Op::Callee { .. } => unreachable!(),
    }
    Ok(seen)
}

fn translate(kind: io::ErrorKind) -> FileErrorKind {
    match kind {
        io::ErrorKind::NotFound => FileErrorKind::NotFound,
        io::ErrorKind::AlreadyExists => FileErrorKind::AlreadyExists,
        io::ErrorKind::NotADirectory => FileErrorKind::NotADirectory,
        io::ErrorKind::IsADirectory => FileErrorKind::IsADirectory,
        io::ErrorKind::DirectoryNotEmpty => FileErrorKind::NotEmpty,
        _ => FileErrorKind::Invalid,
    }
}

/// Without a `model`, the operations are those of a callee that will fail.
fn perform(view: &View, model: Option<&Path>, op: &Op, seed: u64) {
    if let Op::Callee { ops, succeeds } = op {
        let callee = view.nested(view.grants().to_vec());
        ops.iter().for_each(|op| perform(&callee, model.filter(|_| *succeeds), op, seed));
        return if *succeeds { view.absorb(callee) } else { drop(callee) };
    }
    let ours = staged(view, op).map_err(|failure| failure.kind);
    let Some(model) = model else { return };
    let theirs = native(model, op).map_err(|cause| translate(cause.kind()));
    match op {
        // With two paths at fault, systems differ on which to name.
        Op::Rename(..) => assert_eq!(ours.ok(), theirs.ok(), "seed {seed}: {op:?}"),
        _ => assert_eq!(ours, theirs, "seed {seed}: {op:?}"),
    }
}

fn compare(new_world: fn() -> World, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let (world, model) = (new_world(), tempfile::tempdir().unwrap());
        let mut rng = Rng::with_seed(seed);
        for op in (0..60).map(|_| random_op(&mut rng, 2)) {
            assert_eq!(native(&world.home, &op).ok(), native(model.path(), &op).ok());
        }
        let mut history = Vec::new();
        for call in 0..3 {
            let (before, view) = (world.snapshot(), world.view(&["rw:."]));
            for _ in 0..rng.usize(5..80) {
                perform(&view, Some(model.path()), &random_op(&mut rng, 0), seed);
            }
            assert_eq!(world.snapshot(), before, "seed {seed}: staging changed the disk");
            let changes = view.into_changes();
            changes.preview().unwrap();
            history.extend(changes.has_files().then_some((call.to_string(), before)));
            let committed = world.ledger.commit_now(changes, &call.to_string(), "owner");
            assert_eq!(committed, Ok(()), "seed {seed}");
            assert_eq!(world.snapshot(), snapshot(model.path()), "seed {seed}");
        }
        for (call, before) in history.into_iter().rev() {
            assert_eq!(world.ledger.undo_now(&call, "owner").map(drop), Ok(()), "seed {seed}");
            assert_eq!(world.snapshot(), before, "seed {seed}: undo of call {call}");
        }
    }
}

#[test]
fn overlay_commit_and_undo_agree_with_a_real_directory() {
    compare(World::new, 0..40);
}

#[cfg(target_os = "linux")]
#[test]
fn they_agree_across_file_systems_too() {
    compare(World::split, 1000..1030);
}
