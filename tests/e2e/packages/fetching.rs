//! Fetching a wheel by its hash, whatever goes wrong.

use std::io::Write;
use std::time::Duration;
use std::{fs, thread};

use neuron_core::{Lock, Wheel};
use neuron_host::ErrorClass;
use rustix::process::Signal;
use zip::write::SimpleFileOptions;

use super::index::{Index, package};
use super::{assert_says, declaring};
use crate::harness::{World, signal};

fn lock_of(wheel: &Wheel) -> Lock {
    Lock { wheels: vec![wheel.clone()], ..Lock::default() }
}

#[test]
fn a_wheel_is_fetched_once_and_then_works_offline() {
    let (world, index) = (World::new(), Index::start());
    let wheel = index.publish(package("alpha", "1.0"));
    let fetch = || world.packages(&[("PIP_INDEX_URL", &index.url)]).fetch(&wheel).unwrap();
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(fetch))));
    assert_eq!(index.wheel_requests(), 1);
    index.set(|index| index.is_down = true);
    assert!(fetch().is_file());
}

#[test]
fn a_changed_wheel_is_never_used() {
    let (world, index) = (World::new(), Index::start());
    let packages = world.packages(&[("PIP_INDEX_URL", &index.url)]);
    let wheel = index.publish(package("alpha", "1.0"));
    let refused = || {
        let error = packages.fetch(&wheel).unwrap_err();
        assert_eq!(error.class, ErrorClass::Signature);
        assert_says(&error, &["alpha 1.0", "has changed"]);
    };
    index.set(|index| index.tampers = true);
    refused();
    index.set(|index| index.tampers = false);
    index.publish(package("alpha", "1.0").unique());
    refused();

    index.publish(package("alpha", "1.0"));
    let path = packages.fetch(&wheel).unwrap();
    let whole = fs::read(&path).unwrap();
    fs::write(&path, "changed in the cache").unwrap();
    assert_eq!(fs::read(packages.fetch(&wheel).unwrap()).unwrap(), whole);
}

#[test]
fn a_wheel_that_could_leave_its_folder_or_fill_the_disk_is_refused() {
    let (world, index) = (World::new(), Index::start());
    let packages = world.packages(&[("PIP_INDEX_URL", &index.url)]);
    let mut linking = package("linking", "1.0");
    linking.archive.add_symlink("key", "../../key", SimpleFileOptions::default()).unwrap();
    let mut bomb = package("bomb", "1.0").file("zeros", "");
    (0..65).for_each(|_| bomb.archive.write_all(&vec![0; 1 << 20]).unwrap());
    for (bad, why) in [
        (package("climbing", "1.0").file("../../out.py", ""), "not a path inside its folder"),
        (package("absolute", "1.0").file("/out.py", ""), "not a path inside its folder"),
        (package("clashing", "1.0").file("a", "").file("a/b.py", ""), "more than one"),
        (linking, "symbolic link"),
        (bomb, "unpacks to more than 64 MiB"),
    ] {
        let wheel = index.publish(bad);
        assert_says(&packages.library(&lock_of(&wheel)).err().unwrap(), &[&wheel.name, why]);
    }
    let good = index.publish(package("alpha", "1.0"));
    assert!(packages.library(&lock_of(&good)).is_ok());
    let disguised = Wheel { name: "beta".into(), ..good };
    assert_says(&packages.library(&lock_of(&disguised)).err().unwrap(), &["another package"]);
}

#[test]
fn a_dead_index_is_named_without_its_credentials() {
    let (world, index) = (World::new(), Index::start());
    let wheel = index.publish(package("alpha", "1.0"));
    let url = index.url.replace("://", "://ada:hunter2@") + "/t0ken";
    let packages = world.packages(&[("PIP_INDEX_URL", &url), ("UV_HTTP_TIMEOUT", "1")]);
    for fault in [(true, false), (false, true)] {
        index.set(|index| (index.is_down, index.stalls) = fault);
        let error = packages.fetch(&wheel).unwrap_err();
        assert_says(&error, &["alpha 1.0", "the package index at http://127.0.0.1"]);
        assert!(!["hunter2", "t0ken"].iter().any(|it| format!("{error:#}").contains(it)));
    }
    index.set(|index| index.stalls = false);
    assert!(packages.fetch(&wheel).is_ok());
}

#[test]
fn the_settings_of_uv_and_pip_lead_to_the_index() {
    let index = Index::start();
    let (wheel, url) = (index.publish(package("alpha", "1.0")), &*index.url);
    let named = format!("[[index]]\nname = 'my-own'\nurl = '{url}'\ndefault = true");
    let credentials =
        [("UV_INDEX_MY_OWN_USERNAME", "ada"), ("UV_INDEX_MY_OWN_PASSWORD", "p@ss%41")];
    let empty = Index::start();
    let pip = format!("[global]\nindex_url = {}\nextra-index-url =\n  {url}\n", empty.url);
    let proxy = format!("[install]\nproxy = {url}\nindex-url = http://index.test/simple");
    let netrc = "machine 127.0.0.1\n login ada\n password p@ss%41";
    let basic = "authorization: Basic YWRhOnBAc3MlNDE=";
    for (file, content, variables, sent) in [
        ("none", "", &[("UV_DEFAULT_INDEX", url), ("PIP_INDEX_URL", &empty.url)][..], "GET /"),
        (".config/uv/uv.toml", &named, &credentials, basic),
        (".config/pip/pip.conf", &pip, &[], "GET /"),
        (".pip/pip.conf", &proxy, &[], "GET http://index.test/"),
        (".netrc", netrc, &[("PIP_INDEX_URL", url)], basic),
    ] {
        let world = World::new();
        world.write(&format!("home/{file}"), content);
        world.packages(variables).fetch(&wheel).unwrap();
        assert!(index.seen().last().unwrap().contains(sent), "{file}: {:?}", index.seen().last());
    }
}

#[test]
fn the_cache_drops_the_wheels_that_were_used_longest_ago() {
    let (world, index) = (World::new(), Index::start());
    let old = world.write("cache/packages/wheels/old.whl", "");
    let file = fs::File::options().write(true).open(&old).unwrap();
    file.set_len(2 << 30).and_then(|()| file.set_modified(std::time::UNIX_EPOCH)).unwrap();
    let wheel = index.publish(package("alpha", "1.0"));
    let new = world.packages(&[("PIP_INDEX_URL", &index.url)]).fetch(&wheel).unwrap();
    assert!(new.exists() && !old.exists());
}

#[test]
fn a_kill_during_set_up_leaves_the_cache_usable() {
    let (world, index, planted) = (World::new(), Index::start(), Index::start());
    index.publish(package("alpha", "1.0").unique());
    world.write("home/job.py", declaring(&["alpha"], "6 * 7"));
    // A project's own settings may be an agent's work.
    world.write("home/uv.toml", format!("index-url = '{}'", planted.url));
    world.write("home/pyproject.toml", format!("[tool.uv]\nindex-url = '{}'", planted.url));
    let command = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        command.envs(world.user(&[("UV_DEFAULT_INDEX", &index.url)]));
        command
    };
    index.set(|index| index.stalls = true);
    let mut first = command(&["prepare", "job.py"]).spawn().unwrap();
    while index.wheel_requests() == 0 {
        assert!(first.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(10));
    }
    signal(first.id(), Signal::KILL);
    first.wait().unwrap();

    index.set(|index| index.stalls = false);
    let prepared = command(&["prepare", "job.py"]).output().unwrap();
    assert!(String::from_utf8_lossy(&prepared.stdout).contains("alpha 1.0"), "{prepared:?}");
    let requests = index.seen().len();
    let ran = command(&["exec", "job.py", "--json"]).output().unwrap();
    assert!(String::from_utf8_lossy(&ran.stdout).contains("42") && ran.status.success(), "{ran:?}");
    assert_eq!((index.seen().len(), planted.seen().len()), (requests, 0));
}
