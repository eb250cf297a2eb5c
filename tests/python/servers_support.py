"""A world whose policy has another MCP server, and scripts that call it."""

import json
import os
import sys
from pathlib import Path

SERVER = str(Path(__file__).with_name("other_server.py"))
TOKEN = "tok-5f3a9c1e77"


def configure(world, allow=("*",), policy=None, **entry):
    """Adds the server `other`, whose tools in `allow` need no approval."""
    if "url" not in entry:
        env = {"EFFECTS": str(world.root / "effects"), "API_TOKEN": TOKEN} | entry.pop("env", {})
        entry = {"command": sys.executable, "args": [SERVER], "env": env} | entry
    rules = [{"match": {"tool": f"other.{tool}"}, "effect": "allow"} for tool in allow]
    world.policy(json.dumps({"mcp_servers": {"other": entry}, "rules": rules} | (policy or {})))


def effects(world):
    """What the server has really done."""
    path = world.root / "effects"
    return path.read_text().split() if path.exists() else []


def script(code, *tools, **quotas):
    limits = ", ".join(f"{name} = {amount}" for name, amount in quotas.items())
    capabilities = json.dumps([tool if ":" in tool else f"tool:other.{tool}" for tool in tools])
    header = f"# [tool.neuron]\n# capabilities = {capabilities}\n# quotas = {{ {limits} }}"
    return f"# /// script\n{header}\n# ///\nimport asyncio\n{code}\n"


def run(world, source, *flags, status=0):
    (path := world.root / "script.py").write_text(source)
    return world.run("exec", path, *flags, status=status)


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    stat = Path(f"/proc/{pid}/stat")
    return not (stat.exists() and ") Z " in stat.read_text())
