//! The policy judges a package that an agent is the first to want.

use neuron_core::{LOCK, Lock};
use neuron_host::{Answer, CallOptions, CallResult, Caller, ErrorClass, Host, Role, Script};

use super::index::{Index, package};
use super::{declaring, result};
use crate::harness::{World, bundle, class, manifest, proposal_id, token_of, value};

const VERSION: &str = "import importlib.metadata\nimportlib.metadata.version('beta')";

struct Scene {
    world: World,
    index: Index,
    host: Host,
    agent: Caller,
    person: Caller,
}

impl Scene {
    /// `alpha` needs `beta`.
    async fn new() -> Self {
        let (world, index) = (World::new(), Index::start());
        index.publish(package("alpha", "1.0").requires("beta").unique());
        index.publish(package("beta", "1.0").unique());
        let host = world.host_on(&index);
        let agent = token_of(&host, "ada", Role::Agent).await;
        let person = token_of(&host, "ada", Role::Approver).await;
        Self { world, index, host, agent, person }
    }

    async fn exec(&self, dependency: &str) -> CallResult {
        self.agent
            .exec(Script::new(declaring(&[dependency], VERSION)), CallOptions::default())
            .await
    }

    async fn create(&self, name: &str, dependencies: &str, lock: Option<Lock>) -> CallResult {
        let files = bundle(&[
            ("manifest.yaml", manifest(name, dependencies).as_bytes()),
            ("body.py", b"def run(): return 1"),
            ("birth.yaml", b"- { name: one, input: {}, expect: { value: 1 } }"),
        ]);
        self.agent.create(files.with_lock(lock.as_ref()).unwrap(), CallOptions::default()).await
    }

    /// Says yes to a proposal that must ask for exactly these effects.
    async fn approve(&self, asked: CallResult, effects: &[&str]) -> CallResult {
        let pending = asked.proposal.as_ref().unwrap_or_else(|| panic!("{asked:?}"));
        assert_eq!(
            Vec::from_iter(pending.proposal.effects.iter().map(|it| it.to_string())),
            effects
        );
        self.person.answer(&proposal_id(asked), Answer::Once).await.unwrap().unwrap()
    }
}

#[tokio::test]
async fn no_wheel_is_fetched_before_a_yes_which_covers_the_lock() {
    let scene = Scene::new().await;
    let asked = scene.exec("alpha").await;
    assert!(asked.proposal.as_ref().unwrap().proposal.summary.contains("the package beta"));
    assert_eq!(scene.index.wheel_requests(), 0);
    scene.index.publish(package("beta", "1.1"));
    assert_eq!(result(scene.approve(asked, &["package:alpha", "package:beta"]).await), "1.0");
    // The workspace has used it now, but not what a new version brings along.
    assert_eq!(result(scene.exec("beta==1.1").await), "1.1");
    scene.index.publish(package("beta", "1.2").requires("gamma"));
    scene.index.publish(package("gamma", "1.0"));
    assert_eq!(result(scene.approve(scene.exec("beta").await, &["package:gamma"]).await), "1.2");
}

#[tokio::test]
async fn a_kept_step_waits_for_its_packages_and_later_steps_keep_them() {
    let scene = Scene::new().await;
    scene.index.publish(package("gamma", "1.0").file("gamma.py", "N = 40"));
    let step = async |dependencies: &[&str], code: &str| {
        let mut script = Script::new(declaring(dependencies, code));
        script.keep = true;
        scene.agent.exec(script, CallOptions::default()).await
    };
    result(
        scene.approve(step(&["beta"], &format!("n = 2\n{VERSION}")).await, &["package:beta"]).await,
    );
    let second = step(&["gamma"], "importlib.metadata.version('gamma')").await;
    assert_eq!(result(scene.approve(second, &["package:gamma"]).await), "1.0");
    assert_eq!(result(step(&[], "import gamma\ngamma.N + n").await), 42);
}

#[tokio::test]
async fn a_lookup_that_would_read_wheels_is_asked_about_first() {
    let scene = Scene::new().await;
    scene.index.set(|index| index.is_plain = true);
    let asked = scene.exec("alpha").await;
    assert_eq!(scene.index.wheel_requests(), 0);
    let again = scene.approve(asked, &["package:alpha"]).await;
    assert_eq!(result(scene.approve(again, &["package:beta"]).await), "1.0");
}

#[tokio::test]
async fn an_agent_that_has_read_private_files_cannot_tell_the_index_a_name_unasked() {
    let scene = Scene::new().await;
    scene.world.policy("green: ['fs-read:~/diary']");
    scene.world.write("home/diary", "dear");
    let reading = Script::new("1").capability("fs-read:~/diary");
    result(scene.agent.exec(reading, CallOptions::default()).await);
    let asked = scene.exec("beta").await;
    assert!(scene.index.seen().is_empty());
    let pair = format!("flow:fs-read:{} -> package:beta", scene.world.path("home/diary").display());
    assert_eq!(result(scene.approve(asked, &[&pair, "package:beta"]).await), "1.0");
}

#[tokio::test]
async fn the_level_the_never_list_and_green_decide_about_packages() {
    let scene = Scene::new().await;
    scene.world.policy("autonomy: read_only");
    assert_eq!(class(&scene.exec("alpha").await), ErrorClass::Policy);
    assert!(scene.index.seen().is_empty());

    scene.world.policy("green: [package]");
    scene.person.add_never("package:Beta", None).await.unwrap();
    assert_eq!(class(&scene.exec("alpha").await), ErrorClass::Policy);
    assert_eq!(scene.index.wheel_requests(), 0);
    scene.person.revoke_never("package:beta").await.unwrap();
    assert_eq!(result(scene.exec("alpha").await), "1.0");
}

#[tokio::test]
async fn a_lock_that_an_agent_brings_fetches_nothing_unasked() {
    let scene = Scene::new().await;
    let smuggled = scene.index.publish(package("gamma", "1.0").unique());
    let create = async |name: &str, dependencies: &str, lock: Lock| {
        scene
            .create(name, dependencies, Some(Lock { wheels: vec![smuggled.clone()], ..lock }))
            .await
    };
    let mut script = Script::new("1");
    let lock = Lock { wheels: vec![smuggled.clone()], ..Lock::default() };
    script.modules.insert(LOCK.into(), lock.to_bytes());
    result(scene.agent.exec(script, CallOptions::default()).await);
    value(create("undeclared", "", Lock::default()).await);
    let lock = Lock { requirements: vec!["beta".parse().unwrap()], ..Lock::default() };
    let asked = create("declared", "dependencies: [beta]", lock).await;
    assert_eq!(scene.index.wheel_requests(), 0);
    value(scene.approve(asked, &["package:gamma"]).await);
    assert_eq!(value(scene.host.invoke("declared", serde_json::json!({})).await), 1);
}

#[tokio::test]
async fn a_lock_is_no_way_to_tell_the_index_something_private() {
    let scene = Scene::new().await;
    scene.world.policy("autonomy: full");
    let diary = scene.world.path("home/diary");
    result(
        scene
            .agent
            .exec(Script::new("1").capability("fs-read:~/diary"), CallOptions::default())
            .await,
    );
    let wheels = vec![scene.index.publish(package("dear-diary", "1.0").unique())];
    let lock = Lock { requirements: vec!["beta".parse().unwrap()], wheels, ..Lock::default() };
    let asked = scene.create("sender", "dependencies: [beta]", Some(lock)).await;
    assert!(scene.index.seen().is_empty());
    let pair = format!("flow:fs-read:{} -> package:dear-diary", diary.display());
    value(scene.approve(asked, &[&pair, "package:dear-diary"]).await);
}

#[tokio::test]
async fn an_upgrade_can_bring_a_new_package() {
    let scene = Scene::new().await;
    value(scene.create("grows", "", None).await);
    let asked = scene.create("grows", "dependencies: [beta]", None).await;
    let asked = scene.approve(asked, &["package:beta"]).await;
    value(scene.approve(asked, &["install:grows"]).await);
}

#[tokio::test]
async fn a_models_script_is_an_agents_also_when_the_operator_passes_it_on() {
    let scene = Scene::new().await;
    let arguments = serde_json::json!({ "code": declaring(&["beta"], VERSION) });
    let library = scene.host.operator("test");
    let asked = library.call_tool("run_code", arguments.into(), CallOptions::default()).await;
    assert_eq!(scene.index.wheel_requests(), 0);
    let ran = library.answer(&proposal_id(asked), Answer::Once).await;
    assert_eq!(result(ran.unwrap().unwrap()), "1.0");
}
