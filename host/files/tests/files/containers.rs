//! The file systems of containers: image layers, mounted files, small disks and sparse files.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::process::Command;

use neuron_core::ErrorClass;
use neuron_files::{ErrorCode, OpenMode};

use crate::model;
use crate::support::*;

/// Names the directory that a copy of this test binary, in namespaces of its own, may mount on.
const MOUNT_ROOT: &str = "NEURON_FILES_TEST_MOUNT_ROOT";

/// Runs the test `name` again in new user and mount namespaces, where `test` gets a directory.
fn with_mounts(name: &str, test: fn(&Path)) {
    if let Some(root) = std::env::var_os(MOUNT_ROOT) {
        mount(&["-t", "tmpfs", "none"], root.as_ref());
        return test(root.as_ref());
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--user", "--map-root-user", "--mount"]);
        command
    };
    if !unshare().arg("true").status().is_ok_and(|status| status.success()) {
        // The harness does not capture this, so it shows in every run.
        let notice = format!("SKIPPED {name}: `unshare` does not work here\n");
        return std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    let root = tempfile::tempdir().unwrap();
    let run = (unshare().arg(std::env::current_exe().unwrap()))
        .args(["--exact", &format!("containers::{name}")])
        .env(MOUNT_ROOT, root.path().canonicalize().unwrap())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&run.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}

fn mount(arguments: &[&str], target: &Path) {
    assert!(Command::new("mount").args(arguments).arg(target).status().unwrap().success());
}

#[test]
fn directories_of_an_image_layer_are_moved_removed_and_restored() {
    with_mounts("directories_of_an_image_layer_are_moved_removed_and_restored", |root| {
        for seed in model::seeds(2000..2020) {
            let dirs =
                ["lower", "upper", "work", "merged"].map(|it| root.join(format!("{it}{seed}")));
            dirs.iter().for_each(|dir| fs::create_dir(dir).unwrap());
            let [lower, upper, work, merged] = dirs;
            fs::create_dir_all(lower.join("probe")).unwrap();
            fs::create_dir(lower.join("home")).unwrap();
            model::populate(&lower.join("home"), seed);
            let [lower, upper, work] = [lower, upper, work].map(|dir| dir.display().to_string());
            let layers = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
            mount(&["-t", "overlay", "overlay", "-o", &layers], &merged);
            let refused = fs::rename(merged.join("probe"), merged.join("moved")).unwrap_err();
            assert_eq!(refused.kind(), std::io::ErrorKind::CrossesDevices);
            // The workspace is in the image's file system, or on a volume.
            let state =
                if seed % 2 == 0 { merged.join("state") } else { root.join(seed.to_string()) };
            model::compare(&World::at(&merged.join("home"), &state), seed);
        }
    });
}

#[test]
fn a_mounted_file_is_written_in_place_and_cannot_be_moved() {
    with_mounts("a_mounted_file_is_written_in_place_and_cannot_be_moved", |root| {
        let world = World::at(&root.join("home"), &root.join("state"));
        world.put("app/config", "").put("app/z", "").put("host-side", "the old content");
        mount(&["--bind", world.path("host-side").to_str().unwrap()], &world.path("app/config"));
        for is_direct in [true, false] {
            let view = world.view(&["rw:app"]);
            assert_eq!(code(view.remove("app/config")), ErrorCode::Busy);
            assert_eq!(code(view.replace("app/config", "app/moved")), ErrorCode::Busy);
            assert_eq!(code(view.replace("app/z", "app/config")), ErrorCode::Busy);
            write(&view, if is_direct { "app/config" } else { "app/partial" }, "new").unwrap();
            assert_eq!(view.replace("app/partial", "app/config").is_err(), is_direct);
            world.commit(view).unwrap();
            assert_eq!(world.text("host-side"), "new");
            assert!(world.shown(world.ledger.preview_undo("call", "owner")).contains("+the old"));
            world.ledger.undo_now("call", "owner").unwrap();
            assert_eq!(world.text("host-side"), "the old content");
        }

        let view = world.view(&["rw:app"]);
        write(&view, "app/config", "new").and_then(|()| write(&view, "app/z", "new")).unwrap();
        let z = world.path("app/z");
        let ledger = world.ledger.clone().observed(move |progress| {
            if progress == neuron_files::Progress::Stepped {
                fs::write(&z, "an editor's").unwrap();
            }
        });
        let error = ledger.commit_now(view.into_changes(), "call", "owner").unwrap_err();
        assert_eq!(
            (error.class, &*world.text("host-side")),
            (ErrorClass::Conflict, "the old content")
        );
    });
}

#[test]
fn staging_leaves_the_disk_a_reserve() {
    with_mounts("staging_leaves_the_disk_a_reserve", |root| {
        mount(&["-t", "tmpfs", "none", "-o", "size=128m"], root);
        let world = World::at(&root.join("home"), &root.join("state"));
        let view = world.view(&["w:."]);
        let (mut file, chunk) = (view.open("a", OpenMode::WRITE).unwrap(), vec![1; 1 << 20]);
        let failure = std::iter::repeat_with(|| file.write(&chunk)).find_map(Result::err).unwrap();
        assert_eq!(
            (failure.error.class, failure.code),
            (ErrorClass::Write, ErrorCode::InsufficientSpace)
        );
        fs::write(root.join("journal"), &chunk).unwrap();
    });
}

#[test]
fn holes_survive_a_write_and_an_undo_across_file_systems() {
    let world = World::split();
    let file = fs::File::create(world.path("sparse")).unwrap();
    file.write_all_at(b"middle", 8 << 20).and_then(|()| file.set_len(16 << 20)).unwrap();
    let before = fs::read(world.path("sparse")).unwrap();
    let view = world.view(&["rw:."]);
    view.open("sparse", UPDATE).unwrap().write(b"start").unwrap();
    world.commit(view).unwrap();
    assert!(fs::read(world.path("sparse")).unwrap() == [b"start", &before[5..]].concat());
    assert!(world.meta("sparse").blocks() * 512 < 1 << 20);
    world.ledger.undo_now("call", "owner").unwrap();
    assert!(fs::read(world.path("sparse")).unwrap() == before);
    assert!(world.meta("sparse").blocks() * 512 < 1 << 20);
}
