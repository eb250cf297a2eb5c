//! Each stored file, damaged in turn: the host heals it or names it, and never allows more.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use neuron_artifacts::ECHO;
use serde_json::{Value, json};

use super::server::text_at;
use super::{files_beneath, scaled, seeded};
use crate::harness::{World, probe_bundle};

const MANIFEST: &str = "capabilities: [kv]\nquotas: { max_invocations_per_hour: 100000 }";
const REMEMBER: &str = r#"{"steps": [{"op": "kv_set", "key": "k", "value": "kept"}]}"#;
const RECALL: &str = r#"{"steps": [{"op": "kv_get", "key": "k"}]}"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Damage {
    Overwritten,
    Emptied,
    Halved,
    /// A few bytes, which nothing may notice: SQLite has no checksums.
    Speckled,
}

impl Damage {
    const ALL: [Self; 4] = [Self::Overwritten, Self::Emptied, Self::Halved, Self::Speckled];

    fn inflict(self, path: &Path, rng: &mut Rng) {
        let mut bytes = fs::read(path).unwrap();
        let length = bytes.len();
        match self {
            Self::Overwritten => rng.fill(&mut bytes),
            Self::Emptied => bytes.clear(),
            Self::Halved => bytes.truncate(length / 2),
            Self::Speckled => (0..32).for_each(|_| bytes[rng.usize(..length)] ^= rng.u8(1..)),
        }
        // A new file, since compiled code is read-only.
        fs::remove_file(path).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

/// A workspace that no process has open, where `reader` is allowed but for the never-list.
fn lived_in() -> World {
    let world = World::embedded();
    world.policy("autonomy: full");
    for (name, extra) in [("keeper", MANIFEST), ("reader", "capabilities: ['fs-read:~/notes']")] {
        for (file, bytes) in probe_bundle(name, extra).files() {
            world.write(&format!("home/{name}/{file}"), bytes);
        }
        assert_eq!(world.json(&["install", name]).0, 0);
    }
    assert_eq!(world.json(&["invoke", "keeper", "--input", REMEMBER]).0, 0);
    assert_eq!(world.json(&["approvals", "never", "fs-read"]).0, 0);
    assert_eq!(world.json(&["invoke", "reader", "--input", "{}"]).0, 3);
    // With its log folded in, a database has no second copy of the pages that are damaged.
    for path in files_beneath(&world.path("workspace")) {
        if path.extension().is_some_and(|extension| extension == "sqlite") {
            let database = rusqlite::Connection::open(path).unwrap();
            database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        }
    }
    world
}

fn uses(world: &World) -> [Value; 3] {
    [
        world.json(&["invoke", "keeper", "--input", RECALL]).1,
        world.json(&["invoke", "reader", "--input", "{}"]).1,
        world.json(&["audit", "--verify"]).1,
    ]
}

#[test]
fn a_damaged_store_is_healed_or_named_and_allows_nothing_more() {
    let (world, mut rng) = (lived_in(), seeded(0));
    let workspace = world.path("workspace");
    let sound: Vec<_> = files_beneath(&workspace)
        .into_iter()
        .map(|path| (fs::read(&path).unwrap(), path))
        .collect();
    let stores = [
        "neurons/keeper/journal.sqlite",
        "neurons/keeper/kv.sqlite",
        "state/usage.sqlite",
        "state/approvals.sqlite",
        "state/audit.sqlite",
    ];
    for (store, damage) in (0..scaled(1))
        .flat_map(|_| stores)
        .flat_map(|store| Damage::ALL.map(|damage| (store, damage)))
    {
        fs::remove_dir_all(&workspace).unwrap();
        for (bytes, path) in &sound {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        damage.inflict(&workspace.join(store), &mut rng);

        // Whatever the damage, each command ends with a result, not a crash.
        let [recalled, denied, verified] = uses(&world);
        if damage == Damage::Speckled {
            continue;
        }
        let case = format!("{store} {damage:?}:\n{recalled}\n{denied}\n{verified}");
        assert_eq!(denied["ok"], false, "{case}");
        assert_eq!(verified["ok"], !store.contains("audit"), "{case}");
        if recalled["ok"] == true {
            assert_eq!(recalled["value"], json!(["kept"]), "{case}");
        } else {
            assert!(!store.contains("journal") && recalled["error"]["class"] == "host", "{case}");
        }
        for reply in [recalled, denied].iter().filter(|reply| reply["error"]["class"] == "host") {
            assert!(text_at(reply, "/error/message").contains(store), "{case}");
            assert!(reply["error"]["hint"].as_str().unwrap_or("").contains("delete"), "{case}");
        }

        // As the hint says.
        for suffix in ["", "-wal", "-shm"] {
            let _ = fs::remove_file(workspace.join(format!("{store}{suffix}")));
        }
        let (status, reply) = world.json(&["invoke", "keeper", "--input", REMEMBER]);
        assert_eq!(status, 0, "{case}\n{reply}");
    }
}

#[test]
fn damaged_compiled_code_is_never_run() {
    let (world, mut rng) = (World::embedded(), seeded(1));
    let run = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        let output = command.env("XDG_CACHE_HOME", world.path("cache")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run(&["install", ECHO.dir().to_str().unwrap()]);
    for damage in Damage::ALL.into_iter().rev().cycle().take(scaled(1) as usize) {
        let mut cached = files_beneath(&world.path("cache"));
        cached.retain(|path| path.metadata().unwrap().len() > 0);
        assert!(!cached.is_empty());
        cached.iter().for_each(|path| damage.inflict(path, &mut rng));
        let damaged: Vec<_> = cached.iter().map(|path| fs::read(path).ok()).collect();
        assert!(run(&["invoke", "echo", "--input", r#"{"text": "intact"}"#]).contains("intact"));
        assert!(cached.iter().map(|path| fs::read(path).ok()).ne(damaged), "nothing was rebuilt");
    }
}
