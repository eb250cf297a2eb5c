//! From a script that worked to a neuron.

use jiff::{SignedDuration, Timestamp};
use neuron_host::{CallResult, Clock, ErrorClass};
use serde_json::{Value, json};

use super::{Agent, complaint, result};
use crate::harness::{World, class, value};

const COUNT: &str = r#"# /// script
# [tool.neuron]
# capabilities = ["kv"]
# quotas = { wall_time_s = 30 }
# ///
from pathlib import Path
FOLDER = Path("logs")
WORD = "ERROR"
total = 0
def add(path):
    global total
    total += path.read_text().count(WORD)
if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.log")):
        add(path)
    Path("out/total.txt").write_text(str(total))
    print("counted")
total
"#;

impl Agent {
    async fn save(&self, run: &CallResult, name: &str, inputs: &[&str]) -> CallResult {
        let id = &run.invocation_id;
        let arguments =
            json!({ "invocation_id": id, "name": name, "purpose": "Counts.", "inputs": inputs });
        self.tool("save_neuron", arguments).await
    }

    async fn manifest(&self, name: &str) -> Value {
        value(self.tool("describe_neuron", json!({ "name": name })).await)
    }
}

#[tokio::test]
async fn a_saved_run_has_its_test_its_inputs_and_only_the_capabilities_that_it_used() {
    let world = World::new();
    world.write("workspace/files/logs/a.log", "ERROR WARN\n".repeat(100));
    world.write("workspace/files/other/b.log", "WARN\n");
    world.write("workspace/files/out/total.txt", "0");
    let ada = world.agent("ada");
    let run = ada.run(COUNT, &["fs-read:.", "fs-write:.", "tool:fs-list"]).await;
    assert!(run.ok, "{run:?}");
    assert!(complaint(&ada.save(&run, "count", &["total"]).await).contains("[FOLDER, WORD]"));

    let asked = ada.save(&run, "count", &["FOLDER", "WORD"]).await;
    assert!(asked.warnings.is_empty(), "{asked:?}");
    assert_eq!(value(world.approve("ada", asked).await)["tests_passed"], 1);
    let manifest = ada.manifest("count").await;
    assert_eq!(manifest["capabilities"], json!(["fs-read:$FOLDER", "fs-write:out"]));
    assert_eq!(
        (&manifest["may_call"], &manifest["quotas"]["wall_time_s"]),
        (&json!([]), &json!(30.0))
    );

    let again = value(ada.invoke("count", json!({})).await);
    assert_eq!(again, json!({ "stdout": "counted\n", "stderr": "", "result": 100 }));
    assert_eq!(result(ada.invoke("count", json!({ "FOLDER": "other", "WORD": "WARN" })).await), 1);
    assert_eq!(world.read("workspace/files/out/total.txt").unwrap(), "1");

    // The test holds the run's result, so the same neuron with a wrong sum is not installed.
    let installed = world.operator().source("count").await.unwrap();
    let mut files = installed.files().clone();
    let body = String::from_utf8(files["body.py"].clone()).unwrap();
    files.insert("body.py".into(), body.replace("total += ", "total -= ").into());
    let wrong = neuron_host::Bundle::from_files(files).unwrap();
    assert_eq!(world.operator().install(wrong).await.unwrap_err().class, ErrorClass::BirthTest);
}

#[tokio::test]
async fn only_the_senders_own_recent_successful_runs_can_be_saved() {
    let clock = Clock::manual(Timestamp::now());
    let world = World::on(clock.clone());
    let ada = world.agent("ada");
    assert_eq!(
        class(&ada.save(&ada.run("1 / 0", &[]).await, "divide", &[]).await),
        ErrorClass::Usage
    );
    let run = ada.run("import random\nrandom.random()", &[]).await;
    assert_eq!(class(&world.agent("bob").save(&run, "dice", &[]).await), ErrorClass::NotFound);
    assert!(complaint(&ada.save(&run, "run_code", &[]).await).contains("reserved"));

    let saved = ada.save(&run, "dice", &[]).await;
    assert!(saved.ok && saved.warnings[0].contains("expects only that"), "{saved:?}");
    clock.advance(SignedDuration::from_hours(25));
    assert!(complaint(&ada.save(&run, "later", &[]).await).contains("kept for a day"));

    for _ in 0..22 {
        clock.advance(SignedDuration::from_secs(1));
        result(ada.run("1", &[]).await);
    }
    let kept = match world.store_url() {
        Some(_) => world.execute("TABLE recordings") as usize,
        None => std::fs::read_dir(world.path("workspace/state/runs")).unwrap().count() / 2,
    };
    assert_eq!(kept, 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_on_one_node_is_saved_on_another() {
    let world = World::clustered();
    let other = world.another_node();
    let run = world.agent("ada").run("6 * 7", &[]).await;
    assert_eq!(class(&other.agent("bob").save(&run, "answer", &[]).await), ErrorClass::NotFound);
    let saved = other.agent("ada").save(&run, "answer", &[]).await;
    assert!(saved.ok, "{saved:?}");
}

#[tokio::test]
async fn a_script_that_only_moves_large_files_makes_a_small_neuron() {
    let world = World::new();
    let film = std::fs::File::create(world.write("workspace/files/in/film.mp4", "")).unwrap();
    film.set_len(20 << 20).unwrap();
    let ada = world.agent("ada");
    let code = "import os\nif os.path.getsize('in/film.mp4') >= 0: os.rename('in/film.mp4', 'in/seen.mp4')";
    let run = ada.run(code, &["fs-read:in", "fs-write:in"]).await;
    assert!(world.approve("ada", ada.save(&run, "mover", &[]).await).await.ok);
    let installed = world.operator().source("mover").await.unwrap();
    assert!(installed.files().values().map(Vec::len).sum::<usize>() < 4096);
}

#[tokio::test]
async fn a_step_can_be_saved_unless_it_needs_earlier_variables() {
    let world = World::new();
    let ada = world.agent("ada");
    result(ada.step("x = 1", &[]).await);
    let dependent = ada.step("x + 1", &[]).await;
    assert!(complaint(&ada.save(&dependent, "add", &[]).await).contains("as one script"));
    assert!(ada.save(&ada.step("1 + 1", &[]).await, "add", &[]).await.ok);
    assert_eq!(result(ada.invoke("add", json!({})).await), 2);
}

#[tokio::test]
async fn an_input_that_named_a_file_can_name_one_in_another_folder() {
    let world = World::new();
    world.write("workspace/files/in/a.txt", "one");
    world.write("workspace/files/other/b.txt", "two");
    let ada = world.agent("ada");
    let code = "OLD = 'in/a.txt'\nNEW = 'in/copy.txt'\nopen(NEW, 'w').write(open(OLD).read())";
    let run = ada.run(code, &["fs-read:.", "fs-write:."]).await;
    value(world.approve("ada", ada.save(&run, "copy", &["OLD", "NEW"]).await).await);
    result(ada.invoke("copy", json!({ "OLD": "other/b.txt", "NEW": "c.txt" })).await);
    assert_eq!(world.read("workspace/files/c.txt").unwrap(), "two");
}
