//! What a guest sees of its packages.

use neuron_core::LOCK;
use neuron_host::{CallOptions, ErrorClass, Script};
use serde_json::json;

use super::index::{Index, package};
use super::{assert_says, declaring, exec, result};
use crate::harness::{World, bundle, manifest, value};

fn index_of_alpha() -> Index {
    let index = Index::start();
    let alpha = package("alpha", "1.0")
        .requires("markupsafe")
        .file("alpha/__init__.py", "import os\ndef has(path): return os.path.exists(path)\n")
        .file("alpha/words.txt", "one two")
        .file("alpha-1.0.data/purelib/space/one.py", "N = 1")
        .file("alpha-1.0.data/scripts/tool", "");
    index.publish(alpha);
    index.publish(package("markupsafe", "3.0").native().file("space/two.py", "N = 2"));
    index
}

#[tokio::test]
async fn packages_are_ordinary_files_that_need_no_capability_and_cannot_change() {
    let (world, index) = (World::new(), index_of_alpha());
    let code = r#"
import errno, importlib.metadata, importlib.resources, os, pathlib
import alpha, space.one, space.two
here = pathlib.Path(alpha.__file__).resolve().parent
words = here / "words.txt"
def code(act):
    try: act()
    except OSError as error: return errno.errorcode[error.errno]
changes = [lambda: words.write_text(""), lambda: open(words, "r+"), words.unlink, lambda: words.chmod(0o777),
           lambda: words.rename(here / "x"), (here / "new").mkdir, (here / "new").touch]
[
    words.read_text(), importlib.resources.files("alpha").joinpath("words.txt").read_text(),
    importlib.metadata.version("MarkupSafe"), space.one.N + space.two.N, sorted(os.listdir(here.parent)),
    sorted({code(change) for change in changes}), os.access(words, os.W_OK),
    code(lambda: open(f"{here}/../../../../etc/passwd")), alpha.has("/etc/passwd"),
]"#;
    let listing = ["alpha", "alpha-1.0.dist-info", "markupsafe-3.0.dist-info", "space"];
    let wanted =
        json!(["one two", "one two", "3.0", 3, listing, ["EROFS"], false, "EACCES", false]);
    assert_eq!(result(exec(&world.host_on(&index), &["alpha"], code).await), wanted);
}

#[tokio::test]
async fn reading_a_package_is_not_recorded_and_replays() {
    let (world, index) = (World::new(), index_of_alpha());
    let operator = world.host_on(&index).operator("test");
    let code = declaring(&["alpha"], "len(open('/dev/lib/site-packages/alpha/words.txt').read())");
    let options = CallOptions { record: true, ..CallOptions::default() };
    let ran = operator.exec(Script::new(code), options).await;
    let replay = operator.replay(&ran.invocation_id, None).await.unwrap();
    assert!(replay.same_result && replay.same_fuel, "{replay:?}");
    assert_eq!(result(ran), 7);
    let rows = operator.journal("_script", Default::default()).await.unwrap();
    assert!(!format!("{rows:?}").contains("/dev/lib"));
}

#[tokio::test]
async fn a_neurons_lock_is_signed_and_outlives_the_index() {
    let (world, index) = (World::new(), index_of_alpha());
    let body = declaring(&["alpha"], "import space.two\ndef run(): return space.two.N");
    let neuron = bundle(&[
        ("manifest.yaml", manifest("locked", "dependencies: ['markupsafe>=3']").as_bytes()),
        ("body.py", body.as_bytes()),
        ("birth.yaml", b"- { name: two, input: {}, expect: { value: 2 } }"),
    ]);
    let report = world.host_on(&index).operator("test").install(neuron.clone()).await.unwrap();
    assert_ne!(report.installed.digest, neuron.digest());
    index.set(|index| index.is_down = true);
    assert_eq!(value(world.host_on(&index).invoke("locked", json!({})).await), 2);

    world.edit_installed("locked", LOCK, |lock| lock.replace("3.0", "3.1"));
    let error = world.host_on(&index).invoke("locked", json!({})).await.error.unwrap();
    assert_eq!(error.class, ErrorClass::Signature, "{error}");
}

#[tokio::test]
async fn an_undeclared_import_names_the_header_and_fetches_nothing() {
    let (world, index) = (World::new(), index_of_alpha());
    let host = world.host_on(&index);
    for (module, package) in [("docx", "python-docx"), ("alpha", "PACKAGE")] {
        let error = exec(&host, &[], &format!("import {module}")).await.error.unwrap();
        assert_says(&error, &[&format!("# /// script\n# dependencies = [\"{package}\"]\n# ///")]);
    }
    world.policy("writing_rules: strict");
    let error = exec(&host, &["alpha"], "").await.error.unwrap();
    assert_says(&error, &["`alpha`", "writing_rules: strict"]);
    assert!(index.seen().is_empty());
}
