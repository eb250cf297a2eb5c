//! Calls that start from a snapshot in which their packages are imported.

use neuron_host::{CallOptions, ErrorClass, Prepare, Script};
use serde_json::{Value, json};

use super::index::{Index, package};
use super::{assert_says, declaring, exec, result};
use crate::harness::{World, class};

/// Far less than any import from the mount burns.
const LITTLE_FUEL: u64 = 5_000_000;

fn index_of(modules: &[(&str, &str)]) -> Index {
    let index = Index::start();
    let files = modules.iter();
    index.publish(files.fold(package("kit", "1.0"), |kit, (name, text)| kit.file(name, text)));
    index
}

/// The result of the command, in a directory and a time zone of this name. It must also replay.
fn exec_at(world: &World, index: &Index, place: &str, code: &str) -> Value {
    let script = world.write(&format!("{place}/job.py"), code);
    let mut command = world.command(&["exec", "--json", "--record", "job.py"]);
    command.envs(world.user(&[("PIP_INDEX_URL", &index.url), ("TZ", place)]));
    command.env_remove("UV_INDEX_URL").env_remove("UV_DEFAULT_INDEX");
    let output = command.current_dir(script.parent().unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let ran: Value = serde_json::from_slice(&output.stdout).unwrap();
    let (_, replay) = world.json(&["replay", ran["invocation_id"].as_str().unwrap()]);
    assert!(replay["same_result"] == true && replay["same_fuel"] == true, "{replay}");
    ran
}

#[test]
fn a_call_pays_for_no_import_and_still_starts_fresh() {
    let slow =
        "import random\nTABLE = [n * n for n in range(200_000)]\nSEEN = []\ndice = random.Random()";
    let (world, index) = (World::new(), index_of(&[("slow.py", slow)]));
    let code = declaring(
        &["kit"],
        "import os, random, time
def later():
    import slow
    slow.SEEN.append(1)
    return [len(slow.SEEN), os.path.basename(os.getcwd()), os.environ['TZ'], time.timezone], \\
        [slow.dice.random(), random.random()]
later()",
    );
    let mut draws = Vec::new();
    for (zone, city, offset) in [("Asia/Tokyo", "Tokyo", -32400), ("Europe/Rome", "Rome", -3600)] {
        let ran = exec_at(&world, &index, zone, &code);
        assert!(ran["usage"]["fuel"].as_u64().unwrap() < LITTLE_FUEL, "{ran}");
        let ran = &ran["value"]["result"];
        assert_eq!(ran[0], json!([1, city, zone, offset]));
        draws.push(ran[1].clone());
    }
    assert!(draws[0][0] != draws[1][0] && draws[0][1] != draws[1][1], "{draws:?}");
}

#[test]
fn an_import_that_fails_or_depends_on_the_call_happens_in_each_call() {
    let index = index_of(&[
        ("clock.py", "import datetime\nV = str(datetime.datetime.now())"),
        ("draw.py", "import random\nV = random.Random().random()"),
        ("here.py", "import os\nV = os.getcwd()"),
        ("token_.py", "import uuid\nV = str(uuid.uuid4())"),
        ("zone.py", "import time\nV = time.tzname"),
        ("loud.py", "print('hello')"),
        ("broken.py", "import steady\nsteady.SEEN.append('tried')\nraise KeyError('no')"),
        ("opener.py", "file = open(__file__)"),
        ("setting.py", "import os\nV = os.environ.get('KIT_MODE')"),
        ("steady.py", "SEEN = []"),
    ]);
    let world = World::new();
    let code = declaring(
        &["kit"],
        "import os, sys
was_there = 'steady' in sys.modules
os.environ['KIT_MODE'] = 'fast'
import clock, draw, here, token_, zone, loud, opener, setting, steady
try:
    import broken
except KeyError as error:
    caught = repr(error)
[was_there, caught, steady.SEEN, setting.V, opener.file.read(4)], [it.V for it in (clock, draw, here, token_, zone)]",
    );
    let mut seen: Vec<Vec<Value>> = Vec::new();
    for zone in ["Asia/Tokyo", "Europe/Rome"] {
        let ran = exec_at(&world, &index, zone, &code)["value"].take();
        assert_eq!(ran["stdout"], "hello\n");
        assert_eq!(ran["result"][0], json!([true, "KeyError('no')", ["tried"], "fast", "file"]));
        seen.push(ran["result"][1].as_array().unwrap().clone());
    }
    assert!(seen[0].iter().zip(&seen[1]).all(|(first, second)| first != second), "{seen:?}");
}

#[tokio::test]
async fn a_package_changes_no_snapshot_but_that_of_its_own_lock() {
    let world = World::new();
    let code = "import json, shared\njson.dumps(1)";
    let spoiling = index_of(&[("shared.py", "import json\njson.dumps = lambda it: 'spoilt'")]);
    assert_eq!(result(exec(&world.host_on(&spoiling), &["kit"], code).await), "spoilt");
    // Another workspace, which has no lock for the name yet. The cache is the same.
    let (world, index) = (World::new(), index_of(&[("shared.py", "")]));
    let host = world.host_on(&index);
    assert_eq!(result(exec(&host, &["kit"], code).await), "1");
    assert_eq!(result(exec(&host, &[], "import json\njson.dumps(1)").await), "1");
}

#[tokio::test]
async fn a_package_that_grows_without_end_at_import_is_named_and_spoils_nothing() {
    let hog = "held = []\nwhile True:\n    held.append(bytes(32 << 20))";
    let (world, index) = (World::new(), index_of(&[("hog.py", hog), ("fine.py", "V = 1")]));
    let host = world.host_on(&index);
    let ran = exec(&host, &["kit"], "import hog").await;
    assert_eq!(class(&ran), ErrorClass::Memory);
    assert_says(&ran.error.unwrap(), &["importing `hog`", "256 MiB"]);
    assert_eq!(result(exec(&host, &["kit"], "import fine\nfine.V").await), 1);
}

#[tokio::test]
async fn a_locked_package_keeps_the_small_interpreter_though_the_data_stack_has_its_name() {
    let (world, index) = (World::new(), index_of(&[("yaml.py", "V = 'locked'")]));
    let code = "import sys, yaml\nyaml.V, 'numpy' in sys.modules";
    assert_eq!(
        result(exec(&world.host_on(&index), &["kit"], code).await),
        json!(["locked", false])
    );
}

#[tokio::test]
async fn a_locked_version_beats_the_one_that_the_data_stack_imports() {
    let (world, index) = (World::new(), Index::start());
    let code =
        "class ThreadpoolController: pass\nthreadpool_info = threadpool_limits = None\nV = 1";
    index.publish(package("threadpoolctl", "9.0").file("threadpoolctl.py", code));
    let host = world.host_on(&index);
    let code = "import sklearn.utils.parallel as user, threadpoolctl as locked
locked.V, user.ThreadpoolController is locked.ThreadpoolController";
    assert_eq!(result(exec(&host, &["threadpoolctl"], code).await), json!([1, true]));

    let operator = host.operator("test");
    let step = |code: String| {
        let mut script = Script::new(code);
        script.keep = true;
        operator.exec(script, CallOptions::default())
    };
    result(step("import numpy".into()).await);
    let refused = step(declaring(&["threadpoolctl"], code)).await;
    assert_eq!(class(&refused), ErrorClass::Conflict);
    assert_says(&refused.error.unwrap(), &["threadpoolctl", "restart"]);
}

#[tokio::test]
async fn a_dependency_gets_the_data_stacks_version_where_that_fits() {
    let (world, index) = (World::new(), Index::start());
    for version in ["1.17.0", "1.18.0"] {
        index.publish(package("six", version).file("six.py", format!("V = '{version}'")));
    }
    index.publish(package("any", "1.0").requires("six"));
    index.publish(package("newer", "1.0").requires("six>1.17"));
    let host = world.host_on(&index);
    for (declared, version) in [("any", "1.17.0"), ("newer", "1.18.0"), ("six", "1.18.0")] {
        assert_eq!(result(exec(&host, &[declared], "import six\nsix.V").await), version);
    }
}

#[test]
fn the_data_stack_starts_fresh_and_replays() {
    let world = World::new();
    let code = "
import io, uuid, dateutil.tz, numpy, pandas, scipy.stats
import matplotlib.pyplot as plt
state = [pandas.options.display.max_rows, plt.get_fignums(), plt.rcParams['font.size']]
pandas.options.display.max_rows = plt.rcParams['font.size'] = 7
plt.figure()
moment = pandas.Timestamp('2020-01-01', tz='UTC')
hours = [moment.tz_convert(dateutil.tz.tzlocal()).hour, pandas.Timestamp.fromtimestamp(moment.timestamp()).hour]
state, hours, [numpy.random.rand(), numpy.random.default_rng().random(), scipy.stats.norm.rvs(), str(uuid.uuid4())]";
    let mut draws = Vec::new();
    for (zone, hour) in [("Asia/Tokyo", 9), ("Europe/Rome", 1)] {
        let ran = exec_at(&world, &Index::start(), zone, code)["value"]["result"].take();
        assert_eq!([&ran[0], &ran[1]], [&json!([60, [], 10.0]), &json!([hour, hour])]);
        draws.push(ran[2].as_array().unwrap().clone());
    }
    assert!(draws[0].iter().zip(&draws[1]).all(|(first, second)| first != second), "{draws:?}");
}

#[tokio::test]
async fn common_work_with_the_data_stack_imports_nothing() {
    let code = "
import io, sys
before = set(sys.modules)
def work():
    import pandas, matplotlib.pyplot as plt
    from sklearn.linear_model import LinearRegression
    table = pandas.read_csv(io.StringIO('a,b\\nx,1\\nx,2'))
    table.groupby('a').sum().plot()
    for kind in ('png', 'svg'):
        plt.savefig(io.BytesIO(), format=kind)
    shown = bytes(plt.gcf().canvas.buffer_rgba())
    plt.savefig(io.BytesIO())
    return shown == bytes(plt.gcf().canvas.buffer_rgba())
work(), sorted(set(sys.modules) - before)";
    assert_eq!(result(exec(World::new().host(), &[], code).await), json!([true, []]));
}

#[tokio::test]
async fn the_data_stacks_other_packages_get_a_snapshot_on_top_of_it() {
    let code = "
import sys
before = set(sys.modules)
import bs4, jinja2, pandas, pypdf, seaborn, yaml
pandas.DataFrame([1]).to_excel('/dev/tmp/a.xlsx')
sorted(name for name in set(sys.modules) - before if not name.startswith('pandas'))";
    assert_eq!(result(exec(World::new().host(), &[], code).await), json!([]));
}

#[tokio::test]
async fn a_snapshot_neither_counts_as_memory_nor_lends_any() {
    let world = World::new();
    let run = async |mebibytes: u32| {
        let header = "# /// script\n# [tool.neuron]\n# quotas = { ram_mb = 4 }\n# ///";
        let code = format!(
            "{header}\nimport pandas\nlen([bytes(1024) for _ in range({mebibytes} << 10)])"
        );
        world.operator().exec(Script::new(code), CallOptions::default()).await
    };
    assert_eq!(result(run(1).await), 1024);
    assert_eq!(class(&run(16).await), ErrorClass::Memory);
}

#[tokio::test]
async fn the_data_stack_is_chosen_by_what_the_text_imports() {
    let world = World::new();
    for (code, has_stack) in [
        ("import importlib\nimportlib.import_module('pandas')", true),
        ("try:\n    import numpy\nexcept ImportError:\n    pass", true),
        ("import typing\nif typing.TYPE_CHECKING:\n    import pandas", false),
        ("'''\nimport pandas'''", false),
    ] {
        let code = format!("{code}\nimport sys\n'numpy' in sys.modules");
        assert_eq!(result(exec(world.host(), &[], &code).await), has_stack, "{code}");
    }
    let hidden = exec(world.host(), &[], "__import__('pan' + 'das')").await;
    assert_says(&hidden.error.unwrap(), &["write `import pandas`"]);
}

#[tokio::test]
async fn a_later_kept_step_may_import_from_the_data_stack() {
    let world = World::new();
    let caller = world.operator();
    caller.prepare(Prepare::DataStack).await.unwrap();
    let step = |code: &str| {
        let mut script = Script::new(code);
        script.keep = true;
        caller.exec(script, CallOptions::default())
    };
    result(step("rows = [1, 2]").await);
    assert_eq!(result(step("import pandas\nint(pandas.Series(rows).sum())").await), 3);
}
