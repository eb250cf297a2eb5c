//! `POST /v1/exec`.

use serde_json::json;

use super::rig::Served;
use crate::harness::World;

#[tokio::test]
async fn an_agents_script_starts_in_files_and_gives_its_output() {
    let world = World::new();
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    let request = json!({
        "code": "# coding: latin-1\nimport sys, util\nopen('out', 'w').write(input())\nprint(sys.argv[1])\nutil.X + 'é'",
        "modules": { "util.py": "# coding: latin-1\nX = 'ü'" },
        "args": ["one"],
        "stdin": "typed\n",
        "capabilities": ["fs-write:."],
    });
    let tried = agent.post("/v1/exec?dry_run=true", request.clone()).await;
    assert_eq!((tried.status, world.read("workspace/files/out")), (200, None), "{tried:?}");
    let reply = agent.post("/v1/exec", request).await;
    assert_eq!(reply.body["value"], json!({ "stdout": "one\n", "stderr": "", "result": "üé" }));
    assert_eq!(world.read("workspace/files/out").unwrap(), "typed");

    let refused = agent.post("/v1/exec", json!({ "code": "open('out')" })).await;
    assert_eq!(refused.refusal(), (403, "capability"));
    assert!(refused.at("/error/hint").ends_with("to the script's `capabilities`"), "{refused:?}");
    for wrong in [
        json!({ "code": "1", "allow": ["kv"] }),
        json!({ "code": "1", "language": "ruby" }),
        json!({}),
    ] {
        assert_eq!(agent.post("/v1/exec", wrong).await.refusal(), (400, "usage"));
    }
}

#[tokio::test]
async fn an_agent_must_ask_for_what_a_neuron_would_have_to() {
    let world = World::new();
    world.write("home/notes/a", "private");
    let served = Served::start(&world).await;
    let (agent, approver) = (served.agent("ada").await, served.approver("ada").await);
    let header = "# /// script\n# [tool.neuron]\n# quotas = { ram_mb = 1024 }\n# ///\n'slow'";
    let reader = "import os\nopen(os.path.expanduser('~/notes/a')).read()";
    for (request, result) in [
        (json!({ "code": reader, "capabilities": ["fs-read:~/notes"] }), "private"),
        (json!({ "code": "'large'", "quotas": { "ram_mb": 300 } }), "large"),
        (json!({ "code": header }), "slow"),
    ] {
        let asked = agent.post("/v1/exec", request.clone()).await;
        assert_eq!(asked.status, 202, "{asked:?}");
        let id = asked.at("/proposal/id");
        let review = approver.get(&format!("/v1/proposals/{id}/review")).await;
        assert_eq!(review.body["preview"]["sources"]["script.py"], request["code"]);
        assert_eq!(approver.answer(id, "once").await.at("/outcome/value/result"), result);
    }
}

#[tokio::test]
async fn a_rule_can_deny_all_scripts() {
    let world = World::new();
    world.policy("rules: [{ match: { tool: _script }, effect: deny }]\n");
    let served = Served::start(&world).await;
    let reply = served.agent("ada").await.post("/v1/exec", json!({ "code": "1" })).await;
    assert_eq!(reply.refusal(), (403, "policy"));
}
