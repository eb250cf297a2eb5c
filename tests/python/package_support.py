"""The Python package as Cargo last built it, and a host with one neuron that does as it is told."""

import importlib
import runpy
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

_scratch = tempfile.TemporaryDirectory()
_develop = runpy.run_path(str(Path(__file__).resolve().parents[2] / "host/python/develop.py"))
PACKAGE_PATH = str(_develop["lay_out"](Path(_scratch.name)))
sys.path.insert(0, PACKAGE_PATH)
neuron_host = importlib.import_module("neuron_host")

BODY = """
import asyncio
import sys

from neuron import ToolResult


async def run(ctx, op="echo", **args):
    if op == "spin":
        while True:
            pass
    if op == "sleep":
        await asyncio.sleep(args["seconds"])
    if op == "power":
        sys.set_int_max_str_digits(0)
        return {"n": 10 ** args["of_ten"]}
    if op == "log":
        ctx.log("hello")
    if op == "fail":
        return ToolResult(ok=False, error="no luck")
    if op == "write":
        async with ctx.open(args["path"], "w") as file:
            await file.write(args["text"])
    if op == "call":
        reply = await ctx.call(args["name"], **args.get("input", {}))
        return {"ok": reply.ok, "value": reply.value, "error": reply.error}
    return args
"""
BIRTH = [{"name": "echoes", "input": {"a": 1}, "expect": {"value": {"a": 1}}}]


def manifest(name="doer", **fields):
    return {
        "name": name,
        "version": "1.0.0",
        "purpose": "Does as it is told.",
        "input_schema": {"type": "object"},
        "output_schema": {"type": "object"},
        **fields,
    }


def install(host, name="doer", **fields):
    return host.install_source(manifest(name, **fields), BODY, birth=BIRTH)


def call(name, **input):
    """The input that makes the neuron call `name`."""
    return {"op": "call", "name": name, "input": input}


def script(world, source):
    """The arguments of `subprocess.run` for a program that starts with `host` open."""
    source = "import neuron_host\nhost = neuron_host.Host()\n" + textwrap.dedent(source)
    environment = {**world.env, "PYTHONPATH": PACKAGE_PATH}
    return {"args": [sys.executable, "-c", source], "env": environment, "text": True}


@pytest.fixture(name="host")
def open_host(world, monkeypatch):
    for name in ("HOME", "NEURON_WORKSPACE", "NEURON_STORE", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, world.env[name])
    with neuron_host.Host() as host:
        yield host
