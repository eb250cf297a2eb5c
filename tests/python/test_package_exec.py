"""The Python package: scripts that run once."""

import asyncio

import pytest
from package_support import (
    install,
    neuron_host,
    open_host,  # noqa: F401
)


def test_a_script_gives_its_output_and_its_last_expression(host):
    result = host.exec("import sys\nprint(*sys.argv[1:], input())\n2 ** 80", args=["a"], stdin="b")
    assert result.unwrap() == {"stdout": "a b\n", "stderr": "", "result": 2**80}
    assert asyncio.run(host.aexec("1 + 1")).value["result"] == 2

    failed = host.exec("print('so far')\n1 / 0")
    assert (failed.logs[0].level, failed.logs[0].message) == ("stdout", "so far\n")
    with pytest.raises(neuron_host.NeuronError, match="ZeroDivisionError"):
        failed.unwrap()
    assert host.exec("while True: pass", quotas={"wall_time_s": 0.1}).outcome == "timeout"
    assert host.exec("1", language="ruby").error["class"] == "usage"
    assert host.exec("1 as number", language="ts").value["result"] == 1


def test_a_file_runs_with_its_neighbours_and_its_change_can_be_undone(host, tmp_path):
    (tmp_path / "job.py").write_text("import util\nopen('out.txt', 'w').write(util.TEXT)")
    (tmp_path / "util.py").write_text("TEXT = 'written'")
    asked = host.exec(tmp_path / "job.py", capabilities="fs-write:.", cwd=tmp_path)
    assert set(host.review(asked.proposal.id).preview["sources"]) >= {"util.py"}
    result = host.approve(asked.proposal.id)
    assert (tmp_path / "out.txt").read_text() == "written"
    host.undo(result.invocation_id)
    assert not (tmp_path / "out.txt").exists()


def test_a_script_calls_the_neurons_that_it_declares(host):
    install(host)
    code = "(await ctx.call('doer', n=1)).value"
    assert host.exec(code).error["class"] == "undeclared_synapse"
    assert host.exec(code, capabilities=["tool:doer"]).value["result"] == {"n": 1}


def test_a_neuron_from_memory_may_have_modules(host):
    body = 'from util import double\ndef run(n: int) -> int:\n    "Doubles."\n    return double(n)'
    host.install_source(
        {"name": "doubler", "version": "1.0.0"},
        body,
        birth=[{"input": {"n": 1}, "expect": {"value": 2}}],
        modules={"util.py": "def double(n): return 2 * n"},
    )
    assert host.invoke("doubler", {"n": 21}).value == 42


@pytest.mark.parametrize("listing", ["os.scandir('/dev/tmp')", "ctx.walk('/dev/tmp')"])
def test_open_listings_count_as_memory_until_they_are_closed(host, listing):
    code = f"""
import os
for n in range(2000):
    open(f'/dev/tmp/{{n:0250}}', 'w').close()
for _ in range(60):
    os.listdir('/dev/tmp')
print('closed ones are free')
held = [{listing} for _ in range(60)]
for entries in held:
    await anext(entries) if hasattr(entries, '__anext__') else next(entries)
"""
    result = host.exec(code, quotas={"ram_mb": 16})
    assert result.error["class"] == "memory"
    assert result.logs[0].message == "closed ones are free\n"


def test_preparing_a_script_locks_its_packages_and_runs_none_of_it(host, tmp_path):
    script = tmp_path / "job.py"
    script.write_text('# /// script\n# dependencies = ["six==1.17.0"]\n# ///\nimport six\n1 / 0')
    assert host.prepare(data_stack=False) is None
    assert [wheel["name"] for wheel in host.prepare(script).wheels] == ["six"]
