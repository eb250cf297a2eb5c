"""From a question to a repaired neuron, over MCP, with nothing from the operator but approvals."""

import pytest
from mcp_support import shape

SCRIPT = """
import json
from collections import Counter
from pathlib import Path

FOLDER = Path("logs")
errors = Counter()
for path in sorted(FOLDER.glob("*.log")):
    for line in path.read_text().splitlines():
        entry = json.loads(line)
        if entry["level"] == "error":
            errors[entry["service"]] += 1
dict(errors)
"""


@pytest.mark.anyio
async def test_a_script_is_saved_fails_on_a_new_file_and_is_repaired(world, connect):
    logs = world.files / "logs"
    logs.mkdir(parents=True)
    for day in range(40):
        lines = ['{"level": "info", "service": "web"}'] * 50
        lines += ['{"level": "error", "service": "db"}'] * (day % 2)
        (logs / f"{day:02}.log").write_text("\n".join(lines))

    async with connect() as client:

        async def call(tool, **arguments):
            return shape(await client.call_tool(tool, arguments))

        async def run_and_save(code):
            run = await call("run_code", code=code, capabilities=["fs-read:."])
            saved = await call(
                "save_neuron",
                invocation_id=run["invocation_id"],
                name="count-errors",
                purpose="Counts the errors of each service in a folder of logs.",
                inputs=["FOLDER"],
            )
            world.run("approvals", "approve", saved["proposal"]["id"])
            progress = await call("proposal_outcome", id=saved["proposal"]["id"])
            return run["value"]["result"], progress["value"]["outcome"]["value"]["version"]

        assert await run_and_save(SCRIPT) == ({"db": 20}, "1.0.0")
        assert (await call("count-errors"))["result"] == {"db": 20}

        (logs / "40.log").write_text('{"level": "error"}')
        assert (await client.call_tool("count-errors", {})).is_error
        read = (await call("read_neuron", name="count-errors"))["value"]
        (failure,) = read["failures"]
        assert failure["error"]["message"] == "KeyError: 'service'"
        assert 'errors[entry["service"]] += 1' in failure["stderr"]

        fixed = read["files"]["body.py"].replace('entry["service"]', 'entry.get("service", "?")')
        assert await run_and_save(fixed) == ({"db": 20, "?": 1}, "1.1.0")
        assert (await call("count-errors", FOLDER="logs"))["result"] == {"db": 20, "?": 1}
