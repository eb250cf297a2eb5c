//! From `dependencies` to a lock.

use neuron_core::{Lock, Requirement, Result};
use neuron_host::ErrorClass;
use neuron_packages::Wanted;

use super::assert_says;
use super::index::{Index, package};
use crate::harness::World;

const IMAGE: &[(&str, &str)] = &[("lxml", "6.1.3"), ("numpy", "2.5.2"), ("six", "1.17.0")];

fn wanted(requirements: &[&str]) -> Wanted {
    let requirements = requirements.iter().map(|it| it.parse().unwrap()).collect();
    Wanted { requirements, image: IMAGE, workspace: "one".into() }
}

fn resolve(index: &Index, requirements: &[&str]) -> Result<Lock> {
    World::new().packages(&[("PIP_INDEX_URL", &index.url)]).resolve(&wanted(requirements))
}

#[test]
fn a_requirement_is_never_a_url_a_path_or_an_option() {
    for bad in [
        "",
        "-e .",
        "--index-url=x",
        "six --hash=sha256:0",
        "six>=1 --no-binary six",
        "six\n-r other.txt",
        "six @ https://example.com/six.whl",
        "git+https://example.com/six",
        "./six",
        "..",
        "six-1.0-py3-none-any.whl",
        "six.tar.gz",
        "six==${SECRET}",
        "six # x",
    ] {
        assert!(bad.parse::<Requirement>().is_err(), "{bad}");
    }
    for good in ["Zope.Interface", "zope_interface[a,b] >=1, <9", "zope-interface;os_name=='posix'"]
    {
        assert_eq!(good.parse::<Requirement>().unwrap().name(), "zope-interface");
    }
}

#[test]
fn a_lock_holds_exact_wheels_and_nothing_of_the_machine() {
    let (world, index) = (World::new(), Index::start());
    index.publish(package("alpha", "1.0"));
    let alpha = index.publish(package("alpha", "2.0").requires("beta<2").requires("lxml>=4"));
    let beta = index.publish(package("beta", "1.5"));
    index.publish(package("beta", "2.0"));
    let url = index.url.replace("://", "://ada:hunter2@");
    let packages = world.packages(&[("UV_DEFAULT_INDEX", &url)]);
    let lock = packages.resolve(&wanted(&["Alpha"])).unwrap();
    assert_eq!((&lock.wheels, &lock.built_in), (&vec![alpha, beta], &vec!["lxml==6.1.3".into()]));
    let text = String::from_utf8(lock.to_bytes()).unwrap();
    assert!(!text.contains('/') && !text.contains("hunter2"), "{text}");
    assert!(index.wheel_requests() == 0 && !index.seen().concat().contains("lxml"));

    // Another workspace shares the lock only while it has the same indexes.
    let (moved, other) =
        (world.packages(&[]), Wanted { workspace: "two".into(), ..wanted(&["Alpha"]) });
    assert_eq!(moved.remembered(&wanted(&["Alpha"])).unwrap(), Some(lock.clone()));
    assert_eq!(moved.remembered(&other).unwrap(), None);
    assert_eq!(packages.remembered(&other).unwrap(), Some(lock));
}

#[test]
fn a_directory_of_wheels_serves_as_an_index() {
    let world = World::new();
    let (name, _, bytes) = package("alpha", "1.0").finish();
    let dir = world.write(&format!("my wheels/{name}"), bytes).parent().unwrap().to_owned();
    let packages =
        world.packages(&[("PIP_NO_INDEX", "1"), ("PIP_FIND_LINKS", dir.to_str().unwrap())]);
    let library = packages.library(&packages.resolve(&wanted(&["alpha"])).unwrap()).unwrap();
    assert!(library.metadata("/dev/lib/site-packages/alpha-1.0.dist-info/METADATA").is_ok());
}

#[test]
fn the_image_supplies_what_it_holds() {
    let index = Index::start();
    assert_eq!(resolve(&index, &["numpy", "six"]).unwrap().built_in.len(), 2);
    assert_eq!(resolve(&index, &["numpy>=2"]).unwrap().built_in, ["numpy==2.5.2"]);
    assert!(index.seen().is_empty());
    assert_says(&resolve(&index, &["numpy<2"]).unwrap_err(), &["numpy 2.5.2 built in"]);
    // A pure package can come as a wheel, where that spares the image or gives another version.
    let six = index.publish(package("six", "1.16.0"));
    assert_eq!(resolve(&index, &["six"]).unwrap().wheels, std::slice::from_ref(&six));
    assert_eq!(resolve(&index, &["numpy", "six==1.16.0"]).unwrap().wheels, [six]);
}

#[test]
fn a_package_that_cannot_run_is_refused_with_the_reason() {
    let index = Index::start();
    index.publish(package("pydantic", "1.10"));
    index.publish(package("pydantic", "2.0").requires("pydantic-core"));
    index.publish(package("pydantic-core", "2.0").native());
    index.publish(package("stale", "0.9"));
    index.publish_source("stale", "3.0");
    index.publish(package("parent", "1.0").requires("stale"));
    index.publish(package("picky", "1.0"));
    index.publish(package("picky", "2.0").requires("numpy<2"));
    index.publish_source("sources", "1.0");
    index.publish(package("fetching", "1.0").requires(&format!("x @ {}/x-1.0.tar.gz", index.url)));
    for (name, wanted) in [
        ("pydantic", ["`pydantic-core` 2.0 needs native code", "`dataclasses`"]),
        ("stale", ["`stale` 3.0 has no wheel", "`stale==0.9`"]),
        ("parent", ["`stale` 3.0 has no wheel", "`stale==0.9`"]),
        ("picky", ["`picky` 2.0 needs other versions", "older 1.0"]),
        ("sources", ["sources", "only wheels"]),
        ("absent", ["absent was not found", "check the name"]),
        ("alpha>>1", [">>", "`pypdf>=5`"]),
        ("fetching", ["fetching", "URL"]),
    ] {
        let error = resolve(&index, &[name]).unwrap_err();
        assert_eq!(error.class, ErrorClass::Manifest, "{error}");
        assert_says(&error, &wanted);
    }
    assert!(!index.seen().concat().contains(".tar.gz"));
    for asked in ["pydantic<2", "stale==0.9"] {
        assert_eq!(resolve(&index, &[asked]).unwrap().wheels.len(), 1);
    }
    index.set(|index| index.is_down = true);
    let error = resolve(&index, &["stale"]).unwrap_err();
    assert_eq!(error.class, ErrorClass::Host);
    assert_says(&error, &["the package index failed"]);
}
