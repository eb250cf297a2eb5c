"""The Python package: functions that neurons call."""

import asyncio
import contextvars
import sys
import threading

import pytest
from package_support import call, install, neuron_host, open_host  # noqa: F401

pytestmark = pytest.mark.anyio
HARMLESS = {"reversibility": "reversible"}
request = contextvars.ContextVar("request")


async def test_sync_and_async_tools_serve_blocking_and_async_calls(host):
    seen = []

    @host.tool(**HARMLESS)
    def double(n):
        seen.append((threading.current_thread(), request.get()))
        return n * 2

    async def triple(n):
        seen.append((asyncio.get_running_loop(), request.get()))
        return n * 3

    host.register_tool("triple", triple, **HARMLESS)
    host.register_tool("wrapped", lambda n: triple(n), **HARMLESS)
    install(host, may_call=["double", "triple", "wrapped"])
    request.set("r-1")
    for name, expected in [("double", 2**81), ("triple", 3 * 2**80), ("wrapped", 3 * 2**80)]:
        assert (await host.ainvoke("doer", call(name, n=2**80))).value["value"] == expected
        assert host.invoke("doer", call(name, n=2**80)).value["value"] == expected
    places, requests = zip(*seen, strict=True)
    assert set(requests) == {"r-1"} and threading.current_thread() not in places
    assert places[2] is places[4] is asyncio.get_running_loop()
    assert places[3] is places[5] is not places[2]


async def test_a_tools_failure_is_a_reply(host):
    async def gives_up():
        raise asyncio.CancelledError

    tools = {
        "raises": (lambda: 1 / 0, "ZeroDivisionError"),
        "exits": (lambda: sys.exit(3), "SystemExit"),
        "needs": (lambda text: text, "text"),
        "opaque": (lambda: {"a": object()}, "no JSON form"),
        "gives-up": (gives_up, "cancelled"),
        "misprices": (lambda: neuron_host.ToolReply(1, cost_eur="1"), "TypeError"),
    }
    for name, (function, _) in tools.items():
        host.register_tool(name, function, **HARMLESS)
    install(host, may_call=list(tools))
    for name, (_, error) in tools.items():
        assert error in (await host.ainvoke("doer", call(name))).value["error"]
        assert error in host.invoke("doer", call(name)).value["error"]


async def test_a_slow_tool_holds_up_neither_the_deadline_nor_other_calls(host):
    release, calls, stopped = threading.Event(), [], asyncio.Event()

    @host.tool(**HARMLESS)
    def stuck():
        calls.append(neuron_host.current_call())
        release.wait()

    @host.tool(**HARMLESS)
    async def waits():
        try:
            await asyncio.Future()
        finally:
            stopped.set()

    install(host, may_call=["stuck", "waits"], quotas={"wall_time_s": 0.5})
    try:
        results = await asyncio.gather(
            asyncio.to_thread(host.invoke, "doer", call("stuck")),
            *(host.ainvoke("doer", call(name)) for name in ["waits", *["stuck"] * 7]),
        )
        assert {result.outcome for result in results} == {"timeout"}
        assert [each.cancelled.is_set() for each in calls] == [True] * 8
        await asyncio.wait_for(stopped.wait(), 30)
        assert (await host.ainvoke("doer")).ok
    finally:
        release.set()


async def test_a_tool_calls_the_host_as_the_root_caller_even_when_it_is_full(host):
    # These are all the places that one sender can take.
    places, arrived = 48, []
    full = asyncio.Event()

    @host.tool(**HARMLESS)
    async def relay(n):
        arrived.append(n)
        if len(arrived) == places:
            full.set()
        await full.wait()
        return (await host.ainvoke("inner", {"n": n})).unwrap()["n"]

    install(host, "inner")
    install(host, may_call=["relay"], quotas={"ram_mb": 16})
    calls = [host.ainvoke("doer", call("relay", n=n), sender="ada", trace="t") for n in range(70)]
    assert [result.value["value"] for result in await asyncio.gather(*calls)] == list(range(70))
    assert len(host.journal("inner", sender="ada", trace="t")) == 70


async def test_an_async_tool_may_block_on_a_call_that_needs_another(host):
    @host.tool(**HARMLESS)
    async def outer():
        return host.invoke("doer", call("inner")).unwrap()["value"]

    @host.tool(**HARMLESS)
    async def inner():
        return neuron_host.current_call().depth

    install(host, may_call=["outer", "inner"])
    assert host.invoke("doer", call("outer")).unwrap()["value"] == 1
    assert (await host.ainvoke("doer", call("outer"))).unwrap()["value"] == 1


async def test_a_tool_gains_no_autonomy_and_cannot_recurse_without_end(host, world):
    write = {"op": "write", "path": world.files / "a.txt", "text": "x"}
    host.register_tool("writes", lambda: host.invoke("writer", write).outcome, **HARMLESS)
    host.register_tool("again", lambda: host.invoke("doer", call("again")).unwrap(), **HARMLESS)
    install(host, "writer", capabilities=["fs-write:$path"])
    install(host, may_call=["writes", "again"])
    assert host.invoke("doer", call("writes"), autonomy="read_only").value["value"] == "denied"
    assert host.invoke("doer", call("writes"), dry_run=True).value["value"] == "success"
    assert not write["path"].exists()
    assert "more than 8 deep" in host.invoke("doer", call("again")).to_json()


async def test_what_a_tool_declares_reaches_the_policy_and_the_budget(host):
    host.register_tool("send", lambda: neuron_host.ToolReply("sent", cost_eur=0.25), cost_eur=1)
    host.register_tool("fetch", lambda: "page", effect_class="http", **HARMLESS)
    install(host, may_call=["send"])
    install(host, "reader", may_call=["fetch"])
    asked = host.invoke("doer", call("send"), autonomy="full")
    assert asked.proposal.reversibility == "irreversible"
    assert host.approve(asked.proposal.id).value["value"] == "sent"
    assert (await host.policy.check_budget()).spent_today_eur == 0.25
    assert host.invoke("reader", call("fetch"), autonomy="read_only").outcome == "denied"
    assert host.invoke("reader", call("fetch"), autonomy="full").value["value"] == "page"
    for name, traits in [("doer", {}), ("other", {"effect_class": "mail"})]:
        with pytest.raises(neuron_host.NeuronHostError):
            host.register_tool(name, print, **traits)
