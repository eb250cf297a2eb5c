"""The Python package: the loader, the policy and approvals."""

from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest
from package_support import install, neuron_host, open_host  # noqa: F401

pytestmark = pytest.mark.anyio


async def test_the_loader_follows_a_neuron_through_its_states(host):
    install(host, created_at="2030-04-22T21:11:00+02:00", tags=["t"], capabilities=["kv"])
    loader = host.loader
    [handle] = await loader.load_all()
    assert handle.state == "newborn" and handle.state == "neonato" and handle.state != "attivo"
    assert handle.signature_ok and handle.last_invocation is None
    assert handle.manifest.created_at == datetime(2030, 4, 22, 19, 11, tzinfo=timezone.utc)
    assert (handle.manifest.capabilities, handle.manifest.entry) == (["kv"], "body:run")
    assert handle.manifest.quotas["wall_time_s"] == 20

    context = neuron_host.NeuronContext(sender="ada", trace="t-1")
    result = await loader.invoke("doer", context, name="a field")
    assert (result.value, result.trace_id) == ({"name": "a field"}, "t-1")
    assert not (await loader.invoke("doer", None, op="fail")).ok
    handle = await loader.reload("doer")
    assert handle.state is neuron_host.NeuronState.ACTIVE
    assert abs(handle.last_invocation - datetime.now(timezone.utc)) < timedelta(minutes=5)

    await loader.set_state("doer", "quarantena", "suspect")
    with pytest.raises(neuron_host.DeniedError):
        await loader.invoke("doer", context)
    assert (await host.policy.evaluate({"name": "doer"})).verdict == "deny"
    await loader.set_state("doer", neuron_host.NeuronState.ACTIVE, "cleared")
    assert await loader.verify("doer")
    with pytest.raises(neuron_host.NeuronNotFoundError):
        await loader.reload("nobody")


@pytest.mark.embedded
async def test_a_neuron_that_was_changed_is_listed_but_never_runs(host):
    install(host)
    Path(host.reload("doer").path, "manifest.yaml").write_text(": not yaml [")
    assert not await host.loader.verify("doer")
    [handle] = host.load_all()
    assert (handle.name, handle.state, handle.signature_ok) == ("doer", "quarantined", False)
    with pytest.raises(neuron_host.SignatureError):
        await host.loader.invoke("doer", None)


async def test_the_policy_judges_neurons_without_running_them(host, world):
    install(host, capabilities=["fs-read:$path"])
    evaluate = host.policy.evaluate
    outside = {"name": "doer", "args": {"path": world.home / "a.txt"}}
    asked = await evaluate(outside, SimpleNamespace(trace_id="t"), "ada", "supervised")
    assert (asked.verdict, asked.effect_class) == ("approve_required", "fs-read")
    assert asked.approval_draft.tool_name == "doer"
    assert (await evaluate(outside, "t", "ada", "full")).verdict == "allow"
    from_a_model = {"function": {"name": "doer", "arguments": '{"path": "~/.ssh/id"}'}}
    assert (await evaluate(from_a_model, None, "ada", "full")).verdict == "deny"
    assert host.journal("doer") == host.pending() == []


async def test_the_policy_judges_other_tools_by_its_rules(host, world):
    world.policy("rules: [{id: no-push, match: {command: {program: git}}, effect: deny}]")
    denied = await host.policy.evaluate({"tool": "bash", "args": {"command": "git push"}})
    assert (denied.verdict, denied.rule, denied.effect_class) == ("deny", "no-push", "tool:bash")
    for name in ("unheard-of", "Web Search", "x"):
        assert (await host.policy.evaluate({"name": name})).verdict == "approve_required"


async def test_spending_moves_the_budget_and_the_tier(host):
    policy = host.policy
    assert await policy.pick_llm_tier("classify") == "local-fast"
    assert await policy.pick_llm_tier("reason") == "frontier"
    await policy.report_cost(2.5)
    status = await policy.check_budget()
    assert (status.spent_today_eur, status.soft_hit, status.hard_hit) == (2.5, True, False)
    assert await policy.pick_llm_tier("reason") == "local-fast"


async def test_a_write_waits_for_its_requesters_approval(host, world):
    install(host, capabilities=["fs-write:$path"])
    target = world.home / "a.txt"
    write = {"op": "write", "path": target, "text": "new\n"}
    asked = await host.ainvoke("doer", write, sender="ada")
    with pytest.raises(neuron_host.ApprovalRequiredError):
        asked.unwrap()
    id = asked.proposal.id
    assert [proposal.id for proposal in host.pending()] == [id] and host.pending("bob") == []
    assert "+new" in str(host.review(id).preview) and not target.exists()
    assert not host.approve(id, sender="bob").ok
    assert host.approve(id, sender="ada", scope="reject").error.error_class == "usage"
    assert (await host.aapprove(id, sender="ada")).ok and target.read_text() == "new\n"
    assert not host.approve(id, sender="ada").ok
    assert host.progress(id, sender="ada").outcome["ok"]

    write["text"] = "newer\n"
    host.reject(host.invoke("doer", write).proposal.id)
    assert host.pending() == [] and target.read_text() == "new\n"
    assert host.invoke("doer", write, allow=["fs-write"]).ok and target.read_text() == "newer\n"


async def test_a_batch_lifts_later_asks_and_never_denies_them(host):
    install(host, capabilities=["fs-read:~/logs"])
    assert host.approve(host.invoke("doer").proposal.id, scope="batch").ok
    assert host.invoke("doer").ok
    host.reject(host.invoke("doer", sender="ada").proposal.id, sender="ada", never=True)
    assert host.invoke("doer", sender="ada").outcome == "denied"


def create_seven(host, padding=0, capabilities=(), **options):
    manifest = {"name": "seven", "version": "1.0.0", "purpose": "Gives 7."}
    manifest |= {"input_schema": {}, "output_schema": {}, "capabilities": capabilities}
    body = "#" * padding + "\nasync def run(ctx):\n    return 7\n"
    birth = [{"name": "gives 7", "expect": {"value": 7}}]
    return host.create(manifest, body, birth=birth, **options)


def test_a_dry_run_creates_nothing(host):
    assert create_seven(host, dry_run=True).error.error_class == "usage"
    assert host.load_all() == []


def test_an_approver_sees_a_whole_source(host):
    def shown(padding):
        asked = create_seven(host, padding, ["kv"])
        return host.review(asked.proposal.id).preview["sources"]["body.py"]

    assert shown(300_000).endswith("return 7\n")
    assert shown(3_000_000).endswith("return 7\n")


def test_a_masked_input_is_opened_before_it_is_approved(host):
    def ask():
        return host.exec("7", args=["--password=hunter2"], capabilities=["fs-read:/usr/share"])

    id = ask().proposal.id
    assert "hunter2" not in host.review(id).text
    assert host.approve(id).error.error_class == "approval"
    whole = host.review(id, whole=True)
    assert "hunter2" in whole.text and host.approve(id, version=whole.version).ok
    assert host.approve(ask().proposal.id, unseen=True).ok
