"""A yes covers what its prompt says, and ends when the docs say."""

import json

import pytest
from flow_support import connection
from mcp_support import shape
from servers_support import configure

pytestmark = pytest.mark.anyio


async def call(client, tool, **arguments):
    return shape(await client.call_tool(tool, arguments))


async def create(client, name, version="1.0.0", **fields):
    """Gives the proposal of the install."""
    manifest = json.dumps({"name": name, "version": version, "purpose": "A test."} | fields)
    source, tests = "def run() -> int:\n    return 1\n", "- { input: {}, expect: { value: 1 } }"
    created = await call(client, "create_neuron", manifest=manifest, source=source, tests=tests)
    return created["proposal"]


async def test_an_install_that_answers_a_pair_says_so(world):
    async with connection(world, "owner") as client:
        both = await create(client, "both", capabilities=["fs-read:~/docs", "http:example.com"])
        public = await create(client, "public", capabilities=["fs-read:.", "http:example.com"])
    pair = f"send private data from {world.home / 'docs'} to example.com"
    assert f"every call of this version do this: {pair}" in both["summary"]
    assert (both["risk"], public["risk"]) == ("high", "medium")
    assert "private" not in public["summary"]


@pytest.mark.parametrize("way", ["remove_neuron", "remove", "rollback"])
async def test_a_grant_does_not_come_back_with_its_version(world, way):
    async def install(*answer, **fields):
        asked = await create(client, "reader", capabilities=["fs-read:~/docs"], **fields)
        world.run("approvals", "approve", asked["id"], *answer)
        assert (await call(client, "invoke_neuron", name="reader"))["ok"]

    async with connection(world, "owner") as client:
        await install(version="0.1.0")
        await install("--until", "revoked")
        assert (await call(client, "invoke_neuron", name="reader"))["ok"]
        if way == "remove_neuron":
            assert (await call(client, way, name="reader"))["ok"]
        else:
            world.run(way, "reader")
        await install()
        assert "proposal" in await call(client, "invoke_neuron", name="reader")


async def test_a_neuron_that_calls_itself_stays_while_another_needs_it(world):
    async with connection(world, "owner") as client:
        for name in ["loop", "user"]:
            world.run("approvals", "approve", (await create(client, name, may_call=["loop"]))["id"])
        assert (await call(client, "remove_neuron", name="loop"))["error"]["class"] == "conflict"
        for name in ["user", "loop"]:
            assert (await call(client, "remove_neuron", name=name))["ok"]


async def test_the_answers_to_a_use_name_the_code_that_they_are_bound_to(world):
    configure(world, allow=(), policy={"green": ["fs-read:~/docs"]})
    async with connection(world, "owner") as client:
        code, needs = "await ctx.call('other.send', to='x')", ["tool:other.send", "fs-read:~/docs"]
        asked = await call(client, "run_code", code=code, capabilities=needs)
        review = world.run("approvals", "show", asked["proposal"]["id"])
    offers = {offer["answer"]: offer for offer in review["offers"]}
    assert offers["always"]["detail"].startswith("This version of the code that asked")
    assert "with any arguments" in offers["always"]["detail"]
    pair_only = offers["session_read_all"]
    assert pair_only["label"] == "Allow sending private data for this session, to all code"
    # The tool itself would still be asked about.
    assert not pair_only["is_primary"]
